/*
 * Follows the code to a return, with each register's value in terms of those at the start. A call loses the link
 * register, so a path that runs on into the next function, past a call that never returns, comes to nothing by itself.
 */
#include "unwind/aarch64_derive.h"

#include "base/hash.h"
#include "unwind/aarch64_decode.h"

enum {
    WORD = AARCH64_INSTRUCTION_BYTES,
    MAX_STEPS = 2048,
    MAX_WAITING = 32,
    MAX_SLOTS = 32,
    MAX_RETURNS = 3,
    MAX_FRAME_BYTES = 1 << 30,
    PROLOGUE_REACH_BYTES = 8 << 10,
    LAG_BYTES = 24 * WORD,
    CALL_CLOBBERS = ((1 << AARCH64_X19) - 1) | 1 << AARCH64_LR,
};

#define PLT_PUSH UINT32_C(0xa9bf7bf0) /* stp x16, x30, [sp, #-16]! */

/* A value is a rule: CFI_IS, CFI_AT or CFI_UNDEFINED. A constant counts from AARCH64_NO_REGISTER. */
static const struct cfi_rule unknown = {.kind = CFI_UNDEFINED};

struct path {
    uint64_t at;
    uint32_t call_count, slot_count;
    bool has_saved_link; /* the one that it started with, so it started before the prologue */
    bool has_just_popped;
    struct cfi_rule registers[AARCH64_NO_REGISTER + 1];
    struct slot {
        struct cfi_rule address, value;
    } slots[MAX_SLOTS]; /* what the path itself has saved */
};

struct search {
    const struct aarch64_code *code;
    uint64_t start, goal; /* without a goal, it looks for returns */
    size_t step_count, waiting_count, found_count;
    bool is_certain, has_conflict, is_before_prologue;
    struct plan *plan;
    struct path waiting[MAX_WAITING];
    struct visit {
        uint32_t key;
        int32_t sp; /* INT32_MIN unless it is certain */
    } visits[2 * MAX_STEPS];
};

static struct cfi_rule value_of(uint8_t base, int32_t offset)
{
    return (struct cfi_rule){.kind = CFI_IS, .base = base, .offset = offset};
}

static bool is_same(struct cfi_rule a, struct cfi_rule b)
{
    return !memcmp(&a, &b, sizeof(a));
}

static bool is_from(struct cfi_rule value, uint8_t base)
{
    return value.kind == CFI_IS && value.base == base;
}

static struct cfi_rule plus(struct cfi_rule value, int64_t amount)
{
    int64_t sum = value.offset + amount;
    if (value.kind == CFI_IS && sum > -MAX_FRAME_BYTES && sum < MAX_FRAME_BYTES)
        return value_of(value.base, (int32_t)sum);
    return amount ? unknown : value;
}

static struct slot *find_slot(struct path *path, struct cfi_rule address)
{
    for (struct slot *slot = path->slots; slot < path->slots + path->slot_count; slot++)
        if (is_same(slot->address, address))
            return slot;
    return NULL;
}

static struct cfi_rule load(struct path *path, struct cfi_rule address)
{
    if (!is_from(address, AARCH64_SP) && !is_from(address, AARCH64_FP))
        return unknown;
    const struct slot *slot = find_slot(path, address);
    return slot ? slot->value : (struct cfi_rule){.kind = CFI_AT, .base = address.base, .offset = address.offset};
}

/* Only what may be the saving of a register matters. False if there has been too much of that. */
static bool store(struct path *path, struct cfi_rule address, uint8_t source)
{
    struct cfi_rule value = path->registers[source];
    struct slot *slot = find_slot(path, address);
    bool is_a_callers = value.kind == CFI_AT || is_same(value, value_of(source, 0));
    bool matters = source >= AARCH64_X19 && source <= AARCH64_LR && (is_a_callers || source >= AARCH64_FP);
    if (!slot && matters && (is_from(address, AARCH64_SP) || is_from(address, AARCH64_FP))) {
        if (path->slot_count == MAX_SLOTS)
            return false;
        slot = &path->slots[path->slot_count++];
    }
    if (slot)
        *slot = (struct slot){address, value};
    path->has_saved_link |= source == AARCH64_LR && is_same(value, value_of(AARCH64_LR, 0));
    return true;
}

static void clobber(struct path *path, uint32_t which)
{
    for (; which; which &= which - 1)
        path->registers[__builtin_ctz(which)] = unknown;
}

static bool pops(const struct aarch64_instruction *instruction)
{
    return instruction->written >> AARCH64_SP & 1 &&
           (instruction->advance > 0 || (instruction->effect == AARCH64_ADDRESS && instruction->offset > 0));
}

