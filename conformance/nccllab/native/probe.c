/* probe LIBNCCL SYMBOLS ports
 * probe LIBNCCL SYMBOLS job FIRST_RANK RANKS NETWORK_NAMESPACE
 *
 * SYMBOLS has a line "offset name" for each function of the library that the probe calls or replaces. */
#include "probe.h"
#include <execinfo.h>
#include <link.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>

enum { MAX_SYMBOLS = 2048 };
static struct { char name[128]; char *address; } symbols[MAX_SYMBOLS];
static int symbol_count;
static struct link_map *library;

function nccl(const char *name)
{
    for (int i = 0; i < symbol_count; i++)
        if (!strcmp(symbols[i].name, name))
            return (function)symbols[i].address;
    return (function)dlsym(library, name);
}

/* The CUDA runtime is linked into NCCL, so a preloaded library cannot replace it. Each of its functions is
 * overwritten with an x86-64 jump to a fake. */
static void redirect(char *address, void *fake)
{
    unsigned char jump[] = {0x49, 0xbb, 0, 0, 0, 0, 0, 0, 0, 0, 0x41, 0xff, 0xe3}; /* mov r11, fake; jmp r11 */
    uintptr_t page = (uintptr_t)address & -(uintptr_t)getpagesize();
    memcpy(jump + 2, &fake, sizeof fake);
    if (mprotect((void *)page, (uintptr_t)address + sizeof jump - page, PROT_READ | PROT_WRITE | PROT_EXEC))
        perror("mprotect"), exit(2);
    memcpy(address, jump, sizeof jump);
}

void *fake_cuda(const char *name);

/* A crash usually means that a new release needs another fake. addr2line turns these offsets into names. */
static void show_crash(int signal)
{
    void *frames[16];
    backtrace_symbols_fd(frames, backtrace(frames, 16), STDERR_FILENO);
    _exit(128 + signal);
}

int main(int count, char **args)
{
    FILE *table = count > 3 ? fopen(args[2], "r") : NULL;
    if (!table || !(library = dlopen(args[1], RTLD_NOW)))
        return fprintf(stderr, "%s\n", dlerror() ?: "wrong arguments"), 2;
    for (size_t offset; symbol_count < MAX_SYMBOLS && fscanf(table, "%zx %127s", &offset, symbols[symbol_count].name) == 2;
         symbol_count++) {
        symbols[symbol_count].address = (char *)library->l_addr + offset;
        if (!strncmp(symbols[symbol_count].name, "cuda", 4))
            redirect(symbols[symbol_count].address, fake_cuda(symbols[symbol_count].name));
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGSEGV, show_crash);
    signal(SIGFPE, show_crash);
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (count != 7)
        _exit(connect_each_port());
    share_network(args[6]);
    last_queue_number = (atoi(args[4]) + 1) << 16;
    _exit(run_job(atoi(args[4]), atoi(args[5])));
}
