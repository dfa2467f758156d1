/*
 * uct_wireup MINE THEIRS
 *
 * A small wireup layer on real UCT. Two processes, each with the other's file names, open all their
 * interfaces, exchange addresses through those files, and filter the peer's through libreachwire.
 * It prints UCX's verdict beside ours, and exits with 1 if any differ.
 *
 *     cc uct_wireup.c $(pkg-config --cflags --libs reachwire ucx-uct ucx-ucs)
 */
#include <limits.h>
#include <reachwire.h>
#include <string.h>
#include <unistd.h>

#include "uct_ifaces.h"

extern char **environ;

static char message[1024];

static void require(int holds, const char *what)
{
    if (!holds) {
        fprintf(stderr, "%s: %s\n", what, *message ? message : "failed");
        exit(2);
    }
}

static void publish(const char *path, const ifaces_t *own)
{
    char unfinished[PATH_MAX];
    FILE *file;

    snprintf(unfinished, sizeof unfinished, "%s.part", path);
    file = fopen(unfinished, "wb");
    require(file && fwrite(own->cards, sizeof(card_t), own->count, file) == own->count, unfinished);
    require(fclose(file) == 0 && rename(unfinished, path) == 0, path);
}

static void await(const char *path, int exists)
{
    for (int tries = 0; (access(path, F_OK) == 0) != exists; tries++) {
        require(tries < 6000, "waiting for the peer");
        usleep(10000);
    }
}

static size_t receive(const char *path, card_t *cards)
{
    FILE *file;
    size_t count;

    await(path, 1);
    require((file = fopen(path, "rb")) != NULL, path);
    count = fread(cards, sizeof(card_t), MAX_IFACES, file);
    fclose(file);
    return count;
}

/* Judges the peer's interfaces of one local interface's transport, and counts the disagreements. */
static int filter(reachwire_view_t view, uct_iface_h handle, const card_t *own, const card_t *theirs, size_t count)
{
    reachwire_peer_t peers[MAX_IFACES];
    reachwire_verdict_t verdicts[MAX_IFACES];
    const char *devices[MAX_IFACES];
    char text[REACHWIRE_TEXT_SIZE];
    size_t candidates = 0;
    uint32_t iface;
    int disagreements = 0;

    for (const card_t *card = theirs; card < theirs + count; card++) {
        if (strcmp(card->name.tl_name, own->name.tl_name) == 0) {
            devices[candidates] = card->name.dev_name;
            peers[candidates++] =
                (reachwire_peer_t){card->device_address, card->device_length, card->iface_address, card->iface_length};
        }
    }
    require(!reachwire_find_iface(view, reachwire_transport_named(own->name.tl_name), own->name.dev_name, &iface),
            own->name.tl_name);
    require(!reachwire_check_many(view, iface, REACHWIRE_SCOPE_NETWORK, peers, candidates, verdicts), "reachwire_check_many");

    for (size_t i = 0; i < candidates; i++) {
        const reachwire_peer_t *peer = &peers[i];
        uct_question_t question = {WITH_ADDRESSES | WITH_LENGTHS, peer->device_address, peer->iface_address,
                                   .device_length = peer->device_length, .iface_length = peer->iface_length};
        int ucx = uct_iface_is_reachable_v2(handle, &question);

        reachwire_verdict_text(&verdicts[i], text, sizeof text, NULL);
        printf("%-9s %-9s %-9s %-4s %s\n", own->name.tl_name, own->name.dev_name, devices[i], ucx ? "yes" : "no", text);
        disagreements += verdicts[i].answer != (ucx ? REACHWIRE_YES : REACHWIRE_NO);
    }
    return disagreements;
}

int main(int argc, char **argv)
{
    static ifaces_t own;
    static card_t theirs[MAX_IFACES];
    reachwire_config_t config = {.size = sizeof config, .source = REACHWIRE_FROM_MACHINE, .settings = environ};
    reachwire_view_t view;
    size_t count;
    int disagreements = 0;

    if (argc != 3) {
        fprintf(stderr, "usage: %s MINE THEIRS\n", argv[0]);
        return 2;
    }
    open_ifaces(&own);
    require(!reachwire_open(&config, &view, message, sizeof message), "reachwire_open");
    if (*message)
        fprintf(stderr, "%s\n", message);
    *message = '\0';
    publish(argv[1], &own);
    count = receive(argv[2], theirs);

    printf("%-9s %-9s %-9s %-4s %s\n", "transport", "local", "peer", "UCX", "reachwire");
    for (size_t i = 0; i < own.count; i++)
        disagreements += filter(view, own.handles[i], &own.cards[i], theirs, count);
    reachwire_close(view);

    /* UCX probes a shared-memory peer, so each stays until the other has finished and removed its file. */
    unlink(argv[2]);
    await(argv[1], 0);
    return disagreements != 0;
}
