/*
 * Go's table gives the depth of the stack at each instruction. A frame has its return address at the stack pointer,
 * and its caller's frame pointer just below. Where the runtime's assembly loads the stack pointer, the code is read.
 */
#include "unwind/aarch64_decode.h"
#include "unwind/go_query.h"

enum {
    WORD = AARCH64_INSTRUCTION_BYTES,
    FP_BELOW_SP = 8,
    MAX_LEAF_BYTES = 8 << 10,
    INJECTED_BYTES = 16, /* what a signal handler pushes: the link register of the function that it interrupted */
    GROWING_LINK = 3,    /* holds the link register of a function that has called morestack */
    CALLER_OF_C_SP = 2,  /* holds asmcgocall's stack pointer until that is noted */
    RESUME_ADDRESS = 27, /* of asyncPreempt, in its last instruction */
};

static struct aarch64_instruction instruction_at(const struct query *query, uint64_t elf_vaddr)
{
    return aarch64_decode(aarch64_word_at(query->table->file, elf_vaddr));
}

static bool stores(struct aarch64_instruction instruction, uint8_t number)
{
    return instruction.effect == AARCH64_STORE && (instruction.first == number || instruction.second == number);
}

static void set_rule(struct query *query, uint8_t number, uint8_t kind, uint8_t base, int32_t offset)
{
    cfi_row_set(&query->plan->row, number, (struct cfi_rule){.kind = kind, .base = base, .offset = offset});
}

static void set_frame_address(struct plan *plan, uint8_t base, int32_t offset)
{
    plan->row.cfa = (struct cfi_rule){.kind = CFI_IS, .base = base, .offset = offset};
    plan->changes_stack = base != AARCH64_SP;
}

/* It returns by its link register, and so its assembly may use the slot for something else. */
static bool is_small_leaf(const struct query *query)
{
    const struct go_function *function = &query->function;
    if (function->end - function->start > MAX_LEAF_BYTES)
        return false;
    for (uint64_t at = function->start; at < function->end; at += WORD) {
        struct aarch64_instruction instruction = instruction_at(query, at);
        if (instruction.branch.flow == AARCH64_CALL || instruction.written >> AARCH64_LR & 1)
            return false;
    }
    return true;
}

/* False if the frame was not made by Go's own prologue, which stores the link register as it moves the stack pointer.
 */
static bool note_saved(struct query *query, int32_t pushed_bytes)
{
    struct go_values depths = go_values_of(query->table, &query->function, query->function.sp_values);
    if (!go_values_seek(&depths, query->function.start))
        return false;
    uint64_t framed = depths.end;
    if (!go_values_seek(&depths, framed) || depths.value <= 0 || depths.value > query->depth_bytes)
        return false;
    int32_t frame_bytes = depths.value + pushed_bytes; /* assembly may go deeper later */
    if (!stores(instruction_at(query, framed - WORD), AARCH64_LR) &&
        !stores(instruction_at(query, framed - WORD - WORD), AARCH64_LR))
        return false;
    query->frame_bytes = frame_bytes;
    if (!is_small_leaf(query))
        set_rule(query, AARCH64_LR, CFI_AT, CFI_BASE_CFA, -frame_bytes);
    if (!stores(instruction_at(query, framed), AARCH64_FP) || has_passed(query, framed + WORD))
        set_rule(query, AARCH64_FP, CFI_AT, CFI_BASE_CFA, -frame_bytes - FP_BELOW_SP);
    return true;
}

/* The caller never called, so it has a link register apart from the address at which it goes on. */
static void separate_return_address(struct query *query, uint8_t kind, uint8_t base, int32_t offset)
{
    struct cfi_rule link = query->plan->row.registers[AARCH64_LR];
    query->plan->return_column = AARCH64_PC;
    cfi_row_set(&query->plan->row, AARCH64_PC,
                link.kind == CFI_AT ? link : (struct cfi_rule){.kind = CFI_IS, .base = AARCH64_LR});
    set_rule(query, AARCH64_LR, kind, base, offset);
}

/* Where newstack preempts its goroutine, the thread goes on to others, which are not its callers. */
static void end_at_preemption(struct query *query)
{
    uint64_t limit = MIN(query->end, query->function.start + MAX_NEWSTACK_BYTES);
    for (uint64_t at = query->elf_vaddr - query->elf_vaddr % WORD; at < limit; at += WORD) {
        struct aarch64_branch call = instruction_at(query, at).branch;
        if (call.flow != AARCH64_CALL || !call.is_direct ||
            !go_is_scheduler(query->table, at + (uint64_t)call.distance))
            continue;
        if (has_passed(query, at + WORD - 1)) {
            *query->plan = (struct plan){.kind = PLAN_END};
            query->end = at + WORD;
        }
        return;
    }
}

/* What the instructions before an address have done. Each of the runtime's switches reads straight from the top. */
struct history {
    unsigned sp_writes; /* that the table does not know of */
    bool has_called, has_called_away, is_back, is_fp_restored;
    bool has_cloned, has_returned;
};

static void add_to_history(struct history *history, uint32_t word, bool is_in_table)
{
    struct aarch64_instruction instruction = aarch64_decode(word);
    enum aarch64_flow flow = instruction.branch.flow;
    if (instruction.written >> AARCH64_SP & 1 && !is_in_table) {
        history->sp_writes++;
        history->is_back = history->has_called_away;
        history->has_called_away = false;
    } else if (instruction.written >> AARCH64_FP & 1 && history->sp_writes) {
        history->is_fp_restored = true;
    } else if (flow == AARCH64_CALL) {
        history->has_called = true;
        history->has_called_away = history->sp_writes && !history->is_back;
    } else if (flow == AARCH64_RETURN || flow == AARCH64_JUMP) {
        history->has_called = history->is_fp_restored = false;
        history->has_returned |= flow == AARCH64_RETURN;
    }
    history->has_cloned |= word == AARCH64_SVC;
}

