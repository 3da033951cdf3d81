/* Calls to the querier of a dwell or Pyroscope server. Its replies are untrusted. Errors name the server. */
#pragma once

#include "base/warnings.h"
#include "profile/profile.h"
#include "service/push/client.h"
#include "service/query/scope.h"

/* A zeroed one may be given to remote_deinit(). */
struct remote {
    struct client *client;
    struct buffer name; /* its URL, without secrets */
    bool has_credentials;
};

/* Adds an Accept header to the endpoint, which must outlive the remote. */
MUST_CHECK struct error *remote_init(struct remote *remote, struct endpoint *endpoint);
void remote_deinit(struct remote *remote);

struct remote_point {
    uint64_t end_unix_ns; /* of its step */
    double value;
};

struct remote_series {
    struct label_set labels;
    VECTOR(struct remote_point) points;
};

struct remote_list {
    VECTOR(struct remote_series) series;
};

void remote_list_deinit(struct remote_list *list);

/* Adds the distinct combinations of these labels, up to a NULL; or, if there are none, of all labels. */
MUST_CHECK struct error *remote_list_sets(struct remote *remote, const struct scope *scope, const char *const *labels,
                                          struct remote_list *list);

/* Adds a type's totals, in its own unit: one series, or one for each value of `label` unless that is NULL. */
MUST_CHECK struct error *remote_list_totals(struct remote *remote, const struct scope *scope, const char *type,
                                            uint64_t step_ns, const char *label, struct remote_list *list);

/* The merged profile of one type, with one metric. */
MUST_CHECK struct error *remote_merge(struct remote *remote, const struct scope *scope, const char *type,
                                      struct warnings *warnings, struct profile **ret);
