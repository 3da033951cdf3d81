#include "service/server/failure.h"
#include "service/server/ingest.h"
#include "service/server/traffic.h"

static struct delivery delivery_for(const struct route_call *call)
{
    return (struct delivery){{call->request, call->max_body_bytes}, call->now_unix_ns};
}

static struct error *store_delivery(const struct route_call *call, const struct delivery *delivery)
{
    bool is_repeat;
    TRY(delivery_store(delivery, call->store, &is_repeat));
    if (delivery->series.count)
        ++*(is_repeat ? &call->traffic->repeated_pushes : &call->traffic->stored_pushes);
    return NULL;
}

static struct error *answer_ingest(const struct route_call *call, struct route_reply *reply)
{
    (void)reply;
    struct ingest_request request = {
        .name = http_request_parameter(call->request, "name"),
        .from = http_request_parameter(call->request, "from"),
        .until = http_request_parameter(call->request, "until"),
        .format = http_request_parameter(call->request, "format"),
        .sample_rate = http_request_parameter(call->request, "sampleRate"),
        .spy_name = http_request_parameter(call->request, "spyName"),
        .units = http_request_parameter(call->request, "units"),
        .content_type = http_request_header(call->request, "Content-Type"),
    };
    CLEANUP(delivery_deinit) struct delivery delivery = delivery_for(call);
    TRY(ingest_form(&delivery, &request, call->body));
    return store_delivery(call, &delivery);
}

static struct error *answer_push(const struct route_call *call, struct route_reply *reply)
{
    CLEANUP(delivery_deinit) struct delivery delivery = delivery_for(call);
    TRY(ingest_push(&delivery, call->body, call->is_json));
    if (call->is_json)
        buffer_printf(&reply->body, "{}");
    return store_delivery(call, &delivery);
}

static struct error *answer_otlp(const struct route_call *call, struct route_reply *reply)
{
    CLEANUP(delivery_deinit) struct delivery delivery = delivery_for(call);
    TRY(ingest_otlp(&delivery, call->body));
    reply->content_type = OTLP_CONTENT_TYPE;
    return store_delivery(call, &delivery);
}

const struct route ingest_routes[] = {
    {"POST", "/ingest", ACCESS_WRITE, DIALECT_PLAIN, answer_ingest},
    {"POST", "/pyroscope/ingest", ACCESS_WRITE, DIALECT_PLAIN, answer_ingest},
    {"POST", "/push.v1.PusherService/Push", ACCESS_WRITE, DIALECT_CONNECT, answer_push},
    {"POST", "/v1development/profiles", ACCESS_WRITE, DIALECT_OTLP, answer_otlp},
    {0},
};
