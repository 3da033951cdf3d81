/* A trace's timeline as columns, and its tables as text. web/page/trace.js reads them. */
#include "analysis/trace/timeline.h"
#include "base/hash.h"
#include "base/index.h"
#include "render/trace/facts.h"
#include "render/trace/gpu_words.h"
#include "render/trace/tables.h"
#include "render/viewer.h"

enum {
    UNBROKEN_COLUMNS = 1 << 16, /* so that each caveat is one line, for the browser to break */
    TABLE_COLUMNS = 140,
    TABLE_ROWS = 10,
};

/* Most records recur, such as those of a switch between the same two threads, and each is stored once. */
struct packed_record {
    const struct trace_event *event;
    uint64_t offset;
    uint32_t tid;
    uint16_t type, size;
    bool has_thread;
};

struct packed_event {
    uint64_t time_ns;
    uint32_t record;
    uint16_t cpu;
};

/* For the few slices whose times are not those of their first and last events. */
struct own_time {
    uint64_t start_ns, end_ns;
    uint32_t slice;
};

struct packer {
    struct pack *pack;
    struct trace_scope scope;
    struct trace_timeline timeline;
    uint32_t *event_rows; /* for each of the trace's events, its row in `events`; 0 if nothing rests on it */
    VECTOR(struct packed_event) events;
    VECTOR(struct packed_record) records;
    VECTOR(struct own_time) own_times;
    struct index record_index;
    struct buffer record_bytes;
};

static void packer_deinit(struct packer *packer)
{
    trace_scope_deinit(&packer->scope);
    trace_timeline_deinit(&packer->timeline);
    free(packer->event_rows);
    vector_deinit(&packer->events);
    vector_deinit(&packer->records);
    vector_deinit(&packer->own_times);
    index_deinit(&packer->record_index);
    buffer_deinit(&packer->record_bytes);
}

static struct error *intern_record(struct packer *packer, const struct trace_event *event, uint32_t *ret)
{
    const struct trace *trace = packer->scope.trace;
    struct text bytes = trace_record(trace, event);
    uint64_t hash = hash_bytes(bytes.bytes, bytes.length);
    struct index_probe probe = index_probe(&packer->record_index, hash);
    while (index_next(&packer->record_index, &probe, ret)) {
        const struct trace_event *known = packer->records.items[*ret].event;
        if (known->type == event->type && text_equal(trace_record(trace, known), bytes))
            return NULL;
    }
    *ret = (uint32_t)packer->records.count;
    struct packed_record record = {event,       packer->record_bytes.length,     event->tid, event->type,
                                   event->size, timeline_event_has_thread(event)};
    buffer_append(&packer->record_bytes, bytes.bytes, bytes.length);
    TRY_ALLOC(VECTOR_PUSH(&packer->records, record) && index_add(&packer->record_index, hash, *ret));
    return NULL;
}

/* Keeps the events that slices and arrows rest on, and gives those their new rows. Row 0 stands for none. */
static struct error *choose_events(struct packer *packer)
{
    const struct trace *trace = packer->scope.trace;
    struct trace_timeline *timeline = &packer->timeline;
    uint32_t *rows = packer->event_rows = calloc(trace->events.count + 1, sizeof(*rows));
    TRY_ALLOC(rows && VECTOR_PUSH(&packer->events, (struct packed_event){0}));
    VECTOR_EACH(slice, &timeline->slices) {
        if (slice->first_event != NO_EVENT)
            rows[slice->first_event] = rows[slice->last_event] = 1;
    }
    VECTOR_EACH(arrow, &timeline->arrows)
        rows[arrow->event] = 1;
    for (size_t row = 0; row < trace->events.count; row++) {
        if (!rows[row])
            continue;
        const struct trace_event *event = &trace->events.items[row];
        struct packed_event packed = {.time_ns = event->time_ns, .cpu = event->cpu};
        TRY(intern_record(packer, event, &packed.record));
        rows[row] = (uint32_t)packer->events.count;
        TRY_ALLOC(VECTOR_PUSH(&packer->events, packed));
    }
    VECTOR_EACH(slice, &timeline->slices) {
        slice->last_event = slice->first_event == NO_EVENT ? 0 : rows[slice->last_event];
        slice->first_event = slice->first_event == NO_EVENT ? 0 : rows[slice->first_event];
    }
    VECTOR_EACH(arrow, &timeline->arrows)
        arrow->event = rows[arrow->event];
    return NULL;
}

