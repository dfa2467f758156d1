/*
 * An interface's verdicts: UCX's, less those that the wire refuses. Lane selection asks each question many
 * times, and a RoCE refusal costs UCX several system calls, so the latest answers are remembered.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "guard.h"
#include "address_sizes.h"

enum {
    ANSWERS = REACHWIRE_MAX_ENTRIES, /* all those about one peer */
    KEY_SIZE = 38,
    UCX_ADDRESS_ROOM = 256
};

/* A peer's device address, and then its iface address. */
typedef union {
    struct {
        uint8_t device_length, iface_length, bytes[KEY_SIZE];
    };
    uint64_t words[(2 + KEY_SIZE) / 8];
} peer_key_t;

typedef struct {
    peer_key_t key;
    bool ucx_refuses, wire_refuses;
    unsigned facts; /* from library_renew, if the wire refuses */
    char *why;
} answer_t;

struct port {
    uint32_t transport;
    char device[64];
    uint8_t address[UCX_ADDRESS_ROOM];
    uint32_t hash; /* of the device and the address, which a port's transports share */

    atomic_flag busy; /* UCP asks under its worker's lock, but a program on UCT need not */
    unsigned count, oldest, expected;
    uint8_t tags[ANSWERS]; /* a search for a new peer reads only these */
    answer_t answers[ANSWERS];
};

static bool is_rdma(uint32_t transport)
{
    return transport >= REACHWIRE_TRANSPORT_RC_VERBS && transport <= REACHWIRE_TRANSPORT_RC_GDA;
}

struct port *port_open(const ucx_t *ucx, void *iface, const char *transport_name, const char *device)
{
    const uint32_t transport = reachwire_transport_named(transport_name);
    uint8_t address[UCX_ADDRESS_ROOM] = {0};
    struct port *port;

    /* The other transports stay in one machine, and UCX's verdict on them depends on live processes. */
    if ((!is_rdma(transport) && transport != REACHWIRE_TRANSPORT_TCP) || ucx->get_device_address(iface, address) != STATUS_OK)
        return NULL;
    /* Off Ethernet UCX's own check is quick, and compares all that an address shows. rc_gda has none. */
    if (is_rdma(transport) && transport != REACHWIRE_TRANSPORT_RC_GDA && !(address[0] & ETHERNET_FLAG))
        return NULL;
    if (!(port = calloc(1, sizeof *port)))
        return NULL;
    port->transport = transport;
    snprintf(port->device, sizeof port->device, "%s", device);
    memcpy(port->address, address, sizeof address);
    port->hash = hash_bytes(hash_bytes(0, device, strlen(device)), address, sizeof address);
    library_prepare();
    return port;
}

void port_close(struct port *port)
{
    for (unsigned i = 0; port && i < port->count; i++)
        free(port->answers[i].why);
    free(port);
}

static bool has_lengths(const question_t *question) { return (question->mask & HAS_LENGTHS) == HAS_LENGTHS; }

/* Reports whether the question is one that the guard understands whole, and finds the peer's addresses in it. */
static bool peer_of(const struct port *port, const question_t *question, reachwire_peer_t *peer)
{
    const uint64_t mask = question->mask;

    if (mask & ~(uint64_t)(HAS_DEVICE_ADDRESS | HAS_IFACE_ADDRESS | HAS_REASON | HAS_SCOPE | HAS_LENGTHS) ||
        !(mask & HAS_DEVICE_ADDRESS) || !question->device_address ||
        (mask & HAS_SCOPE && question->scope != SCOPE_NETWORK))
        return false;
    *peer = (reachwire_peer_t){.device_address = question->device_address};
    if (has_lengths(question)) {
        peer->device_length = question->device_length;
        if (mask & HAS_IFACE_ADDRESS && (peer->iface_address = question->iface_address))
            peer->iface_length = question->iface_length;
    } else if (is_rdma(port->transport)) {
        peer->device_length = address_sizes[*(const uint8_t *)peer->device_address];
    }
    return peer->device_length > 0 && peer->device_length <= KEY_SIZE && peer->iface_length <= KEY_SIZE - peer->device_length;
}

static peer_key_t key_of(const reachwire_peer_t *peer)
{
    peer_key_t key = {.device_length = (uint8_t)peer->device_length, .iface_length = (uint8_t)peer->iface_length};

    memcpy(key.bytes, peer->device_address, peer->device_length);
    if (peer->iface_length)
        memcpy(key.bytes + peer->device_length, peer->iface_address, peer->iface_length);
    return key;
}

