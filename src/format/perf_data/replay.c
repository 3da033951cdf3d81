#include "format/perf_data/replay.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "collect/perf_record.h"
#include "format/import.h"
#include "format/perf_data/metrics.h"
#include "format/perf_data/replay_samples.h"
#include "profile/revision.h"

enum {
    TOTAL_MAPPING_LIMIT = 1 << 23,
    LEAST_RECORDS_BETWEEN_SWEEPS = 4096,
};

struct error *replay_create(const struct data_header *header, const struct debug_search *search,
                            struct profile *profile, struct replay **ret)
{
    CLEANUP(replay_destroy_pointer) struct replay *replay = calloc(1, sizeof(*replay));
    TRY_ALLOC(replay);
    replay->header = replay->kernel.header = replay->stacks.header = header;
    replay->profile = replay->waits.profile = profile;
    replay->processes.is_past = true;
    data_files_init(&replay->files, &replay->kernel, search);
    replay->stacks.binaries = &replay->files.set;
    TRY(walker_create(&replay->stacks.walker));
    struct builder_settings settings = {
        .profile = profile, .name_kernel = data_kernel_name, .context = &replay->kernel};
    TRY(builder_create(&settings, &replay->builder));

    struct process *idle;
    TRY(process_table_get(&replay->processes, 0, &idle));
    TRY(process_table_rename(&replay->processes, idle, 0, "swapper"));
    *ret = TAKE(replay);
    return NULL;
}

void replay_destroy(struct replay *replay)
{
    replay_samples_deinit(replay);
    builder_destroy_pointer(&replay->builder);
    walker_destroy_pointer(&replay->stacks.walker);
    switch_waits_deinit(&replay->waits);
    process_table_deinit(&replay->processes);
    data_files_deinit(&replay->files);
    data_kernel_deinit(&replay->kernel);
    free(replay);
}

void replay_note_damage(struct replay *replay, const struct data_record *record)
{
    if (!replay->damaged_count++)
        replay->damaged_offset = record->offset;
}

struct error *replay_identify(struct replay *replay, const struct data_stamp *stamp, struct process **process_ret,
                              struct batch_sample *ret)
{
    struct thread *thread;
    TRY(process_table_get(&replay->processes, stamp->pid, process_ret));
    TRY(process_table_get_thread(&replay->processes, *process_ret, stamp->tid, &thread));
    *ret = (struct batch_sample){
        .time_ns = stamp->time_ns - MIN(stamp->time_ns, replay->start_ns), .pid = stamp->pid, .tid = stamp->tid};
    memcpy(ret->process_name, (*process_ret)->name, TASK_NAME_BYTES);
    memcpy(ret->thread_name, thread->name, TASK_NAME_BYTES);
    return NULL;
}

/* All but the state. */
static struct error *describe_departure(struct replay *replay, const struct data_stamp *stamp, struct departure *ret)
{
    struct process *process;
    struct batch_sample who;
    TRY(replay_identify(replay, stamp, &process, &who));
    *ret = (struct departure){.time_ns = who.time_ns};
    struct import_thread thread = {.pid = who.pid,
                                   .tid = who.tid,
                                   .process_name = text_of(who.process_name),
                                   .thread_name = text_of(who.thread_name)};
    return import_thread(replay->profile, thread, &ret->thread);
}

static struct error *depart(struct replay *replay, const struct data_stamp *stamp, enum departure_state state)
{
    struct departure departure;
    TRY(describe_departure(replay, stamp, &departure));
    departure.state = state;
    return switch_waits_leave(&replay->waits, departure);
}

static struct error *follow_switch(struct replay *replay, uint16_t misc, const struct data_stamp *stamp)
{
    if ((int32_t)stamp->tid <= 0 || !stamp->time_ns)
        return NULL;
    if (misc & PERF_RECORD_MISC_SWITCH_OUT)
        return depart(replay, stamp,
                      misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? DEPARTED_PREEMPTED : DEPARTED_BLOCKED);
    struct departure back;
    TRY(describe_departure(replay, stamp, &back));
    return switch_waits_return(&replay->waits, stamp->tid, back.thread, back.time_ns);
}

