/* `dwell serve`: a store behind Pyroscope's HTTP interface. docs/server.md describes it. */
#pragma once

#include "service/server/guard.h"

/* Whatever it points to must outlive the server. */
struct server_settings {
    union listen_address address;
    const char *tls_certificate, *tls_key; /* in PEM; or NULL */
    struct guard guard;
    struct store_settings store;
    struct http_limits limits;
    uint64_t query_ns;

    /* Hears of requests that failed, at most once a second, on any thread. The line may quote outside bytes. */
    void (*report)(const char *line);
};

struct server;

/* Opens the store, and answers on threads of its own from then on. */
MUST_CHECK struct error *server_create(const struct server_settings *settings, struct server **ret);
void server_destroy(struct server *server);
DEFINE_CLEANUP(struct server, server_destroy)

/* With the port that it got. */
const union listen_address *server_address(const struct server *server);
