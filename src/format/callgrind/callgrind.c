#include "format/callgrind/callgrind.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/escape.h"
#include "format/callgrind/graph.h"

#define UNKNOWN "???"

enum {
    MAX_EVENT_NAME_BYTES = 60
};

struct callgrind_writer {
    const struct profile *profile;
    struct call_graph graph;
    /* A name is spelt out once, and after that goes by its number. */
    bool *spelt_objects, *spelt_files; /* by string of the profile */
    bool *spelt_functions;
    uint32_t file; /* that lines are in for now */
    struct buffer text;
};

static void callgrind_writer_deinit(struct callgrind_writer *writer)
{
    call_graph_deinit(&writer->graph);
    free(writer->spelt_objects);
    free(writer->spelt_files);
    free(writer->spelt_functions);
    buffer_deinit(&writer->text);
}

/* Readers skip spaces before a name, and take an empty one for a reference. */
static void append_name(struct buffer *text, struct text name)
{
    if (text_starts_with(name, " ")) {
        buffer_printf(text, "\\x20");
        name = text_after(name, 1);
    } else if (!name.length) {
        name = text_of(UNKNOWN);
    }
    escape_terminal(text, name);
}

static void write_name(struct callgrind_writer *writer, const char *key, bool *spelt, uint32_t row, const char *prefix,
                       struct text name)
{
    buffer_printf(&writer->text, "%s=(%" PRIu64 ")", key, (uint64_t)row + 1);
    if (!spelt[row]) {
        buffer_printf(&writer->text, " %s", prefix);
        append_name(&writer->text, name);
    }
    spelt[row] = true;
    buffer_append(&writer->text, "\n", 1);
}

/*
 * callgrind_annotate cuts its working directory off the files of functions but not off those of callees, and then
 * takes them for different functions. A path that begins with "/./" is the same file, and is never cut.
 */
static void write_file(struct callgrind_writer *writer, const char *key, uint32_t file)
{
    struct text path = writer->profile->strings.items[file];
    write_name(writer, key, writer->spelt_files, file, text_starts_with(path, "/") ? "/." : "", path);
}

/* `keys` are those of its object, its file and its name. */
static void write_function(struct callgrind_writer *writer, const char *const keys[static 3], uint32_t row)
{
    const struct source_function *function = &writer->graph.functions.all.items[row];
    uint32_t object = function->several_binaries ? 0 : writer->profile->binaries.items[function->binary].path;
    write_name(writer, keys[0], writer->spelt_objects, object, "", writer->profile->strings.items[object]);
    write_file(writer, keys[1], function->file);
    write_name(writer, keys[2], writer->spelt_functions, row, "",
               frame_bare_name(&writer->graph.view->frames.items[function->frame]));
}

static void begin_function(struct callgrind_writer *writer, struct entry_key key)
{
    buffer_append(&writer->text, "\n", 1);
    if (!key.is_root) {
        write_function(writer, (const char *const[]){"ob", "fl", "fn"}, key.function);
        writer->file = writer->graph.functions.all.items[key.function].file;
        return;
    }
    write_name(writer, "ob", writer->spelt_objects, 0, "", text_of(UNKNOWN));
    write_file(writer, "fl", writer->file = 0);
    buffer_printf(&writer->text, key.function ? "fn=[process " : "fn=[all");
    escape_terminal(&writer->text, writer->profile->strings.items[key.function]);
    buffer_printf(&writer->text, "]\n");
}

static void write_costs(struct callgrind_writer *writer, uint32_t line, const uint64_t *costs)
{
    buffer_printf(&writer->text, "%" PRIu32, line);
    for (size_t i = 0; i < writer->graph.events.count; i++)
        buffer_printf(&writer->text, " %" PRIu64, costs[i]);
    buffer_append(&writer->text, "\n", 1);
}

static void write_entry(struct callgrind_writer *writer, const struct graph_entry *entry)
{
    const struct call_graph *graph = &writer->graph;
    const uint64_t *costs = call_graph_costs(graph, entry);
    struct entry_key key = entry->key;
    uint32_t file = key.file || key.is_root ? key.file : graph->functions.all.items[key.function].file;
    if (file != writer->file)
        write_file(writer, "fi", writer->file = file);
    uint32_t line = key.file ? key.line : 0;
    if (key.callee != NO_CALLEE) {
        /* callgrind_annotate shows only the source around lines that have a cost of their own, be it 0. */
        if (key.file &&
            (entry == graph->entries.items || memcmp(&entry[-1].key, &key, offsetof(struct entry_key, callee)) != 0))
            write_costs(writer, line, (const uint64_t[GRAPH_MAX_EVENTS]){0});
        write_function(writer, (const char *const[]){"cob", "cfi", "cfn"}, key.callee);
        buffer_printf(&writer->text, "calls=%" PRIu64 " 0\n", costs[graph->events.count]);
    }
    write_costs(writer, line, costs);
}

