#include "service/viewing.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>

#include "render/viewer.h"

enum {
    SECRET_PATH_BYTES = SECRET_DIGITS + 2
};

static struct error *make_secret_path(char path[SECRET_PATH_BYTES + 1])
{
    uint64_t secret[2];
    if (getrandom(secret, sizeof(secret), 0) != sizeof(secret))
        return error_system(errno, "cannot make a random address");
    snprintf(path, SECRET_PATH_BYTES + 1, "/%016" PRIx64 "%016" PRIx64 "/", secret[0], secret[1]);
    return NULL;
}

/* Takes as long wherever a guess goes wrong. */
static bool starts_with_secret(const char *path, const char *secret)
{
    if (strlen(path) < SECRET_PATH_BYTES)
        return false;
    volatile char differences = 0;
    for (size_t i = 0; i < SECRET_PATH_BYTES; i++)
        differences = (char)(differences | (path[i] ^ secret[i]));
    return !differences;
}

static struct http_response refuse(unsigned status, const char *reason)
{
    return (struct http_response){status, HTTP_PLAIN_TEXT, text_of(reason)};
}

static struct http_response redeem_ticket(struct viewing *viewing)
{
    if (viewing->ticket_used)
        return refuse(403, "This address works only once. Open the one that dwell printed.\n");
    viewing->ticket_used = true;
    return (struct http_response){303, HTTP_PLAIN_TEXT, text_of(""), {"Location", viewing->page_path}};
}

/* That a function has no code to show is an answer like any other, for the page to display. */
static struct http_response serve_code(struct code_desk *desk, const char *request)
{
    CLEANUP(error_free_pointer) struct error *error = code_desk_answer(desk, request);
    if (error) {
        buffer_deinit(&desk->answer);
        struct json json = {.buffer = &desk->answer};
        json_open_object(&json, NULL);
        json_shown(&json, "problem", text_of(error->message));
        json_close_object(&json);
    }
    return (struct http_response){200, "application/json", buffer_text(&desk->answer), .copy_body = true};
}

static struct http_response handle(void *context, const struct http_request *request)
{
    struct viewing *viewing = context;
    if (!host_is_loopback(request->host))
        return refuse(403, "dwell answers only as 127.0.0.1 or localhost.\n");
    if (strcmp(request->method, "GET") != 0 && strcmp(request->method, "HEAD") != 0)
        return refuse(405, "dwell answers only GET and HEAD.\n");
    if (starts_with_secret(request->path, viewing->ticket_path))
        return redeem_ticket(viewing);
    if (!starts_with_secret(request->path, viewing->page_path))
        return refuse(404, "Open the whole address that dwell printed.\n");

    const char *name = request->path + SECRET_PATH_BYTES;
    if (!*name)
        return (struct http_response){200, "text/html; charset=utf-8", text_of(viewer_page)};
    if (strcmp(name, "data") == 0)
        return (struct http_response){200, "application/octet-stream", viewing->pack};
    if (viewing->desk && string_starts_with(name, "code/"))
        return serve_code(viewing->desk, name + strlen("code/"));
    return refuse(404, "There is no such page.\n");
}

struct error *viewing_start(struct viewing *viewing, struct text pack, struct code_desk *desk, uint16_t port)
{
    *viewing = (struct viewing){
        .pack = pack,
        .desk = desk,
        .headers = {{"Content-Security-Policy", viewer_policy},
                    {"X-Frame-Options", "DENY"},
                    {"X-Content-Type-Options", "nosniff"},
                    {"Cross-Origin-Resource-Policy", "same-origin"},
                    {"Referrer-Policy", "no-referrer"},
                    {"Cache-Control", "no-store"},
                    {"Allow", "GET, HEAD"}},
    };
    TRY(make_secret_path(viewing->page_path));
    TRY(make_secret_path(viewing->ticket_path));
    struct http_settings settings = {
        .address = listen_address_loopback(port), .headers = viewing->headers, .handle = handle, .context = viewing};
    TRY(http_server_create(&settings, &viewing->server));
    viewing->port = listen_address_port(http_server_address(viewing->server));
    snprintf(viewing->address, ADDRESS_BYTES, "http://127.0.0.1:%u%s", viewing->port, viewing->page_path);
    snprintf(viewing->ticket_address, ADDRESS_BYTES, "http://127.0.0.1:%u%s", viewing->port, viewing->ticket_path);
    return NULL;
}

void viewing_stop(struct viewing *viewing)
{
    if (viewing->server)
        http_server_destroy(TAKE(viewing->server));
}
