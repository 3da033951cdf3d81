#include "service/server/delivery.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/map.h"
#include "profile/labels.h"
#include "service/refusal.h"
#include "service/server/series_labels.h"

#define MAX_AHEAD_NS (600 * SECOND_NS)

/* A few bytes can refer to a set of long labels, so the size of a body does not bound this work. */
#define MAX_LABEL_BYTES (256 * MIB)

enum {
    /* One byte of a profile can be a sample, or a frame that is a new stack. So much is set aside until that is known.
     */
    WORST_BYTES_PER_BYTE = 48,
    EMPTY_PROFILE_BYTES = 96 * KIB,
    BYTES_PER_ROW = 48, /* of any table, with its share of an index */
};

/* The series of one column, each as one more than its row in the delivery. */
struct sorting {
    struct delivery *delivery;
    const struct delivery_column *column;
    struct buffer type;
    struct map by_thread;
    struct index by_labels;
};

void delivery_deinit(struct delivery *delivery)
{
    VECTOR_EACH(series, &delivery->series) {
        label_set_deinit(&series->labels);
        vector_deinit(&series->samples);
    }
    VECTOR_EACH(profile, &delivery->profiles)
        profile_destroy(*profile);
    vector_deinit(&delivery->series);
    vector_deinit(&delivery->profiles);
}

void delivery_identify(struct delivery *delivery, struct text bytes)
{
    __uint128_t both[] = {delivery->identity, hash_bytes_wide(bytes.bytes, bytes.length)};
    delivery->identity = hash_bytes_wide(both, sizeof(both));
}

static size_t memory_of(const struct profile *profile)
{
    size_t bytes = EMPTY_PROFILE_BYTES;
    VECTOR_EACH(string, &profile->strings)
        bytes += string->length;
    return bytes + BYTES_PER_ROW * (profile->strings.count + profile->symbols.count + profile->locations.count +
                                    profile->stacks.count + profile->threads.count + profile->labels.count +
                                    profile->samples.count + profile->waits.count + profile->blocks.count);
}

struct error *delivery_decode(struct delivery *delivery, struct text bytes, profile_decoder *decode, void *context,
                              struct profile **ret)
{
    CLEANUP(expansion_deinit) struct expansion expansion = {0};
    if (is_gzip(bytes))
        TRY(compression_expand(&delivery->allowance, &bytes, &expansion));
    delivery_identify(delivery, bytes);

    size_t worst_bytes = EMPTY_PROFILE_BYTES + WORST_BYTES_PER_BYTE * bytes.length;
    TRY(allowance_reserve(&delivery->allowance, worst_bytes));
    TRY_ALLOC(VECTOR_RESERVE(&delivery->profiles, 1));
    TRY(profile_create(ret));
    delivery->profiles.items[delivery->profiles.count++] = *ret;
    TRY(refusal_from(REFUSAL_UNREADABLE, decode(bytes, *ret, context)));

    size_t used_bytes = memory_of(*ret);
    if (used_bytes > worst_bytes)
        return allowance_reserve(&delivery->allowance, used_bytes - worst_bytes);
    allowance_release(&delivery->allowance, worst_bytes - used_bytes);
    return NULL;
}

static void sorting_deinit(struct sorting *sorting)
{
    buffer_deinit(&sorting->type);
    map_deinit(&sorting->by_thread);
    index_deinit(&sorting->by_labels);
}

static struct error *spell_type(const struct profile_type *type, struct buffer *id)
{
    const struct text parts[] = {type->kind, type->sample_type, type->sample_unit, type->period_type,
                                 type->period_unit};
    if (!type->sample_type.length)
        return REFUSE(REFUSAL_UNREADABLE, "a sample type has no name");
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        if (id->length + parts[i].length >= SERIES_MAX_VALUE_BYTES)
            return REFUSE(REFUSAL_INVALID, "a profile type is above the limit of %d bytes", SERIES_MAX_VALUE_BYTES);
        buffer_append(id, ":", i > 0);
        series_append_name(id, parts[i]);
    }
    TRY_ALLOC(!id->failed);
    return NULL;
}

static struct error *gather_labels(const struct sorting *sorting, uint32_t thread, struct label_set *labels)
{
    const struct delivery_column *column = sorting->column;
    if (thread)
        TRY(series_put_sample_labels(labels, column->profile, thread));
    VECTOR_EACH(pair, &column->labels->pairs)
        TRY(series_put_label(labels, text_of(pair->name), text_of(pair->value)));
    if (!*label_set_get(labels, LABEL_SERVICE)) {
        const char *process = label_set_get(labels, LABEL_PROCESS_NAME);
        CLEANUP(buffer_deinit) struct buffer service = {0};
        buffer_printf(&service, "unknown_service%s%s", *process ? ":" : "", process);
        TRY_ALLOC(!service.failed);
        TRY(label_set_put(labels, text_of(LABEL_SERVICE), buffer_text(&service)));
    }
    struct text type = buffer_text(&sorting->type);
    TRY(label_set_put(labels, text_of(LABEL_KIND), (struct text){type.bytes, column->type.kind.length}));
    return label_set_put(labels, text_of(LABEL_PROFILE_TYPE), type);
}

static size_t memory_of_labels(const struct label_set *labels)
{
    size_t bytes = 0;
    VECTOR_EACH(pair, &labels->pairs)
        bytes += strlen(pair->name) + strlen(pair->value) + BYTES_PER_ROW;
    return bytes;
}

