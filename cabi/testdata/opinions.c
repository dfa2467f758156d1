/* The wire's opinion, and what a port's description holds. */
#include "expect.h"

static char message[2048], facts[4096];
static reachwire_opinion_t opinion = {.size = sizeof opinion};
static reachwire_rail_t rails[16];

static reachwire_view_t open_for(uint32_t stack, const char *path)
{
    reachwire_config_t config = snapshot_config(read_file(path));

    config.stack = stack;
    return open_view(config);
}

static void match(reachwire_view_t own, reachwire_view_t peer, size_t capacity)
{
    size_t length;

    EXPECT_OK(reachwire_export(peer, facts, sizeof facts, &length));
    EXPECT_OK(reachwire_match(own, facts, length, &opinion, rails, capacity, message, sizeof message));
}

static void ports_are_described(void)
{
    for (uint32_t stack = REACHWIRE_STACK_UCX; stack <= REACHWIRE_STACK_VERBS; stack++) {
        reachwire_view_t view = open_for(stack, "roce.json");
        reachwire_iface_t info = {.size = sizeof info};
        const reachwire_port_t *port = &info.port;
        uint32_t iface;

        EXPECT_OK(reachwire_find_iface(view, REACHWIRE_TRANSPORT_RC_VERBS, "mlx5_1:1", &iface));
        EXPECT_OK(reachwire_get_iface(view, iface, &info));
        EXPECT(strcmp(port->adapter, "mlx5_1") == 0 && port->number == 1 && strcmp(port->netdev, "rail1") == 0);
        EXPECT(port->link_layer == REACHWIRE_ETHERNET && port->roce_version == REACHWIRE_ROCE_V2);
        EXPECT(port->gid_index == 3 && port->gid[12] == 10 && port->gid[13] == 1 && port->pkey_index == 0 && port->pkey == 0xffff);
        EXPECT(port->mtu == 5 && port->megabits == 400000 && port->numa_node == 1);
    }
}

static void peers_get_the_same_rails(void)
{
    const reachwire_view_t a = open_for(REACHWIRE_STACK_VERBS, "roce.json"), b = open_for(REACHWIRE_STACK_VERBS, "roce-peer.json");
    reachwire_rail_t from_a[2];

    match(a, b, COUNT(rails));
    EXPECT(opinion.answer == REACHWIRE_YES && opinion.rail_count == 2 && !*opinion.code);
    EXPECT(rails[0].is_global && rails[0].path_mtu == 5);
    memcpy(from_a, rails, sizeof from_a);
    match(b, a, COUNT(rails));
    for (size_t i = 0; i < COUNT(from_a); i++)
        EXPECT(!memcmp(&from_a[i].local, &rails[i].remote, sizeof rails->local) && !memcmp(&from_a[i].remote, &rails[i].local, sizeof rails->local));

    memset(rails, 0, sizeof rails);
    match(a, b, 1);
    EXPECT(opinion.rail_count == 1 && !memcmp(rails, from_a, sizeof *rails) && !*rails[1].local.adapter);
    match(a, a, COUNT(rails));
    EXPECT(opinion.answer == REACHWIRE_YES && opinion.rail_count == 2);
}

static void compute_rails_come_with_their_gpus(void)
{
    const reachwire_view_t own = open_for(REACHWIRE_STACK_VERBS, "dgx.json");
    reachwire_iface_t info = {.size = sizeof info};
    unsigned roles = 0;

    match(own, open_for(REACHWIRE_STACK_VERBS, "dgx-peer.json"), COUNT(rails));
    EXPECT(opinion.rail_count == 8);
    for (size_t i = 0; i < 8; i++) {
        EXPECT(rails[i].local.role == REACHWIRE_PORT_COMPUTE && rails[i].local.gpu_count == 1 && rails[i].remote.gpu_count == 1);
        EXPECT(strncmp(rails[i].local.gpus[0], "0000:", 5) == 0 && strcmp(rails[i].local.gpus[0], rails[(i + 1) % 8].local.gpus[0]) != 0);
    }
    for (uint32_t iface = 0; reachwire_get_iface(own, iface, &info) == REACHWIRE_OK; iface++)
        roles |= 1u << info.port.role;
    EXPECT(roles == (1 << REACHWIRE_PORT_COMPUTE | 1 << REACHWIRE_PORT_STORAGE | 1 << REACHWIRE_PORT_MANAGEMENT));
}

