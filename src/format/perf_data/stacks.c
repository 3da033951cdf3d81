#include "format/perf_data/stacks.h"

#include "collect/perf_record.h"
#include "collect/perf_registers.h"
#include "record/branches.h"

static void add_user_frame(struct user_stack *stack, uint64_t address, bool is_exact)
{
    /* The walker's frames have no room for the top bit, which no user address has. */
    if (stack->count < MAX_USER_FRAMES)
        stack->frames[stack->count++] = (address & FRAME_EXACT ? 0 : address) | (is_exact ? FRAME_EXACT : 0);
}

/* `context` is that of the addresses before any marker. Those of guests and hypervisors are left out. */
static void split_chain(struct data_stacks *stacks, struct cursor chain, uint64_t context, struct raw_sample *raw)
{
    while (cursor_left(&chain)) {
        uint64_t word = cursor_u64(&chain);
        if (word >= PERF_CONTEXT_MAX)
            context = word;
        else if (context == PERF_CONTEXT_KERNEL && word && raw->kernel_count < MAX_KERNEL_FRAMES)
            stacks->kernel_frames[raw->kernel_count++] = word;
        else if (context == PERF_CONTEXT_USER)
            add_user_frame(&stacks->user, word, !stacks->user.count);
        else if (context == DATA_CONTEXT_USER_DEFERRED)
            stacks->cookie = word;
    }
}

/* Each branch is a call that has not returned. They take the place of all but the innermost user frame. */
static void follow_branches(struct user_stack *stack, struct raw_branches branches)
{
    stack->count = MIN(stack->count, 1);
    for (size_t i = 0; i < branches.count; i++) {
        struct perf_branch_entry call = branches_entry(branches, i);
        if (!stack->count)
            add_user_frame(stack, call.to, true);
        add_user_frame(stack, call.from, true);
    }
}

/* False for any other architecture. A stream may not have said which: arm64 has 33 registers in a row. */
static bool find_isa(const struct data_header *header, uint64_t register_mask, enum isa *ret)
{
    const char *name = header->architecture;
    if (!*name)
        name = (register_mask & UINT64_C(0x1ffffffff)) == UINT64_C(0x1ffffffff) ? "aarch64" : "x86_64";
    *ret = strcmp(name, "aarch64") == 0 || strcmp(name, "arm64") == 0 ? ISA_AARCH64 : ISA_X86_64;
    return *ret == ISA_AARCH64 || strcmp(name, "x86_64") == 0;
}

/* The reasons that are the same as in dwell's own recordings, but have another remedy. */
static enum truncation in_terms_of_perf(enum truncation reason)
{
    if (reason == TRUNCATION_COPY_LIMIT)
        return TRUNCATION_SMALL_COPY;
    return reason == TRUNCATION_NO_FILE ? TRUNCATION_FILE_GONE : reason;
}

static struct error *walk_copy(struct data_stacks *stacks, struct process *process, const struct data_sample *sample,
                               struct raw_sample *raw)
{
    struct event event = {.time_ns = sample->stamp.time_ns ? sample->stamp.time_ns : UINT64_MAX, .sample = *raw};
    TRY(finish_user_stack(stacks->walker, stacks->binaries, process, (struct code_stepper){0}, &event, &stacks->user));
    stacks->user.truncation = in_terms_of_perf(stacks->user.truncation);
    return NULL;
}

/* Why a stack that was not walked here may stop short. */
static enum truncation reason_to_doubt(const struct data_stacks *stacks, const struct data_sample *sample,
                                       const struct raw_sample *raw)
{
    const struct perf_event_attr *attributes = &sample->stamp.event->attributes;
    bool has_chain = attributes->sample_type & PERF_SAMPLE_CALLCHAIN;
    bool has_user_chain = has_chain && !attributes->exclude_callchain_user;
    if (raw->outcome == WALK_32_BIT)
        return TRUNCATION_32_BIT;
    if (raw->outcome == WALK_HOPELESS)
        return TRUNCATION_FOREIGN_CODE;
    bool is_kernel_thread = raw->outcome == WALK_KERNEL_THREAD || (has_user_chain && !stacks->cookie);
    if (!stacks->user.count && raw->kernel_count && is_kernel_thread && cursor_left(&sample->chain))
        return TRUNCATION_NONE;
    return has_user_chain || stacks->user.count > 1 ? TRUNCATION_CHAIN_ENDED : TRUNCATION_NO_CHAIN;
}

