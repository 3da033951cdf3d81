#include "record/finish.h"

#include "process/memory.h"
#include "record/call_records.h"

struct lookup {
    struct binary_set *binaries;
    struct process *process;
    uint64_t time_ns;
    struct mapping *last; /* neighbouring frames mostly share a mapping */
    struct error *error;

    struct code_stepper stepper;
    const struct event *event;
};

static struct mapping *find_mapping(struct lookup *lookup, uint64_t address)
{
    if (lookup->last && address >= lookup->last->start && address < lookup->last->end)
        return lookup->last;
    struct mapping *mapping = address_space_find(&lookup->process->space, address);
    /* A sample can be a round late, if one that another CPU was still writing lay before it in the ring. */
    if (!mapping || mapping->mapped_ns > lookup->time_ns || lookup->error)
        return NULL;
    if (!mapping->prepared && (lookup->error = binary_set_prepare(lookup->binaries, lookup->process, mapping)))
        return NULL;
    mapping->used_ns = lookup->time_ns;
    return lookup->last = mapping;
}

static struct code find_code(void *lookup, uint64_t address)
{
    const struct mapping *mapping = find_mapping(lookup, address);
    if (!mapping || !mapping->usable)
        return (struct code){.kind = mapping ? CODE_UNREADABLE : CODE_NONE};
    if (!mapping->binary->module)
        return (struct code){.kind = CODE_ANONYMOUS};
    return (struct code){CODE_ELF, mapping->binary->module, address - mapping->bias};
}

static bool step_generated(void *context, struct frame_state *state, size_t index, bool is_exact,
                           enum truncation *failure)
{
    const struct lookup *lookup = context;
    return lookup->stepper.kind->step(lookup->stepper.runtime, lookup->event, state,
                                      lookup->event->sample.frame_index + index, is_exact, failure);
}

static size_t read_code(void *context, uint64_t address, void *into, size_t size)
{
    const struct lookup *lookup = context;
    return memory_read_some(lookup->event->tid, address, into, size);
}

static void cut(struct user_stack *stack, size_t count, enum truncation reason)
{
    stack->count = count;
    stack->truncation = count ? reason : TRUNCATION_NO_MAPPING;
}

/* Finds the mappings of the frames from `first` on, and cuts the stack before one that is not code. */
static bool locate_frames(struct lookup *lookup, struct user_stack *stack, size_t first)
{
    for (size_t i = first; i < stack->count; i++) {
        stack->mappings[i] = find_mapping(lookup, frame_address(stack->frames[i]));
        if (!stack->mappings[i]) {
            cut(stack, i, TRUNCATION_BAD_STACK);
            return false;
        }
    }
    return true;
}

static enum truncation truncation_of(enum walk_outcome outcome)
{
    if (outcome == WALK_COMPLETE)
        return TRUNCATION_NONE;
    if (outcome == WALK_TOO_DEEP)
        return TRUNCATION_TOO_DEEP;
    return outcome == WALK_HOPELESS ? TRUNCATION_NO_UNWIND_INFO : TRUNCATION_OVERLOAD;
}

/* Takes the kernel's frames as far as they can be trusted. Returns whether that is all of them. */
static bool accept_kernel_walk(struct lookup *lookup, const struct raw_sample *sample, struct user_stack *stack)
{
    stack->count = sample->user_count;
    stack->truncation = truncation_of(sample->outcome);
    stack->used_frame_pointer = sample->used_frame_pointer;
    if (sample->user_count)
        memcpy(stack->frames, sample->user_frames, sample->user_count * sizeof(uint64_t));
    bool all_code = locate_frames(lookup, stack, 0);

    /* The kernel may have used a mapping that was since replaced. That frame is right, but not its callers. */
    size_t ruled = MIN(stack->count, sample->user_count - (sample->outcome == WALK_MISSED));
    for (size_t i = 0; i < ruled; i++) {
        if (stack->mappings[i]->replaced_another && stack->mappings[i]->mapped_ns > sample->table_ns) {
            cut(stack, i + 1, TRUNCATION_REMAPPED);
            return false;
        }
    }
    return all_code;
}

