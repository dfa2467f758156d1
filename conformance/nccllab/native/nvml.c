/* libnvidia-ml, as far as NCCL reads it. Every NVLink leads to an NVSwitch. A handle is a GPU's index plus one. */
#include "probe.h"

enum { NOT_SUPPORTED = 3, NOT_FOUND = 6, NVLINK_STATE = 165, NVLINK_COUNT = 91, NVSWITCH = 2 };
#define FACT(handle, file) gpu_fact((handle) - 1, file)

int gpu_count(void)
{
    int count = 0;
    while (*gpu_fact(count, "pci"))
        count++;
    return count;
}

static int has_nvlink(long gpu, int link) { return link < atoi(FACT(gpu, "nvlinks")); }

static long sysfs_number(long gpu, const char *file)
{
    char address[32];
    snprintf(address, sizeof address, "%.31s", FACT(gpu, "pci"));
    return strtol(fake_text("/sys/bus/pci/devices/%s/%s", address, file), NULL, 0);
}

int nvmlInit_v2(void) { return 0; }
const char *nvmlErrorString(int error) { return "an error of the fake NVML"; }
int nvmlDeviceGetCount_v2(int *count) { return *count = gpu_count(), 0; }
int nvmlDeviceGetHandleByIndex(int index, long *gpu) { return *gpu = index + 1, 0; }
int nvmlDeviceGetIndex(long gpu, int *index) { return *index = gpu - 1, 0; }
int nvmlDeviceGetP2PStatus(long gpu, long peer, int kind, int *status) { return *status = 0; }
int nvmlDeviceGetNvLinkState(long gpu, int link, int *active) { return *active = has_nvlink(gpu, link), 0; }
int nvmlDeviceGetNvLinkCapability(long gpu, int link, int kind, int *has) { return *has = has_nvlink(gpu, link), 0; }
int nvmlDeviceGetNvLinkRemoteDeviceType(long gpu, int link, int *type) { return *type = NVSWITCH, 0; }
int nvmlDeviceGetCurrPcieLinkWidth(long gpu, int *lanes) { return *lanes = sysfs_number(gpu, "current_link_width"), 0; }
int nvmlDeviceGetGpuFabricInfoV(long gpu, void *fabric) { return NOT_SUPPORTED; }

int nvmlDeviceGetHandleByPciBusId(const char *address, long *gpu)
{
    for (*gpu = gpu_count(); *gpu && strcasecmp(address, FACT(*gpu, "pci")); --*gpu)
        ;
    return *gpu ? 0 : NOT_FOUND;
}

int nvmlDeviceGetCudaComputeCapability(long gpu, int *major, int *minor)
{
    *major = atoi(FACT(gpu, "compute_major"));
    return *minor = 0;
}

/* Generation 3 is 8 GT/s, and each later one doubles that. */
int nvmlDeviceGetCurrPcieLinkGeneration(long gpu, int *generation)
{
    return *generation = __builtin_ctzl(sysfs_number(gpu, "current_link_speed")), 0;
}

/* A switch that the system cannot see has this address. */
int nvmlDeviceGetNvLinkRemotePciInfo(long gpu, int link, char address[16]) { return strcpy(address, "FFFFFFF:FFFF:FF"), 0; }

struct field { unsigned id, scope; int64_t timestamp, latency; int type, status; uint64_t value; };

int nvmlDeviceGetFieldValues(long gpu, int count, struct field *fields)
{
    for (struct field *f = fields; f < fields + count; f++) {
        f->status = f->id == NVLINK_STATE || f->id == NVLINK_COUNT ? 0 : NOT_SUPPORTED;
        f->value = f->id == NVLINK_STATE ? has_nvlink(gpu, f->scope) : atoi(FACT(gpu, "nvlinks"));
    }
    return 0;
}

int nvmlDeviceGetName(long gpu, char *name, unsigned size) { return snprintf(name, size, "%s", FACT(gpu, "name")), 0; }
int nvmlSystemGetDriverVersion(char *version, unsigned size) { return NOT_SUPPORTED; }
int nvmlDeviceGetMemoryErrorCounter(void) { return NOT_SUPPORTED; }
int nvmlDeviceGetPciInfo_v3(void) { return NOT_SUPPORTED; }
int nvmlDeviceGetPciInfoExt(void) { return NOT_SUPPORTED; }
int nvmlDeviceGetPlatformInfo(void) { return NOT_SUPPORTED; }
