#include "service/server/server.h"

#include <inttypes.h>
#include <semaphore.h>
#include <strings.h>

#include "base/clock.h"
#include "service/refusal.h"
#include "service/server/compression.h"
#include "service/server/failure.h"
#include "service/server/multipart.h"
#include "service/server/page.h"
#include "service/server/traffic.h"

#define CONNECT_JSON "application/json"
#define CONNECT_PROTO "application/proto"
#define REPORT_INTERVAL_NS SECOND_NS

enum {
    MAX_RUNNING_QUERIES = 8,
    MIN_COMPRESSED_BYTES = 4 * KIB,
};

struct server {
    struct server_settings settings;
    struct store *store;
    struct http_server *http;
    struct http_header headers[7];
    sem_t query_turns;
    struct traffic traffic;
    atomic_uint_least64_t next_report_ns, unreported;
};

static bool has_content_type(const struct http_request *request, const char *type)
{
    return media_type_is(http_request_header(request, "Content-Type"), type);
}

static bool has_encoding(const struct http_request *request, const char *wanted)
{
    return strcasecmp(http_request_header(request, "Content-Encoding") ?: "identity", wanted) == 0;
}

/* A method that there is not, such as a newer Grafana may call, is refused in Connect's words too. */
static enum route_dialect dialect_of(const struct http_request *request, const struct route *route)
{
    return route ? route->dialect : strstr(request->path, "Service/") ? DIALECT_CONNECT : DIALECT_PLAIN;
}

/* All that the headers alone can tell. */
static struct verdict judge(const struct server *server, const struct http_request *request, const struct route *route)
{
    if (!route && dialect_of(request, route) == DIALECT_CONNECT)
        return (struct verdict){501, "dwell does not have this method"};
    if (!route)
        return (struct verdict){404, "there is nothing at this path"};
    if (!route_takes(route, request->method))
        return (struct verdict){405, route_takes(route, "GET") ? "this path is for GET" : "this path is for POST"};
    struct verdict verdict = guard_judge(&server->settings.guard, request, route->access);
    if (verdict.status)
        return verdict;
    if (route->dialect == DIALECT_CONNECT && !has_content_type(request, CONNECT_JSON) &&
        !has_content_type(request, CONNECT_PROTO))
        return (struct verdict){415, "the Content-Type must be " CONNECT_PROTO " or " CONNECT_JSON};
    if (route->dialect == DIALECT_OTLP && !has_content_type(request, OTLP_CONTENT_TYPE))
        return (struct verdict){415, "the Content-Type must be " OTLP_CONTENT_TYPE};
    if (!has_encoding(request, "identity") && !has_encoding(request, "gzip"))
        return (struct verdict){415, "the only Content-Encoding that dwell takes is gzip"};
    return verdict;
}

static bool wants_body(void *context, const struct http_request *request)
{
    const struct route *route = route_find(request->method, request->path);
    return !judge(context, request, route).status && route_takes(route, "POST");
}

/* Each query has its result in memory, so only a few run at a time. */
static struct error *answer_in_turn(struct server *server, const struct route *route, const struct route_call *call,
                                    struct route_reply *reply)
{
    struct timespec deadline = {(time_t)(call->deadline_ns / SECOND_NS), (long)(call->deadline_ns % SECOND_NS)};
    if (TEMP_FAILURE_RETRY(sem_clockwait(&server->query_turns, CLOCK_MONOTONIC, &deadline)) != 0)
        return REFUSE(REFUSAL_TOO_SLOW, "the query ran out of time while it waited for %d others", MAX_RUNNING_QUERIES);
    struct error *error = route->answer(call, reply);
    sem_post(&server->query_turns);
    return error;
}

static struct error *answer(struct server *server, const struct http_request *request, const struct route *route,
                            struct route_reply *reply)
{
    if (request->refusal)
        return refusal_from(request->refusal->code, error_new("%s", request->refusal->message));
    struct route_call call = {
        .request = request,
        .body = request->body,
        .is_json = has_content_type(request, CONNECT_JSON),
        .now_unix_ns = clock_now_ns(CLOCK_REALTIME),
        .deadline_ns = clock_now_ns(CLOCK_MONOTONIC) + server->settings.query_ns,
        .store = server->store,
        .detail = route->detail,
        .max_body_bytes = server->settings.limits.body_bytes,
        .traffic = &server->traffic,
    };
    struct allowance allowance = {request, call.max_body_bytes};
    CLEANUP(expansion_deinit) struct expansion expansion = {0};
    if (has_encoding(request, "gzip"))
        TRY(compression_expand(&allowance, &call.body, &expansion));

    if (route->dialect == DIALECT_CONNECT)
        reply->content_type = call.is_json ? CONNECT_JSON : CONNECT_PROTO;
    bool is_query = route->access == ACCESS_READ && !route->is_light;
    TRY(is_query ? answer_in_turn(server, route, &call, reply) : route->answer(&call, reply));
    TRY_ALLOC(!reply->body.failed);
    return NULL;
}

