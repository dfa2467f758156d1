/*
 * lanes WORKER [SNAPSHOT]
 * Prints the lanes from this machine, or from a snapshot's, to the worker address in the file WORKER, raw or in hex.
 *
 *   lanes examples/lanes/gpu02.address examples/lanes/gpu01.json
 */
#include <ctype.h>
#include <reachwire.h>
#include <stdio.h>
#include <stdlib.h>

extern char **environ;

static size_t read_file(const char *path, char *bytes, size_t capacity)
{
    FILE *file = fopen(path, "rb");
    size_t length;

    if (!file) {
        perror(path);
        exit(2);
    }
    length = fread(bytes, 1, capacity, file);
    fclose(file);
    return length;
}

/* Decodes in place, and returns the new length. A raw address, which is never all hex digits, stays as it is. */
static size_t decode_hex(char *bytes, size_t length)
{
    size_t digits = 0;

    for (size_t i = 0; i < length; i++)
        if (!isxdigit((unsigned char)bytes[i]) && !isspace((unsigned char)bytes[i]))
            return length;
    for (size_t i = 0; i < length; i++) {
        const int c = tolower(bytes[i]), value = isdigit(c) ? c - '0' : c - 'a' + 10;

        if (!isspace(c)) {
            bytes[digits / 2] = (char)(digits % 2 ? bytes[digits / 2] | value : value << 4);
            digits++;
        }
    }
    return digits / 2;
}

static void print_lane(reachwire_view_t view, const reachwire_lane_t *lane)
{
    static const char *const roles[] = {"am", "am_bw", "rma", "rma_bw", "rkey_ptr", "amo", "tag", "keepalive", "device", "wireup"};
    reachwire_iface_t iface = {.size = sizeof iface};

    reachwire_get_iface(view, lane->iface, &iface);
    printf("%-9s %-10s path %u to entry %u:", reachwire_transport_name(lane->transport), iface.device, lane->path,
           lane->remote_entry);
    for (size_t bit = 0; bit < sizeof roles / sizeof *roles; bit++)
        if (lane->roles >> bit & 1)
            printf(" %s", roles[bit]);
    putchar('\n');
}

int main(int argc, char **argv)
{
    static char worker[1 << 16], snapshot[1 << 22], message[4096];
    reachwire_config_t config = {.size = sizeof config, .settings = environ};
    reachwire_endpoint_t endpoint = {.size = sizeof endpoint};
    reachwire_view_t view;
    size_t length;
    int status;

    if (argc != 2 && argc != 3) {
        fprintf(stderr, "usage: %s WORKER [SNAPSHOT]\n", argv[0]);
        return 2;
    }
    length = decode_hex(worker, read_file(argv[1], worker, sizeof worker));
    if (argc == 3) {
        config.source = REACHWIRE_FROM_SNAPSHOT;
        config.snapshot = snapshot;
        config.snapshot_length = read_file(argv[2], snapshot, sizeof snapshot);
    }
    status = reachwire_open(&config, &view, message, sizeof message);
    if (*message)
        fprintf(stderr, "%s\n", message);
    if (status != REACHWIRE_OK)
        return 2;

    if (reachwire_select_lanes(view, worker, length, REACHWIRE_ERRORS_NONE, &endpoint, message, sizeof message)) {
        fprintf(stderr, "%s: %s\n", argv[1], message);
        return 2;
    }
    if (endpoint.answer == REACHWIRE_YES)
        puts("reachable");
    else
        printf("%s: %s\n", endpoint.answer == REACHWIRE_NO ? "unreachable" : "unknown", message);
    for (uint32_t i = 0; i < endpoint.lane_count; i++)
        print_lane(view, &endpoint.lanes[i]);
    reachwire_close(view);
    return endpoint.answer != REACHWIRE_YES;
}
