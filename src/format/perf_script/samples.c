#include "format/perf_script/samples.h"

#include <inttypes.h>

#include "base/hash.h"
#include "format/import.h"
#include "format/perf_script/words.h"

#define MAX_SWITCHES (2 * SAMPLE_SUMS_MAX_SINGLE)

void script_samples_init(struct script_samples *samples, struct profile *profile)
{
    *samples = (struct script_samples){.profile = profile, .sums.profile = profile, .waits.profile = profile};
}

void script_samples_deinit(struct script_samples *samples)
{
    sample_sums_deinit(&samples->sums);
    vector_deinit(&samples->events);
    index_deinit(&samples->event_index);
    switch_waits_deinit(&samples->waits);
}

static struct error *find_thread(struct script_samples *samples, const struct heading *heading, uint32_t *ret)
{
    struct profile_thread thread = {.pid = heading->pid, .tid = heading->tid};
    TRY(profile_intern_string(samples->profile, heading->name, &thread.thread_name));
    thread.process_name = thread.thread_name;
    return profile_intern_thread(samples->profile, thread, ret);
}

/* Two events are never one metric, which would count the same time twice. */
static struct error *choose_metric(struct profile *profile, struct text name, struct script_event *event)
{
    bool is_time = event->has_period && (text_starts_with(name, "cpu-clock") || text_starts_with(name, "task-clock"));
    if (is_time && profile_find_metric(profile, METRIC_CPU) == profile->metrics.count)
        name = text_of(METRIC_CPU);
    if (!name.length)
        name = text_of(event->has_period ? "period" : METRIC_SAMPLES);
    return import_metric(profile, name, is_time ? UNIT_NANOSECONDS : UNIT_COUNT, &event->metric);
}

static struct error *find_event(struct script_samples *samples, const struct heading *heading,
                                struct script_event **ret)
{
    struct script_event event = {.has_period = heading->has_period};
    TRY(profile_intern_string(samples->profile, heading->event, &event.name));
    uint64_t hash = hash_pair(event.name, event.has_period);
    struct index_probe probe = index_probe(&samples->event_index, hash);
    for (uint32_t row; index_next(&samples->event_index, &probe, &row);) {
        *ret = &samples->events.items[row];
        if ((*ret)->name == event.name && (*ret)->has_period == event.has_period)
            return NULL;
    }
    event.marks_switch = text_equal(heading->event, text_of("sched:sched_switch")) ||
                         text_starts_with(heading->event, "context-switches") ||
                         text_equal(heading->event, text_of("cs")) || text_starts_with(heading->event, "cs/");
    TRY(choose_metric(samples->profile, heading->event, &event));
    TRY_ALLOC(index_add(&samples->event_index, hash, samples->events.count) && VECTOR_PUSH(&samples->events, event));
    *ret = &samples->events.items[samples->events.count - 1];
    return NULL;
}

static void note_time(struct script_samples *samples, const struct heading *heading)
{
    bool is_first = !samples->count++;
    samples->untimed += heading->anchor != ANCHOR_TIME;
    samples->backward_steps += heading->time_ns < samples->previous_ns;
    samples->first_ns = is_first ? heading->time_ns : MIN(samples->first_ns, heading->time_ns);
    samples->last_ns = MAX(samples->last_ns, heading->time_ns);
    samples->previous_ns = heading->time_ns;
}

struct error *script_samples_begin(struct script_samples *samples, const struct heading *heading,
                                   struct profile_sample *ret, struct script_event **event_ret)
{
    TRY(find_event(samples, heading, event_ret));
    note_time(samples, heading);
    *ret = (struct profile_sample){.time_ns = heading->time_ns,
                                   .weight = heading->has_period ? (double)heading->period : 1,
                                   .metric = (*event_ret)->metric};
    return find_thread(samples, heading, &ret->thread);
}

struct error *script_samples_add(struct script_samples *samples, const struct script_event *event,
                                 struct profile_sample sample)
{
    if (event->marks_switch && samples->profile->threads.items[sample.thread].tid)
        TRY(switch_waits_expect(&samples->waits, (struct departure){.thread = sample.thread, .stack = sample.stack}));
    return sample_sums_add(&samples->sums, sample);
}

static struct error *leave(struct script_samples *samples, const struct heading *heading, enum departure_state state)
{
    struct departure departure = {.time_ns = heading->time_ns, .state = state};
    TRY(find_thread(samples, heading, &departure.thread));
    return switch_waits_leave(&samples->waits, departure);
}