/* The kernel's frames must be the inner part of ours. Ours may stop sooner only for lack of stack. */
static enum comparison compare_walks(const struct raw_sample *sample, const struct user_stack *stack)
{
    bool ran_out = stack->truncation == TRUNCATION_COPY_LIMIT || stack->truncation == TRUNCATION_PAGE_ABSENT ||
                   stack->truncation == TRUNCATION_GO_RUNTIME;
    if (stack->count < sample->user_count && !ran_out)
        return WALKS_DIFFERED;
    for (size_t i = 0; i < MIN(stack->count, sample->user_count); i++) {
        /* Without a rule for its last frame, the kernel cannot have known a trampoline. */
        uint64_t unknown = sample->outcome == WALK_MISSED && i + 1 == sample->user_count ? FRAME_EXACT : 0;
        if ((stack->frames[i] | unknown) != (sample->user_frames[i] | unknown))
            return WALKS_DIFFERED;
    }
    if (sample->outcome == WALK_MISSED || ran_out)
        return WALKS_AGREED;
    bool same_end = stack->count == sample->user_count && !stack->truncation == (sample->outcome == WALK_COMPLETE);
    return same_end ? WALKS_AGREED : WALKS_DIFFERED;
}

static void walk_on(struct walker *walker, struct lookup *lookup, const struct raw_sample *sample,
                    struct user_stack *stack)
{
    size_t first = sample->frame_index;
    struct walk_input input = {
        .registers = sample->registers,
        .at_return_address = first > 0 && !(sample->user_frames[first] & FRAME_EXACT),
        .copies = sample->copies,
        .copy_count = sample->copy_count,
        .goroutine = sample->goroutine,
        .find_code = find_code,
        .step_generated = lookup->stepper.kind ? step_generated : NULL,
        .read_code = lookup->binaries->open ? NULL : read_code, /* a process of the past has none */
        .context = lookup,
    };
    struct walk_result result = unwind_walk(walker, &input, stack->frames + first, MAX_USER_FRAMES - first);
    stack->count = first + result.count;
    stack->truncation = result.truncation;
    stack->used_frame_pointer = result.used_frame_pointer || (first > 0 && sample->used_frame_pointer);
    locate_frames(lookup, stack, first);
}

/* Without its table, Go is walked by frame pointer as far as a change of stacks. The usual advice would mislead. */
static bool is_lost_in_go(const struct user_stack *stack)
{
    if (!stack->count || (stack->truncation != TRUNCATION_NO_UNWIND_INFO && stack->truncation != TRUNCATION_BAD_STACK))
        return false;
    const struct unwind_module *module = stack->mappings[stack->count - 1]->binary->module;
    return module && unwind_module_lacks_go_table(module);
}

/* A walk that has nothing but a program counter succeeds only where there is no caller to find. */
static bool is_first_frame(struct walker *walker, struct lookup *lookup, uint64_t frame)
{
    struct code code = find_code(lookup, frame_address(frame));
    enum isa isa = code.module ? unwind_module_isa(code.module) : ISA_HOST;
    struct walk_input input = {
        .registers = {.known = REGISTER_BIT(ISA_PC(isa)), .isa = isa},
        .at_return_address = !(frame & FRAME_EXACT),
        .find_code = find_code,
        .context = lookup,
    };
    input.registers.values[ISA_PC(isa)] = frame & ~FRAME_EXACT;
    return !unwind_walk(walker, &input, &frame, 1).truncation;
}

struct error *finish_add_link(struct walker *walker, struct binary_set *binaries, struct process *process,
                              const struct registers *registers, struct user_stack *stack)
{
    if (registers->isa != ISA_AARCH64 || !(registers->known & REGISTER_BIT(AARCH64_LR)) ||
        stack->count == MAX_USER_FRAMES)
        return NULL;
    /* With no stack to read, a walk gets to a second frame only if the return address is in that register. */
    struct lookup lookup = {.binaries = binaries, .process = process, .time_ns = UINT64_MAX};
    struct walk_input input = {.registers = *registers, .find_code = find_code, .context = &lookup};
    input.registers.values[AARCH64_PC] = stack->frames[0] & ~FRAME_EXACT;
    input.registers.known |= REGISTER_BIT(AARCH64_PC) | REGISTER_BIT(AARCH64_SP);
    uint64_t frames[2];
    if (unwind_walk(walker, &input, frames, ARRAY_SIZE(frames)).count == ARRAY_SIZE(frames)) {
        memmove(&stack->frames[2], &stack->frames[1], (stack->count++ - 1) * sizeof(*frames));
        stack->frames[1] = frames[1];
    }
    return lookup.error;
}

