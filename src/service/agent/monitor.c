#include "service/agent/monitor.h"

#include "base/clock.h"
#include "base/escape.h"
#include "service/exposition.h"

#define CLIENT_PATIENCE_NS (30 * SECOND_NS)

static struct http_response plain(unsigned status, const char *text)
{
    return (struct http_response){.status = status, .content_type = HTTP_PLAIN_TEXT, .body = text_of(text)};
}

/* Takes over the buffer. */
static struct http_response of_buffer(unsigned status, const char *content_type, struct buffer *body)
{
    if (!body->failed)
        return (struct http_response){
            .status = status, .content_type = content_type, .body = {body->bytes, body->length}, .free_body = true};
    buffer_deinit(body);
    return plain(503, "out of memory\n");
}

static struct http_response answer_metrics(struct agent *agent)
{
    struct buffer page = {0};
    agent_expose(agent, &page);
    return of_buffer(200, EXPOSITION_CONTENT_TYPE, &page);
}

static struct http_response answer_ready(struct agent *agent)
{
    return agent_is_ready(agent) ? plain(200, "ready\n") : plain(503, "not recording\n");
}

static struct http_response answer_reload(struct agent *agent)
{
    CLEANUP(error_free_pointer) struct error *error = agent_ask_reload(agent);
    if (!error)
        return plain(200, "reloaded\n");
    struct buffer message = {0};
    escape_terminal(&message, text_of(error->message));
    buffer_printf(&message, "\n");
    return of_buffer(400, HTTP_PLAIN_TEXT, &message);
}

static struct http_response handle(void *context, const struct http_request *request)
{
    static const struct {
        const char *path, *method;
        struct http_response (*answer)(struct agent *agent);
    } routes[] = {
        {"/metrics", "GET", answer_metrics},
        {"/-/ready", "GET", answer_ready},
        {"/-/healthy", "GET", answer_ready},
        {"/-/reload", "POST", answer_reload},
    };
    if (http_request_header(request, "Origin"))
        return plain(403, "this server is not for the scripts and forms of web pages\n");
    const char *method = strcmp(request->method, "HEAD") == 0 ? "GET" : request->method;
    for (size_t i = 0; i < ARRAY_SIZE(routes); i++) {
        if (strcmp(request->path, routes[i].path) != 0)
            continue;
        if (strcmp(method, routes[i].method) == 0)
            return routes[i].answer(context);
        struct http_response refusal = plain(405, "method not allowed\n");
        refusal.header = (struct http_header){"Allow", routes[i].method};
        return refusal;
    }
    return plain(404, "dwell's agent has /metrics, /-/ready, /-/healthy and POST /-/reload\n");
}

struct error *monitor_create(struct agent *agent, const union listen_address *address, struct http_server **ret)
{
    static const struct http_header headers[] = {{"X-Content-Type-Options", "nosniff"}, {0}};
    struct http_settings settings = {.address = *address,
                                     .headers = headers,
                                     .limits.client_ns = CLIENT_PATIENCE_NS,
                                     .handle = handle,
                                     .context = agent};
    return http_server_create(&settings, ret);
}
