#include "service/http.h"

#include <dlfcn.h>
#include <errno.h>
#include <microhttpd.h>

#define SONAME "libmicrohttpd.so.12"

enum {
    MAX_CONNECTIONS = 64,
    MAX_REQUEST_BYTES = 64 * KIB, /* other servers on localhost leave their cookies in ours */
    IDLE_SECONDS = 30,
};

#define FUNCTION(name) __typeof__(name) *name /* NOLINT(bugprone-macro-parentheses) */
#define LOAD(server, name) ((server)->name = (__typeof__(name) *)dlsym((server)->library, #name))

struct http_server {
    struct http_settings settings;
    struct MHD_Daemon *daemon;
    void *library;
    FUNCTION(MHD_start_daemon);
    FUNCTION(MHD_stop_daemon);
    FUNCTION(MHD_lookup_connection_value);
    FUNCTION(MHD_get_connection_info);
    FUNCTION(MHD_create_response_from_buffer);
    FUNCTION(MHD_add_response_header);
    FUNCTION(MHD_queue_response);
    FUNCTION(MHD_destroy_response);
};

static struct error *load_library(struct http_server *server)
{
    server->library = dlopen(SONAME, RTLD_LAZY | RTLD_LOCAL);
    if (!server->library || !LOAD(server, MHD_start_daemon) || !LOAD(server, MHD_stop_daemon) ||
        !LOAD(server, MHD_lookup_connection_value) || !LOAD(server, MHD_get_connection_info) ||
        !LOAD(server, MHD_create_response_from_buffer) || !LOAD(server, MHD_add_response_header) ||
        !LOAD(server, MHD_queue_response) || !LOAD(server, MHD_destroy_response))
        return error_new("%s; install GNU libmicrohttpd (on Debian, libmicrohttpd12)", dlerror());
    return NULL;
}

static bool send_response(const struct http_server *server, struct MHD_Connection *connection,
                          const struct http_response *answer)
{
    struct MHD_Response *response =
        server->MHD_create_response_from_buffer(answer->body.length, (void *)answer->body.bytes,
                                                answer->copy_body ? MHD_RESPMEM_MUST_COPY : MHD_RESPMEM_PERSISTENT);
    if (!response)
        return false;
    bool whole = server->MHD_add_response_header(response, "Content-Type", answer->content_type);
    if (answer->location)
        whole = whole && server->MHD_add_response_header(response, "Location", answer->location);
    for (const struct http_header *header = server->settings.headers; whole && header->name; header++)
        whole = server->MHD_add_response_header(response, header->name, header->value);
    whole = whole && server->MHD_queue_response(connection, answer->status, response);
    server->MHD_destroy_response(response);
    return whole;
}

/* An answer at the first call, which comes with the headers, makes the library drop any body. */
static enum MHD_Result answer_request(void *context, struct MHD_Connection *connection, const char *path,
                                      const char *method, const char *version, const char *body,
                                      size_t *body_bytes, /* NOLINT(readability-non-const-parameter) */
                                      void **state)
{
    (void)version, (void)body, (void)body_bytes, (void)state;
    const struct http_server *server = context;
    const union MHD_ConnectionInfo *info =
        server->MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS);
    if (!info)
        return MHD_NO;
    struct http_request request = {method, path,
                                   server->MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Host")};
    memcpy(&request.peer, info->client_addr, sizeof(request.peer));
    struct http_response response = server->settings.handle(server->settings.context, &request);
    return send_response(server, connection, &response) ? MHD_YES : MHD_NO;
}

/* The library would bind a socket too, but not say why it failed. */
static struct error *listen_on_loopback(uint16_t *port, int *ret)
{
    struct sockaddr_in address = {AF_INET, htons(*port), {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(fd, (struct sockaddr *)&address, size) != 0 || listen(fd, MAX_CONNECTIONS) != 0 ||
        getsockname(fd, (struct sockaddr *)&address, &size) != 0)
        return error_system(errno, "cannot listen on 127.0.0.1:%u", *port);
    *port = ntohs(address.sin_port);
    *ret = take_descriptor(&fd);
    return NULL;
}

struct error *http_server_create(const struct http_settings *settings, struct http_server **ret)
{
    CLEANUP(http_server_destroy_pointer) struct http_server *server = calloc(1, sizeof(*server));
    TRY_ALLOC(server);
    server->settings = *settings;
    int fd = -1; /* becomes the library's */
    TRY(load_library(server));
    TRY(listen_on_loopback(&server->settings.port, &fd));
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, fd},
        {MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, MAX_REQUEST_BYTES},
        {MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS},
        {MHD_OPTION_END},
    };
    server->daemon = server->MHD_start_daemon(MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, answer_request,
                                              server, MHD_OPTION_ARRAY, options, MHD_OPTION_END);
    if (!server->daemon)
        return error_new("cannot start the HTTP server");
    *ret = TAKE(server);
    return NULL;
}

void http_server_destroy(struct http_server *server)
{
    if (server->daemon)
        server->MHD_stop_daemon(server->daemon);
    if (server->library)
        dlclose(server->library);
    free(server);
}

uint16_t http_server_port(const struct http_server *server)
{
    return server->settings.port;
}
