/* What can go wrong when a Go runtime lives in a C process. Each case is a process of its own. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "expect.h"

extern char **environ;

static void in_child(void (*run)(void))
{
    pid_t child = fork();
    int status;

    if (child == 0) {
        alarm(60);
        run();
        _exit(0);
    }
    EXPECT(waitpid(child, &status, 0) == child && status == 0);
}

static void unused_costs_nothing(void)
{
    struct sigaction action;

    EXPECT(*reachwire_version() && *reachwire_reason_name(0));
    EXPECT(process_status("Threads:") == 1 && process_status("VmSize:") < 64 << 10);
    for (int number = 1; number < 32; number++)
        EXPECT(sigaction(number, NULL, &action) == 0 && (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN));
}

static void expect_forked(void)
{
    reachwire_verdict_t verdict;
    char text[REACHWIRE_TEXT_SIZE];

    EXPECT_STATUS(ERR_FORKED, reachwire_check(1, 0, 0, &PEER(ib_default), &verdict));
    EXPECT_STATUS(ERR_FORKED, reachwire_validate_worker("", 1, text, sizeof text));
    EXPECT_TEXT(text, "forked");
}

static void fork_after_first_use(void)
{
    churn();
    in_child(expect_forked);
    EXPECT(system("true") == 0);
    churn();
}

static void fork_before_first_use(void) { in_child(churn); }

static void *run_churn(void *unused)
{
    churn();
    return unused;
}

static void works_or_is_forked(void)
{
    if (reachwire_close(0) != REACHWIRE_ERR_FORKED)
        churn();
}

static void fork_during_start(void)
{
    pthread_t starter;

    EXPECT(pthread_create(&starter, NULL, run_churn, NULL) == 0);
    for (int i = 0; i < 5; i++)
        in_child(works_or_is_forked);
    pthread_join(starter, NULL);
}

/* The library starts first, so its threads exist before the host blocks the signal. */
static void sigwait_gets_the_signal(void)
{
    sigset_t term, mask;
    int number;

    churn();
    EXPECT(pthread_sigmask(SIG_BLOCK, NULL, &mask) == 0 && !sigismember(&mask, SIGTERM));
    sigemptyset(&term);
    sigaddset(&term, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &term, NULL);
    kill(getpid(), SIGTERM);
    churn();
    EXPECT(sigwait(&term, &number) == 0 && number == SIGTERM);
}

static void handle(int number, void (*handler)(int), int flags)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags};

    EXPECT(sigaction(number, &action, NULL) == 0);
}

static volatile char *unmapped(void) { return mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }

static void wild_pointer_is_a_status(void)
{
    reachwire_peer_t peer = {.device_address = (const void *)unmapped(), .device_length = 3};
    reachwire_verdict_t verdict;

    EXPECT_STATUS(ERR_FAULT, reachwire_check(open_ib(), 0, 0, &peer, &verdict));
    EXPECT_STATUS(ERR_FAULT, reachwire_validate_worker(peer.device_address, 64, NULL, 0));
    churn();
}

static sigjmp_buf after_fault;

static void on_fault(int number) { siglongjmp(after_fault, number); }

/* As with libucs under UCX_HANDLE_ERRORS=bt: the library keeps its own faults, and the host gets the host's. */
static void earlier_fault_handler(void)
{
    static volatile int expected;

    handle(SIGSEGV, on_fault, 0);
    if (sigsetjmp(after_fault, 1)) {
        EXPECT(expected);
        churn();
        return;
    }
    wild_pointer_is_a_status();
    expected = 1;
    *unmapped() = 1;
    EXPECT(!"the fault was lost");
}

static size_t frame_size;
static atomic_int handled, stop;

static void use_stack(int number)
{
    volatile char frame[frame_size];

    for (size_t i = 0; i < frame_size; i += 8)
        frame[i] = (char)number;
    handled += frame[0] == number;
}

static void *pester(void *thread)
{
    while (!stop) {
        pthread_kill(*(pthread_t *)thread, SIGUSR1);
        usleep(100);
    }
    return NULL;
}

static void churn_under_signals(void)
{
    pthread_t self = pthread_self(), sender;

    EXPECT(pthread_create(&sender, NULL, pester, &self) == 0);
    while (handled < 200)
        churn();
    stop = 1;
    pthread_join(sender, NULL);
}

