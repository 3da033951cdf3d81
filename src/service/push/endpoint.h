/* A server that is pushed to or queried, and how to reach it. */
#pragma once

#include "service/label_set.h"

enum endpoint_protocol {
    PROTOCOL_CONNECT, /* Pyroscope's PusherService */
    PROTOCOL_OTLP,
};

/* A secret is given as it is, or as a file that is read again for each request. Either or both may be NULL. */
struct secret {
    char *text, *path;
};

struct endpoint_tls {
    struct secret authority, certificate, key; /* in PEM */
    char *server_name;
    bool skips_verification;
    unsigned least_version; /* 10 to 13 for TLS 1.0 to 1.3; or 0 */
};

/* Owns its strings, which are NULL where they are not set. */
struct endpoint {
    char *name;
    char *url; /* without the route */
    enum endpoint_protocol protocol;
    struct label_set headers;

    char *username; /* with it, the credentials are a password; without, they follow `scheme` */
    char *scheme;   /* NULL for "Bearer" */
    struct secret credentials;
    struct endpoint_tls tls;

    char *proxy_url, *no_proxy;
    bool proxy_from_environment, follows_redirects, uses_http2;

    uint64_t timeout_ns, least_backoff_ns, most_backoff_ns;
    bool retries_429;
};

/* With Alloy's defaults, and no URL. */
void endpoint_init(struct endpoint *endpoint);
void endpoint_deinit(struct endpoint *endpoint);

/* `into` must be deinitialised even on failure. */
MUST_CHECK struct error *endpoint_copy(struct endpoint *into, const struct endpoint *from);

bool endpoint_equal(const struct endpoint *a, const struct endpoint *b);

/* Whether it could be used: an http or https URL, headers that are headers, files that can be read. */
MUST_CHECK struct error *endpoint_check(const struct endpoint *endpoint);

/* Appends its URL without anything that may be secret, for messages and labels. */
void endpoint_describe(struct buffer *buffer, const struct endpoint *endpoint);

/* Replaces the buffer's contents with the secret: from a file, less blank space around it. Empty if it is not set. */
MUST_CHECK struct error *secret_read(const struct secret *secret, struct buffer *value);

/* Likewise for the endpoint's credentials, which must be fit for a header. */
MUST_CHECK struct error *endpoint_read_credentials(const struct endpoint *endpoint, struct buffer *value);

static inline bool secret_is_set(const struct secret *secret)
{
    return secret->text || secret->path;
}
