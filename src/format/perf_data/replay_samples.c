#include "format/perf_data/replay_samples.h"

#include "base/clock.h"
#include "base/hash.h"
#include "format/perf_data/metrics.h"
#include "record/branches.h"

/* Past this much, samples keep only their kernel frames. */
#define DEFERRED_LIMIT_BYTES (64 * MIB)

enum {
    COMMON_PID_AT = 4 /* in any tracepoint's data */
};

struct deferred_sample {
    struct deferred_sample *earlier;
    uint64_t cookie;
    size_t first_row, end_row; /* of the profile's samples that were made of it */
    struct data_record record;
    uint8_t bytes[];
};

static void forget_deferred(struct replay *replay, struct deferred_sample *newest)
{
    for (struct deferred_sample *earlier; newest; newest = earlier) {
        earlier = newest->earlier;
        replay->deferred_bytes -= sizeof(*newest) + cursor_left(&newest->record.bytes);
        free(newest);
    }
}

void replay_samples_deinit(struct replay *replay)
{
    MAP_EACH(entry, &replay->deferred)
        forget_deferred(replay, entry->value);
    MAP_EACH(entry, &replay->last_values)
        free(entry->value);
    map_deinit(&replay->deferred);
    map_deinit(&replay->last_values);
    vector_deinit(&replay->branches.list);
}

/*
 * Without names nothing tells which frame is of the precise instruction's function, and joining it would cost the
 * sample all its callers. That is worth it only for an access, which says nothing of any other instruction.
 */
static struct error *add_precise_leaf(struct replay *replay, struct process *process, const struct data_sample *sample,
                                      struct batch_sample *located)
{
    struct batch_frame leaf, *frames = replay->stacks.frames;
    const struct batch_frame *last = &frames[located->frame_count - 1];
    TRY(branches_locate_address((struct branch_space){&replay->files.set, process, UINT64_MAX}, sample->stamp.ip,
                                &leaf));
    if (leaf.binary == last->binary && leaf.address == last->address)
        return NULL;
    if (!leaf.binary && sample->mode != PERF_RECORD_MISC_KERNEL) {
        located->frame_count = 0;
        located->root = LOCATION_TRUNCATED;
        located->truncation = TRUNCATION_NO_MAPPING;
        return NULL;
    }
    bool has_names = leaf.binary ? leaf.binary->file != NULL
                                 : data_kernel_name(&replay->kernel, leaf.address, &(struct kernel_symbol){0});
    located->has_precise_leaf = has_names || sample->access.flags;
    if (located->has_precise_leaf)
        frames[located->frame_count++] = leaf;
    return NULL;
}

static struct error *place(struct replay *replay, const struct data_sample *sample, const struct cursor *deferred,
                           struct profile_sample *ret)
{
    struct process *process;
    struct batch_sample located;
    TRY(replay_identify(replay, &sample->stamp, &process, &located));
    TRY(data_stacks_locate(&replay->stacks, process, sample, deferred, &located));
    TRY(sample->is_precise && sample->stamp.ip && located.frame_count
            ? add_precise_leaf(replay, process, sample, &located)
            : NULL);
    return builder_place(replay->builder, &located, replay->stacks.frames, ret);
}

static struct error *place_branches(struct replay *replay, const struct data_sample *sample, uint32_t *ret)
{
    struct branch_space space = {.binaries = &replay->files.set, .time_ns = UINT64_MAX};
    if (sample->mode > PERF_RECORD_MISC_USER) /* a guest's addresses would be taken for the host's */
        return NULL;
    space.process = process_table_find(&replay->processes, sample->stamp.pid);
    replay->branches.list.count = 0;
    TRY(branches_locate(space, sample->branches, &replay->branches));
    return builder_place_branches(replay->builder, replay->branches.list.items, replay->branches.list.count, ret);
}

