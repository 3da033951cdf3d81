#include "format/switch_waits.h"

#include "format/import.h"
#include "record/wait_verdict.h"

struct switching_thread {
    struct departure last, expected; /* `expected.thread` is 0 if there is none */
    bool is_away, began_earlier;
    uint64_t woken_ns; /* or 0 */
    uint64_t gap_count;
};

struct found_wait {
    struct departure departure;
    uint64_t length_ns;
    uint32_t flags;
    bool runnable;
};

void switch_waits_deinit(struct switch_waits *waits)
{
    MAP_EACH(entry, &waits->threads)
        free(entry->value);
    map_deinit(&waits->threads);
    vector_deinit(&waits->found);
}

enum departure_state departure_state_of(uint64_t prev_state)
{
    /* The bits above these have moved from release to release. One of them marks preemption. */
    enum {
        STOPPED_OR_TRACED = 0x0c,
        DEAD_OR_ZOMBIE = 0x30,
        NOT_RUNNING = 0xff
    };
    if (prev_state & DEAD_OR_ZOMBIE)
        return DEPARTED_DEAD;
    if (prev_state & STOPPED_OR_TRACED)
        return DEPARTED_STOPPED;
    return prev_state & NOT_RUNNING ? DEPARTED_BLOCKED : DEPARTED_PREEMPTED;
}

static struct error *get_thread(struct switch_waits *waits, uint32_t row, struct switching_thread **ret)
{
    uint32_t tid = waits->profile->threads.items[row].tid;
    *ret = map_get(&waits->threads, tid);
    if (*ret)
        return NULL;
    AUTO_FREE struct switching_thread *thread = calloc(1, sizeof(*thread));
    TRY_ALLOC(thread && map_put(&waits->threads, tid, thread));
    *ret = TAKE(thread);
    return NULL;
}

struct error *switch_waits_expect(struct switch_waits *waits, struct departure departure)
{
    struct switching_thread *thread;
    TRY(get_thread(waits, departure.thread, &thread));
    thread->expected = departure;
    return NULL;
}

struct error *switch_waits_leave(struct switch_waits *waits, struct departure departure)
{
    struct switching_thread *thread;
    TRY(get_thread(waits, departure.thread, &thread));
    if (thread->last.state == DEPARTED_DEAD && departure.state != DEPARTED_NEW)
        return NULL; /* its last steps come after the news of its exit */
    if (thread->expected.thread && departure.state < DEPARTED_NEW) {
        departure.stack = thread->expected.stack;
        departure.sample = thread->expected.sample;
        departure.state = thread->expected.state ? thread->expected.state : departure.state;
    }
    waits->unended_count += thread->is_away;
    *thread = (struct switching_thread){
        .last = departure, .is_away = departure.state != DEPARTED_DEAD, .gap_count = waits->gap_count};
    return NULL;
}

void switch_waits_wake(struct switch_waits *waits, uint32_t tid, uint64_t time_ns)
{
    struct switching_thread *thread = map_get(&waits->threads, tid);
    if (thread && thread->is_away && !thread->woken_ns)
        thread->woken_ns = time_ns;
}

static struct error *keep(struct switch_waits *waits, struct found_wait wait, uint64_t until_ns)
{
    wait.length_ns = until_ns - wait.departure.time_ns;
    TRY_ALLOC(until_ns <= wait.departure.time_ns || VECTOR_PUSH(&waits->found, wait));
    return NULL;
}

static struct error *end_wait(struct switch_waits *waits, struct switching_thread *thread, uint64_t time_ns,
                              uint32_t flags)
{
    thread->is_away = false;
    if (thread->gap_count != waits->gap_count) {
        waits->unended_count++;
        return NULL;
    }
    struct found_wait wait = {.departure = thread->last,
                              .flags = flags | (thread->began_earlier ? WAIT_BEGAN_EARLIER : 0)};
    if (thread->last.state == DEPARTED_PREEMPTED) {
        wait.flags |= WAIT_PREEMPTED;
    } else if (thread->last.state != DEPARTED_NEW && !thread->woken_ns) {
        wait.flags |= WAIT_WITH_RUNNABLE;
        return keep(waits, wait, time_ns);
    } else if (thread->last.state != DEPARTED_NEW) {
        TRY(keep(waits, (struct found_wait){.departure = thread->last}, thread->woken_ns));
        wait.departure.time_ns = thread->woken_ns;
    }
    wait.runnable = true;
    return keep(waits, wait, time_ns);
}

