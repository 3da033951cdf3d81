/* frames MS SCENARIO...: spends MS milliseconds below each kind of frame that is hard to unwind. */
#include <setjmp.h>
#include <signal.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "burn.h"

static long handler_ms;
static sigjmp_buf after_trap;
static char other_stack[256 * 1024];

FRAME void crunch(long ms)
{
    burn(ms);
}

FRAME void on_signal(int number)
{
    crunch(handler_ms);
    if (number == SIGILL)
        siglongjmp(after_trap, 1);
}

FRAME void on_outer_signal(int number)
{
    USE(number);
    raise(SIGUSR1);
}

static void handle(int number, void (*handler)(int), int flags, long ms)
{
    handler_ms = ms;
    REQUIRE(sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL) == 0);
}

FRAME void in_handler(long ms)
{
    handle(SIGUSR1, on_signal, 0, ms);
    raise(SIGUSR1);
}

FRAME void in_nested_handler(long ms)
{
    handle(SIGUSR1, on_signal, 0, ms);
    handle(SIGUSR2, on_outer_signal, 0, ms);
    raise(SIGUSR2);
}

FRAME void on_alternate_stack(long ms)
{
    REQUIRE(sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof(other_stack)}, NULL) == 0);
    handle(SIGUSR1, on_signal, SA_ONSTACK, ms);
    raise(SIGUSR1);
}

/* Interrupted at its first byte. Whoever treats that as a return address lands in the function before. */
void trap_at_once(void);
#ifdef __aarch64__
#define TRAP "udf #0"
#else
#define TRAP "ud2"
#endif
__asm__(".pushsection .text\n"
        ".type neighbour, @function\n"
        "neighbour: .cfi_startproc; .cfi_def_cfa_offset 64; " TRAP "; .cfi_endproc\n"
        ".size neighbour, . - neighbour\n"
        ".type trap_at_once, @function\n"
        "trap_at_once: .cfi_startproc; " TRAP "; .cfi_endproc\n"
        ".size trap_at_once, . - trap_at_once\n"
        ".popsection");

FRAME void after_fault(long ms)
{
    handle(SIGILL, on_signal, 0, ms);
    if (!sigsetjmp(after_trap, 1))
        trap_at_once();
}

FRAME void variable_frame(long ms)
{
    char bytes[ms * 7 + 1];
    USE(bytes);
    crunch(ms);
}

FRAME void realigned_frame(long ms)
{
    _Alignas(256) char aligned[256];
    char bytes[ms + 1];
    USE(aligned);
    USE(bytes);
    crunch(ms);
}

/* Its pages are never touched, which leaves a hole in the middle of the stack. */
FRAME void untouched_frame(long ms)
{
    char bytes[40 * 1024];
    USE(bytes);
    crunch(ms);
}

static FRAME int compare(const void *ms, const void *other)
{
    USE(other);
    crunch(*(const long *)ms);
    return 0;
}

FRAME void in_callback(long ms)
{
    long pair[] = {ms, ms};
    qsort(pair, 2, sizeof(pair[0]), compare);
}

FRAME void in_vdso(long ms)
{
    struct timespec now;
    FOR_CPU_MS(ms) {
        for (int i = 0; i < 1000; i++)
            clock_gettime(CLOCK_MONOTONIC, &now);
    }
}

/* With LD_BIND_NOT set, every one of these calls goes through the loader's resolver. */
FRAME void in_resolver(long ms)
{
    FOR_CPU_MS(ms) {
        for (int i = 0; i < 100; i++)
            USE(getpagesize() + rand());
    }
}

FRAME void in_vfork_child(long ms)
{
    pid_t child = vfork();
    if (child == 0) {
        crunch(ms);
        _exit(0);
    }
    waitpid(child, NULL, 0);
}

/* During the system call, vfork keeps its return address in a register. */
FRAME void in_vfork(long ms)
{
    FOR_CPU_MS(ms) {
        pid_t child = vfork();
        if (child == 0)
            _exit(0);
        waitpid(child, NULL, 0);
    }
}

FRAME void coroutine(void)
{
    crunch(handler_ms);
}

FRAME void in_coroutine(long ms)
{
#ifdef __GLIBC__
    ucontext_t caller, callee;
    handler_ms = ms;
    getcontext(&callee);
    callee.uc_stack = (stack_t){.ss_sp = other_stack, .ss_size = sizeof(other_stack)};
    callee.uc_link = &caller;
    makecontext(&callee, coroutine, 0);
    swapcontext(&caller, &callee);
#endif
}

FRAME __attribute__((noreturn)) void crunch_and_exit(long ms)
{
    crunch(ms);
    exit(0);
}

/* The call is its last instruction, so the return address lies outside it. */
FRAME void never_returning(long ms)
{
    crunch_and_exit(ms);
}

FRAME int main(int argc, char **argv)
{
    const struct scenario scenarios[] = {
        SCENARIO(in_handler),      SCENARIO(in_nested_handler), SCENARIO(on_alternate_stack),
        SCENARIO(after_fault),     SCENARIO(variable_frame),    SCENARIO(realigned_frame),
        SCENARIO(untouched_frame), SCENARIO(in_callback),       SCENARIO(in_vdso),
        SCENARIO(in_resolver),     SCENARIO(in_vfork_child),    SCENARIO(in_vfork),
        SCENARIO(in_coroutine),    SCENARIO(never_returning),   {0},
    };
    REQUIRE(argc > 2);
    return run_scenarios(scenarios, argv);
}
