#include "analysis/sampling.h"

#include <math.h>

#include "base/clock.h"
#include "base/divisor.h"

#define DEFAULT_PERIOD_NS ((double)MILLISECOND_NS)
#define MAX_EXACT 0x1p53

/* Until a site's waits show otherwise, each may be out by a few of the scheduler's time slices. */
#define GUESSED_JITTER_NS (10.0 * MILLISECOND_NS)
#define GUESS_WEIGHT 2

/* A few round numbers have a common factor without meaning anything by it, unless it is as large as a period in ns. */
#define PLAIN_FACTOR 1e5
#define MAX_COINCIDENCE 1e-3

/* More than a day of a CPU at 1 kHz, but a tenth of a second in ns. Real counts that large have a tail of small ones.
 */
#define IMPLAUSIBLE_TOTAL 1e8
#define IMPLAUSIBLE_SMALLEST 5e5
#define SMALL_COUNT 10

enum {
    PLAIN_DISTINCT_VALUES = 5,
    MAX_DISTINCT_VALUES = 16,
    MAX_DECIMALS = 6,
    SMALL_BLOCK_BYTES = 16,
};

/* The sums of one file or of several. Those of waits are left out, since they are measured and not counted. */
struct sums {
    VECTOR(double) values; /* none is zero */
    bool has_negative, has_waits;
};

static void sums_deinit(struct sums *sums)
{
    vector_deinit(&sums->values);
}

/* Or sums that say how many samples they are of. */
static bool has_single_samples(const struct view *view)
{
    VECTOR_EACH(sample, &view->profile->samples) {
        if (sample->repeats)
            return true;
    }
    return view->selected_blocks || view->profile->info.collector != COLLECTOR_IMPORT || view->profile->info.has_times;
}

static struct error *add_sums(struct sums *sums, const struct view *view)
{
    const struct profile *profile = view->profile;
    size_t metric = profile_find_metric(profile, view->metric);
    VECTOR_EACH(sample, &profile->samples) {
        if (sample->metric != metric || sample->weight == 0)
            continue;
        sums->has_negative |= sample->weight < 0;
        if (profile_stack_waits(profile, sample->stack, NULL))
            sums->has_waits = true;
        else
            TRY_ALLOC(VECTOR_PUSH(&sums->values, sample->weight));
    }
    return NULL;
}

static size_t count_distinct(const struct sums *sums)
{
    double seen[MAX_DISTINCT_VALUES];
    size_t count = 0;
    for (size_t i = 0; i < sums->values.count && count < MAX_DISTINCT_VALUES; i++) {
        size_t at = 0;
        while (at < count && seen[at] != sums->values.items[i])
            at++;
        seen[at] = sums->values.items[i];
        count += at == count;
    }
    return count;
}

/* The greatest common divisor of the values times `scale`, or 0 unless they are then whole. */
static double common_divisor(const struct sums *sums, double scale)
{
    uint64_t divisor = 0;
    VECTOR_EACH(value, &sums->values) {
        double scaled = *value * scale;
        if (scaled > MAX_EXACT || fabs(scaled - round(scaled)) > scaled * 1e-15)
            return 0;
        divisor = divisor_in_common(divisor, (uint64_t)round(scaled));
    }
    return (double)divisor;
}

static bool could_be_counts(const struct sums *sums, double quantum)
{
    double total = 0, smallest = INFINITY;
    size_t small = 0;
    VECTOR_EACH(value, &sums->values) {
        total += *value / quantum;
        smallest = MIN(smallest, *value / quantum);
        small += *value / quantum <= SMALL_COUNT;
    }
    return smallest < IMPLAUSIBLE_SMALLEST && (total < IMPLAUSIBLE_TOTAL || small * 10 > sums->values.count);
}

