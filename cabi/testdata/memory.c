/* Ten million calls and a hundred thousand open/close cycles must leave memory flat. */
#include "expect.h"

enum { STAGES = 10, CALLS = 10000000, CYCLES = 100000, SLACK_KIB = 1024 };

static int ascending(const void *a, const void *b)
{
    return (*(const long *)a > *(const long *)b) - (*(const long *)a < *(const long *)b);
}

static long median(long *values, size_t count)
{
    qsort(values, count, sizeof *values, ascending);
    return values[count / 2];
}

int main(void)
{
    file_t snapshot = read_file("ib.json");
    reachwire_view_t view = open_ib();
    char text[REACHWIRE_TEXT_SIZE];
    long resident[STAGES];

    for (int stage = 0; stage < STAGES; stage++) {
        for (int i = 0; i < CALLS / STAGES; i++) {
            reachwire_verdict_t verdict;

            EXPECT_OK(reachwire_check(view, 0, REACHWIRE_SCOPE_NETWORK, &PEER(ib_partition1), &verdict));
            if (i % 10 == 0)
                EXPECT_OK(reachwire_verdict_text(&verdict, text, sizeof text, NULL));
        }
        for (int i = 0; i < CYCLES / STAGES; i++)
            EXPECT_OK(reachwire_close(i % 10 ? open_ib() : open_view(snapshot_config(snapshot))));
        resident[stage] = process_status("VmRSS:");
        printf("%ld ", resident[stage]);
    }
    puts("KiB resident");
    fflush(stdout);

    /* A late collection makes a peak, and returned pages a dip, so the medians of the two halves are compared. */
    const long early = median(resident, STAGES / 2), late = median(resident + STAGES / 2, STAGES / 2);
    EXPECT(late <= early + SLACK_KIB);
    return 0;
}
