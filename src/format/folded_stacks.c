#include "format/folded_stacks.h"

#include "format/folded.h"

void folded_stacks_deinit(struct folded_stacks *stacks)
{
    vector_deinit(&stacks->locations);
    vector_deinit(&stacks->sums);
    buffer_deinit(&stacks->last_frames);
    vector_deinit(&stacks->last_steps);
}

static struct error *find_location(struct folded_stacks *stacks, struct text frame, uint32_t *ret)
{
    uint32_t string;
    TRY(profile_intern_string(stacks->profile, frame, &string));
    while (stacks->locations.count <= string)
        TRY_ALLOC(VECTOR_PUSH(&stacks->locations, 0));
    if (!stacks->locations.items[string]) {
        struct profile_location name_only = {.kind = LOCATION_CODE, .symbol_count = 1};
        TRY(profile_intern_named_location(stacks->profile, name_only, &(struct profile_symbol){.name = string}, ret));
        stacks->locations.items[string] = *ret + 1;
    }
    *ret = stacks->locations.items[string] - 1;
    return NULL;
}

static size_t common_prefix_length(struct text a, struct text b)
{
    size_t limit = MIN(a.length, b.length), length = 0;
    while (limit - length >= sizeof(uint64_t) && memcmp(a.bytes + length, b.bytes + length, sizeof(uint64_t)) == 0)
        length += sizeof(uint64_t);
    while (length < limit && a.bytes[length] == b.bytes[length])
        length++;
    return length;
}

/* Makes `frames` the last stack, keeping the steps that it shares with the one before. Returns the last of those. */
static const struct folded_step *keep_shared_steps(struct folded_stacks *stacks, struct text frames)
{
    size_t shared_bytes = common_prefix_length(frames, buffer_text(&stacks->last_frames));
    buffer_clear(&stacks->last_frames);
    buffer_append(&stacks->last_frames, frames.bytes, frames.length);
    for (; stacks->last_steps.count; stacks->last_steps.count--) {
        const struct folded_step *step = &stacks->last_steps.items[stacks->last_steps.count - 1];
        if (step->end < shared_bytes)
            return step;
    }
    return NULL;
}

static struct error *find_stack(struct folded_stacks *stacks, struct text frames, uint32_t *ret)
{
    const struct folded_step *shared = keep_shared_steps(stacks, frames);
    TRY_ALLOC(!stacks->last_frames.failed);
    struct folded_step step = shared ? *shared : (struct folded_step){0};

    for (size_t start = shared ? step.end + 1 : 0; step.end < frames.length; start = step.end + 1) {
        if (stacks->last_steps.count == FOLDED_MAX_FRAMES)
            return error_new("a stack has more than the limit of %d frames", FOLDED_MAX_FRAMES);
        const char *separator = memchr(frames.bytes + start, ';', frames.length - start);
        step.end = separator ? (size_t)(separator - frames.bytes) : frames.length;

        struct profile_stack stack = {.caller = step.stack};
        TRY(find_location(stacks, (struct text){frames.bytes + start, step.end - start}, &stack.location));
        TRY(profile_intern_stack(stacks->profile, stack, &step.stack));
        TRY_ALLOC(VECTOR_PUSH(&stacks->last_steps, step));
    }
    *ret = step.stack;
    return NULL;
}

struct error *folded_stacks_add(struct folded_stacks *stacks, struct text frames, long double count)
{
    uint32_t stack = 0;
    TRY(find_stack(stacks, frames, &stack));
    while (stacks->sums.count <= stack)
        TRY_ALLOC(VECTOR_PUSH(&stacks->sums, (struct folded_sum){0}));
    stacks->sums.items[stack].count += count;
    stacks->sums.items[stack].seen = true;
    return NULL;
}

struct error *folded_stacks_finish(struct folded_stacks *stacks)
{
    struct profile_metric metric = {.unit = UNIT_COUNT};
    uint32_t metric_row;
    TRY(profile_intern_string(stacks->profile, text_of("samples"), &metric.name));
    TRY(profile_intern_metric(stacks->profile, metric, &metric_row));

    for (uint32_t stack = 0; stack < stacks->sums.count; stack++) {
        const struct folded_sum *sum = &stacks->sums.items[stack];
        struct profile_sample sample = {.weight = (double)sum->count, .stack = stack, .metric = (uint16_t)metric_row};
        if (sum->seen)
            TRY(profile_add_sample(stacks->profile, sample));
    }
    return NULL;
}
