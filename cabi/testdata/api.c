/* What reachwire.h promises of each function. */
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>
#include "expect.h"

static char message[4096];

typedef struct {
    uint8_t bytes[REACHWIRE_MAX_DEVICE_ADDRESS];
    size_t length;
} packed_t;

static packed_t pack(reachwire_address_t address)
{
    packed_t packed;

    address.size = sizeof address;
    EXPECT_OK(reachwire_pack_address(&address, packed.bytes, sizeof packed.bytes, &packed.length));
    return packed;
}

static packed_t roce(uint8_t rail, uint8_t node)
{
    return pack((reachwire_address_t){.link_layer = REACHWIRE_ETHERNET, .roce_version = REACHWIRE_ROCE_V2,
                                      .gid = {[10] = 0xff, 0xff, 10, rail, 0, node}});
}

static reachwire_peer_t peer_at(const packed_t *packed)
{
    return (reachwire_peer_t){.device_address = packed->bytes, .device_length = packed->length};
}

static void addresses(void)
{
    reachwire_address_t address = {.size = sizeof address};
    packed_t packed = pack((reachwire_address_t){.lid = 7, .pkey = 0x8001, .path_mtu = 5});
    uint8_t small[4] = {0};
    size_t length;

    EXPECT(packed.length == sizeof ib_partition1 && memcmp(packed.bytes, ib_partition1, packed.length) == 0);
    EXPECT_OK(reachwire_parse_address(ib_partition1, sizeof ib_partition1, &address, message, sizeof message));
    EXPECT(address.lid == 7 && address.pkey == 0x8001 && address.parts == REACHWIRE_HAS_PKEY && !*message);
    EXPECT_STATUS(ERR_SHORT_BUFFER, reachwire_pack_address(&address, small, sizeof small, &length));
    EXPECT(length == sizeof ib_partition1 && small[0] == 0);
    EXPECT_STATUS(ERR_SHORT_BUFFER, reachwire_pack_address(&address, NULL, 0, &length));
    address.roce_version = REACHWIRE_ROCE_V2;
    EXPECT_STATUS(ERR_ARGUMENT, reachwire_pack_address(&address, packed.bytes, sizeof packed.bytes, &length));

    packed = pack((reachwire_address_t){.gid = {0xfe, 0xc0, 0, 0, 0, 9, 0, 1}});
    EXPECT_OK(reachwire_parse_address(packed.bytes, packed.length, &address, NULL, 0));
    EXPECT(address.flid == 9 && address.parts == REACHWIRE_HAS_SUBNET64);

    EXPECT_STATUS(ERR_MALFORMED, reachwire_parse_address(ib_partition1, 4, &address, message, sizeof message));
    EXPECT_TEXT(message, "P_Key at byte 3");
    EXPECT(address.flid == 0 && address.size == sizeof address);
    EXPECT_STATUS(ERR_MALFORMED, reachwire_parse_address(NULL, 0, &address, NULL, 0));
}

static void worker_addresses(void)
{
    file_t worker = read_file("ib-peer.worker");
    reachwire_entry_t entries[REACHWIRE_MAX_ENTRIES], *entry = entries;
    size_t count;

    EXPECT_OK(reachwire_validate_worker(worker.bytes, worker.length, message, sizeof message));
    for (size_t length = 0; length < worker.length; length++)
        EXPECT_STATUS(ERR_MALFORMED, reachwire_validate_worker(worker.bytes, length, message, sizeof message));
    EXPECT_STATUS(ERR_SHORT_BUFFER, reachwire_worker_entries(worker.bytes, worker.length, NULL, 0, &count));
    EXPECT_OK(reachwire_worker_entries(worker.bytes, worker.length, entries, count, &count));
    while (entry->transport != REACHWIRE_TRANSPORT_RC_VERBS)
        EXPECT(++entry < entries + count);

    /* The flags now announce a P_Key, which UCX would read from beyond the device address. */
    worker.bytes[(const char *)entry->peer.device_address - worker.bytes] |= 0x04;
    EXPECT_STATUS(ERR_MALFORMED, reachwire_validate_worker(worker.bytes, worker.length, message, sizeof message));
    EXPECT_TEXT(message, "(rc_verbs): the device address needs 5 bytes and has 3");
    free(worker.bytes);
}

