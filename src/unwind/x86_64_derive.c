/*
 * Rows for code without call frame information, from the code itself.
 *
 * At a return, the stack pointer and the callee-saved registers are the caller's, so following the code from the
 * program counter to a return gives the row. A function that never returns is followed from its start instead.
 *
 * The danger in both is a call that does not return: what comes after it is unrelated code, often another function.
 * So a path crosses a direct call only if the callee is seen to have a way back. Whether it takes that way is mostly a
 * matter of trust, and the ABI's rule that the stack is aligned to 16 bytes at a call then shows up a path gone astray.
 */
#include "base/hash.h"
#include "object/go_table.h"
#include "unwind/imports.h"
#include "unwind/machine_code.h"
#include "unwind/x86_64_landmarks.h"
#include "unwind/x86_64_prologue.h"
#include "unwind/x86_64_trace.h"

enum {
    CALLEE_LEVELS = 6,     /* how deep to look for whether a callee returns */
    CALLEE_SLOTS = 4096,   /* how many answers to keep */
    AGREEMENT_STEPS = 192, /* how long to look for a second opinion */

    /* Instructions, callees' included. A row mostly takes a few hundred; hostile code cannot make all take the most. */
    ROW_STEPS = 1 << 16,
    MEAN_ROW_STEPS = 1 << 12,
    MAX_STEPS_OWED = 1 << 22,
    IMPORT_STEPS = 1 << 8, /* what looking up an import counts as */
};

enum callee_fate {
    CALLEE_NOT_SEEN_TO_RETURN,
    CALLEE_RETURNS, /* it calls nothing but the like, and a compiler that knows so need not align the stack for it */
    CALLEE_TRUSTED, /* it can return, or nothing is known of it */
};

struct code_reader {
    struct elf_file *file;
    uint64_t file_id;
    bool is_go; /* whose compiler keeps frame pointers, but does not align the stack */
    size_t steps_left, steps_owed;
    struct callee {
        uint64_t file_id, elf_vaddr;
        enum callee_fate fate;
    } callees[CALLEE_SLOTS];
    struct x86_trace traces[1 + CALLEE_LEVELS];
};

struct code_reader *code_reader_create(void)
{
    return calloc(1, sizeof(struct code_reader));
}

void code_reader_destroy(struct code_reader *reader)
{
    free(reader);
}

static bool next_instruction(struct code_reader *reader, struct x86_trace *trace)
{
    if (!reader->steps_left)
        return false;
    reader->steps_left--;
    return x86_trace_next(trace);
}

static bool is_slot_jump(const struct x86_instruction *instruction)
{
    return instruction->effect == X86_JUMP && instruction->route == X86_THROUGH_SLOT;
}

/* Lets the path past a call with this fate, or ends it. */
static void cross_call(const struct code_reader *reader, struct x86_trace *trace, enum callee_fate fate)
{
    struct cfi_rule sp = trace->path.registers[X86_RSP], *highest = &trace->path.aligned_sp;
    if (fate == CALLEE_NOT_SEEN_TO_RETURN)
        x86_trace_end_path(trace);
    if (fate != CALLEE_TRUSTED || sp.kind != CFI_IS || reader->is_go)
        return;
    if (x86_trace_is_from(*highest, sp.base) && ((int64_t)highest->offset - sp.offset) % 16)
        x86_trace_end_path(trace);
    if (highest->kind != CFI_IS || (highest->base == sp.base && highest->offset < sp.offset))
        *highest = sp;
}

static enum callee_fate fate_of(struct code_reader *reader, const struct x86_instruction *call, size_t level);

