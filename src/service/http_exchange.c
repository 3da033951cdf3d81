/* One request: its body, its share of the server's memory, and its response. */
#include "base/buffer.h"
#include "service/http_private.h"
#include "service/refusal.h"

/* A client that is still sending when the socket closes sees a reset in place of the response. */
#define MAX_DROPPED_BYTES (256 * MIB)

struct http_exchange {
    struct http_request request; /* first, so that it leads here */
    struct http_server *server;
    struct http_client *client;
    struct MHD_Connection *connection;
    struct buffer body;
    bool keeps_body;
    size_t reserved_bytes;
    struct error *refusal;
};

static struct http_exchange *exchange_of(const struct http_request *request)
{
    return (struct http_exchange *)request;
}

const char *http_request_header(const struct http_request *request, const char *name)
{
    const struct http_exchange *exchange = exchange_of(request);
    return exchange->server->MHD_lookup_connection_value(exchange->connection, MHD_HEADER_KIND, name);
}

const char *http_request_parameter(const struct http_request *request, const char *name)
{
    const struct http_exchange *exchange = exchange_of(request);
    return exchange->server->MHD_lookup_connection_value(exchange->connection, MHD_GET_ARGUMENT_KIND, name);
}

struct error *http_request_reserve(const struct http_request *request, size_t bytes)
{
    struct http_exchange *exchange = exchange_of(request);
    struct http_server *server = exchange->server;
    size_t limit = server->settings.limits.memory_bytes, used = server->memory_bytes;
    if (bytes > limit || exchange->reserved_bytes > limit - bytes)
        return REFUSE(REFUSAL_TOO_LARGE, "the request may need more than the limit of %zu bytes of memory", limit);
    do {
        if (used > limit - bytes)
            return REFUSE(REFUSAL_TOO_MANY, "the requests in flight have reached the limit of %zu bytes of memory",
                          limit);
    } while (!atomic_compare_exchange_weak(&server->memory_bytes, &used, used + bytes));
    exchange->reserved_bytes += bytes;
    return NULL;
}

void http_request_release(const struct http_request *request, size_t bytes)
{
    struct http_exchange *exchange = exchange_of(request);
    exchange->reserved_bytes -= bytes;
    exchange->server->memory_bytes -= bytes;
}

struct http_load http_request_load(const struct http_request *request)
{
    struct http_server *server = exchange_of(request)->server;
    return (struct http_load){server->connections, server->memory_bytes,
                              server->watch ? http_watch_slow_clients(server->watch) : 0};
}

/* False if the client has been cut off. */
static bool enter(const struct http_exchange *exchange, enum client_phase phase)
{
    return !exchange->client->watched || http_watch_enter(exchange->server->watch, exchange->client->watched, phase);
}

static void drop_body(struct http_exchange *exchange)
{
    exchange->keeps_body = false;
    buffer_deinit(&exchange->body);
    http_request_release(&exchange->request, exchange->reserved_bytes);
}

void *http_exchange_begin(void *context, const char *target, struct MHD_Connection *connection)
{
    struct http_server *server = context;
    struct http_client *client =
        server->MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    struct http_exchange *exchange = client ? malloc(sizeof(*exchange)) : NULL;
    if (!exchange)
        return NULL;
    http_exchange_destroy(client->exchange);
    *exchange = (struct http_exchange){.server = server, .client = client, .connection = connection};
    client->exchange = exchange;
    enter(exchange, PHASE_SENDING);
    if (client->is_one_too_many)
        exchange->refusal = REFUSE(REFUSAL_TOO_MANY, "the server has reached its limit of %zu connections",
                                   server->settings.limits.connections);
    else if (target && strstr(target, "%00")) /* it would cut a parameter short */
        exchange->refusal = REFUSE(REFUSAL_INVALID, "the address holds a NUL");
    return exchange;
}

void http_exchange_destroy(struct http_exchange *exchange)
{
    if (!exchange)
        return;
    drop_body(exchange);
    error_free(exchange->refusal);
    exchange->client->exchange = NULL;
    free(exchange);
}

void http_exchange_end(void *context, struct MHD_Connection *connection, void **state,
                       enum MHD_RequestTerminationCode reason)
{
    (void)context, (void)connection, (void)reason;
    if (*state)
        enter(*state, PHASE_IDLE);
    http_exchange_destroy(TAKE(*state));
}