/* Forgets what has exited. A thread is still sampled for a while after that. */
static struct error *sweep(struct replay *replay)
{
    struct process_table *table = &replay->processes;
    process_table_sweep(table, replay->end_ns - MIN(replay->end_ns, SECOND_NS));
    replay->records_until_sweep =
        MAX(table->processes.capacity + table->threads.capacity, LEAST_RECORDS_BETWEEN_SWEEPS);
    replay->mapping_count = 0;
    MAP_EACH(entry, &table->processes)
        replay->mapping_count += ((const struct process *)entry->value)->space.mappings.capacity;
    if (replay->mapping_count > TOTAL_MAPPING_LIMIT)
        return error_new("its processes have more than the limit of %d mappings at once", TOTAL_MAPPING_LIMIT);
    return NULL;
}

static struct error *follow_mapping(struct replay *replay, const struct data_record *record, uint64_t time_ns)
{
    struct event event;
    char build_id[DATA_BUILD_ID_TEXT_BYTES];
    unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (!data_mapping_read(record, &event, build_id)) {
        replay_note_damage(replay, record);
        return NULL;
    }
    if (mode == PERF_RECORD_MISC_KERNEL)
        return data_kernel_map(&replay->kernel, &event.mapping, build_id);
    if (mode > PERF_RECORD_MISC_USER || record->misc & PERF_RECORD_MISC_MMAP_DATA)
        return NULL;
    struct process *process;
    struct mapping mapping;
    data_mapping_check(replay->header, &event.mapping);
    TRY(process_table_get(&replay->processes, event.pid, &process));
    TRY(data_files_map(&replay->files, &event.mapping, build_id, time_ns, &mapping));
    replay->mapping_count++;
    return address_space_map(&process->space, mapping, &(bool){0});
}

static struct error *follow_fork(struct replay *replay, const struct event *event, const struct data_stamp *child)
{
    struct process *parent;
    TRY(process_table_get(&replay->processes, event->parent.pid, &parent));
    replay->mapping_count += event->pid == parent->pid ? 0 : parent->space.mappings.count;
    TRY(process_table_fork(&replay->processes, parent, event->parent.tid, event->pid, event->tid));
    bool has_switches = replay->header->has_switch_records || replay->header->scheduler.switch_id;
    return has_switches ? depart(replay, child, DEPARTED_NEW) : NULL;
}

static struct error *follow_exec(struct replay *replay, struct process *process, const struct event *event)
{
    process->space.mappings.count = 0;
    if (replay->profile->info.target || !replay->header->events.items[0].attributes.enable_on_exec)
        return NULL;
    char target[64];
    snprintf(target, sizeof(target), "%.15s (pid %" PRIu32 ")", event->name, event->pid);
    return profile_intern_string(replay->profile, text_of(target), &replay->profile->info.target);
}

static struct error *follow_task(struct replay *replay, const struct data_record *record, struct data_stamp stamp)
{
    struct event event;
    if (!perf_record_decode_change(record->bytes, &event)) {
        replay_note_damage(replay, record);
        return NULL;
    }
    stamp.pid = event.pid;
    stamp.tid = event.tid;
    /* perf makes up forks for what was running already, and goes on to list its own names and mappings. */
    bool is_made_up = record->misc & PERF_RECORD_MISC_FORK_EXEC ||
                      (!stamp.time_ns && stamp.rest.at && stamp.event->attributes.sample_type & PERF_SAMPLE_TIME);
    if (event.kind == EVENT_FORK)
        return is_made_up ? NULL : follow_fork(replay, &event, &stamp);

    struct process *process;
    TRY(process_table_get(&replay->processes, event.pid, &process));
    if (event.kind == EVENT_EXIT) {
        TRY(replay->waits.threads.count ? depart(replay, &stamp, DEPARTED_DEAD) : NULL);
        process_table_exit(&replay->processes, process, event.tid, stamp.time_ns);
        return NULL;
    }
    TRY(event.kind == EVENT_EXEC ? follow_exec(replay, process, &event) : NULL);
    return process_table_rename(&replay->processes, process, event.tid, event.name);
}

