/*
 * A reachability predicate with a fault, to try the ways of docs/fuzzing.md on.
 * It stands for an InfiniBand port in the default subnet and partition.
 */
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { GID_INDEX = 1, PATH_MTU = 2, PKEY = 4, ETHERNET = 8, SUBNET16 = 16, SUBNET64 = 32, INTERFACE_ID = 64 };

/* Returns NULL if the peer is reachable, or else why it is not. */
static const char *why_unreachable(const uint8_t *address, size_t length)
{
    static const uint8_t own_subnet[8] = {0xfe, 0x80};

    if (length == 0)
        return "empty";
    const unsigned flags = address[0];
    const size_t subnet_at = 3 + (flags & INTERFACE_ID ? 8 : 0);
    const size_t pkey_at = subnet_at + (flags & SUBNET64 ? 8 : 0) + !!(flags & PATH_MTU) + !!(flags & GID_INDEX);

    if (flags & ETHERNET)
        return "Ethernet";
    if (flags & SUBNET16)
        return "another subnet";
    if (length < pkey_at + (flags & PKEY ? 2 : 0))
        return "too short";
    if (flags & SUBNET64 && memcmp(address + subnet_at, own_subnet, sizeof own_subnet) != 0)
        return "another subnet";
#ifdef MENDED
    if (flags & PKEY && (address[pkey_at] != 0xff || (address[pkey_at + 1] & 0x7f) != 0x7f))
        return "another partition";
#endif
    return NULL;
}

#if defined LIBFUZZER
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    why_unreachable(data, size);
    return 0;
}
#elif defined IN_PROCESS
#include <reachwire.h>

int main(void)
{
    static const uint8_t healthy[] = {0x00, 42, 0};
    reachwire_damage_t damage = {.size = sizeof damage, .healthy = healthy, .healthy_length = sizeof healthy};
    reachwire_variant_t variant = {.size = sizeof variant};
    uint8_t address[128];
    char message[256];
    size_t length;

    for (uint32_t number = 0; number < 10000; number++) {
        if (reachwire_corrupt(&damage, number, &variant, address, sizeof address, &length, message, sizeof message))
            return fprintf(stderr, "%s\n", message), 2;
        const int accepted = !why_unreachable(address, length);

        if (variant.outcome != REACHWIRE_OUTCOME_UNDETECTABLE && accepted != (variant.outcome == REACHWIRE_OUTCOME_HARMLESS))
            return printf("wrong on %s: %s\n", reachwire_corruption_name(variant.corruption), variant.change), 1;
    }
    return puts("right on all"), 0;
}
#else
int main(void)
{
    uint8_t address[256];
    const char *why = why_unreachable(address, fread(address, 1, sizeof address, stdin));

    if (why)
        puts(why);
    return why != NULL;
}
#endif
