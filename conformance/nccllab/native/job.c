/* One host's part of a job, with a rank for each GPU, through NCCL's public functions.
 *
 * The host of rank 0 prints the job's id, and the other reads it. After each step both print "step NAME STATUS" and
 * wait for a line, so that every connection belongs to one step. */
#include "probe.h"

enum { MAX_GPUS = 32, INT8 = 0, MESSAGE_BYTES = 1 << 26 };
typedef struct { unsigned char bytes[128]; } job_id;

int fake_cudaSetDevice(int gpu);

static void finish(const char *step, int status)
{
    char line[8];
    printf("step %s %d\n", step, status);
    if (status || !fgets(line, sizeof line, stdin))
        _exit(status);
}

static void exchange_id(job_id *id, int first_rank)
{
    int status = nccl("ncclGetUniqueId")(id);
    char text[2 * sizeof *id + 2];
    for (size_t i = 0; i < sizeof *id; i++)
        sprintf(text + 2 * i, "%02x", id->bytes[i]);
    printf("id %s\nstep bootstrap %d\n", text, status);
    if (status || !fgets(text, sizeof text, stdin))
        _exit(status);
    for (size_t i = 0; first_rank && i < sizeof *id; i++)
        sscanf(text + 2 * i, "%2hhx", &id->bytes[i]);
}

int run_job(int first_rank, int ranks)
{
    void *comms[MAX_GPUS], *buffer = malloc(MESSAGE_BYTES);
    int gpus = gpu_count(), status = 0;
    job_id id;
    exchange_id(&id, first_rank);

    /* With NCCL_RUNTIME_CONNECT=0 this connects the rings and trees. */
    nccl("ncclGroupStart")();
    for (int gpu = 0; gpu < gpus; gpu++) {
        fake_cudaSetDevice(gpu);
        status |= nccl("ncclCommInitRank")(&comms[gpu], ranks, id, first_rank + gpu);
    }
    finish("collectives", status ?: nccl("ncclGroupEnd")());

    /* Every GPU sends to every GPU of the other host. No kernel runs, so no data moves. */
    nccl("ncclGroupStart")();
    for (int gpu = 0; gpu < gpus; gpu++)
        for (int peer = 0; peer < ranks; peer++)
            if (peer < first_rank || peer >= first_rank + gpus)
                status |= nccl("ncclSend")(buffer, (size_t)MESSAGE_BYTES, INT8, peer, comms[gpu], NULL) |
                          nccl("ncclRecv")(buffer, (size_t)MESSAGE_BYTES, INT8, peer, comms[gpu], NULL);
    finish("sends", status ?: nccl("ncclGroupEnd")());
    return 0;
}
