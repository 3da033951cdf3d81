#include "unwind/walk.h"

#include "abi/go_step.h"
#include "base/hash.h"
#include "unwind/frame_state.h"
#include "unwind/generated.h"
#include "unwind/machine_code.h"

enum {
    CACHE_SETS = 2048,
    CACHE_WAYS = 4,
    MAX_ARGUMENTS = 1 << 19,
};

struct cache_key {
    uint64_t module_id;
    uint64_t frame; /* as in "abi/frame.h", but with an ELF virtual address */
};

struct walker {
    struct cache_key keys[CACHE_SETS][CACHE_WAYS];
    struct plan plans[CACHE_SETS * CACHE_WAYS]; /* filled from the start, so that a short run touches few pages */
    uint16_t places[CACHE_SETS][CACHE_WAYS];    /* in `plans` */
    size_t plan_count, miss_count;
    struct code_reader *code_reader;
    struct plan generated; /* for the frame at hand */
};

struct error *walker_create(struct walker **ret)
{
    AUTO_FREE struct walker *walker = calloc(1, sizeof(*walker));
    TRY_ALLOC(walker);
    TRY_ALLOC(walker->code_reader = code_reader_create());
    *ret = TAKE(walker);
    return NULL;
}

void walker_destroy(struct walker *walker)
{
    if (walker)
        code_reader_destroy(walker->code_reader);
    free(walker);
}

static void sort_out_registers(struct plan *plan)
{
    for (uint64_t left = plan->row.changed; left; left &= left - 1) {
        unsigned number = (unsigned)__builtin_ctzll(left);
        struct cfi_rule rule = plan->row.registers[number];
        plan->plainly_saved |= (uint64_t)(rule.kind == CFI_AT && rule.base == CFI_BASE_CFA) << number;
        plan->lost |= (uint64_t)(rule.kind == CFI_UNDEFINED) << number;
    }
}

static struct plan *find_plan(struct walker *walker, struct code code, bool is_exact)
{
    struct cache_key key = {unwind_module_id(code.module), code.elf_vaddr | (is_exact ? FRAME_EXACT : 0)};
    size_t set = hash_pair(key.module_id, key.frame) % CACHE_SETS, way;
    struct cache_key *keys = walker->keys[set];
    for (way = 0; way < CACHE_WAYS && keys[way].module_id; way++)
        if (keys[way].frame == key.frame && keys[way].module_id == key.module_id)
            return &walker->plans[walker->places[set][way]];

    if (way < CACHE_WAYS)
        walker->places[set][way] = (uint16_t)walker->plan_count++;
    else /* Interrupted instructions scatter while return addresses recur, so the former keep to one way. */
        way = is_exact ? CACHE_WAYS - 1 : walker->miss_count++ % CACHE_WAYS;
    keys[way] = key;
    struct plan *plan = &walker->plans[walker->places[set][way]];
    unwind_module_plan(code.module, walker->code_reader, code.elf_vaddr, is_exact, plan);
    sort_out_registers(plan);
    plan->base_above_sp = 0;
    plan->isa = unwind_module_isa(code.module);
    return plan;
}

/* The value of a CFI_IS rule or the address of a CFI_AT rule, expression or not. `cfa` is NULL for the CFA's own. */
static inline enum truncation locate(const struct frame_state *state, const struct cfi_row *row, struct cfi_rule rule,
                                     const uint64_t *cfa, uint64_t *ret)
{
    if (rule.kind == CFI_IS_EXPRESSION || rule.kind == CFI_AT_EXPRESSION)
        return frame_evaluate(state, cfi_row_expression(row, rule), cfa, ret);
    if (rule.kind != CFI_IS && rule.kind != CFI_AT)
        return cfa ? TRUNCATION_REGISTER_LOST : TRUNCATION_BAD_UNWIND_INFO;

    uint64_t base = cfa ? *cfa : 0;
    enum truncation failure = rule.base == CFI_BASE_CFA ? TRUNCATION_NONE : frame_register(state, rule.base, &base);
    *ret = base + (uint64_t)rule.offset;
    return failure;
}

static inline bool is_in_memory(struct cfi_rule rule)
{
    return rule.kind == CFI_AT || rule.kind == CFI_AT_EXPRESSION;
}

