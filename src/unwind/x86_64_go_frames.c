/*
 * Go's table gives the depth of the stack at each instruction. It does not say where the frame pointer is saved, and
 * it is wrong wherever the runtime's assembly loads the stack pointer. Both are read from the instructions.
 */
#include "unwind/go_query.h"
#include "unwind/x86_64_decode.h"

enum {
    WORD_BYTES = 8,
    SAVED_FP_AT = -16, /* from the canonical frame address */
    PUSH_RBP = 0x55,
    MAX_PROLOGUE_INSTRUCTIONS = 16,
    SAVED_FOR_C = 1 << X86_RBP | 1 << X86_RBX | 1 << X86_R12 | 1 << X86_R13 | 1 << X86_R14 | 1 << X86_R15,
};

/* A pass over a function's instructions. */
struct scan {
    uint64_t next;
    struct x86_instruction instruction; /* that ends at `next` */
    int32_t depth_bytes;                /* before it */
    struct go_values depths;
};

static struct scan scan_from_start(const struct query *query)
{
    const struct go_function *function = &query->function;
    return (struct scan){.next = function->start, .depths = go_values_of(query->table, function, function->sp_values)};
}

static bool is_sane_depth(int32_t bytes)
{
    return bytes >= -WORD_BYTES && bytes < MAX_FRAME_BYTES;
}

static bool scan_next(const struct query *query, struct scan *scan)
{
    if (!go_values_seek(&scan->depths, scan->next) || !is_sane_depth(scan->depths.value) ||
        !x86_decode(x86_code_at(query->table->file, scan->next), scan->next, &scan->instruction))
        return false;
    scan->depth_bytes = scan->depths.value;
    scan->next += scan->instruction.length;
    return true;
}

static void note_saved(struct query *query, unsigned number, int64_t at)
{
    bool is_in_frame = at <= SAVED_FP_AT && -at <= query->depth_bytes + WORD_BYTES;
    if (is_in_frame && query->plan->row.registers[number].kind == CFI_UNCHANGED)
        cfi_row_set(&query->plan->row, number,
                    (struct cfi_rule){.kind = CFI_AT, .base = CFI_BASE_CFA, .offset = (int32_t)at});
}

/* A frame starts with a push of the frame pointer or, before Go 1.21, with room into whose top that is stored. */
static void find_saved_registers(struct query *query)
{
    struct scan scan = scan_from_start(query);
    if (query->depth_bytes <= 0 || !go_values_seek(&scan.depths, scan.next))
        return;
    scan.next = scan.depths.end;
    struct cursor last_byte = x86_code_at(query->table->file, scan.next - 1);
    if (go_values_seek(&scan.depths, scan.next) && scan.depths.value == WORD_BYTES && cursor_u8(&last_byte) == PUSH_RBP)
        note_saved(query, X86_RBP, SAVED_FP_AT);

    bool is_for_c = query->role == ROLE_CALLED_BY_C;
    uint32_t wanted = is_for_c ? SAVED_FOR_C : 1U << X86_RBP;
    const struct x86_instruction *store = &scan.instruction;
    for (int i = 0; i < (is_for_c ? MAX_PROLOGUE_INSTRUCTIONS : 1) && scan_next(query, &scan); i++) {
        if (store->effect >= X86_CALL)
            break;
        if (store->effect == X86_STORE && store->base == X86_RSP && wanted >> store->source & 1 &&
            has_passed(query, scan.next))
            note_saved(query, store->source, (int64_t)store->offset - scan.depth_bytes - WORD_BYTES);
    }
}

static void set_frame_address(struct plan *plan, uint8_t base, int32_t offset)
{
    plan->row.cfa = (struct cfi_rule){.kind = CFI_IS, .base = base, .offset = offset};
    plan->changes_stack = base != X86_RSP;
}

/* Around vfork, the return address waits in a register, where the child cannot write over it. */
static bool plan_popped_return(struct query *query)
{
    struct scan scan = scan_from_start(query);
    while (scan.next - query->function.start < MAX_SWITCH_BYTES && scan_next(query, &scan)) {
        if (scan.instruction.effect == X86_POP && !scan.depth_bytes) {
            cfi_row_set(&query->plan->row, X86_RIP, (struct cfi_rule){.kind = CFI_IS, .base = scan.instruction.target});
            return true;
        }
    }
    return false;
}

/* Where newstack preempts its goroutine, the thread goes on to others, which are not its callers. */
static void end_at_preemption(struct query *query)
{
    struct scan scan = scan_from_start(query);
    uint64_t limit = MIN(query->end, query->function.start + MAX_NEWSTACK_BYTES);
    while (scan.next < limit && scan_next(query, &scan)) {
        const struct x86_instruction *call = &scan.instruction;
        if (scan.next <= query->elf_vaddr || call->effect != X86_CALL || call->route != X86_DIRECT ||
            !go_is_scheduler(query->table, call->destination))
            continue;
        if (has_passed(query, scan.next - 1)) {
            *query->plan = (struct plan){.kind = PLAN_END};
            query->end = scan.next;
        }
        return;
    }
}

/* What the instructions before an address have done. Each of the runtime's switches reads straight from the top. */
struct history {
    unsigned sp_writes;    /* that the table does not know of */
    bool is_away;          /* the last of those was not a move from a register, which is how a call of C comes back */
    int32_t fp_below_cfa;  /* 0 until the frame pointer is set */
    bool is_fp_restored;   /* on the way to a return */
    int32_t depth_note_at; /* -1, or where a call of C has stored its depth, which is the last thing it stores */
    int32_t last_store_at;
    bool has_cloned;
};

