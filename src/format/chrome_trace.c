/*
 * Perfetto drops a slice that partly overlaps another on its track, so each lane of a row is a track. Flows are bound
 * to slices by `bind_id`, since those of "s" and "f" events go to whichever slice is on top when they are read.
 */
#include "format/chrome_trace.h"

#include <inttypes.h>

#include "analysis/trace/timeline.h"
#include "base/clock.h"
#include "base/map.h"
#include "render/quantity.h"
#include "render/trace/gpu_words.h"

/* Perfetto numbers the flows of "s" and "f" events, which the waits have, from 0 in the same table. */
#define FIRST_FLOW (UINT64_C(1) << 32)

/* Made-up ids, far above any that Linux gives. Perfetto tells threads apart by their tid alone. */
enum {
    DISPLAY_PID = 1 << 30,
    GPU_PID,
    CPUS_PID,
    FIRST_CPU_TID,
    FIRST_ROW_TID = FIRST_CPU_TID + (1 << 16),
    STATES_TID_OFFSET = 1 << 29,
};

struct track_id {
    uint32_t pid, tid;
};

struct trace_writer {
    const struct view *view;
    const struct format_output *output;
    struct json *json;
    struct trace_scope scope;
    struct trace_timeline timeline;
    uint32_t *arrows_into; /* for each slice, the row of its arrow plus 1; or 0 */
    struct map named_processes, named_threads;
    struct buffer text;
};

static void trace_writer_deinit(struct trace_writer *writer)
{
    trace_scope_deinit(&writer->scope);
    trace_timeline_deinit(&writer->timeline);
    free(writer->arrows_into);
    map_deinit(&writer->named_processes);
    map_deinit(&writer->named_threads);
    buffer_deinit(&writer->text);
}

static void write_text(struct trace_writer *writer, const char *key)
{
    json_text(writer->json, key, buffer_text(&writer->text));
    writer->json->buffer->failed |= writer->text.failed;
    buffer_clear(&writer->text);
}

static void append_name(struct buffer *text, struct text name, uint32_t id)
{
    buffer_append(text, name.bytes, name.length);
    if (!name.length)
        buffer_printf(text, "[%" PRIu32 "]", id);
}

static void open_event(struct json *json, const char *phase, struct track_id track, uint64_t time_ns)
{
    json_open_object(json, NULL);
    json_string(json, "ph", phase);
    json_integer(json, "pid", track.pid);
    json_integer(json, "tid", track.tid);
    json_number(json, "ts", (double)time_ns / (double)MICROSECOND_NS);
}

/* Gives the writer's text as a name, unless the track or process has one. */
static struct error *name_once(struct trace_writer *writer, struct track_id track, bool is_process)
{
    struct map *named = is_process ? &writer->named_processes : &writer->named_threads;
    uint32_t id = is_process ? track.pid : track.tid;
    if (map_get(named, id)) {
        buffer_clear(&writer->text);
        return NULL;
    }
    TRY_ALLOC(map_put(named, id, writer));
    open_event(writer->json, "M", track, 0);
    json_string(writer->json, "name", is_process ? "process_name" : "thread_name");
    json_open_object(writer->json, "args");
    write_text(writer, "name");
    json_close_object(writer->json);
    json_close_object(writer->json);
    return NULL;
}

static void append_ring(struct buffer *text, const struct gpu_ring *ring, const char *what)
{
    buffer_printf(text, "%s%s%s: %s", ring->device, *ring->device ? " " : "", ring->name, what);
}

static void append_row_name(struct trace_writer *writer, struct timeline_row row)
{
    static const char *const names[] = {
        [ROW_LATE_FRAMES] = "Late frames",
        [ROW_VBLANKS] = "Vertical blanks",
        [ROW_FLIPS] = "Flips of plane",
        [ROW_FREQUENCY] = "Frequency",
        [ROW_RING_QUEUED] = "queued",
        [ROW_RING_HANDED] = "in the hardware's queue",
        [ROW_RING_RUNNING] = "running",
        [ROW_RING_FRAGMENTS] = "incomplete jobs",
        [ROW_CPU] = "CPU",
        [ROW_CPU_GAPS] = "Gaps of CPU",
        [ROW_THREAD] = " (states)",
        [ROW_THREAD_FENCES] = " (fences)",
    };
    struct buffer *text = &writer->text;
    if (row.kind >= ROW_THREAD) {
        append_name(text, trace_thread_name(writer->view->profile, row.owner), row.owner);
        if (row.kind != ROW_THREAD || writer->view->samples)
            buffer_printf(text, " %" PRIu32 "%s", row.owner, names[row.kind]);
    } else if (row.kind >= ROW_CPU || row.kind == ROW_FLIPS) {
        buffer_printf(text, "%s %" PRIu32, names[row.kind], row.owner);
    } else if (row.kind >= ROW_RING_QUEUED) {
        append_ring(text, &writer->timeline.pacing.activity.rings.items[row.owner], names[row.kind]);
    } else {
        buffer_printf(text, "%s", names[row.kind]);
    }
    if (row.lane)
        buffer_printf(text, " #%d", row.lane + 1);
}

