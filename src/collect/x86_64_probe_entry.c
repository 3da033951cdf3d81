/* The kernel emulates pushes and direct jumps. Any other instruction it steps, which in a virtual machine is far
 * slower. */
#include <signal.h>

#include "base/clock.h"
#include "collect/probe_sites.h"
#include "collect/x86_64_plain.h"
#include "unwind/x86_64_decode.h"

enum {
    SKIP_LIMIT = 16,
    SCAN_LIMIT_BYTES = 64 << 10,
    TIMED_TRAPS = 16,
    TIMED_ROUNDS = 4,
};

static bool keeps_arguments(struct cursor code, bool has_one_argument)
{
    struct plain_instruction plain;
    if (!x86_decode_plain(code, &plain) || plain.stores || plain.popped_bytes)
        return false;
    bool is_later_argument = plain.target == PLAIN_RSI || plain.target == PLAIN_RDX || plain.target == PLAIN_RCX;
    return plain.target != PLAIN_RSP && plain.target != PLAIN_RDI && (has_one_argument || !is_later_argument);
}

static bool is_direct_jump(const struct x86_instruction *instruction)
{
    return (instruction->effect == X86_BRANCH || instruction->effect == X86_JUMP) && instruction->route == X86_DIRECT;
}

/* A loop would pass the probe again, with other arguments. */
static bool may_loop_back(const struct elf_file *file, uint64_t start, uint64_t size_bytes, uint64_t entry)
{
    struct x86_instruction instruction;
    for (uint64_t at = entry; at - start < size_bytes; at += instruction.length) {
        if (size_bytes > SCAN_LIMIT_BYTES || !x86_decode(x86_code_at(file, at), at, &instruction))
            return true;
        if (is_direct_jump(&instruction) && instruction.destination > start && instruction.destination <= entry)
            return true;
    }
    return false;
}

uint64_t probe_sites_find_entry(const struct elf_file *file, uint64_t start_elf_vaddr, uint64_t size_bytes,
                                bool has_one_argument)
{
    struct x86_instruction instruction;
    uint64_t at = start_elf_vaddr;
    for (int i = 0; i < SKIP_LIMIT && at - start_elf_vaddr < size_bytes; i++, at += instruction.length) {
        if (!x86_decode(x86_code_at(file, at), at, &instruction))
            break;
        if (instruction.effect == X86_PUSH || is_direct_jump(&instruction))
            return may_loop_back(file, start_elf_vaddr, size_bytes, at) ? start_elf_vaddr : at;
        if (!keeps_arguments(x86_code_at(file, at), has_one_argument))
            break;
    }
    return start_elf_vaddr;
}

static void ignore_trap(int number)
{
    (void)number;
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
    sigaction(SIGTRAP, &(struct sigaction){.sa_handler = ignore_trap}, &old_action);
    pthread_sigmask(SIG_UNBLOCK, &trap, &old_mask);
    struct probe_costs costs = {.trap_ns = least_time_ns(take_traps), .step_ns = least_time_ns(take_steps)};
    pthread_sigmask(SIG_SETMASK, &old_mask, NULL);
    sigaction(SIGTRAP, &old_action, NULL);
    return costs;
}
