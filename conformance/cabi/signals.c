/* Beside libucs's fault handler, the library recovers from its own fault, and the host's gets UCX's backtrace. */
#include <sys/mman.h>
#include <ucs/type/status.h>

#include "../../cabi/testdata/expect.h"

int main(void)
{
    char *unmapped = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    EXPECT_STATUS(ERR_FAULT, reachwire_validate_worker(unmapped, 64, NULL, 0));
    churn();
    fprintf(stderr, "recovered: %s\n", ucs_status_string(UCS_OK));
    *(volatile char *)unmapped = 1;
    return 0;
}