/* NOLINTNEXTLINE(misc-no-recursion): CALLEE_LEVELS deep */
static enum callee_fate study_callee(struct code_reader *reader, uint64_t start, size_t level)
{
    bool can_return = false, is_sure = true;
    struct x86_trace *trace = &reader->traces[level];
    x86_trace_begin(trace, reader->file, start);
    while ((is_sure || !can_return) && next_instruction(reader, trace)) {
        const struct x86_instruction *instruction = &trace->instruction;
        struct cfi_rule sp = trace->path.registers[X86_RSP];
        if (instruction->effect == X86_RETURN) {
            can_return |= x86_trace_equal(sp, x86_trace_initial(X86_RSP, 0));
        } else if (instruction->effect == X86_CALL) {
            enum callee_fate fate = fate_of(reader, instruction, level);
            is_sure &= fate == CALLEE_RETURNS;
            cross_call(reader, trace, fate);
        } else if (instruction->effect == X86_JUMP && instruction->route != X86_DIRECT) {
            /* A switch, or a tail call. longjmp ends in such a jump too, but with a stack pointer from elsewhere. */
            is_sure &= instruction->route == X86_COMPUTED && sp.offset < 0;
            can_return |= x86_trace_is_from(sp, X86_RSP) && fate_of(reader, instruction, level);
        }
    }
    if (trace->steps == TRACE_MAX_STEPS)
        return CALLEE_TRUSTED;
    return !can_return ? CALLEE_NOT_SEEN_TO_RETURN : is_sure ? CALLEE_RETURNS : CALLEE_TRUSTED;
}

/* `level` is that of the trace in which the call was met. NOLINTNEXTLINE(misc-no-recursion) */
static enum callee_fate fate_of(struct code_reader *reader, const struct x86_instruction *call, size_t level)
{
    if (call->route == X86_COMPUTED)
        return CALLEE_TRUSTED;
    struct callee *slot = &reader->callees[hash_pair(call->destination, reader->file_id) % CALLEE_SLOTS];
    if (slot->elf_vaddr == call->destination && slot->file_id == reader->file_id)
        return slot->fate;

    enum callee_fate fate;
    if (call->route == X86_THROUGH_SLOT) {
        reader->steps_left -= MIN(reader->steps_left, IMPORT_STEPS);
        fate = import_never_returns(reader->file, call->destination) ? CALLEE_NOT_SEEN_TO_RETURN : CALLEE_TRUSTED;
    } else if (level == CALLEE_LEVELS) {
        return CALLEE_TRUSTED;
    } else {
        fate = study_callee(reader, call->destination, level + 1);
    }
    if (reader->steps_left)
        *slot = (struct callee){reader->file_id, call->destination, fate};
    return fate;
}

/* Whether a frame with this address could have made a call with the stack pointer at `sp`. */
static bool is_aligned_for_call(struct cfi_rule cfa, struct cfi_rule sp)
{
    int64_t frame_bytes = (int64_t)cfa.offset - sp.offset;
    return sp.kind != CFI_IS || !x86_trace_is_from(cfa, sp.base) || (frame_bytes >= 16 && frame_bytes % 16 == 0);
}

/* The frame address if the current instruction leaves the function, else CFI_UNDEFINED. */
static struct cfi_rule frame_address_at_exit(const struct x86_trace *trace)
{
    const struct x86_instruction *instruction = &trace->instruction;
    struct cfi_rule sp = trace->path.registers[X86_RSP];
    if (is_slot_jump(instruction)) {
        /* The first entry of a procedure linkage table enters the loader with two more words on the stack. */
        struct x86_instruction push;
        uint64_t before = trace->path.at - 6;
        bool is_lazy = x86_decode(x86_code_at(trace->file, before), before, &push) && push.effect == X86_PUSH &&
                       push.route == X86_THROUGH_SLOT && push.destination + 8 == instruction->destination;
        return x86_trace_add(sp, is_lazy ? 24 : 8);
    }
    /* A computed jump is a switch, unless it comes straight after an epilogue. */
    bool is_tail_call =
        instruction->effect == X86_JUMP && instruction->route == X86_COMPUTED && trace->path.has_released_stack;
    return instruction->effect == X86_RETURN || is_tail_call ? x86_trace_add(sp, 8)
                                                             : (struct cfi_rule){.kind = CFI_UNDEFINED};
}