/* The processor's losses come as they happen. Since 6.1, perf ends with the totals of full buffers in the same form. */
static void count_losses(struct replay *replay, const struct data_record *record, const struct data_stamp *stamp)
{
    struct cursor body = data_record_body(record);
    if (record->type == PERF_RECORD_LOST) {
        replay->overflowed += perf_record_lost_count(record->bytes);
        switch_waits_note_gap(&replay->waits);
    } else if (!(record->misc & DATA_MISC_LOST_TO_FILTER)) {
        uint64_t *counters = replay->profile->info.counters;
        *(stamp->time_ns ? &counters[COUNTER_LOST_SAMPLES] : &replay->said_overflowed) += cursor_u64(&body);
    }
}

struct error *replay_record(void *context, const struct data_record *record)
{
    struct replay *replay = context;
    struct data_stamp stamp;
    if (!data_stamp_read(replay->header, record, &stamp)) {
        replay_note_damage(replay, record);
        return NULL;
    }
    replay->waits.sees_every_switch = replay->header->has_switch_records;
    replay->start_ns = replay->start_ns ? replay->start_ns : stamp.time_ns;
    replay->end_ns = MAX(replay->end_ns, stamp.time_ns);
    if (!replay->records_until_sweep-- || replay->mapping_count > 2 * (size_t)TOTAL_MAPPING_LIMIT)
        TRY(sweep(replay));

    switch (record->type) {
    case PERF_RECORD_SAMPLE:
        return replay_sample(replay, record);
    case DATA_CALLCHAIN_DEFERRED:
        return replay_deferred_chain(replay, record, stamp.tid);
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        return follow_mapping(replay, record, stamp.time_ns);
    case PERF_RECORD_COMM:
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        return follow_task(replay, record, stamp);
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        return follow_switch(replay, record->misc, &stamp);
    case PERF_RECORD_KSYMBOL:
        return data_kernel_add_symbol(&replay->kernel, data_record_body(record));
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES:
        count_losses(replay, record, &stamp);
        return NULL;
    default:
        replay->profile->info.counters[COUNTER_THROTTLES] += record->type == PERF_RECORD_THROTTLE;
        return NULL;
    }
}

static struct error *describe_recording(const struct replay *replay)
{
    const struct data_header *header = replay->header;
    struct profile *profile = replay->profile;
    struct profile_info *info = &profile->info;
    info->marks_all_cuts = true;
    info->has_times = replay->start_ns != 0;
    info->duration_ns = replay->end_ns - replay->start_ns;
    info->start_unix_ns = info->has_times && header->unix_offset_ns ? replay->start_ns + header->unix_offset_ns : 0;
    info->counters[COUNTER_LOST_SAMPLES] += MAX(replay->overflowed, replay->said_overflowed);
    if (!info->target)
        TRY(profile_intern_string(profile, buffer_text(&header->command_line), &info->target));
    TRY(profile_intern_string(profile, text_of(header->kernel_release), &info->kernel_release));
    return profile_intern_string(profile, text_of(header->architecture), &info->architecture);
}

struct error *replay_finish(struct replay *replay)
{
    struct profile *profile = replay->profile;
    for (bool done = false; !done;)
        TRY(builder_finish_next(replay->builder, &done));
    TRY(profile_apply_revisions(profile));
    VECTOR_EACH(binary, &replay->files.set.all.binaries) {
        if ((*binary)->file && elf_file_changed((*binary)->file))
            return error_new("%s changed while it was being read", elf_file_path((*binary)->file));
    }
    VECTOR_EACH(binary, &profile->binaries) {
        if (replay->kernel.problem && strcmp(profile_string(profile, binary->path), "[kernel]") == 0)
            TRY(profile_intern_string(profile, text_of(replay->kernel.problem), &binary->problem));
    }
    TRY(describe_recording(replay));
    TRY(data_metrics_assign(replay->header, profile));
    return switch_waits_finish(&replay->waits, profile->metrics.count && !profile_find_metric(profile, METRIC_CPU));
}