static struct error *check_size(const struct http_exchange *exchange, uint64_t bytes)
{
    size_t limit = exchange->server->settings.limits.body_bytes;
    return bytes <= limit ? NULL : REFUSE(REFUSAL_TOO_LARGE, "the body is above the limit of %zu bytes", limit);
}

/* Decides what becomes of the body. False if the response is not to wait for its end. */
static bool await_body(struct http_exchange *exchange)
{
    const struct http_settings *settings = &exchange->server->settings;
    if (!settings->wants_body)
        return false;
    const char *length = http_request_header(&exchange->request, "Content-Length");
    uint64_t declared_bytes = length ? strtoull(length, NULL, 10) : 0;
    if (!exchange->refusal)
        exchange->refusal = check_size(exchange, declared_bytes);
    exchange->keeps_body = !exchange->refusal && settings->wants_body(settings->context, &exchange->request);
    return exchange->keeps_body ||
           (declared_bytes <= MAX_DROPPED_BYTES && !http_request_header(&exchange->request, "Expect"));
}

/* Memory is counted as it arrives, so that a promise of a large body costs the others nothing. */
static struct error *keep_piece(struct http_exchange *exchange, const char *piece, size_t bytes)
{
    TRY(check_size(exchange, exchange->body.length + bytes));
    TRY(http_request_reserve(&exchange->request, bytes));
    buffer_append(&exchange->body, piece, bytes);
    TRY_ALLOC(!exchange->body.failed);
    return NULL;
}

static bool add_headers(const struct http_server *server, struct MHD_Response *response,
                        const struct http_response *answer, bool closes)
{
    bool whole =
        !answer->content_type || server->MHD_add_response_header(response, "Content-Type", answer->content_type);
    if (answer->header.name)
        whole = whole && server->MHD_add_response_header(response, answer->header.name, answer->header.value);
    if (closes)
        whole = whole && server->MHD_add_response_header(response, "Connection", "close");
    for (const struct http_header *header = server->settings.headers; whole && header && header->name; header++)
        whole = server->MHD_add_response_header(response, header->name, header->value);
    return whole;
}

static bool send_response(struct http_exchange *exchange, const struct http_response *answer)
{
    struct http_server *server = exchange->server;
    struct MHD_Response *response =
        server->MHD_create_response_from_buffer(answer->body.length, (void *)answer->body.bytes,
                                                answer->free_body   ? MHD_RESPMEM_MUST_FREE
                                                : answer->copy_body ? MHD_RESPMEM_MUST_COPY
                                                                    : MHD_RESPMEM_PERSISTENT);
    if (!response && answer->free_body)
        free((void *)answer->body.bytes);
    if (!response)
        return false;
    if (answer->free_body) {
        exchange->reserved_bytes += answer->body.length;
        server->memory_bytes += answer->body.length;
    }
    /* Connections that are merely kept alive must not crowd out those with something to send. */
    size_t limit = server->settings.limits.connections;
    bool closes = exchange->client->is_one_too_many || server->connections > limit - limit / 4;
    bool whole = add_headers(server, response, answer, closes) &&
                 server->MHD_queue_response(exchange->connection, answer->status, response);
    server->MHD_destroy_response(response);
    return whole;
}

static bool respond(struct http_exchange *exchange)
{
    const struct http_settings *settings = &exchange->server->settings;
    if (!enter(exchange, PHASE_WAITING))
        return false;
    exchange->request.body = buffer_text(&exchange->body);
    exchange->request.refusal = settings->wants_body ? exchange->refusal : NULL;
    struct http_response response = settings->handle(settings->context, &exchange->request);
    drop_body(exchange);
    enter(exchange, PHASE_RECEIVING);
    return send_response(exchange, &response);
}

/* Called with the headers, with each piece of the body, and at its end. A response to the first call drops the body. */
enum MHD_Result http_exchange_continue(void *context, struct MHD_Connection *connection, const char *path,
                                       const char *method, const char *version, const char *piece, size_t *piece_bytes,
                                       void **state)
{
    (void)context, (void)connection, (void)version;
    struct http_exchange *exchange = *state;
    if (!exchange)
        return MHD_NO;
    if (!exchange->request.method) {
        exchange->request = (struct http_request){method, path, http_request_header(&exchange->request, "Host")};
        if (await_body(exchange))
            return MHD_YES;
    } else if (*piece_bytes) {
        if (exchange->keeps_body && (exchange->refusal = keep_piece(exchange, piece, *piece_bytes)))
            drop_body(exchange);
        *piece_bytes = 0;
        return MHD_YES;
    }
    return respond(exchange) ? MHD_YES : MHD_NO;
}
