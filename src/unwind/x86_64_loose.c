/*
 * Follows the code until it shows its hand. Taking a frame down shows that there is one. Returning or making a frame
 * shows that there is none, and where the return address is: V8 often holds it in a register while it moves arguments.
 */
#include "unwind/x86_64_loose.h"

#include "unwind/x86_64_trace.h"

enum {
    MAX_STEPS = 256,
    MAX_BRANCHES = 16,
    MAX_STORES = 16,
    WORD_BYTES = 8,
    LOST_SP = INT32_MIN / 2, /* stands for a stack pointer that has moved by an unknown amount */
};

static const struct cfi_rule unknown = {.kind = CFI_UNDEFINED};

/* Values are in terms of the registers at the start, as in "unwind/x86_64_trace.h". */
struct path {
    uint64_t at;
    int32_t sp; /* from its value at the start */
    struct cfi_rule registers[X86_REGISTER_COUNT];
    struct {
        int64_t place; /* likewise */
        struct cfi_rule value;
    } stores[MAX_STORES]; /* a ring */
    size_t store_count;
    bool has_called;
    bool has_added; /* by the last instruction, as before a jump through a table */
};

enum finding {
    GOES_ON,
    SHOWS_NOTHING,
    HAS_FRAME,
    HAS_NO_FRAME, /* the return address is at the path's stack pointer */
};

struct search {
    const struct loose_code *code;
    struct path branches[MAX_BRANCHES];
    size_t branch_count;
    uint64_t seen[MAX_STEPS];
    size_t step_count;
};

static bool is_sp_lost(const struct path *path)
{
    return path->sp < LOST_SP / 2;
}

/* The word at `offset` from the stack pointer. */
static struct cfi_rule load(const struct path *path, int32_t offset)
{
    int64_t place = (int64_t)path->sp + offset;
    for (size_t i = path->store_count; i > 0 && path->store_count - i < MAX_STORES; i--)
        if (path->stores[(i - 1) % MAX_STORES].place == place)
            return path->stores[(i - 1) % MAX_STORES].value;
    if (place < 0 || place > -LOST_SP / 2 || path->store_count > MAX_STORES)
        return unknown;
    return (struct cfi_rule){.kind = CFI_AT, .base = X86_RSP, .offset = (int32_t)place};
}

static void store(struct path *path, int32_t offset, struct cfi_rule value)
{
    size_t slot = path->store_count++ % MAX_STORES;
    path->stores[slot].place = (int64_t)path->sp + offset;
    path->stores[slot].value = value;
}

static void move_sp(struct path *path, int64_t bytes)
{
    int64_t moved = path->sp + bytes;
    path->sp = moved > -LOST_SP / 2 || moved < LOST_SP * INT64_C(3) / 2 ? LOST_SP : (int32_t)moved;
}

static void push(struct path *path, struct cfi_rule value)
{
    move_sp(path, -WORD_BYTES);
    store(path, 0, value);
}

static void set_register(struct path *path, unsigned number, struct cfi_rule value)
{
    if (number == X86_RSP) {
        path->sp = LOST_SP;
        path->store_count = 0;
    } else if (number < X86_NO_REGISTER) {
        path->registers[number] = value;
    }
}

static void clobber(struct path *path, uint32_t registers)
{
    for (; registers; registers &= registers - 1)
        set_register(path, (unsigned)__builtin_ctz(registers), unknown);
}

static bool has_first_fp(const struct path *path)
{
    return x86_trace_equal(path->registers[X86_RBP], x86_trace_initial(X86_RBP, 0));
}

static struct cfi_rule pop(struct path *path)
{
    struct cfi_rule value = load(path, 0);
    move_sp(path, WORD_BYTES);
    return value;
}

static enum finding take_address(struct path *path, const struct x86_instruction *instruction)
{
    if (instruction->target == X86_RSP && instruction->base == X86_RBP)
        return has_first_fp(path) ? HAS_FRAME : SHOWS_NOTHING;
    if (instruction->target == X86_RBP && instruction->base == X86_RSP && !instruction->offset) {
        path->registers[X86_RBP] = pop(path);
        return path->has_called ? SHOWS_NOTHING : HAS_NO_FRAME; /* a call that does not return ends a function */
    }
    if (instruction->target == X86_RSP && instruction->base == X86_RSP)
        move_sp(path, instruction->offset);
    else
        set_register(path, instruction->target, instruction->offset ? unknown : path->registers[instruction->base]);
    return GOES_ON;
}

/* V8's baseline code has a built-in make its frame: mov ebx, FRAME_SIZE; movabs r12, BYTECODE; call. */
static bool calls_for_frame(const struct loose_code *code, uint64_t call_address)
{
    static const uint8_t movabs_r12[] = {0x49, 0xbc}, clear_ebx[] = {0x33, 0xdb}, move_to_ebx = 0xbb;
    struct cursor before = code->at(code->context, call_address - 15);
    const uint8_t *bytes = cursor_bytes(&before, 7);
    return bytes && !memcmp(bytes + 5, movabs_r12, 2) && (bytes[0] == move_to_ebx || !memcmp(bytes + 3, clear_ebx, 2));
}