static reachwire_view_t open_for_gpu(const char *path, const char *gpus, char *setting)
{
    reachwire_config_t config = snapshot_config(read_file(path));

    config.memory = REACHWIRE_MEMORY_GPU, config.gpus = gpus, config.settings = (char *[]){"UCX_NET_DEVICES=mlx5_0:1", setting, NULL};
    return open_view(config);
}

static void gpu_memory_is_judged_on_both_sides(void)
{
    const reachwire_view_t own = open_for_gpu("dgx.json", "0", NULL), peer = open_for_gpu("dgx-peer.json", "0", NULL);

    match(own, peer, COUNT(rails));
    EXPECT(opinion.answer == REACHWIRE_YES);
    EXPECT_TEXT(message, "GPUDirect");
    match(open_for_gpu("dgx.json", "0", "UCX_TLS=rc"), peer, COUNT(rails));
    EXPECT(opinion.answer == REACHWIRE_NO && strcmp(opinion.code, "no-gpu-transport") == 0);
    match(own, open_for_gpu("dgx-peer.json", "0", "UCX_IB_GPU_DIRECT_RDMA=n"), COUNT(rails));
    EXPECT(opinion.answer == REACHWIRE_NO && strcmp(opinion.code, "no-gpudirect") == 0);
    match(own, open_for_gpu("dgx.json", "1", NULL), COUNT(rails));
    EXPECT(opinion.answer == REACHWIRE_YES);
    EXPECT_TEXT(message, "NVLink");
}

static void a_peer_on_this_machine_is_another_process(void)
{
    reachwire_config_t config = snapshot_config(read_file("ib.json"));

    config.settings = (char *[]){"UCX_TLS=self", NULL};
    match(open_view(config), open_view(config), COUNT(rails));
    EXPECT(opinion.answer == REACHWIRE_NO);
}

static void a_no_and_an_unknown_have_a_cause(void)
{
    const reachwire_view_t peer = open_for(REACHWIRE_STACK_VERBS, "roce-peer.json");

    match(open_for(REACHWIRE_STACK_VERBS, "ib.json"), peer, COUNT(rails));
    EXPECT(opinion.answer == REACHWIRE_NO && opinion.rail_count == 0 && strcmp(opinion.code, "link-layer-mismatch") == 0);
    EXPECT_TEXT(message, "Fix: ");
    match(open_for(REACHWIRE_STACK_VERBS, "roce-no-routes.json"), peer, COUNT(rails));
    EXPECT(opinion.answer == REACHWIRE_UNKNOWN && opinion.rail_count == 0 && strcmp(opinion.code, "missing-facts") == 0);
}

static void from_a_worker_address(void)
{
    const file_t worker = read_file("ib-peer.worker");
    const reachwire_view_t ib = open_for(REACHWIRE_STACK_UCX, "ib.json");

    EXPECT_OK(reachwire_match_worker(ib, worker.bytes, worker.length, &opinion, rails, COUNT(rails), message, sizeof message));
    EXPECT(opinion.answer == REACHWIRE_YES && opinion.rail_count == 2);
    EXPECT(rails[0].dlid != 0 && rails[0].dlid == rails[0].remote.lid && !rails[0].is_global && rails[0].remote.gid_index == -1);
    EXPECT_OK(reachwire_match_worker(open_for(REACHWIRE_STACK_UCX, "roce.json"), worker.bytes, worker.length, &opinion, NULL, 0, NULL, 0));
    EXPECT(opinion.answer == REACHWIRE_NO && strcmp(opinion.code, "link-layer-mismatch") == 0);
    EXPECT_STATUS(ERR_MALFORMED, reachwire_match_worker(ib, worker.bytes, 30, &opinion, NULL, 0, NULL, 0));
}

