/* Links libreachwire.a beside the plain archive of another Go library. */
#include "expect.h"

void other_collect(void);

int main(void)
{
    for (int i = 0; i < 3; i++) {
        other_collect();
        churn();
    }
    return 0;
}
