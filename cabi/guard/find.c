/* Finds UCX's own functions. MPI and Python load it with RTLD_LOCAL, where RTLD_NEXT does not look. */
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>

#include "guard.h"

static bool is_ours(const void *symbol)
{
    static const char own;
    Dl_info theirs, ours;

    return dladdr(symbol, &theirs) && dladdr(&own, &ours) && theirs.dli_fbase == ours.dli_fbase;
}

static bool defines(void *scope, const char *name)
{
    const void *symbol = dlsym(scope, name);

    return symbol && !is_ours(symbol);
}

static ucx_t functions_in(void *scope)
{
    return (ucx_t){
        .iface_open = dlsym(scope, "uct_iface_open"),
        .iface_close = dlsym(scope, "uct_iface_close"),
        .is_reachable = dlsym(scope, "uct_iface_is_reachable_v2"),
        .get_device_address = dlsym(scope, "uct_iface_get_device_address"),
        .worker_create = dlsym(scope, "ucp_worker_create"),
        .get_worker_address = dlsym(scope, "ucp_worker_get_address"),
        .release_worker_address = dlsym(scope, "ucp_worker_release_address"),
        .ep_create = dlsym(scope, "ucp_ep_create"),
        .get_version = dlsym(scope, "ucp_get_version"),
    };
}

/* Looks in a library that is loaded, and in those that it needs. */
static bool find_from(const char *path, const char *name, ucx_t *ucx)
{
    void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    const bool found = library && defines(library, name);

    if (found)
        *ucx = functions_in(library);
    if (library)
        dlclose(library);
    return found;
}

typedef struct {
    size_t skip;
    char path[PATH_MAX];
} nth_library_t;

static int copy_path(struct dl_phdr_info *library, size_t size, void *data)
{
    nth_library_t *nth = data;

    (void)size;
    if (nth->skip-- > 0)
        return 0;
    snprintf(nth->path, sizeof nth->path, "%s", library->dlpi_name);
    return 1;
}

/* After a tail call the caller is not the one who links UCX. dlopen inside dl_iterate_phdr could deadlock. */
static void find_anywhere(const char *name, ucx_t *ucx)
{
    nth_library_t nth;

    for (size_t i = 0; nth.skip = i, dl_iterate_phdr(copy_path, &nth); i++)
        if (find_from(nth.path, name, ucx))
            return;
}

ucx_t find_ucx(const char *name, const void *caller)
{
    ucx_t ucx = {0};
    Dl_info from;

    if (defines(RTLD_NEXT, name))
        ucx = functions_in(RTLD_NEXT);
    else if (!dladdr(caller, &from) || !find_from(from.dli_fname, name, &ucx))
        find_anywhere(name, &ucx);
    dlerror(); /* the program must not see our failed lookups */
    return ucx;
}

bool is_known(const ucx_t *ucx)
{
    unsigned major, minor, release;

    /* Only UCP tells its release. A program on UCT alone chooses its own lanes. */
    if (!ucx->get_version || guard_mode() == MODE_OFF)
        return false;
    ucx->get_version(&major, &minor, &release);
    if (major == 1 && minor >= OLDEST_RELEASE && minor <= NEWEST_RELEASE)
        return true;
    log_once("UCX %u.%u.%u is not one of 1.%d to 1.%d, so the guard changes nothing", major, minor, release,
             OLDEST_RELEASE, NEWEST_RELEASE);
    return false;
}
