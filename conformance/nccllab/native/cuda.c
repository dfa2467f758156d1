/* The CUDA runtime and driver, as far as NCCL needs them to connect. GPU memory is plain memory, and nothing is
 * launched or copied. A function without a fake succeeds and does nothing. */
#include "probe.h"
#include <fcntl.h>
#include <sys/mman.h>

enum { VERSION = 13010 };
/* Device attributes. */
enum { MULTIPROCESSORS = 16, COMPUTE_MAJOR = 75, SHARED_MEMORY_OPT_IN = 97, GPUDIRECT_RDMA = 116, DMA_BUF = 124 };

static __thread int current;

static int succeed(void) { return 0; }

void *fake_cuda(const char *name)
{
    /* A suffix such as _v2 or _ptsz marks a variant that starts with the same arguments. */
    char fake[160];
    snprintf(fake, sizeof fake, "fake_%.*s", (int)strcspn(name, "_"), name);
    return dlsym(RTLD_DEFAULT, fake) ?: (void *)succeed;
}

#define ALIAS(name, same) __typeof__(fake_##same) fake_##name __attribute__((alias("fake_" #same)));

int fake_cudaGetDriverEntryPointByVersion(const char *name, void **fake, unsigned version, uint64_t flags, int *status)
{
    *fake = fake_cuda(name);
    return *status = 0;
}

/* It has a status only since CUDA 12, which also added cudaGraphInstantiateWithParams. */
int fake_cudaGetDriverEntryPoint(const char *name, void **fake, uint64_t flags, int *status)
{
    int unused;
    return fake_cudaGetDriverEntryPointByVersion(name, fake, VERSION, flags,
                                                 nccl("cudaGraphInstantiateWithParams") ? status : &unused);
}

int fake_cudaDriverGetVersion(int *version) { return *version = VERSION, 0; }
ALIAS(cudaRuntimeGetVersion, cudaDriverGetVersion)
const char *fake_cudaGetErrorString(int error) { return "an error of the fake CUDA"; }
int fake_cudaGetDeviceCount(int *count) { return *count = gpu_count(), 0; }
int fake_cudaSetDevice(int gpu) { return current = gpu, 0; }
int fake_cudaGetDevice(int *gpu) { return *gpu = current, 0; }
int fake_cuDeviceGet(int *device, int gpu) { return *device = gpu, 0; }
int fake_cudaDeviceGetPCIBusId(char *address, int size, int gpu) { return snprintf(address, size, "%s", gpu_fact(gpu, "pci")), 0; }
int fake_cudaDeviceCanAccessPeer(int *can, int gpu, int peer) { return *can = 1, 0; }
int fake_cuDeviceGetUuid(char uuid[16], int gpu) { return memcpy(uuid, gpu_fact(gpu, "uuid"), 16), 0; }

int fake_cudaDeviceGetAttribute(int *value, int attribute, int gpu)
{
    switch (attribute) {
    case MULTIPROCESSORS: *value = 132; break;
    case COMPUTE_MAJOR: *value = atoi(gpu_fact(gpu, "compute_major")); break;
    case SHARED_MEMORY_OPT_IN: *value = 227 << 10; break;
    case GPUDIRECT_RDMA: *value = 1; break;
    case DMA_BUF: *value = atoi(fake_text("/dev/ucxlab/nvidia/dmabuf")); break;
    default: *value = 0;
    }
    return 0;
}
ALIAS(cuDeviceGetAttribute, cudaDeviceGetAttribute)

/* The structure starts with a name and a UUID, and is longer than this in every release of CUDA. */
int fake_cudaGetDeviceProperties(char properties[720], int gpu)
{
    memset(properties, 0, 720);
    return fake_cuDeviceGetUuid(properties + 256, gpu);
}

int fake_cudaMalloc(void **memory, size_t size)
{
    *memory = mmap(NULL, size + 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return *memory == MAP_FAILED;
}
ALIAS(cudaHostAlloc, cudaMalloc) ALIAS(cudaMallocAsync, cudaMalloc) ALIAS(cudaMallocFromPoolAsync, cudaMalloc)

int fake_cudaHostGetDevicePointer(void **mapped, void *memory) { return *mapped = memory, 0; }
int fake_cuMemGetHandleForAddressRange(int *file) { return (*file = open("/dev/null", O_RDONLY | O_CLOEXEC)) < 0; }

int fake_cudaStreamCreateWithFlags(void **handle) { return !(*handle = malloc(1)); }
ALIAS(cudaEventCreate, cudaStreamCreateWithFlags) ALIAS(cudaEventCreateWithFlags, cudaStreamCreateWithFlags)
ALIAS(cudaMemPoolCreate, cudaStreamCreateWithFlags)

int fake_cudaStreamIsCapturing(void *stream, int *status) { return *status = 0; }
ALIAS(cudaStreamGetCaptureInfo, cudaStreamIsCapturing)
