/* In the shared library the core is another file, in the same directory. */
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "front.h"

static const char core_name[] = "/libreachwire-core.so." REACHWIRE_VERSION;

const struct reachwire_core *front_load(char *cause, size_t cause_size)
{
    char path[PATH_MAX + sizeof core_name];
    const struct reachwire_core *core = NULL;
    void *self, *library;
    Dl_info unused;

    /* Unlike dladdr's file name, the origin is absolute, so the host may have changed directory. */
    if (!dladdr1(core_name, &unused, &self, RTLD_DL_LINKMAP) || dlinfo(self, RTLD_DI_ORIGIN, path)) {
        snprintf(cause, cause_size, "cannot tell which directory libreachwire.so.1 is in");
        return NULL;
    }
    library = dlopen(strcat(path, core_name), RTLD_NOW | RTLD_LOCAL);
    if (library)
        core = dlsym(library, "reachwire_core");
    if (!core)
        snprintf(cause, cause_size, "%s", dlerror());
    return core;
}
