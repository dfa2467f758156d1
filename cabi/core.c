//go:build linux

#include "_cgo_export.h"

const struct reachwire_core reachwire_core = {
    .parse_address = goParseAddress,
    .pack_address = goPackAddress,
    .worker_entries = goWorkerEntries,
    .open = goOpen,
    .refresh = goRefresh,
    .close = goClose,
    .get_iface = goGetIface,
    .find_iface = goFindIface,
    .check = goCheck,
    .verdict_text = goVerdictText,
    .select_lanes = goSelectLanes,
    .corrupt = goCorrupt,
};
