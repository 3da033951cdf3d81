/*
 * Rows for code without call frame information, from the code itself.
 *
 * At a return, the stack pointer and the callee-saved registers are the caller's, so following the code from the
 * program counter to a return gives the row. A function that never returns is followed from its start instead.
 *
 * The danger in both is a call that does not return: what comes after it is unrelated code, often another function.
 * So a path crosses a direct call only if the callee is seen to return. Other calls have to be taken on trust, and the
 * ABI's rule that the stack is aligned to 16 bytes at a call then shows up most paths that have gone astray.
 */
#include "base/hash.h"
#include "unwind/imports.h"
#include "unwind/machine_code.h"
#include "unwind/x86_64_trace.h"

enum {
    CALLEE_LEVELS = 4,     /* how deep to look for whether a callee returns */
    CALLEE_SLOTS = 4096,   /* how many answers to keep */
    ROW_STEPS = 1 << 15,   /* instructions for one row, callees included */
    AGREEMENT_STEPS = 192, /* how long to look for a second opinion */
    START_REACH_BYTES = 4096,
    MAX_STARTS = 32,
};

enum callee_fate {
    CALLEE_NOT_SEEN_TO_RETURN,
    CALLEE_RETURNS,
    CALLEE_TRUSTED,
};

struct code_reader {
    struct elf_file *file;
    bool is_go; /* whose compiler keeps frame pointers, but does not align the stack */
    size_t steps_left;
    struct {
        uint64_t elf_vaddr;
        enum callee_fate fate;
    } callees[CALLEE_SLOTS];
    struct trace traces[1 + CALLEE_LEVELS];
};

struct code_reader *code_reader_create(struct elf_file *file)
{
    struct code_reader *reader = calloc(1, sizeof(*reader));
    if (reader) {
        reader->file = file;
        reader->is_go = code_is_go(file);
    }
    return reader;
}

void code_reader_destroy(struct code_reader *reader)
{
    free(reader);
}

static bool next_instruction(struct code_reader *reader, struct trace *trace)
{
    if (!reader->steps_left)
        return false;
    reader->steps_left--;
    return trace_next(trace);
}

static bool is_slot_jump(const struct x86_instruction *instruction)
{
    return instruction->effect == X86_JUMP && instruction->route == X86_THROUGH_SLOT;
}

static enum callee_fate fate_of(struct code_reader *reader, const struct x86_instruction *call, size_t level);

/* NOLINTNEXTLINE(misc-no-recursion): CALLEE_LEVELS deep */
static enum callee_fate study_callee(struct code_reader *reader, uint64_t start, size_t level)
{
    enum callee_fate fate = CALLEE_NOT_SEEN_TO_RETURN;
    struct trace *trace = &reader->traces[level];
    for (trace_begin(trace, reader->file, start); next_instruction(reader, trace);) {
        const struct x86_instruction *instruction = &trace->instruction;
        struct cfi_rule sp = trace->path.registers[X86_RSP];
        if (instruction->effect == X86_RETURN && trace_equal(sp, trace_initial(X86_RSP, 0)))
            return CALLEE_RETURNS;
        if (instruction->effect == X86_CALL && !fate_of(reader, instruction, level))
            trace_end_path(trace);
        /* A tail call, or a switch. longjmp ends in such a jump too, but with a stack pointer from elsewhere. */
        if (instruction->effect == X86_JUMP && instruction->route != X86_DIRECT && trace_is_from(sp, X86_RSP) &&
            fate_of(reader, instruction, level))
            fate = CALLEE_TRUSTED;
    }
    return trace->steps == TRACE_MAX_STEPS ? CALLEE_TRUSTED : fate;
}

/* `level` is that of the trace in which the call was met. NOLINTNEXTLINE(misc-no-recursion) */
static enum callee_fate fate_of(struct code_reader *reader, const struct x86_instruction *call, size_t level)
{
    if (call->route == X86_COMPUTED)
        return CALLEE_TRUSTED;
    __auto_type slot = &reader->callees[hash_pair(call->destination, 0) % CALLEE_SLOTS];
    if (slot->elf_vaddr == call->destination)
        return slot->fate;

