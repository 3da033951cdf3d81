#include "format/folded_stacks.h"

#include "format/folded.h"
#include "format/import.h"

#define COMPARED_BYTES 16 /* at a time, which the compiler does inline */

void folded_stacks_deinit(struct folded_stacks *stacks)
{
    vector_deinit(&stacks->locations);
    vector_deinit(&stacks->rows);
    buffer_deinit(&stacks->last_line);
    vector_deinit(&stacks->last_steps);
    vector_deinit(&stacks->base_samples);
}

static struct error *find_location(struct folded_stacks *stacks, uint32_t name, uint32_t *ret)
{
    while (stacks->locations.count <= name)
        TRY_ALLOC(VECTOR_PUSH(&stacks->locations, 0));
    if (!stacks->locations.items[name]) {
        struct profile_location name_only = {.kind = LOCATION_CODE, .symbol_count = 1};
        TRY(profile_intern_named_location(stacks->profile, name_only, &(struct profile_symbol){.name = name}, ret));
        stacks->locations.items[name] = *ret + 1;
    }
    *ret = stacks->locations.items[name] - 1;
    return NULL;
}

static struct error *intern_callee(struct folded_stacks *stacks, uint32_t caller, struct text frame, uint32_t *ret)
{
    struct folded_stack added = {0};
    struct profile_stack call = {.caller = caller};
    TRY(profile_intern_string(stacks->profile, frame, &added.name));
    TRY(find_location(stacks, added.name, &call.location));
    TRY(profile_intern_stack(stacks->profile, call, ret));
    if (*ret == stacks->rows.count)
        TRY_ALLOC(VECTOR_PUSH(&stacks->rows, added));
    stacks->rows.items[caller].last_callee = *ret;
    return NULL;
}

/* Most frames call what they called the last time, and checking that is several times faster than two hash tables. */
static struct error *descend(struct folded_stacks *stacks, struct text frame, uint32_t *stack)
{
    uint32_t guess = stacks->rows.items[*stack].last_callee;
    if (!guess || !text_equal(frame, stacks->profile->strings.items[stacks->rows.items[guess].name]))
        return intern_callee(stacks, *stack, frame, stack);
    *stack = guess;
    return NULL;
}

static size_t common_prefix_bytes(struct text a, struct text b)
{
    size_t limit = MIN(a.length, b.length), length = 0;
    while (limit - length >= COMPARED_BYTES && memcmp(a.bytes + length, b.bytes + length, COMPARED_BYTES) == 0)
        length += COMPARED_BYTES;
    while (length < limit && a.bytes[length] == b.bytes[length])
        length++;
    return length;
}

/* Lines mostly come sorted, and so begin as the last one did. This keeps the steps that hold for the new one too. */
static struct error *begin_line(struct folded_stacks *stacks, struct text frames)
{
    size_t common = common_prefix_bytes(frames, buffer_text(&stacks->last_line));
    while (stacks->last_steps.count && stacks->last_steps.items[stacks->last_steps.count - 1].end >= common)
        stacks->last_steps.count--;
    stacks->last_line.length = common;
    buffer_append(&stacks->last_line, frames.bytes + common, frames.length - common);
    TRY_ALLOC(!stacks->last_line.failed);
    return NULL;
}

struct error *folded_stacks_add(struct folded_stacks *stacks, struct text frames, long double count)
{
    if (!stacks->rows.count)
        TRY_ALLOC(VECTOR_PUSH(&stacks->rows, (struct folded_stack){0}));
    TRY(begin_line(stacks, frames));
    size_t shared = stacks->last_steps.count, end = shared ? stacks->last_steps.items[shared - 1].end : 0;
    uint32_t stack = shared ? stacks->last_steps.items[shared - 1].stack : 0;
    for (size_t start = shared ? end + 1 : 0; end < frames.length; start = end + 1) {
        TRY(import_check_depth(stacks->last_steps.count + 1));
        const char *separator = memchr(frames.bytes + start, ';', frames.length - start);
        end = separator ? (size_t)(separator - frames.bytes) : frames.length;
        TRY(descend(stacks, (struct text){frames.bytes + start, end - start}, &stack));
        TRY_ALLOC(VECTOR_PUSH(&stacks->last_steps, (struct folded_step){.end = end, .stack = stack}));
    }
    TRY(import_check_tree(stacks->rows.count));
    stacks->rows.items[stack].count += count;
    stacks->rows.items[stack].counted = true;
    return NULL;
}

struct error *folded_stacks_add_base(struct folded_stacks *stacks, long double count)
{
    size_t depth = stacks->last_steps.count;
    struct profile_sample sample = {.weight = (double)count,
                                    .stack = depth ? stacks->last_steps.items[depth - 1].stack : 0,
                                    .flags = SAMPLE_DERIVED};
    TRY_ALLOC(VECTOR_PUSH(&stacks->base_samples, sample));
    return NULL;
}

struct error *folded_stacks_finish(struct folded_stacks *stacks)
{
    uint16_t metric;
    TRY(import_metric(stacks->profile, text_of("samples"), UNIT_COUNT, &metric));
    for (uint32_t stack = 0; stack < stacks->rows.count; stack++) {
        const struct folded_stack *row = &stacks->rows.items[stack];
        struct profile_sample sample = {.weight = (double)row->count, .stack = stack, .metric = metric};
        if (row->counted)
            TRY(profile_add_sample(stacks->profile, sample));
    }
    if (stacks->base_samples.count)
        TRY(import_metric(stacks->profile, text_of(FOLDED_BASE_METRIC), UNIT_COUNT, &metric));
    VECTOR_EACH(sample, &stacks->base_samples) {
        sample->metric = metric;
        TRY(profile_add_sample(stacks->profile, *sample));
    }
    return NULL;
}
