/* /pyroscope/render and render-diff: flame graphs as plain JSON, for a URL's parameters. */
#include <math.h>

#include "base/clock.h"
#include "render/json.h"
#include "service/moment.h"
#include "service/refusal.h"
#include "service/server/querier/bars.h"
#include "service/server/querier/groups.h"
#include "service/server/querier/methods.h"

#define LEAST_STEP_NS (15 * SECOND_NS)
#define UNLABELLED_GROUP "*"

enum {
    TIMELINE_STEPS = 1500,
    MAX_GROUPS = GROUPS_MAX_POINTS / TIMELINE_STEPS,
};

struct side_names {
    const char *query, *from, *until;
};

struct side {
    struct question question;
    struct merged merged;
};

static void side_deinit(struct side *side)
{
    merged_deinit(&side->merged);
    question_deinit(&side->question);
}

static const char *parameter(const struct route_call *call, const char *name)
{
    return http_request_parameter(call->request, name) ?: "";
}

static struct error *side_init(struct side *side, const struct route_call *call, struct side_names names)
{
    struct time_range range;
    TRY(error_wrap(moment_parse(parameter(call, names.from), call->now_unix_ns, &range.from_ns), "%s", names.from));
    TRY(error_wrap(moment_parse(parameter(call, names.until), call->now_unix_ns, &range.until_ns), "%s", names.until));
    if (range.until_ns <= range.from_ns)
        return REFUSE(REFUSAL_INVALID, "%s must be before %s, as in %s=now-1h", names.from, names.until, names.from);
    struct text query = text_of(parameter(call, names.query));
    TRY(error_wrap(question_init_text(&side->question, call, query, range), "%s", names.query));
    return merged_init(&side->merged, call, &side->question, (struct cursor){0});
}

static struct error *read_max_nodes(const struct route_call *call, int64_t *ret)
{
    const char *digits = *parameter(call, "maxNodes") ? parameter(call, "maxNodes") : parameter(call, "max-nodes");
    char *end;
    *ret = strtoll(digits, &end, 10);
    return *end ? REFUSE(REFUSAL_INVALID, "maxNodes must be a number") : NULL;
}

/* Pyroscope's page divides "samples" by the rate to get seconds. */
static void write_metadata(struct json *json, const struct profile_type *type, size_t sides)
{
    double factor;
    enum metric_unit unit = profile_type_unit(type, &factor);
    bool is_cpu = unit == UNIT_NANOSECONDS && text_equal(type->sample_type, text_of(METRIC_CPU));
    bool is_objects = text_ends_with(type->sample_type, "_objects") ||
                      text_equal(type->sample_type, text_of(METRIC_SAMPLES)) ||
                      text_equal(type->sample_type, text_of("goroutine"));
    json_open_object(json, "metadata");
    json_string(json, "format", sides > 1 ? "double" : "single");
    json_string(json, "spyName", "");
    json_number(json, "sampleRate", is_cpu ? (double)SECOND_NS / factor : 100);
    json_text(json, "units", is_cpu ? text_of("samples") : is_objects ? text_of("objects") : type->sample_unit);
    json_text(json, "name", type->sample_type);
    json_close_object(json);
}

static struct error *write_graph(struct json *json, const struct side *sides, size_t count, int64_t max_nodes)
{
    CLEANUP(bars_deinit) struct bars bars = {0};
    TRY(bars_init(&bars, (const struct view *[]){sides->merged.view, sides[count - 1].merged.view}, count, max_nodes));
    json_integer(json, "version", 1);
    json_open_object(json, "flamebearer");
    json_open_array(json, "names");
    VECTOR_EACH(name, &bars.names)
        json_text(json, NULL, *name);
    json_close_array(json);
    json_open_array(json, "levels");
    for (size_t row = 0; row < bars.bars.count;) {
        json_open_array(json, NULL);
        do {
            uint64_t numbers[BARS_MAX_NUMBERS];
            for (size_t i = 0, length = bars_numbers(&bars, row, numbers); i < length; i++)
                json_integer(json, NULL, numbers[i]);
        } while (!bars_begins_level(&bars, ++row));
        json_close_array(json);
    }
    json_close_array(json);
    json_integer(json, "numTicks", (uint64_t)bars.total);
    json_integer(json, "maxSelf", (uint64_t)bars.max_self);
    json_close_object(json);
    write_metadata(json, &sides->question.type, count);
    for (size_t side = 0; count > 1 && side < count; side++)
        json_integer(json, side ? "rightTicks" : "leftTicks", (uint64_t)bars.bars.items->total[side]);
    return NULL;
}

