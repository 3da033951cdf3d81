#include <signal.h>

#include "base/clock.h"
#include "collect/probe_sites.h"

enum {
    TIMED_TRAPS = 16,
    TIMED_ROUNDS = 4,
};

#ifdef __aarch64__
static void pass_trap(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    ((ucontext_t *)context)->uc_mcontext.pc += 4;
}

static void take_traps(void)
{
    for (int i = 0; i < TIMED_TRAPS; i++)
        __asm__ volatile("brk #0");
}

/* Only the kernel can start a step. It ends in the same kind of exception. */
static void take_steps(void)
{
    take_traps();
}
#else
static void pass_trap(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info, (void)context;
}

static void take_traps(void)
{
    for (int i = 0; i < TIMED_TRAPS; i++)
        __asm__ volatile("int3");
}

/* Sets the trap flag for so many instructions, on a part of the stack that is clear of the red zone. */
static void take_steps(void)
{
    __asm__ volatile("sub $128, %%rsp; pushf; pushf; orl $0x100, (%%rsp); popf\n"
                     ".rept %c0; nop; .endr\n"
                     "popf; add $128, %%rsp" ::"i"(TIMED_TRAPS - 1)
                     : "memory", "cc");
}
#endif

static uint64_t least_time_ns(void (*take)(void))
{
    uint64_t least_ns = UINT64_MAX;
    for (int i = 0; i < TIMED_ROUNDS; i++) {
        uint64_t start_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID);
        take();
        uint64_t each_ns = (clock_now_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) / TIMED_TRAPS;
        least_ns = MIN(least_ns, each_ns);
    }
    return least_ns;
}

struct probe_costs probe_sites_measure(void)
{
    struct sigaction old_action;
    sigset_t trap, old_mask;
    sigemptyset(&trap);
    sigaddset(&trap, SIGTRAP);
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = pass_trap, .sa_flags = SA_SIGINFO}, &old_action);
    pthread_sigmask(SIG_UNBLOCK, &trap, &old_mask);
    struct probe_costs costs = {.trap_ns = least_time_ns(take_traps), .step_ns = least_time_ns(take_steps)};
    pthread_sigmask(SIG_SETMASK, &old_mask, NULL);
    sigaction(SIGTRAP, &old_action, NULL);
    return costs;
}