/* The address lies across two pages, and then ends at one that cannot be read. */
static void worker_addresses_without_a_length(void)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *end = (char *)mmap(NULL, 3 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + 2 * page;
    file_t worker = read_file("ib-peer.worker");
    size_t length;

    EXPECT(mprotect(end, page, PROT_NONE) == 0);
    for (size_t kept = 0; kept <= worker.length; kept++) {
        EXPECT_OK(reachwire_validate_unsized(memcpy(end - page - kept, worker.bytes, worker.length), &length, message, sizeof message));
        EXPECT(length == worker.length && !*message);
        EXPECT(reachwire_validate_unsized(memcpy(end - kept, worker.bytes, kept), &length, message, sizeof message) ==
               (kept == worker.length ? REACHWIRE_OK : REACHWIRE_ERR_MALFORMED));
        EXPECT(length == (kept == worker.length ? kept : 0));
        signal(SIGSEGV, SIG_DFL); /* so that a fault would not be recovered from */
    }
    EXPECT_STATUS(ERR_ARGUMENT, reachwire_validate_unsized(NULL, NULL, NULL, 0));
    free(worker.bytes);
}

static void rc_gda_filters_by_default(void)
{
    const reachwire_route_t routes[] = {{.destination = "10.0.0.0/8", .netdev = "rail0"},
                                        {.destination = "10.1.0.0/16", .netdev = "rail1"}};
    packed_t own = roce(0, 1), other_rail = roce(1, 2), stranger = roce(0, 2);
    packed_t other_subnet = pack((reachwire_address_t){.lid = 9, .gid = {0xfe, 0xc0, [7] = 2}});
    reachwire_config_t on_ib = fields_config(REACHWIRE_TRANSPORT_RC_GDA, PEER(ib_default));
    reachwire_config_t on_roce = fields_config(REACHWIRE_TRANSPORT_RC_GDA, peer_at(&own));
    reachwire_view_t view = open_view(on_ib);
    file_t gpus = read_file("ib.json");
    uint32_t iface;

    EXPECT(reason_of(view, 0, PEER(ib_default)) == REACHWIRE_REASON_OK);
    EXPECT(reason_of(view, 0, peer_at(&own)) == REACHWIRE_REASON_LINK_LAYER_MISMATCH);
    EXPECT(reason_of(view, 0, peer_at(&other_subnet)) == REACHWIRE_REASON_SUBNET_MISMATCH);
    EXPECT(reason_of(view, 0, PEER(ib_partition1)) == REACHWIRE_REASON_PKEY_MISMATCH);
    on_ib.gda_policy = REACHWIRE_GDA_ALWAYS;
    EXPECT(reason_of(open_view(on_ib), 0, peer_at(&own)) == REACHWIRE_REASON_OK);
    on_ib.gda_policy = REACHWIRE_GDA_BY_VERSION;
    EXPECT(reason_of(open_view(on_ib), 0, peer_at(&own)) == REACHWIRE_REASON_OK);

    stranger.bytes[13] = 192;
    on_roce.netdev = "rail0", on_roce.routes = routes, on_roce.route_count = COUNT(routes);
    EXPECT(reason_of(open_view(on_roce), 0, peer_at(&stranger)) == REACHWIRE_REASON_NO_ROUTE);
    EXPECT(reason_of(open_view(on_roce), 0, peer_at(&other_rail)) == REACHWIRE_REASON_OK);
    on_roce.gda_policy = REACHWIRE_GDA_IB;
    EXPECT(reason_of(open_view(on_roce), 0, peer_at(&other_rail)) == REACHWIRE_REASON_BETTER_ROUTE_ELSEWHERE);

    on_ib = snapshot_config(gpus);
    on_ib.features = REACHWIRE_FEATURE_TAG | REACHWIRE_FEATURE_DEVICE;
    view = open_view(on_ib);
    EXPECT_OK(reachwire_find_iface(view, REACHWIRE_TRANSPORT_RC_GDA, NULL, &iface));
    EXPECT(reason_of(view, iface, PEER(ib_partition1)) == REACHWIRE_REASON_PKEY_MISMATCH);
    free(gpus.bytes);
}

