/* Loads all the plugins that it is given, uses each, and unloads them: twice. */
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    void *plugins[argc];

    for (int round = 0; round < 2; round++) {
        for (int i = 1; i < argc; i++) {
            if (!(plugins[i] = dlopen(argv[i], RTLD_NOW))) {
                fprintf(stderr, "%s\n", dlerror());
                return 1;
            }
            ((void (*)(void))dlsym(plugins[i], "plugin_work"))();
        }
        for (int i = 1; i < argc; i++)
            dlclose(plugins[i]);
        usleep(30000); /* for the runtime's threads to run code that might be gone */
    }
    return 0;
}
