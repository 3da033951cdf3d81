#include "service/server/failure.h"

#include "base/escape.h"
#include "base/protobuf.h"
#include "render/json.h"
#include "service/refusal.h"

/* google.rpc.Status */
enum {
    RPC_CODE = 1,
    RPC_MESSAGE
};

/* Connect's clients go by the code, and try "resource_exhausted" again, so what is too large must not have that. */
static const struct code {
    unsigned status, rpc;
    const char *connect;
} codes[] = {
    {401, 16, "unauthenticated"},   {403, 7, "permission_denied"}, {404, 12, "unimplemented"},
    {429, 8, "resource_exhausted"}, {500, 13, "internal"},         {501, 12, "unimplemented"},
    {503, 14, "unavailable"},       {504, 4, "deadline_exceeded"}, {0, 3, "invalid_argument"},
};

unsigned failure_status(const struct error *error, enum route_dialect dialect)
{
    switch (error->code) {
    case REFUSAL_INVALID:
        return 400;
    case REFUSAL_UNREADABLE:
        return dialect == DIALECT_PLAIN ? 422 : 400;
    case REFUSAL_TOO_LARGE:
        return 413;
    case REFUSAL_TOO_MANY:
        return 429;
    case REFUSAL_UNIMPLEMENTED:
        return 501;
    case REFUSAL_NO_ROOM:
    case ENOMEM:
        return 503;
    case REFUSAL_TOO_SLOW:
        return 504;
    default:
        return dialect == DIALECT_OTLP ? 503 : 500; /* OTLP's clients give up after a 500 */
    }
}

void failure_word(struct route_reply *reply, enum route_dialect dialect, unsigned status, const char *cause)
{
    const struct code *code = codes;
    while (code->status && code->status != status)
        code++;
    CLEANUP(buffer_deinit) struct buffer shown = {0};
    escape_terminal(&shown, text_of(cause));
    buffer_deinit(&reply->body);
    *reply = (struct route_reply){status};
    if (dialect == DIALECT_CONNECT) {
        reply->content_type = "application/json";
        struct json json = {.buffer = &reply->body};
        json_open_object(&json, NULL);
        json_string(&json, "code", code->connect);
        json_text(&json, "message", buffer_text(&shown));
        json_close_object(&json);
    } else if (dialect == DIALECT_OTLP) {
        reply->content_type = OTLP_CONTENT_TYPE;
        proto_put_number(&reply->body, RPC_CODE, code->rpc);
        proto_put_text(&reply->body, RPC_MESSAGE, buffer_text(&shown));
    } else {
        reply->content_type = HTTP_PLAIN_TEXT;
        buffer_printf(&reply->body, "%s\n", buffer_string(&shown));
    }
}