static void begin_row(struct cfi_row *row, struct cfi_rule cfa)
{
    *row = (struct cfi_row){.cfa = cfa};
    cfi_row_set(row, X86_RIP, (struct cfi_rule){.kind = CFI_AT, .base = CFI_BASE_CFA, .offset = X86_RETURN_ADDRESS_AT});
    for (unsigned number = X86_RAX; number <= X86_R15; number++)
        if (number != X86_RSP && !(X86_CALLEE_SAVED >> number & 1))
            cfi_row_set(row, number, (struct cfi_rule){.kind = CFI_UNDEFINED});
}

/* The rule for a register that is saved at `address`, which is in the same terms as `cfa`. */
static struct cfi_rule saved_at(struct cfi_rule address, struct cfi_rule cfa)
{
    struct cfi_rule rule = {.kind = CFI_AT, .base = CFI_BASE_CFA};
    if (x86_trace_is_from(cfa, address.base) && !__builtin_sub_overflow(address.offset, cfa.offset, &rule.offset))
        return rule;
    return (struct cfi_rule){.kind = CFI_AT, .base = address.base, .offset = address.offset};
}

static bool row_at_exit(const struct x86_trace *trace, struct cfi_row *row)
{
    struct cfi_rule cfa = frame_address_at_exit(trace);
    if (cfa.kind == CFI_UNDEFINED || (x86_trace_is_from(cfa, X86_RSP) && cfa.offset < 8) ||
        !is_aligned_for_call(cfa, trace->path.aligned_sp))
        return false;

    /*
     * Within a prologue, a push through the stack pointer and a load through the frame pointer can mean one slot, which
     * does not hold its value yet. A realigned frame keeps its own address that way, from r10 or r13.
     */
    uint32_t pushed = trace->path.pushed;
    if (cfa.kind == CFI_AT && pushed & (1U << X86_R10 | 1U << X86_R13))
        return false;

    begin_row(row, cfa);
    for (uint32_t left = X86_CALLEE_SAVED; left; left &= left - 1) {
        unsigned number = (unsigned)__builtin_ctz(left);
        struct cfi_rule value = trace->path.registers[number];
        if (value.kind == CFI_AT && value.base != X86_RSP && pushed >> number & 1)
            value = (struct cfi_rule){.kind = CFI_UNDEFINED};
        if (!x86_trace_equal(value, x86_trace_initial(number, 0)))
            cfi_row_set(row, number, value.kind == CFI_AT && !value.addend ? saved_at(value, cfa) : value);
    }
    return true;
}

/* Takes a second path's row into the first's. False if they put the caller in different places. */
static bool reconcile(struct cfi_row *row, const struct cfi_row *other)
{
    for (unsigned number = 0; number < X86_REGISTER_COUNT; number++)
        if (!x86_trace_equal(row->registers[number], other->registers[number]))
            cfi_row_set(row, number, (struct cfi_rule){.kind = CFI_UNDEFINED});
    return x86_trace_equal(row->cfa, other->cfa);
}

/* `call` is the one that will return to `elf_vaddr`, or NULL. */
static bool follow_to_return(struct code_reader *reader, uint64_t elf_vaddr, const struct x86_instruction *call,
                             struct cfi_row *ret)
{
    enum callee_fate fate = call ? fate_of(reader, call, 0) : CALLEE_RETURNS;
    if (fate == CALLEE_NOT_SEEN_TO_RETURN)
        return false;

    size_t found_at_step = 0;
    struct x86_trace *trace = &reader->traces[0];
    x86_trace_begin(trace, reader->file, elf_vaddr);
    while ((!found_at_step || trace->steps < found_at_step + AGREEMENT_STEPS) && next_instruction(reader, trace)) {
        struct cfi_row row;
        if (trace->steps == 1)
            cross_call(reader, trace, fate);
        if (trace->instruction.effect == X86_CALL)
            cross_call(reader, trace, fate_of(reader, &trace->instruction, 0));
        if (!row_at_exit(trace, &row))
            continue;
        if (found_at_step && !reconcile(ret, &row))
            return false;
        if (!found_at_step) {
            *ret = row;
            found_at_step = trace->steps;
        }
    }
    return found_at_step && !(trace->sp_varies && ret->cfa.base == X86_RSP);
}