static struct error *find_own_times(struct packer *packer)
{
    const struct packed_event *events = packer->events.items;
    for (uint32_t row = 0; row < packer->timeline.slices.count; row++) {
        const struct timeline_slice *slice = &packer->timeline.slices.items[row];
        if (slice->start_ns != events[slice->first_event].time_ns || slice->end_ns != events[slice->last_event].time_ns)
            TRY_ALLOC(VECTOR_PUSH(&packer->own_times, (struct own_time){slice->start_ns, slice->end_ns, row}));
    }
    return NULL;
}

static void pack_columns(const struct packer *packer)
{
    struct pack *pack = packer->pack;
    const struct trace_timeline *timeline = &packer->timeline;
    PACK_FIELD(pack, "events.time", &packer->events, time_ns);
    PACK_FIELD(pack, "events.record", &packer->events, record);
    PACK_FIELD(pack, "events.cpu", &packer->events, cpu);
    PACK_FIELD(pack, "records.offset", &packer->records, offset);
    PACK_FIELD(pack, "records.size", &packer->records, size);
    PACK_FIELD(pack, "records.type", &packer->records, type);
    PACK_FIELD(pack, "records.tid", &packer->records, tid);
    PACK_FIELD(pack, "records.hasThread", &packer->records, has_thread);
    pack_bytes(pack, "records.bytes", &packer->record_bytes);

    PACK_FIELD(pack, "ownTimes.slice", &packer->own_times, slice);
    PACK_FIELD(pack, "ownTimes.start", &packer->own_times, start_ns);
    PACK_FIELD(pack, "ownTimes.end", &packer->own_times, end_ns);
    PACK_FIELD(pack, "slices.kind", &timeline->slices, kind);
    PACK_FIELD(pack, "slices.tid", &timeline->slices, tid);
    PACK_FIELD(pack, "slices.detail", &timeline->slices, detail);
    PACK_FIELD(pack, "slices.firstEvent", &timeline->slices, first_event);
    PACK_FIELD(pack, "slices.lastEvent", &timeline->slices, last_event);
    pack_column(pack, "members",
                (struct pack_field){timeline->members.items, timeline->members.count, sizeof(uint32_t), 0, FIELD_U32});
    PACK_FIELD(pack, "rows.kind", &timeline->rows, kind);
    PACK_FIELD(pack, "rows.owner", &timeline->rows, owner);
    PACK_FIELD(pack, "rows.first", &timeline->rows, first);
    PACK_FIELD(pack, "rows.end", &timeline->rows, end);
    PACK_FIELD(pack, "arrows.event", &timeline->arrows, event);
    PACK_FIELD(pack, "arrows.slice", &timeline->arrows, slice);
    PACK_FIELD(pack, "jobs.ring", &timeline->jobs, ring);
    PACK_FIELD(pack, "jobs.firstSlice", &timeline->jobs, first_slice);
    PACK_FIELD(pack, "jobs.lastSlice", &timeline->jobs, last_slice);
    PACK_FIELD(pack, "jobs.wasPreempted", &timeline->jobs, was_preempted);
}

