#include "service/push/verdict.h"

#include <errno.h>

#include "base/escape.h"
#include "base/protobuf.h"
#include "base/valid_text.h"

// clang-format off
enum { EXPORT_PARTIAL_SUCCESS = 1 };
enum { OTLP_REJECTED = 1, OTLP_MESSAGE }; /* google.rpc.Status has its message in the same place */
// clang-format on

enum {
    MAX_QUOTE_BYTES = 400,
    LEAST_SECRET_BYTES = 8, /* a shorter value of a header, such as a tenant, turns up in messages by chance */
};

static struct proto_field find_field(struct cursor message, uint32_t number)
{
    struct proto_field found = {0};
    for (struct proto_field field; proto_next(&message, &field);)
        found = field.number == number ? field : found;
    return message.failed ? (struct proto_field){0} : found;
}

static bool contains(struct text text, struct text part)
{
    return part.length && memmem(text.bytes, text.length, part.bytes, part.length);
}

/* Some servers repeat the request in their complaint. */
static bool may_hold_secret(const struct endpoint *endpoint, struct text text)
{
    CLEANUP(buffer_deinit) struct buffer secret = {0};
    CLEANUP(error_free_pointer) struct error *error = secret_read(&endpoint->credentials, &secret);
    bool holds = error || contains(text, buffer_text(&secret)) || contains(text, text_of("Basic "));
    VECTOR_EACH(header, &endpoint->headers.pairs) {
        const char *last_word = strrchr(header->value, ' ');
        struct text value = text_of(last_word ? last_word + 1 : header->value);
        holds = holds || (value.length >= LEAST_SECRET_BYTES && contains(text, value));
    }
    return holds;
}

static void quote(struct buffer *cause, const struct endpoint *endpoint, struct text message)
{
    while (text_ends_with(message, "\n") || text_ends_with(message, "\r"))
        message.length--;
    if (!message.length || text_starts_with(message, "<") || may_hold_secret(endpoint, message))
        return;
    CLEANUP(buffer_deinit) struct buffer shortened = {0};
    valid_text_append(&shortened, message, MAX_QUOTE_BYTES);
    buffer_printf(cause, ": ");
    escape_terminal(cause, buffer_text(&shortened));
}

static enum verdict judge_success(const struct endpoint *endpoint, struct text body, struct buffer *cause)
{
    if (text_starts_with(body, "<")) { /* which no protocol buffer does */
        buffer_printf(cause, "the reply is a web page, not a receiver's");
        return VERDICT_MISCONFIGURED;
    }
    struct cursor partial = find_field(cursor_of(body.bytes, body.length), EXPORT_PARTIAL_SUCCESS).bytes;
    if (endpoint->protocol != PROTOCOL_OTLP || !find_field(partial, OTLP_REJECTED).value)
        return VERDICT_ACCEPTED;
    struct proto_field message = find_field(partial, OTLP_MESSAGE);
    buffer_printf(cause, "rejected");
    quote(cause, endpoint, proto_text(&message));
    return VERDICT_REFUSED;
}

static enum verdict judge_status(const struct endpoint *endpoint, unsigned status)
{
    switch (status) {
    case 401: /* credentials */
    case 403:
    case 407:
    case 404: /* address or protocol */
    case 405:
    case 415:
    case 501:
        return VERDICT_MISCONFIGURED;
    case 429:
        return endpoint->retries_429 ? VERDICT_RETRY : VERDICT_REFUSED;
    case 502:
    case 503:
    case 504:
        return VERDICT_RETRY;
    default:
        if (status < 400)
            return VERDICT_MISCONFIGURED;
        /* Connect says "aborted" with 409. OTLP forbids any further retry, even for 500. */
        bool may_pass = status == 408 || status == 409 || status >= 500;
        return may_pass && endpoint->protocol == PROTOCOL_CONNECT ? VERDICT_RETRY : VERDICT_REFUSED;
    }
}

enum verdict verdict_of(const struct endpoint *endpoint, const struct error *failure, const struct client_reply *reply,
                        struct buffer *cause)
{
    bool is_success = reply->status / 100 == 2;
    if (failure && !is_success && reply->status < 400) {
        buffer_printf(cause, "%s", failure->message);
        if (failure->code == ENOTCONN || failure->code == ECANCELED)
            return VERDICT_UNREACHABLE;
        return reply->status / 100 == 3 ? VERDICT_MISCONFIGURED : VERDICT_RETRY;
    }
    struct text body = buffer_text(&reply->body);
    if (is_success)
        return judge_success(endpoint, body, cause);
    buffer_printf(cause, "HTTP status %u", reply->status);
    struct proto_field message = find_field(cursor_of(body.bytes, body.length), OTLP_MESSAGE);
    quote(cause, endpoint,
          endpoint->protocol == PROTOCOL_OTLP && message.wire == WIRE_BYTES ? proto_text(&message) : body);
    return judge_status(endpoint, reply->status);
}