static struct error *defer(struct replay *replay, const struct data_record *record, uint32_t tid, size_t first_row)
{
    size_t size = cursor_left(&record->bytes);
    if (replay->deferred_bytes > DEFERRED_LIMIT_BYTES)
        return NULL;
    AUTO_FREE struct deferred_sample *deferred = malloc(sizeof(*deferred) + size);
    TRY_ALLOC(deferred);
    *deferred = (struct deferred_sample){.earlier = map_get(&replay->deferred, tid),
                                         .cookie = replay->stacks.cookie,
                                         .first_row = first_row,
                                         .end_row = replay->profile->samples.count,
                                         .record = *record};
    deferred->record.bytes = cursor_of(memcpy(deferred->bytes, record->bytes.at, size), size);
    TRY_ALLOC(map_put(&replay->deferred, tid, deferred));
    replay->deferred_bytes += sizeof(*deferred) + size;
    deferred = NULL; /* the map has it */
    return NULL;
}

struct error *replay_deferred_chain(struct replay *replay, const struct data_record *record, uint32_t tid)
{
    struct cursor body = data_record_body(record);
    uint64_t cookie = cursor_u64(&body);
    struct cursor chain = data_read_array(&body, sizeof(uint64_t));
    if (body.failed) {
        replay_note_damage(replay, record);
        return NULL;
    }
    for (struct deferred_sample *next = map_get(&replay->deferred, tid); next; next = next->earlier) {
        struct data_sample sample;
        struct profile_sample placed;
        if (next->cookie != cookie || !data_sample_read(replay->header, &next->record, &sample))
            continue;
        TRY(place(replay, &sample, &chain, &placed));
        for (size_t row = next->first_row; row < next->end_row; row++) {
            replay->profile->samples.items[row].stack = placed.stack;
            replay->profile->samples.items[row].flags |= placed.flags;
        }
    }
    forget_deferred(replay, map_remove(&replay->deferred, tid));
    return NULL;
}

static struct error *add(struct replay *replay, struct profile_sample sample, const struct data_event *event,
                         uint64_t weight)
{
    sample.metric = (uint16_t)(event - replay->header->events.items);
    sample.weight = (double)weight;
    return profile_add_sample(replay->profile, sample);
}

/* How much a counter has grown since the last sample that read it. */
static struct error *advance_counter(struct replay *replay, uint64_t key, uint64_t value, uint64_t *ret)
{
    uint64_t *last = map_get(&replay->last_values, key);
    if (!last) {
        AUTO_FREE uint64_t *first = calloc(1, sizeof(*first));
        TRY_ALLOC(first && map_put(&replay->last_values, key, first));
        last = TAKE(first);
    }
    *ret = value >= *last ? value - *last : value; /* its thread's id has been reused */
    *last = value;
    return NULL;
}

/* The leader of a group samples for all of it, and comes first. */
static struct error *add_values(struct replay *replay, const struct data_sample *sample, struct profile_sample placed)
{
    uint32_t tid = sample->stamp.event->attributes.inherit ? sample->stamp.tid : 0; /* each has its own copy */
    for (struct cursor values = sample->values; cursor_left(&values); placed.flags |= SAMPLE_DERIVED) {
        struct cursor counter = cursor_split(&values, sample->value_bytes);
        uint64_t value = cursor_u64(&counter), growth;
        cursor_bytes(&counter, sample->value_id_at - sizeof(value));
        uint64_t id = cursor_u64(&counter);
        bool is_leader = !(placed.flags & SAMPLE_DERIVED);
        const struct data_event *event = is_leader ? sample->stamp.event : data_header_event(replay->header, id);
        TRY(advance_counter(replay, hash_pair(id, tid), value, &growth));
        if (is_leader || (event && growth))
            TRY(add(replay, placed, event, growth));
    }
    return NULL;
}

static uint64_t weight_of(const struct data_sample *sample)
{
    const struct perf_event_attr *attributes = &sample->stamp.event->attributes;
    if (sample->period || attributes->sample_type & PERF_SAMPLE_PERIOD)
        return sample->period;
    return data_event_is_clock(sample->stamp.event) ? SECOND_NS / MAX(attributes->sample_freq, 1) : 1;
}

