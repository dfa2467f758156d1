/*
 * The guard's own copy of libreachwire's front. It starts the core in a program that was not written for it, so
 * it undoes what the Go runtime changes in the process, and starts again in a forked child.
 */
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

#include "../front/front.h"
#include "guard.h"

/* How long the machine's facts may support a refusal. */
enum { FRESH_SECONDS = 10 };

_Atomic(const struct reachwire_core *) front_core;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool tried_core, tried_view;
static _Atomic reachwire_view_t view;
static _Atomic time_t read_at;
static atomic_uint facts;

/* The child has none of the runtime's threads, and perhaps not the lock's owner. */
static void after_fork(void)
{
    pthread_mutex_init(&lock, NULL);
    front_core = NULL;
    tried_core = tried_view = false;
    view = 0;
}

__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(NULL, NULL, after_fork); }

/* calls.c asks for this if the core has not started. */
int front_start(char *message, size_t message_size)
{
    (void)message, (void)message_size;
    return REACHWIRE_ERR_LOAD;
}

static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE};

/* The runtime keeps only the faults, and passes on those that are not its own. */
static void restore_handlers(const struct sigaction before[NSIG])
{
    for (int number = 1; number < NSIG; number++) {
        struct sigaction now;

        if (number == SIGSEGV || number == SIGBUS || number == SIGFPE || sigaction(number, NULL, &now))
            continue;
        if (now.sa_handler == before[number].sa_handler ? now.sa_flags != before[number].sa_flags
                                                        : number == SIGURG || number == SIGPIPE)
            sigaction(number, &before[number], NULL);
    }
}

static void start_core(void)
{
    static struct sigaction handlers[NSIG];
    static char cause[PATH_MAX];
    struct rlimit space, files;
    const struct reachwire_core *core;

    /* The runtime reserves over 1 GiB, which the program may need. */
    if (getrlimit(RLIMIT_AS, &space) || space.rlim_cur != RLIM_INFINITY) {
        log_once("ulimit -v is set, so the guard checks nothing");
        return;
    }
    getrlimit(RLIMIT_NOFILE, &files);
    for (int number = 1; number < NSIG; number++)
        sigaction(number, NULL, &handlers[number]);
    if (!(core = front_load(cause, sizeof cause)) || (!core->is_alive() && !(core = front_load_copy(cause, sizeof cause)))) {
        log_once("%.600s, so the guard checks nothing", cause);
        return;
    }
    core->close(0); /* returns once the runtime has finished starting */
    restore_handlers(handlers);
    setrlimit(RLIMIT_NOFILE, &files);
    front_core = core;
}

static time_t seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return now.tv_sec;
}

static void read_machine(void)
{
    const reachwire_config_t config = {.size = sizeof config, .stack = REACHWIRE_STACK_VERBS};
    reachwire_view_t opened = view;
    char why[MESSAGE_SIZE];

    if (opened ? reachwire_refresh(opened, &config, why, sizeof why) : reachwire_open(&config, &opened, why, sizeof why)) {
        if (front_core)
            log_once("%s, so the guard refuses no lane", why);
        reachwire_close(opened);
        opened = 0;
    }
    view = opened;
    read_at = seconds();
    facts++;
}

static void once(atomic_bool *tried, void (*action)(void))
{
    if (*tried)
        return;
    pthread_mutex_lock(&lock);
    if (!*tried)
        action();
    *tried = true;
    pthread_mutex_unlock(&lock);
}

typedef struct {
    sigset_t mask;
    int error;
} thread_state_t;

/* The program's handlers must not run on Go's small stacks. The runtime's threads inherit this mask too. */
static thread_state_t enter(void)
{
    thread_state_t before = {.error = errno};
    sigset_t blocked;

    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &before.mask);
    once(&tried_core, start_core);
    return before;
}

static void leave(const thread_state_t *before)
{
    pthread_sigmask(SIG_SETMASK, &before->mask, NULL);
    errno = before->error;
}

/* Begins each function that calls the library. */
#define IN_LIBRARY __attribute__((cleanup(leave))) const thread_state_t before = enter()

bool library_reads(const void *address, size_t length)
{
    IN_LIBRARY;
    const int status = reachwire_validate_worker(address, length, NULL, 0);

    if (status == REACHWIRE_ERR_MALFORMED)
        log_once("this worker's addresses have another format, as with UCX_UNIFIED_MODE=y, so the guard does not validate them");
    return status == REACHWIRE_OK;
}

bool library_finds_damage(const void *address, char why[MESSAGE_SIZE])
{
    IN_LIBRARY;

    return reachwire_validate_unsized(address, NULL, why, MESSAGE_SIZE) == REACHWIRE_ERR_MALFORMED;
}

void library_prepare(void)
{
    IN_LIBRARY;

    once(&tried_view, read_machine);
}

bool library_refuses(uint32_t transport, const char *device, const reachwire_peer_t *own, const reachwire_peer_t *peer,
                     char why[MESSAGE_SIZE])
{
    IN_LIBRARY;
    reachwire_opinion_t opinion = {.size = sizeof opinion};
    size_t length;

    once(&tried_view, read_machine);
    reachwire_check_wire(view, transport, device, own, peer, &opinion, why, MESSAGE_SIZE);
    if (opinion.answer != REACHWIRE_NO)
        return false;
    length = strlen(why);
    snprintf(why + length, MESSAGE_SIZE - length, " (%s)", opinion.code);
    return true;
}

unsigned library_renew(void)
{
    if (!tried_view || seconds() - read_at > FRESH_SECONDS) {
        IN_LIBRARY;

        pthread_mutex_lock(&lock);
        if (!tried_view || seconds() - read_at > FRESH_SECONDS)
            read_machine();
        tried_view = true;
        pthread_mutex_unlock(&lock);
    }
    return facts;
}
