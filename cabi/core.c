//go:build linux

#include <stdatomic.h>
#include <unistd.h>

#include "_cgo_export.h"

/* A front asks as soon as it has loaded the core. The guard has a front of its own, so another may have been first. */
static int is_alive(void)
{
    static _Atomic pid_t owner;
    pid_t first = 0;

    return atomic_compare_exchange_strong(&owner, &first, getpid()) || first == getpid();
}

const struct reachwire_core reachwire_core = {
    .is_alive = is_alive,
    .has_collected = goHasCollected,
    .parse_address = goParseAddress,
    .pack_address = goPackAddress,
    .worker_entries = goWorkerEntries,
    .measure_worker = goMeasureWorker,
    .open = goOpen,
    .refresh = goRefresh,
    .close = goClose,
    .get_iface = goGetIface,
    .find_iface = goFindIface,
    .check = goCheck,
    .verdict_text = goVerdictText,
    .select_lanes = goSelectLanes,
    .export_facts = goExport,
    .match = goMatch,
    .check_wire = goCheckWire,
    .corrupt = goCorrupt,
};
