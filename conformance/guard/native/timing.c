/*
 * timing FEATURES: prints the thread's CPU time of starting UCX, and then that of ucp_ep_create for each address in hex on
 * standard input, in nanoseconds.
 */
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "worker.h"

static long long now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

int main(int argc, char **argv)
{
    static unsigned char address[1 << 16];
    const ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS, .address = (ucp_address_t *)address};
    long long start = now();
    ucp_worker_h worker;
    ucp_ep_h endpoint;
    size_t length;

    if (argc != 2)
        return 2;
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0); /* clearing a huge page would swamp one endpoint's time */
    worker = open_worker(open_context(strtoull(argv[1], NULL, 0)));
    printf("%lld\n", now() - start);
    fflush(stdout);
    while (read_hex(address, sizeof address, &length)) {
        start = now();
        UCP(ucp_ep_create(worker, &params, &endpoint));
        printf("%lld\n", now() - start);
        fflush(stdout);
    }
    _exit(0);
}