static void later_handler_with_sa_onstack(void)
{
    open_ib();
    frame_size = 16 << 10;
    handle(SIGUSR1, use_stack, SA_ONSTACK);
    churn_under_signals();
}

static void earlier_handler_with_large_frames(void)
{
    static char stack[256 << 10];
    stack_t ours = {.ss_sp = stack, .ss_size = sizeof stack}, current;

    frame_size = 64 << 10;
    handle(SIGUSR1, use_stack, 0);
    EXPECT(sigaltstack(&ours, NULL) == 0);
    churn_under_signals();
    EXPECT(sigaltstack(NULL, &current) == 0 && current.ss_sp == stack);
}

static void write_to_closed_pipe(void)
{
    int ends[2];

    churn();
    EXPECT(pipe(ends) == 0 && close(ends[0]) == 0);
    EXPECT(write(ends[1], "", 1) < 0);
}

static void sigpipe_still_kills(void)
{
    pid_t child = fork();
    int status;

    if (child == 0) {
        handle(SIGPIPE, SIG_DFL, 0);
        write_to_closed_pipe();
        _exit(0);
    }
    EXPECT(waitpid(child, &status, 0) == child && WIFSIGNALED(status) && WTERMSIG(status) == SIGPIPE);
}

static rlim_t address_space;

static void under_ulimit(void)
{
    EXPECT(setrlimit(RLIMIT_AS, &(struct rlimit){address_space, address_space}) == 0);
    if (address_space <= (rlim_t)2 << 30)
        EXPECT_STATUS(ERR_ADDRESS_SPACE, reachwire_close(0));
    else
        churn();
}

static void small_address_space(void)
{
    static const rlim_t mebibytes[] = {200, 800, 1300, 2048, 2100, 4096};

    for (size_t i = 0; i < COUNT(mebibytes); i++) {
        address_space = mebibytes[i] << 20;
        in_child(under_ulimit);
    }
}

/* The test starts this with UCX_TLS=sysv, which a Go runtime would go on seeing. */
static void environment_is_an_argument(void)
{
    reachwire_config_t config = {.size = sizeof config};
    uint32_t iface;

    EXPECT(getenv("UCX_TLS"));
    EXPECT_OK(reachwire_find_iface(open_view(config), REACHWIRE_TRANSPORT_POSIX, NULL, &iface));
    setenv("UCX_TLS", "posix", 1);
    config.settings = environ;
    EXPECT_OK(reachwire_find_iface(open_view(config), REACHWIRE_TRANSPORT_POSIX, NULL, &iface));
    EXPECT_STATUS(ERR_NO_IFACE, reachwire_find_iface(open_view(config), REACHWIRE_TRANSPORT_SYSV, NULL, &iface));
}

/* Hosts edit their environment in place, and change directory, before the first call. */
static void late_start(void)
{
    EXPECT(unsetenv("UCX_TLS") == 0 && unsetenv("GOMAXPROCS") == 0 && chdir("/") == 0);
    churn();
}

/* The test starts this with GOMAXPROCS=128, as on a large node. */
static void few_threads(void)
{
    EXPECT(getenv("GOMAXPROCS"));
    for (int i = 0; i < 5; i++)
        churn();
    EXPECT(process_status("Threads:") <= 12);
}

static void deep_input_is_a_status(void)
{
    static char text[1 << 20] = "{\"reachwire\": 1, \"later\": ";
    reachwire_config_t config = snapshot_config((file_t){text, sizeof text});
    reachwire_view_t view;

    memset(strchr(text, 0), '[', sizeof text - strlen(text));
    EXPECT_STATUS(ERR_MALFORMED, reachwire_open(&config, &view, NULL, 0));
}

int main(int argc, char **argv)
{
    static const test_case_t cases[] = {
        CASE(unused_costs_nothing), CASE(fork_after_first_use), CASE(fork_before_first_use), CASE(fork_during_start),
        CASE(sigwait_gets_the_signal), CASE(wild_pointer_is_a_status), CASE(earlier_fault_handler),
        CASE(later_handler_with_sa_onstack), CASE(earlier_handler_with_large_frames), CASE(sigpipe_still_kills),
        CASE(small_address_space), CASE(environment_is_an_argument), CASE(late_start), CASE(few_threads),
        CASE(deep_input_is_a_status),
    };

    (void)argc;
    return run_case(cases, COUNT(cases), argv);
}
