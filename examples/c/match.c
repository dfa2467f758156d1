/*
 * match ucx|verbs A.json B.json
 * Does what two processes would do on the hosts of two snapshots: B exports its facts, and A asks for the rails to it.
 *
 *   match verbs examples/check/roce01.json examples/check/roce02.json
 */
#include <reachwire.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char message[4096];

static void require(int status, const char *what)
{
    if (status != REACHWIRE_OK) {
        fprintf(stderr, "%s: %s\n", what, *message ? message : reachwire_status_name(status));
        exit(2);
    }
}

static reachwire_view_t open_snapshot(const char *path, uint32_t stack)
{
    static char snapshot[1 << 22];
    reachwire_config_t config = {.size = sizeof config, .source = REACHWIRE_FROM_SNAPSHOT, .snapshot = snapshot, .stack = stack};
    FILE *file = fopen(path, "rb");
    reachwire_view_t view;

    if (!file) {
        perror(path);
        exit(2);
    }
    config.snapshot_length = fread(snapshot, 1, sizeof snapshot, file);
    fclose(file);
    require(reachwire_open(&config, &view, message, sizeof message), path);
    return view;
}

int main(int argc, char **argv)
{
    static const char *const answers[] = {"unknown", "reachable", "unreachable"};
    static char facts[1 << 16];
    reachwire_opinion_t opinion = {.size = sizeof opinion};
    reachwire_rail_t rails[32];
    reachwire_view_t a, b;
    uint32_t stack;
    size_t length;

    if (argc != 4 || (strcmp(argv[1], "ucx") != 0 && strcmp(argv[1], "verbs") != 0)) {
        fprintf(stderr, "usage: %s ucx|verbs A.json B.json\n", argv[0]);
        return 2;
    }
    stack = strcmp(argv[1], "ucx") == 0 ? REACHWIRE_STACK_UCX : REACHWIRE_STACK_VERBS;
    a = open_snapshot(argv[2], stack);
    b = open_snapshot(argv[3], stack);

    require(reachwire_export(b, facts, sizeof facts, &length), "reachwire_export");
    require(reachwire_match(a, facts, length, &opinion, rails, 32, message, sizeof message), "reachwire_match");

    printf("%s%s%s: %s\n", answers[opinion.answer], *opinion.code ? " " : "", opinion.code, message);
    for (const reachwire_rail_t *rail = rails; rail < rails + opinion.rail_count; rail++)
        printf("%s:%u GID index %d -> %s:%u GID index %d, MTU %d, P_Key 0x%04x\n", rail->local.adapter, rail->local.number,
               rail->local.gid_index, rail->remote.adapter, rail->remote.number, rail->remote.gid_index, 128 << rail->path_mtu,
               rail->local.pkey);
    reachwire_close(a);
    reachwire_close(b);
    return opinion.answer != REACHWIRE_YES;
}