static inline enum truncation evaluate(const struct frame_state *state, const struct cfi_row *row, struct cfi_rule rule,
                                       const uint64_t *cfa, uint64_t *ret)
{
    enum truncation failure = locate(state, row, rule, cfa, ret);
    if (failure || !is_in_memory(rule))
        return failure;
    failure = frame_read(state, *ret, sizeof(*ret), ret);
    *ret += (uint64_t)rule.addend;
    return failure;
}

/* Compilers do not say when an epilogue has put a register back, so its rule outlives the slot at `address`. */
static bool is_restored(const struct frame_state *state, const struct cfi_row *row, struct cfi_rule rule, uint64_t cfa,
                        uint64_t address)
{
    uint64_t sp = state->words[ISA_SP(state->isa)], word;
    if (rule.kind != CFI_AT)
        return false;
    /* In a realigned frame, the rules count from a frame pointer that is the caller's once it has been popped. */
    if (rule.base == ISA_FP(state->isa) && row->cfa.base != ISA_FP(state->isa))
        return address < sp || address >= cfa;
    /* A slot that the stack pointer never covered is in use in the red zone. A popped one is as good, if copied. */
    return address < sp && cfa - address <= (uint64_t)row->deepest_bytes &&
           frame_read(state, address, sizeof(word), &word);
}

/* Gives the registers in `which` the values that they have in the caller. */
static void restore_registers(struct frame_state *state, const struct cfi_row *row, uint64_t which, uint64_t cfa,
                              bool is_exact)
{
    /* A rule may refer to another register, so none changes until all are worked out. */
    uint64_t words[MAX_REGISTERS];
    uint64_t in_hand = 0, on_stack = 0;
    for (uint64_t left = which; left; left &= left - 1) {
        unsigned number = (unsigned)__builtin_ctzll(left);
        struct cfi_rule rule = row->registers[number];
        if (!is_in_memory(rule) || rule.addend)
            in_hand |= (uint64_t)!evaluate(state, row, rule, &cfa, &words[number]) << number;
        else if (locate(state, row, rule, &cfa, &words[number]))
            continue;
        else if (is_exact && is_restored(state, row, rule, cfa, words[number]))
            which &= ~REGISTER_BIT(number);
        else
            on_stack |= REGISTER_BIT(number);
    }
    for (uint64_t left = in_hand | on_stack; left; left &= left - 1)
        state->words[__builtin_ctzll(left)] = words[__builtin_ctzll(left)];
    state->in_hand = (state->in_hand & ~which) | in_hand;
    state->on_stack = (state->on_stack & ~which) | on_stack;
}

/* The same, for nearly every frame but the innermost. */
static void restore_plainly(struct frame_state *state, const struct plan *plan, uint64_t which, uint64_t cfa)
{
    uint64_t saved = which & plan->plainly_saved;
    for (uint64_t left = saved; left; left &= left - 1)
        state->words[__builtin_ctzll(left)] = cfa + (uint64_t)plan->row.registers[__builtin_ctzll(left)].offset;
    state->in_hand &= ~which;
    state->on_stack = (state->on_stack & ~which) | saved;
}

ABI_INLINE enum truncation step_by_row_on(enum isa isa, struct frame_state *state, const struct plan *plan,
                                          bool is_exact)
{
    const struct cfi_row *row = &plan->row;
    struct cfi_rule return_rule = row->registers[plan->return_column], sp_rule = row->registers[ISA_SP(isa)];
    if (return_rule.kind == CFI_UNCHANGED) {
        if (plan->return_column == ISA_PC(isa))
            return TRUNCATION_BAD_UNWIND_INFO;
        return_rule = (struct cfi_rule){.kind = CFI_IS, .base = plan->return_column};
    }

    uint64_t cfa, sp, pc;
    enum truncation failure = evaluate(state, row, row->cfa, NULL, &cfa);
    if (failure)
        return failure;
    sp = cfa;
    bool has_sp_rule = sp_rule.kind != CFI_UNCHANGED && sp_rule.kind != CFI_UNDEFINED;
    if (has_sp_rule && (failure = evaluate(state, row, sp_rule, &cfa, &sp)))
        return failure;

    /* A signal, longjmp or setcontext may change stacks, and vfork has popped its return address into a register. */
    bool may_go_anywhere = plan->is_signal || plan->changes_stack || (is_exact && has_sp_rule);
    bool may_stay = (is_exact || isa == ISA_AARCH64) && !is_in_memory(return_rule);
    if (!may_go_anywhere && (sp < state->words[ISA_SP(isa)] || (sp == state->words[ISA_SP(isa)] && !may_stay)))
        return TRUNCATION_BAD_STACK;
    if ((failure = evaluate(state, row, return_rule, &cfa, &pc)))
        return failure;

    uint64_t which = row->changed & ~(REGISTER_BIT(ISA_SP(isa)) | REGISTER_BIT(ISA_PC(isa)));
    if (is_exact || which & ~(plan->plainly_saved | plan->lost))
        restore_registers(state, row, which, cfa, is_exact && !plan->is_signal);
    else
        restore_plainly(state, plan, which, cfa);
    state->words[ISA_SP(isa)] = sp;
    state->words[ISA_PC(isa)] = pc;
    /* A call overwrites the link register. Only a frame that was interrupted has a return address apart from it. */
    if (isa == ISA_AARCH64 && plan->return_column != AARCH64_PC) {
        uint64_t spent = REGISTER_BIT(AARCH64_LR) | REGISTER_BIT(plan->return_column);
        state->in_hand &= ~(spent & ~REGISTER_BIT(AARCH64_SP));
        state->on_stack &= ~spent;
    }
    return TRUNCATION_NONE;
}

