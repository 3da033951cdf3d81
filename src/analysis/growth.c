#include "analysis/growth.h"

enum {
    FIRST_QUARTER = GROWTH_STEPS / 4,
    HALF = GROWTH_STEPS / 2,
    THIRD_QUARTER = 3 * GROWTH_STEPS / 4,
    END = GROWTH_STEPS,
    LEAST_STEPS_WITH_SURVIVORS = 3, /* of the last four */
};

static double moment_of(struct growth_span span, size_t step)
{
    return (double)span.from_ns + ((double)span.until_ns - (double)span.from_ns) * (double)step / GROWTH_STEPS;
}

/* One of unknown fate counts while it may have been there. Otherwise those that came after it would look like a gain.
 */
static bool is_there(const struct profile_block *block, struct growth_span span, size_t step)
{
    if (step == END)
        return block_is_live(block);
    double moment = moment_of(span, step);
    bool has_begun = (double)block->time_ns < moment || block->flags & BLOCK_BEGAN_EARLIER;
    return has_begun && (block_is_live(block) || (block->id && (double)block_end_ns(block) > moment));
}

static void add_live(struct growth *growth, const struct profile_block *block, struct growth_span span)
{
    size_t step = 0;
    while (!is_there(block, span, step))
        step++;
    growth->has_survivors[step] = true;
    estimate_add(&growth->live, block_estimate(block, HEAP_LIVE));
    estimate_add(&growth->live_blocks, block_estimate(block, HEAP_ALLOCATIONS));
    growth->byte_ages += block->bytes * (double)block->lifetime_ns;
    growth->oldest_ns = MAX(growth->oldest_ns, block->lifetime_ns);
    growth->samples += block->samples;
}

void growth_add(struct growth *growth, const struct profile_block *block, struct growth_span span)
{
    int64_t middle_ns = span.from_ns + (span.until_ns - span.from_ns) / 2;
    growth->half.from_ns = growth->half.until_ns ? MIN(growth->half.from_ns, middle_ns) : middle_ns;
    growth->half.until_ns = MAX(growth->half.until_ns, span.until_ns);
    for (size_t step = 0; step <= END; step++)
        growth->levels[step] += is_there(block, span, step) ? block->bytes : 0;
    if (is_there(block, span, HALF) != is_there(block, span, END)) {
        growth->gain_squares += block->bytes * block->bytes;
        growth->gain_variance += block_variance(block);
    }
    if (block_is_live(block))
        add_live(growth, block, span);
    else if (block->fate == FATE_FREED)
        growth->freed_bytes += block->bytes;
    else
        growth->unknown_bytes += block->bytes;
}

static double gain_since(const struct growth *growth, size_t step)
{
    return growth->levels[END] - growth->levels[step];
}

bool growth_has_settled(const struct growth *growth)
{
    bool has_enough_samples = growth->samples >= (uint64_t)GROWTH_SIGMAS * GROWTH_SIGMAS;
    if (has_enough_samples)
        return growth_judge(growth) > VERDICT_UNSURE;
    return growth->gain_squares == 0 && gain_since(growth, 1) == 0;
}

double growth_sigmas(const struct growth *growth)
{
    return growth->gain_squares > 0 ? gain_since(growth, HALF) / sqrt(growth->gain_squares) : 0;
}

struct estimate growth_rate(const struct growth *growth)
{
    double seconds = (double)MAX(growth->half.until_ns - growth->half.from_ns, 1) / SECOND_NS;
    return (struct estimate){.value = round(gain_since(growth, HALF) / seconds),
                             .variance = growth->gain_variance / (seconds * seconds)};
}

/* A burst that is about to be freed, or a load that happened once, has all its blocks from a step or two. */
static bool has_spread_survivors(const struct growth *growth)
{
    size_t steps = 0;
    for (size_t step = HALF + 1; step <= END; step++)
        steps += growth->has_survivors[step];
    return steps >= LEAST_STEPS_WITH_SURVIVORS;
}

static size_t count_rising_quarters(const struct growth *growth)
{
    size_t rises = 0;
    for (size_t step = HALF; step <= END; step += FIRST_QUARTER)
        rises += growth->levels[step] > growth->levels[step - FIRST_QUARTER];
    return rises;
}

static bool never_falls(const struct growth *growth)
{
    for (size_t step = FIRST_QUARTER; step < END; step++) {
        if (growth->levels[step + 1] < growth->levels[step])
            return false;
    }
    return true;
}

enum growth_verdict growth_judge(const struct growth *growth)
{
    double gain = gain_since(growth, HALF), late_gain = gain_since(growth, THIRD_QUARTER);
    bool is_clear = growth_sigmas(growth) >= GROWTH_SIGMAS, goes_on = 4 * late_gain >= gain;
    bool turns_over = growth->freed_bytes >= growth->live.value;
    if (is_clear && goes_on && late_gain < gain && has_spread_survivors(growth))
        return VERDICT_GROWING;

    size_t rises = count_rising_quarters(growth);
    bool is_recent_or_backlog = is_clear && goes_on && (!turns_over || rises == 3);
    bool is_sparse = !is_clear && rises >= 2 && never_falls(growth);
    bool is_obscured = growth->unknown_bytes > 0 && late_gain > 0 && !turns_over;
    if (is_recent_or_backlog || is_sparse || is_obscured)
        return VERDICT_UNSURE;
    return turns_over ? VERDICT_CHURN : VERDICT_KEPT;
}
