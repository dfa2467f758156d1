/* A caller's bug, which AddressSanitizer must report although it is Go that reads the bytes. */
#include "expect.h"

int main(void)
{
    reachwire_peer_t peer = {.device_address = memcpy(malloc(3), ib_partition1, 3), .device_length = 5};

    reason_of(open_ib(), 0, peer);
    return 0;
}
