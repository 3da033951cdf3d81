#include "format/perf_script/samples.h"

#include "base/clock.h"
#include "base/hash.h"
#include "format/import.h"
#include "format/perf_script/words.h"

/* A sample of the switch itself comes within microseconds of its record. */
#define MAX_SWITCH_DELAY_NS MILLISECOND_NS

/* A thread under whatever name. */
struct script_task {
    uint32_t tid, last_name;
    uint32_t switch_stack; /* of its last sample, if that marked a switch */
    uint64_t switch_ns;    /* the time of that sample; or when it left its CPU, if it is off */
    bool is_off, is_preempted;
};

void script_samples_deinit(struct script_samples *samples)
{
    sample_sums_deinit(&samples->sums);
    vector_deinit(&samples->events);
    vector_deinit(&samples->threads);
    vector_deinit(&samples->tasks);
    index_deinit(&samples->event_index);
    index_deinit(&samples->thread_index);
    index_deinit(&samples->task_index);
}

static struct error *find_task(struct script_samples *samples, uint32_t tid, struct script_task **ret)
{
    uint64_t hash = hash_pair(tid, 0);
    struct index_probe probe = index_probe(&samples->task_index, hash);
    for (uint32_t row; index_next(&samples->task_index, &probe, &row);) {
        *ret = &samples->tasks.items[row];
        if ((*ret)->tid == tid)
            return NULL;
    }
    TRY_ALLOC(index_add(&samples->task_index, hash, samples->tasks.count) &&
              VECTOR_PUSH(&samples->tasks, (struct script_task){.tid = tid}));
    *ret = &samples->tasks.items[samples->tasks.count - 1];
    return NULL;
}

static struct error *find_thread(struct script_samples *samples, const struct heading *heading, uint32_t *ret)
{
    struct profile_thread thread = {.pid = heading->pid, .tid = heading->tid};
    struct script_task *task;
    TRY(profile_intern_string(samples->sums.profile, heading->name, &thread.thread_name));
    TRY(find_task(samples, thread.tid, &task));
    task->last_name = thread.thread_name;

    uint64_t hash = hash_bytes(&thread, sizeof(thread));
    struct index_probe probe = index_probe(&samples->thread_index, hash);
    while (index_next(&samples->thread_index, &probe, ret)) {
        if (memcmp(&samples->threads.items[*ret], &thread, sizeof(thread)) == 0)
            return NULL;
    }
    *ret = (uint32_t)samples->threads.count;
    TRY_ALLOC(index_add(&samples->thread_index, hash, *ret) && VECTOR_PUSH(&samples->threads, thread));
    return NULL;
}

/* Two events are never one metric, which would count the same time twice. */
static struct error *choose_metric(struct profile *profile, struct text name, struct script_event *event)
{
    bool is_time = event->has_period && (text_starts_with(name, "cpu-clock") || text_starts_with(name, "task-clock"));
    if (is_time && profile_find_metric(profile, METRIC_CPU) == profile->metrics.count)
        name = text_of(METRIC_CPU);
    if (!name.length)
        name = text_of(event->has_period ? "period" : "samples");
    return import_metric(profile, name, is_time ? UNIT_NANOSECONDS : UNIT_COUNT, &event->metric);
}

static struct error *find_event(struct script_samples *samples, const struct heading *heading,
                                struct script_event **ret)
{
    struct script_event event = {.has_period = heading->has_period};
    TRY(profile_intern_string(samples->sums.profile, heading->event, &event.name));
    uint64_t hash = hash_pair(event.name, event.has_period);
    struct index_probe probe = index_probe(&samples->event_index, hash);
    for (uint32_t row; index_next(&samples->event_index, &probe, &row);) {
        *ret = &samples->events.items[row];
        if ((*ret)->name == event.name && (*ret)->has_period == event.has_period)
            return NULL;
    }
    event.marks_switch = text_equal(heading->event, text_of("sched:sched_switch")) ||
                         text_starts_with(heading->event, "context-switches") ||
                         text_equal(heading->event, text_of("cs"));
    TRY(choose_metric(samples->sums.profile, heading->event, &event));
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
    if (event->marks_switch) {
        struct script_task *task;
        TRY(find_task(samples, samples->threads.items[sample.thread].tid, &task));
        *task =
            (struct script_task){task->tid, task->last_name, .switch_stack = sample.stack, .switch_ns = sample.time_ns};
    }
    return sample_sums_add(&samples->sums, sample, NULL);
}

