/* What the files of the guard share. */
#ifndef REACHWIRE_GUARD_H
#define REACHWIRE_GUARD_H

#include <stdatomic.h>
#include <stdbool.h>

#include "../reachwire.h"
#include "ucx.h"

#pragma GCC visibility push(hidden)

enum { MESSAGE_SIZE = 400 };

/* ---- log.c ---- */

/* What REACHWIRE_GUARD asks for. */
typedef enum { MODE_ENFORCE, MODE_REPORT, MODE_OFF } guard_mode_t;
guard_mode_t guard_mode(void);

/* Writes a line to standard error, unless this process has written it before. */
void log_once(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* "refused", or in report mode "would refuse". */
const char *log_verb(void);

uint32_t hash_bytes(uint32_t seed, const void *bytes, size_t length);

/* ---- find.c ---- */

/* Returns the UCX whose function `name` the code at `caller` would have reached without the guard. */
ucx_t find_ucx(const char *name, const void *caller);

/* Reports whether the guard may act on that UCX. */
bool is_known(const ucx_t *ucx);

/* ---- objects.c ---- */

struct port;

/* A UCP worker or a UCT interface. */
typedef struct object {
    _Atomic(const void *) handle;
    struct object *next;
    ucx_t ucx;
    bool validates;    /* of a worker: the library can read the addresses that it is given */
    struct port *port; /* of an interface whose verdicts the guard looks at */
} object_t;

/* These take no lock, so they work in any thread and after fork. object_add returns NULL if memory is short. */
object_t *object_add(const void *handle, const ucx_t *ucx);
object_t *object_find(const void *handle);
void object_remove(object_t *object);

/* ---- verdicts.c ---- */

/* Returns NULL for an interface whose verdicts are left to UCX. */
struct port *port_open(const ucx_t *ucx, void *iface, const char *transport, const char *device);
void port_close(struct port *port);
int port_reaches(struct port *port, const ucx_t *ucx, void *iface, const question_t *question);

/* ---- library.c: every call into libreachwire. One that fails finds nothing wrong. ---- */

/* Reports whether a worker's own address is one that the library reads. */
bool library_reads(const void *address, size_t length);

bool library_finds_damage(const void *address, char why[MESSAGE_SIZE]);

/* Reads this machine, unless that has been done. */
void library_prepare(void);

/* Reports whether the wire is certain to fail between an own and a peer's device address. */
bool library_refuses(uint32_t transport, const char *device, const reachwire_peer_t *own, const reachwire_peer_t *peer,
                     char why[MESSAGE_SIZE]);

/* Reads the machine again if that was long ago. The number that it returns changes with the facts. */
unsigned library_renew(void);

#pragma GCC visibility pop

#endif
