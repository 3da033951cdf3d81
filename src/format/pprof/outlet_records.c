/* Sums a profile's samples into records. */
#include <math.h>

#include "base/hash.h"
#include "format/pprof/outlet.h"

enum {
    MAX_VALUES = 1 << 27
};

struct sums {
    VECTOR(double) values;
    struct index index; /* of the records */
};

static void sums_deinit(struct sums *sums)
{
    vector_deinit(&sums->values);
    index_deinit(&sums->index);
}

static struct error *list_columns(struct outlet *outlet)
{
    const struct profile *profile = outlet->view->profile;
    VECTOR_EACH(metric, &profile->metrics) {
        struct outlet_column column = {.name = profile->strings.items[metric->name], .unit = metric->unit};
        TRY_ALLOC(VECTOR_PUSH(&outlet->columns, column));
    }
    outlet->default_column = profile->metrics.count ? profile_find_metric(profile, outlet->view->metric) : 0;
    bool is_sampled = profile->info.frequency_hz || !profile->metrics.count;
    if (is_sampled && profile_find_metric(profile, METRIC_SAMPLES) == profile->metrics.count)
        TRY_ALLOC(
            VECTOR_PUSH(&outlet->columns, (struct outlet_column){.name = text_of(METRIC_SAMPLES), .unit = UNIT_COUNT}));
    return NULL;
}

static struct error *find_record(struct outlet *outlet, struct sums *sums, struct outlet_record record, uint32_t *ret)
{
    uint64_t hash = hash_bytes(&record, sizeof(record));
    for (struct index_probe probe = index_probe(&sums->index, hash); index_next(&sums->index, &probe, ret);) {
        if (memcmp(&outlet->records.items[*ret], &record, sizeof(record)) == 0)
            return NULL;
    }
    size_t columns = outlet->columns.count;
    if (sums->values.count + columns > MAX_VALUES)
        return error_new("its stacks and metrics make more than the limit of %d values; select a part", MAX_VALUES);
    *ret = (uint32_t)outlet->records.count;
    TRY_ALLOC(VECTOR_PUSH(&outlet->records, record) && index_add(&sums->index, hash, *ret));
    TRY_ALLOC(VECTOR_RESERVE(&sums->values, columns));
    memset(sums->values.items + sums->values.count, 0, columns * sizeof(double));
    sums->values.count += columns;
    return NULL;
}

static bool is_own(const struct profile_sample *sample, size_t blame)
{
    return sample->metric != blame && !(sample->flags & SAMPLE_DERIVED);
}

static struct error *add_samples(struct outlet *outlet, struct sums *sums)
{
    const struct profile *profile = outlet->view->profile;
    size_t wall = profile_find_metric(profile, METRIC_WALL), blame = profile_find_metric(profile, METRIC_BLAME);
    size_t metrics = profile->metrics.count;
    bool any_own = false; /* a selection may have left only the derived */
    VECTOR_EACH(sample, &profile->samples)
        any_own |= is_own(sample, blame);
    VECTOR_EACH(sample, &profile->samples) {
        uint32_t row;
        struct outlet_record record = {
            .stack = sample->stack, .thread = sample->thread, .subject = profile->waits.items[sample->wait].subject};
        TRY(find_record(outlet, sums, record, &row));
        double *values = sums->values.items + row * outlet->columns.count;
        // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a record that is found has its values
        values[sample->metric] += sample->weight;
        if (sample->flags & SAMPLE_IN_WALL && wall < metrics && sample->metric != wall)
            values[wall] += sample->weight;
        if (outlet->columns.count > metrics && (!any_own || is_own(sample, blame)))
            values[metrics] += (double)profile_sample_count(sample);
    }
    return NULL;
}

/* Fractions of a nanosecond or a byte do not matter, but a count may be nothing else. */
static struct error *round_column(struct outlet *outlet, const struct sums *sums, size_t first)
{
    struct outlet_column *column = &outlet->columns.items[first];
    size_t step = outlet->columns.count;
    double magnitude = 0;
    for (size_t i = first; i < sums->values.count; i += step) {
        column->in_millionths |= column->unit == UNIT_COUNT && sums->values.items[i] != floor(sums->values.items[i]);
        magnitude += fabs(sums->values.items[i]);
    }
    column->in_millionths &= magnitude < 1e12;
    for (size_t i = first; i < sums->values.count; i += step) {
        double value = round(sums->values.items[i] * (column->in_millionths ? 1e6 : 1));
        if (!(value >= -0x1p63 && value < 0x1p63))
            return error_new("a value of '%.80s' does not fit the format's 64-bit integers", column->name.bytes);
        outlet->values[i] = (int64_t)value;
    }
    return NULL;
}

struct error *outlet_sum_records(struct outlet *outlet)
{
    CLEANUP(sums_deinit) struct sums sums = {0};
    TRY(list_columns(outlet));
    TRY(add_samples(outlet, &sums));
    TRY_ALLOC(outlet->values = calloc(sums.values.count + 1, sizeof(*outlet->values)));
    for (size_t column = 0; column < outlet->columns.count; column++)
        TRY(round_column(outlet, &sums, column));
    return NULL;
}