    enum callee_fate fate;
    if (call->route == X86_THROUGH_SLOT) {
        reader->steps_left -= MIN(reader->steps_left, ROW_STEPS / 256);
        fate = import_never_returns(reader->file, call->destination) ? CALLEE_NOT_SEEN_TO_RETURN : CALLEE_TRUSTED;
    } else if (level == CALLEE_LEVELS) {
        return CALLEE_TRUSTED;
    } else {
        fate = study_callee(reader, call->destination, level + 1);
    }
    if (reader->steps_left) {
        slot->elf_vaddr = call->destination;
        slot->fate = fate;
    }
    return fate;
}

static bool opens_frame(const struct x86_instruction *instruction)
{
    return instruction->effect == X86_PUSH ||
           (instruction->effect == X86_ADDRESS && instruction->target == X86_RSP && instruction->offset < 0);
}

/*
 * A callee that can return may be told not to, and then its call can be the last of a function. What follows it is
 * padding or a prologue.
 */
static enum callee_fate fate_of_call(struct code_reader *reader, const struct x86_instruction *call, uint64_t end)
{
    enum callee_fate fate = fate_of(reader, call, 0);
    struct x86_instruction next;
    if (fate == CALLEE_RETURNS &&
        (!x86_decode(x86_code_at(reader->file, end), end, &next) || next.effect == X86_PADDING || opens_frame(&next)))
        return CALLEE_TRUSTED;
    return fate;
}

/* Lets the path past the current instruction, a call, or ends it. */
static void meet_call(struct code_reader *reader, struct trace *trace)
{
    enum callee_fate fate = fate_of_call(reader, &trace->instruction, trace->path.at + trace->instruction.length);
    if (fate == CALLEE_NOT_SEEN_TO_RETURN)
        trace_end_path(trace);
    else if (fate == CALLEE_TRUSTED)
        trace->path.doubtful_sp = trace->path.registers[X86_RSP];
}

/* Whether a frame with this address could have made a call with the stack pointer at `sp`. */
static bool is_aligned_for_call(struct cfi_rule cfa, struct cfi_rule sp)
{
    int64_t frame_bytes = (int64_t)cfa.offset - sp.offset;
    return sp.kind != CFI_IS || !trace_is_from(cfa, sp.base) || (frame_bytes >= 16 && frame_bytes % 16 == 0);
}

/* The frame address if the current instruction leaves the function, else CFI_UNDEFINED. */
static struct cfi_rule frame_address_at_exit(const struct trace *trace)
{
    const struct x86_instruction *instruction = &trace->instruction;
    struct cfi_rule sp = trace->path.registers[X86_RSP];
    if (is_slot_jump(instruction)) {
        /* The first entry of a procedure linkage table enters the loader with two more words on the stack. */
        struct x86_instruction push;
        uint64_t before = trace->path.at - 6;
        bool is_lazy = x86_decode(x86_code_at(trace->file, before), before, &push) && push.effect == X86_PUSH &&
                       push.route == X86_THROUGH_SLOT && push.destination + 8 == instruction->destination;
        return trace_add(sp, is_lazy ? 24 : 8);
    }
    /* A computed jump is a switch, unless it comes straight after an epilogue. */
    bool is_tail_call =
        instruction->effect == X86_JUMP && instruction->route == X86_COMPUTED && trace->path.has_released_stack;
    return instruction->effect == X86_RETURN || is_tail_call ? trace_add(sp, 8)
                                                             : (struct cfi_rule){.kind = CFI_UNDEFINED};
}

static void begin_row(struct cfi_row *row, struct cfi_rule cfa)
{
    *row = (struct cfi_row){.cfa = cfa};
    cfi_row_set(row, X86_RIP, (struct cfi_rule){.kind = CFI_AT, .base = CFI_BASE_CFA, .offset = RETURN_ADDRESS_AT});
    for (unsigned number = X86_RAX; number <= X86_R15; number++)
        if (number != X86_RSP && !(X86_CALLEE_SAVED >> number & 1))
            cfi_row_set(row, number, (struct cfi_rule){.kind = CFI_UNDEFINED});
}

/* The rule for a register that is saved at `address`, which is in the same terms as `cfa`. */
static struct cfi_rule saved_at(struct cfi_rule address, struct cfi_rule cfa)
{
    struct cfi_rule rule = {.kind = CFI_AT, .base = CFI_BASE_CFA};
    if (trace_is_from(cfa, address.base) && !__builtin_sub_overflow(address.offset, cfa.offset, &rule.offset))
        return rule;
    return (struct cfi_rule){.kind = CFI_AT, .base = address.base, .offset = address.offset};
}

