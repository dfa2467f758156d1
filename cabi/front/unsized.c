/* Validates a worker address whose length is not known, without touching memory that cannot be read. */
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "front.h"

/* The smallest page size, and more bytes than any address can have. */
enum { PAGE = 4096, MOST_BYTES = 4 << 20 };

/* The kernel reads a signal set before it looks at the operation, which here is none. So this changes nothing. */
static int is_readable(uintptr_t page)
{
    const int saved_errno = errno;
    const int readable = page && syscall(SYS_rt_sigprocmask, -1, page, NULL, sizeof(uint64_t)) < 0 && errno != EFAULT;

    errno = saved_errno;
    return readable;
}

int front_validate_unsized(const void *packed, size_t *length, char *message, size_t message_size)
{
    const uintptr_t start = (uintptr_t)packed;
    uintptr_t end = start - start % PAGE;

    for (size_t pages = 1;; pages *= 2) {
        size_t added = 0;
        int status;

        for (; added < pages && is_readable(end); added++)
            end += PAGE;
        status = front_core->measure_worker(end > start ? packed : NULL, end > start ? end - start : 0, length, message,
                                            message_size);
        if (status != REACHWIRE_ERR_SHORT_BUFFER)
            return status;
        if (added < pages || end - start > MOST_BYTES)
            return REACHWIRE_ERR_MALFORMED;
    }
}
