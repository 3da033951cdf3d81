#include "service/server/page.h"

#include "render/viewer.h"
#include "service/moment.h"
#include "service/refusal.h"
#include "service/server/page_coverage.h"
#include "service/server/querier/groups.h"

#define BINARY_CONTENT_TYPE "application/octet-stream"

static struct error *read_moment(const struct route_call *call, const char *name, uint64_t *unix_ns_ret)
{
    return error_wrap(moment_parse(http_request_parameter(call->request, name), call->now_unix_ns, unix_ns_ret), "%s",
                      name);
}

struct error *page_read_question(const struct route_call *call, const char *selector, const char *from,
                                 const char *until, struct question *question)
{
    struct text type = text_of(http_request_parameter(call->request, "type") ?: "");
    struct time_range range;
    TRY(error_wrap(profile_type_parse(type, &question->type), "type"));
    TRY(read_moment(call, from, &range.from_ns));
    TRY(read_moment(call, until, &range.until_ns));
    if (range.from_ns >= range.until_ns)
        return REFUSE(REFUSAL_INVALID, "%s must be before %s", from, until);
    TRY(selector_parse(text_of(http_request_parameter(call->request, selector) ?: ""), &question->selector));
    question->query = (struct store_query){.choose = selector_choose,
                                           .context = question->selector,
                                           .unix_range = range,
                                           .deadline_ns = call->deadline_ns};
    return selector_require_type(question->selector, type);
}

struct error *page_reply_with_pack(struct route_reply *reply, struct pack *pack)
{
    TRY(pack_finish(pack));
    reply->content_type = BINARY_CONTENT_TYPE;
    reply->body = pack->bytes;
    pack->bytes = (struct buffer){0};
    return NULL;
}

static struct error *answer_page(const struct route_call *call, struct route_reply *reply)
{
    (void)call;
    reply->content_type = "text/html; charset=utf-8";
    buffer_append(&reply->body, server_page, strlen(server_page));
    return NULL;
}

static struct error *write_type(struct json *json, const char *id)
{
    struct profile_type type;
    double factor;
    TRY(profile_type_parse(text_of(id), &type));
    json_open_object(json, NULL);
    json_string(json, "id", id);
    json_text(json, "metric", profile_type_metric(&type));
    json_string(json, "unit", metric_unit_name(profile_type_unit(&type, &factor)));
    json_number(json, "factor", factor);
    json_boolean(json, "isLevel", profile_type_is_level(&type));
    json_close_object(json);
    return NULL;
}

/* What Pyroscope's methods do not tell: the server's time, and what dwell makes of each profile type. */
static struct error *answer_catalog(const struct route_call *call, struct route_reply *reply)
{
    CLEANUP(store_series_list_deinit) struct store_series_list list = {0};
    struct store_query everything = {.unix_range = {0, UINT64_MAX}, .deadline_ns = call->deadline_ns};
    TRY(store_list(call->store, &everything, 0, &list));
    groups_narrow(&list, &(struct grouping){.labels = {text_of(LABEL_PROFILE_TYPE)}, .label_count = 1});

    struct json json = {.buffer = &reply->body};
    json_open_object(&json, NULL);
    json_integer(&json, "now", call->now_unix_ns / SECOND_NS);
    json_integer(&json, "newest", store_state(call->store).newest_unix_ns / SECOND_NS);
    json_open_array(&json, "types");
    VECTOR_EACH(series, &list.series) {
        if (series == list.series.items || label_set_compare(&series[-1].labels, &series->labels) != 0)
            TRY(write_type(&json, label_set_get(&series->labels, LABEL_PROFILE_TYPE)));
    }
    json_close_array(&json);
    json_close_object(&json);
    reply->content_type = "application/json";
    return NULL;
}

/* How long the profiles of the slowest sender are, which a step of the chart must hold whole. */
static struct error *answer_period(const struct route_call *call, struct route_reply *reply)
{
    CLEANUP(question_deinit) struct question question = {0};
    CLEANUP(store_series_list_deinit) struct store_series_list list = {0};
    TRY(page_read_question(call, "selector", "from", "until", &question));
    struct time_range range = question.query.unix_range;
    TRY(store_list(call->store, &question.query, range.until_ns - range.from_ns, &list));

    struct json json = {.buffer = &reply->body};
    json_open_object(&json, NULL);
    json_number(&json, "seconds", (double)coverage_longest_entry_ns(&list) / SECOND_NS);
    json_close_object(&json);
    reply->content_type = "application/json";
    return NULL;
}

static struct error *answer_profile(const struct route_call *call, struct route_reply *reply)
{
    CLEANUP(question_deinit) struct question question = {0};
    CLEANUP(coverage_deinit) struct coverage coverage = {0};
    CLEANUP(profile_destroy_pointer) struct profile *profile = NULL;
    CLEANUP(view_destroy_pointer) struct view *view = NULL;
    TRY(page_read_question(call, "selector", "from", "until", &question));
    TRY(coverage_init(&coverage, call->store, &question.query));
    TRY(question_merge(&question, call, question.query.unix_range, &profile));
    stretch_limit(&coverage.whole, profile);
    /* The summary divides by this, and must not spread the total over time of which nothing is known. */
    profile->info.has_gaps = !coverage.knows_durations || profile_type_is_level(&question.type);
    if (!profile->info.has_gaps)
        profile->info.duration_ns = (uint64_t)coverage.whole.covered_ns;
    TRY(view_create(profile, &(struct selection){0}, &view));

    CLEANUP(pack_deinit) struct pack pack;
    pack_begin(&pack);
    TRY(viewer_pack_remote(&pack, view));
    coverages_write(&coverage, 1, &pack.about);
    return page_reply_with_pack(reply, &pack);
}

static struct error *answer_file(const struct route_call *call, struct route_reply *reply)
{
    CLEANUP(question_deinit) struct question question = {0};
    TRY(page_read_question(call, "selector", "from", "until", &question));
    reply->content_type = BINARY_CONTENT_TYPE;
    return question_put_dwell(&question, call, &reply->body);
}

const struct route page_routes[] = {
    {"GET", "/", ACCESS_READ, DIALECT_PLAIN, answer_page, .is_light = true},
    {"GET", "/page/catalog", ACCESS_READ, DIALECT_PLAIN, answer_catalog},
    {"GET", "/page/period", ACCESS_READ, DIALECT_PLAIN, answer_period},
    {"GET", "/page/profile", ACCESS_READ, DIALECT_PLAIN, answer_profile},
    {"GET", "/page/comparison", ACCESS_READ, DIALECT_PLAIN, page_answer_comparison},
    {"GET", "/page/profile.dwell", ACCESS_READ, DIALECT_PLAIN, answer_file},
    {0},
};
