/* The entry points under libFuzzer. An input's first byte chooses among them. */
#include "expect.h"

static reachwire_view_t views[2];
static file_t snapshot, ib_worker;
static char message[97];

/* Whatever the input, the library neither panics nor faults, and its message is one terminated line. */
static int survived(int status)
{
    if (status == REACHWIRE_ERR_INTERNAL || status == REACHWIRE_ERR_FAULT || !memchr(message, 0, sizeof message) ||
        strpbrk(message, "\n\r\033"))
        abort();
    return status == REACHWIRE_OK;
}

static void require(int holds)
{
    if (!holds)
        abort();
}

static void check_everywhere(reachwire_view_t view, reachwire_peer_t peer)
{
    reachwire_peer_t twice[] = {peer, peer};
    reachwire_verdict_t one, batch[2];
    char text[REACHWIRE_TEXT_SIZE];

    for (uint32_t iface = 0; survived(reachwire_check(view, iface, iface % 2, &peer, &one)); iface++) {
        require(survived(reachwire_check_many(view, iface, iface % 2, twice, 2, batch)));
        require(memcmp(&one, &batch[1], sizeof one) == 0);
        require(survived(reachwire_verdict_text(&one, text, sizeof text, NULL)));
    }
}

/* Each lane leads to an entry that validates, and that the lane's interface reaches. */
static void select_lanes(reachwire_view_t view, const void *packed, size_t length, int may_be_unified)
{
    reachwire_endpoint_t endpoint = {.size = sizeof endpoint};
    reachwire_entry_t entries[REACHWIRE_MAX_ENTRIES];
    reachwire_verdict_t verdict;
    size_t count;

    if (!survived(reachwire_select_lanes(view, packed, length, length % 3, &endpoint, message, sizeof message)) || may_be_unified)
        return;
    require(survived(reachwire_worker_entries(packed, length, entries, COUNT(entries), &count)));
    for (reachwire_lane_t *lane = endpoint.lanes; lane < endpoint.lanes + endpoint.lane_count; lane++) {
        require(lane->remote_entry < count && entries[lane->remote_entry].transport == lane->transport);
        require(survived(reachwire_check(view, lane->iface, 0, &entries[lane->remote_entry].peer, &verdict)));
        require(verdict.answer == REACHWIRE_YES);
    }
}

static void corrupt(const uint8_t *data, size_t size, uint32_t is_worker)
{
    reachwire_damage_t damage = {.size = sizeof damage, .is_worker = is_worker, .seed = size, .healthy = data, .healthy_length = size};
    reachwire_variant_t variant = {.size = sizeof variant};
    uint8_t *packed = malloc(size);
    size_t length;

    if (survived(reachwire_corrupt(&damage, size ? data[size - 1] * 7u : 0, &variant, packed, size, &length, message, sizeof message)))
        require(length <= size && *variant.change);
    free(packed);
}

static void device(const uint8_t *data, size_t size)
{
    reachwire_address_t address = {.size = sizeof address}, again = address;
    uint8_t packed[REACHWIRE_MAX_DEVICE_ADDRESS];
    size_t length;

    if (survived(reachwire_parse_address(data, size, &address, message, sizeof message))) {
        require(survived(reachwire_pack_address(&address, packed, sizeof packed, &length)) && length <= size);
        require(survived(reachwire_parse_address(packed, length, &again, NULL, 0)));
        require(memcmp(&address, &again, sizeof address) == 0);
    }
    check_everywhere(views[size % 2], (reachwire_peer_t){data, size, data + size / 2, size - size / 2});
    corrupt(data, size, 0);
}

static void worker(const uint8_t *data, size_t size)
{
    survived(reachwire_validate_worker(data, size, message, sizeof message));
    select_lanes(views[0], data, size, 0);
    select_lanes(views[1], data, size, 0);
    corrupt(data, size, 1);
}