/* A copy for each architecture, in which the registers' numbers are constants. */
static enum truncation step_by_row(struct frame_state *state, const struct plan *plan, bool is_exact)
{
    return state->isa == ISA_AARCH64 ? step_by_row_on(ISA_AARCH64, state, plan, is_exact)
                                     : step_by_row_on(ISA_X86_64, state, plan, is_exact);
}

struct step_memory {
    const struct frame_state *state;
    enum truncation failure;
};

ABI_INLINE bool step_read(struct step_memory *memory, uint64_t address, uint64_t *ret)
{
    memory->failure = frame_read(memory->state, address, sizeof(*ret), ret);
    return !memory->failure;
}

/* This is the kernel's own step, so that both walks trust the same frame pointers. */
static enum truncation follow_frame_pointer(struct frame_state *state)
{
    struct step_state small = {
        .sp = state->words[ISA_SP(state->isa)], .fp.whereabouts = STEP_IN_HAND, .signature_bits = FRAME_EXACT};
    struct step_memory memory = {state, frame_register(state, ISA_FP(state->isa), &small.fp.word)};
    if (memory.failure || !step_by_frame_pointer(state->isa, &small, &memory))
        return memory.failure ? memory.failure : TRUNCATION_NO_UNWIND_INFO;

    state->words[ISA_FP(state->isa)] = small.fp.word;
    state->words[ISA_SP(state->isa)] = small.sp;
    state->words[ISA_PC(state->isa)] = small.frame;
    state->in_hand = REGISTER_BIT(ISA_SP(state->isa)) | REGISTER_BIT(ISA_PC(state->isa));
    state->on_stack = REGISTER_BIT(ISA_FP(state->isa));
    return TRUNCATION_NONE;
}

struct go_memory {
    struct step_memory copies;
};

ABI_INLINE bool go_read(struct go_memory *memory, uint64_t address, uint64_t *ret)
{
    return step_read(&memory->copies, address, ret);
}

/* This too is the kernel's own step. */
static enum truncation follow_goroutine(struct frame_state *state, const struct rule *rule,
                                        const struct goroutine *goroutine)
{
    struct step_state small = {.sp = state->words[ISA_SP(state->isa)]};
    if (!go_step_on(state->isa, &small, rule, &(struct go_memory){{state}}, goroutine))
        return TRUNCATION_GO_RUNTIME;
    state->words[ISA_SP(state->isa)] = small.sp;
    state->words[ISA_PC(state->isa)] = small.frame;
    if (small.fp.whereabouts == STEP_ON_STACK) {
        state->words[ISA_FP(state->isa)] = small.fp.word;
        state->in_hand &= ~REGISTER_BIT(ISA_FP(state->isa));
        state->on_stack |= REGISTER_BIT(ISA_FP(state->isa));
    }
    if (state->isa == ISA_AARCH64) {
        state->words[AARCH64_LR] = small.extra.word;
        state->on_stack &= ~REGISTER_BIT(AARCH64_LR);
        state->in_hand &= ~REGISTER_BIT(AARCH64_LR);
        state->in_hand |= (uint64_t)(small.extra.whereabouts == STEP_IN_HAND) << AARCH64_LR;
    }
    return TRUNCATION_NONE;
}

