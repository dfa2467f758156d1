/*
 * In the static library the core is linked in. make/cabi.mk takes the runtime's constructor out
 * of .init_array and names it front_go_constructor, so that it runs on first use, as under dlopen.
 */
#include <stdio.h>

#include "front.h"

typedef void constructor_t(int argc, char **argv, char **envp);

extern constructor_t *const front_go_constructor;

static int saved_argc;
static char **saved_argv, **saved_envp;

__attribute__((constructor(101))) static void save_arguments(int argc, char **argv, char **envp)
{
    saved_argc = argc;
    saved_argv = argv;
    saved_envp = envp;
}

const struct reachwire_core *front_load(char *cause, size_t cause_size)
{
    if (!saved_argv) {
        snprintf(cause, cause_size, "libreachwire was called before its constructor had run");
        return NULL;
    }
    front_go_constructor(saved_argc, saved_argv, saved_envp);
    return &reachwire_core;
}

/* Linked statically, the core's pages lie among the host's own. */
void front_shed(void) {}