/* Events share the track of their thread or CPU. A thread's own id is for its stacks, if there are any. */
static struct error *get_track(struct trace_writer *writer, struct timeline_row row, size_t number,
                               struct track_id *ret)
{
    const struct profile *profile = writer->view->profile;
    row.kind = row.kind == ROW_CPU_EVENTS ? ROW_CPU : row.kind == ROW_THREAD_EVENTS ? ROW_THREAD : row.kind;
    ret->pid = row.kind >= ROW_THREAD      ? trace_process_of(profile->trace, row.owner)
               : row.kind >= ROW_CPU       ? CPUS_PID
               : row.kind >= ROW_FREQUENCY ? GPU_PID
                                           : DISPLAY_PID;
    ret->tid = FIRST_ROW_TID + (uint32_t)number;
    if (row.kind == ROW_CPU && !row.lane)
        ret->tid = FIRST_CPU_TID + row.owner;
    if (row.kind == ROW_THREAD && !row.lane)
        ret->tid = row.owner + (writer->view->samples ? STATES_TID_OFFSET : 0);
    if (map_get(&writer->named_threads, ret->tid))
        return NULL;

    if (row.kind >= ROW_THREAD)
        append_name(&writer->text, trace_process_name(profile, row.owner), ret->pid);
    else
        buffer_printf(&writer->text, "%s", ret->pid == CPUS_PID ? "CPUs" : ret->pid == GPU_PID ? "GPU" : "Display");
    TRY(name_once(writer, *ret, true));
    append_row_name(writer, row);
    return name_once(writer, *ret, false);
}

static const char *event_name(const struct trace *trace, uint32_t row)
{
    return trace->types.items[trace->events.items[row].type].name;
}

static void write_fields(struct trace_writer *writer, uint32_t row)
{
    const struct trace *trace = writer->scope.trace;
    const struct trace_event *event = &trace->events.items[row];
    VECTOR_EACH(field, &trace->types.items[event->type].fields) {
        trace_describe_value(&writer->text, writer->view->profile, event, field);
        write_text(writer, field->name);
    }
}

static void write_end(struct trace_writer *writer, const char *key, uint32_t row)
{
    json_open_object(writer->json, key);
    json_string(writer->json, "tracepoint", event_name(writer->scope.trace, row));
    write_fields(writer, row);
    json_close_object(writer->json);
}

static void write_args(struct trace_writer *writer, const struct timeline_slice *slice)
{
    struct json *json = writer->json;
    json_open_object(json, "args");
    if (slice->kind == SLICE_FRAGMENT)
        json_string(json, "why", timeline_lack_words((enum gpu_lack)slice->detail));
    if (slice->kind >= SLICE_VBLANK) {
        write_fields(writer, slice->first_event);
    } else if (slice->kind == SLICE_LATE_FRAME) {
        late_frame_describe(&writer->text, &writer->timeline.pacing,
                            writer->timeline.late_frames.items[slice->detail].details);
        write_text(writer, "why");
    } else if (slice->kind == SLICE_GAP && slice->detail) {
        json_integer(json, "lost_events", slice->detail);
    } else if (slice->kind != SLICE_GAP) {
        json_integer(json, "tid", slice->tid);
        if (slice->kind == TASK_IS_RUNNING)
            json_integer(json, "cpu", slice->detail);
        write_end(writer, "begin", slice->first_event);
        if (slice->last_event != slice->first_event)
            write_end(writer, "end", slice->last_event);
    }
    json_close_object(json);
}

static void write_frequency(struct json *json, struct track_id track, const struct timeline_slice *slice)
{
    open_event(json, "C", track, slice->start_ns);
    json_string(json, "name", slice_kind_name(SLICE_FREQUENCY));
    json_open_object(json, "args");
    json_integer(json, "MHz", slice->detail);
    json_close_object(json);
    json_close_object(json);
}

/* Slices that show who had a CPU or a ring are named after the thread, which also gives them its colour. */
static void write_slice_name(struct trace_writer *writer, enum row_kind row, const struct timeline_slice *slice)
{
    if (slice->kind == SLICE_EVENT)
        buffer_printf(&writer->text, "%s", event_name(writer->scope.trace, slice->first_event));
    else if (row < ROW_RING_QUEUED || row > ROW_CPU || row == ROW_RING_FRAGMENTS)
        buffer_printf(&writer->text, "%s", slice_kind_name(slice->kind));
    else if (slice->tid)
        append_name(&writer->text, trace_thread_name(writer->view->profile, slice->tid), slice->tid);
    else
        buffer_printf(&writer->text, "[no submitter]");
    if (slice->kind == SLICE_JOB_IN_FLIGHT)
        buffer_printf(&writer->text, " (%s)", slice_kind_name(slice->kind));
    write_text(writer, "name");
}