static uint8_t tag_of(const peer_key_t *key)
{
    uint64_t hash = 0;

    for (size_t i = 0; i < sizeof key->words / sizeof *key->words; i++)
        hash = (hash + key->words[i]) * UINT64_C(0x9e3779b97f4a7c15);
    return (uint8_t)(hash >> 56);
}

/* UCX goes through a peer's entries in order, so the search starts after the last answer, and then looks backwards. */
static answer_t *recall(struct port *port, const peer_key_t *key)
{
    const uint8_t tag = tag_of(key);

    for (unsigned tried = 0, i = port->expected; tried < port->count; tried++, i = (i ? i : port->count) - 1)
        if (port->tags[i] == tag && memcmp(&port->answers[i].key, key, sizeof *key) == 0) {
            port->expected = i + 1 < port->count ? i + 1 : 0;
            return &port->answers[i];
        }
    return NULL;
}

static answer_t *make_room(struct port *port, const peer_key_t *key)
{
    port->expected = port->count < ANSWERS ? port->count++ : port->oldest++ % ANSWERS;
    port->tags[port->expected] = tag_of(key);
    return &port->answers[port->expected];
}

static void set_why(answer_t *answer, const char *prefix, const char *why)
{
    free(answer->why);
    if (!why || asprintf(&answer->why, "%s%s", prefix, why) < 0)
        answer->why = NULL;
}

static void ask_ucx(answer_t *answer, const ucx_t *ucx, void *iface, const question_t *question)
{
    char why[MESSAGE_SIZE] = "";
    question_t with_reason = *question;

    with_reason.mask |= HAS_REASON;
    with_reason.reason = why;
    with_reason.reason_size = sizeof why;
    if ((answer->ucx_refuses = !ucx->is_reachable(iface, &with_reason)))
        set_why(answer, "", why);
}

/* Hashes of the latest pairs of addresses that the wire did not refuse, so that only a port's first transport asks. */
static _Atomic uint64_t passed[256];

static void ask_wire(answer_t *answer, const struct port *port, const reachwire_peer_t *peer)
{
    const reachwire_peer_t own = {.device_address = port->address, .device_length = sizeof port->address};
    const uint32_t hash = hash_bytes(port->hash, peer->device_address, peer->device_length);
    const uint64_t pair = (uint64_t)port->hash << 32 | hash;
    _Atomic uint64_t *slot = &passed[hash % (sizeof passed / sizeof *passed)];
    char why[MESSAGE_SIZE];

    answer->wire_refuses = false;
    if (*slot == pair || !library_refuses(port->transport, port->device, &own, peer, why)) {
        *slot = pair;
        return;
    }
    /* Routes change, and only fresh facts are certain. */
    answer->facts = library_renew();
    if (!library_refuses(port->transport, port->device, &own, peer, why))
        return;
    log_once("%s lanes on %s: %s", log_verb(), port->device, why);
    answer->wire_refuses = guard_mode() == MODE_ENFORCE;
    set_why(answer, "reachwire-guard: ", why);
}

static int reply(const answer_t *answer, const question_t *question)
{
    const bool refused = answer->ucx_refuses || answer->wire_refuses;

    if ((question->mask & HAS_REASON) == HAS_REASON && question->reason && question->reason_size) {
        const char *why = refused && answer->why ? answer->why : "";

        *(char *)mempcpy(question->reason, why, strnlen(why, question->reason_size - 1)) = '\0';
    }
    return !refused;
}

int port_reaches(struct port *port, const ucx_t *ucx, void *iface, const question_t *question)
{
    answer_t passing = {0}, *answer;
    reachwire_peer_t peer;
    peer_key_t key;
    bool remembers;
    int reached;

    if (!peer_of(port, question, &peer))
        return ucx->is_reachable(iface, question);
    /* Without the iface address's length there is no key for UCX's own verdict. */
    if (!has_lengths(question) && !ucx->is_reachable(iface, question))
        return 0;

    key = key_of(&peer);
    remembers = !atomic_flag_test_and_set_explicit(&port->busy, memory_order_acquire);
    if (!remembers || !(answer = recall(port, &key))) {
        answer = remembers ? make_room(port, &key) : &passing;
        *answer = (answer_t){.key = key, .why = answer->why};
        if (has_lengths(question))
            ask_ucx(answer, ucx, iface, question);
        if (!answer->ucx_refuses)
            ask_wire(answer, port, &peer);
    } else if (answer->wire_refuses && answer->facts != library_renew()) {
        ask_wire(answer, port, &peer);
    }
    reached = reply(answer, question);
    if (remembers)
        atomic_flag_clear_explicit(&port->busy, memory_order_release);
    else
        free(passing.why);
    return reached;
}
