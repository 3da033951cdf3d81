#include "analysis/filter.h"

#include <stdio.h>

#include "base/map.h"
#include "base/pattern.h"

/* Drops the stacks that have a matching frame, or those that have none. Frames that --user hides still match. */
static struct error *filter_stacks(struct filter *filter, const struct frame_table *table, const char *expression,
                                   bool keep_matches)
{
    if (!expression)
        return NULL;
    const struct view *view = table->view;
    const struct profile *profile = view->profile;
    CLEANUP(pattern_destroy_pointer) struct pattern *pattern = NULL;
    TRY(pattern_create(expression, &pattern));
    AUTO_FREE bool *frames = calloc(view->frames.count + 1, sizeof(bool));
    AUTO_FREE bool *locations = calloc(profile->locations.count + 1, sizeof(bool));
    AUTO_FREE bool *stacks = calloc(profile->stacks.count, sizeof(bool));
    TRY_ALLOC(frames && locations && stacks);

    for (size_t row = 0; row < view->frames.count; row++)
        frames[row] = pattern_matches(pattern, view->frames.items[row].name);
    for (size_t row = 0; row < profile->locations.count; row++) {
        for (size_t i = table->first_frames[row]; i < table->first_frames[row + 1]; i++)
            locations[row] |= frames[table->frames.items[i]];
    }
    for (size_t row = 1; row < profile->stacks.count; row++)
        stacks[row] = stacks[profile->stacks.items[row].caller] || locations[profile->stacks.items[row].location];
    for (size_t row = 0; row < profile->stacks.count; row++)
        filter->stacks[row] &= stacks[row] == keep_matches;
    return NULL;
}

/* Keeps the threads whose name matches, or whose id is the expression; or likewise by their process. */
static struct error *filter_threads(struct filter *filter, const struct profile *profile, const char *expression,
                                    bool by_process)
{
    if (!expression)
        return NULL;
    if (profile->threads.count == 1 && profile->samples.count)
        return error_new("this profile does not tell %s apart; --focus selects by any frame",
                         by_process ? "processes" : "threads");
    CLEANUP(pattern_destroy_pointer) struct pattern *pattern = NULL;
    TRY(pattern_create(expression, &pattern));
    for (size_t row = 0; row < profile->threads.count; row++) {
        const struct profile_thread *thread = &profile->threads.items[row];
        char id[16];
        snprintf(id, sizeof(id), "%u", by_process ? thread->pid : thread->tid);
        struct text name = profile->strings.items[by_process ? thread->process_name : thread->thread_name];
        filter->threads[row] &= strcmp(id, expression) == 0 || pattern_matches(pattern, name);
    }
    return NULL;
}

static uint64_t thread_key(const struct profile_thread *thread)
{
    return (uint64_t)thread->pid << 32 | thread->tid;
}

/* A thread that was renamed has several rows, and ran if it did so under any name. */
static struct error *filter_idle(struct filter *filter, const struct profile *profile)
{
    size_t cpu = profile_find_metric(profile, METRIC_CPU);
    if (cpu == profile->metrics.count)
        return NULL;
    CLEANUP(map_deinit) struct map ran = {0};
    VECTOR_EACH(sample, &profile->samples) {
        if (sample->metric == cpu)
            TRY_ALLOC(map_put(&ran, thread_key(&profile->threads.items[sample->thread]), sample));
    }
    for (size_t row = 0; row < profile->threads.count; row++)
        filter->threads[row] &= map_get(&ran, thread_key(&profile->threads.items[row])) != NULL;
    return NULL;
}

static bool *create_all_true(size_t count)
{
    bool *flags = malloc(count);
    return flags ? memset(flags, true, count) : NULL;
}

struct error *filter_init_threads(struct filter *filter, const struct profile *profile,
                                  const struct selection *selection)
{
    TRY_ALLOC(filter->threads = create_all_true(profile->threads.count));
    if (selection->thread_rows)
        memcpy(filter->threads, selection->thread_rows, profile->threads.count);
    TRY(error_wrap(filter_threads(filter, profile, selection->process, true), "--process"));
    TRY(error_wrap(filter_threads(filter, profile, selection->thread, false), "--thread"));
    return selection->no_idle ? filter_idle(filter, profile) : NULL;
}

struct error *filter_init(struct filter *filter, const struct frame_table *frames)
{
    const struct profile *profile = frames->view->profile;
    const struct selection *selection = frames->selection;
    *filter = (struct filter){.view = frames->view};
    if (selection->by_time && !profile->info.has_times)
        return error_new("this profile's samples have no times to select by");
    TRY_ALLOC(filter->stacks = create_all_true(profile->stacks.count));
    TRY(error_wrap(filter_stacks(filter, frames, selection->focus, true), "--focus"));
    TRY(error_wrap(filter_stacks(filter, frames, selection->ignore, false), "--ignore"));
    for (uint32_t row = 0; selection->no_waits && row < profile->stacks.count; row++)
        filter->stacks[row] &= !profile_stack_waits(profile, row, NULL);
    return filter_init_threads(filter, profile, selection);
}

void filter_deinit(struct filter *filter)
{
    free(filter->stacks);
    free(filter->threads);
}

bool filter_keeps(const struct filter *filter, const struct profile_sample *sample)
{
    if (!filter->stacks[sample->stack] || !filter->threads[sample->thread])
        return false;
    struct profile_wait wait = filter->view->profile->waits.items[sample->wait];
    struct profile_sample part = *sample;
    return wait_clip(&wait, &part.time_ns, &part.weight, filter->view->range);
}
