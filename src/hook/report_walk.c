#include "hook/report_walk.h"

#include <string.h>

#include "abi/go_step.h"
#include "abi/signature.h"
#include "hook/hook.h"
#include "hook/report_arch.h"
#include "hook/report_stack.h"

enum {
    RECENT_BITS = 11,
    SIGHTED_BITS = 10,
    WHOLE_COPY_BYTES = 64 << 10, /* a longer stack is copied only from the miss on */
};

struct recent_rule {
    uint64_t frame, table_version;
    struct rule rule;
    bool is_plain; /* the frame is of a fixed size */
};

/* For each lane, so that whoever holds that has these to itself. */
static struct recent_rule recent_rules[CHANNEL_LANES][1 << RECENT_BITS];

static uint64_t generation;

/*
 * Nothing announces an unmapping, so even a table that was made after a dlclose may have the old code. But one that was
 * made after code has been seen running there is right. These are the mappings, hashed, that have not been seen since.
 */
static bool unsighted[1 << SIGHTED_BITS];

struct step_memory {
    struct stack_range in_use;
    uint64_t other_page; /* the last outside that range that was found readable */
};

struct walk {
    struct channel_memory *shared;
    const struct space_table *table;
    uint64_t table_version;
    struct recent_rule *recent;
    struct step_state state;
    struct step_memory memory;
    struct channel_stack stack;
    uint64_t *frames;
    size_t python_bytes;
};

ABI_INLINE bool step_read(struct step_memory *memory, uint64_t address, uint64_t *ret)
{
    if (address % sizeof(*ret))
        return false;
    if (!stack_range_holds(memory->in_use, address) && address / COPY_PAGE_BYTES != memory->other_page) {
        if (!stack_page_is_readable(address))
            return false;
        memory->other_page = address / COPY_PAGE_BYTES;
    }
    *ret = read_frame_word(address);
    return true;
}

struct go_memory {
    struct step_memory *stack;
};

ABI_INLINE bool go_read(struct go_memory *memory, uint64_t address, uint64_t *ret)
{
    return step_read(memory->stack, address, ret);
}

static struct goroutine find_goroutine(struct walk *walk)
{
    struct goroutine goroutine = {0};
    if (stack_has_go_storage())
        goroutine_find(&(struct go_memory){&walk->memory}, 0, own_thread_pointer(), &goroutine);
    return goroutine;
}

static bool step_by_rule(struct walk *walk, const struct rule *rule)
{
    if (!rule_is_go(rule))
        return step(&walk->state, rule, &walk->memory, NULL);
    struct goroutine goroutine = rule->kind == RULE_GO_CALLS_C ? (struct goroutine){0} : find_goroutine(walk);
    return go_step(&walk->state, rule, &(struct go_memory){&walk->memory}, &goroutine);
}

void walk_begin_generation(struct channel_control *control)
{
    __atomic_store_n(&generation, __atomic_add_fetch(&control->last_generation, 1, __ATOMIC_RELAXED), __ATOMIC_SEQ_CST);
}

void walk_distrust_mappings(struct channel_control *control)
{
    for (size_t i = 0; i < sizeof(unsighted); i++)
        __atomic_store_n(&unsighted[i], true, __ATOMIC_RELAXED);
    walk_begin_generation(control);
}

static bool is_first_sight(struct walk *walk, const struct space_mapping *mapping)
{
    bool *flag = &unsighted[mapping->start * GOLDEN_RATIO >> (64 - SIGHTED_BITS)];
    if (!__atomic_load_n(flag, __ATOMIC_ACQUIRE))
        return false;
    walk_begin_generation(&walk->shared->control);
    __atomic_store_n(flag, false, __ATOMIC_RELEASE);
    return true;
}

static bool choose_table(struct walk *walk, uint32_t pid)
{
    int index = space_find_table(&walk->shared->directory, pid);
    if (index < 0)
        return false;
    const struct space_table *table = walk->table = &walk->shared->tables[index];
    walk->table_version = table->version;
    CACHE_BARRIER();
    bool fits = table->space_id == pid && table->exec_pages == __atomic_load_n(&generation, __ATOMIC_RELAXED);
    walk->stack.table_ns = table->valid_ns;
    CACHE_BARRIER();
    return fits && walk->table_version && table->version == walk->table_version;
}