/* "SWITCH OUT preempt", "SWITCH_CPU_WIDE IN  prev pid/tid: 0/0". */
static struct error *take_switch(struct script_samples *samples, const struct heading *heading)
{
    struct word direction = word_at(heading->tail, 0);
    note_time(samples, heading);
    samples->saw_whole_cpu |= text_ends_with(heading->record, "CPU_WIDE");
    if (++samples->switch_count > MAX_SWITCHES)
        return NULL;
    if (!text_equal(direction.text, text_of("OUT")))
        return switch_waits_return(&samples->waits, heading->tid, 0, heading->time_ns);
    bool is_preempted = text_equal(word_at(heading->tail, direction.end).text, text_of("preempt"));
    return leave(samples, heading, is_preempted ? DEPARTED_PREEMPTED : DEPARTED_BLOCKED);
}

struct error *script_samples_take_record(struct script_samples *samples, const struct heading *heading)
{
    uint64_t lost;
    if (text_starts_with(heading->record, "LOST")) {
        if (word_decimal(word_before(heading->tail, heading->tail.length).text, &lost))
            samples->profile->info.counters[COUNTER_LOST_SAMPLES] += lost;
        switch_waits_note_gap(&samples->waits);
    }
    /* Thread 0 is each CPU's idle task. */
    if (heading->anchor != ANCHOR_TIME || !heading->tid)
        return NULL;
    if (text_starts_with(heading->record, "EXIT")) {
        samples->saw_exit = true;
        return leave(samples, heading, DEPARTED_DEAD);
    }
    return text_starts_with(heading->record, "SWITCH") ? take_switch(samples, heading) : NULL;
}

/* perf names only threads. A process goes by its main thread's latest name, since an exec ends the other threads. */
static struct error *name_processes(struct profile *profile)
{
    size_t count = profile->threads.count;
    CLEANUP(map_deinit) struct map names = {0}; /* by pid */
    AUTO_FREE uint32_t *rows = calloc(count, sizeof(*rows));
    AUTO_FREE uint32_t *own_names = calloc(count, sizeof(*own_names));
    TRY_ALLOC(rows && own_names);
    for (size_t row = 0; row < count; row++) {
        const struct profile_thread *thread = &profile->threads.items[row];
        own_names[row] = thread->thread_name;
        if (thread->pid && thread->pid == thread->tid)
            TRY_ALLOC(map_put(&names, thread->pid, &own_names[row]));
    }
    for (size_t row = 0; row < count; row++) {
        struct profile_thread thread = profile->threads.items[row];
        const uint32_t *name = thread.pid != thread.tid ? map_get(&names, thread.pid) : NULL;
        thread.process_name = name ? *name : thread.process_name;
        TRY(profile_intern_thread(profile, thread, &rows[row]));
    }
    VECTOR_EACH(sample, &profile->samples)
        sample->thread = rows[sample->thread];
    return NULL;
}

static void judge_times(const struct script_samples *samples, struct input *input)
{
    struct profile_info *info = &samples->profile->info;
    if (samples->untimed == samples->count)
        return;
    if (samples->untimed) {
        input_warn(input, "only some samples have a time, so none is kept");
    } else if (samples->backward_steps > 2 && samples->backward_steps > samples->count / 4) {
        input_warn(input, "its times are not in order, as with --deltatime, so none is kept");
    } else {
        info->duration_ns = samples->last_ns - samples->first_ns;
        info->has_times = !samples->sums.summing;
        if (samples->sums.summing)
            input_warn(input,
                       "more than %d samples: all are counted, but without their times; `perf script --time` "
                       "prints a part",
                       SAMPLE_SUMS_MAX_SINGLE);
    }
}

static struct error *add_waits(struct script_samples *samples, struct input *input)
{
    struct profile *profile = samples->profile;
    /* With --show-round-events, perf does not sort what the CPUs recorded. */
    if (!profile->info.has_times || samples->backward_steps || samples->switch_count > MAX_SWITCHES) {
        input_warn(input,
                   "its switches were not made into waits, which needs times, in order, and at most %d switches; "
                   "open the perf.data instead",
                   MAX_SWITCHES);
        return NULL;
    }
    /* A whole CPU's records include a thread's last switch, which without the exits looks like an endless wait. */
    if (samples->saw_whole_cpu && !samples->saw_exit)
        switch_waits_note_gap(&samples->waits);
    uint64_t duration_ns = profile->info.duration_ns;
    profile->info.duration_ns = samples->last_ns; /* the end, by perf's clock */
    TRY(switch_waits_finish(&samples->waits, profile->metrics.count && !profile_find_metric(profile, METRIC_CPU)));
    profile->info.duration_ns = duration_ns;
    if (samples->waits.unended_count)
        input_warn(input, "%" PRIu64 " of its waits are left out, since it does not show their ends",
                   samples->waits.unended_count);
    return NULL;
}

struct error *script_samples_finish(struct script_samples *samples, struct input *input)
{
    struct profile *profile = samples->profile;
    judge_times(samples, input);
    if (samples->switch_count)
        TRY(add_waits(samples, input));
    VECTOR_EACH(sample, &profile->samples)
        sample->time_ns = profile->info.has_times ? sample->time_ns - samples->first_ns : 0;
    import_find_frequency(profile);
    return name_processes(profile);
}
