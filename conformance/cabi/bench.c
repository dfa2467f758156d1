/* Times libreachwire and real UCX on the same 1,024 peers, all reachable from rc_mlx5 on this host's first port. */
#include <time.h>

#include "../../cabi/testdata/expect.h"
#include "../../examples/c/uct_ifaces.h"

enum { PEERS = 1024, PASSES = 8, RUNS = 400 };

void other_nothing(void);

static uint8_t addresses[PEERS][REACHWIRE_MAX_DEVICE_ADDRESS];
static reachwire_peer_t peers[PEERS];
static reachwire_verdict_t verdicts[PEERS];
static uct_question_t questions[PEERS];
static int ucx_answers[PEERS];
static uct_iface_h handle;
static reachwire_view_t view;
static uint32_t iface;

static void ucx(void)
{
    for (int i = 0; i < PEERS; i++)
        ucx_answers[i] = uct_iface_is_reachable_v2(handle, &questions[i]);
}

static void batch(void) { reachwire_check_many(view, iface, REACHWIRE_SCOPE_NETWORK, peers, PEERS, verdicts); }

static void single(void)
{
    for (int i = 0; i < PEERS; i++)
        reachwire_check(view, iface, REACHWIRE_SCOPE_NETWORK, &peers[i], &verdicts[i]);
}

static void empty(void)
{
    for (int i = 0; i < PEERS; i++)
        other_nothing();
}

static double nanoseconds_per_peer(void (*pass)(void))
{
    struct timespec start, end;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    for (int i = 0; i < PASSES; i++)
        pass();
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
    return ((end.tv_sec - start.tv_sec) * 1e9 + (end.tv_nsec - start.tv_nsec)) / PASSES / PEERS;
}

/* The peers differ from the port itself in their LIDs, or in their subnets of the same rail. */
static void make_peers(const card_t *own)
{
    reachwire_address_t address = {.size = sizeof address};

    EXPECT_OK(reachwire_parse_address(own->device_address, own->device_length, &address, NULL, 0));
    for (int i = 0; i < PEERS; i++) {
        if (address.link_layer == REACHWIRE_ETHERNET)
            address.gid[14] = 100 + i / 8, address.gid[15] = 2 + i % 8;
        else
            address.lid = 1000 + i;
        peers[i] = (reachwire_peer_t){addresses[i], 0, own->iface_address, own->iface_length};
        EXPECT_OK(reachwire_pack_address(&address, addresses[i], sizeof addresses[i], &peers[i].device_length));
        questions[i] = (uct_question_t){WITH_ADDRESSES, addresses[i], .iface_address = own->iface_address};
    }
}

/* As a job does with each of its peers. */
static void match_itself(void)
{
    static char facts[1 << 14];
    reachwire_opinion_t opinion = {.size = sizeof opinion};
    size_t length;

    EXPECT_OK(reachwire_export(view, facts, sizeof facts, &length));
    EXPECT_OK(reachwire_match(view, facts, length, &opinion, NULL, 0, NULL, 0));
    EXPECT(opinion.answer == REACHWIRE_YES);
}

/* Views of fields, and of the machine. */
static void open_views(void)
{
    churn();
    for (int i = 0; i < 3; i++)
        EXPECT_OK(reachwire_close(open_view((reachwire_config_t){.size = sizeof(reachwire_config_t)})));
    churn();
}

/* The most that is resident while calls keep making garbage. */
static long resident_under(void (*load)(void))
{
    long most = 0;

    for (int i = 0; i < 10; i++) {
        load();
        long resident = process_status("VmRSS:");
        most = resident > most ? resident : most;
    }
    return most;
}

int main(void)
{
    static ifaces_t own;
    const test_case_t timed[] = {CASE(ucx), CASE(batch), CASE(single), CASE(empty)};
    reachwire_config_t config = {.size = sizeof config};
    double best[COUNT(timed)];
    size_t chosen = 0;
    long before;

    open_ifaces(&own);
    while (strcmp(own.cards[chosen].name.tl_name, "rc_mlx5") != 0)
        EXPECT(++chosen < own.count);
    handle = own.handles[chosen];
    other_nothing();

    before = process_status("VmRSS:");
    view = open_view(config);
    EXPECT_OK(reachwire_find_iface(view, REACHWIRE_TRANSPORT_RC_MLX5, own.cards[chosen].name.dev_name, &iface));
    make_peers(&own.cards[chosen]);

    for (int run = 0; run < RUNS; run++) {
        for (size_t i = 0; i < COUNT(timed); i++) {
            double each = nanoseconds_per_peer(timed[i].run);

            best[i] = run == 0 || each < best[i] ? each : best[i];
            for (int peer = 0; i > 0 && peer < PEERS; peer++)
                EXPECT(ucx_answers[peer] && verdicts[peer].answer == REACHWIRE_YES);
        }
    }
    for (size_t i = 0; i < COUNT(timed); i++)
        printf("%s %.2f\n", timed[i].name, best[i]);
    printf("resident %ld\n", process_status("VmRSS:") - before);
    printf("matching %ld\n", resident_under(match_itself) - before);
    printf("loaded %ld\n", resident_under(open_views) - before);
    return 0;
}
