#include "service/http_private.h"

#define SONAME "libmicrohttpd.so.12"
#define TLS_PRIORITIES "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"

enum {
    DEFAULT_CONNECTIONS = 64,
    SPARE_CONNECTIONS = 64,      /* past the limit, which are accepted only to be told so */
    MAX_HEADER_BYTES = 64 * KIB, /* other servers on localhost leave their cookies in ours */
    SILENT_SECONDS = 30,
};

static struct error *load_library(struct http_server *server)
{
    server->library = dlopen(SONAME, RTLD_LAZY | RTLD_LOCAL);
    if (!server->library || !LIBRARY_LOAD(server, MHD_start_daemon) || !LIBRARY_LOAD(server, MHD_stop_daemon) ||
        !LIBRARY_LOAD(server, MHD_lookup_connection_value) || !LIBRARY_LOAD(server, MHD_get_connection_info) ||
        !LIBRARY_LOAD(server, MHD_create_response_from_buffer) || !LIBRARY_LOAD(server, MHD_add_response_header) ||
        !LIBRARY_LOAD(server, MHD_queue_response) || !LIBRARY_LOAD(server, MHD_destroy_response))
        return error_new("%s; install GNU libmicrohttpd (on Debian, libmicrohttpd12)", dlerror());
    return NULL;
}

/* NULL when memory runs out. */
static struct http_client *client_create(struct http_server *server, struct MHD_Connection *connection)
{
    int fd = server->MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    AUTO_FREE struct http_client *client = calloc(1, sizeof(*client));
    if (!client || (server->watch && !(client->watched = http_watch_add(server->watch, fd))))
        return NULL;
    client->is_one_too_many = ++server->connections > server->settings.limits.connections;
    return TAKE(client);
}

static void client_destroy(struct http_server *server, struct http_client *client)
{
    http_exchange_destroy(client->exchange);
    if (client->watched)
        http_watch_remove(server->watch, client->watched);
    server->connections--;
    free(client);
}

/* The library closes a socket only after this has heard of it. */
static void note_connection(void *context, struct MHD_Connection *connection, void **client,
                            enum MHD_ConnectionNotificationCode code)
{
    if (code == MHD_CONNECTION_NOTIFY_STARTED)
        *client = client_create(context, connection);
    else if (*client)
        client_destroy(context, TAKE(*client));
}

/* The socket becomes the library's. It would bind one too, but not say why that failed. */
static struct error *start_daemon(struct http_server *server, int fd)
{
    const struct http_settings *settings = &server->settings;
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, fd},
        {MHD_OPTION_CONNECTION_LIMIT, (intptr_t)settings->limits.connections + SPARE_CONNECTIONS},
        {MHD_OPTION_PER_IP_CONNECTION_LIMIT, (intptr_t)settings->limits.client_connections},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, MAX_HEADER_BYTES},
        {MHD_OPTION_CONNECTION_TIMEOUT, server->watch ? 0 : SILENT_SECONDS},
        {MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)note_connection, server},
        {MHD_OPTION_URI_LOG_CALLBACK, (intptr_t)http_exchange_begin, server},
        {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)http_exchange_end, server},
        {settings->tls_key ? MHD_OPTION_HTTPS_MEM_KEY : MHD_OPTION_END, 0, (void *)settings->tls_key},
        {MHD_OPTION_HTTPS_MEM_CERT, 0, (void *)settings->tls_certificate},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, (void *)TLS_PRIORITIES},
        {MHD_OPTION_END},
    };
    unsigned flags = MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_ITC | (settings->tls_key ? MHD_USE_TLS : 0) |
                     (settings->is_concurrent ? MHD_USE_THREAD_PER_CONNECTION : 0);
    server->daemon = server->MHD_start_daemon(flags, 0, NULL, NULL, http_exchange_continue, server, MHD_OPTION_ARRAY,
                                              options, MHD_OPTION_END);
    if (!server->daemon && settings->tls_key)
        return error_new(
            "cannot start TLS: the certificate and the key must be PEM, belong together and need no password");
    return server->daemon ? NULL : error_new("cannot start the HTTP server");
}

struct error *http_server_create(const struct http_settings *settings, struct http_server **ret)
{
    CLEANUP(http_server_destroy_pointer) struct http_server *server = calloc(1, sizeof(*server));
    TRY_ALLOC(server);
    server->settings = *settings;
    server->settings.limits.connections = settings->limits.connections ?: DEFAULT_CONNECTIONS;
    int fd = -1;
    TRY(load_library(server));
    if (settings->limits.client_ns)
        TRY(http_watch_create(settings->limits.client_ns, settings->tls_key, &server->watch));
    TRY(listener_open(&server->settings.address, &fd));
    TRY(start_daemon(server, fd));
    *ret = TAKE(server);
    return NULL;
}

void http_server_destroy(struct http_server *server)
{
    if (server->daemon)
        server->MHD_stop_daemon(server->daemon);
    if (server->watch)
        http_watch_destroy(server->watch);
    if (server->library)
        dlclose(server->library);
    free(server);
}

const union listen_address *http_server_address(const struct http_server *server)
{
    return &server->settings.address;
}
