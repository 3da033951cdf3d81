#include "profile/heap.h"

#include <math.h>

#include "base/clock.h"
#include "profile/heap_peak.h"

/* Blocks of one stack and thread share a sample within this much time, or every call would take four. */
#define SAMPLE_GRID_NS (10 * MILLISECOND_NS)

static const char *const names[HEAP_METRIC_COUNT] = {METRIC_ALLOC, METRIC_ALLOCATIONS, METRIC_LIVE, METRIC_PEAK};

enum heap_metric heap_metric_of(const char *name)
{
    enum heap_metric metric = 0;
    while (metric < HEAP_METRIC_COUNT && strcmp(name, names[metric]) != 0)
        metric++;
    return metric;
}

const char *heap_metric_name(enum heap_metric metric)
{
    return names[metric];
}

bool block_counts_in(const struct profile_block *block, enum heap_metric metric)
{
    if (metric == HEAP_LIVE)
        return block_is_live(block);
    return metric == HEAP_PEAK ? block->flags & BLOCK_AT_PEAK : !(block->flags & BLOCK_BEGAN_EARLIER);
}

struct estimate block_estimate(const struct profile_block *block, enum heap_metric metric)
{
    if (metric == HEAP_ALLOCATIONS)
        return (struct estimate){.value = block->count,
                                 .variance = MAX(block->count * (block->count / block->samples - 1), 0)};
    return (struct estimate){.value = block->bytes, .variance = block_variance(block)};
}

struct estimate heap_total(const struct profile *profile, const bool *selected, enum heap_metric metric)
{
    struct estimate total = {0};
    for (size_t row = 0; row < profile->blocks.count; row++) {
        if ((selected && !selected[row]) || !block_counts_in(&profile->blocks.items[row], metric))
            continue;
        struct estimate part = block_estimate(&profile->blocks.items[row], metric);
        total.value += part.value;
        total.variance += part.variance;
    }
    return total;
}

double heap_unknown_bytes(const struct profile *profile, const bool *selected)
{
    double bytes = 0;
    for (size_t row = 0; row < profile->blocks.count; row++) {
        const struct profile_block *block = &profile->blocks.items[row];
        bytes += (!selected || selected[row]) && block->fate == FATE_UNKNOWN ? block->bytes : 0;
    }
    return bytes;
}

struct error *heap_add_metrics(struct profile *profile)
{
    for (size_t i = 0; i < HEAP_METRIC_COUNT; i++) {
        struct profile_metric metric = {.unit = i == HEAP_ALLOCATIONS ? UNIT_COUNT : UNIT_BYTES};
        TRY(profile_intern_string(profile, text_of(names[i]), &metric.name));
        TRY(profile_intern_metric(profile, metric, &(uint32_t){0}));
    }
    return NULL;
}

struct stack_state {
    size_t last_sample; /* its row + 1 */
    double owed;        /* weights are whole, and what rounding takes from one goes to the stack's next */
};

static struct error *add_sample(struct profile *profile, struct stack_state *state, struct profile_sample sample)
{
    double exact = sample.weight + state->owed;
    sample.weight = floor(exact + 0.5);
    state->owed = exact - sample.weight;
    struct profile_sample *last = state->last_sample ? &profile->samples.items[state->last_sample - 1] : NULL;
    if (last && last->thread == sample.thread && last->time_ns / SAMPLE_GRID_NS == sample.time_ns / SAMPLE_GRID_NS) {
        last->weight += sample.weight;
        last->repeats += profile_sample_count(&sample);
        return NULL;
    }
    state->last_sample = profile->samples.count + 1;
    return profile_add_sample(profile, sample);
}

static struct error *derive_metric(struct profile *profile, enum heap_metric metric, int64_t earliest_ns)
{
    size_t row = profile_find_metric(profile, names[metric]);
    if (row == profile->metrics.count)
        return NULL;
    AUTO_FREE struct stack_state *states = calloc(profile->stacks.count, sizeof(*states));
    TRY_ALLOC(states);
    VECTOR_EACH(block, &profile->blocks) {
        if (!block_counts_in(block, metric))
            continue;
        struct profile_sample sample = {
            .time_ns = (uint64_t)MAX(block->time_ns, earliest_ns),
            .weight = block_estimate(block, metric).value,
            .stack = block->stack,
            .thread = block->thread,
            .metric = (uint16_t)row,
            .flags = SAMPLE_OF_BLOCKS | (metric == HEAP_ALLOC ? 0 : SAMPLE_DERIVED),
            .repeats = block->samples - 1,
        };
        TRY(add_sample(profile, &states[block->stack], sample));
    }
    return NULL;
}

static struct error *derive_from(struct profile *profile, int64_t earliest_ns)
{
    if (!profile->info.peak_is_marked)
        TRY(heap_mark_peak(profile, earliest_ns));
    profile->info.peak_is_marked = true;
    size_t kept = 0;
    VECTOR_EACH(sample, &profile->samples) {
        if (!(sample->flags & SAMPLE_OF_BLOCKS))
            profile->samples.items[kept++] = *sample;
    }
    profile->samples.count = kept;
    for (enum heap_metric metric = 0; metric < HEAP_METRIC_COUNT; metric++)
        TRY(derive_metric(profile, metric, earliest_ns));
    return NULL;
}

struct error *heap_derive(struct profile *profile)
{
    return profile->info.has_blocks ? derive_from(profile, 0) : NULL;
}

/* False if the block was not there at any time in the range. A shared row is inside or outside as a whole. */
static bool clip(struct profile_block *block, int64_t from_ns, int64_t until_ns)
{
    int64_t end_ns = block->id ? block_end_ns(block) : block->time_ns;
    if (block->time_ns >= until_ns || end_ns < from_ns)
        return false;
    if (block->time_ns < from_ns)
        block->flags |= BLOCK_BEGAN_EARLIER;
    if (end_ns >= until_ns) {
        block->lifetime_ns = (uint64_t)until_ns - (uint64_t)block->time_ns;
        block->fate = block->fate == FATE_UNKNOWN ? FATE_UNKNOWN : FATE_HELD;
    }
    return true;
}

struct error *heap_window_init(struct heap_window *window, const struct profile *whole, struct time_range range)
{
    struct profile *profile = &window->profile;
    *profile = *whole;
    memset(&profile->samples, 0, sizeof(profile->samples));
    memset(&profile->blocks, 0, sizeof(profile->blocks));
    VECTOR_EACH(sample, &whole->samples)
        TRY(sample->flags & SAMPLE_OF_BLOCKS ? NULL : profile_add_sample(profile, *sample));
    int64_t from_ns = (int64_t)MIN(range.from_ns, (uint64_t)INT64_MAX);
    int64_t until_ns = (int64_t)MIN(range.until_ns, (uint64_t)INT64_MAX);
    VECTOR_EACH(block, &whole->blocks) {
        struct profile_block part = *block;
        TRY_ALLOC(!clip(&part, from_ns, until_ns) || VECTOR_PUSH(&profile->blocks, part));
    }
    profile->info.peak_is_marked = false;
    return derive_from(profile, from_ns);
}

void heap_window_deinit(struct heap_window *window)
{
    vector_deinit(&window->profile.samples);
    vector_deinit(&window->profile.blocks);
}
