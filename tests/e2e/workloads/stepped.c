/* stepped ROUNDS: prints the address of each instruction that branchy's loop runs, from which its branches follow. */
#include <signal.h>
#include <stdio.h>
#include <ucontext.h>

#define main branchy_main
#include "branchy.c"
#undef main

enum {
    TRAP_FLAG = 1 << 8,
    MAX_STEPS = 100000,
};

static word steps[MAX_STEPS];
static volatile size_t step_count;

static void on_signal(int signal, siginfo_t *info, void *context)
{
    (void)info;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    if (signal == SIGUSR1)
        registers[REG_EFL] ^= TRAP_FLAG;
    else if (step_count < MAX_STEPS)
        steps[step_count++] = (word)registers[REG_RIP];
}

int main(int count, char **arguments)
{
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO};
    sigaction(SIGTRAP, &action, NULL);
    sigaction(SIGUSR1, &action, NULL);
    word rounds = count == 2 ? strtoul(arguments[1], NULL, 10) : 0;
    raise(SIGUSR1);
    volatile word value = churn(rounds);
    raise(SIGUSR1);
    for (size_t i = 0; i < step_count; i++)
        printf("%lx\n", steps[i]);
    return value == 42;
}
