/* /ready and /metrics. */
#include "base/clock.h"
#include "service/exposition.h"
#include "service/server/traffic.h"

/* The server listens only once its store is open. */
static struct error *answer_ready(const struct route_call *call, struct route_reply *reply)
{
    (void)call;
    reply->content_type = HTTP_PLAIN_TEXT;
    buffer_printf(&reply->body, "ready\n");
    return NULL;
}

static void expose_load(struct buffer *page, struct http_load load)
{
    exposition_add_single(page, "dwell_server_connections", EXPOSED_GAUGE, "Open connections.",
                          (double)load.connections);
    exposition_add_single(page, "dwell_server_request_memory_bytes", EXPOSED_GAUGE,
                          "Memory that is set aside for the requests in flight.", (double)load.memory_bytes);
    exposition_add_single(page, "dwell_server_slow_clients_total", EXPOSED_COUNTER,
                          "Clients that were cut off within a request or a response.", (double)load.slow_clients);
}

static void expose_store(struct buffer *page, struct store_state state)
{
    exposition_add_single(page, "dwell_store_disk_bytes", EXPOSED_GAUGE, "The size of the data folder.",
                          (double)state.disk_bytes);
    exposition_add_single(page, "dwell_store_series", EXPOSED_GAUGE, "Series.", (double)state.series);
    exposition_add_single(page, "dwell_store_stacks", EXPOSED_GAUGE,
                          "Stacks, and their callers, in the dictionary in use.", (double)state.stacks);
    exposition_add_single(page, "dwell_store_oldest_timestamp_seconds", EXPOSED_GAUGE,
                          "The time of the oldest data, or 0.", (double)state.oldest_unix_ns / SECOND_NS);
    exposition_add_single(page, "dwell_store_newest_timestamp_seconds", EXPOSED_GAUGE,
                          "The time of the newest data, or 0.", (double)state.newest_unix_ns / SECOND_NS);
    exposition_add_single(page, "dwell_store_evicted_bytes_total", EXPOSED_COUNTER,
                          "Data that was dropped early, to keep within the limit of the disk.",
                          (double)state.evicted_bytes);
    exposition_add_single(page, "dwell_store_upkeep_failures_total", EXPOSED_COUNTER,
                          "Times that rolling up or dropping old data failed.", (double)state.upkeep_failures);
}

static struct error *answer_metrics(const struct route_call *call, struct route_reply *reply)
{
    reply->content_type = EXPOSITION_CONTENT_TYPE;
    exposition_declare(&reply->body, "dwell_build_info", EXPOSED_GAUGE, "Always 1.");
    exposition_add(&reply->body, "dwell_build_info", (const char *[]){"version", DWELL_VERSION, NULL}, 1);
    traffic_expose(call->traffic, &reply->body);
    expose_load(&reply->body, http_request_load(call->request));
    expose_store(&reply->body, store_state(call->store));
    exposition_add_process(&reply->body);
    return NULL;
}

const struct route health_routes[] = {
    {"GET", "/ready", ACCESS_OPEN, DIALECT_PLAIN, answer_ready},
    {"GET", "/metrics", ACCESS_READ, DIALECT_PLAIN, answer_metrics, .is_light = true},
    {0},
};