static uint32_t raw_field(const struct data_sample *sample, uint64_t offset)
{
    struct cursor raw = sample->raw;
    cursor_bytes(&raw, offset);
    return cursor_u32(&raw);
}

static bool is_tracepoint(const struct perf_event_attr *attributes, uint64_t id)
{
    return id && attributes->type == PERF_TYPE_TRACEPOINT && attributes->config == id;
}

/* A tracepoint has the ids of the first PID namespace, which need not be perf's. */
static bool has_same_ids(const struct data_sample *sample)
{
    return cursor_left(&sample->raw) && raw_field(sample, COMMON_PID_AT) == sample->stamp.tid;
}

static struct error *follow_switch(struct replay *replay, const struct data_sample *sample, struct departure departure)
{
    const struct scheduler_formats *scheduler = &replay->header->scheduler;
    const struct perf_event_attr *attributes = &sample->stamp.event->attributes;
    bool is_task = (int32_t)sample->stamp.tid > 0;
    if (cursor_left(&sample->raw) && scheduler->prev_state_at)
        departure.state = departure_state_of(raw_field(sample, scheduler->prev_state_at));
    if (replay->header->has_switch_records)
        return is_task ? switch_waits_expect(&replay->waits, departure) : NULL;
    if (attributes->freq || attributes->sample_period != 1) /* so most switches are missing */
        return NULL;
    TRY(is_task ? switch_waits_leave(&replay->waits, departure) : NULL);
    /* A thread that has been reaped has no id in its sample. */
    bool is_known = has_same_ids(sample) || sample->stamp.tid == DATA_NO_TASK;
    return is_known
               ? switch_waits_return(&replay->waits, raw_field(sample, scheduler->next_pid_at), 0, departure.time_ns)
               : NULL;
}

static struct error *follow_scheduler(struct replay *replay, const struct data_sample *sample, size_t row)
{
    const struct scheduler_formats *scheduler = &replay->header->scheduler;
    const struct perf_event_attr *attributes = &sample->stamp.event->attributes;
    const struct profile_sample *placed = &replay->profile->samples.items[row];
    struct departure departure = {.time_ns = placed->time_ns, .thread = placed->thread, .sample = row + 1};
    if (is_tracepoint(attributes, scheduler->switch_id))
        return follow_switch(replay, sample, departure);
    if (attributes->type == PERF_TYPE_SOFTWARE && attributes->config == PERF_COUNT_SW_CONTEXT_SWITCHES &&
        replay->header->has_switch_records && !scheduler->switch_id)
        return switch_waits_expect(&replay->waits, departure);
    for (size_t i = 0; i < ARRAY_SIZE(scheduler->wakings); i++) {
        if (is_tracepoint(attributes, scheduler->wakings[i].id) && has_same_ids(sample))
            switch_waits_wake(&replay->waits, raw_field(sample, scheduler->wakings[i].pid_at), placed->time_ns);
    }
    return NULL;
}

struct error *replay_sample(struct replay *replay, const struct data_record *record)
{
    struct data_sample sample;
    if (!data_sample_read(replay->header, record, &sample)) {
        replay_note_damage(replay, record);
        return NULL;
    }
    struct profile_sample placed;
    size_t row = replay->profile->samples.count;
    TRY(place(replay, &sample, NULL, &placed));
    TRY(sample.branches.count ? place_branches(replay, &sample, &placed.branch_run) : NULL);
    TRY(profile_add_access(replay->profile, sample.access, &placed.access));
    TRY(cursor_left(&sample.values) ? add_values(replay, &sample, placed)
                                    : add(replay, placed, sample.stamp.event, weight_of(&sample)));
    TRY(replay->stacks.cookie ? defer(replay, record, sample.stamp.tid, row) : NULL);
    return sample.stamp.time_ns ? follow_scheduler(replay, &sample, row) : NULL;
}