static struct sampling infer_from_sums(const struct sums *sums)
{
    if (sums->has_negative)
        return (struct sampling){SAMPLING_NEGATIVE};
    double scale = 1, divisor = common_divisor(sums, scale), distinct = (double)count_distinct(sums);
    for (int decimals = 0; divisor == 0 && decimals < MAX_DECIMALS; decimals++)
        divisor = common_divisor(sums, scale *= 10);
    bool no_coincidence = pow(divisor, 1 - distinct) < MAX_COINCIDENCE;
    if (divisor > 1 && no_coincidence && (distinct >= PLAIN_DISTINCT_VALUES || divisor / scale >= PLAIN_FACTOR) &&
        could_be_counts(sums, divisor / scale))
        return (struct sampling){SAMPLING_FACTOR, divisor / scale};
    if (sums->values.count ? !could_be_counts(sums, 1) : sums->has_waits)
        return (struct sampling){SAMPLING_LARGE};
    if (sums->values.count && scale > 1)
        return (struct sampling){SAMPLING_FRACTIONAL};
    return (struct sampling){SAMPLING_COUNTS, 1};
}

static struct sampling infer_from_samples(const struct view *view)
{
    const struct profile *profile = view->profile;
    if (view->selected_blocks) {
        double interval = (double)profile->info.alloc_interval_bytes;
        return (struct sampling){.basis = SAMPLING_RECORDED,
                                 .quantum = MAX(view->unit == UNIT_COUNT ? interval / SMALL_BLOCK_BYTES : interval, 1)};
    }
    if (view->unit == UNIT_NANOSECONDS && view_frequency_hz(view))
        return (struct sampling){SAMPLING_RECORDED, (double)SECOND_NS / profile->info.frequency_hz};
    double sum = 0, squares = 0;
    for (size_t row = 0; row < profile->samples.count; row++) {
        const struct profile_sample *sample = &profile->samples.items[row];
        if (!view->selected[row] || sample->wait)
            continue;
        if (sample->weight < 0)
            return (struct sampling){SAMPLING_NEGATIVE};
        sum += sample->weight;
        squares += sample->weight * sample->weight / (double)profile_sample_count(sample);
    }
    double usual = view->unit == UNIT_NANOSECONDS ? DEFAULT_PERIOD_NS : 1;
    return (struct sampling){SAMPLING_RECORDED, sum > 0 ? squares / sum : usual};
}

struct error *sampling_infer(const struct view *const *views, size_t count, double stated_quantum, struct sampling *ret)
{
    CLEANUP(sums_deinit) struct sums all = {0};
    for (size_t i = 0; i < count; i++) {
        if (!has_single_samples(views[i]))
            TRY(add_sums(&all, views[i]));
    }
    struct sampling joint = infer_from_sums(&all);
    for (size_t i = 0; i < count; i++) {
        CLEANUP(sums_deinit) struct sums own = {0};
        if (has_single_samples(views[i])) {
            ret[i] = infer_from_samples(views[i]);
            continue;
        }
        TRY(add_sums(&own, views[i]));
        ret[i] = infer_from_sums(&own);
        if (stated_quantum > 0 && !own.has_negative)
            ret[i] = (struct sampling){SAMPLING_STATED, stated_quantum};
        else if (joint.basis == SAMPLING_FACTOR &&
                 (ret[i].basis != SAMPLING_FACTOR || count_distinct(&own) < PLAIN_DISTINCT_VALUES))
            ret[i] = joint;
    }
    return NULL;
}

/* The waits at one place in the code. */
struct site {
    double count, sum, squares;
};

/*
 * What their sum varies by, if each is drawn from the lengths that were seen. A few lengths understate that, so it is
 * widened as Student's t would be, and starts from a guess. Waits for a CPU come by chance, so their number varies too.
 */
static double spread_of(const struct profile *profile, uint32_t stack, const struct site *site)
{
    enum wait_cause cause;
    if (profile_stack_waits(profile, stack, &cause) && cause == CAUSE_CPU)
        return site->squares;
    double mean = site->sum / site->count, guess = MIN(mean, GUESSED_JITTER_NS);
    double deviations = site->squares - site->sum * mean + GUESS_WEIGHT * guess * guess;
    return MIN(site->squares, site->count * deviations / MAX(site->count - 3, 1));
}

