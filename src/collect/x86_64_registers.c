#include "collect/perf_registers.h"

#include <asm/perf_regs.h>

enum {
    CODE_SEGMENT = REGISTER_COUNT
};

/* In perf's order, which is the order in a sample. */
static const struct {
    uint8_t perf, dwarf;
} sampled[] = {
    {PERF_REG_X86_AX, X86_RAX},      {PERF_REG_X86_BX, X86_RBX},  {PERF_REG_X86_CX, X86_RCX},
    {PERF_REG_X86_DX, X86_RDX},      {PERF_REG_X86_SI, X86_RSI},  {PERF_REG_X86_DI, X86_RDI},
    {PERF_REG_X86_BP, X86_RBP},      {PERF_REG_X86_SP, X86_RSP},  {PERF_REG_X86_IP, X86_RIP},
    {PERF_REG_X86_CS, CODE_SEGMENT}, {PERF_REG_X86_R8, X86_R8},   {PERF_REG_X86_R9, X86_R9},
    {PERF_REG_X86_R10, X86_R10},     {PERF_REG_X86_R11, X86_R11}, {PERF_REG_X86_R12, X86_R12},
    {PERF_REG_X86_R13, X86_R13},     {PERF_REG_X86_R14, X86_R14}, {PERF_REG_X86_R15, X86_R15},
};

uint64_t perf_registers_mask(void)
{
    uint64_t mask = 0;
    for (size_t i = 0; i < ARRAY_SIZE(sampled); i++)
        mask |= UINT64_C(1) << sampled[i].perf;
    return mask;
}

bool perf_registers_read(struct cursor *cursor, uint64_t mask, struct registers *ret)
{
    uint64_t by_perf[64], values[REGISTER_COUNT + 1] = {0};
    for (uint64_t left = mask; left; left &= left - 1)
        by_perf[__builtin_ctzll(left)] = cursor_u64(cursor);
    uint32_t known = 0;
    for (size_t i = 0; i < ARRAY_SIZE(sampled); i++) {
        if (mask >> sampled[i].perf & 1) {
            values[sampled[i].dwarf] = by_perf[sampled[i].perf];
            known |= 1U << sampled[i].dwarf;
        }
    }
    memcpy(ret->values, values, sizeof(ret->values));
    ret->known = known & ~(1U << CODE_SEGMENT);
    return (uint16_t)values[CODE_SEGMENT] != USER_32_BIT_SEGMENT;
}

bool perf_registers_suffice(uint64_t mask)
{
    const uint64_t needed = 1 << PERF_REG_X86_SP | 1 << PERF_REG_X86_IP;
    const uint64_t refused = 1 << PERF_REG_X86_DS | 1 << PERF_REG_X86_ES | 1 << PERF_REG_X86_FS | 1 << PERF_REG_X86_GS;
    return (mask & (needed | refused)) == needed;
}

struct registers perf_registers_in_call(uint64_t sp, uint64_t pc, const struct wait_facts *facts)
{
    static const uint8_t arguments[] = {X86_RDI, X86_RSI, X86_RDX, X86_R10, X86_R8, X86_R9};
    struct registers registers = {.values = {[X86_RSP] = sp, [X86_RIP] = pc}, .known = 1U << X86_RSP | 1U << X86_RIP};
    for (size_t i = 0; facts->syscall >= 0 && i < ARRAY_SIZE(arguments); i++) {
        registers.values[arguments[i]] = facts->arguments[i];
        registers.known |= 1U << arguments[i];
    }
    return registers;
}
