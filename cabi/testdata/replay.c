/*
 * Answers each line of standard input with one line. Bytes are hex, and "-" is none.
 *   parse BYTES                         the members, and the bytes that they pack to
 *   pack PARTS GID LID PKEY LAYER ROCE IP MTU INDEX
 *   open FEATURES SNAPSHOT              the status; later lines use this view
 *   fields TRANSPORT NETDEV OWN PREFIX_LENGTH SETTINGS [DESTINATION NETDEV IS_LOCAL]...    the same
 *   check TRANSPORT DEVICE SCOPE PEER_DEVICE PEER_IFACE
 *   lanes ERROR_MODE WORKER
 *   validate WORKER
 */
#include "expect.h"

static reachwire_view_t view;
static char *rest;

static char *word(void) { return strsep(&rest, " \n"); }

static uint32_t number(void) { return (uint32_t)strtoul(word(), NULL, 10); }

static int digit(char c) { return c <= '9' ? c - '0' : c - 'a' + 10; }

static file_t bytes(void)
{
    char *hex = word();
    file_t decoded = {hex, strlen(hex) / 2};

    for (size_t i = 0; i < decoded.length; i++)
        hex[i] = (char)(digit(hex[2 * i]) << 4 | digit(hex[2 * i + 1]));
    return decoded;
}

static void print_hex(const uint8_t *start, size_t length)
{
    for (size_t i = 0; i < length; i++)
        printf("%02x", start[i]);
}

static void print_packed(const reachwire_address_t *address)
{
    uint8_t packed[REACHWIRE_MAX_DEVICE_ADDRESS];
    size_t length;

    EXPECT_OK(reachwire_pack_address(address, packed, sizeof packed, &length));
    print_hex(packed, length);
}

static void parse(void)
{
    file_t packed = bytes();
    reachwire_address_t a = {.size = sizeof a};
    int status = reachwire_parse_address(packed.bytes, packed.length, &a, NULL, 0);

    if (status) {
        fputs(reachwire_status_name(status), stdout);
        return;
    }
    printf("%u ", (a.parts & REACHWIRE_HAS_PATH_MTU) | (a.parts & REACHWIRE_HAS_GID_INDEX));
    print_hex(a.gid, sizeof a.gid);
    printf(" %u %u %u %u %u %u %u ", a.lid, a.pkey, a.link_layer, a.roce_version, a.ip_version, a.path_mtu, a.gid_index);
    print_packed(&a);
}

static void pack(void)
{
    reachwire_address_t a = {.size = sizeof a, .parts = number()};

    memcpy(a.gid, bytes().bytes, sizeof a.gid);
    a.lid = number(), a.pkey = number(), a.link_layer = number(), a.roce_version = number();
    a.ip_version = number(), a.path_mtu = number(), a.gid_index = number();
    print_packed(&a);
}

static void replace_view(const reachwire_config_t *config)
{
    reachwire_close(view);
    fputs(reachwire_status_name(reachwire_open(config, &view, NULL, 0)), stdout);
}

static void open_snapshot(void)
{
    uint32_t features = number();
    reachwire_config_t config = snapshot_config((file_t){rest, strlen(rest)});

    config.features = features;
    replace_view(&config);
}

static void open_fields(void)
{
    static reachwire_route_t routes[1024];
    char *settings[64] = {0}, *list;
    reachwire_config_t config = fields_config(reachwire_transport_named(word()), (reachwire_peer_t){0});
    file_t own;

    config.netdev = word();
    own = bytes();
    config.own = (reachwire_peer_t){.device_address = own.bytes, .device_length = own.length};
    config.prefix_length = number();
    config.settings = settings, config.routes = routes;
    list = word();
    for (size_t i = 0; list && i < COUNT(settings) - 1; i++)
        settings[i] = strsep(&list, ";");
    for (reachwire_route_t *route = routes; *rest && route < routes + COUNT(routes); route++, config.route_count++)
        route->destination = word(), route->netdev = word(), route->is_local = number();
    replace_view(&config);
}

static void check(void)
{
    uint32_t transport = reachwire_transport_named(word()), iface;
    const char *device = word();
    uint32_t scope = number();
    file_t peer_device = bytes(), peer_iface = bytes();
    reachwire_peer_t peer = {peer_device.bytes, peer_device.length, peer_iface.bytes, peer_iface.length};
    reachwire_verdict_t verdict;

    EXPECT_OK(reachwire_find_iface(view, transport, strcmp(device, "-") ? device : NULL, &iface));
    EXPECT_OK(reachwire_check(view, iface, scope, &peer, &verdict));
    printf("%u %s", verdict.answer, reachwire_reason_name(verdict.reason));
}

static void lanes(void)
{
    uint32_t error_mode = number();
    file_t worker = bytes();
    reachwire_endpoint_t endpoint = {.size = sizeof endpoint};
    reachwire_iface_t info = {.size = sizeof info};
    int status = reachwire_select_lanes(view, worker.bytes, worker.length, error_mode, &endpoint, NULL, 0);

    printf("%s %u", reachwire_status_name(status), endpoint.answer);
    for (reachwire_lane_t *lane = endpoint.lanes; lane < endpoint.lanes + endpoint.lane_count; lane++) {
        EXPECT_OK(reachwire_get_iface(view, lane->iface, &info));
        printf("; %s %s entry %u path %u roles %u", reachwire_transport_name(lane->transport), info.device,
               lane->remote_entry, lane->path, lane->roles);
    }
}

static void validate(void)
{
    file_t worker = bytes();
    reachwire_entry_t entries[REACHWIRE_MAX_ENTRIES];
    size_t count;

    fputs(reachwire_status_name(reachwire_worker_entries(worker.bytes, worker.length, entries, COUNT(entries), &count)), stdout);
    for (size_t i = 0; i < count; i++) {
        printf(" %u:", entries[i].md_index);
        print_hex(entries[i].peer.device_address, entries[i].peer.device_length);
    }
}

int main(void)
{
    static const test_case_t commands[] = {
        CASE(parse), CASE(pack), {"open", open_snapshot}, {"fields", open_fields}, CASE(check), CASE(lanes), CASE(validate),
    };
    char *line = NULL;
    size_t capacity = 0;

    while (getline(&line, &capacity, stdin) > 0) {
        rest = line;
        EXPECT(run_case(commands, COUNT(commands), (char *[]){NULL, word()}) == 0);
        putchar('\n');
    }
    free(line);
    return 0;
}
