#include "unwind/plan.h"

static const struct rule miss = {.kind = RULE_MISS};

static bool is_rule(struct cfi_rule rule, uint8_t kind, uint8_t base, int32_t offset)
{
    return rule.kind == kind && rule.base == base && rule.offset == offset && !rule.addend;
}

/* Whether the row reads the kernel's signal frame, as step_out_of_signal() does. */
static bool is_kernel_signal_frame(enum isa isa, const struct plan *plan)
{
    const struct cfi_rule *rules = plan->row.registers;
    return is_rule(rules[plan->return_column], CFI_AT, ISA_SP(isa), ISA_SIGNAL_PC_AT(isa)) &&
           is_rule(rules[ISA_SP(isa)], CFI_AT, ISA_SP(isa), ISA_SIGNAL_SP_AT(isa)) &&
           is_rule(rules[ISA_FP(isa)], CFI_AT, ISA_SP(isa), ISA_SIGNAL_FP_AT(isa)) &&
           is_rule(rules[ISA_EXTRA(isa)], CFI_AT, ISA_SP(isa), ISA_SIGNAL_EXTRA_AT(isa)) &&
           is_rule(plan->row.cfa, CFI_AT, ISA_SP(isa), ISA_SIGNAL_SP_AT(isa));
}

static int16_t compile_saved(struct cfi_rule rule, uint8_t origin)
{
    if (rule.kind == CFI_UNCHANGED)
        return RULE_UNCHANGED;
    bool fits = rule.offset > RULE_LOST && rule.offset < RULE_UNCHANGED;
    return fits && is_rule(rule, CFI_AT, origin, rule.offset) ? (int16_t)rule.offset : RULE_LOST;
}

static bool returns_plainly(enum isa isa, const struct plan *plan)
{
    struct cfi_rule rule = plan->row.registers[plan->return_column];
    if (isa == ISA_X86_64)
        return is_rule(rule, CFI_AT, CFI_BASE_CFA, X86_RETURN_ADDRESS_AT);
    return plan->return_column == AARCH64_LR && compile_saved(rule, CFI_BASE_CFA) != RULE_LOST;
}

static struct rule compile_row(enum isa isa, const struct plan *plan)
{
    struct cfi_rule cfa = plan->row.cfa, sp = plan->row.registers[ISA_SP(isa)], fp = plan->row.registers[ISA_FP(isa)];
    if ((cfa.kind != CFI_IS && cfa.kind != CFI_AT) || cfa.base >= ISA_REGISTER_COUNT(isa) || cfa.addend > UINT8_MAX ||
        !returns_plainly(isa, plan) || (sp.kind != CFI_UNCHANGED && !is_rule(sp, CFI_IS, CFI_BASE_CFA, 0)))
        return miss;

    /* At either end of a realigned frame, only the walker can tell whether the frame pointer is still the frame's. */
    bool is_from_fp = fp.kind == CFI_AT && fp.base == ISA_FP(isa);
    if (is_from_fp && (cfa.base != ISA_FP(isa) || isa == ISA_AARCH64))
        return miss;

    uint8_t origin = is_from_fp ? fp.base : (uint8_t)CFI_BASE_CFA;
    return (struct rule){
        .kind = cfa.kind == CFI_IS ? RULE_CFA : RULE_CFA_INDIRECT,
        .base = cfa.base,
        .offset = cfa.offset,
        .addend = (uint8_t)cfa.addend,
        .fp_at = compile_saved(fp, origin),
        .extra_at = compile_saved(plan->row.registers[ISA_EXTRA(isa)], origin),
        .flags = (is_from_fp ? RULE_SAVED_FROM_FP : 0) | (plan->changes_stack ? RULE_CHANGES_STACK : 0) |
                 (plan->interrupts ? RULE_INTERRUPTS : 0),
    };
}

/* A frame on arm64 may be too large for the distance from its top to its saved registers to fit. */
static struct rule compile_from_base(const struct plan *plan)
{
    static const uint8_t followed[] = {AARCH64_FP, AARCH64_LR};
    struct plan moved = *plan;
    for (size_t i = 0; i < ARRAY_SIZE(followed); i++) {
        struct cfi_rule *rule = &moved.row.registers[followed[i]];
        if (rule->base == CFI_BASE_CFA && __builtin_add_overflow(rule->offset, plan->row.cfa.offset, &rule->offset))
            return miss;
    }
    struct rule rule = compile_row(ISA_AARCH64, &moved);
    if (rule.kind != RULE_CFA)
        return miss;
    rule.flags |= RULE_SAVED_FROM_BASE;
    return rule;
}

struct rule plan_compile(enum isa isa, const struct plan *plan)
{
    struct rule rule = miss;
    if (plan->kind == PLAN_END)
        rule.kind = RULE_END;
    else if (plan->kind == PLAN_FRAME_POINTER)
        rule.kind = RULE_FRAME_POINTER;
    else if (plan->kind == PLAN_GO)
        rule = plan->go_rule;
    else if (plan->kind == PLAN_NONE)
        rule.kind = RULE_HOPELESS;
    else if (plan->kind == PLAN_ROW && plan->is_signal)
        rule.kind = is_kernel_signal_frame(isa, plan) ? RULE_SIGNAL : RULE_MISS;
    else if (plan->kind == PLAN_ROW && !plan->is_after_clone)
        rule = compile_row(isa, plan);

    if (isa == ISA_AARCH64 && rule.kind == RULE_MISS && plan->kind == PLAN_ROW && !plan->is_signal &&
        !plan->is_after_clone)
        rule = compile_from_base(plan);

    if (plan->is_trampoline && rule.kind != RULE_MISS)
        rule.flags |= RULE_TRAMPOLINE;
    return rule;
}
