/*
 * connect FEATURES ERROR_MODE: gives worker addresses to real ucp_ep_create, in forked children.
 *
 * It prints its own address and that of a second worker, in hex. Then it reads addresses in hex, one a line, and
 * prints a line for each: UCX's status, or "FATAL" and where. An address ends at a page that cannot be read.
 */
#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "worker.h"

/* A child takes many addresses, because forking costs more than connecting. UCX has room for 255 kinds of endpoint. */
enum { BATCH = 240, ROOM = 1 << 16, CPU_SECONDS = 4, WALL_SECONDS = 120 };

static struct {
    size_t length;
    unsigned char bytes[ROOM];
} addresses[BATCH];

/* Shared with the children. */
static struct {
    size_t current;
    char outcomes[BATCH][256];
} *progress;

static void die(int number)
{
    char *text = progress->outcomes[progress->current];
    void *frames[32];
    const int count = backtrace(frames, 32);
    Dl_info where;

    text += sprintf(text, "FATAL %s", number == SIGVTALRM || number == SIGALRM ? "hang" : sigabbrev_np(number));
    for (int i = 0, shown = 0; i < count && shown < 3; i++)
        if (dladdr(frames[i], &where) && strstr(where.dli_fname, "/libuc")) {
            text += sprintf(text, " %.40s+%#tx", strrchr(where.dli_fname, '/') + 1, (char *)frames[i] - (char *)where.dli_fbase);
            shown++;
        }
    _exit(1);
}

static void catch_faults(void)
{
    static const int fatal[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGVTALRM, SIGALRM};
    static char stack[1 << 17];

    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    for (size_t i = 0; i < sizeof fatal / sizeof *fatal; i++)
        sigaction(fatal[i], &(struct sigaction){.sa_handler = die, .sa_flags = SA_ONSTACK}, NULL);
}

static void connect_to_the_rest(ucp_worker_h worker, ucp_err_handling_mode_t mode, size_t count)
{
    unsigned char *end = (unsigned char *)mmap(NULL, 2 * ROOM, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + ROOM;
    const int nowhere = open("/dev/null", O_WRONLY);

    mprotect(end - ROOM, ROOM, PROT_READ | PROT_WRITE);
    dup2(nowhere, STDOUT_FILENO);
    dup2(nowhere, STDERR_FILENO);
    catch_faults();
    for (size_t i; (i = progress->current) < count; progress->current++) {
        const size_t length = addresses[i].length;
        ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE,
                                  .address = memcpy(end - length, addresses[i].bytes, length), .err_mode = mode};
        ucp_ep_h endpoint;

        setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_sec = CPU_SECONDS}, NULL);
        alarm(WALL_SECONDS);
        strcpy(progress->outcomes[i], "FATAL without a signal that can be caught");
        strcpy(progress->outcomes[i], ucs_status_string(ucp_ep_create(worker, &params, &endpoint)));
    }
    _exit(0);
}

static size_t read_batch(void)
{
    size_t count = 0;

    while (count < BATCH && read_hex(addresses[count].bytes, ROOM, &addresses[count].length))
        count++;
    return count;
}

int main(int argc, char **argv)
{
    ucp_context_h context;
    ucp_worker_h worker;
    void *frame;

    if (argc != 3)
        return 2;
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0); /* a child would copy 2 MiB for each page that it touches */
    backtrace(&frame, 1);                  /* the first call loads a library, which a signal handler must not do */
    context = open_context(strtoull(argv[1], NULL, 0));
    worker = open_worker(context);
    print_address(worker);
    print_address(open_worker(context));
    progress = mmap(NULL, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    for (size_t count; (count = read_batch()) > 0;) {
        for (progress->current = 0; progress->current < count; progress->current++) {
            const pid_t child = fork();

            if (child == 0)
                connect_to_the_rest(worker, atoi(argv[2]), count);
            if (child < 0 || waitpid(child, NULL, 0) != child)
                return 2;
        }
        for (size_t i = 0; i < count; i++)
            puts(progress->outcomes[i]);
        fflush(stdout);
    }
    _exit(0);
}
