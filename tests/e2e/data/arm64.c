/*
 * The source of arm64.elf, which arm64-dwarf.data and arm64-fp.data are recordings of. Its own trampoline and lack of
 * a C library leave no other file to be found.
 *
 *     aarch64-linux-gnu-gcc -O2 -static -nostdlib -mbranch-protection=standard -Wl,--build-id,-N -o arm64.elf arm64.c
 *     perf record -z -e cpu-clock:u -F 99 --buildid-mmap --call-graph dwarf,8192 -o arm64-dwarf.data arm64.elf
 *     perf record -z -e cpu-clock:u -F 99 --buildid-mmap --call-graph fp -o arm64-fp.data arm64.elf
 */
#define FRAME __attribute__((noipa, used, optimize("no-optimize-sibling-calls"))) static

void trampoline(void);

static inline long system_call(long number, long first, long second, long fourth)
{
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = first, x1 __asm__("x1") = second;
    register long x2 __asm__("x2") = 0, x3 __asm__("x3") = fourth;
    __asm__ volatile("svc #0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3) : "memory");
    return x0;
}

FRAME void leaf(long count)
{
    while (count--)
        __asm__ volatile("");
}

FRAME void handler(void)
{
    leaf(15000000);
}

FRAME void interrupted(void)
{
    system_call(129, system_call(172, 0, 0, 0), 10, 0); /* kill(getpid(), SIGUSR1) */
}

FRAME void work(void)
{
    long action[] = {(long)handler, 0x04000000, (long)trampoline, 0};
    system_call(134, 10, (long)action, 8); /* rt_sigaction, with SA_RESTORER */
    leaf(15000000);
    interrupted();
    system_call(93, 0, 0, 0);
}

__asm__(".globl _start\n.type _start, %function\n_start: mov x29, #0\nmov x30, #0\nbl work\nbrk #0\n.size _start, 16\n"
        ".type trampoline, %function\ntrampoline: mov x8, #139\nsvc #0\nbrk #0\n.size trampoline, 12\n");