static bool row_at_exit(const struct code_reader *reader, const struct trace *trace, struct cfi_row *row)
{
    struct cfi_rule cfa = frame_address_at_exit(trace);
    if (cfa.kind == CFI_UNDEFINED || (trace_is_from(cfa, X86_RSP) && cfa.offset < 8) ||
        (!reader->is_go && !is_aligned_for_call(cfa, trace->path.doubtful_sp)))
        return false;

    begin_row(row, cfa);
    for (uint32_t left = X86_CALLEE_SAVED; left; left &= left - 1) {
        unsigned number = (unsigned)__builtin_ctz(left);
        struct cfi_rule value = trace->path.registers[number];
        if (!trace_equal(value, trace_initial(number, 0)))
            cfi_row_set(row, number, value.kind == CFI_AT && !value.addend ? saved_at(value, cfa) : value);
    }
    return true;
}

/* Takes a second path's row into the first's. False if they put the caller in different places. */
static bool reconcile(struct cfi_row *row, const struct cfi_row *other)
{
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        if (!trace_equal(row->registers[number], other->registers[number]))
            cfi_row_set(row, number, (struct cfi_rule){.kind = CFI_UNDEFINED});
    return trace_equal(row->cfa, other->cfa);
}

/* `call` is the one that will return to `elf_vaddr`, or NULL. */
static bool follow_to_return(struct code_reader *reader, uint64_t elf_vaddr, const struct x86_instruction *call,
                             struct cfi_row *ret)
{
    enum callee_fate fate = call ? fate_of_call(reader, call, elf_vaddr) : CALLEE_RETURNS;
    if (fate == CALLEE_NOT_SEEN_TO_RETURN)
        return false;

