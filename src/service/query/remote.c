#include "service/query/remote.h"

#include <math.h>

#include "base/clock.h"
#include "base/json_reader.h"
#include "format/pprof/pprof.h"
#include "format/pprof/pprof_schema.h"
#include "profile/merge.h"
#include "profile/reader.h"
#include "service/message.h"
#include "service/profile_type.h"
#include "service/querier_schema.h"

#define MAX_PROFILE_BYTES (512 * MIB)
#define MAX_LIST_BYTES (64 * MIB)

enum {
    MAX_SERIES = 1 << 20,
    MAX_LABELS = 256,
    MAX_QUOTED_BYTES = 300,
    HTTP_OK = 200,
    HTTP_UNAUTHORIZED = 401,
};

struct error *remote_init(struct remote *remote, struct endpoint *endpoint)
{
    TRY(label_set_put(&endpoint->headers, text_of("Accept"), text_of("*/*; " ACCEPTS_ANY_LABEL_NAME)));
    TRY(endpoint_check(endpoint));
    endpoint_describe(&remote->name, endpoint);
    remote->has_credentials = secret_is_set(&endpoint->credentials);
    return client_create(endpoint, &remote->client);
}

void remote_deinit(struct remote *remote)
{
    client_destroy_pointer(&remote->client);
    buffer_deinit(&remote->name);
}

void remote_list_deinit(struct remote_list *list)
{
    VECTOR_EACH(series, &list->series) {
        label_set_deinit(&series->labels);
        vector_deinit(&series->points);
    }
    vector_deinit(&list->series);
}

/* Connect's errors are JSON. A proxy's may be anything. */
static struct error *explain_status(const struct remote *remote, const struct client_reply *reply)
{
    struct text cause = buffer_text(&reply->body);
    cause.length = cause.bytes[0] == '<' ? 0 : strcspn(cause.bytes, "\r\n");
    CLEANUP(json_reader_deinit) struct json_reader json = json_reader_of_text(buffer_text(&reply->body));
    json_enter_object(&json);
    for (struct text key; json_next_field(&json, &key); json_skip(&json)) {
        if (json_key_is(key, "message")) {
            cause = json_read_string(&json);
            break;
        }
    }
    bool lacks_token = reply->status == HTTP_UNAUTHORIZED && !remote->has_credentials;
    return error_new("status %u%s%.*s%s", reply->status, cause.length ? ": " : "",
                     (int)MIN(cause.length, MAX_QUOTED_BYTES), cause.length ? cause.bytes : "",
                     lacks_token ? " (see --token-file)" : "");
}

static struct error *not_understood(const struct remote *remote)
{
    return error_new("%s: the reply is not that of a dwell or Pyroscope server", buffer_string(&remote->name));
}

static struct error *call(struct remote *remote, const char *path, const struct buffer *request, size_t limit_bytes,
                          struct buffer *message)
{
    TRY_ALLOC(!request->failed);
    struct client_reply reply;
    struct client_request post = {.route = path,
                                  .content_type = "application/proto",
                                  .body = buffer_text(request),
                                  .reply_limit_bytes = limit_bytes};
    struct error *error = client_post(remote->client, &post, &reply);
    *message = reply.body;
    if (error || reply.status != HTTP_OK)
        return error_wrap(error ?: explain_status(remote, &reply), "%s", buffer_string(&remote->name));
    return proto_read_numbers(message_of(message), &(uint64_t){0}, 1) ? NULL : not_understood(remote);
}

static void put_range(struct buffer *request, uint32_t start, uint32_t end, struct time_range range)
{
    proto_put_number(request, start, range.from_ns / MILLISECOND_NS);
    proto_put_number(request, end, (range.until_ns + MILLISECOND_NS - 1) / MILLISECOND_NS);
}

static void put_selection(struct buffer *request, const struct scope *scope, const char *type)
{
    proto_put_text(request, SELECT_TYPE, text_of(type));
    proto_put_text(request, SELECT_SELECTOR, buffer_text(&scope->selector));
    put_range(request, SELECT_START, SELECT_END, scope->unix_range);
}

static struct error *add_series(const struct remote *remote, struct remote_list *list, struct remote_series **ret)
{
    if (list->series.count == MAX_SERIES)
        return error_new("%s: the reply has more than %d entries", buffer_string(&remote->name), MAX_SERIES);
    TRY_ALLOC(VECTOR_PUSH(&list->series, (struct remote_series){0}));
    *ret = &list->series.items[list->series.count - 1];
    return NULL;
}

