/* The methods that tell what there is: types, labels, series, and totals over time. */
#include <math.h>

#include "base/clock.h"
#include "service/message.h"
#include "service/refusal.h"
#include "service/server/querier/groups.h"
#include "service/server/querier/methods.h"

#define LEAST_STEP_SECONDS 0.001
#define MOST_STEP_SECONDS 1e9

enum {
    MAX_SELECTORS = 16
};

struct selectors {
    struct selector *items[MAX_SELECTORS];
    size_t count;
};

static void selectors_deinit(struct selectors *selectors)
{
    for (size_t i = 0; i < selectors->count; i++)
        selector_destroy_pointer(&selectors->items[i]);
}

static struct error *all_match(void *context, const struct label_set *labels, bool *ret)
{
    struct selectors *selectors = context;
    *ret = true;
    for (size_t i = 0; i < selectors->count && *ret; i++)
        TRY(selector_matches(selectors->items[i], labels, ret));
    return NULL;
}

/* Where a request has its selectors, if it has any, and its range. */
struct scope_fields {
    uint32_t matcher, start, end;
};

static struct error *list_series(const struct route_call *call, struct cursor request, struct scope_fields fields,
                                 struct store_series_list *list)
{
    CLEANUP(selectors_deinit) struct selectors selectors = {0};
    struct store_query query = {.choose = all_match, .context = &selectors, .deadline_ns = call->deadline_ns};
    TRY(question_range(message_integer(request, fields.start), message_integer(request, fields.end),
                       &query.unix_range));
    for (struct proto_field field; message_next(&request, fields.matcher, &field);) {
        if (selectors.count == MAX_SELECTORS)
            return REFUSE(REFUSAL_INVALID, "a query may have %d selectors at most", MAX_SELECTORS);
        TRY(selector_parse(proto_text(&field), &selectors.items[selectors.count++]));
    }
    return store_list(call->store, &query, 0, list);
}

static bool is_new(const struct store_series_list *list, const struct store_series *series)
{
    return series == list->series.items || label_set_compare(&series[-1].labels, &series->labels) != 0;
}

struct error *answer_profile_types(const struct route_call *call, struct cursor request, struct buffer *reply)
{
    CLEANUP(store_series_list_deinit) struct store_series_list list = {0};
    TRY(list_series(call, request, (struct scope_fields){.start = TYPES_START, .end = TYPES_END}, &list));
    groups_narrow(&list, &(struct grouping){.labels = {text_of(LABEL_PROFILE_TYPE)}, .label_count = 1});
    VECTOR_EACH(series, &list.series) {
        if (!is_new(&list, series))
            continue;
        struct text id = text_of(label_set_get(&series->labels, LABEL_PROFILE_TYPE));
        struct profile_type type;
        TRY(profile_type_parse(id, &type));
        size_t opened = proto_open(reply, TYPES_REPLY_TYPE);
        message_put_string(reply, TYPE_ID, id);
        message_put_string(reply, TYPE_KIND, type.kind);
        message_put_string(reply, TYPE_SAMPLE_TYPE, type.sample_type);
        message_put_string(reply, TYPE_SAMPLE_UNIT, type.sample_unit);
        message_put_string(reply, TYPE_PERIOD_TYPE, type.period_type);
        message_put_string(reply, TYPE_PERIOD_UNIT, type.period_unit);
        proto_close(reply, opened);
    }
    return NULL;
}