static bool writes(const struct x86_instruction *instruction, unsigned number)
{
    enum x86_effect effect = instruction->effect;
    bool has_target = effect == X86_POP || effect == X86_ADDRESS || effect == X86_LOAD;
    return (has_target && instruction->target == number) || instruction->clobbered >> number & 1;
}

static bool is_system_call(const struct query *query, const struct scan *scan)
{
    struct cursor code = x86_code_at(query->table->file, scan->next - scan->instruction.length);
    return cursor_u16(&code) == 0x050f;
}

static void add_to_history(const struct query *query, struct scan *scan, struct history *history)
{
    const struct x86_instruction *instruction = &scan->instruction;
    bool is_in_table = go_values_seek(&scan->depths, scan->next) && scan->depths.value != scan->depth_bytes;
    if (writes(instruction, X86_RSP) && !is_in_table) {
        history->sp_writes++;
        history->is_away = instruction->effect != X86_ADDRESS || instruction->base == X86_RSP;
        history->depth_note_at = -1;
    } else if (instruction->effect == X86_ADDRESS && instruction->target == X86_RBP && instruction->base == X86_RSP) {
        history->fp_below_cfa = scan->depth_bytes + WORD_BYTES - (int16_t)instruction->offset;
    } else if (writes(instruction, X86_RBP)) {
        history->is_fp_restored = true;
    } else if (instruction->effect == X86_RETURN || instruction->effect == X86_JUMP) {
        history->is_fp_restored = false;
    } else if (instruction->effect == X86_CALL && history->is_away) {
        history->depth_note_at = history->last_store_at;
    } else if (instruction->effect == X86_STORE && instruction->base == X86_RSP) {
        history->last_store_at = instruction->offset;
    }
    history->has_cloned |= is_system_call(query, scan);
}

static void plan_go_step(struct query *query, enum rule_kind kind, int32_t offset)
{
    struct plan *plan = query->plan;
    bool has_saved_fp = plan->row.registers[X86_RBP].kind == CFI_AT;
    int32_t frame_bytes = kind == RULE_GO_GROWS ? 0 : query->depth_bytes + WORD_BYTES;
    plan->kind = frame_bytes <= UINT8_MAX ? PLAN_GO : PLAN_NONE;
    plan->go_rule = (struct rule){.kind = kind,
                                  .offset = offset,
                                  .addend = (uint8_t)frame_bytes,
                                  .fp_at = has_saved_fp ? SAVED_FP_AT : RULE_UNCHANGED};
}

/* False if nothing leads back. */
static bool plan_from_history(struct query *query, const struct history *history)
{
    struct plan *plan = query->plan;
    enum role role = query->role;
    plan->is_after_clone = role == ROLE_CLONES && history->has_cloned;
    if (!history->sp_writes || (role == ROLE_SYSTEM_STACK && history->sp_writes > 1) ||
        (role == ROLE_CALLS_C && !history->is_away))
        return true;

    if (role == ROLE_LEAVES || role == ROLE_CLONES)
        *plan = (struct plan){.kind = PLAN_END};
    else if (role == ROLE_GROWS)
        plan_go_step(query, RULE_GO_GROWS, 0);
    else if (role == ROLE_CALLS_C && history->depth_note_at >= 0)
        plan_go_step(query, RULE_GO_CALLS_C, history->depth_note_at);
    else if (role == ROLE_CALLS_C)
        set_frame_address(plan, X86_RDX, query->depth_bytes + WORD_BYTES); /* until the depth is noted */
    else if (role == ROLE_SYSTEM_STACK && !history->fp_below_cfa)
        plan_go_step(query, RULE_GO_SYSTEM, 0); /* it has a frame only from Go 1.21 on */
    else if (!history->fp_below_cfa)
        return false;
    else if (query->depth_bytes && !history->is_fp_restored)
        set_frame_address(plan, X86_RBP, history->fp_below_cfa);
    return true;
}

static bool plan_switch(struct query *query)
{
    if (!go_switch_is_known(query))
        return false;
    struct history history = {.depth_note_at = -1};
    for (struct scan scan = scan_from_start(query); scan_next(query, &scan);) {
        bool has_run = has_passed(query, scan.next);
        if (has_run || scan.instruction.effect == X86_CALL) /* a frame is at its call until that returns */
            add_to_history(query, &scan, &history);
        if (!has_run)
            return plan_from_history(query, &history);
    }
    return false;
}

bool x86_go_plan(struct query *query)
{
    struct plan *plan = query->plan;
    *plan = (struct plan){.kind = PLAN_END};
    if (query->role == ROLE_FIRST)
        return true;
    struct go_values depths = go_values_of(query->table, &query->function, query->function.sp_values);
    if (!go_values_seek(&depths, query->elf_vaddr) || !is_sane_depth(depths.value))
        return false;
    query->depth_bytes = depths.value;
    query->end = MIN(query->end, depths.end);

    *plan = (struct plan){.kind = PLAN_ROW, .return_column = X86_RIP, .interrupts = query->role == ROLE_INJECTED};
    set_frame_address(plan, X86_RSP, query->depth_bytes + WORD_BYTES);
    cfi_row_set(&plan->row, X86_RIP,
                (struct cfi_rule){.kind = CFI_AT, .base = CFI_BASE_CFA, .offset = X86_RETURN_ADDRESS_AT});
    if (query->depth_bytes < 0)
        return plan_popped_return(query);
    find_saved_registers(query);
    if (query->role == ROLE_NEWSTACK)
        end_at_preemption(query);
    return query->role < ROLE_KEEPS_FP || plan_switch(query);
}