static struct error *read_series(const struct remote *remote, struct cursor message, struct remote_series *series)
{
    for (struct proto_field field; proto_next(&message, &field);) {
        if (field.number == SERIES_LABEL) {
            if (series->labels.pairs.count == MAX_LABELS)
                return not_understood(remote);
            TRY(label_set_put(&series->labels, message_text(field.bytes, PAIR_NAME),
                              message_text(field.bytes, PAIR_VALUE)));
        } else if (field.number == SERIES_POINT) {
            uint64_t end_ms = message_field(field.bytes, POINT_TIME).value;
            struct remote_point point = {end_ms * MILLISECOND_NS, message_double(field.bytes, POINT_VALUE)};
            if (end_ms > UINT64_MAX / MILLISECOND_NS || !isfinite(point.value))
                return not_understood(remote);
            TRY_ALLOC(VECTOR_PUSH(&series->points, point));
        }
    }
    return message.failed ? not_understood(remote) : NULL;
}

static struct error *call_for_series(struct remote *remote, const char *path, const struct buffer *request,
                                     uint32_t number, struct remote_list *list)
{
    CLEANUP(buffer_deinit) struct buffer reply = {0};
    TRY(call(remote, path, request, MAX_LIST_BYTES, &reply));
    struct cursor message = message_of(&reply);
    for (struct proto_field field; message_next(&message, number, &field);) {
        struct remote_series *series = NULL;
        TRY(add_series(remote, list, &series));
        TRY(read_series(remote, field.bytes, series));
    }
    return NULL;
}

struct error *remote_list_sets(struct remote *remote, const struct scope *scope, const char *const *labels,
                               struct remote_list *list)
{
    CLEANUP(buffer_deinit) struct buffer request = {0};
    proto_put_text(&request, SETS_MATCHER, buffer_text(&scope->selector));
    for (; *labels; labels++)
        proto_put_text(&request, SETS_NAME, text_of(*labels));
    put_range(&request, SETS_START, SETS_END, scope->unix_range);
    return call_for_series(remote, QUERIER_PATH("Series"), &request, SETS_REPLY_SET, list);
}

struct error *remote_list_totals(struct remote *remote, const struct scope *scope, const char *type, uint64_t step_ns,
                                 const char *label, struct remote_list *list)
{
    CLEANUP(buffer_deinit) struct buffer request = {0};
    put_selection(&request, scope, type);
    if (label)
        proto_put_text(&request, TOTALS_GROUP_BY, text_of(label));
    message_put_double(&request, TOTALS_STEP, (double)step_ns / (double)SECOND_NS);
    return call_for_series(remote, QUERIER_PATH("SelectSeries"), &request, TOTALS_REPLY_SERIES, list);
}

static struct error *read_pprof(struct buffer *reply, const struct profile_type *type, struct time_range range,
                                const char *name, struct warnings *warnings, struct profile **ret)
{
    /* Pyroscope's period is a constant, from which the number of samples must not be worked out. */
    proto_put_present(reply, PPROF_PERIOD, 0);
    TRY_ALLOC(!reply->failed);
    CLEANUP(profile_destroy_pointer) struct profile *profile = NULL;
    TRY(profile_create(&profile));
    TRY(pprof_decode(buffer_text(reply), name, warnings, profile));
    profile->info.start_unix_ns = range.from_ns; /* where Pyroscope has the end */
    profile->info.duration_ns = range.until_ns - range.from_ns;
    if (profile_type_is_level(type))
        warnings_add(warnings, "%s adds up its profiles, so this is a multiple of what was in use at any time", name);

    /* The copy is for its index, which knows the metric by its new name. */
    if (profile->metrics.count == 1)
        TRY(profile_intern_string(profile, profile_type_metric(type), &profile->metrics.items->name));
    return profile_copy(profile, &(struct profile_part){0}, ret);
}

struct error *remote_merge(struct remote *remote, const struct scope *scope, const char *type,
                           struct warnings *warnings, struct profile **ret)
{
    struct profile_type parts;
    TRY(profile_type_parse(text_of(type), &parts));
    CLEANUP(buffer_deinit) struct buffer request = {0};
    CLEANUP(buffer_deinit) struct buffer reply = {0};
    put_selection(&request, scope, type);
    proto_put_number(&request, MERGE_AS_DWELL, true);
    TRY(call(remote, QUERIER_PATH("SelectMergeProfile"), &request, MAX_PROFILE_BYTES, &reply));

    const char *name = buffer_string(&remote->name);
    struct text file = message_text(message_of(&reply), MERGE_AS_DWELL);
    if (!file.length)
        return error_wrap(read_pprof(&reply, &parts, scope->unix_range, name, warnings, ret), "%s", name);
    CLEANUP(profile_destroy_pointer) struct profile *profile = NULL;
    TRY(profile_create(&profile));
    TRY(error_wrap(profile_read(file, name, warnings, profile), "%s", name));
    *ret = TAKE(profile);
    return NULL;
}
