/* What the programs that run real UCP share. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucp/api/ucp.h>

#define UCP(call) require_ucp(call, #call)

static inline void require_ucp(ucs_status_t status, const char *call)
{
    if (status != UCS_OK) {
        fprintf(stderr, "%s: %s\n", call, ucs_status_string(status));
        exit(2);
    }
}

/* UCX opens rc_gda only in a process that has a CUDA context. */
static inline void use_first_gpu(void)
{
    void *cuda = dlopen("libcuda.so.1", RTLD_NOW), *context;

    if (!cuda || ((int (*)(unsigned))dlsym(cuda, "cuInit"))(0) ||
        ((int (*)(void **, int))dlsym(cuda, "cuDevicePrimaryCtxRetain"))(&context, 0) ||
        ((int (*)(void *))dlsym(cuda, "cuCtxPushCurrent_v2"))(context))
        require_ucp(UCS_ERR_NO_DEVICE, "CUDA");
}

static inline ucp_context_h open_context(uint64_t features)
{
    const uint64_t device_feature = 1 << 8;
    ucp_context_h context;

    if (features & device_feature)
        use_first_gpu();
    UCP(ucp_init(&((ucp_params_t){.field_mask = UCP_PARAM_FIELD_FEATURES, .features = features}), NULL, &context));
    return context;
}

static inline ucp_worker_h open_worker(ucp_context_h context)
{
    ucp_worker_h worker;

    UCP(ucp_worker_create(context, &(ucp_worker_params_t){0}, &worker));
    return worker;
}

static inline void print_address(ucp_worker_h worker)
{
    ucp_address_t *address;
    size_t length;

    UCP(ucp_worker_get_address(worker, &address, &length));
    for (size_t i = 0; i < length; i++)
        printf("%02x", ((const unsigned char *)address)[i]);
    putchar('\n');
    fflush(stdout);
    ucp_worker_release_address(worker, address);
}

/* Reads a line of lower-case hex from standard input. Returns 0 at the input's end. */
static inline int read_hex(unsigned char *bytes, size_t room, size_t *length)
{
    size_t digits = 0;
    int c;

    for (; (c = getchar_unlocked()) != EOF && c != '\n' && digits < 2 * room; digits++)
        bytes[digits / 2] = (unsigned char)(bytes[digits / 2] << 4 | (c <= '9' ? c - '0' : c - 'a' + 10));
    *length = digits / 2;
    return c != EOF;
}