static enum finding take_turn(struct search *search, struct path *path, const struct x86_instruction *instruction)
{
    switch (instruction->effect) {
    case X86_CALL:
        if (search->code->is_v8_builtin)
            return has_first_fp(path) ? HAS_FRAME : SHOWS_NOTHING;
        if (!path->has_called && calls_for_frame(search->code, path->at - instruction->length))
            return HAS_NO_FRAME;
        path->has_called = true;
        return GOES_ON;
    case X86_BRANCH:
        if (search->branch_count < MAX_BRANCHES) {
            search->branches[search->branch_count] = *path;
            search->branches[search->branch_count++].at = instruction->destination;
        }
        return GOES_ON;
    case X86_JUMP:
        path->at = instruction->destination;
        if (instruction->route == X86_DIRECT)
            return GOES_ON;
        /* Between built-ins it is a tail call. Generated code may as well leave its epilogue to another. */
        return search->code->is_v8_builtin && !path->has_added ? HAS_NO_FRAME : SHOWS_NOTHING;
    case X86_RETURN:
        return HAS_NO_FRAME;
    default:
        return SHOWS_NOTHING;
    }
}

static enum finding take(struct search *search, struct path *path, const struct x86_instruction *instruction)
{
    bool moves = instruction->effect == X86_LOAD || instruction->effect == X86_STORE;
    bool unlinks = instruction->effect == X86_LOAD && instruction->target == X86_RBP; /* before a tail call */
    if (moves && instruction->base == X86_RBP && (unlinks || !search->code->is_v8_builtin) && has_first_fp(path))
        return HAS_FRAME;
    switch (instruction->effect) {
    case X86_PUSH:
        push(path,
             instruction->base == X86_RSP ? load(path, instruction->offset) : path->registers[instruction->source]);
        return GOES_ON;
    case X86_POP:
        set_register(path, instruction->target, pop(path));
        return GOES_ON;
    case X86_LEAVE:
        return has_first_fp(path) ? HAS_FRAME : SHOWS_NOTHING;
    case X86_ADDRESS:
        return take_address(path, instruction);
    case X86_LOAD:
        set_register(path, instruction->target,
                     instruction->base == X86_RSP ? load(path, instruction->offset) : unknown);
        return GOES_ON;
    case X86_STORE:
        if (instruction->base == X86_RSP)
            store(path, instruction->offset, path->registers[instruction->source]);
        return GOES_ON;
    default:
        if (instruction->effect >= X86_CALL)
            return take_turn(search, path, instruction);
        clobber(path, instruction->clobbered);
        return GOES_ON;
    }
}

static bool visit(struct search *search, uint64_t address)
{
    for (size_t i = 0; i < search->step_count; i++)
        if (search->seen[i] == address)
            return false;
    if (search->step_count == MAX_STEPS)
        return false;
    search->seen[search->step_count++] = address;
    return true;
}

static enum finding follow(struct search *search, struct path *path)
{
    enum finding finding = GOES_ON;
    while (finding == GOES_ON) {
        struct x86_instruction instruction;
        if (!visit(search, path->at) ||
            !x86_decode(search->code->at(search->code->context, path->at), path->at, &instruction))
            return SHOWS_NOTHING;
        path->at += instruction.length;
        finding = take(search, path, &instruction);
        path->has_added = instruction.effect == X86_ADD;
    }
    return finding;
}

static struct cfi_rule from_cfa(struct cfi_rule value, int32_t cfa_offset)
{
    if (value.kind != CFI_AT)
        return value;
    return (struct cfi_rule){.kind = CFI_AT, .base = CFI_BASE_CFA, .offset = value.offset - cfa_offset};
}

static bool plan_at_exit(const struct path *path, struct plan *ret)
{
    struct cfi_rule return_address = load(path, 0);
    if (return_address.kind == CFI_UNDEFINED || return_address.base == X86_RBP)
        return false;

    /* With the return address in a register, only the frame pointer can lead out of the caller. */
    int32_t cfa_offset = return_address.kind == CFI_AT ? return_address.offset + WORD_BYTES : 0;
    *ret = (struct plan){.kind = PLAN_ROW,
                         .return_column = X86_RIP,
                         .is_derived = true,
                         .row.cfa = x86_trace_initial(X86_RSP, cfa_offset)};
    cfi_row_set(&ret->row, X86_RIP, from_cfa(return_address, cfa_offset));
    for (unsigned number = X86_RAX; number <= X86_R15; number++) {
        struct cfi_rule value = X86_CALLEE_SAVED >> number & 1 ? path->registers[number] : unknown;
        if (number != X86_RSP && !x86_trace_equal(value, x86_trace_initial(number, 0)))
            cfi_row_set(&ret->row, number, value.kind == CFI_AT ? from_cfa(value, cfa_offset) : unknown);
    }
    return true;
}

void loose_code_plan(const struct loose_code *code, uint64_t address, struct plan *ret)
{
    struct search search;
    search.code = code;
    search.step_count = 0;
    search.branch_count = 1;
    search.branches[0] = (struct path){.at = address};
    for (unsigned number = 0; number < X86_REGISTER_COUNT; number++) {
        bool is_followed = number != X86_RSP && number != X86_NO_REGISTER;
        search.branches[0].registers[number] = is_followed ? x86_trace_initial(number, 0) : unknown;
    }

    /* What lies beyond a call is weaker evidence, since the callee may take its arguments off the stack. */
    *ret = (struct plan){.kind = PLAN_NONE};
    for (size_t i = 0; i < search.branch_count; i++) {
        struct path *path = &search.branches[i];
        enum finding finding = follow(&search, path);
        if (finding == HAS_FRAME) {
            *ret = (struct plan){.kind = PLAN_FRAME_POINTER};
            return;
        }
        bool is_weak = path->has_called;
        if (finding == HAS_NO_FRAME && !(is_weak && is_sp_lost(path)) && plan_at_exit(path, ret) && !is_weak)
            return;
        if (is_weak && ret->kind == PLAN_NONE)
            ret->kind = PLAN_FRAME_POINTER;
    }
}