/* Most SDKs say nothing when a push is refused, so this is where an operator learns why. */
static void report(struct server *server, const char *path, unsigned status, const char *cause)
{
    uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC), next_ns = server->next_report_ns;
    if (now_ns < next_ns ||
        !atomic_compare_exchange_strong(&server->next_report_ns, &next_ns, now_ns + REPORT_INTERVAL_NS)) {
        server->unreported++;
        return;
    }
    CLEANUP(buffer_deinit) struct buffer line = {0};
    buffer_printf(&line, "%s: %u: %s", path, status, cause);
    uint64_t others = atomic_exchange(&server->unreported, 0);
    if (others)
        buffer_printf(&line, " (and %" PRIu64 " more since the last line)", others);
    server->settings.report(buffer_string(&line));
}

static bool accepts_gzip(const struct http_request *request)
{
    const char *gzip = strstr(http_request_header(request, "Accept-Encoding") ?: "", "gzip");
    return gzip && (!gzip[strlen("gzip")] || gzip[strlen("gzip")] == ',');
}

/* Takes over the reply's body. */
static struct http_response response_of(const struct http_request *request, const struct route *route,
                                        struct route_reply *reply)
{
    struct http_response response = {reply->status, reply->content_type};
    if (reply->status == 401)
        response.header = (struct http_header){"WWW-Authenticate", "Basic realm=\"dwell\", charset=\"UTF-8\""};
    else if (reply->status == 405 && route)
        response.header = (struct http_header){"Allow", route_takes(route, "GET") ? "GET, HEAD" : "POST"};
    else if (reply->status == 429 || reply->status == 503)
        response.header = (struct http_header){"Retry-After", "1"};
    else if (reply->body.length >= MIN_COMPRESSED_BYTES && !is_gzip(buffer_text(&reply->body)) &&
             accepts_gzip(request) && compression_shrink(&reply->body))
        response.header = (struct http_header){"Content-Encoding", "gzip"};
    response.body = (struct text){reply->body.bytes, reply->body.length};
    response.free_body = true;
    return response;
}

static struct http_response handle(void *context, const struct http_request *request)
{
    struct server *server = context;
    uint64_t start_ns = clock_now_ns(CLOCK_MONOTONIC);
    const struct route *route = route_find(request->method, request->path);
    enum route_dialect dialect = dialect_of(request, route);
    struct route_reply reply = {200};

    struct verdict verdict = judge(server, request, route);
    CLEANUP(error_free_pointer) struct error *error = verdict.status ? NULL : answer(server, request, route, &reply);
    if (error)
        verdict = (struct verdict){failure_status(error, dialect), error->message};
    if (verdict.status)
        failure_word(&reply, dialect, verdict.status, verdict.cause);
    if (verdict.status && route && (route->access == ACCESS_WRITE || verdict.status >= 500))
        report(server, route->path, verdict.status, verdict.cause);

    traffic_add(&server->traffic, (struct traffic_row){.route = route ? route->path : "other",
                                                       .status = reply.status,
                                                       .requests = 1,
                                                       .body_bytes = request->body.length,
                                                       .busy_ns = clock_now_ns(CLOCK_MONOTONIC) - start_ns});
    return response_of(request, route, &reply);
}

struct error *server_create(const struct server_settings *settings, struct server **ret)
{
    CLEANUP(server_destroy_pointer) struct server *server = malloc(sizeof(*server));
    TRY_ALLOC(server);
    *server = (struct server){
        .settings = *settings,
        .headers = {{"Content-Security-Policy", server_policy},
                    {"X-Frame-Options", "DENY"},
                    {"X-Content-Type-Options", "nosniff"},
                    {"Cross-Origin-Resource-Policy", "same-origin"},
                    {"Referrer-Policy", "no-referrer"},
                    {"Cache-Control", "no-store"}},
    };
    sem_init(&server->query_turns, 0, MAX_RUNNING_QUERIES);
    TRY(store_open(&settings->store, &server->store));
    struct http_settings http = {.address = settings->address,
                                 .headers = server->headers,
                                 .tls_certificate = settings->tls_certificate,
                                 .tls_key = settings->tls_key,
                                 .limits = settings->limits,
                                 .is_concurrent = true,
                                 .wants_body = wants_body,
                                 .handle = handle,
                                 .context = server};
    TRY(http_server_create(&http, &server->http));
    *ret = TAKE(server);
    return NULL;
}

void server_destroy(struct server *server)
{
    if (server->http)
        http_server_destroy(server->http);
    if (server->store)
        store_close(server->store);
    traffic_deinit(&server->traffic);
    sem_destroy(&server->query_turns);
    free(server);
}

const union listen_address *server_address(const struct server *server)
{
    return http_server_address(server->http);
}
