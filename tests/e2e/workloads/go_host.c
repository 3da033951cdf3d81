/* Calls the library that workloads/go makes. */
#include <time.h>

void calledBack(void);

int main(void)
{
    while (clock() < CLOCKS_PER_SEC / 4)
        calledBack();
    return 0;
}
