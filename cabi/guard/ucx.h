/*
 * The little of UCX's ABI that the guard needs, so that it builds without UCX. The same in every known release;
 * conformance/guard holds it against UCX's own headers.
 */
#ifndef REACHWIRE_GUARD_UCX_H
#define REACHWIRE_GUARD_UCX_H

#include <stddef.h>
#include <stdint.h>

/* The minor versions of the releases that the guard knows. */
enum { OLDEST_RELEASE = 17, NEWEST_RELEASE = 22 };

typedef int8_t status_t;
enum { STATUS_OK = 0, STATUS_INVALID_ADDR = -7, STATUS_UNSUPPORTED = -22 };

/* The start of uct_iface_params_t. */
typedef struct {
    uint64_t mask;
    uint64_t cpus[16];
    uint64_t open_mode;
    const char *transport, *device;
} iface_params_t;
enum { IFACE_HAS_OPEN_MODE = 1 << 1, IFACE_HAS_DEVICE = 1 << 2, OPEN_MODE_DEVICE = 1 << 0 };

/* The start of ucp_ep_params_t. */
typedef struct {
    uint64_t mask;
    const void *address;
} ep_params_t;
enum { EP_HAS_ADDRESS = 1 << 0, EP_HAS_SOCKET_ADDRESS = 1 << 4, EP_HAS_CONN_REQUEST = 1 << 6 };

/* uct_iface_is_reachable_params_t, whose header UCX does not install. Only the members in the mask exist. */
typedef struct {
    uint64_t mask;
    const void *device_address, *iface_address;
    char *reason;
    size_t reason_size;
    int scope;
    size_t device_length, iface_length;
} question_t;
enum { SCOPE_DEVICE, SCOPE_NETWORK }; /* the reverse of REACHWIRE_SCOPE_* */
enum {
    HAS_DEVICE_ADDRESS = 1 << 0,
    HAS_IFACE_ADDRESS = 1 << 1,
    HAS_REASON = 1 << 2 | 1 << 3,
    HAS_SCOPE = 1 << 4,
    HAS_LENGTHS = 1 << 5 | 1 << 6 /* UCP gives them from 1.22 on */
};

/* The functions of one copy of UCX. A process can have several. Those that it lacks are NULL. */
typedef struct {
    status_t (*iface_open)(void *md, void *worker, const iface_params_t *, const void *config, void **iface);
    void (*iface_close)(void *iface);
    int (*is_reachable)(void *iface, const question_t *);
    status_t (*get_device_address)(void *iface, void *address);
    status_t (*worker_create)(void *context, const void *params, void **worker);
    status_t (*get_worker_address)(void *worker, void **address, size_t *length);
    void (*release_worker_address)(void *worker, void *address);
    status_t (*ep_create)(void *worker, const ep_params_t *, void **ep);
    void (*get_version)(unsigned *major, unsigned *minor, unsigned *release);
} ucx_t;

#endif