static void missing_fields_give_unknown(void)
{
    static const uint8_t tag_matching[] = {1};
    packed_t own = roce(0, 1), peer = roce(1, 2);
    reachwire_config_t config = fields_config(REACHWIRE_TRANSPORT_RC_MLX5, peer_at(&own));
    reachwire_peer_t whole = {peer.bytes, peer.length, tag_matching, sizeof tag_matching};

    config.netdev = "rail0";
    EXPECT(reason_of(open_view(config), 0, peer_at(&peer)) == REACHWIRE_REASON_ROUTES_UNKNOWN);
    EXPECT(reason_of(open_view(config), 0, whole) == REACHWIRE_REASON_ADDRESS_UNKNOWN);
    config.routes = &(reachwire_route_t){0};
    EXPECT(reason_of(open_view(config), 0, peer_at(&peer)) == REACHWIRE_REASON_NO_ROUTE);

    config.settings = (char *[]){"UCX_IB_ROCE_REACHABILITY_MODE=local_subnet", NULL};
    EXPECT(reason_of(open_view(config), 0, peer_at(&peer)) == REACHWIRE_REASON_PREFIX_UNKNOWN);
    config.prefix_length = 8;
    EXPECT(reason_of(open_view(config), 0, peer_at(&peer)) == REACHWIRE_REASON_OK);
    config.prefix_length = 16;
    EXPECT(reason_of(open_view(config), 0, peer_at(&peer)) == REACHWIRE_REASON_IP_SUBNET_MISMATCH);
}

static void sparse_snapshot(void)
{
    static char text[] = "{\"reachwire\": 1, \"devices\": [{\"name\": \"mlx5_0\", \"ports\": "
                         "[{\"number\": 1, \"state\": \"active\", \"link_layer\": \"infiniband\"}, "
                         " {\"number\": 2, \"link_layer\": \"infiniband\"}]}]}";
    reachwire_config_t config = snapshot_config((file_t){text, strlen(text)});
    reachwire_view_t view;
    uint32_t active, perhaps_down;

    EXPECT_OK(reachwire_open(&config, &view, message, sizeof message));
    EXPECT_TEXT(message, "assumed (mlx5_0:1, mlx5_0:2): the P_Key is the default");
    EXPECT_OK(reachwire_find_iface(view, REACHWIRE_TRANSPORT_RC_VERBS, "mlx5_0:1", &active));
    EXPECT_OK(reachwire_find_iface(view, REACHWIRE_TRANSPORT_RC_VERBS, "mlx5_0:2", &perhaps_down));
    EXPECT(reason_of(view, active, PEER(ib_default)) == REACHWIRE_REASON_OK);
    EXPECT(reason_of(view, active, PEER(ib_partition1)) == REACHWIRE_REASON_ADDRESS_UNKNOWN);
    EXPECT(reason_of(view, perhaps_down, PEER(ib_default)) == REACHWIRE_REASON_ADDRESS_UNKNOWN);
}

