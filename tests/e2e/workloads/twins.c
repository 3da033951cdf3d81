/* `twins`: two functions with the same code, for a linker to fold. The one that it keeps has the longer name. */
#include "burn.h"

INLINE void spin_first(void)
{
    __asm__ volatile("mov $200000000, %%ecx; 1: dec %%ecx; jnz 1b" : : : "ecx"); /* in spin_first */
}

FRAME void first(void)
{
    spin_first(); /* in first */
}

INLINE void spin_last(void)
{
    __asm__ volatile("mov $200000000, %%ecx; 1: dec %%ecx; jnz 1b" : : : "ecx");
}

FRAME void last(void)
{
    spin_last();
}

FRAME int main(void)
{
    first();
    last();
    return 0;
}