    size_t found_at_step = 0;
    struct trace *trace = &reader->traces[0];
    trace_begin(trace, reader->file, elf_vaddr);
    while ((!found_at_step || trace->steps < found_at_step + AGREEMENT_STEPS) && next_instruction(reader, trace)) {
        struct cfi_row row;
        if (trace->steps == 1 && fate == CALLEE_TRUSTED)
            trace->path.doubtful_sp = trace->path.registers[X86_RSP];
        if (trace->instruction.effect == X86_CALL)
            meet_call(reader, trace);
        if (!row_at_exit(reader, trace, &row))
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
    struct cfi_rule cfa = trace_initial(X86_RSP, 8);
    bool has_frame_pointer = trace_equal(path->registers[X86_RBP], trace_initial(X86_RSP, -8));
    unsigned base = has_frame_pointer ? X86_RBP : X86_RSP;
    struct cfi_rule base_value = path->registers[base];
    if (!trace_is_from(base_value, X86_RSP) || base_value.offset < INT32_MIN / 2 || (sp_varies && !has_frame_pointer))
        return false;

    begin_row(row, trace_initial(base, 8 - base_value.offset));
    for (uint32_t left = X86_CALLEE_SAVED; left; left &= left - 1) {
        unsigned number = (unsigned)__builtin_ctz(left);
        if (trace_equal(path->registers[number], trace_initial(number, 0)))
            continue;
        struct cfi_rule rule = {.kind = CFI_UNDEFINED};
        for (const struct trace_store *store = path->stores; store < path->stores + path->store_count; store++)
            if (trace_equal(store->value, trace_initial(number, 0)) && trace_is_from(store->address, X86_RSP))
                rule = saved_at(store->address, cfa);
        cfi_row_set(row, number, rule);
    }
    return true;
}

enum start_verdict {
    NO_START,
    START_ELSEWHERE, /* a function starts there, but no path from it was seen to lead here */
    START_ELSEWHERE_WITH_FRAME_POINTER,
    START_FOUND,
};

/*
 * Tries `start` as the start of the function. Code in the middle of one gives itself away: it pops what it did not
 * push, or it makes calls with the stack 8 bytes out of line.
 */
static enum start_verdict follow_from_start(struct code_reader *reader, uint64_t start, uint64_t elf_vaddr,
                                            bool is_exact, struct cfi_row *ret)
{
    bool has_called = false, has_arrived = false, keeps_frame_pointer = true;
    struct trace_path arrival;
    struct trace *trace = &reader->traces[0];
    for (trace_begin(trace, reader->file, start); next_instruction(reader, trace);) {
        const struct x86_instruction *instruction = &trace->instruction;
        struct cfi_rule sp = trace->path.registers[X86_RSP];
        bool is_call = instruction->effect == X86_CALL, is_known = trace_is_from(sp, X86_RSP);
        if (is_known && (sp.offset > 0 || (instruction->effect == X86_RETURN && sp.offset)))
            return NO_START;
        if (is_exact ? trace->path.at == elf_vaddr : is_call && trace->path.at + instruction->length == elf_vaddr + 1) {
            has_arrived = true;
            arrival = trace->path;
        }
        if (!is_call)
            continue;

        bool has_frame_pointer = trace_equal(trace->path.registers[X86_RBP], trace_initial(X86_RSP, -8));
        if (is_known ? !is_aligned_for_call(trace_initial(X86_RSP, 8), sp) : !has_frame_pointer)
            return NO_START;
        has_called = true;
        keeps_frame_pointer &= has_frame_pointer;
        meet_call(reader, trace);
    }
    if (!has_called || !reader->steps_left)
        return NO_START;
    if (has_arrived)
        return row_since_start(&arrival, trace->sp_varies, ret) ? START_FOUND : START_ELSEWHERE;
    return keeps_frame_pointer ? START_ELSEWHERE_WITH_FRAME_POINTER : START_ELSEWHERE;
}

/*
 * Lists in a ring the places up to `elf_vaddr` that the code before them may not run into, and returns how many there
 * were. Decoding starts blind, but falls into step within a few instructions.
 */
static size_t list_starts(const struct elf_file *file, uint64_t elf_vaddr, uint64_t starts[MAX_STARTS])
{
    uint64_t at = elf_vaddr - MIN(elf_vaddr, START_REACH_BYTES);
    for (uint64_t step = START_REACH_BYTES / 2; step && !elf_file_is_code(file, at); step /= 2)
        at += step;

    size_t count = 0;
    enum x86_effect previous = X86_TRAP;
    struct cursor code = x86_code_at(file, at);
    while (at <= elf_vaddr && cursor_left(&code)) {
        struct x86_instruction instruction;
        if (!x86_decode(code, at, &instruction))
            instruction = (struct x86_instruction){.effect = X86_TRAP, .length = 1};
        bool is_after_end = previous == X86_RETURN || previous == X86_JUMP || previous == X86_TRAP;
        bool is_filler = instruction.effect == X86_PADDING || instruction.effect == X86_TRAP;
        if (!is_filler &&
            (is_after_end || previous == X86_PADDING || (previous == X86_CALL && opens_frame(&instruction))))
            starts[count++ % MAX_STARTS] = at;
        previous = instruction.effect;
        at += instruction.length;
        cursor_bytes(&code, instruction.length);
    }
    return count;
}

/* The nearest start that holds up decides. */
static enum start_verdict search_for_start(struct code_reader *reader, uint64_t elf_vaddr, bool is_exact,
                                           struct cfi_row *ret)
{
    uint64_t starts[MAX_STARTS];
    size_t count = list_starts(reader->file, elf_vaddr, starts);
    enum start_verdict verdict = NO_START;
    for (size_t i = 1; i <= MIN(count, MAX_STARTS) && verdict == NO_START; i++)
        verdict = follow_from_start(reader, starts[(count - i) % MAX_STARTS], elf_vaddr, is_exact, ret);
    return verdict;
}

void code_reader_plan(struct code_reader *reader, uint64_t elf_vaddr, bool is_exact, struct plan *ret)
{
    *ret = (struct plan){.kind = PLAN_ROW, .return_column = X86_RIP, .is_derived = true};
    struct x86_instruction call;
    if (!is_exact && !x86_call_before(reader->file, elf_vaddr + 1, &call)) {
        *ret = (struct plan){.kind = PLAN_NONE};
        return;
    }

    reader->steps_left = ROW_STEPS;
    if (follow_to_return(reader, is_exact ? elf_vaddr : elf_vaddr + 1, is_exact ? NULL : &call, &ret->row))
        return;
    reader->steps_left = ROW_STEPS;
    enum start_verdict verdict =
        reader->is_go ? START_ELSEWHERE_WITH_FRAME_POINTER : search_for_start(reader, elf_vaddr, is_exact, &ret->row);
    /* An interrupted instruction may be in a prologue, or in a function that calls nothing and so has no frame. */
    if (verdict != START_FOUND)
        ret->kind = verdict == START_ELSEWHERE_WITH_FRAME_POINTER && !is_exact ? PLAN_FRAME_POINTER : PLAN_NONE;
}
