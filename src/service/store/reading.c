#include "service/store/reading.h"

#include <math.h>

#include "base/hash.h"
#include "service/profile_type.h"
#include "service/refusal.h"
#include "service/store/chunk.h"
#include "service/store/cover.h"
#include "service/store/presence.h"
#include "service/store/series.h"
#include "service/store/sums.h"

#define TRANSACTION_NS (20 * MILLISECOND_NS)
#define MAX_REPEATS 0x1p62
#define MAX_LISTED_LABEL_BYTES (256 * MIB)
#define MAX_NAME_BYTES (512 * MIB)

enum {
    MAX_POINTS = 8 * 1000 * 1000,
    MAX_RESULT_FRAMES = 16 * 1000 * 1000,
    RUNS_BETWEEN_PAUSES = 64,
};

struct reading {
    struct database *database;
    const struct store_query *query;
    struct time_range range;
    uint64_t renew_at_ns;
    struct series_walk series;
    struct presence all_present; /* of all that are chosen, once a level has needed it */
};

static struct reading reading_of(struct database *database, const struct store_query *query)
{
    struct time_range range = {query->unix_range.from_ns, MIN(query->unix_range.until_ns, STORE_END_OF_TIME_NS)};
    return (struct reading){.database = database, .query = query, .range = range};
}

static void reading_deinit(struct reading *reading)
{
    series_walk_deinit(&reading->series);
    database_roll_back(reading->database);
}

/* `context` begins with a struct reading. */
static struct error *take_pause(void *context)
{
    struct reading *reading = context;
    uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC), deadline_ns = reading->query->deadline_ns;
    if (deadline_ns && now_ns > deadline_ns)
        return REFUSE(REFUSAL_TOO_SLOW, "the query ran out of time; choose fewer series or a shorter time");
    if (now_ns < reading->renew_at_ns)
        return NULL;
    if (reading->renew_at_ns)
        TRY(database_run(reading->database, SQL("COMMIT")));
    reading->renew_at_ns = now_ns + TRANSACTION_NS;
    return database_run(reading->database, SQL("BEGIN"));
}

/* Calls `use` for each series that the query chooses. */
static struct error *each_series(struct reading *reading, struct error *(*use)(void *context))
{
    const struct store_query *query = reading->query;
    while (reading->range.from_ns < reading->range.until_ns) {
        TRY(take_pause(reading));
        TRY(series_walk_next(&reading->series, reading->database));
        if (!reading->series.id)
            break;
        bool chosen = true;
        TRY(query->choose ? query->choose(query->context, &reading->series.labels, &chosen) : NULL);
        TRY(chosen ? use(reading) : NULL);
    }
    return NULL;
}

static bool find_type(const struct reading *reading, struct profile_type *ret)
{
    const char *id = label_set_get(&reading->series.labels, LABEL_PROFILE_TYPE);
    CLEANUP(error_free_pointer) struct error *error = profile_type_parse(text_of(id), ret);
    return !error;
}

static bool is_level(const struct reading *reading)
{
    struct profile_type type;
    return find_type(reading, &type) && profile_type_is_level(&type);
}

static struct error *include_presence(void *context)
{
    struct reading *reading = context;
    struct presence presence = {0};
    TRY(is_level(reading) ? presence_find(reading->database, reading->series.id, reading->range, &presence) : NULL);
    presence_include(&reading->all_present, presence);
    return NULL;
}

/* Of the series in hand. The first that has entries makes it look at all the others. */
static struct error *find_presence(struct reading *reading, struct presence *ret)
{
    TRY(presence_find(reading->database, reading->series.id, reading->range, ret));
    if (!ret->has_entries || reading->all_present.has_entries)
        return NULL;
    struct series_walk in_hand = reading->series;
    reading->series = (struct series_walk){0};
    struct error *error = each_series(reading, include_presence);
    series_walk_deinit(&reading->series);
    reading->series = in_hand;
    return error;
}