/* The records say neither why a thread blocked nor when it was woken. */
static struct error *add_wait(struct script_samples *samples, struct script_task task, const struct heading *heading)
{
    struct profile *profile = samples->sums.profile;
    struct profile_wait wait = {.length_ns = heading->time_ns - task.switch_ns,
                                .flags = task.is_preempted ? WAIT_PREEMPTED : WAIT_WITH_RUNNABLE};
    struct profile_sample sample = {.time_ns = task.switch_ns,
                                    .weight = (double)wait.length_ns,
                                    .stack = task.switch_stack,
                                    .flags = SAMPLE_DERIVED};
    uint32_t location;
    if (!sample.stack) {
        TRY(profile_intern_location(profile, LOCATION_TRUNCATED, 0, TRUNCATION_WAIT_UNSEEN, &location));
        TRY(import_descend(profile, location, &sample.stack));
    }
    TRY(profile_intern_location(profile, LOCATION_WAIT, 0, task.is_preempted ? CAUSE_CPU : CAUSE_OTHER, &location));
    TRY(import_descend(profile, location, &sample.stack));
    TRY(find_thread(samples, heading, &sample.thread));
    profile->info.has_waits = true;
    return sample_sums_add(&samples->sums, sample, &wait);
}

static struct error *take_switch(struct script_samples *samples, const struct heading *heading)
{
    struct word direction = word_at(heading->tail, 0);
    struct script_task *task;
    TRY(find_task(samples, heading->tid, &task));
    note_time(samples, heading);
    struct script_task before = *task;
    *task = (struct script_task){before.tid, before.last_name};
    if (!text_equal(direction.text, text_of("OUT")))
        return before.is_off && before.switch_ns < heading->time_ns ? add_wait(samples, before, heading) : NULL;

    task->is_off = true;
    task->is_preempted = text_equal(word_at(heading->tail, direction.end).text, text_of("preempt"));
    task->switch_ns = heading->time_ns;
    if (!before.is_off && heading->time_ns - before.switch_ns <= MAX_SWITCH_DELAY_NS)
        task->switch_stack = before.switch_stack;
    return NULL;
}

struct error *script_samples_take_record(struct script_samples *samples, const struct heading *heading)
{
    uint64_t lost;
    if (text_starts_with(heading->record, "LOST") &&
        word_decimal(word_before(heading->tail, heading->tail.length).text, &lost))
        samples->sums.profile->info.counters[COUNTER_LOST_SAMPLES] += lost;
    /* Thread 0 is each CPU's idle task. */
    bool is_switch = text_starts_with(heading->record, "SWITCH") && heading->anchor == ANCHOR_TIME && heading->tid;
    return is_switch ? take_switch(samples, heading) : NULL;
}

/* perf names only threads. A process goes by its main thread's last name, since an exec ends the other threads. */
static struct error *intern_threads(struct script_samples *samples, uint32_t *rows)
{
    for (size_t i = 0; i < samples->threads.count; i++) {
        struct profile_thread thread = samples->threads.items[i];
        struct script_task *main_task;
        TRY(find_task(samples, thread.pid, &main_task));
        bool is_worker = thread.pid && thread.pid != thread.tid && main_task->last_name;
        thread.process_name = is_worker ? main_task->last_name : thread.thread_name;
        TRY(profile_intern_thread(samples->sums.profile, thread, &rows[i]));
    }
    return NULL;
}

static void judge_times(const struct script_samples *samples, struct input *input)
{
    struct profile_info *info = &samples->sums.profile->info;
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

struct error *script_samples_finish(struct script_samples *samples, struct input *input)
{
    struct profile *profile = samples->sums.profile;
    AUTO_FREE uint32_t *thread_rows = calloc(samples->threads.count + 1, sizeof(*thread_rows));
    TRY_ALLOC(thread_rows);
    TRY(intern_threads(samples, thread_rows));
    judge_times(samples, input);

    /* Only now, so that the default is perf's first event even if a wait came before it. */
    uint16_t wait_metric = 0;
    if (profile->info.has_waits)
        TRY(import_metric(profile, text_of(METRIC_WAIT), UNIT_NANOSECONDS, &wait_metric));
    VECTOR_EACH(sample, &profile->samples) {
        sample->thread = thread_rows[sample->thread];
        sample->time_ns = profile->info.has_times ? sample->time_ns - samples->first_ns : 0;
        sample->metric = sample->flags & SAMPLE_DERIVED ? wait_metric : sample->metric;
    }
    return NULL;
}
