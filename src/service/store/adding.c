#include "service/store/adding.h"

#include <math.h>

#include "base/radix.h"
#include "service/refusal.h"
#include "service/store/cover.h"
#include "service/store/rollup.h"
#include "service/store/series.h"
#include "service/store/upkeep.h"
#include "service/store/weights.h"

#define MAX_ENTRY_TOTAL 0x1p62
/* How far back the first copy of a push without a time of its own is looked for. */
#define UNTIMED_RETRY_NS (24 * 3600 * SECOND_NS)

static double weight_of(const struct store_entry *entry, const struct profile_sample *sample)
{
    return rint(sample->weight * entry->factor);
}

static struct error *check_entry(const struct store_entry *entry)
{
    if (entry->time_unix_ns >= STORE_END_OF_TIME_NS)
        return REFUSE(REFUSAL_INVALID, "a profile's time is after the year 2115");
    double total = 0, samples = 0;
    for (size_t i = 0; i < entry->sample_count; i++) {
        const struct profile_sample *sample = &entry->profile->samples.items[entry->samples[i]];
        double weight = weight_of(entry, sample);
        total += weight < 0 ? 0 : weight;
        samples += (double)sample->repeats + 1;
    }
    if (!(total < MAX_ENTRY_TOTAL && samples < MAX_ENTRY_TOTAL))
        return REFUSE(REFUSAL_INVALID, "a profile's values add up to 2^62 or more");
    return series_check_labels(entry->labels);
}

static bool has_new_profile(const struct store_push *push, size_t entry)
{
    return !entry || push->entries[entry].profile != push->entries[entry - 1].profile;
}

struct error *addition_prepare(struct addition *addition)
{
    const struct store_push *push = addition->push;
    for (size_t i = 0; i < push->entry_count; i++) {
        TRY(check_entry(&push->entries[i]));
        if (!has_new_profile(push, i))
            continue;
        fingerprint *stacks;
        TRY_ALLOC(VECTOR_RESERVE(&addition->fingerprints, 1));
        TRY(fingerprints_of_stacks(push->entries[i].profile, &stacks));
        addition->fingerprints.items[addition->fingerprints.count++] = stacks;
    }
    return NULL;
}

void addition_deinit(struct addition *addition)
{
    VECTOR_EACH(stacks, &addition->fingerprints)
        free(*stacks);
    vector_deinit(&addition->fingerprints);
}

struct batch {
    struct addition **additions;
    size_t count;

    /* Scratch */
    VECTOR(uint64_t) series; /* of each entry of a push; 0 for one that is new */
    struct buffer bytes;
    struct weights weights;
};

static void batch_deinit(struct batch *batch)
{
    vector_deinit(&batch->series);
    buffer_deinit(&batch->bytes);
    weights_deinit(&batch->weights);
}

/* It is only ever compared within one series, so half of it is plenty. 0 stays 0. */
static uint64_t short_identity(const struct store_push *push)
{
    uint64_t high = (uint64_t)(push->identity >> 64), low = (uint64_t)push->identity;
    return push->identity ? (low + high * 0x9e3779b97f4a7c15) ?: 1 : 0;
}

/* The last entry of a push bears its identity, which is therefore known for as long as any of its data is there. */
static struct error *find_repeat(struct writer *writer, const struct store_push *push, uint64_t series, bool *ret)
{
    uint64_t time_ns = push->entries[push->entry_count - 1].time_unix_ns, identity = short_identity(push), found = 0;
    if (identity && series && push->is_untimed)
        TRY(database_get(writer->database,
                         SQL("SELECT 1 FROM entries WHERE series = ? AND time >= ? AND identity = ?", series,
                             time_ns - MIN(time_ns, UNTIMED_RETRY_NS), identity),
                         &found, 1));
    else if (identity && series)
        TRY(database_get(
            writer->database,
            SQL("SELECT 1 FROM entries WHERE series = ? AND time = ? AND identity = ?", series, time_ns, identity),
            &found, 1));
    *ret = found;
    return NULL;
}

static struct error *check_age(const struct writer *writer, const struct store_push *push)
{
    uint64_t retention_ns = writer->settings.retention_ns;
    for (size_t i = 0; i < push->entry_count && retention_ns; i++) {
        uint64_t age_ns = moment_age_ns(writer->now, push->entries[i].time_unix_ns);
        if (age_ns > retention_ns)
            return REFUSE(REFUSAL_INVALID, "a profile is %.0f s old, and the server's retention is %.0f s",
                          (double)age_ns / SECOND_NS, (double)retention_ns / SECOND_NS);
    }
    return NULL;
}

/* Adds all the series that a push lacks, or refuses it and adds none. */
static struct error *add_series(struct writer *writer, struct batch *batch, struct addition *addition)
{
    uint64_t first_new = 0, count = writer->ledger.series, limit = writer->settings.max_series ?: UINT64_MAX;
    for (size_t i = 0; i < batch->series.count; i++) {
        const struct label_set *labels = addition->push->entries[i].labels;
        uint64_t *id = &batch->series.items[i];
        if (!*id && first_new)
            TRY(series_find(writer->database, labels, &batch->bytes, id));
        if (*id)
            continue;
        if (count++ >= limit) {
            addition->error = REFUSE(REFUSAL_TOO_MANY, "a new series would pass the server's limit of %zu series",
                                     writer->settings.max_series);
            return first_new ? database_run(writer->database, SQL("DELETE FROM series WHERE id >= ?", first_new))
                             : NULL;
        }
        TRY(series_add(writer->database, labels, &batch->bytes, id));
        first_new = first_new ?: *id;
    }
    writer->ledger.series = count;
    return NULL;
}

