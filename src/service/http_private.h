/* What http.c, which has the server and its connections, shares with http_exchange.c, which has one request. */
#pragma once

#include <microhttpd.h>
#include <stdatomic.h>

#include "base/library.h"
#include "service/http.h"
#include "service/http_watch.h"

struct http_server {
    struct http_settings settings;
    struct MHD_Daemon *daemon;
    struct http_watch *watch; /* NULL without a limit on clients' time */
    atomic_size_t connections, memory_bytes;

    void *library;
    LIBRARY_FUNCTION(MHD_start_daemon);
    LIBRARY_FUNCTION(MHD_stop_daemon);
    LIBRARY_FUNCTION(MHD_lookup_connection_value);
    LIBRARY_FUNCTION(MHD_get_connection_info);
    LIBRARY_FUNCTION(MHD_create_response_from_buffer);
    LIBRARY_FUNCTION(MHD_add_response_header);
    LIBRARY_FUNCTION(MHD_queue_response);
    LIBRARY_FUNCTION(MHD_destroy_response);
};

struct http_client {
    struct watched_client *watched; /* NULL if the server has no watch */
    bool is_one_too_many;
    struct http_exchange *exchange; /* owned; NULL between requests */
};

/* The library's callbacks for a request, in order. Their context is the server. */
void *http_exchange_begin(void *context, const char *target, struct MHD_Connection *connection);
enum MHD_Result http_exchange_continue(void *context, struct MHD_Connection *connection, const char *path,
                                       const char *method, const char *version, const char *piece, size_t *piece_bytes,
                                       void **state);
void http_exchange_end(void *context, struct MHD_Connection *connection, void **state,
                       enum MHD_RequestTerminationCode reason);

/* For one that the library has not ended, as when it refuses a request itself. Accepts NULL. */
void http_exchange_destroy(struct http_exchange *exchange);
