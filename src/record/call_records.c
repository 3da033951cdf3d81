#include "record/call_records.h"

#include "record/branches.h"

enum {
    MAX_CALL_BYTES = 15
};

/* With any other reason, the frames so far may be wrong, or more would not help. */
static bool lacks_callers(const struct user_stack *stack)
{
    switch (stack->truncation) {
    case TRUNCATION_COPY_LIMIT:
    case TRUNCATION_PAGE_ABSENT:
    case TRUNCATION_NO_UNWIND_INFO:
    case TRUNCATION_BAD_UNWIND_INFO:
    case TRUNCATION_BAD_STACK:
    case TRUNCATION_REGISTER_LOST:
    case TRUNCATION_NO_FILE:
    case TRUNCATION_OVERLOAD:
        return stack->count > 0;
    default:
        return false;
    }
}

static bool returns_to(struct perf_branch_entry call, uint64_t address)
{
    return address > call.from && address - call.from <= MAX_CALL_BYTES;
}

/* Whether the copy has the return addresses of the calls from `first` on, in their order. */
static bool are_on_stack(const struct stack_copy *copy, struct raw_branches calls, size_t first)
{
    size_t offset = -copy->address % sizeof(uint64_t);
    for (; first < calls.count && offset + sizeof(uint64_t) <= copy->size; offset += sizeof(uint64_t)) {
        size_t page = (copy->address + offset) / STACK_PAGE_BYTES - copy->address / STACK_PAGE_BYTES;
        if (page < 64 && copy->absent_pages >> page & 1)
            break;
        uint64_t word;
        memcpy(&word, copy->bytes + offset, sizeof(word));
        first += returns_to(branches_entry(calls, first), word);
    }
    return first == calls.count;
}

static bool is_confirmed(const struct raw_sample *sample, const struct user_stack *stack)
{
    bool copy_ran_out = stack->truncation == TRUNCATION_COPY_LIMIT || stack->truncation == TRUNCATION_PAGE_ABSENT;
    if (!sample->copy_count || copy_ran_out)
        return stack->count > 1;
    return are_on_stack(&sample->copies[0], sample->branches, stack->count - 1);
}

enum call_join call_records_join(const struct raw_sample *sample, struct user_stack *stack)
{
    struct raw_branches calls = sample->branches;
    if (!(calls.sample_type & PERF_SAMPLE_BRANCH_CALL_STACK) || !lacks_callers(stack) || calls.count < stack->count)
        return CALLS_NOT_JOINED;
    for (size_t i = 1; i < stack->count; i++) {
        if (stack->frames[i] & FRAME_EXACT || !returns_to(branches_entry(calls, i - 1), stack->frames[i]))
            return CALLS_NOT_JOINED;
    }
    enum call_join join = is_confirmed(sample, stack) ? CALLS_CONFIRMED : CALLS_UNCONFIRMED;
    for (size_t i = stack->count - 1; i < calls.count && stack->count < MAX_USER_FRAMES; i++) {
        uint64_t from = branches_entry(calls, i).from;
        if (branches_is_kernel_address(from))
            break;
        stack->frames[stack->count++] = from | FRAME_EXACT;
    }
    return join;
}