static void verdicts_and_text(void)
{
    reachwire_view_t view = open_ib();
    reachwire_peer_t peers[] = {PEER(ib_default), PEER(ib_partition1), {.device_address = (void *)1}};
    reachwire_verdict_t verdicts[COUNT(peers)];
    char text[REACHWIRE_TEXT_SIZE];
    size_t length, whole;

    EXPECT_OK(reachwire_check_many(view, 0, REACHWIRE_SCOPE_NETWORK, peers, COUNT(peers), verdicts));
    EXPECT(verdicts[0].answer == REACHWIRE_YES && verdicts[1].answer == REACHWIRE_NO);
    EXPECT(verdicts[1].local[1] == 0xffff && verdicts[1].remote[1] == 0x8001);
    EXPECT(verdicts[2].reason == REACHWIRE_REASON_DEVICE_ADDRESS_TOO_SHORT);
    EXPECT_OK(reachwire_check_many(view, 0, REACHWIRE_SCOPE_NETWORK, NULL, 0, NULL));
    EXPECT_OK(reachwire_close(view));

    EXPECT_OK(reachwire_verdict_text(&verdicts[1], text, sizeof text, &whole));
    EXPECT_TEXT(text, "unreachable: P_Keys 0xffff and 0x8001");
    EXPECT(whole == strlen(text));
    EXPECT_STATUS(ERR_SHORT_BUFFER, reachwire_verdict_text(&verdicts[1], text, whole, &length));
    EXPECT(length == whole && strlen(text) == whole - 1);
    EXPECT_STATUS(ERR_SHORT_BUFFER, reachwire_verdict_text(&verdicts[1], NULL, 0, &length));
    for (uint16_t reason = 0; reason < 256; reason++) {
        reachwire_verdict_t widest = {0, reason, UINT16_MAX, {UINT64_MAX, UINT64_MAX}, {UINT64_MAX, UINT64_MAX}};

        EXPECT_OK(reachwire_verdict_text(&widest, text, sizeof text, NULL));
    }
    EXPECT(strcmp(reachwire_reason_name(REACHWIRE_REASON_BETTER_ROUTE_ELSEWHERE), "better-route-elsewhere") == 0);
    EXPECT(strcmp(reachwire_reason_code(REACHWIRE_REASON_NO_ROUTE), "no-route") == 0 && !*reachwire_reason_code(999));

    for (int status = 1; status >= REACHWIRE_ERR_INTERNAL - 1; status--) {
        EXPECT_OK(reachwire_status_text(status, text, sizeof text, NULL));
        EXPECT((strcmp(reachwire_status_name(status), "unknown") != 0) == (status <= 0 && status >= REACHWIRE_ERR_INTERNAL));
    }
    EXPECT_STATUS(ERR_SHORT_BUFFER, reachwire_status_text(REACHWIRE_OK, text, 4, &length));
    EXPECT(strcmp(text, "suc") == 0 && length == strlen("success"));
    EXPECT(reachwire_transport_named("rc_gda") == REACHWIRE_TRANSPORT_RC_GDA && !reachwire_transport_named(NULL));
    EXPECT(strcmp(reachwire_version(), REACHWIRE_VERSION) == 0);
}

static void stale_handles(void)
{
    reachwire_config_t config = fields_config(REACHWIRE_TRANSPORT_RC_VERBS, PEER(ib_default));
    reachwire_view_t closed = open_ib(), next;
    reachwire_endpoint_t endpoint = {.size = sizeof endpoint};
    reachwire_iface_t info = {.size = sizeof info};
    uint32_t iface;

    EXPECT_OK(reachwire_close(closed));
    next = open_ib();
    const reachwire_view_t stale[] = {closed, 0, next + 1, UINT64_MAX};
    for (size_t i = 0; i < COUNT(stale); i++) {
        reachwire_verdict_t verdict = {.answer = REACHWIRE_YES};

        EXPECT_STATUS(ERR_HANDLE, reachwire_check(stale[i], 0, 0, &PEER(ib_default), &verdict));
        EXPECT(verdict.answer == REACHWIRE_UNKNOWN);
        EXPECT_STATUS(ERR_HANDLE, reachwire_refresh(stale[i], &config, NULL, 0));
        EXPECT_STATUS(ERR_HANDLE, reachwire_get_iface(stale[i], 0, &info));
        EXPECT_STATUS(ERR_HANDLE, reachwire_find_iface(stale[i], REACHWIRE_TRANSPORT_RC_VERBS, NULL, &iface));
        EXPECT_STATUS(ERR_HANDLE, reachwire_select_lanes(stale[i], "", 1, 0, &endpoint, NULL, 0));
        EXPECT_STATUS(ERR_HANDLE, reachwire_close(stale[i]));
    }
    EXPECT_OK(reachwire_close(next));
}

