#include "analysis/filter.h"

#include <stdio.h>

#include "base/map.h"
#include "base/pattern.h"
#include "profile/labels.h"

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

static bool has_threads(const struct profile *profile)
{
    VECTOR_EACH(thread, &profile->threads) {
        if (!profile_thread_is_unknown(thread))
            return true;
    }
    return false;
}

/* Keeps the threads whose name matches, or whose id is the expression; or likewise by their process. */
static struct error *filter_threads(struct filter *filter, const struct profile *profile, const char *expression,
                                    bool by_process)
{
    if (!expression)
        return NULL;
    if (!has_threads(profile) && profile->samples.count)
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

static bool role_matches(const struct profile *profile, const struct profile_thread *thread, enum label_role role,
                         struct pattern *pattern)
{
    if (role == ROLE_PROCESS_NAME || role == ROLE_THREAD_NAME) {
        uint32_t name = role == ROLE_PROCESS_NAME ? thread->process_name : thread->thread_name;
        return name && pattern_matches(pattern, profile->strings.items[name]);
    }
    uint32_t id = role == ROLE_PID ? thread->pid : thread->tid;
    char text[16];
    snprintf(text, sizeof(text), "%u", id);
    return id && pattern_matches(pattern, text_of(text));
}

/* Keeps the rows that have the label of "KEY=RE" with a matching value. Some keys stand for fields of the thread. */
static struct error *filter_label(struct filter *filter, const struct profile *profile, const char *condition)
{
    const char *equals = strchr(condition, '=');
    if (!equals)
        return error_new("'%s' is not KEY=RE", condition);
    struct text key = {condition, (size_t)(equals - condition)};
    CLEANUP(pattern_destroy_pointer) struct pattern *pattern = NULL;
    TRY(pattern_create(equals + 1, &pattern));
    AUTO_FREE bool *sets = calloc(profile->labels.count, sizeof(bool));
    TRY_ALLOC(sets);

    enum label_role role = label_role_of(key);
    bool known = role != ROLE_NONE && has_threads(profile);
    for (size_t row = 1; row < profile->labels.count; row++) {
        const struct profile_label *label = &profile->labels.items[row];
        bool has_key = text_equal(profile->strings.items[label->key], key);
        known |= has_key;
        sets[row] = sets[label->rest] || (has_key && pattern_matches(pattern, profile->strings.items[label->value]));
    }
    if (!known && profile->samples.count)
        return error_new("this profile has no label '%.*s'; 'dwell report --table labels' lists what it has",
                         (int)key.length, key.bytes);
    for (size_t row = 0; row < profile->threads.count; row++) {
        const struct profile_thread *thread = &profile->threads.items[row];
        filter->threads[row] &= sets[thread->labels] || (role && role_matches(profile, thread, role, pattern));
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
    for (size_t i = 0; i < selection->label_count; i++)
        TRY(error_wrap(filter_label(filter, profile, selection->labels[i]), "--label"));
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
