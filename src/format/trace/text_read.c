/* The text of ftrace and of `trace-cmd report`. Its lines are gathered first, and become records afterwards. */
#include <inttypes.h>

#include "base/hash.h"
#include "base/map.h"
#include "format/trace/lanes.h"
#include "format/trace/scan.h"
#include "format/trace/text_kind.h"
#include "format/trace/text_line.h"
#include "format/trace/trace.h"

enum {
    MAX_KINDS = 8192,
    MAX_FIELDS_BYTES = 32 * KIB, /* of an event; the rest is left out */
    MAX_PREAMBLE_LINES = 8,      /* before the first event, other than comments and those of trace-cmd */
    MAX_HOLES = 100,
    NO_KIND = UINT16_MAX,
};

/* An event, or with NO_KIND a loss. */
struct entry {
    union {
        uint64_t time_ns, lost_events;
    };
    size_t offset; /* of its fields */
    struct made_up_common common;
    uint32_t lane;
    uint16_t length, kind;
};

struct text_reader {
    struct input *input;
    struct profile *profile;
    struct lanes lanes;
    struct map lane_rows; /* from an instance's name, as a string of the profile, and a CPU, to a row plus one */
    struct map tasks;     /* from a tid to a hash of what it was last called */
    struct text_names kind_names, functions;
    VECTOR(struct text_kind) kinds;
    VECTOR(struct entry) entries;
    struct buffer fields, scratch;

    size_t holes;
    enum lane_start start; /* of every lane */
    uint32_t instance;     /* that trace-cmd has named on the line of a loss, in place of the next line */
    bool may_continue;     /* the last event's text may have more lines */
    bool ends_open;        /* the last event has no line end */
};

static void text_reader_deinit(struct text_reader *reader)
{
    lanes_deinit(&reader->lanes);
    map_deinit(&reader->lane_rows);
    map_deinit(&reader->tasks);
    text_names_deinit(&reader->kind_names);
    text_names_deinit(&reader->functions);
    VECTOR_EACH(kind, &reader->kinds)
        text_kind_deinit(kind);
    vector_deinit(&reader->kinds);
    vector_deinit(&reader->entries);
    buffer_deinit(&reader->fields);
    buffer_deinit(&reader->scratch);
}

static void *as_value(uintptr_t number)
{
    return (void *)number; // NOLINT(performance-no-int-to-ptr)
}

static struct error *find_lane(struct text_reader *reader, const struct text_line *line, uint32_t *ret)
{
    if (line->instance.length)
        TRY(profile_intern_string(reader->profile, line->instance, &reader->instance));
    uint64_t key = (uint64_t)reader->instance << 32 | MIN(line->cpu, UINT32_MAX);
    uintptr_t row = (uintptr_t)map_get(&reader->lane_rows, key);
    if (!row) {
        TRY(lanes_add(&reader->lanes, line->cpu));
        row = reader->lanes.all.count;
        TRY_ALLOC(map_put(&reader->lane_rows, key, as_value(row)));
    }
    *ret = (uint32_t)row - 1;
    return NULL;
}

static struct error *find_kind(struct text_reader *reader, struct text name, uint16_t *ret)
{
    uint32_t row;
    TRY(text_names_intern(&reader->kind_names, name, &row));
    *ret = (uint16_t)row;
    if (row < reader->kinds.count)
        return NULL;
    if (row >= MAX_KINDS)
        return error_new("more than the limit of %d kinds of event", MAX_KINDS);
    uint32_t string; /* since the line does not last */
    TRY(profile_intern_string(reader->profile, name, &string));
    name = reader->kind_names.all.items[row] = reader->profile->strings.items[string];
    TRY_ALLOC(VECTOR_PUSH(&reader->kinds, (struct text_kind){.name = name}));
    return NULL;
}

static struct error *name_task(struct text_reader *reader, const struct text_line *line)
{
    void *mark = as_value(hash_pair(hash_bytes(line->task.bytes, line->task.length), line->pid) | 1);
    if (!line->common.tid || map_get(&reader->tasks, line->common.tid) == mark)
        return NULL;
    TRY_ALLOC(map_put(&reader->tasks, line->common.tid, mark));
    return trace_name_task(reader->profile, line->common.tid, line->pid, line->task);
}