static void null_arguments(void)
{
    reachwire_config_t config = {.size = sizeof config};
    reachwire_address_t address = {.size = sizeof address};
    reachwire_endpoint_t endpoint = {.size = sizeof endpoint};
    reachwire_peer_t peers[] = {PEER(ib_default), {.device_length = 3}};
    reachwire_verdict_t verdicts[2];
    reachwire_view_t view = open_ib(), none;
    size_t length;
    const int statuses[] = {
        reachwire_status_text(0, NULL, 8, NULL),
        reachwire_parse_address(NULL, 3, &address, NULL, 8),
        reachwire_parse_address(ib_default, 3, NULL, NULL, 0),
        reachwire_pack_address(NULL, message, 8, &length),
        reachwire_pack_address(&address, NULL, 8, &length),
        reachwire_pack_address(&address, message, 8, NULL),
        reachwire_validate_worker(NULL, 8, NULL, 0),
        reachwire_worker_entries(message, 8, NULL, 1, &length),
        reachwire_worker_entries(message, 8, NULL, 0, NULL),
        reachwire_open(NULL, &none, NULL, 0),
        reachwire_open(&config, NULL, NULL, 0),
        reachwire_refresh(view, NULL, NULL, 0),
        reachwire_get_iface(view, 0, NULL),
        reachwire_find_iface(view, REACHWIRE_TRANSPORT_RC_VERBS, NULL, NULL),
        reachwire_check(view, 0, 0, NULL, verdicts),
        reachwire_check(view, 0, 0, peers, NULL),
        reachwire_check(view, 0, 2, peers, verdicts),
        reachwire_check_many(view, 0, 0, peers, SIZE_MAX, verdicts),
        reachwire_verdict_text(NULL, message, 8, NULL),
        reachwire_verdict_text(verdicts, NULL, 8, NULL),
        reachwire_select_lanes(view, NULL, 8, 0, &endpoint, NULL, 0),
        reachwire_select_lanes(view, message, 8, 0, NULL, NULL, 0),
        reachwire_select_lanes(view, message, 8, 3, &endpoint, NULL, 0),
    };

    for (size_t i = 0; i < COUNT(statuses); i++)
        EXPECT_STATUS(ERR_ARGUMENT, statuses[i]);
    EXPECT_STATUS(ERR_ARGUMENT, reachwire_check_many(view, 0, 0, peers, 2, verdicts));
    EXPECT(verdicts[0].answer == REACHWIRE_UNKNOWN);
    EXPECT_STATUS(ERR_NO_IFACE, reachwire_check(view, 1, 0, peers, verdicts));
}

static void structs_of_a_newer_header(void)
{
    struct {
        reachwire_config_t known;
        uint64_t added;
    } config = {fields_config(REACHWIRE_TRANSPORT_RC_VERBS, PEER(ib_default)), 0};
    struct {
        reachwire_iface_t known;
        uint64_t added;
    } info = {{.size = sizeof info}, 1};
    reachwire_view_t view;

    config.known.size = sizeof config;
    EXPECT_OK(reachwire_open(&config.known, &view, NULL, 0));
    EXPECT_OK(reachwire_get_iface(view, 0, &info.known));
    EXPECT(info.known.size == sizeof info && info.known.device_length == sizeof ib_default && info.added == 0);
    config.added = 1;
    EXPECT_STATUS(ERR_UNSUPPORTED, reachwire_open(&config.known, &view, NULL, 0));
    config.known.size = 0;
    EXPECT_STATUS(ERR_ARGUMENT, reachwire_open(&config.known, &view, message, sizeof message));
    EXPECT_TEXT(message, "size is not set");
}

#define EXPECT_REFUSED(base, change, status, part)                                      \
    do {                                                                                \
        reachwire_config_t config = base;                                               \
        reachwire_view_t view = 1;                                                      \
        change;                                                                         \
        EXPECT_STATUS(status, reachwire_open(&config, &view, message, sizeof message)); \
        EXPECT_TEXT(message, part);                                                     \
        EXPECT(view == 0);                                                              \
    } while (0)