/* Turns a path from the start of a function into the row at its end. */
static bool row_since_start(const struct trace_path *path, bool sp_varies, struct cfi_row *row)
{
    struct cfi_rule cfa = x86_trace_initial(X86_RSP, 8);
    bool has_frame_pointer = x86_trace_equal(path->registers[X86_RBP], x86_trace_initial(X86_RSP, -8));
    unsigned base = has_frame_pointer ? X86_RBP : X86_RSP;
    struct cfi_rule base_value = path->registers[base];
    if (!x86_trace_is_from(base_value, X86_RSP) || base_value.offset < INT32_MIN / 2 ||
        (sp_varies && !has_frame_pointer))
        return false;

    begin_row(row, x86_trace_initial(base, 8 - base_value.offset));
    for (uint32_t left = X86_CALLEE_SAVED; left; left &= left - 1) {
        unsigned number = (unsigned)__builtin_ctz(left);
        if (x86_trace_equal(path->registers[number], x86_trace_initial(number, 0)))
            continue;
        struct cfi_rule rule = {.kind = CFI_UNDEFINED};
        for (const struct trace_store *store = path->stores; store < path->stores + path->store_count; store++)
            if (x86_trace_equal(store->value, x86_trace_initial(number, 0)) &&
                x86_trace_is_from(store->address, X86_RSP))
                rule = saved_at(store->address, cfa);
        cfi_row_set(row, number, rule);
    }
    return true;
}

enum start_verdict {
    NO_START,
    START_ELSEWHERE,                    /* a function starts there, but no path from it was seen to lead here */
    START_ELSEWHERE_WITH_FRAME_POINTER, /* the same, but it keeps one, and it has a switch or code further on */
    START_FOUND,
};

/*
 * Tries `start` as the start of the function. Code in the middle of one gives itself away: it pops what it did not
 * push, or it makes calls with the stack 8 bytes out of line.
 */
static enum start_verdict follow_from_start(struct code_reader *reader, uint64_t start, uint64_t elf_vaddr,
                                            bool is_exact, struct cfi_row *ret)
{
    bool has_called = false, has_arrived = false, keeps_frame_pointer = true, may_reach = false;
    struct trace_path arrival;
    struct x86_trace *trace = &reader->traces[0];
    for (x86_trace_begin(trace, reader->file, start); next_instruction(reader, trace);) {
        const struct x86_instruction *instruction = &trace->instruction;
        struct cfi_rule sp = trace->path.registers[X86_RSP];
        bool is_call = instruction->effect == X86_CALL, is_known = x86_trace_is_from(sp, X86_RSP);
        if (is_known && (sp.offset > 0 || (instruction->effect == X86_RETURN && sp.offset)))
            return NO_START;
        if (is_exact ? trace->path.at == elf_vaddr : is_call && trace->path.at + instruction->length == elf_vaddr + 1) {
            has_arrived = true;
            arrival = trace->path;
        }
        may_reach |= trace->path.at - elf_vaddr < LANDMARK_REACH_BYTES ||
                     (instruction->effect == X86_JUMP && instruction->route == X86_COMPUTED);
        if (!is_call)
            continue;

        bool has_frame_pointer = x86_trace_equal(trace->path.registers[X86_RBP], x86_trace_initial(X86_RSP, -8));
        if (is_known ? !is_aligned_for_call(x86_trace_initial(X86_RSP, 8), sp) : !has_frame_pointer)
            return NO_START;
        has_called = true;
        keeps_frame_pointer &= has_frame_pointer;
        cross_call(reader, trace, fate_of(reader, &trace->instruction, 0));
    }
    if (!has_called || !reader->steps_left)
        return NO_START;
    if (has_arrived)
        return row_since_start(&arrival, trace->sp_varies, ret) ? START_FOUND : START_ELSEWHERE;
    return keeps_frame_pointer && may_reach ? START_ELSEWHERE_WITH_FRAME_POINTER : START_ELSEWHERE;
}

