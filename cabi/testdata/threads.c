/* Sixteen threads start the library together, and use one view while two of them refresh it. */
#include <pthread.h>
#include <stdatomic.h>

#include "expect.h"

enum { THREADS = 16, REFRESHERS = 2, ROUNDS = 100, BATCH = 64 };

static file_t snapshot, worker;
static pthread_barrier_t barrier;
static reachwire_view_t shared, contested;
static atomic_int closes;

/* The two sets of facts give opposite verdicts on a peer in partition 1. */
static reachwire_config_t config_for(int round)
{
    static char *const settings[2][2] = {{"UCX_IB_PKEY=0x7fff", NULL}, {"UCX_IB_PKEY=0x1", NULL}};
    reachwire_config_t config = snapshot_config(snapshot);

    config.settings = settings[round % 2];
    return config;
}

static void use(uint32_t iface)
{
    reachwire_peer_t peers[BATCH];
    reachwire_verdict_t verdicts[BATCH];
    reachwire_endpoint_t endpoint = {.size = sizeof endpoint};
    char text[REACHWIRE_TEXT_SIZE];

    for (int i = 0; i < BATCH; i++)
        peers[i] = i % 2 ? PEER(ib_partition1) : PEER(ib_default);
    EXPECT_OK(reachwire_check_many(shared, iface, REACHWIRE_SCOPE_NETWORK, peers, BATCH, verdicts));
    for (int i = 1; i < BATCH; i++)
        EXPECT(verdicts[i].answer + verdicts[i - 1].answer == REACHWIRE_YES + REACHWIRE_NO);
    EXPECT_OK(reachwire_verdict_text(&verdicts[1], text, sizeof text, NULL));
    EXPECT_OK(reachwire_select_lanes(shared, worker.bytes, worker.length, 0, &endpoint, text, sizeof text));
    EXPECT(endpoint.answer == REACHWIRE_YES);
    EXPECT_OK(reachwire_close(open_ib()));
}

static void *run(void *argument)
{
    const intptr_t number = (intptr_t)argument;
    reachwire_verdict_t verdict;
    uint32_t iface;
    int status;

    pthread_barrier_wait(&barrier);
    EXPECT_OK(reachwire_validate_worker(worker.bytes, worker.length, NULL, 0));
    if (number == 0)
        shared = open_view(config_for(0)), contested = open_ib();
    pthread_barrier_wait(&barrier);

    status = reachwire_check(contested, 0, 0, &PEER(ib_default), &verdict);
    EXPECT(status == REACHWIRE_ERR_HANDLE || (status == REACHWIRE_OK && verdict.answer == REACHWIRE_YES));
    closes += reachwire_close(contested) == REACHWIRE_OK;

    EXPECT_OK(reachwire_find_iface(shared, REACHWIRE_TRANSPORT_UD_VERBS, "mlx5_1:1", &iface));
    for (int round = 0; round < ROUNDS; round++) {
        reachwire_config_t config = config_for(round);

        if (number < REFRESHERS)
            EXPECT_OK(reachwire_refresh(shared, &config, NULL, 0));
        use(iface);
    }
    return NULL;
}

int main(void)
{
    pthread_t threads[THREADS];

    snapshot = read_file("ib-two-partitions.json");
    worker = read_file("ib-peer.worker");
    pthread_barrier_init(&barrier, NULL, THREADS);
    for (intptr_t i = 0; i < THREADS; i++)
        EXPECT(pthread_create(&threads[i], NULL, run, (void *)i) == 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    EXPECT(closes == 1);
    return 0;
}
