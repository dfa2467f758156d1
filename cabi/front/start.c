/* Starts the Go core on first use, so that a process that never calls pays nothing. */
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "front.h"

/* The runtime reserves about 1.3 GiB, and aborts the process if it cannot. Its threads need the rest. */
#define ADDRESS_SPACE_NEEDED ((size_t)2 << 30)

_Atomic(const struct reachwire_core *) front_core;

static pthread_once_t once = PTHREAD_ONCE_INIT;
static atomic_bool forked;
static int start_status;
static char load_failure[PATH_MAX];

/* The child has none of the runtime's threads, and would hang at its first garbage collection. */
static void after_fork(void)
{
    forked = 1;
    front_core = NULL;
}

static int has_address_space(void)
{
    struct rlimit limit;
    void *probe;

    if (getrlimit(RLIMIT_AS, &limit) || limit.rlim_cur == RLIM_INFINITY)
        return 1;
    probe = mmap(NULL, ADDRESS_SPACE_NEEDED, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return probe != MAP_FAILED && munmap(probe, ADDRESS_SPACE_NEEDED) == 0;
}

static void start(void)
{
    const struct reachwire_core *core;
    sigset_t all, before;

    if (!has_address_space() || pthread_atfork(NULL, NULL, after_fork)) {
        start_status = REACHWIRE_ERR_ADDRESS_SPACE;
        return;
    }
    /* The runtime's threads inherit this mask, so they never take a signal from a host that uses sigwait. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    core = front_load(load_failure, sizeof load_failure);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!core)
        start_status = REACHWIRE_ERR_LOAD;
    else if (!core->is_alive())
        start_status = REACHWIRE_ERR_FORKED;
    else
        front_core = core;
}

int front_start(char *message, size_t message_size)
{
    if (forked)
        return REACHWIRE_ERR_FORKED;
    pthread_once(&once, start);
    if (start_status == REACHWIRE_ERR_LOAD && message)
        snprintf(message, message_size, "%s", load_failure);
    return start_status;
}