static void write_names(struct json *json, const struct packer *packer)
{
    const struct trace_scope *scope = &packer->scope;
    json_open_array(json, "tasks");
    VECTOR_EACH(task, &scope->trace->tasks) {
        if (!trace_scope_keeps(scope, task->tid))
            continue;
        json_open_object(json, NULL);
        json_integer(json, "tid", task->tid);
        json_integer(json, "pid", trace_process_of(scope->trace, task->tid));
        json_shown(json, "name", trace_thread_name(scope->profile, task->tid));
        json_shown(json, "process", trace_process_name(scope->profile, task->tid));
        json_close_object(json);
    }
    json_close_array(json);
    json_open_array(json, "rings");
    VECTOR_EACH(ring, &packer->timeline.pacing.activity.rings) {
        json_open_object(json, NULL);
        json_shown(json, "name", text_of(ring->name));
        json_shown(json, "device", text_of(ring->device));
        json_close_object(json);
    }
    json_close_array(json);
}

static void write_words(struct json *json, const struct trace_timeline *timeline)
{
    CLEANUP(buffer_deinit) struct buffer words = {0};
    json_open_array(json, "kinds");
    for (enum slice_kind kind = 0; kind < SLICE_KIND_COUNT; kind++)
        json_string(json, NULL, slice_kind_name(kind));
    json_close_array(json);
    json_open_array(json, "lacks");
    for (enum gpu_lack lack = 0; lack < GPU_LACK_COUNT; lack++)
        json_string(json, NULL, timeline_lack_words(lack));
    json_close_array(json);
    json_open_array(json, "lateFrames");
    VECTOR_EACH(frame, &timeline->late_frames) {
        buffer_clear(&words);
        late_frame_describe(&words, &timeline->pacing, frame->details);
        json->buffer->failed |= words.failed;
        json_open_object(json, NULL);
        json_integer(json, "slice", frame->slice);
        json_shown(json, "explanation", buffer_text(&words));
        json_close_object(json);
    }
    json_close_array(json);
}

#define LIST_TABLE(name, table) {name, &(table)},

/* A table that refuses this trace gives its reason instead. The log has no end, and the timeline shows the same. */
static struct error *write_tables(struct json *json, const struct trace_scope *scope)
{
    static const struct {
        const char *name;
        const struct trace_table *table;
    } tables[] = {TRACE_TABLES(LIST_TABLE, LIST_TABLE)};
    json_open_array(json, "tables");
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
        const struct trace_table *table = tables[i].table;
        if (table == &trace_log_table || !trace_table_can_answer(table, scope->trace))
            continue;
        CLEANUP(page_deinit) struct page page = {.columns = TABLE_COLUMNS, .unicode = true};
        struct error *error = table->report(&(struct trace_report){.scope = scope, .page = &page, .limit = TABLE_ROWS});
        json_open_object(json, NULL);
        json_string(json, "name", tables[i].name);
        json_string(json, "summary", table->summary);
        json_text(json, "text", error ? text_of(error->message) : buffer_text(&page.text));
        json_close_object(json);
        error_free(error);
        TRY_ALLOC(!page.text.failed);
    }
    json_close_array(json);
    return NULL;
}

struct error *viewer_pack_trace(struct pack *pack, const struct view *view)
{
    CLEANUP(packer_deinit) struct packer packer = {.pack = pack};
    CLEANUP(page_deinit) struct page heading = {.columns = UNBROKEN_COLUMNS, .unicode = true};
    TRY(timeline_scope_init(&packer.scope, view));
    TRY(trace_timeline_init(&packer.timeline, &packer.scope));
    TRY(choose_events(&packer));
    TRY(find_own_times(&packer));
    trace_draw_heading(&heading, &packer.scope);
    TRY_ALLOC(!heading.text.failed && !packer.record_bytes.failed);
    pack_columns(&packer);

    struct json *json = &pack->about;
    json_open_object(json, "trace");
    json_text(json, "heading", buffer_text(&heading.text));
    json_boolean(json, "isPartial", packer.scope.trace->is_partial);
    json_integer(json, "inconsistencies", packer.timeline.inconsistencies);
    json_integer(json, "crowdedOut", packer.timeline.crowded_out);
    viewer_write_trace_types(json, view->profile);
    write_names(json, &packer);
    write_words(json, &packer.timeline);
    TRY(write_tables(json, &packer.scope));
    json_close_object(json);
    return NULL;
}
