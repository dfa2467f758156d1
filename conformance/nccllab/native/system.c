/* What stands between NCCL and the fake host: a record of its queue pairs, and sockets that reach the other host. */
#include "probe.h"
#include <errno.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <infiniband/verbs.h>
#include <netinet/in.h>
#include <poll.h>
#include <sched.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

uint32_t last_queue_number;

/* Replaces the fake verbs' counter, so that a number tells the two hosts apart. */
uint32_t fake_id(void) { return __atomic_add_fetch(&last_queue_number, 1, __ATOMIC_RELAXED); }

static int modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *a, int mask)
{
    if (a->qp_state == IBV_QPS_INIT)
        printf("qp %u init %s:%d pkey_index %d\n", qp->qp_num, qp->context->device->name, a->port_num, a->pkey_index);
    if (a->qp_state == IBV_QPS_RTR)
        printf("qp %u ready peer %u mtu %d gid_index %d\n", qp->qp_num, a->dest_qp_num, 128 << a->path_mtu,
               a->ah_attr.is_global ? a->ah_attr.grh.sgid_index : -1);
    return ibv_modify_qp(qp, a, mask);
}

/* NCCL looks verbs up in the library's handle, which would pass the preloaded fakes by. */
void *dlvsym(void *handle, const char *name, const char *version)
{
    if (!strcmp(name, "ibv_get_async_event"))
        return (void *)pause;
    return strcmp(name, "ibv_modify_qp") ? dlsym(RTLD_DEFAULT, name) ?: dlsym(handle, name) : (void *)modify_qp;
}

static struct ifaddrs *own_interfaces;

void share_network(const char *namespace)
{
    if (REAL(getifaddrs)(&own_interfaces) || setns(open(namespace, O_RDONLY | O_CLOEXEC), CLONE_NEWNET))
        perror(namespace), exit(2);
}

int getifaddrs(struct ifaddrs **list) { return (*list = own_interfaces) ? 0 : REAL(getifaddrs)(list); }
void freeifaddrs(struct ifaddrs *list) {}

/* No cable joins the fake hosts, so every listener is on the loopback interface, whatever address NCCL chose. */
int bind(int socket, __CONST_SOCKADDR_ARG address, socklen_t size)
{
    struct sockaddr_in v4 = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    int family = address.__sockaddr__->sa_family;
    return family == AF_INET    ? REAL(bind)(socket, &v4, sizeof v4)
           : family == AF_INET6 ? REAL(bind)(socket, &v6, sizeof v6)
                                : REAL(bind)(socket, address, size);
}

/* NCCL spins while it waits, and a job has more threads than the lab has processors. These wait a moment instead. */
enum { PAUSE_MICROSECONDS = 2000 };

static long unless_busy(long result)
{
    if (result < 0 && errno == EAGAIN) {
        usleep(PAUSE_MICROSECONDS);
        errno = EAGAIN;
    }
    return result;
}

ssize_t recv(int socket, void *data, size_t size, int flags)
{
    return unless_busy(recvfrom(socket, data, size, flags, NULL, NULL));
}

int accept(int socket, __SOCKADDR_ARG address, socklen_t *size) { return unless_busy(accept4(socket, address, size, 0)); }

int poll(struct pollfd *files, nfds_t count, int milliseconds)
{
    long wait = milliseconds ? milliseconds * 1000L : PAUSE_MICROSECONDS;
    return ppoll(files, count, milliseconds < 0 ? NULL : &(struct timespec){wait / 1000000, wait % 1000000 * 1000}, NULL);
}

int sched_yield(void) { return usleep(PAUSE_MICROSECONDS); }