static uint32_t find_rule_number(struct walk *walk, uint64_t address)
{
    const struct space_mapping *mapping = space_find_mapping(walk->table, address);
    if (!mapping || is_first_sight(walk, mapping))
        return RULE_NUMBER_MISS;
    uint64_t elf_vaddr = address - mapping->bias;
    struct cache_tag tag = {mapping->file_id, (uint32_t)(elf_vaddr / RULE_BLOCK_BYTES)};
    CACHE_BARRIER();
    if (walk->table->version != walk->table_version)
        return RULE_NUMBER_MISS;
    if (tag.file_id == FILE_ID_GENERATED)
        return RULE_NUMBER_FRAME_POINTER;
    return cache_find_rule_number(&walk->shared->sets[cache_set_index(tag)], tag, elf_vaddr % RULE_BLOCK_BYTES);
}

static struct recent_rule *recent_of(struct recent_rule *recent, uint64_t frame)
{
    return &recent[(frame ^ frame >> RECENT_BITS) % (1 << RECENT_BITS)];
}

/* NULL on a miss. */
static const struct rule *find_rule(struct walk *walk, uint64_t frame)
{
    struct recent_rule *recent = recent_of(walk->recent, frame);
    if (recent->frame != frame || recent->table_version != walk->table_version) {
        uint32_t number = find_rule_number(walk, frame_address(frame));
        if (number == RULE_NUMBER_MISS)
            return NULL;
        struct rule rule = walk->shared->directory.rules[number % CACHE_RULES];
        bool is_plain = rule.kind == RULE_CFA && rule.base == REGISTER_SP && !rule.flags && rule.offset > 0 &&
                        step_saves_plainly(&rule);
        *recent = (struct recent_rule){
            .frame = frame, .table_version = walk->table_version, .rule = rule, .is_plain = is_plain};
    }
    return &recent->rule;
}

static uint64_t hash_frame(uint64_t hash, uint64_t frame)
{
    return ((hash << 29 | hash >> 35) ^ frame) * GOLDEN_RATIO;
}

/* What step() does for plain rules, with everything in registers. It stops before any other frame. */
static void walk_plain_frames(struct walk *walk)
{
    struct step_state state = walk->state;
    uint64_t *frames = walk->frames, hash = walk->stack.hash, version = walk->table_version;
    uint64_t high = walk->memory.in_use.high;
    uint32_t count = walk->stack.frame_count;
    if (state.sp < walk->memory.in_use.low)
        return;
    for (; count < MAX_USER_FRAMES; count++) {
        const struct recent_rule *recent = recent_of(walk->recent, state.frame);
        uint64_t cfa = state.sp + (uint32_t)recent->rule.offset;
        uint64_t slot = step_plain_slot(&recent->rule, cfa);
        if (recent->frame != state.frame || recent->table_version != version || !recent->is_plain || cfa > high ||
            slot < state.sp || slot > cfa - sizeof(uint64_t))
            break;
        uint64_t caller = step_strip(ISA_HOST, &state, read_frame_word(slot));
        if ((int64_t)caller <= 0)
            break;
        step_note_plain(&state, &recent->rule, cfa);
        frames[count] = state.frame;
        hash = hash_frame(hash, state.frame);
        state.frame = caller;
        state.sp = cfa;
    }
    walk->state = state;
    walk->stack.hash = hash;
    walk->stack.frame_count = count;
}

static enum walk_outcome walk_frames(struct walk *walk)
{
    struct channel_stack *stack = &walk->stack;
    for (;;) {
        walk_plain_frames(walk);
        if (stack->frame_count == MAX_USER_FRAMES)
            return WALK_TOO_DEEP;
        uint64_t frame = walk->state.frame;
        const struct rule *rule = find_rule(walk, frame);
        walk->frames[stack->frame_count++] = rule && rule->flags & RULE_TRAMPOLINE ? frame | FRAME_EXACT : frame;
        stack->hash = hash_frame(stack->hash, frame);
        if (!rule)
            return WALK_MISSED;
        if (rule->kind == RULE_END)
            return WALK_COMPLETE;
        stack->used_frame_pointer |= rule->kind == RULE_FRAME_POINTER;
        if (!step_by_rule(walk, rule))
            return rule->kind == RULE_HOPELESS || rule->kind == RULE_FRAME_POINTER ? WALK_HOPELESS : WALK_MISSED;
    }
}

static void resume_at_last_frame(struct walk *walk, struct channel_handoff *handoff)
{
    handoff->frame_index = walk->stack.frame_count - 1;
    handoff->known_registers = step_hand_over(ISA_HOST, &walk->state, &walk->memory, handoff->registers);
}