static struct cover cover_of(struct reading *reading, struct error *(*visit)(void *context, const struct piece *piece))
{
    return (struct cover){.database = reading->database,
                          .series = reading->series.id,
                          .visit = visit,
                          .pause = take_pause,
                          .context = reading};
}

struct listing {
    struct reading reading;
    uint64_t step_ns;
    struct store_series_list *list;
    size_t point_count, label_bytes;
    struct presence presence; /* of the series in hand, if it is a level */
};

void store_series_list_deinit(struct store_series_list *list)
{
    VECTOR_EACH(series, &list->series) {
        label_set_deinit(&series->labels);
        vector_deinit(&series->points);
    }
    vector_deinit(&list->series);
}

static struct error *add_point(void *context, const struct piece *piece)
{
    struct listing *listing = context;
    struct store_series *series = &listing->list->series.items[listing->list->series.count - 1];
    uint64_t start_ns = piece->time_ns - (piece->time_ns - listing->reading.range.from_ns) % listing->step_ns;
    uint64_t end_ns = start_ns + MIN(listing->step_ns, UINT64_MAX - start_ns);
    if (!series->points.count || series->points.items[series->points.count - 1].end_unix_ns != end_ns) {
        if (++listing->point_count > MAX_POINTS)
            return REFUSE(REFUSAL_TOO_LARGE, "more than %d points; choose fewer series or a longer step", MAX_POINTS);
        struct time_range step = {start_ns, MIN(end_ns, listing->reading.range.until_ns)};
        double share = presence_share(listing->presence, listing->reading.all_present, step);
        TRY_ALLOC(VECTOR_PUSH(&series->points, (struct store_point){.end_unix_ns = end_ns, .share = share}));
    }
    struct store_point *point = &series->points.items[series->points.count - 1];
    point->total += (double)piece->total;
    point->entries += piece->entries;
    point->duration_ns += MIN(piece->duration_ms, (UINT64_MAX - point->duration_ns) / MILLISECOND_NS) * MILLISECOND_NS;
    return NULL;
}

static struct error *list_series(void *context)
{
    struct listing *listing = context;
    struct reading *reading = &listing->reading;
    uint64_t has_data;
    TRY(database_get(reading->database,
                     SQL("SELECT 1 FROM entries WHERE series = ? AND time >= ? AND time < ?", reading->series.id,
                         reading->range.from_ns, reading->range.until_ns),
                     &has_data, 1));
    if (!has_data)
        return NULL;
    if ((listing->label_bytes += series_label_bytes(&reading->series.labels)) > MAX_LISTED_LABEL_BYTES)
        return REFUSE(REFUSAL_TOO_LARGE, "more than %zu MiB of labels; choose fewer series or a shorter time",
                      MAX_LISTED_LABEL_BYTES / MIB);
    TRY_ALLOC(VECTOR_PUSH(&listing->list->series, (struct store_series){0}));
    struct store_series *series = &listing->list->series.items[listing->list->series.count - 1];
    TRY(label_set_put_all(&series->labels, &reading->series.labels));
    if (!listing->step_ns)
        return NULL;
    listing->presence = (struct presence){0};
    TRY(is_level(reading) ? find_presence(reading, &listing->presence) : NULL);
    struct cover cover = cover_of(reading, add_point);
    cover.origin_ns = reading->range.from_ns;
    cover.step_ns = listing->step_ns;
    return cover_range(&cover, TOP_LEVEL, reading->range);
}

static int compare_series(const void *a, const void *b)
{
    return label_set_compare(&((const struct store_series *)a)->labels, &((const struct store_series *)b)->labels);
}

struct error *reading_list(struct database *database, const struct store_query *query, uint64_t step_ns,
                           struct store_series_list *list)
{
    struct listing listing = {.reading = reading_of(database, query), .step_ns = step_ns, .list = list};
    struct error *error = each_series(&listing.reading, list_series);
    reading_deinit(&listing.reading);
    if (!error)
        VECTOR_SORT(&list->series, compare_series);
    return error;
}