static void bad_configs(void)
{
    file_t snapshot = read_file("ib.json");
    reachwire_config_t host = snapshot_config(snapshot), fields = fields_config(REACHWIRE_TRANSPORT_SRD, PEER(ib_default));
    const reachwire_route_t route = {.destination = "default\033[2J", .netdev = "eth0"};
    char *settings[] = {"HOME=/root", NULL, NULL};
    reachwire_view_t opened;

    host.settings = settings;
    EXPECT_REFUSED(host, config.source = 0, ERR_ARGUMENT, "the source is not REACHWIRE_FROM_SNAPSHOT");
    EXPECT_REFUSED(fields, config.source = 0, ERR_ARGUMENT, "source is not REACHWIRE_FROM_FIELDS");
    EXPECT_REFUSED(host, config.source = 3, ERR_ARGUMENT, "config.source is 3");
    EXPECT_REFUSED(host, config.gda_policy = 4, ERR_ARGUMENT, "config.gda_policy");
    EXPECT_REFUSED(host, config.features = 1 << 16, ERR_ARGUMENT, "config.features");
    EXPECT_REFUSED(host, config.ucx_version = "latest", ERR_ARGUMENT, "config.ucx_version");
    EXPECT_REFUSED(host, config.snapshot_length /= 2, ERR_MALFORMED, "byte");
    EXPECT_REFUSED(host, settings[1] = "UCX_IB_PKEY=blue", ERR_SETTING, "UCX_IB_PKEY");
    EXPECT_REFUSED(host, settings[1] = "UCX_TLS", ERR_SETTING, "NAME=VALUE");
    EXPECT_REFUSED(host, settings[1] = "UCX_IB_PKEY=0x12", ERR_UCX_INIT, "not among its P_Keys");
    EXPECT_REFUSED(fields, config.transport = 256 + REACHWIRE_TRANSPORT_SRD, ERR_ARGUMENT, "config.transport");
    EXPECT_REFUSED(fields, config.own.device_length = 2, ERR_MALFORMED, "needs 3 bytes and has 2");
    EXPECT_REFUSED(fields, config.route_count = 1, ERR_ARGUMENT, "config.routes is NULL");
    EXPECT_REFUSED(fields, (config.routes = &route, config.route_count = 1), ERR_MALFORMED, "routes[0]: destination");
    EXPECT(!strchr(message, '\033'));

    settings[1] = "UCX_NET_DEVICE=mlx5_0:1";
    EXPECT_OK(reachwire_open(&host, &opened, message, sizeof message));
    EXPECT_TEXT(message, "did you mean UCX_NET_DEVICES?");
    host.snapshot_length = strlen(strcpy(snapshot.bytes, "{\"reachwire\": 1, \"devices\": []} "));
    settings[1] = "UCX_NET_DEVICES=\xc3\xa9";
    EXPECT_OK(reachwire_open(&host, &opened, message, sizeof "UCX_NET_DEVICES names \"?"));
    EXPECT(strcmp(message, "UCX_NET_DEVICES names \"") == 0);
    free(snapshot.bytes);
}

static void limits(void)
{
    enum { VIEWS = 16384, SETTINGS = 65536, STRING = 128 << 10, ROUTES = 1 << 20 };
    static char *settings[SETTINGS + 2], string[STRING + 2];
    static reachwire_route_t routes[ROUTES + 1];
    reachwire_config_t fields = fields_config(REACHWIRE_TRANSPORT_SRD, PEER(ib_default));
    reachwire_view_t last = 0;

    for (int i = 0; i <= SETTINGS; i++)
        settings[i] = "A=B";
    memset(string, 'x', STRING + 1);
    EXPECT_REFUSED(fields, config.settings = settings, ERR_LIMIT, "65536");
    EXPECT_REFUSED(fields, config.netdev = string, ERR_LIMIT, "128 KiB");
    EXPECT_REFUSED(fields, (config.routes = routes, config.route_count = COUNT(routes)), ERR_LIMIT, "1048576");
    for (int i = 0; i < VIEWS; i++)
        last = open_ib();
    EXPECT_REFUSED(fields, , ERR_LIMIT, "16384");
    EXPECT_OK(reachwire_close(last));
    open_ib();
}

static void refresh_keeps_numbers(void)
{
    file_t snapshot = read_file("ib.json");
    char *settings[] = {"UCX_NET_DEVICES=mlx5_1:1", NULL};
    reachwire_config_t config = snapshot_config(snapshot);
    reachwire_iface_t info = {.size = sizeof info};
    reachwire_verdict_t verdict;
    reachwire_view_t view;
    uint32_t kept, again, added;

    config.settings = settings;
    view = open_view(config);
    EXPECT_OK(reachwire_find_iface(view, REACHWIRE_TRANSPORT_RC_MLX5, "mlx5_1:1", &kept));
    settings[0] = "UCX_NET_DEVICES=mlx5_0:1";
    EXPECT_OK(reachwire_refresh(view, &config, NULL, 0));
    EXPECT_OK(reachwire_find_iface(view, REACHWIRE_TRANSPORT_RC_MLX5, NULL, &added));
    EXPECT_STATUS(ERR_NO_IFACE, reachwire_check(view, kept, 0, &PEER(ib_default), &verdict));
    EXPECT_OK(reachwire_get_iface(view, kept, &info));
    EXPECT(added > kept && info.is_gone && strcmp(info.device, "mlx5_1:1") == 0);

    settings[0] = "UCX_NET_DEVICES=all";
    EXPECT_OK(reachwire_refresh(view, &config, NULL, 0));
    EXPECT_OK(reachwire_find_iface(view, REACHWIRE_TRANSPORT_RC_MLX5, "mlx5_1:1", &again));
    EXPECT(again == kept);
    settings[0] = "UCX_IB_PKEY=blue";
    EXPECT_STATUS(ERR_SETTING, reachwire_refresh(view, &config, NULL, 0));
    EXPECT(reason_of(view, kept, PEER(ib_default)) == REACHWIRE_REASON_OK);
    settings[0] = "UCX_IB_PKEY=0x12";
    EXPECT_STATUS(ERR_UCX_INIT, reachwire_refresh(view, &config, NULL, 0));
    EXPECT_STATUS(ERR_NO_IFACE, reachwire_check(view, kept, 0, &PEER(ib_default), &verdict));

    config = fields_config(REACHWIRE_TRANSPORT_UD_VERBS, PEER(ib_partition1));
    view = open_ib();
    EXPECT_OK(reachwire_refresh(view, &config, NULL, 0));
    EXPECT(reason_of(view, 0, PEER(ib_partition1)) == REACHWIRE_REASON_OK);
    free(snapshot.bytes);
}

