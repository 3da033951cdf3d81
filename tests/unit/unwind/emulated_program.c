/* An arm64 program without a C library, for test_emulated.c. Each function has a kind of frame. */
#define APART __attribute__((noinline, used))

#ifndef ENTER
#define ENTER "bl"
#endif

void on_signal(void);
int program(void);

static volatile int sink;

APART static int leaf(int n)
{
    return n * 3 + sink;
}

APART static int leaf_with_frame(int n)
{
    volatile int words[24];
    words[n & 15] = n;
    return words[n & 15];
}

APART static int returns_early(int n)
{
    if (__builtin_expect(n & 1, 0))
        return sink;
    return leaf(n) + leaf_with_frame(n);
}

APART static int ends_in_jump(int n)
{
    return returns_early(n + leaf(n));
}

APART static int recurses(int n) /* NOLINT(misc-no-recursion) */
{
    if (n > 0)
        sink = recurses(n - 1) + n;
    return returns_early(n) + 1;
}

APART static int allocates(int n)
{
    volatile char *bytes = __builtin_alloca(n + 40);
    bytes[n] = (char)leaf(n);
    return bytes[n] + recurses(1);
}

APART static int realigns(int n)
{
    _Alignas(128) volatile int word = n;
    return allocates(word) + word;
}

APART static int has_large_frame(int n)
{
    volatile char bytes[70000];
    bytes[n] = (char)n;
    return leaf(bytes[n]) + bytes[n];
}

static int (*volatile const functions[])(int) = {leaf, ends_in_jump, recurses, realigns, has_large_frame};

APART static int jumps_by_pointer(int n)
{
    return functions[n % 5](n + (leaf(n) & 1));
}

APART __attribute__((noreturn)) static void never_returns(void)
{
    sink = recurses(2);
    __asm__ volatile("brk #0");
    __builtin_unreachable();
}

APART void on_signal(void)
{
    sink = returns_early(2);
}

APART int program(void)
{
    for (int n = 0; n < 10; n++)
        sink = jumps_by_pointer(n);
    never_returns();
}

/* The test finds the handler and the trampoline, which is the vDSO's, in x0 and x1 at the first system call. */
__asm__(".text\n.globl _start\n_start:\n"
        "mov x29, #0\nmov x30, #0\nadr x0, on_signal\nadr x1, 1f\nsvc #0\n" ENTER " program\nbrk #1\n"
        "nop\n1: mov x8, #139\nsvc #0\nbrk #2\n");
