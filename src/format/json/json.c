#include "format/json/json.h"

#include <ctype.h>

#include "format/json/speedscope_read.h"
#include "format/json/v8.h"

#define READS_ONLY "of JSON, it reads V8's CPU profiles and speedscope's files"

/* Keys at the top of other documents. */
static const struct {
    const char *key, *description;
} foreign_keys[] = {
    {"traceEvents", "Trace Event JSON"},        {"libs", "a Firefox profile"},
    {"snapshot", "a V8 heap snapshot"},         {"systemHost", "a Firefox profile"},
    {"recording", "a Safari timeline"},         {"missed_samples", "a stackprof profile"},
    {"flamebearer", "a Pyroscope flame graph"}, {"resourceProfiles", "OTLP in its JSON form"},
};

struct document {
    struct json_source source;
    struct v8_file v8;
    struct speedscope_file speedscope;
};

static void document_deinit(struct document *document)
{
    json_reader_deinit(&document->source.json);
    v8_file_deinit(&document->v8);
    speedscope_file_deinit(&document->speedscope);
}

static bool is_recognised(const struct document *document)
{
    return document->v8.recognised || document->speedscope.recognised;
}

static struct error *refuse(const char *description)
{
    return error_new("this is %s, which dwell does not read (" READS_ONLY ")", description);
}

static struct error *read_member(struct document *document, struct text key)
{
    for (size_t i = 0; i < ARRAY_SIZE(foreign_keys) && !is_recognised(document); i++) {
        if (json_key_is(key, foreign_keys[i].key))
            return refuse(foreign_keys[i].description);
    }
    bool taken = false;
    if (!document->speedscope.recognised)
        TRY(v8_read_member(&document->v8, key, &taken));
    if (!taken && !document->v8.recognised)
        TRY(speedscope_read_member(&document->speedscope, key, &taken));
    if (!taken)
        json_skip(&document->source.json);
    return document->v8.has_sizes ? refuse("a V8 heap profile") : NULL;
}

static struct error *read_members(struct document *document)
{
    struct json_reader *json = &document->source.json;
    json_enter_object(json);
    for (size_t open = 1; open;) {
        struct text key;
        if (!json_next_field(json, &key)) {
            open--;
        } else if ((json_key_is(key, "result") || json_key_is(key, "profile")) && json_peek(json) == JSON_OBJECT) {
            json_enter_object(json); /* the inspector's answer to Profiler.stop, saved whole */
            open++;
        } else {
            TRY(read_member(document, key));
        }
    }
    return NULL;
}

static struct error *read_document(const struct format_input *from, struct profile *profile)
{
    CLEANUP(document_deinit)
    struct document document = {
        .source = {.json = json_reader_of_stream(input_stream(from->input)), .input = from->input, .profile = profile},
        .v8.source = &document.source,
        .speedscope.source = &document.source,
    };
    TRY(read_members(&document));
    CLEANUP(error_free_pointer) struct error *damage = json_finish(&document.source.json);
    if (!is_recognised(&document))
        return damage ? error_wrap(TAKE(damage), "JSON that is damaged, or no profile")
                      : refuse("JSON of another kind");

    if (damage)
        input_warn(from->input, "%s; keeping what came before", damage->message);
    CLEANUP(error_free_pointer)
    struct error *error = document.v8.recognised ? v8_finish(&document.v8) : speedscope_finish(&document.speedscope);
    if (damage && (error || !profile->samples.count))
        return error_new("%s; %s", damage->message, error ? error->message : "no sample came before that");
    profile->info.complete = !damage;
    return TAKE(error);
}

static size_t skip_spaces(struct text text, size_t at)
{
    while (at < text.length && isspace((uint8_t)text.bytes[at]))
        at++;
    return at;
}

/* A folded stack may begin with "{closure}". */
static bool is_json_object(struct text start)
{
    size_t brace = skip_spaces(start, 0), quote = skip_spaces(start, brace + 1);
    return quote < start.length && start.bytes[brace] == '{' && start.bytes[quote] == '"';
}

const struct format cpuprofile_format = {
    .name = "cpuprofile",
    .summary = "V8's CPU profile, from Node.js and Chrome",
    .keeps = "stacks, times, files, the line where each function begins",
    .loses = "ticks by line, reasons for deoptimisation",
    .detect = is_json_object,
    .read = read_document,
};

const struct format speedscope_format = {
    .name = "speedscope",
    .summary = "JSON for speedscope.app",
    .extensions = {".speedscope.json", ".speedscope"},
    .keeps = "the samples of one metric, threads, times, files and lines",
    .loses = "addresses, binaries, the details of waits",
    .detect = is_json_object,
    .read = read_document,
    .write = speedscope_write,
};