/* The nearest start that holds up decides. */
static enum start_verdict search_for_start(struct code_reader *reader, const struct x86_landmarks *landmarks,
                                           uint64_t elf_vaddr, bool is_exact, struct cfi_row *ret)
{
    enum start_verdict verdict = NO_START;
    for (size_t i = 0; i < landmarks->start_count && verdict == NO_START; i++)
        verdict = follow_from_start(reader, landmarks->starts[i], elf_vaddr, is_exact, ret);
    return verdict;
}

/* For code from which no return could be reached. */
static enum plan_kind look_back(struct code_reader *reader, uint64_t elf_vaddr, bool is_exact, struct cfi_row *ret)
{
    struct x86_landmarks landmarks;
    x86_find_landmarks(reader->file, elf_vaddr, &landmarks);
    if (is_exact && landmarks.branch && follow_to_return(reader, landmarks.branch, NULL, ret) &&
        x86_trace_is_from(ret->cfa, X86_RSP))
        return PLAN_ROW;

    enum start_verdict verdict = reader->is_go ? START_ELSEWHERE_WITH_FRAME_POINTER
                                               : search_for_start(reader, &landmarks, elf_vaddr, is_exact, ret);
    if (verdict == START_FOUND)
        return PLAN_ROW;
    /* An interrupted instruction may be in a prologue, or in a function that calls nothing and so has no frame. */
    return verdict == START_ELSEWHERE_WITH_FRAME_POINTER && !is_exact ? PLAN_FRAME_POINTER : PLAN_NONE;
}

void code_reader_open(struct code_reader *reader, struct elf_file *file, uint64_t file_id)
{
    if (reader->file_id != file_id)
        reader->is_go = go_built(file);
    reader->file = file;
    reader->file_id = file_id;
}

void code_reader_plan(struct code_reader *reader, uint64_t elf_vaddr, bool is_exact, struct plan *ret)
{
    struct x86_instruction call;
    if (!is_exact && !x86_call_before(reader->file, elf_vaddr + 1, &call)) {
        *ret = (struct plan){.kind = PLAN_NONE};
        return;
    }

    reader->steps_owed -= MIN(reader->steps_owed, MEAN_ROW_STEPS);
    size_t steps = reader->steps_left = MIN(ROW_STEPS, MAX_STEPS_OWED - reader->steps_owed);
    *ret = (struct plan){.kind = PLAN_ROW, .return_column = X86_RIP, .is_derived = true};
    if (!follow_to_return(reader, is_exact ? elf_vaddr : elf_vaddr + 1, is_exact ? NULL : &call, &ret->row))
        ret->kind = look_back(reader, elf_vaddr, is_exact, &ret->row);
    reader->steps_owed += steps - reader->steps_left;
}

bool code_reader_base_distance(struct code_reader *reader, const struct cfi_fde *fde, uint64_t elf_vaddr, bool is_exact,
                               struct cfi_rule cfa, int32_t *ret)
{
    struct trace_path arrival;
    if (cfa.kind != CFI_IS || cfa.base >= X86_REGISTER_COUNT ||
        !x86_follow_prologue(&reader->traces[0], reader->file, fde, elf_vaddr, is_exact, &arrival))
        return false;
    /* The code must agree with the CFI on where the register points. */
    struct cfi_rule base = arrival.registers[cfa.base], sp = arrival.registers[X86_RSP];
    return x86_trace_equal(x86_trace_add(base, cfa.offset), x86_trace_initial(X86_RSP, 8)) &&
           x86_trace_is_from(sp, X86_RSP) && !__builtin_sub_overflow(base.offset, sp.offset, ret) && *ret >= 0 &&
           *ret < INT32_MAX;
}