struct merger {
    struct reading reading;
    const struct store_merging *merging;
    struct profile *profile;
    struct sums sums; /* whose groups are the profile's threads */
    struct time_range span;
    struct store_size size;
    size_t counted_stacks, counted_strings;

    /* Of the series in hand */
    struct sums *into;
    double factor;
    uint32_t thread;
    uint64_t entries;
};

static void merger_deinit(struct merger *merger)
{
    reading_deinit(&merger->reading);
    profile_destroy_pointer(&merger->profile);
    sums_deinit(&merger->sums);
}

static struct error *find_thread(struct merger *merger)
{
    struct profile_thread thread = {0};
    const char *service = label_set_get(&merger->reading.series.labels, LABEL_SERVICE);
    TRY(profile_intern_string(merger->profile, text_of(merger->merging->by_service ? service : ""),
                              &thread.process_name));
    return profile_intern_thread(merger->profile, thread, &merger->thread);
}

static struct error *add_piece(void *context, const struct piece *piece)
{
    struct merger *merger = context;
    TRY(merger->entries ? NULL : find_thread(merger));
    merger->entries += piece->entries;
    merger->span.from_ns = MIN(merger->span.from_ns, piece->span.from_ns);
    merger->span.until_ns = MAX(merger->span.until_ns, piece->span.until_ns);
    merger->profile->info.complete &= !(piece->flags & PIECE_INCOMPLETE);
    merger->profile->info.user_only |= (piece->flags & PIECE_USER_ONLY) != 0;
    return sums_add_blob(merger->into, piece->weights, merger->thread, merger->factor);
}

static struct error *add_pieces(struct merger *merger, struct sums *into)
{
    struct cover cover = cover_of(&merger->reading, add_piece);
    cover.with_weights = true;
    merger->entries = 0;
    merger->into = into;
    struct error *error = cover_range(&cover, TOP_LEVEL, merger->reading.range);
    merger->into = NULL;
    return error;
}

static struct error *merge_series(void *context)
{
    struct merger *merger = context;
    struct reading *reading = &merger->reading;
    struct profile_type type;
    merger->factor = 1;
    if (merger->merging->in_metric_unit && find_type(reading, &type))
        profile_type_unit(&type, &merger->factor);
    if (!is_level(reading))
        return add_pieces(merger, &merger->sums);

    CLEANUP(sums_deinit) struct sums level = {0};
    struct presence presence;
    TRY(find_presence(reading, &presence));
    TRY(add_pieces(merger, &level));
    double share = presence_share(presence, reading->all_present, reading->range);
    return sums_add_all(&merger->sums, &level, share / (double)MAX(merger->entries, 1));
}

/* The same stack has another id in each generation, and is to have one sample in each thread. */
static struct error *add_sample(struct profile *profile, struct index *samples, uint32_t stack, uint32_t thread,
                                struct sum sum)
{
    uint64_t count = (uint64_t)fmin(sum.samples, MAX_REPEATS), hash = hash_pair(stack, thread);
    uint32_t row;
    for (struct index_probe probe = index_probe(samples, hash); index_next(samples, &probe, &row);) {
        struct profile_sample *sample = &profile->samples.items[row];
        if (sample->stack == stack && sample->thread == thread) {
            sample->weight += sum.value;
            sample->repeats = MIN(sample->repeats + count, (uint64_t)MAX_REPEATS);
            return NULL;
        }
    }
    TRY_ALLOC(index_add(samples, hash, profile->samples.count));
    return profile_add_sample(
        profile, (struct profile_sample){.weight = sum.value, .stack = stack, .thread = thread, .repeats = count - 1});
}