static enum truncation step_by_plan(struct frame_state *state, const struct plan *plan, bool is_exact,
                                    const struct goroutine *goroutine)
{
    if (!(state->in_hand >> ISA_SP(state->isa) & 1))
        return TRUNCATION_REGISTER_LOST;
    if (plan->kind == PLAN_GO)
        return follow_goroutine(state, &plan->go_rule, goroutine);
    if (plan->kind == PLAN_ROW && plan->changes_stack)
        return step_by_row(state, plan, is_exact) ? TRUNCATION_GO_RUNTIME : TRUNCATION_NONE;
    if (plan->kind == PLAN_ROW)
        return step_by_row(state, plan, is_exact);
    if (plan->kind == PLAN_FRAME_POINTER)
        return follow_frame_pointer(state);
    return plan->kind == PLAN_DAMAGED ? TRUNCATION_BAD_UNWIND_INFO : TRUNCATION_NO_UNWIND_INFO;
}

/* A stack that was read from outside comes without the frame pointer, unless a callee has saved it. */
static bool recover_base(struct walker *walker, struct frame_state *state, struct plan *plan, struct code code,
                         bool is_exact)
{
    unsigned base = plan->row.cfa.base;
    if (plan->kind != PLAN_ROW || plan->row.cfa.kind != CFI_IS || base >= MAX_REGISTERS ||
        !(state->in_hand >> ISA_SP(state->isa) & 1) || (state->in_hand | state->on_stack) >> base & 1)
        return false;
    if (!plan->base_above_sp) {
        int32_t distance;
        bool is_fixed = unwind_module_base_distance(code.module, walker->code_reader, code.elf_vaddr, is_exact,
                                                    plan->row.cfa, &distance);
        plan->base_above_sp = is_fixed ? distance + 1 : -1;
    }
    if (plan->base_above_sp < 0)
        return false;
    state->words[base] = state->words[ISA_SP(state->isa)] + (uint64_t)plan->base_above_sp - 1;
    state->in_hand |= REGISTER_BIT(base);
    return true;
}

static bool is_first_frame(const struct frame_state *state, const struct plan *plan)
{
    uint64_t result;
    return plan->kind == PLAN_END ||
           (plan->is_after_clone && !frame_register(state, ISA_RESULT(state->isa), &result) && !result);
}

/*
 * musl's entry point on arm64 jumps to its first function, whose return address and saved frame pointer are thus 0.
 * Zeroes alone prove nothing, so the step must also have led to the program's arguments, as the kernel leaves them.
 */
static bool has_reached_arguments(const struct frame_state *state)
{
    uint64_t sp = state->words[AARCH64_SP], fp, count, first, end;
    return state->isa == ISA_AARCH64 && !state->words[AARCH64_PC] && !frame_register(state, AARCH64_FP, &fp) && !fp &&
           !frame_read(state, sp, sizeof(count), &count) && count - 1 < MAX_ARGUMENTS &&
           !frame_read(state, sp + 8, sizeof(first), &first) &&
           first - sp - 8 * (count + 2) < 16 * (uint64_t)MAX_ARGUMENTS &&
           (frame_read(state, sp + 8 * (count + 1), sizeof(end), &end) || !end);
}

/* Whether a step can really have led to `code`. */
static bool is_plausible(struct code code, bool is_exact, bool needs_call)
{
    if (code.kind == CODE_NONE)
        return false;
    return is_exact || !needs_call || code.kind != CODE_ELF ||
           unwind_module_is_return_address(code.module, code.elf_vaddr + 1);
}

/*
 * A signature fills the bits that addresses do not use, and no sample says how many those are. The usual number is
 * tried first; with any other, the result must follow a call.
 */
static struct code find_signed_code(const struct walk_input *input, uint64_t *pc)
{
    static const uint8_t address_bits[] = {48, 52, 47, 42, 39, 36};
    for (size_t i = 0; i < ARRAY_SIZE(address_bits); i++) {
        uint64_t stripped = *pc & ~(UINT64_MAX << address_bits[i]);
        struct code code = stripped ? input->find_code(input->context, stripped - 1) : (struct code){0};
        if (is_plausible(code, false, i > 0)) {
            *pc = stripped;
            return code;
        }
    }
    return (struct code){CODE_NONE};
}

