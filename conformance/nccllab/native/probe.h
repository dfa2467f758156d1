/* Shared by the parts of the probe, which runs real NCCL inside a fake host of ucxlab. */
#ifndef NCCLLAB_PROBE_H
#define NCCLLAB_PROBE_H
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef int (*function)();

/* A function of NCCL, exported or not; null if this release has none of that name. */
function nccl(const char *name);

/* A fact about a GPU of the fake host, or "" if it has no such GPU. */
const char *fake_text(const char *path_format, ...);
#define gpu_fact(gpu, file) fake_text("/dev/ucxlab/nvidia/%d/" file, (int)(gpu))
int gpu_count(void);

/* Moves the process to that network namespace. It goes on seeing the interfaces of its own. */
void share_network(const char *namespace);
/* Numbers this process's queue pairs from here on. */
extern uint32_t last_queue_number;

int connect_each_port(void);
int run_job(int first_rank, int ranks);
#endif
