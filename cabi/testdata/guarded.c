/* A program on fake_ucx.c that runs under the guard. It is also built as a plugin, which load_local.c runs. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../guard/ucx.h"
#include "expect.h"

status_t uct_iface_open(void *, void *, const iface_params_t *, const void *, void **);
void uct_iface_close(void *);
int uct_iface_is_reachable_v2(void *, const question_t *);
status_t ucp_worker_create(void *, const void *, void **);
status_t ucp_ep_create(void *, const ep_params_t *, void **);

extern unsigned fake_release;
extern int fake_questions, fake_endpoints;
extern void *fake_worker_address;
extern size_t fake_worker_length;

static const uint8_t unknown_format[] = {0x0f};
static file_t healthy;
static int log_file;

static void *open_worker(void)
{
    void *worker;

    EXPECT(ucp_worker_create(NULL, NULL, &worker) == STATUS_OK);
    return worker;
}

static status_t connect_to(void *worker, const void *address)
{
    const int before = fake_endpoints;
    void *ep;
    const status_t status = ucp_ep_create(worker, &(ep_params_t){EP_HAS_ADDRESS, address}, &ep);

    EXPECT(fake_endpoints == before + (status == STATUS_OK));
    return status;
}

/* How often the guard has written that text. */
static int logged(const char *part)
{
    static char text[1 << 16];
    int count = 0;

    text[pread(log_file, text, sizeof text - 1, 0)] = '\0';
    for (const char *at = text; (at = strstr(at, part)); at++)
        count++;
    return count;
}

static void expect_protection(void *worker)
{
    EXPECT(connect_to(worker, healthy.bytes) == STATUS_OK);
    EXPECT(connect_to(worker, unknown_format) == STATUS_INVALID_ADDR);
}

static void damage_is_an_error_and_logged_once(void)
{
    void *worker = open_worker(), *ep;

    expect_protection(worker);
    expect_protection(worker);
    EXPECT(logged("refused a damaged worker address") == 1 && logged("\n") == 1);
    /* With a socket address UCX does not look at the worker address. */
    EXPECT(ucp_ep_create(worker, &(ep_params_t){EP_HAS_ADDRESS | EP_HAS_SOCKET_ADDRESS, unknown_format}, &ep) == STATUS_OK);
}

static void expect_no_change(const char *remark)
{
    EXPECT(connect_to(open_worker(), unknown_format) == STATUS_OK);
    EXPECT(remark ? logged(remark) == 1 : logged("\n") == 0);
}

static void report_only(void)
{
    setenv("REACHWIRE_GUARD", "report", 1);
    expect_no_change("would refuse a damaged worker address");
}

static void misspelt_mode_only_reports(void)
{
    setenv("REACHWIRE_GUARD", "Enforce!", 1);
    expect_no_change("is none of enforce");
}

static void switched_off(void)
{
    setenv("REACHWIRE_GUARD", "off", 1);
    expect_no_change(NULL);
    EXPECT(process_status("Threads:") == 1);
}

static void unknown_release(void)
{
    fake_release = NEWEST_RELEASE + 1;
    expect_no_change("changes nothing");
    EXPECT(process_status("Threads:") == 1);
}

static void own_address_of_another_format(void)
{
    fake_worker_length = 20;
    expect_no_change("UCX_UNIFIED_MODE");
}

static void limited_address_space(void)
{
    EXPECT(setrlimit(RLIMIT_AS, &(struct rlimit){1 << 30, 1 << 30}) == 0);
    expect_no_change("ulimit -v");
}

static void closed_standard_error(void)
{
    int ends[2];

    EXPECT(pipe(ends) == 0 && close(ends[0]) == 0 && dup2(ends[1], STDERR_FILENO) >= 0);
    expect_protection(open_worker());
}

static void protect_in_children(void *worker, int generations)
{
    int status;

    /* This makes enough garbage for a collection, at which a runtime without its threads hangs. */
    for (int i = 0; i < 1000; i++)
        expect_protection(worker);
    if (generations == 0)
        return;
    if (fork() == 0) {
        protect_in_children(worker, generations - 1);
        _exit(0);
    }
    EXPECT(wait(&status) > 0 && status == 0);
    expect_protection(worker);
}

static void forked_children_are_protected(void) { protect_in_children(open_worker(), 2); }

static void on_signal(int number) { (void)number; }

static void process_is_left_as_it_was(void)
{
    static const int handled[] = {SIGUSR1, SIGURG, SIGTERM};
    struct sigaction action;
    struct rlimit files;
    sigset_t mask;
    void *worker;

    for (size_t i = 0; i < COUNT(handled); i++)
        signal(handled[i], on_signal);
    signal(SIGPIPE, SIG_IGN);
    EXPECT(getrlimit(RLIMIT_NOFILE, &files) == 0 && setrlimit(RLIMIT_NOFILE, &(struct rlimit){100, files.rlim_max}) == 0);
    worker = open_worker();
    errno = EXDEV;
    expect_protection(worker);

    EXPECT(errno == EXDEV);
    for (size_t i = 0; i < COUNT(handled); i++)
        EXPECT(sigaction(handled[i], NULL, &action) == 0 && action.sa_handler == on_signal && !(action.sa_flags & SA_ONSTACK));
    EXPECT(signal(SIGPIPE, SIG_IGN) == SIG_IGN);
    EXPECT(getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur == 100);
    EXPECT(pthread_sigmask(SIG_BLOCK, NULL, &mask) == 0 && !sigismember(&mask, SIGTERM));
}

