/*
 * verbs_send [SERVER]
 * Sends a message each way with plain verbs. libreachwire chooses the ports, GIDs, P_Key and MTU.
 * Start it without an argument on one host, and with that host's name on the other. Link with -lreachwire -libverbs.
 */
#include <infiniband/verbs.h>
#include <netdb.h>
#include <reachwire.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

enum { MESSAGE_BYTES = 1 << 16 };

#define REQUIRE(condition) ((condition) ? (void)0 : (perror(#condition), exit(2)))

/* The bootstrap channel is the application's own: here, a TCP connection. */
static int bootstrap(const char *server)
{
    struct addrinfo hints = {.ai_family = AF_INET, .ai_socktype = SOCK_STREAM, .ai_flags = AI_PASSIVE}, *address;
    int channel = socket(AF_INET, SOCK_STREAM, 0), on = 1;

    REQUIRE(getaddrinfo(server, "18516", &hints, &address) == 0);
    if (server) {
        REQUIRE(connect(channel, address->ai_addr, address->ai_addrlen) == 0);
    } else {
        setsockopt(channel, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
        REQUIRE(bind(channel, address->ai_addr, address->ai_addrlen) == 0 && listen(channel, 1) == 0);
        REQUIRE((channel = accept(channel, NULL, NULL)) >= 0);
    }
    freeaddrinfo(address);
    return channel;
}

static uint32_t swap_number(int channel, uint32_t own)
{
    uint32_t number = htonl(own);

    REQUIRE(send(channel, &number, 4, 0) == 4 && recv(channel, &number, 4, MSG_WAITALL) == 4);
    return ntohl(number);
}

/* Both processes get the same rails, in the same order. */
static reachwire_rail_t choose_rail(int channel)
{
    static char own[1 << 15], theirs[1 << 15], why[2048];
    reachwire_config_t config = {.size = sizeof config, .stack = REACHWIRE_STACK_VERBS};
    reachwire_opinion_t opinion = {.size = sizeof opinion};
    reachwire_rail_t best;
    reachwire_view_t view;
    size_t length, their_length;

    if (reachwire_open(&config, &view, why, sizeof why) == REACHWIRE_OK) {
        REQUIRE(reachwire_export(view, own, sizeof own, &length) == REACHWIRE_OK);
        REQUIRE((their_length = swap_number(channel, length)) <= sizeof theirs);
        REQUIRE(send(channel, own, length, 0) == (ssize_t)length);
        REQUIRE(recv(channel, theirs, their_length, MSG_WAITALL) == (ssize_t)their_length);
        printf("exported %zu bytes\n", length);
        reachwire_match(view, theirs, their_length, &opinion, &best, 1, why, sizeof why);
        reachwire_close(view);
    }
    if (opinion.answer != REACHWIRE_YES) {
        fprintf(stderr, "%s\n", why);
        exit(1);
    }
    return best;
}

static struct ibv_context *open_adapter(const char *name)
{
    struct ibv_device **device = ibv_get_device_list(NULL);

    while (device && *device && strcmp(ibv_get_device_name(*device), name) != 0)
        device++;
    return device && *device ? ibv_open_device(*device) : NULL;
}

static void connect_queue_pair(struct ibv_qp *qp, const reachwire_rail_t *rail, uint32_t their_number)
{
    struct ibv_qp_attr attr = {
        .qp_state = IBV_QPS_INIT,
        .port_num = rail->local.number,
        .pkey_index = rail->local.pkey_index,
        .path_mtu = rail->path_mtu,
        .ah_attr = {.port_num = rail->local.number, .dlid = rail->dlid, .is_global = rail->is_global,
                    .grh = {.sgid_index = rail->local.gid_index, .hop_limit = 64}},
        .dest_qp_num = their_number,
        .min_rnr_timer = 12, .timeout = 18, .retry_cnt = 7, .rnr_retry = 7,
    };

    memcpy(&attr.ah_attr.grh.dgid, rail->remote.gid, sizeof rail->remote.gid);
    REQUIRE(!ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_PORT | IBV_QP_PKEY_INDEX | IBV_QP_ACCESS_FLAGS));
    attr.qp_state = IBV_QPS_RTR;
    REQUIRE(!ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                                          IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER));
    attr.qp_state = IBV_QPS_RTS;
    REQUIRE(!ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                                          IBV_QP_MAX_QP_RD_ATOMIC));
}

int main(int argc, char **argv)
{
    static char buffers[2][MESSAGE_BYTES];
    const int channel = bootstrap(argc > 1 ? argv[1] : NULL);
    const reachwire_rail_t rail = choose_rail(channel);
    struct ibv_qp_init_attr init = {.qp_type = IBV_QPT_RC, .cap = {1, 1, 1, 1, 0}, .sq_sig_all = 1};
    struct ibv_context *adapter;
    struct ibv_pd *pd;
    struct ibv_mr *mr;
    struct ibv_qp *qp;
    struct ibv_wc done;

    REQUIRE((adapter = open_adapter(rail.local.adapter)) && (pd = ibv_alloc_pd(adapter)));
    REQUIRE((mr = ibv_reg_mr(pd, buffers, sizeof buffers, IBV_ACCESS_LOCAL_WRITE)));
    REQUIRE((init.send_cq = init.recv_cq = ibv_create_cq(adapter, 2, NULL, NULL, 0)) && (qp = ibv_create_qp(pd, &init)));
    connect_queue_pair(qp, &rail, swap_number(channel, qp->qp_num));

    struct ibv_sge out = {(uintptr_t)buffers[0], MESSAGE_BYTES, mr->lkey}, in = {(uintptr_t)buffers[1], MESSAGE_BYTES, mr->lkey};
    struct ibv_send_wr sending = {.sg_list = &out, .num_sge = 1, .opcode = IBV_WR_SEND}, *unsent;
    struct ibv_recv_wr receiving = {.sg_list = &in, .num_sge = 1}, *unposted;

    for (int i = 0; i < MESSAGE_BYTES; i++)
        buffers[0][i] = (char)(i % 251);
    REQUIRE(!ibv_post_recv(qp, &receiving, &unposted));
    swap_number(channel, 0); /* the peer is ready too */
    REQUIRE(!ibv_post_send(qp, &sending, &unsent));
    for (int left = 2, count; left > 0; left -= count) {
        REQUIRE((count = ibv_poll_cq(init.send_cq, 1, &done)) >= 0);
        REQUIRE(count == 0 || done.status == IBV_WC_SUCCESS);
    }
    swap_number(channel, 0); /* the peer needs our queue pair no longer */
    REQUIRE(memcmp(buffers[0], buffers[1], MESSAGE_BYTES) == 0);
    printf("received %d bytes on %s:%u, GID index %d, MTU %d\n", MESSAGE_BYTES, rail.local.adapter, rail.local.number,
           rail.local.gid_index, 128 << rail.path_mtu);
    return 0;
}