struct error *switch_waits_return(struct switch_waits *waits, uint32_t tid, uint32_t row, uint64_t time_ns)
{
    struct switching_thread *thread = map_get(&waits->threads, tid);
    if (!thread && waits->sees_every_switch && !waits->gap_count) {
        TRY(get_thread(waits, row, &thread));
        *thread = (struct switching_thread){.last.thread = row, .is_away = true, .began_earlier = true};
    }
    return thread && thread->is_away ? end_wait(waits, thread, time_ns, 0) : NULL;
}

void switch_waits_note_gap(struct switch_waits *waits)
{
    waits->gap_count++;
}

static struct error *add_wait(struct profile *profile, const struct found_wait *wait, struct clue_cache *cache,
                              struct profile_sample sample)
{
    const struct departure *departure = &wait->departure;
    sample.time_ns = departure->time_ns;
    sample.weight = (double)wait->length_ns;
    sample.thread = departure->thread;
    sample.stack = departure->sample ? profile->samples.items[departure->sample - 1].stack : departure->stack;

    struct stack_clues clues;
    TRY(clue_cache_names(cache, profile, wait->runnable ? 0 : sample.stack, &clues));
    struct batch_wait evidence = {
        .facts = {.syscall = SYSCALL_UNKNOWN, .flags = departure->state == DEPARTED_STOPPED ? FACT_STOPPED : 0},
        .runnable = wait->runnable,
    };
    uint32_t location;
    if (!sample.stack) {
        TRY(profile_intern_location(profile, LOCATION_TRUNCATED, 0, TRUNCATION_WAIT_UNSEEN, &location));
        TRY(import_descend(profile, location, &sample.stack));
    }
    TRY(profile_intern_location(profile, LOCATION_WAIT, 0, wait_verdict_of(&evidence, "", &clues).cause, &location));
    TRY(import_descend(profile, location, &sample.stack));
    return profile_add_wait(profile, sample, (struct profile_wait){.length_ns = wait->length_ns, .flags = wait->flags});
}

static struct error *join_wall(struct profile *profile)
{
    uint16_t wall;
    TRY(import_metric(profile, text_of(METRIC_WALL), UNIT_NANOSECONDS, &wall));
    size_t cpu = profile_find_metric(profile, METRIC_CPU);
    VECTOR_EACH(sample, &profile->samples)
        sample->flags |= sample->metric == cpu ? SAMPLE_IN_WALL : 0;
    return NULL;
}

struct error *switch_waits_finish(struct switch_waits *waits, bool in_wall)
{
    struct profile *profile = waits->profile;
    /* Where some threads have come back unseen, those that seem to be away may have too. */
    bool saw_all = waits->sees_every_switch || (waits->found.count && waits->unended_count * 100 <= waits->found.count);
    MAP_EACH(entry, &waits->threads) {
        struct switching_thread *thread = entry->value;
        waits->unended_count += thread->is_away && !saw_all;
        if (thread->is_away && saw_all)
            TRY(end_wait(waits, thread, profile->info.duration_ns, WAIT_UNFINISHED));
    }
    if (!waits->found.count)
        return NULL;

    profile->info.has_waits = true;
    in_wall &= saw_all;
    TRY(in_wall ? join_wall(profile) : NULL);
    struct profile_sample sample = {.flags = SAMPLE_DERIVED | (in_wall ? SAMPLE_IN_WALL : 0)};
    TRY(import_metric(profile, text_of(METRIC_WAIT), UNIT_NANOSECONDS, &sample.metric));
    CLEANUP(clue_cache_deinit) struct clue_cache cache = {0};
    VECTOR_EACH(wait, &waits->found)
        TRY(add_wait(profile, wait, &cache, sample));
    return NULL;
}