/* Adds to the text of the last event. */
static void append_fields(struct text_reader *reader, struct text text)
{
    struct entry *entry = &reader->entries.items[reader->entries.count - 1];
    size_t length = MIN(text.length, (size_t)MAX_FIELDS_BYTES - entry->length);
    buffer_append(&reader->fields, text.bytes, length);
    entry->length += length;
}

static bool has_many_lines(struct text name)
{
    return text_ends_with(name, "print") || text_equal(name, text_of("bputs")) || text_ends_with(name, "_stack");
}

static struct error *take_event(struct text_reader *reader, struct text_line *line)
{
    if (line->is_in_ticks)
        return lanes_refuse_clock("a clock such as x86-tsc or counter");
    struct entry entry = {.time_ns = line->time_ns, .offset = reader->fields.length, .common = line->common};
    struct text name = text_line_take_name(&line->body, &reader->scratch);
    TRY(find_lane(reader, line, &entry.lane));
    TRY(find_kind(reader, name, &entry.kind));
    TRY(name_task(reader, line));
    TRY_ALLOC(VECTOR_PUSH(&reader->entries, entry));
    append_fields(reader, line->body);
    reader->instance = 0;
    reader->may_continue = has_many_lines(name);
    reader->ends_open = input_line_is_open(reader->input);
    return NULL;
}

static struct error *take_loss(struct text_reader *reader, const struct text_line *line, uint64_t count)
{
    struct entry entry = {.lost_events = count, .kind = NO_KIND};
    TRY(find_lane(reader, line, &entry.lane));
    TRY_ALLOC(VECTOR_PUSH(&reader->entries, entry));
    reader->may_continue = false;
    return NULL;
}

/* ftrace says how many events were overwritten, but not on which CPUs. */
static void take_comment(struct text_reader *reader, struct text line)
{
    uint64_t kept, written, cpus;
    if (scan_past(&line, " buffer started ####"))
        reader->start = LANE_START_OVERWRITTEN;
    if (scan_past(&line, "entries-in-buffer/entries-written: ") && scan_number(&line, 10, &kept) &&
        scan_prefix(&line, "/") && scan_number(&line, 10, &written)) {
        reader->start = written > kept ? LANE_START_OVERWRITTEN : LANE_START_QUIET;
        reader->lanes.unplaced_losses = written - MIN(kept, written);
    }
    if ((scan_past(&line, "#P:") || scan_prefix(&line, "cpus=")) && scan_number(&line, 10, &cpus) &&
        cpus <= LANES_MAX_CPUS)
        reader->profile->trace->cpu_count = MAX(reader->profile->trace->cpu_count, (uint32_t)cpus);
}

/* What trace-cmd and Android's atrace put before the events. */
static bool is_preamble(struct text line)
{
    return text_starts_with(line, "cpus=") || text_starts_with(line, "version = ") ||
           (text_starts_with(line, "CPU ") && text_ends_with(line, " is empty")) ||
           text_equal(line, text_of("TRACE:")) || text_starts_with(line, "capturing trace...");
}

static struct error *take_line(struct text_reader *reader, struct text text)
{
    struct text_line line;
    uint64_t count;
    if (text.bytes[0] != '#' && text_line_parse(text, &line))
        return take_event(reader, &line);
    if (text_line_parse_loss(text, &line, &count))
        return take_loss(reader, &line, count);
    if (text_equal(text, text_of("# tracer: function_graph")))
        return error_new("this is ftrace's function graph, which dwell does not read");
    if (text.bytes[0] == '#' || is_preamble(text)) {
        take_comment(reader, text);
    } else if (reader->may_continue && !input_line_is_open(reader->input)) {
        append_fields(reader, text_of("\n"));
        append_fields(reader, text);
    } else {
        input_warn_skipped(reader->input, "a line that is no event", text);
        reader->profile->info.complete &= !input_line_is_open(reader->input);
    }
    return NULL;
}

/* Any CPU's events may have been there. */
static struct error *take_hole(struct text_reader *reader)
{
    if (++reader->holes > MAX_HOLES)
        return error_new("more than the limit of %d runs of zero bytes", MAX_HOLES);
    for (uint32_t lane = 0; lane < reader->lanes.all.count; lane++)
        TRY_ALLOC(VECTOR_PUSH(&reader->entries, (struct entry){.lane = lane, .kind = NO_KIND}));
    reader->profile->info.complete = reader->may_continue = false;
    return NULL;
}

