#include <math.h>

#include "base/hash.h"
#include "service/refusal.h"
#include "service/store/chunk.h"
#include "service/store/reading.h"
#include "service/store/sums.h"
#include "service/store/walk.h"

#define MAX_REPEATS 0x1p62
#define MAX_NAME_BYTES (512 * MIB)

enum {
    MAX_RESULT_FRAMES = 16 * 1000 * 1000,
    RUNS_BETWEEN_PAUSES = 64,
};

struct merger {
    struct walk walk;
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
    walk_deinit(&merger->walk);
    profile_destroy_pointer(&merger->profile);
    sums_deinit(&merger->sums);
}

static struct error *find_thread(struct merger *merger)
{
    struct profile_thread thread = {0};
    const char *service = label_set_get(&merger->walk.series.labels, LABEL_SERVICE);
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
    struct cover cover = walk_cover(&merger->walk, add_piece);
    cover.with_weights = true;
    merger->entries = 0;
    merger->into = into;
    struct error *error = cover_range(&cover, TOP_LEVEL, merger->walk.range);
    merger->into = NULL;
    return error;
}

static struct error *merge_series(void *context)
{
    struct merger *merger = context;
    struct walk *walk = &merger->walk;
    struct profile_type type;
    merger->factor = 1;
    if (merger->merging->in_metric_unit && walk_find_type(walk, &type))
        profile_type_unit(&type, &merger->factor);
    if (!walk_is_level(walk))
        return add_pieces(merger, &merger->sums);

    CLEANUP(sums_deinit) struct sums level = {0};
    struct presence presence;
    TRY(walk_find_presence(walk, &presence));
    TRY(add_pieces(merger, &level));
    double share = presence_share(presence, walk->all_present, walk->range);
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
    TRY(chunk_reader_create(merger->walk.database, generation, merger->profile, &reader));
    for (; *next < merger->sums.runs.count && runs[*next].generation == generation; ++*next) {
        const struct sum_run *run = &runs[*next];
        TRY(*next % RUNS_BETWEEN_PAUSES ? NULL : walk_pause(merger));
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
    struct merger merger = {.walk = walk_of(database, query), .merging = merging, .span = {UINT64_MAX, 0}};
    TRY(profile_create(&merger.profile));
    struct profile *profile = merger.profile;
    profile->info.complete = true;
    struct profile_metric metric = {.unit = merging->unit};
    TRY(profile_intern_string(profile, text_of(merging->metric), &metric.name));
    TRY(profile_intern_metric(profile, metric, &(uint32_t){0}));

    TRY(walk_each_series(&merger.walk, merge_series));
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
