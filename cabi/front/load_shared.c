/* In the shared library the core is another file, in the same directory. */
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "front.h"

static const char core_name[] = "/libreachwire-core.so." REACHWIRE_VERSION;

static char path[PATH_MAX + sizeof core_name];

static int unmap_tables(struct dl_phdr_info *object, size_t size, void *unused)
{
    const uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);

    (void)size, (void)unused;
    if (strcmp(object->dlpi_name, path) != 0)
        return 0;
    for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum; segment++)
        if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W)) {
            const uintptr_t start = object->dlpi_addr + segment->p_vaddr;

            madvise((void *)(start - start % page), segment->p_filesz, MADV_DONTNEED);
        }
    return 1;
}

/*
 * The core's read-only segments hold code, relocations and tables, most of which only loading, reading the machine and
 * collecting garbage need. They stay in the page cache, but a batch system would count them as resident once for every rank.
 */
void front_shed(void) { dl_iterate_phdr(unmap_tables, NULL); }

static const struct reachwire_core *load(const char *file, char *cause, size_t cause_size)
{
    void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    const struct reachwire_core *core = library ? dlsym(library, "reachwire_core") : NULL;

    if (!core)
        snprintf(cause, cause_size, "%s", dlerror());
    return core;
}

const struct reachwire_core *front_load(char *cause, size_t cause_size)
{
    const struct reachwire_core *core;
    void *self;
    Dl_info unused;

    /* Unlike dladdr's file name, the origin is absolute, so the host may have changed directory. */
    if (!dladdr1(core_name, &unused, &self, RTLD_DL_LINKMAP) || dlinfo(self, RTLD_DI_ORIGIN, path)) {
        snprintf(cause, cause_size, "cannot tell which directory libreachwire.so.1 is in");
        return NULL;
    }
    core = load(strcat(path, core_name), cause, cause_size);
    front_shed();
    return core;
}

/* The loader knows a library by its name and inode. So the copy stays open, and a later one gets another name. */
const struct reachwire_core *front_load_copy(char *cause, size_t cause_size)
{
    const int original = open(path, O_RDONLY | O_CLOEXEC), copy = memfd_create("libreachwire-core", MFD_CLOEXEC);
    const struct reachwire_core *core = NULL;
    char name[32];
    ssize_t copied;

    while ((copied = sendfile(copy, original, NULL, INT_MAX)) > 0) {}
    snprintf(cause, cause_size, "cannot start the library again after fork");
    snprintf(name, sizeof name, "/proc/self/fd/%d", copy);
    if (copied == 0 && (core = load(name, cause, cause_size)) && !core->is_alive())
        core = NULL;
    close(original);
    if (!core)
        close(copy);
    return core;
}