static void plan_go_step(struct query *query, enum rule_kind kind)
{
    int32_t frame_bytes = query->depth_bytes;
    query->plan->kind = frame_bytes <= UINT8_MAX ? PLAN_GO : PLAN_NONE;
    query->plan->go_rule = (struct rule){.kind = kind,
                                         .addend = (uint8_t)frame_bytes,
                                         .fp_at = (int16_t)(frame_bytes ? -frame_bytes - FP_BELOW_SP : RULE_LOST)};
}

static void plan_from_history(struct query *query, const struct history *history)
{
    struct plan *plan = query->plan;
    enum role role = query->role;
    plan->is_after_clone = role == ROLE_CLONES && history->has_cloned;
    if ((role == ROLE_CLONES && history->has_returned) || (role == ROLE_LEAVES && history->sp_writes)) {
        *plan = (struct plan){.kind = PLAN_END};
    } else if (role == ROLE_GROWS && history->sp_writes) {
        plan_go_step(query, RULE_GO_GROWS);
    } else if (!query->depth_bytes && history->has_called && !history->sp_writes) {
        *plan = (struct plan){.kind = PLAN_NONE}; /* a call without a frame has overwritten the link register */
    } else if (role == ROLE_GROWS) {
        separate_return_address(query, CFI_IS, GROWING_LINK, 0);
    } else if (!history->sp_writes || !query->depth_bytes) {
        return;
    } else if (role == ROLE_SYSTEM_STACK && history->sp_writes == 1) {
        plan_go_step(query, RULE_GO_SYSTEM);
    } else if (role == ROLE_SYSTEM_STACK && history->sp_writes > 2) { /* it has popped its frame, for a tail call */
        plan->row = (struct cfi_row){.cfa = {.kind = CFI_IS, .base = AARCH64_SP}};
        set_rule(query, AARCH64_FP, CFI_UNDEFINED, 0, 0);
    } else if (role == ROLE_CALLS_C && history->has_called_away) {
        plan_go_step(query, RULE_GO_CALLS_C);
    } else if (role == ROLE_CALLS_C && !history->is_back) {
        set_frame_address(plan, CALLER_OF_C_SP, query->depth_bytes);
    } else if (role == ROLE_KEEPS_FP && !history->is_fp_restored) {
        set_frame_address(plan, AARCH64_FP, query->frame_bytes + FP_BELOW_SP);
    }
}

static bool plan_switch(struct query *query)
{
    if (!go_switch_is_known(query))
        return false;
    struct go_values depths = go_values_of(query->table, &query->function, query->function.sp_values);
    struct history history = {0};
    for (uint64_t at = query->function.start; go_values_seek(&depths, at); at += WORD) {
        uint32_t word = aarch64_word_at(query->table->file, at);
        bool has_run = has_passed(query, at + WORD);
        /* A frame is at its call until that returns. */
        if (has_run || (aarch64_branch_of(word).flow == AARCH64_CALL && has_passed(query, at + 1)))
            add_to_history(&history, word, depths.end == at + WORD);
        if (!has_run) {
            plan_from_history(query, &history);
            return true;
        }
    }
    return false;
}

bool aarch64_go_plan(struct query *query)
{
    struct plan *plan = query->plan;
    *plan = (struct plan){.kind = PLAN_END};
    if (query->role == ROLE_FIRST || text_equal(query->function.name, text_of("main")))
        return true;
    struct go_values depths = go_values_of(query->table, &query->function, query->function.sp_values);
    bool is_injected = query->role == ROLE_INJECTED;
    int32_t pushed_bytes = is_injected ? INJECTED_BYTES : 0;
    if (query->role == ROLE_CALLED_BY_C || !go_values_seek(&depths, query->elf_vaddr) || depths.value < -pushed_bytes ||
        depths.value >= MAX_FRAME_BYTES)
        return false;
    query->depth_bytes =
        query->role == ROLE_LEAVES || query->role == ROLE_GROWS ? 0 : depths.value; /* theirs is on g0 */
    query->end = MIN(query->end, depths.end);

    *plan = (struct plan){.kind = PLAN_ROW, .return_column = AARCH64_LR, .interrupts = is_injected};
    set_frame_address(plan, AARCH64_SP, query->depth_bytes + pushed_bytes);
    if (query->depth_bytes > 0 && !note_saved(query, pushed_bytes))
        return false;
    if (query->depth_bytes < 0) {
        plan->return_column = AARCH64_PC;
        set_rule(query, AARCH64_PC, CFI_IS, RESUME_ADDRESS, 0);
    } else if (is_injected) {
        separate_return_address(query, CFI_AT, CFI_BASE_CFA, -INJECTED_BYTES);
    } else if (text_equal(query->function.name, text_of("runtime.morestack_noctxt"))) {
        separate_return_address(query, CFI_IS, GROWING_LINK, 0);
        return true;
    } else if (query->role == ROLE_NEWSTACK) {
        end_at_preemption(query);
    }
    return query->role < ROLE_KEEPS_FP || plan_switch(query);
}