static void add_recorded_calls(struct walker *walker, struct lookup *lookup, const struct raw_sample *sample,
                               struct user_stack *stack)
{
    size_t walked = stack->count;
    enum truncation reason = stack->truncation;
    enum call_join join = call_records_join(sample, stack);
    if (join == CALLS_NOT_JOINED)
        return;
    locate_frames(lookup, stack, walked);
    stack->used_call_records = stack->count > walked;
    bool is_whole = join == CALLS_CONFIRMED && is_first_frame(walker, lookup, stack->frames[stack->count - 1]);
    stack->truncation = !stack->used_call_records ? reason : is_whole ? TRUNCATION_NONE : TRUNCATION_CALL_RECORDS;
}

struct error *finish_user_stack(struct walker *walker, struct binary_set *binaries, struct process *process,
                                struct code_stepper stepper, const struct event *event, struct user_stack *ret)
{
    const struct raw_sample *sample = &event->sample;
    struct lookup lookup = {
        .binaries = binaries, .process = process, .time_ns = event->time_ns, .stepper = stepper, .event = event};
    bool trusted = accept_kernel_walk(&lookup, sample, ret);
    ret->kernel_walked = trusted && sample->outcome != WALK_MISSED;
    ret->comparison = WALKS_NOT_COMPARED;
    ret->used_call_records = false;

    bool from_leaf = sample->frame_index == 0;
    if (sample->copy_count && (from_leaf || (trusted && sample->outcome == WALK_MISSED))) {
        walk_on(walker, &lookup, sample, ret);
        if (from_leaf && trusted && sample->user_count > 1)
            ret->comparison = compare_walks(sample, ret);
    }
    if (is_lost_in_go(ret))
        ret->truncation = TRUNCATION_GO_RUNTIME;
    if (sample->branches.count)
        add_recorded_calls(walker, &lookup, sample, ret);
    return lookup.error;
}

struct error *finish_hook_stack(struct binary_set *binaries, struct process *process, const struct event *event,
                                struct user_stack *stack)
{
    uint64_t caller = event->block.caller & ~FRAME_EXACT;
    size_t first = 0;
    while (first < stack->count && (stack->frames[first] & ~FRAME_EXACT) != caller)
        first++;
    if (first == stack->count) {
        /* The walk did not get out of the hook, but the function that called it is known all the same. */
        struct lookup lookup = {.binaries = binaries, .process = process, .time_ns = event->time_ns};
        stack->frames[0] = caller;
        cut(stack, 1, stack->truncation ? stack->truncation : TRUNCATION_BAD_STACK);
        locate_frames(&lookup, stack, 0);
        return lookup.error;
    }

    /* There are more of them further out if a signal interrupted the hook, or the allocator called back. */
    bool has_hook = !event->block.probed && stack->mappings[0] != stack->mappings[first];
    const struct mapping *hook = has_hook ? stack->mappings[0] : NULL;
    size_t kept = 0;
    for (size_t i = first; i < stack->count; i++) {
        stack->frames[kept] = stack->frames[i];
        stack->mappings[kept] = stack->mappings[i];
        kept += stack->mappings[i] != hook;
    }
    stack->count = kept;
    return NULL;
}

struct error *finish_listed_stack(struct walker *walker, struct binary_set *binaries, struct process *process,
                                  enum truncation unfinished, struct user_stack *stack)
{
    struct lookup lookup = {.binaries = binaries, .process = process, .time_ns = UINT64_MAX};
    stack->truncation = unfinished;
    locate_frames(&lookup, stack, 0);
    if (stack->count)
        stack->truncation =
            is_first_frame(walker, &lookup, stack->frames[stack->count - 1]) ? TRUNCATION_NONE : unfinished;
    return lookup.error;
}

uint16_t finish_sample_flags(const struct user_stack *stack)
{
    return (stack->used_frame_pointer ? SAMPLE_FRAME_POINTER : 0) |
           (stack->used_call_records ? SAMPLE_CALL_RECORDS : 0);
}

struct batch_frame finish_frame_at(const struct user_stack *stack, size_t index)
{
    const struct mapping *mapping = stack->mappings[index];
    return (struct batch_frame){mapping->binary, frame_address(stack->frames[index]) - mapping->bias};
}

uint32_t finish_list_frames(struct batch_frame *into, const struct user_stack *stack, const struct raw_sample *raw)
{
    for (size_t i = stack->count; i-- > 0;)
        *into++ = finish_frame_at(stack, i);
    return (uint32_t)stack->count + finish_list_kernel_frames(into, raw);
}

uint32_t finish_list_kernel_frames(struct batch_frame *into, const struct raw_sample *raw)
{
    for (size_t i = raw->kernel_count; i-- > 0;)
        *into++ = (struct batch_frame){NULL, raw->kernel_frames[i] - (i > 0)};
    return (uint32_t)raw->kernel_count;
}