static struct error *gather(struct text_reader *reader)
{
    for (struct text line; input_next_line(reader->input, &line);) {
        line = text_trim_end(line);
        if (input_skips_hole(reader->input, line))
            TRY(take_hole(reader));
        else if (line.length)
            TRY(input_wrap_error(reader->input, take_line(reader, line)));
    }
    TRY_ALLOC(!reader->fields.failed && !reader->scratch.failed);
    return input_take_error(reader->input);
}

static struct text fields_of(const struct text_reader *reader, const struct entry *entry)
{
    return (struct text){buffer_string(&reader->fields) + entry->offset, entry->length};
}

/* A last line that may be cut has no say in what the others' fields are. */
static struct error *add_types(struct text_reader *reader)
{
    VECTOR_EACH(entry, &reader->entries) {
        if (entry->kind == NO_KIND)
            continue;
        struct text_kind *kind = &reader->kinds.items[entry->kind];
        if (!reader->ends_open || entry + 1 < reader->entries.items + reader->entries.count || !kind->lines)
            TRY(text_kind_survey(kind, fields_of(reader, entry)));
    }
    VECTOR_EACH(kind, &reader->kinds)
        TRY(text_kind_add_type(kind, reader->profile->trace));
    return NULL;
}

static struct error *add_events(struct text_reader *reader)
{
    struct buffer *record = &reader->scratch;
    VECTOR_EACH(entry, &reader->entries) {
        struct lane *lane = &reader->lanes.all.items[entry->lane];
        if (entry->kind == NO_KIND) {
            lane_lose(lane, entry->lost_events);
            continue;
        }
        struct text_kind *kind = &reader->kinds.items[entry->kind];
        struct text fields = fields_of(reader, entry);
        TRY(text_kind_encode(kind, entry->common, fields, &reader->functions, record));
        if (record->length) {
            TRY(lane_add_event(lane, reader->profile->trace, kind->type, entry->time_ns, buffer_text(record)));
        } else {
            warnings_add(input_warnings(reader->input),
                         "%s: the %s of CPU %u at %.6f is not like the others, and counts as lost",
                         input_file_name(reader->input), kind->name.bytes, lane->cpu, (double)entry->time_ns / 1e9);
            lane_lose(lane, 1);
        }
    }
    return NULL;
}

static struct error *text_read(const struct format_input *from, struct profile *profile)
{
    TRY(trace_begin(profile));
    CLEANUP(text_reader_deinit)
    struct text_reader reader = {.input = from->input, .profile = profile, .lanes.profile = profile};
    profile->info.complete = true;
    TRY(gather(&reader));
    VECTOR_EACH(lane, &reader.lanes.all)
        lane->start = reader.start;
    TRY(add_types(&reader));
    TRY(add_events(&reader));
    TRY(text_add_functions(&reader.functions, profile));
    return lanes_finish(&reader.lanes, from->input);
}

/* perf script can have the same heading, but then comes a period, or an event with its system: "sched:sched_switch:".
 */
static bool is_of_perf(struct text body)
{
    struct text word = scan_until(&body, ' ');
    uint64_t period;
    if (scan_number(&word, 10, &period))
        return !word.length;
    scan_until(&word, ':');
    return text_ends_with(word, ":");
}

static bool text_detect(struct text start)
{
    for (size_t others = 0; start.length && others < MAX_PREAMBLE_LINES;) {
        struct text text = scan_until(&start, memchr(start.bytes, '\n', start.length) ? '\n' : '\r');
        text.length -= text_ends_with(text, "\r");
        text = text_trim_end(text);
        struct text_line line;
        if (text_starts_with(text, "# tracer: "))
            return true;
        if (!text.length || text.bytes[0] == '#' || is_preamble(text))
            continue;
        if (text_line_parse(text, &line))
            return !is_of_perf(line.body);
        others++;
    }
    return false;
}

const struct format trace_text_format = {
    .name = "ftrace",
    .summary = "the text of ftrace and trace-cmd report",
    .keeps = "tracepoints with the fields that are printed, times, CPUs, threads, lost events",
    .loses = "the addresses of functions that have names; the names of instances",
    .detect = text_detect,
    .read = text_read,
};