static void use_config(const reachwire_config_t *config)
{
    reachwire_iface_t info = {.size = sizeof info};
    reachwire_view_t view;
    uint32_t iface;

    if (!survived(reachwire_open(config, &view, message, sizeof message)))
        return;
    require(survived(reachwire_refresh(view, config, message, sizeof message)));
    require(survived(reachwire_get_iface(view, 0, &info)) && !info.is_gone);
    survived(reachwire_find_iface(view, info.transport, info.device, &iface));
    check_everywhere(view, (reachwire_peer_t){.device_address = info.device_address, .device_length = info.device_length});
    select_lanes(view, ib_worker.bytes, ib_worker.length, 1);
    require(survived(reachwire_close(view)));
}

static void from_snapshot(const uint8_t *data, size_t size)
{
    reachwire_config_t config = snapshot_config((file_t){(char *)data, size});

    use_config(&config);
}

/* Splits text into at most `most` lines, in a list that ends in NULL. The first is to be freed. */
static size_t split_lines(const uint8_t *data, size_t size, char **lines, size_t most)
{
    char *rest = strndup((const char *)data, size);
    size_t count = 0;

    while (rest && count < most)
        lines[count++] = strsep(&rest, "\n");
    lines[count] = NULL;
    return count;
}

/* Transport, policy, prefix length, two address lengths, the addresses, and lines: release, netdev, routes. */
static void from_fields(const uint8_t *data, size_t size)
{
    enum { HEAD = 5, LINES = 32 };
    reachwire_route_t routes[LINES / 2];
    char *lines[LINES + 1];

    if (size <= HEAD || size - HEAD <= (size_t)data[3] + data[4])
        return;
    const size_t text = HEAD + data[3] + data[4], count = split_lines(data + text, size - text, lines, LINES);
    reachwire_config_t config = fields_config(data[0], (reachwire_peer_t){data + HEAD, data[3], data + HEAD + data[3], data[4]});

    config.gda_policy = data[1], config.prefix_length = data[2];
    config.ucx_version = lines[0], config.netdev = lines[1], config.routes = routes;
    for (size_t i = 2; i + 1 < count; i += 2)
        routes[config.route_count++] = (reachwire_route_t){lines[i], lines[i + 1], i % 4 == 0, 0};
    use_config(&config);
    free(lines[0]);
}

static void with_settings(const uint8_t *data, size_t size)
{
    reachwire_config_t config = snapshot_config(snapshot);
    char *lines[17];

    split_lines(data, size, lines, COUNT(lines) - 1);
    config.settings = lines, config.features = size % 128;
    use_config(&config);
    free(lines[0]);
}

/* Arbitrary bytes as the structs that hold no pointers, with buffers of just the size that is claimed. */
static void structs(const uint8_t *data, size_t size)
{
    reachwire_verdict_t verdict;
    reachwire_address_t address;
    size_t length;

    if (size <= sizeof verdict)
        return;
    const size_t room = data[sizeof verdict];
    char *buffer = malloc(room);

    memcpy(&verdict, data, sizeof verdict);
    memcpy(&address, data, sizeof address);
    address.size = sizeof address;
    survived(reachwire_verdict_text(&verdict, buffer, room, &length));
    survived(reachwire_status_text((int)verdict.detail, buffer, room, &length));
    survived(reachwire_pack_address(&address, buffer, room, &length));
    require(reachwire_reason_name(verdict.detail) && reachwire_reason_code(verdict.detail) && reachwire_transport_name(verdict.detail));
    free(buffer);
}

/* The runtime has to start here: it registers its coverage counters as it does. */
int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    static file_t roce;

    (void)argc, (void)argv;
    snapshot = read_file("ib.json"), roce = read_file("roce.json"), ib_worker = read_file("ib-peer.worker");
    views[0] = open_view(snapshot_config(snapshot));
    views[1] = open_view(snapshot_config(roce));
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static void (*const targets[])(const uint8_t *, size_t) = {device, worker, from_snapshot, from_fields, with_settings, structs};

    if (size > 0)
        targets[data[0] % COUNT(targets)](data + 1, size - 1);
    return 0;
}