static void this_machine(void)
{
    reachwire_config_t config = {.size = sizeof config};
    reachwire_view_t view = open_view(config);
    reachwire_iface_t info = {.size = sizeof info};
    uint32_t iface;

    EXPECT_OK(reachwire_find_iface(view, REACHWIRE_TRANSPORT_SYSV, "memory", &iface));
    EXPECT_OK(reachwire_refresh(view, &config, NULL, 0));
    EXPECT_OK(reachwire_get_iface(view, iface, &info));
    reachwire_peer_t neighbour = {info.device_address, info.device_length, "segment", 8};
    EXPECT(reason_of(view, iface, neighbour) == REACHWIRE_REASON_OK);
    info.device_address[0] ^= 1;
    EXPECT(reason_of(view, iface, neighbour) == REACHWIRE_REASON_DIFFERENT_HOST);
}

static void lanes(void)
{
    file_t snapshot = read_file("ib.json"), vague = read_file("roce-no-routes.json");
    file_t ib = read_file("ib-peer.worker"), roce = read_file("roce-peer.worker");
    reachwire_config_t config = snapshot_config(snapshot);
    reachwire_endpoint_t endpoint = {.size = sizeof endpoint};
    reachwire_view_t view;

    config.settings = (char *[]){"UCX_TLS=rc", NULL};
    view = open_view(config);
    EXPECT_OK(reachwire_select_lanes(view, ib.bytes, ib.length, 0, &endpoint, message, sizeof message));
    EXPECT(endpoint.answer == REACHWIRE_YES && endpoint.lane_count > 1 && !*message);
    EXPECT(endpoint.lanes[0].transport == REACHWIRE_TRANSPORT_RC_MLX5 && endpoint.lanes[0].bandwidth > 1e10);
    EXPECT_OK(reachwire_select_lanes(view, roce.bytes, roce.length, 0, &endpoint, message, sizeof message));
    EXPECT(endpoint.answer == REACHWIRE_NO && endpoint.lane_count == 0);
    EXPECT_TEXT(message, "the link layer is infiniband here and ethernet at the peer");
    EXPECT_STATUS(ERR_MALFORMED, reachwire_select_lanes(view, ib.bytes, ib.length - 1, 0, &endpoint, NULL, 0));
    EXPECT(endpoint.answer == REACHWIRE_UNKNOWN);
    EXPECT_STATUS(ERR_UNSUPPORTED, reachwire_select_lanes(open_ib(), ib.bytes, ib.length, 0, &endpoint, NULL, 0));

    view = open_view(snapshot_config(vague));
    EXPECT_OK(reachwire_select_lanes(view, roce.bytes, roce.length, 0, &endpoint, message, sizeof message));
    EXPECT(endpoint.answer == REACHWIRE_UNKNOWN);
    EXPECT_TEXT(message, "has a route to");
    free(snapshot.bytes), free(vague.bytes), free(ib.bytes), free(roce.bytes);
}

