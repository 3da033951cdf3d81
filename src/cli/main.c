#include <stdio.h>

int main(void)
{
    puts("dwell " DWELL_VERSION);
    return 0;
}