/* Each number is for the step that begins at its time. `series` may be NULL. */
static void write_timeline(struct json *json, const char *key, const struct store_series *series,
                           struct time_range range, uint64_t step_ns)
{
    json_open_object(json, key);
    json_integer(json, "startTime", range.from_ns / SECOND_NS);
    json_open_array(json, "samples");
    size_t next = 0;
    for (uint64_t step = 1; step <= (range.until_ns - range.from_ns - 1) / step_ns + 1; step++) {
        const struct store_point *point = series && next < series->points.count ? &series->points.items[next] : NULL;
        bool is_due = point && (point->end_unix_ns - range.from_ns) / step_ns <= step;
        json_number(json, NULL, is_due ? round(point->total) : 0);
        next += is_due;
    }
    json_close_array(json);
    json_integer(json, "durationDelta", step_ns / SECOND_NS);
    json_close_object(json);
}

static struct error *write_timelines(struct json *json, const struct route_call *call, const struct question *question)
{
    struct time_range range = question->query.unix_range;
    const char *aggregation = parameter(call, "aggregation"), *label = parameter(call, "groupBy");
    bool averages = strcmp(aggregation, "avg") == 0;
    if (*aggregation && !averages && strcmp(aggregation, "sum") != 0)
        return REFUSE(REFUSAL_INVALID, "aggregation must be sum or avg");
    struct grouping grouping = {
        .labels = {text_of(label)},
        .step_ns = ((range.until_ns - range.from_ns) / TIMELINE_STEPS / LEAST_STEP_NS + 1) * LEAST_STEP_NS,
        .aggregation = averages ? AGGREGATION_AVERAGE : AGGREGATION_SUM,
    };
    CLEANUP(store_series_list_deinit) struct store_series_list whole = {0};
    TRY(groups_list(call, question, &grouping, &whole));
    write_timeline(json, "timeline", whole.series.items, range, grouping.step_ns);
    if (!*label)
        return NULL;

    CLEANUP(store_series_list_deinit) struct store_series_list groups = {0};
    grouping.label_count = 1;
    TRY(groups_list(call, question, &grouping, &groups));
    if (groups.series.count > MAX_GROUPS)
        return REFUSE(REFUSAL_TOO_LARGE, "groupBy makes more than %d groups; select less", MAX_GROUPS);
    json_open_object(json, "groups");
    VECTOR_EACH(group, &groups.series) {
        const char *value = label_set_get(&group->labels, label);
        write_timeline(json, *value ? value : UNLABELLED_GROUP, group, range, grouping.step_ns);
    }
    json_close_object(json);
    return NULL;
}

struct error *answer_render(const struct route_call *call, struct route_reply *reply)
{
    int64_t max_nodes;
    TRY(read_max_nodes(call, &max_nodes));
    CLEANUP(side_deinit) struct side side = {0};
    TRY(side_init(&side, call, (struct side_names){"query", "from", "until"}));
    if (strcmp(parameter(call, "format"), "dot") == 0) {
        reply->content_type = "text/plain; charset=utf-8";
        TRY(dot_append(side.merged.view, side.question.type.sample_unit, max_nodes, &reply->body));
    } else {
        struct json json = {.buffer = &reply->body};
        reply->content_type = "application/json";
        json_open_object(&json, NULL);
        TRY(write_graph(&json, &side, 1, max_nodes));
        TRY(write_timelines(&json, call, &side.question));
        json_close_object(&json);
    }
    TRY_ALLOC(!reply->body.failed);
    return NULL;
}

struct error *answer_render_diff(const struct route_call *call, struct route_reply *reply)
{
    int64_t max_nodes;
    TRY(read_max_nodes(call, &max_nodes));
    CLEANUP(side_deinit) struct side left = {0};
    CLEANUP(side_deinit) struct side right = {0};
    TRY(side_init(&left, call, (struct side_names){"leftQuery", "leftFrom", "leftUntil"}));
    TRY(side_init(&right, call, (struct side_names){"rightQuery", "rightFrom", "rightUntil"}));
    if (!text_equal(selector_type(left.question.selector), selector_type(right.question.selector)))
        return REFUSE(REFUSAL_INVALID, "leftQuery and rightQuery must have the same profile type");
    struct json json = {.buffer = &reply->body};
    reply->content_type = "application/json";
    json_open_object(&json, NULL);
    TRY(write_graph(&json, (const struct side[]){left, right}, 2, max_nodes));
    json_close_object(&json);
    TRY_ALLOC(!reply->body.failed);
    return NULL;
}