static bool execute(struct path *path, const struct aarch64_instruction *instruction)
{
    struct cfi_rule *registers = path->registers, base = registers[instruction->base];
    struct cfi_rule first = registers[instruction->first], second = registers[instruction->second];
    struct cfi_rule address = plus(base, instruction->offset), next_address = plus(address, sizeof(uint64_t));
    if (instruction->effect == AARCH64_STORE &&
        (!store(path, address, instruction->first) ||
         (instruction->second != AARCH64_NO_REGISTER && !store(path, next_address, instruction->second))))
        return false;

    if (instruction->written >> AARCH64_SP & 1)
        path->has_just_popped = pops(instruction);
    clobber(path, instruction->written);
    if (instruction->effect == AARCH64_ADDRESS) {
        registers[instruction->first] = address;
    } else if (instruction->effect == AARCH64_CONSTANT) {
        registers[instruction->first] = value_of(AARCH64_NO_REGISTER, instruction->offset);
    } else if (instruction->effect == AARCH64_INSERT && is_from(first, AARCH64_NO_REGISTER) && first.offset >= 0) {
        registers[instruction->first] = value_of(AARCH64_NO_REGISTER, (first.offset & 0xffff) | instruction->offset);
    } else if (instruction->effect == AARCH64_ADD && is_from(second, AARCH64_NO_REGISTER)) {
        registers[instruction->first] = plus(base, (int64_t)second.offset * instruction->offset);
    } else if (instruction->effect == AARCH64_LOAD) {
        registers[instruction->first] = load(path, address);
        registers[instruction->second] = load(path, next_address);
    }
    if (instruction->advance)
        registers[instruction->base] = plus(base, instruction->advance);
    registers[AARCH64_NO_REGISTER] = unknown;
    return true;
}

static struct plan plan_with_frame_address(struct cfi_rule cfa)
{
    return (struct plan){.kind = PLAN_ROW, .return_column = AARCH64_LR, .is_derived = true, .row.cfa = cfa};
}

static void set_rule(struct cfi_row *row, uint8_t number, struct cfi_rule value)
{
    if (value.kind == CFI_AT && value.base == row->cfa.base)
        value = (struct cfi_rule){.kind = CFI_AT, .base = CFI_BASE_CFA, .offset = value.offset - row->cfa.offset};
    if (!is_same(value, value_of(number, 0)))
        cfi_row_set(row, number, is_from(value, AARCH64_NO_REGISTER) ? unknown : value);
}

/* The path returns to `target`. Its registers are then the caller's. */
static struct plan plan_at_return(struct path *path, struct cfi_rule target)
{
    struct cfi_rule sp = path->registers[AARCH64_SP], fp = value_of(AARCH64_FP, 0);
    bool is_held = target.kind == CFI_IS && !target.offset && target.base < AARCH64_SP;
    if (target.kind == CFI_AT && sp.kind != CFI_IS && is_same(target, load(path, plus(fp, sizeof(uint64_t)))) &&
        is_same(path->registers[AARCH64_FP], load(path, fp)))
        return (struct plan){.kind = PLAN_FRAME_POINTER}; /* it also pops its arguments, as V8's code does */
    if ((!is_held && target.kind != CFI_AT) || sp.kind != CFI_IS || sp.base == AARCH64_NO_REGISTER || sp.offset < 0 ||
        (path->has_saved_link && !is_held) ||
        (target.kind == CFI_AT && target.base == sp.base && target.offset >= sp.offset))
        return (struct plan){.kind = PLAN_NONE};
    struct plan plan = plan_with_frame_address(sp);
    for (int number = AARCH64_X19; number < AARCH64_LR; number++)
        set_rule(&plan.row, number, path->registers[number]);
    set_rule(&plan.row, AARCH64_LR, target);
    return plan;
}

/* The path has come from its function's start. The frame pointer is preferred, since alloca() may lie on another. */
static struct plan plan_at_goal(const struct path *path)
{
    uint8_t base = is_from(path->registers[AARCH64_FP], AARCH64_SP) ? AARCH64_FP : AARCH64_SP;
    struct cfi_rule value = path->registers[base];
    if (!is_from(value, AARCH64_SP) || value.offset >= 0)
        return (struct plan){.kind = PLAN_NONE};
    struct plan plan = plan_with_frame_address(value_of(base, -value.offset));
    for (int number = AARCH64_X19; number <= AARCH64_LR; number++) {
        struct cfi_rule rule = is_same(path->registers[number], value_of(number, 0)) ? value_of(number, 0) : unknown;
        for (uint32_t i = path->slot_count; i-- > 0;)
            if (is_same(path->slots[i].value, value_of(number, 0)) && is_from(path->slots[i].address, AARCH64_SP))
                rule = (struct cfi_rule){.kind = CFI_AT, .base = CFI_BASE_CFA, .offset = path->slots[i].address.offset};
        set_rule(&plan.row, number, rule);
    }
    return plan.row.registers[AARCH64_LR].kind == CFI_AT ? plan : (struct plan){.kind = PLAN_NONE};
}