static struct code find_frame_code(const struct walk_input *input, struct frame_state *state, bool is_exact)
{
    uint64_t *pc = &state->words[ISA_PC(state->isa)];
    if (state->isa == ISA_AARCH64 && !is_exact)
        return *pc % AARCH64_INSTRUCTION_BYTES ? (struct code){CODE_NONE} : find_signed_code(input, pc);
    return (int64_t)*pc > 0 ? input->find_code(input->context, *pc - !is_exact) : (struct code){CODE_NONE};
}

static enum truncation walk(struct walker *walker, const struct walk_input *input, struct frame_state *state,
                            uint64_t *frames, size_t capacity, struct walk_result *result)
{
    static const struct plan anonymous = {.kind = PLAN_FRAME_POINTER};
    bool is_exact = !input->at_return_address, was_frame_pointer = false, was_recovered = false;
    struct code derived = {CODE_NONE}; /* the last frame, if its plan came from machine code */
    for (;;) {
        struct code code = find_frame_code(input, state, is_exact);
        uint64_t frame = state->words[ISA_PC(state->isa)] | (is_exact ? FRAME_EXACT : 0);
        bool was_sampled = is_exact && !result->count;
        if (!was_sampled && !is_plausible(code, is_exact, derived.module || was_recovered)) {
            if (was_recovered)
                return TRUNCATION_REGISTER_LOST;
            if (derived.module)
                unwind_module_distrust(derived.module, derived.elf_vaddr);
            return derived.module || was_frame_pointer ? TRUNCATION_NO_UNWIND_INFO : TRUNCATION_BAD_STACK;
        }
        if (result->count == capacity)
            return TRUNCATION_TOO_DEEP;
        frames[result->count++] = frame;
        result->used_frame_pointer |= was_frame_pointer;
        if (code.kind == CODE_NONE || code.kind == CODE_UNREADABLE)
            return code.kind == CODE_NONE ? TRUNCATION_NO_MAPPING : TRUNCATION_NO_FILE;

        enum truncation failure = TRUNCATION_NONE;
        if (code.kind == CODE_ANONYMOUS && input->step_generated &&
            input->step_generated(input->context, state, result->count - 1, is_exact, &failure)) {
            if (failure)
                return failure;
            is_exact = was_frame_pointer = was_recovered = false;
            derived = (struct code){CODE_NONE};
            continue;
        }

        struct plan *cached = code.kind == CODE_ELF ? find_plan(walker, code, is_exact) : NULL;
        if (cached && cached->isa != state->isa)
            return TRUNCATION_FOREIGN_CODE;
        const struct plan *plan = cached ? cached : &anonymous;
        if (!cached && is_exact && input->read_code) {
            if (!generated_plan(input, state, &walker->generated))
                return TRUNCATION_JIT_FRAME;
            plan = &walker->generated;
        }
        if (plan->is_trampoline)
            frames[result->count - 1] |= FRAME_EXACT;
        if (is_first_frame(state, plan))
            return TRUNCATION_NONE;

        state->load_bias = frame_address(frame) - code.elf_vaddr;
        failure = step_by_plan(state, plan, is_exact, &input->goroutine);
        was_recovered =
            failure == TRUNCATION_REGISTER_LOST && cached && recover_base(walker, state, cached, code, is_exact);
        if (was_recovered)
            failure = step_by_plan(state, plan, is_exact, &input->goroutine);
        if (failure)
            return failure;
        if (plan->kind == PLAN_ROW && cached && has_reached_arguments(state)) {
            if (plan->is_derived && !is_exact)
                unwind_module_note_first(code.module, code.elf_vaddr);
            return TRUNCATION_NONE;
        }
        is_exact = plan->is_signal || plan->interrupts;
        derived = plan->is_derived ? code : (struct code){CODE_NONE};
        was_frame_pointer = plan->kind == PLAN_FRAME_POINTER;
    }
}

struct walk_result unwind_walk(struct walker *walker, const struct walk_input *input, uint64_t *frames, size_t capacity)
{
    struct walk_result result = {.truncation = TRUNCATION_REGISTER_LOST};
    struct frame_state state = {.in_hand = input->registers.known,
                                .isa = input->registers.isa,
                                .copies = input->copies,
                                .copy_count = input->copy_count};
    memcpy(state.words, input->registers.values, sizeof(state.words));
    if (state.in_hand >> ISA_PC(state.isa) & 1)
        result.truncation = walk(walker, input, &state, frames, capacity, &result);
    return result;
}
