/* Ten million calls and a hundred thousand open/close cycles must leave memory flat. */
#include "expect.h"

enum { STAGES = 10, CALLS = 10000000, CYCLES = 100000, SLACK_KIB = 1024 };

int main(void)
{
    file_t snapshot = read_file("ib.json");
    reachwire_view_t view = open_ib();
    char text[REACHWIRE_TEXT_SIZE];
    long peak[STAGES];

    for (int stage = 0; stage < STAGES; stage++) {
        for (int i = 0; i < CALLS / STAGES; i++) {
            reachwire_verdict_t verdict;

            EXPECT_OK(reachwire_check(view, 0, REACHWIRE_SCOPE_NETWORK, &PEER(ib_partition1), &verdict));
            if (i % 10 == 0)
                EXPECT_OK(reachwire_verdict_text(&verdict, text, sizeof text, NULL));
        }
        for (int i = 0; i < CYCLES / STAGES; i++)
            EXPECT_OK(reachwire_close(i % 10 ? open_ib() : open_view(snapshot_config(snapshot))));
        /* The present size swings by more than the slack, as the runtime returns pages and takes them again. */
        peak[stage] = process_status("VmHWM:");
        printf("%ld ", peak[stage]);
    }
    puts("KiB resident at most");
    fflush(stdout);

    EXPECT(peak[STAGES - 1] <= peak[STAGES / 2 - 1] + SLACK_KIB);
    return 0;
}