/* A path without calls is one that the processor could take. Any others must agree. */
static void add_finding(struct search *search, const struct path *path, struct plan found)
{
    struct plan *plan = search->plan;
    if (found.kind == PLAN_NONE)
        return;
    if (!search->found_count++)
        *plan = found;
    struct cfi_rule link = plan->row.registers[AARCH64_LR], other_link = found.row.registers[AARCH64_LR];
    search->has_conflict |= found.kind != plan->kind || !is_same(found.row.cfa, plan->row.cfa) ||
                            (link.kind == other_link.kind && !is_same(link, other_link));
    search->is_certain = !path->call_count || search->goal;
}

/* A jump through a register leaves the function if its frame has just been popped, or if it is a linker's stub. */
static void end_at_indirect_jump(struct search *search, struct path *path, uint8_t through)
{
    struct cfi_rule link = path->registers[AARCH64_LR], *sp = &path->registers[AARCH64_SP];
    struct aarch64_instruction last = aarch64_decode(search->code->word_at(search->code->context, path->at - WORD));
    bool is_popped = path->has_just_popped || pops(&last);
    bool is_stub = (through == 16 || through == 17) && is_same(link, value_of(AARCH64_LR, 0));
    if (is_stub && search->code->word_at(search->code->context, path->at - 4 * (uint64_t)WORD) == PLT_PUSH)
        *sp = plus(*sp, 2 * sizeof(uint64_t)); /* on the way to the loader's resolver */
    if (is_popped || is_stub)
        add_finding(search, path, plan_at_return(path, link));
}

/* False if a path has been here. A loop that moves the stack pointer, to probe a large frame, cannot be followed. */
static bool visit(struct search *search, const struct path *path)
{
    struct cfi_rule sp = path->registers[AARCH64_SP];
    struct visit here = {(uint32_t)(path->at - search->start) + 1,
                         is_from(sp, AARCH64_SP) && !path->call_count ? sp.offset : INT32_MIN};
    for (size_t i = hash_pair(here.key, 0);; i++) {
        struct visit *earlier = &search->visits[i % ARRAY_SIZE(search->visits)];
        if (!earlier->key) {
            *earlier = here;
            return true;
        }
        if (earlier->key == here.key) {
            search->has_conflict |= here.sp != earlier->sp && here.sp != INT32_MIN && earlier->sp != INT32_MIN;
            return false;
        }
    }
}

static void put_aside(struct search *search, const struct path *path, uint64_t at)
{
    if (search->waiting_count < MAX_WAITING) {
        search->waiting[search->waiting_count] = *path;
        search->waiting[search->waiting_count++].at = at;
    }
}

static void follow(struct search *search, struct path *path)
{
    while (search->step_count++ < MAX_STEPS && visit(search, path)) {
        if (path->at == search->goal)
            return add_finding(search, path, plan_at_goal(path));
        struct aarch64_instruction instruction = aarch64_decode(search->code->word_at(search->code->context, path->at));
        struct aarch64_branch branch = instruction.branch;
        if (branch.flow == AARCH64_TRAP || !execute(path, &instruction))
            return;
        if (branch.flow == AARCH64_RETURN || (branch.flow == AARCH64_JUMP && !branch.is_direct)) {
            if (!search->goal && branch.flow == AARCH64_RETURN)
                add_finding(search, path, plan_at_return(path, path->registers[branch.through]));
            else if (!search->goal)
                end_at_indirect_jump(search, path, branch.through);
            return;
        }
        search->is_before_prologue |= path->has_saved_link && !path->call_count;
        path->has_just_popped &= branch.flow == AARCH64_GOES_ON;
        if (branch.flow == AARCH64_BRANCH)
            put_aside(search, path, path->at + (uint64_t)branch.distance);
        path->at += branch.flow == AARCH64_JUMP ? (uint64_t)branch.distance : WORD;
        if (branch.flow == AARCH64_CALL) {
            clobber(path, CALL_CLOBBERS);
            path->call_count++;
            if (search->waiting_count < MAX_WAITING)
                return put_aside(search, path, path->at);
        }
    }
}

