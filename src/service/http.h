/* An HTTP server on threads of its own, over libmicrohttpd, which is loaded on first use. */
#pragma once

#include "base/text.h"
#include "service/listener.h"

#define HTTP_PLAIN_TEXT "text/plain; charset=utf-8"

/* Valid while the handler runs. */
struct http_request {
    const char *method;
    const char *path; /* decoded, without its query */
    const char *host; /* the header, or NULL */
    struct text body; /* if it was wanted */

    /* Why it must be refused, such as a limit that it has passed (service/refusal.h); or NULL. Only with `wants_body`.
     */
    const struct error *refusal;
};

/* These give NULL for one that is not there. A parameter is from the query, and decoded. */
const char *http_request_header(const struct http_request *request, const char *name);
const char *http_request_parameter(const struct http_request *request, const char *name);

/* Counts memory against the server's `memory_bytes` until the response is sent, or it is released. Errors are refusals.
 */
MUST_CHECK struct error *http_request_reserve(const struct http_request *request, size_t bytes);
void http_request_release(const struct http_request *request, size_t bytes);

struct http_header {
    const char *name, *value;
};

/* Whatever it points to must outlive the server, but for a body that is to be copied or freed. */
struct http_response {
    unsigned status;
    const char *content_type; /* or NULL */
    struct text body;
    struct http_header header; /* one more, unless its name is NULL */
    bool copy_body;
    bool free_body; /* it is from malloc(), and now the server's */
};

struct http_limits {
    size_t connections;        /* 0 for a few dozen */
    size_t client_connections; /* from one address, past which they are closed at once; 0 for no limit */
    size_t body_bytes;         /* of one request */
    size_t memory_bytes;       /* of all bodies, responses and reservations together */

    /* For each of: beginning a request, sending the rest of it, and taking the response. With 0, only silence counts.
     */
    uint64_t client_ns;
};

struct http_settings {
    union listen_address address;
    const struct http_header *headers;     /* for every response, up to a NULL name; or NULL */
    const char *tls_certificate, *tls_key; /* in PEM; or NULL */
    struct http_limits limits;
    bool is_concurrent; /* each connection has a thread, and may block; otherwise one request is handled at a time */

    /* Called once the headers are there; a body that it does not want is dropped. If it is NULL, none is ever read. */
    bool (*wants_body)(void *context, const struct http_request *request);

    struct http_response (*handle)(void *context, const struct http_request *request);
    void *context;
};

struct http_server;

MUST_CHECK struct error *http_server_create(const struct http_settings *settings, struct http_server **ret);

/* Closes every connection, and waits for the handlers. */
void http_server_destroy(struct http_server *server);
DEFINE_CLEANUP(struct http_server, http_server_destroy)

/* With the port that it got. */
const union listen_address *http_server_address(const struct http_server *server);

struct http_load {
    size_t connections, memory_bytes;
    uint64_t slow_clients; /* requests that were cut off, in all */
};

/* Of the server that has this request. */
struct http_load http_request_load(const struct http_request *request);