static int by_bytes(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static bool is_classic_name(const char *name)
{
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789");
    return !name[length] && (name[0] < '0' || name[0] > '9');
}

struct error *answer_label_names(const struct route_call *call, struct cursor request, struct buffer *reply)
{
    CLEANUP(store_series_list_deinit) struct store_series_list list = {0};
    TRY(list_series(call, request, (struct scope_fields){NAMES_MATCHER, NAMES_START, NAMES_END}, &list));
    const char *accepted = http_request_header(call->request, "Accept");
    bool takes_any = accepted && strstr(accepted, ACCEPTS_ANY_LABEL_NAME);
    CLEANUP(vector_deinit) VECTOR(const char *) names = {0};
    VECTOR_EACH(series, &list.series) {
        VECTOR_EACH(pair, &series->labels.pairs)
            TRY_ALLOC(VECTOR_PUSH(&names, pair->name));
    }
    VECTOR_SORT(&names, by_bytes);
    VECTOR_EACH(name, &names) {
        if ((name == names.items || by_bytes(name - 1, name) != 0) && (takes_any || is_classic_name(*name)))
            message_put_string(reply, NAMES_REPLY_NAME, text_of(*name));
    }
    return NULL;
}

struct error *answer_label_values(const struct route_call *call, struct cursor request, struct buffer *reply)
{
    struct grouping grouping = {.labels = {message_text(request, VALUES_NAME)}, .label_count = 1};
    if (!grouping.labels[0].length)
        return REFUSE(REFUSAL_INVALID, "the request names no label");
    CLEANUP(store_series_list_deinit) struct store_series_list list = {0};
    TRY(list_series(call, request, (struct scope_fields){VALUES_MATCHER, VALUES_START, VALUES_END}, &list));
    groups_narrow(&list, &grouping);
    VECTOR_EACH(series, &list.series) {
        if (series->labels.pairs.count && is_new(&list, series))
            message_put_string(reply, NAMES_REPLY_NAME, text_of(series->labels.pairs.items->value));
    }
    return NULL;
}

static void put_series(struct buffer *reply, uint32_t field, const struct store_series *series)
{
    size_t whole = proto_open(reply, field);
    VECTOR_EACH(pair, &series->labels.pairs) {
        size_t opened = proto_open(reply, SERIES_LABEL);
        message_put_string(reply, PAIR_NAME, text_of(pair->name));
        message_put_string(reply, PAIR_VALUE, text_of(pair->value));
        proto_close(reply, opened);
    }
    VECTOR_EACH(point, &series->points) {
        size_t opened = proto_open(reply, SERIES_POINT);
        message_put_double(reply, POINT_VALUE, point->total);
        proto_put_number(reply, POINT_TIME, point->end_unix_ns / MILLISECOND_NS);
        proto_close(reply, opened);
    }
    proto_close(reply, whole);
}

struct error *answer_series(const struct route_call *call, struct cursor request, struct buffer *reply)
{
    struct grouping grouping = {0};
    TRY(grouping_read_labels(&grouping, request, SETS_NAME));
    CLEANUP(store_series_list_deinit) struct store_series_list list = {0};
    TRY(list_series(call, request, (struct scope_fields){SETS_MATCHER, SETS_START, SETS_END}, &list));
    if (grouping.label_count)
        groups_narrow(&list, &grouping);
    VECTOR_EACH(series, &list.series) {
        if (series->labels.pairs.count && is_new(&list, series))
            put_series(reply, SETS_REPLY_SET, series);
    }
    return NULL;
}

/* No point has exemplars, whatever the request's exemplar_type: single profiles and spans are not kept. */
struct error *answer_select_series(const struct route_call *call, struct cursor request, struct buffer *reply)
{
    CLEANUP(question_deinit) struct question question = {0};
    TRY(question_init(&question, call, request));
    double step = message_double(request, TOTALS_STEP);
    if (!(step >= LEAST_STEP_SECONDS && step <= MOST_STEP_SECONDS))
        return REFUSE(REFUSAL_INVALID, "step must be a number of seconds, from %g to %g", LEAST_STEP_SECONDS,
                      MOST_STEP_SECONDS);
    uint64_t aggregation = message_field(request, TOTALS_AGGREGATION).value;
    if (aggregation > AGGREGATION_AVERAGE)
        return REFUSE(REFUSAL_UNIMPLEMENTED, "dwell aggregates only by sum and average");
    struct grouping grouping = {.step_ns = (uint64_t)round(step * 1000) * MILLISECOND_NS,
                                .aggregation = (enum aggregation)aggregation,
                                .limit = (size_t)MAX(message_integer(request, TOTALS_LIMIT), 0)};
    TRY(grouping_read_labels(&grouping, request, TOTALS_GROUP_BY));
    CLEANUP(store_series_list_deinit) struct store_series_list groups = {0};
    TRY(groups_list(call, &question, &grouping, &groups));
    VECTOR_EACH(group, &groups.series)
        put_series(reply, TOTALS_REPLY_SERIES, group);
    return NULL;
}

struct error *answer_profile_stats(const struct route_call *call, struct cursor request, struct buffer *reply)
{
    (void)request;
    struct store_state state = store_state(call->store);
    proto_put_number(reply, STATS_HAS_DATA, state.newest_unix_ns != 0);
    proto_put_number(reply, STATS_OLDEST, state.oldest_unix_ns / MILLISECOND_NS);
    proto_put_number(reply, STATS_NEWEST, state.newest_unix_ns / MILLISECOND_NS);
    return NULL;
}
