/* The calls that Grafana's data source and Profiles Drilldown make. */
#include "service/refusal.h"
#include "service/server/querier/messages.h"
#include "service/server/querier/methods.h"

#define MAX_REQUEST_BYTES MIB
#define MAX_REPLY_BYTES (128 * MIB) /* as protobuf */

struct method {
    const struct message_type *request, *reply;
    querier_answer *answer; /* NULL for an empty reply */
};

struct error *reply_check_size(uint64_t bytes)
{
    if (bytes > MAX_REPLY_BYTES)
        return REFUSE(REFUSAL_TOO_LARGE, "the answer has more than %zu MiB; select less", MAX_REPLY_BYTES / MIB);
    return NULL;
}

static struct error *answer_method(const struct route_call *call, struct route_reply *reply)
{
    const struct method *method = call->detail;
    if (call->body.length > MAX_REQUEST_BYTES)
        return REFUSE(REFUSAL_TOO_LARGE, "a query may have %zu bytes at most", MAX_REQUEST_BYTES);
    CLEANUP(buffer_deinit) struct buffer converted = {0};
    CLEANUP(buffer_deinit) struct buffer unconverted = {0};
    if (call->is_json && call->body.length)
        TRY(message_from_json(method->request, call->body, &converted));
    struct cursor request = call->is_json ? message_of(&converted) : cursor_of(call->body.bytes, call->body.length);
    TRY(message_check(method->request, request));

    struct buffer *message = call->is_json ? &unconverted : &reply->body;
    TRY(method->answer ? method->answer(call, request, message) : NULL);
    TRY_ALLOC(!message->failed);
    TRY(reply_check_size(message->length));
    if (call->is_json)
        message_to_json(method->reply, message_of(message), &reply->body);
    TRY_ALLOC(!reply->body.failed);
    return NULL;
}

/* Clients take a feature that is not listed to be off. */
static struct error *answer_features(const struct route_call *call, struct cursor request, struct buffer *reply)
{
    (void)call, (void)request;
    size_t opened = proto_open(reply, FEATURES_REPLY_FEATURE);
    proto_put_text(reply, FEATURE_NAME, text_of("utf8LabelNames"));
    proto_put_number(reply, FEATURE_ENABLED, true);
    proto_close(reply, opened);
    return NULL;
}

static struct error *answer_unimplemented(const struct route_call *call, struct route_reply *reply)
{
    (void)reply;
    return REFUSE(REFUSAL_UNIMPLEMENTED, "dwell does not %s", (const char *)call->detail);
}

// clang-format off
#define METHOD(path, request, reply, answer) \
    {"POST", path, ACCESS_READ, DIALECT_CONNECT, answer_method, &(const struct method){&(request), &(reply), answer}}
#define EMPTY(path) METHOD(path, empty_message, empty_message, NULL)
#define UNIMPLEMENTED(path, what) {"POST", path, ACCESS_READ, DIALECT_CONNECT, answer_unimplemented, what}
// clang-format on

const struct route querier_routes[] = {
    METHOD(QUERIER_PATH("ProfileTypes"), types_request, types_reply, answer_profile_types),
    METHOD(QUERIER_PATH("LabelNames"), names_request, names_reply, answer_label_names),
    METHOD(QUERIER_PATH("LabelValues"), values_request, names_reply, answer_label_values),
    METHOD(QUERIER_PATH("Series"), sets_request, sets_reply, answer_series),
    METHOD(QUERIER_PATH("SelectSeries"), totals_request, totals_reply, answer_select_series),
    METHOD(QUERIER_PATH("SelectMergeStacktraces"), stacks_request, stacks_reply, answer_merge_stacktraces),
    METHOD(QUERIER_PATH("SelectMergeProfile"), merge_request, pprof_message, answer_merge_profile),
    METHOD(QUERIER_PATH("Diff"), diff_request, stacks_reply, answer_diff),
    METHOD(QUERIER_PATH("GetProfileStats"), empty_message, stats_reply, answer_profile_stats),
    METHOD("/capabilities.v1.FeatureFlagsService/GetFeatureFlags", empty_message, features_reply, answer_features),
    EMPTY(QUERIER_PATH("AnalyzeQuery")),
    EMPTY("/settings.v1.SettingsService/Get"),
    EMPTY("/settings.v1.RecordingRulesService/ListRecordingRules"),
    UNIMPLEMENTED(QUERIER_PATH("SelectMergeSpanProfile"), "keep the spans of samples"),
    UNIMPLEMENTED(QUERIER_PATH("SelectHeatmap"), "keep single profiles or spans, which a heat map needs"),
    UNIMPLEMENTED("/settings.v1.SettingsService/Set", "store settings"),
    UNIMPLEMENTED("/settings.v1.RecordingRulesService/UpsertRecordingRule", "have recording rules"),
    UNIMPLEMENTED("/vcs.v1.VCSService/GithubApp", "fetch source code from GitHub"),
    {"GET", "/pyroscope/render", ACCESS_READ, DIALECT_PLAIN, answer_render},
    {"GET", "/pyroscope/render-diff", ACCESS_READ, DIALECT_PLAIN, answer_render_diff},
    {0},
};