/* Takes over the labels. */
static struct error *add_series(struct delivery *delivery, const struct delivery_column *column,
                                struct label_set *labels)
{
    if (delivery->series.count == DELIVERY_MAX_SERIES)
        return REFUSE(REFUSAL_TOO_LARGE,
                      "the push has more than the limit of %d series; do its samples have ids as labels?",
                      DELIVERY_MAX_SERIES);
    VECTOR_EACH(pair, &labels->pairs) {
        delivery_identify(delivery, text_of(pair->name));
        delivery_identify(delivery, text_of(pair->value));
    }
    TRY(allowance_reserve(&delivery->allowance, memory_of_labels(labels)));
    TRY_ALLOC(VECTOR_PUSH(&delivery->series,
                          (struct delivery_series){.labels = *labels,
                                                   .time_unix_ns = column->time_unix_ns ?: delivery->now_unix_ns,
                                                   .profile = column->profile,
                                                   .factor = column->factor}));
    *labels = (struct label_set){0};
    return NULL;
}

/* Threads that differ only in ids share a series. */
static struct error *find_series(struct sorting *sorting, uint32_t thread, uint32_t *ret)
{
    struct delivery *delivery = sorting->delivery;
    CLEANUP(label_set_deinit) struct label_set labels = {0};
    TRY(gather_labels(sorting, thread, &labels));
    if ((delivery->label_bytes += memory_of_labels(&labels)) > MAX_LABEL_BYTES)
        return REFUSE(REFUSAL_TOO_LARGE, "the labels of its samples add up to more than the limit of %zu MiB",
                      MAX_LABEL_BYTES / MIB);
    uint64_t hash = label_set_hash(&labels);
    for (struct index_probe probe = index_probe(&sorting->by_labels, hash);
         index_next(&sorting->by_labels, &probe, ret);) {
        if (label_set_compare(&delivery->series.items[*ret].labels, &labels) == 0)
            return NULL;
    }
    *ret = (uint32_t)delivery->series.count;
    TRY_ALLOC(index_add(&sorting->by_labels, hash, *ret));
    return add_series(delivery, sorting->column, &labels);
}

static struct error *add_sample(struct sorting *sorting, uint32_t thread, uint32_t sample)
{
    uint32_t row = (uint32_t)(uintptr_t)map_get(&sorting->by_thread, thread);
    if (!row--) {
        TRY(find_series(sorting, thread, &row));
        TRY_ALLOC(
            map_put(&sorting->by_thread, thread, (void *)((uintptr_t)row + 1))); /* NOLINT(performance-no-int-to-ptr) */
    }
    TRY_ALLOC(VECTOR_PUSH(&sorting->delivery->series.items[row].samples, sample));
    return NULL;
}

static struct error *note_time(struct delivery *delivery, const struct delivery_column *column)
{
    if (column->time_unix_ns > delivery->now_unix_ns + MAX_AHEAD_NS)
        return REFUSE(REFUSAL_INVALID,
                      "the profile's time is %" PRIu64 " s ahead of the server's clock, and the limit is %" PRIu64 " s",
                      (column->time_unix_ns - delivery->now_unix_ns) / SECOND_NS, MAX_AHEAD_NS / SECOND_NS);
    delivery->is_untimed |= !column->time_unix_ns;
    delivery->is_anonymous |= !column->time_unix_ns && !column->has_id;
    delivery_identify(delivery, (struct text){(const char *)&column->time_unix_ns, sizeof(column->time_unix_ns)});
    delivery_identify(delivery, (struct text){(const char *)&column->factor, sizeof(column->factor)});
    return NULL;
}

struct error *delivery_add(struct delivery *delivery, const struct delivery_column *column)
{
    if (++delivery->column_count > DELIVERY_MAX_COLUMNS)
        return REFUSE(REFUSAL_TOO_LARGE, "the push has more than the limit of %d profiles, counting each sample type",
                      DELIVERY_MAX_COLUMNS);
    TRY(note_time(delivery, column));
    CLEANUP(sorting_deinit) struct sorting sorting = {delivery, column};
    TRY(spell_type(&column->type, &sorting.type));

    const struct profile *profile = column->profile;
    bool is_wall = column->metric == profile_find_metric(profile, METRIC_WALL);
    for (size_t row = column->first_sample; row < column->end_sample; row++) {
        const struct profile_sample *sample = &profile->samples.items[row];
        if (sample->weight > 0 && (sample->metric == column->metric || (is_wall && sample->flags & SAMPLE_IN_WALL)))
            TRY(add_sample(&sorting, column->has_sample_labels ? sample->thread : 0, (uint32_t)row));
    }
    /* That nothing was in use is a reading too, and lowers the average. */
    bool is_empty_level = !sorting.by_labels.count && profile_type_is_level(&column->type);
    if (is_empty_level && *label_set_get(column->labels, LABEL_SERVICE))
        TRY(find_series(&sorting, 0, &(uint32_t){0}));
    return NULL;
}

struct error *delivery_store(const struct delivery *delivery, struct store *store, bool *is_repeat_ret)
{
    *is_repeat_ret = false;
    if (!delivery->series.count)
        return NULL;
    AUTO_FREE struct store_entry *entries = calloc(delivery->series.count, sizeof(*entries));
    TRY_ALLOC(entries);
    for (size_t i = 0; i < delivery->series.count; i++) {
        const struct delivery_series *series = &delivery->series.items[i];
        entries[i] = (struct store_entry){.labels = &series->labels,
                                          .time_unix_ns = series->time_unix_ns,
                                          .profile = series->profile,
                                          .samples = series->samples.items,
                                          .sample_count = series->samples.count,
                                          .factor = series->factor};
    }
    struct store_push push = {.entries = entries,
                              .entry_count = delivery->series.count,
                              .identity = delivery->is_anonymous ? 0 : delivery->identity,
                              .is_untimed = delivery->is_untimed};
    return store_add(store, &push, is_repeat_ret);
}
