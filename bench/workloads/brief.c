/* brief: computes for 3 ms, as a tool in a script might. */
#include "burn.h"

FRAME void work(void)
{
    burn(3);
}

int main(void)
{
    work();
    return 0;
}
