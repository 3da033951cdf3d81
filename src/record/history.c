#include "record/history.h"

#include "profile/merge.h"

/* A wait that goes on must be kept until its next piece. This counts batches, since dwell may have been suspended. */
#define LEAST_KEPT_NS (10 * SECOND_NS)

/* What one batch brought that has no time of its own. */
struct slice {
    struct profile *tallies; /* with the info of the recording up to the batch's end */
};

struct history {
    struct pace pace;
    struct profile *samples; /* at their times in the recording */
    struct joiner joiner;
    VECTOR(struct slice) slices; /* the first only marks where the next begins */
};

static const struct profile_info *info_at(const struct history *history, size_t slice)
{
    return &history->slices.items[slice].tallies->info;
}

static struct error *push_slice(struct history *history, struct profile *tallies)
{
    if (VECTOR_PUSH(&history->slices, (struct slice){tallies}))
        return NULL;
    profile_destroy(tallies);
    return error_no_memory();
}

struct error *history_create(struct pace pace, struct history **ret)
{
    CLEANUP(history_destroy_pointer) struct history *history = calloc(1, sizeof(*history));
    TRY_ALLOC(history);
    history->pace = pace;
    TRY(profile_create(&history->samples));
    struct profile *start;
    TRY(profile_create(&start));
    TRY(push_slice(history, start));
    *ret = TAKE(history);
    return NULL;
}

void history_destroy(struct history *history)
{
    VECTOR_EACH(slice, &history->slices)
        profile_destroy(slice->tallies);
    vector_deinit(&history->slices);
    joiner_deinit(&history->joiner);
    profile_destroy_pointer(&history->samples);
    free(history);
}

static size_t last_settled_slice(const struct history *history)
{
    size_t slice = history->slices.count - 1;
    const struct profile_info *now = info_at(history, slice);
    if (now->complete)
        return slice;
    /* Even without waits, what was sampled during a batch's last round comes only with the next batch. */
    uint64_t lag_ns = now->has_waits ? pace_wait_lag_ns(history->pace) : 1;
    /* No batch counts for more than its usual length: while dwell is held up, so are the reports that it waits for. */
    for (uint64_t waited_ns = 0; slice && waited_ns < lag_ns; slice--) {
        uint64_t length_ns = info_at(history, slice)->duration_ns - info_at(history, slice - 1)->duration_ns;
        waited_ns += MIN(length_ns, history->pace.batch_ns);
    }
    return slice;
}

uint64_t history_settled_ns(const struct history *history)
{
    return info_at(history, last_settled_slice(history))->duration_ns;
}

/* Copying leaves behind the stacks, names and threads that nothing uses any more. */
static struct error *forget_slices(struct history *history, size_t count)
{
    struct time_range kept = {info_at(history, count)->duration_ns, UINT64_MAX};
    CLEANUP(profile_destroy_pointer) struct profile *samples = NULL;
    CLEANUP(joiner_deinit) struct joiner joiner = {0};
    TRY(profile_create(&samples));
    TRY(profile_append(samples, history->samples, &(struct profile_part){.range = &kept}, &joiner));
    profile_destroy(history->samples);
    joiner_deinit(&history->joiner);
    history->samples = TAKE(samples);
    history->joiner = joiner;
    joiner = (struct joiner){0};

    struct slice *slices = history->slices.items;
    for (size_t slice = 0; slice < count; slice++)
        profile_destroy(slices[slice].tallies);
    history->slices.count -= count;
    memmove(slices, slices + count, history->slices.count * sizeof(*slices));
    return NULL;
}

struct error *history_add(struct history *history, const struct profile *news, uint64_t keep_ns)
{
    TRY(profile_append(history->samples, news, &(struct profile_part){.without_tallies = true}, &history->joiner));
    struct profile *tallies;
    TRY(profile_copy(news, &(struct profile_part){.range = &(struct time_range){0}, .without_wall = true}, &tallies));
    TRY(push_slice(history, tallies));

    uint64_t settled_ns = history_settled_ns(history);
    size_t stale = 0;
    while (history->slices.count - stale > LEAST_KEPT_NS / history->pace.batch_ns &&
           info_at(history, stale + 1)->duration_ns + keep_ns <= settled_ns)
        stale++;
    return stale > history->slices.count / 3 ? forget_slices(history, stale) : NULL;
}

static size_t nearest_slice(const struct history *history, uint64_t time_ns, size_t last)
{
    size_t slice = 0;
    while (slice < last &&
           time_ns > (info_at(history, slice)->duration_ns + info_at(history, slice + 1)->duration_ns) / 2)
        slice++;
    return slice;
}

static void rebase_info(struct profile_info *info, const struct profile_info *before)
{
    info->complete = true;
    info->start_unix_ns += before->duration_ns;
    info->duration_ns -= before->duration_ns;
    for (size_t i = 0; i < COUNTER_COUNT; i++)
        info->counters[i] -= MIN(before->counters[i], info->counters[i]);
}

struct error *history_cut(const struct history *history, struct time_range *range, struct profile **ret)
{
    size_t last = nearest_slice(history, range->until_ns, last_settled_slice(history));
    size_t first = nearest_slice(history, range->from_ns, last);
    while (first < last && info_at(history, first + 1)->has_syscalls != info_at(history, last)->has_syscalls)
        first++;
    *range = (struct time_range){info_at(history, first)->duration_ns, info_at(history, last)->duration_ns};

    CLEANUP(profile_destroy_pointer) struct profile *profile = NULL;
    TRY(profile_copy(history->slices.items[last].tallies, &(struct profile_part){.without_tallies = true}, &profile));
    profile->info.has_syscalls = info_at(history, last)->has_syscalls;
    rebase_info(&profile->info, info_at(history, first));
    TRY(profile_append(profile, history->samples, &(struct profile_part){.range = range, .keeps_owners = true}, NULL));
    VECTOR_EACH(sample, &profile->samples)
        sample->time_ns -= range->from_ns;
    for (size_t slice = first + 1; slice <= last; slice++)
        TRY(profile_append(profile, history->slices.items[slice].tallies, &(struct profile_part){0}, NULL));
    *ret = TAKE(profile);
    return NULL;
}
