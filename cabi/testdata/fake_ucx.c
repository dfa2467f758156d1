/* As much of UCX as the guard stands before. It reaches every peer whose address ends in an even byte. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../guard/ucx.h"

unsigned fake_release = 22;
int fake_questions, fake_endpoints;
void *fake_worker_address;
size_t fake_worker_length;

/* An interface is its device address, which is passed as the config. */
enum { ADDRESS_SIZE = 17 };

status_t uct_iface_open(void *md, void *worker, const iface_params_t *params, const void *config, void **iface)
{
    (void)md, (void)worker, (void)params;
    *iface = memcpy(malloc(ADDRESS_SIZE), config, ADDRESS_SIZE);
    return STATUS_OK;
}

void uct_iface_close(void *iface) { free(iface); }

status_t uct_iface_get_device_address(void *iface, void *address)
{
    memcpy(address, iface, ADDRESS_SIZE);
    return STATUS_OK;
}

int uct_iface_is_reachable_v2(void *iface, const question_t *question)
{
    const int odd = ((const char *)question->device_address)[question->device_length - 1] & 1;

    fake_questions++;
    if (question->mask & HAS_SCOPE && question->scope == 0)
        return memcmp(iface, question->device_address, ADDRESS_SIZE) == 0;
    if (question->mask & HAS_REASON)
        snprintf(question->reason, question->reason_size, "%s", odd ? "it is odd" : "");
    return !odd;
}

status_t ucp_worker_create(void *context, const void *params, void **worker)
{
    (void)context, (void)params;
    *worker = malloc(1);
    return STATUS_OK;
}

status_t ucp_worker_get_address(void *worker, void **address, size_t *length)
{
    (void)worker;
    *address = fake_worker_address;
    *length = fake_worker_length;
    return STATUS_OK;
}

void ucp_worker_release_address(void *worker, void *address) { (void)worker, (void)address; }

status_t ucp_ep_create(void *worker, const ep_params_t *params, void **ep)
{
    (void)params;
    *ep = worker;
    fake_endpoints++;
    return STATUS_OK;
}

void ucp_get_version(unsigned *major, unsigned *minor, unsigned *release)
{
    *major = 1;
    *minor = fake_release;
    *release = 0;
}
