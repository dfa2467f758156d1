/*
 * libreachwire-guard.so: under LD_PRELOAD these functions stand before UCX's own. Each passes the call on
 * unchanged, unless the release is known and the library is certain that something is wrong.
 */
#include "guard.h"

#define FIND_UCX() find_ucx(__func__, __builtin_return_address(0))

static bool names_a_device(const iface_params_t *params)
{
    const uint64_t needed = IFACE_HAS_OPEN_MODE | IFACE_HAS_DEVICE;

    return (params->mask & needed) == needed && params->open_mode & OPEN_MODE_DEVICE;
}

status_t uct_iface_open(void *md, void *worker, const iface_params_t *params, const void *config, void **iface)
{
    const ucx_t ucx = FIND_UCX();
    const status_t status = ucx.iface_open ? ucx.iface_open(md, worker, params, config, iface) : STATUS_UNSUPPORTED;
    object_t *object = status == STATUS_OK ? object_add(*iface, &ucx) : NULL;

    if (object && is_known(&ucx) && names_a_device(params))
        object->port = port_open(&ucx, *iface, params->transport, params->device);
    return status;
}

void uct_iface_close(void *iface)
{
    object_t *object = object_find(iface);
    const ucx_t ucx = object ? object->ucx : FIND_UCX();

    if (object) {
        port_close(object->port);
        object_remove(object);
    }
    if (ucx.iface_close)
        ucx.iface_close(iface);
}

static __attribute__((noinline)) int ask_about_another_iface(void *iface, const question_t *question, const void *caller)
{
    const ucx_t ucx = find_ucx("uct_iface_is_reachable_v2", caller);

    return ucx.is_reachable && ucx.is_reachable(iface, question);
}

int uct_iface_is_reachable_v2(void *iface, const question_t *question)
{
    const object_t *object = object_find(iface);

    if (!object)
        return ask_about_another_iface(iface, question, __builtin_return_address(0));
    if (!object->port)
        return object->ucx.is_reachable(iface, question);
    return port_reaches(object->port, &object->ucx, iface, question);
}

/* Unified mode, or a vendor's own format, shows in the worker's own address. Then no peer's can be judged. */
static bool has_readable_address(const ucx_t *ucx, void *worker)
{
    void *address;
    size_t length;
    bool readable;

    if (ucx->get_worker_address(worker, &address, &length) != STATUS_OK)
        return false;
    readable = library_reads(address, length);
    ucx->release_worker_address(worker, address);
    return readable;
}

status_t ucp_worker_create(void *context, const void *params, void **worker)
{
    const ucx_t ucx = FIND_UCX();
    const status_t status = ucx.worker_create ? ucx.worker_create(context, params, worker) : STATUS_UNSUPPORTED;
    object_t *object = status == STATUS_OK ? object_add(*worker, &ucx) : NULL;

    if (object && is_known(&ucx))
        object->validates = has_readable_address(&ucx, *worker);
    return status;
}

static bool is_refused(const ep_params_t *params)
{
    char why[MESSAGE_SIZE];

    if ((params->mask & (EP_HAS_ADDRESS | EP_HAS_SOCKET_ADDRESS | EP_HAS_CONN_REQUEST)) != EP_HAS_ADDRESS ||
        !library_finds_damage(params->address, why))
        return false;
    log_once("%s a damaged worker address: %s", log_verb(), why);
    return guard_mode() == MODE_ENFORCE;
}

status_t ucp_ep_create(void *worker, const ep_params_t *params, void **ep)
{
    const object_t *object = object_find(worker);
    const ucx_t ucx = object ? object->ucx : FIND_UCX();

    if (object && object->validates && is_refused(params))
        return STATUS_INVALID_ADDR;
    return ucx.ep_create ? ucx.ep_create(worker, params, ep) : STATUS_UNSUPPORTED;
}