static struct error *gather_weights(struct writer *writer, const struct store_entry *entry, struct weights *weights,
                                    uint64_t *total_ret)
{
    weights->generation = writer->ledger.generation;
    weights->stacks.count = *total_ret = 0;
    for (size_t i = 0; i < entry->sample_count; i++)
        dictionary_prefetch(writer->dictionary, entry->profile->samples.items[entry->samples[i]].stack);
    for (size_t i = 0; i < entry->sample_count; i++) {
        const struct profile_sample *sample = &entry->profile->samples.items[entry->samples[i]];
        double value = weight_of(entry, sample);
        if (value <= 0)
            continue;
        uint32_t stack;
        TRY(dictionary_add_stack(writer->dictionary, sample->stack, &stack));
        TRY_ALLOC(VECTOR_PUSH(&weights->stacks, (struct weight){stack, (uint64_t)value, profile_sample_count(sample)}));
        *total_ret += (uint64_t)value;
    }
    TRY_ALLOC(VECTOR_RADIX_SORT(&weights->stacks));
    struct weight *kept = weights->stacks.items;
    size_t count = 0;
    VECTOR_EACH(weight, &weights->stacks) {
        if (count && kept[count - 1].stack == weight->stack) {
            kept[count - 1].value += weight->value;
            kept[count - 1].samples += weight->samples;
        } else {
            kept[count++] = *weight;
        }
    }
    weights->stacks.count = count;
    return NULL;
}

static struct error *add_entry(struct writer *writer, struct batch *batch, const struct store_entry *entry,
                               uint64_t series, uint64_t identity)
{
    uint64_t total, time_ns = entry->time_unix_ns;
    TRY(gather_weights(writer, entry, &batch->weights, &total));
    buffer_clear(&batch->bytes);
    weights_encode(&batch->weights, &batch->bytes);
    TRY_ALLOC(!batch->bytes.failed);

    const struct profile_info *info = &entry->profile->info;
    uint64_t flags = (info->complete ? 0 : PIECE_INCOMPLETE) | (info->user_only ? PIECE_USER_ONLY : 0);
    uint64_t duration_ms = (MIN(info->duration_ns, STORE_END_OF_TIME_NS) + MILLISECOND_NS / 2) / MILLISECOND_NS;
    struct ledger *ledger = &writer->ledger;
    TRY(database_run(writer->database,
                     SQL_BLOB("INSERT INTO entries VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                              buffer_text(&batch->bytes), series, time_ns, identity, total, duration_ms, flags,
                              writer->now.steady_ns - moment_age_ns(writer->now, time_ns), ledger->generation)));
    ledger->oldest_unix_ns = ledger->newest_unix_ns ? MIN(ledger->oldest_unix_ns, time_ns) : time_ns;
    ledger->newest_unix_ns = MAX(ledger->newest_unix_ns, time_ns);
    return rollup_note_arrival(writer, series, time_ns);
}

/* A refusal of this push alone goes into `addition`, before anything of it is written. */
static struct error *add_push(struct writer *writer, struct batch *batch, struct addition *addition)
{
    const struct store_push *push = addition->push;
    batch->series.count = 0;
    TRY_ALLOC(VECTOR_RESERVE(&batch->series, push->entry_count));
    uint64_t *series = batch->series.items;
    for (size_t i = 0; i < push->entry_count; i++)
        TRY(series_find(writer->database, push->entries[i].labels, &batch->bytes, &series[batch->series.count++]));
    TRY(find_repeat(writer, push, series[push->entry_count - 1], &addition->is_repeat));
    if (addition->is_repeat || (addition->error = check_age(writer, push)))
        return NULL;
    TRY(add_series(writer, batch, addition));

    fingerprint **stacks = addition->fingerprints.items;
    for (size_t i = 0; i < push->entry_count && !addition->error; i++) {
        const struct store_entry *entry = &push->entries[i];
        if (has_new_profile(push, i))
            TRY(dictionary_begin(writer->dictionary, entry->profile, *stacks++));
        TRY(add_entry(writer, batch, entry, series[i], i + 1 == push->entry_count ? short_identity(push) : 0));
    }
    return NULL;
}

static void clear_outcomes(struct addition **additions, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        error_free(TAKE(additions[i]->error));
        additions[i]->is_repeat = false;
    }
}

static struct error *add_batch(struct writer *writer, void *context)
{
    struct batch *batch = context;
    clear_outcomes(batch->additions, batch->count);
    for (size_t i = 0; i < batch->count; i++)
        TRY(add_push(writer, batch, batch->additions[i]));
    return dictionary_save(writer->dictionary, writer->database);
}

static struct error *copy_error(const struct error *error)
{
    struct error *copy = error_new("%s", error->message);
    if (copy->code != ENOMEM)
        copy->code = error->code;
    return copy;
}

void adding_commit(struct writer *writer, struct addition **additions, size_t count)
{
    CLEANUP(batch_deinit) struct batch batch = {.additions = additions, .count = count};
    CLEANUP(error_free_pointer) struct error *error = upkeep_make_room(writer);
    if (!error && !(error = writer_transact(writer, add_batch, &batch)))
        return;
    clear_outcomes(additions, count);
    if (error->code == REFUSAL_TOO_LARGE && count > 1) {
        adding_commit(writer, additions, count / 2);
        adding_commit(writer, additions + count / 2, count - count / 2);
        return;
    }
    for (size_t i = 0; i < count; i++)
        additions[i]->error = copy_error(error);
}