/* As "bpf/handoff.h" does. */
static void plan_copies(struct walk *walk, struct channel_handoff *handoff, struct stack_range ranges[2])
{
    uint64_t low = walk->memory.in_use.low, last_sp = walk->state.sp & ~UINT64_C(7);
    struct stack_range home = stack_home(last_sp);
    bool is_home = stack_range_holds(home, last_sp);
    uint64_t high = is_home ? home.high : stack_reach(last_sp);
    bool is_one_stack = low <= last_sp && (is_home ? stack_range_holds(home, low) : last_sp < stack_reach(low));
    if (walk->stack.frame_count > 1 && (!is_one_stack || high - low > WHOLE_COPY_BYTES)) {
        resume_at_last_frame(walk, handoff);
        low = walk->state.frame & FRAME_EXACT ? last_sp - RED_ZONE_BYTES : last_sp;
    }
    uint64_t most_bytes = CHANNEL_COPY_BYTES - walk->python_bytes;
    ranges[0] = (struct stack_range){low, high - low < most_bytes ? high : low + most_bytes};

    /* If this is a signal stack, what was interrupted is somewhere on the thread's own. */
    bool is_long = home.high - home.low > UNKNOWN_STACK_BYTES + COPY_PAGE_BYTES;
    uint64_t outer = is_long ? home.high - UNKNOWN_STACK_BYTES : home.low + COPY_PAGE_BYTES; /* above any guard */
    ranges[1] = is_home || outer > home.high ? (struct stack_range){0} : (struct stack_range){outer, home.high};
}

/* C code that Go has called runs on the thread's own stack, and its callers are on the goroutine's. */
static bool plan_go_copies(struct walk *walk, const struct goroutine *goroutine, struct stack_range ranges[2])
{
    const uint64_t most_bytes = CHANNEL_COPY_BYTES / 2;
    struct stack_range own = walk->memory.in_use;
    if (!goroutine->address || own.high - own.low > most_bytes || own.high != stack_home(own.low).high)
        return false;
    uint64_t low = goroutine_copy_start(goroutine), size = goroutine->stack_top - low;
    ranges[0] = own;
    ranges[1] = (struct stack_range){low, low + (size < most_bytes ? size : most_bytes)};
    return true;
}

static size_t hand_off(struct walk *walk, const struct walk_request *request, uint8_t *into)
{
    struct channel_handoff handoff = {.known_registers = CAPTURED_REGISTERS, .goroutine = find_goroutine(walk)};
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        handoff.registers[number] = CAPTURED_REGISTERS >> number & 1 ? request->registers[number] : 0;
    struct stack_range ranges[2];
    if (!plan_go_copies(walk, &handoff.goroutine, ranges))
        plan_copies(walk, &handoff, ranges);

    size_t size = sizeof(handoff);
    for (size_t i = 0; i < 2 && ranges[i].high > ranges[i].low; i++) {
        size_t copied = stack_copy(into + size, ranges[i], walk->memory.in_use) & ~(size_t)7;
        handoff.copies[i] = (struct channel_copy){ranges[i].low, copied};
        size += copied;
    }
    memcpy(into, &handoff, sizeof(handoff));
    return size;
}

size_t walk_describe(struct channel_memory *memory, const struct lane_claim *claim, const struct walk_request *request,
                     bool *missed_ret)
{
    const uint64_t *registers = request->registers;
    struct channel_stack *into = (void *)(claim->record + 1);
    struct walk walk;
    walk.shared = memory;
    walk.recent = recent_rules[claim->index];
    walk.frames = (void *)(into + 1);
    walk.memory = (struct step_memory){stack_in_use(registers[REGISTER_SP]), UINT64_MAX};
    walk.stack = (struct channel_stack){.caller = request->caller, .outcome = WALK_MISSED};
    walk.state = step_begin(ISA_HOST, registers, host_signature_bits());
    if (choose_table(&walk, request->reporter->pid)) {
        walk.stack.hash = hash_frame(walk.table_version * GOLDEN_RATIO, request->caller);
        walk.stack.outcome = walk_frames(&walk);
    } else {
        walk.frames[walk.stack.frame_count++] = walk.state.frame;
    }

    uint64_t *python_words = walk.frames + walk.stack.frame_count;
    walk.python_bytes = request->runs_python ? python_describe_own(memory, claim, &request->python, python_words) : 0;
    walk.stack.python_words = (uint32_t)(walk.python_bytes / sizeof(uint64_t));

    size_t size = sizeof(*into) + walk.stack.frame_count * sizeof(uint64_t) + walk.python_bytes;
    *missed_ret = walk.stack.outcome == WALK_MISSED;
    walk.stack.copied = request->may_copy && (*missed_ret || memory->control.always_copy);
    walk.stack.generation = __atomic_load_n(&generation, __ATOMIC_RELAXED);
    *into = walk.stack;
    return size + (walk.stack.copied ? hand_off(&walk, request, (uint8_t *)into + size) : 0);
}