/* Takes the paths with the fewest calls first. False if they disagree, or find a prologue still to come. */
static bool run_search(const struct aarch64_code *code, uint64_t start, bool follows_call, uint64_t goal,
                       struct plan *ret)
{
    struct search search;
    memset(&search, 0, offsetof(struct search, waiting));
    memset(search.visits, 0, sizeof(search.visits));
    search.code = code;
    search.start = start;
    search.goal = goal;
    search.plan = ret;

    struct path path = {.call_count = follows_call, .registers[AARCH64_NO_REGISTER] = unknown};
    for (int number = 0; number < AARCH64_NO_REGISTER; number++)
        path.registers[number] = value_of(number, 0);
    clobber(&path, follows_call ? CALL_CLOBBERS : 0);
    put_aside(&search, &path, start);
    while (search.waiting_count && !search.is_certain && search.found_count < MAX_RETURNS) {
        size_t best = 0;
        for (size_t i = 1; i < search.waiting_count; i++)
            best = search.waiting[i].call_count <= search.waiting[best].call_count ? i : best;
        path = search.waiting[best];
        search.waiting[best] = search.waiting[--search.waiting_count];
        follow(&search, &path);
    }
    if (!search.found_count || search.has_conflict)
        *ret = (struct plan){.kind = PLAN_NONE};
    return !search.has_conflict && !search.is_before_prologue;
}

/* The start of the straight code around the last saving of the link register before `address`, or 0. */
static uint64_t find_prologue(const struct aarch64_code *code, uint64_t address)
{
    bool has_saved = false;
    for (uint64_t at = address; address - at < PROLOGUE_REACH_BYTES; at -= WORD) {
        struct aarch64_instruction before = aarch64_decode(code->word_at(code->context, at - WORD));
        if (has_saved && before.branch.flow != AARCH64_GOES_ON)
            return at;
        has_saved |= before.effect == AARCH64_STORE && before.base == AARCH64_SP &&
                     (before.first == AARCH64_LR || before.second == AARCH64_LR);
    }
    return 0;
}

void aarch64_derive_plan(const struct aarch64_code *code, uint64_t address, bool is_exact, struct plan *ret)
{
    uint64_t here = address - address % WORD;
    if (!run_search(code, is_exact ? here : here + WORD, !is_exact, 0, ret) || ret->kind != PLAN_NONE)
        return;
    uint64_t prologue = find_prologue(code, here);
    if (prologue)
        run_search(code, prologue, false, here, ret);
}

static uint32_t file_word_at(void *file, uint64_t elf_vaddr)
{
    return aarch64_word_at(file, elf_vaddr);
}

void aarch64_derive_file_plan(const struct elf_file *file, uint64_t elf_vaddr, bool is_exact, struct plan *ret)
{
    aarch64_derive_plan(&(struct aarch64_code){file_word_at, (void *)file}, elf_vaddr, is_exact, ret);
}

uint64_t aarch64_check_row(const struct elf_file *file, const struct cfi_rows *rows, uint64_t elf_vaddr, uint64_t limit,
                           bool *lags_ret)
{
    struct cfi_rule cfa = rows->row.cfa;
    uint64_t here = elf_vaddr - elf_vaddr % WORD, lag_end = 0;
    uint64_t at = here - MIN(here - MIN(here, rows->start), (uint64_t)LAG_BYTES) / WORD * WORD;
    struct elf_section bytes;
    *lags_ret = false;
    if (cfa.kind != CFI_IS || (cfa.base != AARCH64_SP && cfa.base != AARCH64_FP) ||
        !elf_file_bytes_at(file, at, &bytes))
        return limit;
    for (struct cursor code = cursor_of(bytes.bytes, bytes.size); at < limit && cursor_left(&code); at += WORD) {
        uint32_t word = cursor_u32(&code);
        struct aarch64_instruction instruction = aarch64_decode(word);
        /* glibc's assembly starts with a landing pad, and only then says how it was entered. */
        bool is_pad = at == rows->fde.start && rows->end == at + WORD && (word == AARCH64_NOP || word == AARCH64_BTI_C);
        bool lags = is_pad || (at < lag_end && instruction.branch.flow != AARCH64_CALL);
        if (at > here && lags != *lags_ret)
            return at;
        *lags_ret = at >= here && lags;
        if (instruction.branch.flow != AARCH64_GOES_ON)
            lag_end = 0;
        else if (instruction.written >> cfa.base & 1)
            lag_end = at + WORD + LAG_BYTES;
    }
    return limit;
}
