#include "service/server/traffic.h"

#include <stdio.h>

#include "base/clock.h"
#include "service/exposition.h"

void traffic_deinit(struct traffic *traffic)
{
    vector_deinit(&traffic->rows);
}

static struct traffic_row *find_row(struct traffic *traffic, const char *route, unsigned status)
{
    VECTOR_EACH(row, &traffic->rows) {
        if (row->status == status && strcmp(row->route, route) == 0)
            return row;
    }
    bool added = VECTOR_PUSH(&traffic->rows, (struct traffic_row){route, status});
    return added ? &traffic->rows.items[traffic->rows.count - 1] : NULL;
}

void traffic_add(struct traffic *traffic, struct traffic_row row)
{
    pthread_mutex_lock(&traffic->lock);
    struct traffic_row *sum = find_row(traffic, row.route, row.status);
    if (sum) {
        sum->requests += row.requests;
        sum->body_bytes += row.body_bytes;
        sum->busy_ns += row.busy_ns;
    }
    pthread_mutex_unlock(&traffic->lock);
}

void traffic_expose(struct traffic *traffic, struct buffer *page)
{
    static const struct {
        const char *name, *help;
    } metrics[] = {
        {"dwell_server_requests_total", "Requests that were answered."},
        {"dwell_server_request_bytes_total", "The bodies of requests, as they came."},
        {"dwell_server_request_seconds_total", "Time from the end of a request to its response."},
    };
    pthread_mutex_lock(&traffic->lock);
    for (size_t i = 0; i < ARRAY_SIZE(metrics); i++) {
        exposition_declare(page, metrics[i].name, EXPOSED_COUNTER, metrics[i].help);
        VECTOR_EACH(row, &traffic->rows) {
            char status[16];
            snprintf(status, sizeof(status), "%u", row->status);
            double values[] = {(double)row->requests, (double)row->body_bytes, (double)row->busy_ns / SECOND_NS};
            exposition_add(page, metrics[i].name, (const char *[]){"route", row->route, "status", status, NULL},
                           values[i]);
        }
    }
    pthread_mutex_unlock(&traffic->lock);
    exposition_add_single(page, "dwell_server_stored_pushes_total", EXPOSED_COUNTER, "Pushes that were stored.",
                          (double)traffic->stored_pushes);
    exposition_add_single(page, "dwell_server_repeated_pushes_total", EXPOSED_COUNTER,
                          "Pushes that had been stored before.", (double)traffic->repeated_pushes);
}