/* RoCE v2, with a link-local GID: no fact of this machine can refuse it. */
static const uint8_t roce[17] = {0x58, 0xfe, 0x80, [9] = 2, [16] = 2};

static void *open_iface(const char *transport, const uint8_t address[17])
{
    const iface_params_t params = {IFACE_HAS_OPEN_MODE | IFACE_HAS_DEVICE, {0}, OPEN_MODE_DEVICE, transport, "absent_0:1"};
    void *iface;

    EXPECT(uct_iface_open(NULL, NULL, &params, address, &iface) == STATUS_OK);
    return iface;
}

static char reason[400];

static int reaches(void *iface, const uint8_t *address, size_t length)
{
    const question_t question = {HAS_DEVICE_ADDRESS | HAS_REASON | HAS_LENGTHS, address, NULL, reason, sizeof reason, 0, length, 0};

    return uct_iface_is_reachable_v2(iface, &question);
}

static void expect_ucxs_verdicts(void *iface, int peers)
{
    uint8_t peer[sizeof roce];

    memcpy(peer, roce, sizeof roce);
    for (int i = 0; i < peers; i++) {
        peer[15] = (uint8_t)(1 + (i >> 8)), peer[16] = (uint8_t)i;
        EXPECT(reaches(iface, peer, sizeof peer) == !(i & 1));
        EXPECT(strcmp(reason, i & 1 ? "it is odd" : "") == 0);
    }
}

static void verdicts_are_remembered(void)
{
    void *iface = open_iface("rc_mlx5", roce);

    for (int pass = 0; pass < 3; pass++)
        expect_ucxs_verdicts(iface, REACHWIRE_MAX_ENTRIES);
    EXPECT(fake_questions == REACHWIRE_MAX_ENTRIES);
    expect_ucxs_verdicts(iface, 1000);
    expect_ucxs_verdicts(iface, 1000);

    /* The next interface may get the same handle, and must not get the answers. */
    uct_iface_close(iface);
    iface = open_iface("posix", roce);
    fake_questions = 0;
    expect_ucxs_verdicts(iface, 2);
    expect_ucxs_verdicts(iface, 2);
    EXPECT(fake_questions == 4);
}

/* By this question UCP decides whether a peer is on its own host. */
static void device_scope_is_left_to_ucx(void)
{
    const uint8_t peer[17] = {0x58, 0xfe, 0x80, [9] = 2, [16] = 4};
    const question_t question = {HAS_DEVICE_ADDRESS | HAS_SCOPE | HAS_LENGTHS, peer, NULL, NULL, 0, SCOPE_DEVICE, sizeof peer, 0};
    void *iface = open_iface("rc_mlx5", roce);

    EXPECT(reaches(iface, peer, sizeof peer));
    EXPECT(!uct_iface_is_reachable_v2(iface, &question));
}

/* The fake accepts it, as UCX's rc_gda accepts every peer. */
static const uint8_t infiniband[] = {0x00, 7, 0};

static void wire_refuses_what_ucx_accepts(void)
{
    void *iface = open_iface("rc_gda", roce);

    for (int pass = 0; pass < 2; pass++) {
        EXPECT(!reaches(iface, infiniband, sizeof infiniband));
        EXPECT_TEXT(reason, "link-layer-mismatch");
        EXPECT(reaches(iface, roce, sizeof roce) && !*reason);
    }
    EXPECT(!reaches(open_iface("rc_mlx5", roce), infiniband, sizeof infiniband));
    EXPECT(logged("refused lanes on absent_0:1") == 1);

    setenv("REACHWIRE_GUARD", "report", 1);
    EXPECT(reaches(open_iface("rc_gda", roce), infiniband, sizeof infiniband) && !*reason);
    EXPECT(logged("would refuse lanes on absent_0:1") == 1);
}

int main(int argc, char **argv)
{
    static const test_case_t cases[] = {
        CASE(damage_is_an_error_and_logged_once), CASE(report_only), CASE(misspelt_mode_only_reports), CASE(switched_off),
        CASE(unknown_release), CASE(own_address_of_another_format), CASE(limited_address_space), CASE(closed_standard_error),
        CASE(forked_children_are_protected), CASE(process_is_left_as_it_was), CASE(verdicts_are_remembered),
        CASE(wire_refuses_what_ucx_accepts), CASE(device_scope_is_left_to_ucx),
    };

    (void)argc;
    healthy = read_file("ib-peer.worker");
    fake_worker_address = healthy.bytes;
    fake_worker_length = healthy.length;
    /* The guard writes to descriptor 2, and failures go where that led before. */
    stderr = fdopen(dup(STDERR_FILENO), "w");
    setvbuf(stderr, NULL, _IONBF, 0);
    dup2(log_file = memfd_create("log", 0), STDERR_FILENO);
    return run_case(cases, COUNT(cases), argv);
}
