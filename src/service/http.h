/* A small HTTP server on a thread of its own, over libmicrohttpd, which is loaded on first use. */
#pragma once

#include <netinet/in.h>

#include "base/error.h"
#include "base/text.h"

/* Valid while the handler runs. */
struct http_request {
    const char *method;
    const char *path; /* decoded, without its query */
    const char *host; /* the header, or NULL */
    struct sockaddr_in peer;
};

/* These give NULL for one that is not there. A parameter is from the query, and decoded. */
const char *http_request_header(const struct http_request *request, const char *name);
const char *http_request_parameter(const struct http_request *request, const char *name);

struct http_header {
    const char *name, *value;
};

/* Whatever it points to must outlive the server, but for a body that is to be copied. */
struct http_response {
    unsigned status;
    const char *content_type;
    struct text body;
    const char *location; /* or NULL */
    bool copy_body;
};

struct http_settings {
    uint16_t port;                     /* on 127.0.0.1; 0 for any that is free */
    const struct http_header *headers; /* for every response; a NULL name ends them */

    /* Called on the server's thread, one request at a time, before any body has been read. Bodies are never read. */
    struct http_response (*handle)(void *context, const struct http_request *request);
    void *context;
};

struct http_server;

MUST_CHECK struct error *http_server_create(const struct http_settings *settings, struct http_server **ret);

/* Closes every connection, and waits for the thread. */
void http_server_destroy(struct http_server *server);
DEFINE_CLEANUP(struct http_server, http_server_destroy)

uint16_t http_server_port(const struct http_server *server);
