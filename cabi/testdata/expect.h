/* What the C tests share. Each runs in a directory that holds the files which fixtures_test.go writes. */
#include <reachwire.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition, ""))
#define EXPECT_STATUS(want, call) expect_status(__FILE__, __LINE__, #call, REACHWIRE_##want, call)
#define EXPECT_OK(call) expect_status(__FILE__, __LINE__, #call, REACHWIRE_OK, call)
#define EXPECT_TEXT(text, part) (strstr(text, part) ? (void)0 : fail(__FILE__, __LINE__, "no \"" part "\" in", text))
#define COUNT(array) (sizeof(array) / sizeof(array)[0])
#define PEER(bytes) ((reachwire_peer_t){.device_address = (bytes), .device_length = sizeof(bytes)})

/* IB ports with LID 7: in the default partition, and in partition 1. */
static const uint8_t ib_default[] = {0x00, 7, 0};
static const uint8_t ib_partition1[] = {0x04, 7, 0, 0x01, 0x80};

static inline void fail(const char *file, int line, const char *what, const char *detail)
{
    fprintf(stderr, "%s:%d: %s %s\n", file, line, what, detail);
    _Exit(1);
}

static inline void expect_status(const char *file, int line, const char *call, int want, int got)
{
    if (got != want)
        fail(file, line, call, reachwire_status_name(got));
}

typedef struct {
    char *bytes;
    size_t length;
} file_t;

/* The buffer has no spare byte, so that AddressSanitizer sees any that is read past it. */
static inline file_t read_file(const char *path)
{
    FILE *stream = fopen(path, "rb");
    file_t file;

    EXPECT(stream && fseek(stream, 0, SEEK_END) == 0);
    file.length = (size_t)ftell(stream);
    file.bytes = malloc(file.length);
    rewind(stream);
    EXPECT(fread(file.bytes, 1, file.length, stream) == file.length);
    fclose(stream);
    return file;
}

static inline reachwire_config_t snapshot_config(file_t snapshot)
{
    return (reachwire_config_t){.size = sizeof(reachwire_config_t), .source = REACHWIRE_FROM_SNAPSHOT,
                                .snapshot = snapshot.bytes, .snapshot_length = snapshot.length};
}

static inline reachwire_config_t fields_config(uint32_t transport, reachwire_peer_t own)
{
    return (reachwire_config_t){.size = sizeof(reachwire_config_t), .source = REACHWIRE_FROM_FIELDS,
                                .transport = transport, .own = own};
}

static inline reachwire_view_t open_view(reachwire_config_t config)
{
    char message[512];
    reachwire_view_t view;

    if (reachwire_open(&config, &view, message, sizeof message))
        fail(__FILE__, __LINE__, "reachwire_open:", message);
    return view;
}

static inline reachwire_view_t open_ib(void)
{
    return open_view(fields_config(REACHWIRE_TRANSPORT_RC_VERBS, PEER(ib_default)));
}

static inline uint16_t reason_of(reachwire_view_t view, uint32_t iface, reachwire_peer_t peer)
{
    reachwire_verdict_t verdict;

    EXPECT_OK(reachwire_check(view, iface, REACHWIRE_SCOPE_NETWORK, &peer, &verdict));
    return verdict.reason;
}

/* A number from /proc/self/status: "Threads:", or "VmRSS:" in KiB. */
static inline long process_status(const char *key)
{
    FILE *stream = fopen("/proc/self/status", "r");
    char line[256];
    long value = -1;

    while (stream && fgets(line, sizeof line, stream))
        if (strncmp(line, key, strlen(key)) == 0)
            value = atol(line + strlen(key));
    EXPECT(value >= 0);
    fclose(stream);
    return value;
}

/* Allocates enough in the library for its garbage collector to run several times. */
static inline void churn(void)
{
    for (int i = 0; i < 5000; i++) {
        reachwire_view_t view = open_ib();

        EXPECT(reason_of(view, 0, PEER(ib_partition1)) == REACHWIRE_REASON_PKEY_MISMATCH);
        EXPECT_OK(reachwire_close(view));
    }
}

typedef struct {
    const char *name;
    void (*run)(void);
} test_case_t;

#define CASE(name) {#name, name}

/* Runs the case that argv[1] names, or without one lists them. */
static inline int run_case(const test_case_t *cases, size_t count, char **argv)
{
    for (size_t i = 0; i < count; i++) {
        if (!argv[1]) {
            puts(cases[i].name);
        } else if (strcmp(argv[1], cases[i].name) == 0) {
            cases[i].run();
            return 0;
        }
    }
    return argv[1] != NULL;
}
