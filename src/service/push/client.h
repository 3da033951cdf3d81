/* HTTP requests to one endpoint, over libcurl, which is loaded on first use. One thread at a time. */
#pragma once

#include "service/push/endpoint.h"

struct client;

/* The endpoint must outlive the client. */
MUST_CHECK struct error *client_create(const struct endpoint *endpoint, struct client **ret);
void client_destroy(struct client *client);
DEFINE_CLEANUP(struct client, client_destroy)

struct client_request {
    const char *route; /* appended to the endpoint's URL */
    const char *content_type;
    const char *content_encoding; /* or NULL */
    struct text body;
    size_t reply_limit_bytes; /* once expanded */
};

struct client_reply {
    unsigned status;
    uint64_t retry_after_ns; /* or 0 */
    struct buffer body;      /* the caller's to release */
};

/*
 * A POST. An error means that no whole reply came; any status is a reply. `reply` is overwritten, and has a status if
 * that much came. The error does not name the endpoint (see endpoint_describe()). Its code is ENOTCONN if the request
 * was never sent, ECANCELED if it was interrupted, and EMSGSIZE if the reply is over the limit.
 *
 * A redirect to another server is followed without the endpoint's headers, credentials and certificate.
 */
MUST_CHECK struct error *client_post(struct client *client, const struct client_request *request,
                                     struct client_reply *reply);

/* Ends the request that is under way, and every later one. For any thread. */
void client_interrupt(struct client *client);
