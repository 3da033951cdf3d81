/*
 * The part of the builder that joins a precise instruction to a stack. The CPU names the instruction at once, but the
 * stack is taken at the interrupt, by when the thread may have made calls or returned. The callers are known only if
 * the instruction's function is still on that stack.
 */
#include "record/builder_state.h"

enum {
    MOST_CALLS_IN_SKID = 3
};

static bool is_named_by_runtime(struct batch_frame frame)
{
    return frame.binary && frame.binary->state == BINARY_IS_NAMES;
}

static struct error *is_in_function(struct builder *builder, struct batch_frame frame, uint32_t wanted, bool *ret)
{
    uint32_t row;
    TRY(builder_locate(builder, frame, &row));
    const struct profile_location *locations = builder->profile->locations.items;
    *ret = locations[row].binary == locations[wanted].binary &&
           locations[row].function_start == locations[wanted].function_start;
    return NULL;
}

/* Gives the innermost frame in the leaf's function, or `count`. */
static struct error *find_own_frame(struct builder *builder, const struct batch_frame *frames, uint32_t count,
                                    struct batch_frame leaf, uint32_t *ret)
{
    uint32_t wanted, calls = 0;
    TRY(builder_locate(builder, leaf, &wanted));
    for (*ret = count; *ret && calls <= MOST_CALLS_IN_SKID;) {
        struct batch_frame frame = frames[--*ret];
        if (is_named_by_runtime(frame) || !frame.binary != !leaf.binary)
            continue;
        bool is_own;
        TRY(is_in_function(builder, frame, wanted, &is_own));
        if (is_own)
            return NULL;
        calls++;
    }
    *ret = count;
    return NULL;
}

struct error *builder_undo_skid(struct builder *builder, struct batch_sample *sample, const struct batch_frame **frames)
{
    const struct batch_frame *all = *frames;
    uint32_t count = sample->frame_count - 1, own;
    TRY(find_own_frame(builder, all, count, all[count], &own));
    if (own == count) {
        *frames += count;
        sample->frame_count = 1;
        sample->root = LOCATION_TRUNCATED;
        sample->truncation = TRUNCATION_SKID;
        return NULL;
    }
    sample->frame_count = own + 1;
    while (sample->frame_count < count && is_named_by_runtime(all[sample->frame_count]))
        sample->frame_count++; /* what an interpreter's function was running */
    TRY_ALLOC(VECTOR_RESERVE(&builder->joined, sample->frame_count));
    *frames = memcpy(builder->joined.items, all, sample->frame_count * sizeof(*all));
    builder->joined.items[own] = all[count];
    return NULL;
}