/*
 * A block adds the variance of its own chance of being sampled, which is none for a large one or if every call was
 * recorded. A cost still gets that of counting its bytes or calls, so that it can be set beside one that was sampled.
 */
static struct error *add_block_variances(const struct view *view, double *variances)
{
    const struct profile *profile = view->profile;
    enum heap_metric metric = heap_metric_of(view->metric);
    AUTO_FREE struct estimate *stacks = calloc(profile->stacks.count, sizeof(*stacks));
    TRY_ALLOC(stacks);
    for (size_t row = 0; row < profile->blocks.count; row++) {
        const struct profile_block *block = &profile->blocks.items[row];
        if (!view->selected_blocks[row] || !block_counts_in(block, metric))
            continue;
        struct estimate estimate = block_estimate(block, metric);
        stacks[block->stack].value += estimate.value;
        stacks[block->stack].variance += estimate.variance;
    }
    for (size_t row = 0; row < profile->samples.count; row++) {
        const struct profile_sample *sample = &profile->samples.items[row];
        const struct estimate *stack = &stacks[sample->stack];
        if (view->selected[row] && sample->flags & SAMPLE_OF_BLOCKS && stack->value > 0)
            variances[view->sample_stacks[row]] += sample->weight * MAX(stack->variance / stack->value, 1);
    }
    return NULL;
}

/*
 * Samples arrive by chance, so each adds the square of its weight. A wait that was measured has no such noise, but the
 * next run would not repeat it to the nanosecond. It gets the noise that it would have if it had been sampled, as the
 * short ones were, or that of the spread of the waits at its site, whichever is more.
 */
struct error *sampling_add_variances(struct sampling sampling, const struct view *view, double *variances)
{
    const struct profile *profile = view->profile;
    AUTO_FREE struct site *sites = calloc(profile->waits.count > 1 ? profile->stacks.count : 1, sizeof(*sites));
    TRY_ALLOC(sites);
    TRY(view->selected_blocks ? add_block_variances(view, variances) : NULL);
    for (size_t row = 0; row < profile->samples.count; row++) {
        const struct profile_sample *sample = &profile->samples.items[row];
        if (!view->selected[row] || sample->flags & SAMPLE_OF_BLOCKS)
            continue;
        double weight = view_weight(view, sample);
        bool single = sampling.basis == SAMPLING_RECORDED && !sample->wait;
        variances[view->sample_stacks[row]] +=
            weight * (single ? weight / (double)profile_sample_count(sample) : sampling.quantum);
        if (sample->wait) {
            struct site *site = &sites[sample->stack];
            *site = (struct site){site->count + 1, site->sum + weight, site->squares + weight * weight};
        }
    }
    for (size_t row = 0; row < profile->samples.count; row++) {
        const struct profile_sample *sample = &profile->samples.items[row];
        const struct site *site = view->selected[row] && sample->wait ? &sites[sample->stack] : NULL;
        if (site && site->sum > 0) {
            double excess = spread_of(profile, sample->stack, site) / site->sum - sampling.quantum;
            variances[view->sample_stacks[row]] += view_weight(view, sample) * MAX(0, excess);
        }
    }
    return NULL;
}

const char *sampling_basis_name(enum sampling_basis basis)
{
    static const char *const names[] = {
        [SAMPLING_RECORDED] = "recorded", [SAMPLING_COUNTS] = "counts", [SAMPLING_FACTOR] = "factor",
        [SAMPLING_STATED] = "stated",     [SAMPLING_LARGE] = "large",   [SAMPLING_FRACTIONAL] = "fractional",
        [SAMPLING_NEGATIVE] = "negative"};
    return names[basis];
}
