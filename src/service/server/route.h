/* What the server answers. server.c deals with tokens, limits and compression, and words a route's errors. */
#pragma once

#include "service/http.h"
#include "service/store/store.h"

struct traffic;

enum route_access {
    ACCESS_OPEN, /* holds no data */
    ACCESS_READ,
    ACCESS_WRITE,
};

/* How an error is worded, and which status it gets. */
enum route_dialect {
    DIALECT_PLAIN,
    DIALECT_CONNECT,
    DIALECT_OTLP,
};

struct route_call {
    const struct http_request *request;
    struct text body; /* expanded, if it had a Content-Encoding */
    bool is_json;     /* with DIALECT_CONNECT: the request is, and so must the reply be; otherwise protobuf */
    uint64_t now_unix_ns;
    uint64_t deadline_ns; /* for struct store_query */
    struct store *store;
    const void *detail; /* the route's own */
    size_t max_body_bytes;
    struct traffic *traffic;
};

/* Comes with status 200 and, for Connect, the request's content type. */
struct route_reply {
    unsigned status;
    const char *content_type;
    struct buffer body;
};

struct route {
    const char *method; /* "GET", which includes HEAD, or "POST"; NULL ends a table */
    const char *path;
    enum route_access access;
    enum route_dialect dialect;

    /* Called on several threads at once. For the errors, see service/refusal.h. */
    struct error *(*answer)(const struct route_call *call, struct route_reply *reply);
    const void *detail;
    bool is_light; /* though it reads, it need not wait for its turn among the queries */
};

extern const struct route health_routes[], ingest_routes[], querier_routes[], page_routes[];

/* The route for a request; failing that, one for its path with another method; or NULL. */
const struct route *route_find(const char *method, const char *path);
bool route_takes(const struct route *route, const char *method);