static const char *category_of(enum row_kind row, enum slice_kind kind)
{
    return kind == SLICE_GAP         ? "gap"
           : kind == SLICE_EVENT     ? "event"
           : row == ROW_CPU          ? "cpu"
           : kind < SLICE_JOB_QUEUED ? "state"
           : row < ROW_FREQUENCY     ? "display"
                                     : "gpu";
}

static void write_slice(struct trace_writer *writer, enum row_kind row, struct track_id track, uint32_t number)
{
    struct json *json = writer->json;
    const struct timeline_slice *slice = &writer->timeline.slices.items[number];
    bool is_instant = slice->kind >= SLICE_VBLANK;
    open_event(json, is_instant ? "i" : "X", track, slice->start_ns);
    if (is_instant)
        json_string(json, "s", slice->kind == SLICE_VBLANK ? "g" : "t");
    else
        json_number(json, "dur", (double)(slice->end_ns - slice->start_ns) / (double)MICROSECOND_NS);
    write_slice_name(writer, row, slice);
    json_string(json, "cat", category_of(row, slice->kind));
    if (row != ROW_CPU && writer->arrows_into[number]) {
        json_integer(json, "bind_id", FIRST_FLOW + writer->arrows_into[number]);
        json_boolean(json, "flow_in", true);
    }
    write_args(writer, slice);
    json_close_object(json);
}

static struct error *write_rows(struct trace_writer *writer)
{
    const struct trace_timeline *timeline = &writer->timeline;
    VECTOR_EACH(row, &timeline->rows) {
        struct track_id track;
        TRY(get_track(writer, *row, (size_t)(row - timeline->rows.items), &track));
        for (const uint32_t *member = timeline->members.items + row->first; member < timeline->members.items + row->end;
             member++) {
            const struct timeline_slice *slice = &timeline->slices.items[*member];
            if (slice->kind == SLICE_FREQUENCY)
                write_frequency(writer->json, track, slice);
            else if (slice->kind != SLICE_EVENT || !slice->detail) /* or else its arrow has written it */
                write_slice(writer, row->kind, track, *member);
            TRY(format_flush_if_full(writer->output, writer->json->buffer));
        }
    }
    return NULL;
}

/* A flow begins in a slice without length. One that takes no time is left out: its end might be read first. */
static struct error *write_arrow_start(struct trace_writer *writer, uint32_t number)
{
    struct timeline_arrow arrow = writer->timeline.arrows.items[number];
    const struct trace_event *event = &writer->scope.trace->events.items[arrow.event];
    bool has_thread = timeline_event_has_thread(event) && trace_scope_keeps(&writer->scope, event->tid);
    struct timeline_row row = {.kind = has_thread ? ROW_THREAD : ROW_CPU,
                               .owner = has_thread ? event->tid : event->cpu};
    struct track_id track;
    TRY(get_track(writer, row, 0, &track));
    open_event(writer->json, "X", track, event->time_ns);
    json_integer(writer->json, "dur", 0);
    json_string(writer->json, "name", event_name(writer->scope.trace, (uint32_t)arrow.event));
    json_string(writer->json, "cat", "event");
    if (event->time_ns < writer->timeline.slices.items[arrow.slice].start_ns) {
        writer->arrows_into[arrow.slice] = number + 1;
        json_integer(writer->json, "bind_id", FIRST_FLOW + number + 1);
        json_boolean(writer->json, "flow_out", true);
    }
    json_open_object(writer->json, "args");
    write_fields(writer, (uint32_t)arrow.event);
    json_close_object(writer->json);
    json_close_object(writer->json);
    return format_flush_if_full(writer->output, writer->json->buffer);
}

struct error *chrome_write_trace(const struct view *view, const struct format_output *output, struct json *json)
{
    CLEANUP(trace_writer_deinit) struct trace_writer writer = {.view = view, .output = output, .json = json};
    TRY(timeline_scope_init(&writer.scope, view));
    TRY(trace_timeline_init(&writer.timeline, &writer.scope));
    TRY_ALLOC(writer.arrows_into = calloc(writer.timeline.slices.count + 1, sizeof(*writer.arrows_into)));
    for (uint32_t number = 0; number < writer.timeline.arrows.count; number++)
        TRY(write_arrow_start(&writer, number));
    TRY(write_rows(&writer));

    uint64_t gaps = trace_losses_in(writer.scope.trace, writer.scope.range).gaps, crowded = writer.timeline.crowded_out;
    if (gaps)
        FORMAT_NOTE(output, "the trace has %s gap%s, which the tracks 'Gaps of CPU N' show",
                    quantity_count((double)gaps).text, plural(gaps));
    if (crowded)
        FORMAT_NOTE(output, "a row shows %d slices at a time, so %s slice%s had to be left out", TIMELINE_MAX_LANES,
                    quantity_count((double)crowded).text, plural(crowded));
    return NULL;
}