/* Leaves the outcome as WALK_MISSED if there is a copy to walk. */
static void read_copy(const struct data_header *header, const struct data_sample *sample, struct raw_sample *raw)
{
    const struct perf_event_attr *attributes = &sample->stamp.event->attributes;
    struct cursor user = sample->user;
    uint64_t mask = attributes->sample_regs_user;
    bool is_known = find_isa(header, mask, &raw->registers.isa);
    if (!cursor_left(&user)) {
        raw->outcome = WALK_NOT_TAKEN;
        struct cursor registers = sample->registers; /* beside a chain of frame pointers: arm64's link register */
        if (cursor_u64(&registers) == PERF_SAMPLE_REGS_ABI_64)
            perf_registers_read(&registers, mask, &raw->registers);
    } else if (is_known && perf_registers_suffice(raw->registers.isa, mask)) {
        perf_record_decode_user_stack(&user, mask, raw);
        raw->outcome = user.failed ? WALK_NOT_TAKEN : raw->outcome;
    } else {
        uint64_t abi = cursor_u64(&user);
        raw->outcome = !abi ? WALK_KERNEL_THREAD : abi == PERF_SAMPLE_REGS_ABI_32 ? WALK_32_BIT : WALK_HOPELESS;
    }
}

static struct error *find_frames(struct data_stacks *stacks, struct process *process, const struct data_sample *sample,
                                 const struct cursor *deferred, struct raw_sample *raw)
{
    const struct perf_event_attr *attributes = &sample->stamp.event->attributes;
    struct user_stack *user = &stacks->user;
    bool in_kernel = sample->mode == PERF_RECORD_MISC_KERNEL;
    split_chain(stacks, sample->chain, in_kernel ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER, raw);
    size_t depth_limit = attributes->sample_max_stack ? attributes->sample_max_stack : PERF_MAX_STACK_DEPTH;
    bool is_too_deep = raw->kernel_count >= MIN(depth_limit, MAX_KERNEL_FRAMES);
    if (deferred)
        split_chain(stacks, *deferred, PERF_CONTEXT_USER, raw);
    if (in_kernel && !raw->kernel_count && sample->stamp.ip)
        stacks->kernel_frames[raw->kernel_count++] = sample->stamp.ip;
    if (!in_kernel && !user->count)
        add_user_frame(user, sample->stamp.ip, true);

    read_copy(stacks->header, sample, raw);
    if (raw->outcome == WALK_MISSED) {
        TRY(walk_copy(stacks, process, sample, raw));
    } else {
        bool has_calls = attributes->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK && sample->branches.count;
        if (has_calls)
            follow_branches(user, sample->branches);
        else if (user->count > 1)
            TRY(finish_add_link(stacks->walker, stacks->binaries, process, &raw->registers, user));
        TRY(finish_listed_stack(stacks->walker, stacks->binaries, process, reason_to_doubt(stacks, sample, raw), user));
        user->used_frame_pointer = !has_calls && user->count > 1;
        user->used_call_records = has_calls && user->count > 1;
    }
    if (!user->truncation && is_too_deep)
        user->truncation = TRUNCATION_KERNEL_TOO_DEEP;
    return NULL;
}

struct error *data_stacks_locate(struct data_stacks *stacks, struct process *process, const struct data_sample *sample,
                                 const struct cursor *deferred, struct batch_sample *ret)
{
    struct user_stack *user = &stacks->user;
    struct raw_sample raw = {.kernel_frames = stacks->kernel_frames, .branches = sample->branches};
    stacks->cookie = user->count = 0;
    user->used_frame_pointer = user->used_call_records = false;
    user->truncation = TRUNCATION_FOREIGN_CODE;
    if (sample->mode <= PERF_RECORD_MISC_USER)
        TRY(find_frames(stacks, process, sample, deferred, &raw));
    ret->frame_count = finish_list_frames(stacks->frames, user, &raw);
    ret->flags = finish_sample_flags(user);
    ret->root = user->truncation ? LOCATION_TRUNCATED : LOCATION_CODE;
    ret->truncation = user->truncation;
    return NULL;
}