static struct error *check_size(struct merger *merger)
{
    const struct profile *profile = merger->profile;
    while (merger->counted_strings < profile->strings.count)
        merger->size.name_bytes += profile->strings.items[merger->counted_strings++].length;
    for (; merger->counted_stacks + 1 < profile->stacks.count; merger->counted_stacks++) {
        uint32_t location = profile->stacks.items[merger->counted_stacks + 1].location;
        merger->size.frames += MAX(profile->locations.items[location].symbol_count, 1);
    }
    if (merger->size.frames <= MAX_RESULT_FRAMES && merger->size.name_bytes <= MAX_NAME_BYTES)
        return NULL;
    return REFUSE(REFUSAL_TOO_LARGE,
                  "more than %d different frames or %zu MiB of names; choose fewer series or a shorter time",
                  MAX_RESULT_FRAMES, MAX_NAME_BYTES / MIB);
}

/* Takes the runs from `*next` on that are of one generation. */
static struct error *name_generation(struct merger *merger, size_t *next, struct index *samples)
{
    const struct sum_run *runs = merger->sums.runs.items;
    uint64_t generation = runs[*next].generation;
    CLEANUP(chunk_reader_destroy_pointer) struct chunk_reader *reader = NULL;
    TRY(chunk_reader_create(merger->reading.database, generation, merger->profile, &reader));
    for (; *next < merger->sums.runs.count && runs[*next].generation == generation; ++*next) {
        const struct sum_run *run = &runs[*next];
        TRY(*next % RUNS_BETWEEN_PAUSES ? NULL : take_pause(merger));
        for (uint32_t i = 0; i < SUMS_RUN_STACKS; i++) {
            uint32_t stack;
            if (run->sums[i].samples == 0)
                continue;
            TRY(chunk_reader_copy(reader, WORD_STACK, run->first_stack + i, &stack));
            TRY(add_sample(merger->profile, samples, stack, run->group, run->sums[i]));
        }
        TRY(check_size(merger));
    }
    return NULL;
}

static struct error *merge(struct database *database, const struct store_query *query,
                           const struct store_merging *merging, struct profile **ret)
{
    CLEANUP(merger_deinit)
    struct merger merger = {.reading = reading_of(database, query), .merging = merging, .span = {UINT64_MAX, 0}};
    TRY(profile_create(&merger.profile));
    struct profile *profile = merger.profile;
    profile->info.complete = true;
    struct profile_metric metric = {.unit = merging->unit};
    TRY(profile_intern_string(profile, text_of(merging->metric), &metric.name));
    TRY(profile_intern_metric(profile, metric, &(uint32_t){0}));

    TRY(each_series(&merger.reading, merge_series));
    sums_sort(&merger.sums);
    CLEANUP(index_deinit) struct index samples = {0};
    for (size_t next = 0; next < merger.sums.runs.count;)
        TRY(name_generation(&merger, &next, &samples));
    if (merger.span.from_ns <= merger.span.until_ns) {
        profile->info.start_unix_ns = merger.span.from_ns;
        profile->info.duration_ns = merger.span.until_ns - merger.span.from_ns;
    }
    if (merging->size_ret)
        *merging->size_ret = merger.size;
    *ret = TAKE(merger.profile);
    return NULL;
}

static struct error *find_oldest_generation(struct database *database, uint64_t *ret)
{
    return database_get(database,
                        SQL("SELECT coalesce((SELECT generation FROM entries ORDER BY id LIMIT 1),"
                            " (SELECT generation FROM ledger))"),
                        ret, 1);
}

/* A dictionary that is dropped between reading the weights and their names looks like damage, and is none. */
struct error *reading_merge(struct database *database, const struct store_query *query,
                            const struct store_merging *merging, struct profile **ret)
{
    uint64_t before, after;
    TRY(find_oldest_generation(database, &before));
    for (;; before = after) {
        CLEANUP(error_free_pointer) struct error *error = merge(database, query, merging, ret);
        if (!error || error->code != STORE_DAMAGED)
            return TAKE(error);
        TRY(find_oldest_generation(database, &after));
        if (after == before)
            return TAKE(error);
    }
}
