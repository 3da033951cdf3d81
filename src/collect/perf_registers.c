#include "collect/perf_registers.h"

/* The bits of x86-64's masks, which the kernel's headers have on that architecture alone. arm64's are DWARF's numbers.
 */
enum {
    PERF_X86_AX,
    PERF_X86_BX,
    PERF_X86_CX,
    PERF_X86_DX,
    PERF_X86_SI,
    PERF_X86_DI,
    PERF_X86_BP,
    PERF_X86_SP,
    PERF_X86_IP,
    PERF_X86_FLAGS,
    PERF_X86_CS,
    PERF_X86_SS,
    PERF_X86_DS,
    PERF_X86_ES,
    PERF_X86_FS,
    PERF_X86_GS,
    PERF_X86_R8,
    PERF_X86_R9,
    PERF_X86_R10,
    PERF_X86_R11,
    PERF_X86_R12,
    PERF_X86_R13,
    PERF_X86_R14,
    PERF_X86_R15,
};

enum {
    CODE_SEGMENT = X86_REGISTER_COUNT
};

#define AARCH64_MASK (REGISTER_BIT(AARCH64_REGISTER_COUNT) - 1)

/* In perf's order, which is the order in a sample. */
static const struct {
    uint8_t perf, dwarf;
} sampled[] = {
    {PERF_X86_AX, X86_RAX},  {PERF_X86_BX, X86_RBX},      {PERF_X86_CX, X86_RCX},  {PERF_X86_DX, X86_RDX},
    {PERF_X86_SI, X86_RSI},  {PERF_X86_DI, X86_RDI},      {PERF_X86_BP, X86_RBP},  {PERF_X86_SP, X86_RSP},
    {PERF_X86_IP, X86_RIP},  {PERF_X86_CS, CODE_SEGMENT}, {PERF_X86_R8, X86_R8},   {PERF_X86_R9, X86_R9},
    {PERF_X86_R10, X86_R10}, {PERF_X86_R11, X86_R11},     {PERF_X86_R12, X86_R12}, {PERF_X86_R13, X86_R13},
    {PERF_X86_R14, X86_R14}, {PERF_X86_R15, X86_R15},
};

uint64_t perf_registers_mask(void)
{
    if (HOST_IS_AARCH64)
        return AARCH64_MASK;
    uint64_t mask = 0;
    for (size_t i = 0; i < ARRAY_SIZE(sampled); i++)
        mask |= UINT64_C(1) << sampled[i].perf;
    return mask;
}

bool perf_registers_read(struct cursor *cursor, uint64_t mask, struct registers *ret)
{
    uint64_t by_perf[64] = {0}, values[MAX_REGISTERS] = {0};
    for (uint64_t left = mask; left; left &= left - 1)
        by_perf[__builtin_ctzll(left)] = cursor_u64(cursor);
    if (ret->isa == ISA_AARCH64) {
        memcpy(ret->values, by_perf, sizeof(ret->values));
        ret->known = mask & AARCH64_MASK;
        return true;
    }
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

bool perf_registers_suffice(enum isa isa, uint64_t mask)
{
    if (isa == ISA_AARCH64)
        return mask & REGISTER_BIT(AARCH64_SP) && mask & REGISTER_BIT(AARCH64_PC);
    const uint64_t needed = 1 << PERF_X86_SP | 1 << PERF_X86_IP;
    const uint64_t refused = 1 << PERF_X86_DS | 1 << PERF_X86_ES | 1 << PERF_X86_FS | 1 << PERF_X86_GS;
    return (mask & (needed | refused)) == needed;
}

struct registers perf_registers_in_call(uint64_t sp, uint64_t pc, const struct wait_facts *facts)
{
    static const uint8_t arguments[] = {X86_RDI, X86_RSI, X86_RDX, X86_R10, X86_R8, X86_R9};
    struct registers registers = {.values = {[REGISTER_SP] = sp, [REGISTER_PC] = pc},
                                  .known = REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_PC)};
    for (size_t i = 0; facts->syscall >= 0 && i < ARRAY_SIZE(arguments); i++) {
        size_t number = HOST_IS_AARCH64 ? AARCH64_X0 + i : arguments[i];
        registers.values[number] = facts->arguments[i];
        registers.known |= REGISTER_BIT(number);
    }
    return registers;
}