static void from_two_device_addresses(void)
{
    const reachwire_view_t view = open_for(REACHWIRE_STACK_UCX, "roce.json");
    reachwire_iface_t info = {.size = sizeof info};
    uint8_t theirs[17];
    uint32_t iface;

    EXPECT_OK(reachwire_find_iface(view, REACHWIRE_TRANSPORT_RC_MLX5, "mlx5_0:1", &iface));
    EXPECT_OK(reachwire_get_iface(view, iface, &info));
    memcpy(theirs, info.device_address, sizeof theirs);
    for (int routed = 1; routed >= 0; routed--) {
        theirs[13] = routed ? 10 : 11, theirs[15] = 99;
        EXPECT_OK(reachwire_check_wire(view, REACHWIRE_TRANSPORT_RC_GDA, "cuda0-mlx5_0:1", &PEER(info.device_address), &PEER(theirs),
                                       &opinion, message, sizeof message));
        EXPECT(opinion.answer == (routed ? REACHWIRE_YES : REACHWIRE_NO));
    }
    EXPECT(strcmp(opinion.code, "no-route") == 0);
    /* The routes of a device that the view lacks are not known. */
    EXPECT_OK(reachwire_check_wire(view, REACHWIRE_TRANSPORT_RC_MLX5, "mlx5_9:1", &PEER(info.device_address), &PEER(theirs), &opinion, NULL, 0));
    EXPECT(opinion.answer == REACHWIRE_UNKNOWN);
    EXPECT_STATUS(ERR_MALFORMED, reachwire_check_wire(view, REACHWIRE_TRANSPORT_RC_MLX5, "mlx5_0:1", &PEER(theirs),
                                                      &(reachwire_peer_t){theirs, 5, NULL, 0}, &opinion, NULL, 0));
    EXPECT_STATUS(ERR_ARGUMENT, reachwire_check_wire(view, REACHWIRE_TRANSPORT_POSIX, "memory", &PEER(theirs), &PEER(theirs), &opinion, NULL, 0));
}

static void mistakes(void)
{
    const reachwire_view_t verbs = open_for(REACHWIRE_STACK_VERBS, "ib.json");
    reachwire_verdict_t verdict;
    size_t length;

    EXPECT_STATUS(ERR_SHORT_BUFFER, reachwire_export(verbs, NULL, 0, &length));
    EXPECT_OK(reachwire_export(verbs, facts, length, &length));
    EXPECT_STATUS(ERR_MALFORMED, reachwire_match(verbs, facts, length - 1, &opinion, rails, 1, message, sizeof message));
    EXPECT_TEXT(message, "cut or damaged");
    EXPECT_STATUS(ERR_MALFORMED, reachwire_match(verbs, NULL, 0, &opinion, rails, 1, NULL, 0));
    EXPECT_STATUS(ERR_ARGUMENT, reachwire_match(verbs, facts, length, &opinion, NULL, 1, NULL, 0));
    EXPECT_STATUS(ERR_HANDLE, reachwire_match(0, facts, length, &opinion, rails, 1, NULL, 0));
    EXPECT_STATUS(ERR_UNSUPPORTED, reachwire_match(open_ib(), facts, length, &opinion, rails, 1, NULL, 0));
    EXPECT_STATUS(ERR_UNSUPPORTED, reachwire_export(open_ib(), facts, sizeof facts, &length));
    EXPECT_STATUS(ERR_UNSUPPORTED, reachwire_check(verbs, 0, REACHWIRE_SCOPE_NETWORK, &PEER(ib_default), &verdict));
}

static void unseen_devices_leave_lanes_unknown(void)
{
    static char partial[] = "{\"reachwire\": 1, \"devices_partial\": true, \"devices\": [{\"name\": \"mlx5_0\", \"ports\": "
                            "[{\"number\": 1, \"state\": \"active\", \"link_layer\": \"infiniband\"}]}]}";
    static char none[] = "{\"reachwire\": 1}";
    const file_t worker = read_file("ib-peer.worker");
    reachwire_endpoint_t endpoint = {.size = sizeof endpoint};

    for (int i = 0; i < 3; i++) {
        char *text = i ? none : partial;
        reachwire_config_t config = snapshot_config((file_t){text, strlen(text)});

        config.settings = (char *[]){i == 2 ? "UCX_TLS=rc" : NULL, NULL};
        EXPECT_OK(reachwire_select_lanes(open_view(config), worker.bytes, worker.length, 0, &endpoint, message, sizeof message));
        EXPECT(endpoint.answer == REACHWIRE_UNKNOWN);
        EXPECT_TEXT(message, "RDMA devices");
    }
}

int main(int argc, char **argv)
{
    static const test_case_t cases[] = {
        CASE(ports_are_described), CASE(peers_get_the_same_rails), CASE(a_no_and_an_unknown_have_a_cause), CASE(from_a_worker_address),
        CASE(from_two_device_addresses), CASE(mistakes), CASE(compute_rails_come_with_their_gpus), CASE(unseen_devices_leave_lanes_unknown),
        CASE(gpu_memory_is_judged_on_both_sides), CASE(a_peer_on_this_machine_is_another_process),
    };

    (void)argc;
    return run_case(cases, COUNT(cases), argv);
}
