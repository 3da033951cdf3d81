/* What the server has been asked, counted for /metrics. Any thread may add to it. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "service/server/route.h"

/* There are only so many routes and statuses, and so only so many of these. */
struct traffic_row {
    const char *route;
    unsigned status;
    uint64_t requests, body_bytes, busy_ns;
};

/* Zeroed at first. */
struct traffic {
    pthread_mutex_t lock;
    VECTOR(struct traffic_row) rows;
    atomic_uint_least64_t stored_pushes, repeated_pushes;
};

void traffic_deinit(struct traffic *traffic);

/* `row.route` must outlive the traffic. */
void traffic_add(struct traffic *traffic, struct traffic_row row);

void traffic_expose(struct traffic *traffic, struct buffer *page);
