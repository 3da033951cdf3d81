/*
 * Deadlines for the clients of an HTTP server. libmicrohttpd only notices silence, so one byte now and then would hold
 * a connection for ever.
 */
#pragma once

#include "base/error.h"

enum client_phase {
    PHASE_IDLE,      /* until the first line of a request is there */
    PHASE_SENDING,   /* the rest of it */
    PHASE_WAITING,   /* for the handler, and so without a deadline */
    PHASE_RECEIVING, /* the response */
};

struct http_watch;
struct watched_client;

/* Each phase may take `phase_ns`. Without TLS, a client that is cut off while sending is told why. */
MUST_CHECK struct error *http_watch_create(uint64_t phase_ns, bool has_tls, struct http_watch **ret);

/* No client is left by then. */
void http_watch_destroy(struct http_watch *watch);
DEFINE_CLEANUP(struct http_watch, http_watch_destroy)

/* The socket stays open until the client is removed. NULL when memory runs out. */
struct watched_client *http_watch_add(struct http_watch *watch, int fd);
void http_watch_remove(struct http_watch *watch, struct watched_client *client);

/* False if the client has been cut off. */
bool http_watch_enter(struct http_watch *watch, struct watched_client *client, enum client_phase phase);

/* How many were cut off in the middle of a request or a response. */
uint64_t http_watch_slow_clients(struct http_watch *watch);