/* Whether the last of the names, which begins at `start`, is there before. Each has a space before it. */
static bool repeats_a_name(struct text names, size_t start)
{
    struct text last = text_after(names, start);
    for (size_t at = 0; at + last.length <= start; at++)
        if (names.bytes[at + last.length] == ' ' && text_equal((struct text){names.bytes + at, last.length}, last))
            return true;
    return false;
}

/* Appends a space and an identifier that is not yet among those in `names`. */
static void add_event_name(struct buffer *names, struct text metric, bool is_scaled)
{
    size_t start = names->length;
    buffer_printf(names, metric.length && isalpha((uint8_t)metric.bytes[0]) ? " " : " m");
    for (size_t i = 0; i < MIN(metric.length, MAX_EVENT_NAME_BYTES); i++)
        buffer_printf(names, "%c", isalnum((uint8_t)metric.bytes[i]) ? metric.bytes[i] : '_');
    if (is_scaled)
        buffer_printf(names, "_x%d", FRACTION_SCALE);
    while (!names->failed && repeats_a_name(buffer_text(names), start))
        buffer_printf(names, "_");
}

static void write_header(struct callgrind_writer *writer, const struct format_output *output)
{
    const struct profile *profile = writer->profile;
    struct buffer *text = &writer->text;
    buffer_printf(text, "# callgrind format\nversion: 1\ncreator: dwell " DWELL_VERSION "\ncmd: ");
    append_name(text, profile->info.target ? profile->strings.items[profile->info.target]
                                           : text_of(output->source ? output->source : ""));
    buffer_printf(text, "\ndesc: Calls: counts are of samples, not of calls\npositions: line\n");

    CLEANUP(buffer_deinit) struct buffer names = {0};
    VECTOR_EACH(event, &writer->graph.events) {
        struct profile_metric metric = profile->metrics.items[event->metric];
        size_t start = names.length;
        add_event_name(&names, profile->strings.items[metric.name], event->is_scaled);
        buffer_printf(text, "event:%s : ", names.failed ? "" : names.bytes + start);
        append_name(text, profile->strings.items[metric.name]);
        buffer_printf(text, " (%s%s)\n", metric_unit_name(metric.unit), event->is_scaled ? ", in thousandths" : "");
        if (event->is_scaled)
            FORMAT_NOTE(output, "callgrind has whole numbers only, so '%s' is in thousandths",
                        profile_string(profile, metric.name));
    }
    text->failed |= names.failed;
    buffer_printf(text, "events:%s\nsummary:", names.length ? names.bytes : " samples");
    VECTOR_EACH(event, &writer->graph.events)
        buffer_printf(text, " %" PRIu64, event->total);
    buffer_printf(text, names.length ? "\n" : " 0\n");
}

static struct error *callgrind_write(const struct view *view, const struct format_output *output)
{
    CLEANUP(callgrind_writer_deinit) struct callgrind_writer writer = {.profile = view->profile};
    const struct call_graph *graph = &writer.graph;
    TRY(call_graph_init(&writer.graph, view));
    writer.spelt_objects = calloc(view->profile->strings.count, sizeof(bool));
    writer.spelt_files = calloc(view->profile->strings.count, sizeof(bool));
    writer.spelt_functions = calloc(graph->functions.all.count + 1, sizeof(bool));
    TRY_ALLOC(writer.spelt_objects && writer.spelt_files && writer.spelt_functions);

    write_header(&writer, output);
    VECTOR_EACH(entry, &graph->entries) {
        if (entry == graph->entries.items || entry->key.is_root != entry[-1].key.is_root ||
            entry->key.function != entry[-1].key.function)
            begin_function(&writer, entry->key);
        write_entry(&writer, entry);
        TRY(format_flush_if_full(output, &writer.text));
    }
    return format_flush(output, &writer.text);
}

const struct format callgrind_format = {
    .name = "callgrind",
    .summary = "a call graph for KCachegrind and callgrind_annotate",
    .extensions = {".callgrind"},
    .keeps = "every metric, binaries, lines, and the cost of each caller's calls",
    .loses = "whole stacks, times, threads, negative values",
    .write = callgrind_write,
    .holds_metrics = true,
};
