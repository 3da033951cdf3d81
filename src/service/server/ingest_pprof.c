/* pprof and OTLP, and the kind of profile that their sample types mean. */
#include "base/clock.h"
#include "base/json_reader.h"
#include "format/pprof/columns.h"
#include "service/refusal.h"
#include "service/server/ingest.h"

#define KIND_CPU "process_cpu"
#define KIND_MEMORY "memory"
#define KIND_WALL "wall"

/* Some SDKs write their time in microseconds, which then falls into 1970. */
#define EARLIEST_UNIX_NS (365 * 86400 * SECOND_NS)

static bool is(struct text text, const char *word)
{
    return text_equal(text, text_of(word));
}

/* Pyroscope's guess, from a sample type or its name for display; or NULL. */
static const char *kind_of_name(struct text name)
{
    static const struct {
        const char *mark, *kind;
        bool is_whole;
    } guesses[] = {
        {"cpu", KIND_CPU},       {"samples", KIND_CPU, true},    {"alloc_", KIND_MEMORY},
        {"inuse_", KIND_MEMORY}, {"space", KIND_MEMORY, true},   {"objects", KIND_MEMORY, true},
        {"mutex_", "mutex"},     {"contentions", "mutex", true}, {"delay", "mutex", true},
        {"block_", "block"},     {"goroutine", "goroutines"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(guesses); i++) {
        const char *mark = guesses[i].mark;
        if (guesses[i].is_whole ? is(name, mark) : memmem(name.bytes, name.length, mark, strlen(mark)) != NULL)
            return guesses[i].kind;
    }
    return NULL;
}

/* {"contentions": {"display-name": "block_count"}, ...}, which alone tells Go's block and mutex profiles apart. */
static struct error *read_type_config(struct text config, const struct named_columns *named, const char **kinds)
{
    CLEANUP(json_reader_deinit) struct json_reader json = json_reader_of_text(config);
    json_enter_object(&json);
    for (struct text key; json_next_field(&json, &key);) {
        size_t column = 0;
        while (column < named->columns.count && !text_equal(key, named->columns.items[column].type))
            column++;
        bool is_present = column < named->columns.count;
        json_enter_object(&json);
        while (json_next_field(&json, &key)) {
            if (is_present && json_key_is(key, "display-name"))
                kinds[column] = kind_of_name(json_read_string(&json));
            else if (!is_present || !json_key_is(key, "cumulative"))
                json_skip(&json);
            else if (json_read_boolean(&json))
                json_fail(&json, "'%.80s' is a running total, which must not be summed: send the differences",
                          named->columns.items[column].type.bytes);
        }
    }
    return refusal_from(REFUSAL_UNREADABLE, error_wrap(json_finish(&json), "sample_type_config"));
}

static struct error *guess_kind(const struct named_columns *named, struct text config, struct text *ret)
{
    const char *kinds[DELIVERY_MAX_TYPES], *first = NULL;
    size_t count = named->columns.count;
    for (size_t i = 0; i < count; i++)
        kinds[i] = kind_of_name(named->columns.items[i].type);
    if (config.length)
        TRY(read_type_config(config, named, kinds));
    for (size_t i = 0; i < count; i++)
        first = is(named->columns.items[i].type, KIND_WALL) ? KIND_WALL : first ?: kinds[i];
    *ret = first ? text_of(first) : named->columns.items[count - 1].type;
    return NULL;
}

static struct error *check_types(const struct named_columns *named, const struct pprof_hints *hints)
{
    if (named->columns.count > DELIVERY_MAX_TYPES)
        return REFUSE(REFUSAL_TOO_LARGE, "the profile has more than the limit of %d sample types", DELIVERY_MAX_TYPES);
    VECTOR_EACH(column, &named->columns) {
        for (const struct named_column *earlier = named->columns.items; earlier < column; earlier++) {
            if (text_equal(earlier->type, column->type) && text_equal(earlier->unit, column->unit))
                return REFUSE(REFUSAL_UNREADABLE, "it has the sample type '%.80s' twice", column->type.bytes);
        }
        if (hints->has_running_totals && is(hints->kind, KIND_MEMORY) &&
            (is(column->type, "alloc_space") || is(column->type, "alloc_objects")))
            return REFUSE(REFUSAL_INVALID,
                          "without the label __delta__=false, %s is a running total, which dwell does not subtract: "
                          "send what was allocated since the last push, with that label",
                          column->type.bytes);
    }
    return NULL;
}

static struct delivery_column column_of(const struct profile *profile, const struct named_column *named,
                                        struct text kind, const struct label_set *labels)
{
    return (struct delivery_column){
        .profile = profile,
        .first_sample = named->first_sample,
        .end_sample = named->end_sample,
        .metric = named->metric,
        .factor = named->factor,
        .type = {kind, named->type, named->unit, named->period_type, named->period_unit},
        .labels = labels,
        .has_sample_labels = true,
        .time_unix_ns = named->start_unix_ns,
    };
}

static struct error *decode_pprof(struct text bytes, struct profile *profile, void *columns)
{
    return error_wrap(pprof_decode_whole(bytes, profile, columns), "pprof");
}

/* Go's heap?seconds=N subtracts one heap from another. What it then calls in use is a change, and no level. */
static bool has_negative_level(const struct profile *profile, const struct named_columns *named)
{
    VECTOR_EACH(column, &named->columns) {
        if (!profile_type_is_level(&(struct profile_type){.sample_type = column->type}))
            continue;
        VECTOR_EACH(sample, &profile->samples) {
            if (sample->metric == column->metric && sample->weight < 0)
                return true;
        }
    }
    return false;
}

struct error *ingest_pprof(struct delivery *delivery, const struct upload *upload, const struct pprof_hints *hints)
{
    if (!upload->bytes.length)
        return NULL;
    CLEANUP(vector_deinit) struct named_columns named = {0};
    struct profile *profile;
    struct text kind = hints->kind;
    TRY(delivery_decode(delivery, upload->bytes, decode_pprof, &named, &profile));
    TRY(check_types(&named, hints));
    TRY(kind.length ? NULL : guess_kind(&named, hints->type_config, &kind));
    profile->info.duration_ns = profile->info.duration_ns ?: upload->duration_ns;
    bool is_difference = has_negative_level(profile, &named);
    VECTOR_EACH(each, &named.columns) {
        bool is_moved = is(kind, KIND_WALL) && is(each->type, METRIC_CPU);
        struct delivery_column column = column_of(profile, each, is_moved ? text_of(KIND_CPU) : kind, upload->labels);
        if (is_difference && profile_type_is_level(&column.type))
            continue;
        if (column.time_unix_ns < EARLIEST_UNIX_NS)
            column.time_unix_ns = upload->from_unix_ns;
        column.has_id = upload->has_id;
        TRY(delivery_add(delivery, &column));
    }
    return NULL;
}

static struct error *decode_otlp(struct text bytes, struct profile *profile, void *columns)
{
    return otlp_decode_whole(bytes, profile, columns);
}

struct error *ingest_otlp(struct delivery *delivery, struct text body)
{
    CLEANUP(vector_deinit) struct named_columns named = {0};
    struct profile *profile;
    TRY(delivery_decode(delivery, body, decode_otlp, &named, &profile));
    VECTOR_EACH(each, &named.columns) {
        bool is_wait = is(each->type, "off_cpu") || is(each->type, "offcpu");
        const char *guess = is_wait ? NULL : kind_of_name(each->type);
        struct delivery_column column =
            column_of(profile, each, guess ? text_of(guess) : each->type, &(struct label_set){0});
        if (!column.time_unix_ns && profile->info.has_times)
            column.time_unix_ns = profile->info.start_unix_ns;
        TRY(delivery_add(delivery, &column));
    }
    return NULL;
}
