/*
 * A caller of the first release, built against that release's header, which is frozen beside it.
 * Neither file may change: if this fails, the library has broken its ABI.
 */
#include <assert.h>
#include <stdio.h>
#include <string.h>

#include "reachwire.h"

/* Each result has a canary behind it, which a library that wrote a grown struct would overwrite. */
#define GUARDED(type) struct { type value; uint64_t canary; }
#define CANARY 0x1122334455667788

static size_t read_file(const char *path, char *bytes, size_t capacity)
{
    FILE *stream = fopen(path, "rb");
    size_t length = fread(bytes, 1, capacity, stream);

    assert(feof(stream) && fclose(stream) == 0);
    return length;
}

static void from_fields(void)
{
    reachwire_address_t address = {.size = sizeof address, .link_layer = REACHWIRE_ETHERNET,
                                   .roce_version = REACHWIRE_ROCE_V2, .gid = {[10] = 0xff, 0xff, 10, 0, 0, 1}};
    GUARDED(reachwire_address_t) parsed = {{.size = sizeof parsed.value}, CANARY};
    GUARDED(reachwire_verdict_t) verdict = {{0}, CANARY};
    uint8_t packed[2][REACHWIRE_MAX_DEVICE_ADDRESS];
    reachwire_peer_t peers[2] = {{packed[0], 0, NULL, 0}, {packed[1], 0, NULL, 0}};
    reachwire_route_t routes[] = {{"10.9.0.0/16", "eth0", 0, 0}, {"10.0.0.0/16", "rail0", 0, 0}};
    reachwire_verdict_t verdicts[2];
    reachwire_view_t view;
    char text[REACHWIRE_TEXT_SIZE];

    assert(reachwire_pack_address(&address, packed[0], sizeof packed[0], &peers[0].device_length) == REACHWIRE_OK);
    address.gid[13] = 1;
    assert(reachwire_pack_address(&address, packed[1], sizeof packed[1], &peers[1].device_length) == REACHWIRE_OK);
    assert(reachwire_parse_address(packed[1], peers[1].device_length, &parsed.value, NULL, 0) == REACHWIRE_OK);
    assert(parsed.value.ip_version == 4 && parsed.value.pkey == 0xffff && parsed.canary == CANARY);

    GUARDED(reachwire_config_t) config = {
        {.size = sizeof config.value, .source = REACHWIRE_FROM_FIELDS, .transport = reachwire_transport_named("rc_gda"),
         .own = peers[0], .netdev = "rail0", .routes = routes, .route_count = 2}, CANARY};
    assert(reachwire_open(&config.value, &view, text, sizeof text) == REACHWIRE_OK);
    assert(reachwire_check_many(view, 0, REACHWIRE_SCOPE_NETWORK, peers, 2, verdicts) == REACHWIRE_OK);
    assert(verdicts[0].answer == REACHWIRE_YES && verdicts[1].reason == REACHWIRE_REASON_NO_ROUTE);
    assert(reachwire_verdict_text(&verdicts[1], text, sizeof text, NULL) == REACHWIRE_OK && strstr(text, "10.1.0.1"));
    assert(strcmp(reachwire_reason_name(verdicts[1].reason), reachwire_reason_code(verdicts[1].reason)) == 0);

    routes[1].destination = "10.0.0.0/8";
    assert(reachwire_refresh(view, &config.value, NULL, 0) == REACHWIRE_OK);
    assert(reachwire_check(view, 0, REACHWIRE_SCOPE_DEVICE, &peers[1], &verdict.value) == REACHWIRE_OK);
    assert(verdict.value.reason == REACHWIRE_REASON_OTHER_DEVICE && verdict.canary == CANARY);
    assert(reachwire_close(view) == REACHWIRE_OK && reachwire_close(view) == REACHWIRE_ERR_HANDLE);
}

static void from_snapshot(void)
{
    static char snapshot[1 << 20], worker[1 << 16];
    size_t length = read_file("ib-peer.worker", worker, sizeof worker), count;
    reachwire_config_t config = {.size = sizeof config, .source = REACHWIRE_FROM_SNAPSHOT, .snapshot = snapshot,
                                 .snapshot_length = read_file("ib.json", snapshot, sizeof snapshot)};
    GUARDED(reachwire_endpoint_t) endpoint = {{.size = sizeof endpoint.value}, CANARY};
    GUARDED(reachwire_iface_t) info = {{.size = sizeof info.value}, CANARY};
    const reachwire_lane_t *lane = &endpoint.value.lanes[1];
    reachwire_entry_t entries[REACHWIRE_MAX_ENTRIES];
    reachwire_view_t view;
    uint32_t iface;

    assert(reachwire_open(&config, &view, NULL, 0) == REACHWIRE_OK);
    assert(reachwire_validate_worker(worker, length, NULL, 0) == REACHWIRE_OK);
    assert(reachwire_worker_entries(worker, length, entries, REACHWIRE_MAX_ENTRIES, &count) == REACHWIRE_OK);
    assert(reachwire_select_lanes(view, worker, length, REACHWIRE_ERRORS_NONE, &endpoint.value, NULL, 0) == REACHWIRE_OK);
    assert(endpoint.value.answer == REACHWIRE_YES && endpoint.value.lane_count > 1 && endpoint.canary == CANARY);
    assert((lane->roles & REACHWIRE_ROLE_RMA_BW) && entries[lane->remote_entry].transport == lane->transport);
    assert(reachwire_get_iface(view, lane->iface, &info.value) == REACHWIRE_OK && info.canary == CANARY);
    assert(reachwire_find_iface(view, lane->transport, info.value.device, &iface) == REACHWIRE_OK && iface == lane->iface);
}

int main(void)
{
    char text[REACHWIRE_TEXT_SIZE];

    from_fields();
    from_snapshot();
    assert(*reachwire_version() && strcmp(reachwire_transport_name(REACHWIRE_TRANSPORT_TCP), "tcp") == 0);
    assert(strcmp(reachwire_status_name(REACHWIRE_ERR_FORKED), "forked") == 0);
    return reachwire_status_text(REACHWIRE_ERR_FORKED, text, sizeof text, NULL);
}