static void corruptions(void)
{
    file_t worker = read_file("ib-peer.worker");
    reachwire_damage_t damage = {.size = sizeof damage, .healthy = ib_default, .healthy_length = sizeof ib_default};
    reachwire_variant_t variant = {.size = sizeof variant};
    reachwire_view_t view = open_ib();
    static uint8_t packed[1 << 16];
    unsigned outcomes = 0, rules = 0;
    size_t length;

    for (uint32_t number = 0; number < variant.systematic + 100; number++) {
        EXPECT_OK(reachwire_corrupt(&damage, number, &variant, packed, sizeof packed, &length, message, sizeof message));
        const int accepted = reason_of(view, 0, (reachwire_peer_t){packed, length, NULL, 0}) == REACHWIRE_REASON_OK;

        EXPECT(variant.outcome == REACHWIRE_OUTCOME_UNDETECTABLE || accepted == (variant.outcome == REACHWIRE_OUTCOME_HARMLESS));
        EXPECT(*variant.change && !*message);
        outcomes |= 1u << variant.outcome, rules |= 1u << variant.rule;
    }
    EXPECT(outcomes == 0xf && rules == 0xf);

    damage.skip = ~(1ull << REACHWIRE_CORRUPTION_PKEY_PARTITION);
    EXPECT_STATUS(ERR_SHORT_BUFFER, reachwire_corrupt(&damage, 0, &variant, NULL, 0, &length, NULL, 0));
    EXPECT(length == 5 && !variant.corruption);
    EXPECT_OK(reachwire_corrupt(&damage, 0, &variant, packed, length, &length, NULL, 0));
    EXPECT_TEXT(reachwire_corruption_name(variant.corruption), "pkey-partition");
    EXPECT_TEXT(variant.change, "P_Key 0xffff to 0xfffe");
    damage.skip = ~0ull;
    EXPECT_STATUS(ERR_ARGUMENT, reachwire_corrupt(&damage, 0, &variant, packed, sizeof packed, &length, message, sizeof message));
    EXPECT_TEXT(message, "no variant 0");
    damage.skip = 0, damage.unrouted = "nowhere";
    EXPECT_STATUS(ERR_MALFORMED, reachwire_corrupt(&damage, 0, &variant, packed, sizeof packed, &length, NULL, 0));
    damage.unrouted = NULL, damage.local = ib_partition1, damage.local_length = sizeof ib_partition1;
    EXPECT_STATUS(ERR_MALFORMED, reachwire_corrupt(&damage, 0, &variant, packed, sizeof packed, &length, message, sizeof message));
    EXPECT_TEXT(message, "cannot reach the healthy address");
    EXPECT_STATUS(ERR_ARGUMENT, reachwire_corrupt(NULL, 0, &variant, packed, sizeof packed, &length, NULL, 0));
    EXPECT_STATUS(ERR_ARGUMENT, reachwire_corrupt(&damage, 0, NULL, packed, sizeof packed, &length, NULL, 0));
    EXPECT_STATUS(ERR_ARGUMENT, reachwire_corrupt(&damage, 0, &variant, packed, sizeof packed, NULL, NULL, 0));

    damage = (reachwire_damage_t){.size = sizeof damage, .is_worker = 1, .healthy = worker.bytes, .healthy_length = worker.length};
    outcomes = 0;
    for (uint32_t number = 0; number <= variant.systematic; number++) {
        EXPECT_OK(reachwire_corrupt(&damage, number, &variant, packed, sizeof packed, &length, NULL, 0));
        EXPECT(variant.outcome != REACHWIRE_OUTCOME_MALFORMED || reachwire_validate_worker(packed, length, NULL, 0));
        EXPECT((variant.outcome == REACHWIRE_OUTCOME_PARTIAL) == (variant.unusable[0] || variant.unusable[1]));
        outcomes |= 1u << variant.outcome;
    }
    EXPECT(outcomes == 0x1f);
    free(worker.bytes);
}

int main(int argc, char **argv)
{
    static const test_case_t cases[] = {
        CASE(addresses), CASE(worker_addresses), CASE(rc_gda_filters_by_default), CASE(missing_fields_give_unknown),
        CASE(verdicts_and_text), CASE(stale_handles), CASE(null_arguments), CASE(structs_of_a_newer_header),
        CASE(bad_configs), CASE(limits), CASE(refresh_keeps_numbers), CASE(this_machine), CASE(lanes),
        CASE(sparse_snapshot), CASE(corruptions), CASE(worker_addresses_without_a_length),
    };

    (void)argc;
    return run_case(cases, COUNT(cases), argv);
}
