/* Runs the main function of the plugin that PLUGIN names, which it loads as MPI and Python load UCX. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    void *plugin = dlopen(PLUGIN, RTLD_NOW | RTLD_LOCAL);

    if (!plugin) {
        fprintf(stderr, "%s\n", dlerror());
        return 1;
    }
    return ((int (*)(int, char **))dlsym(plugin, "main"))(argc, argv);
}
