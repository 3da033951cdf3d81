#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/file.h"
#include "cli/options.h"
#include "service/server/server.h"

#define DEFAULT_LISTEN "127.0.0.1:4040"
#define DEFAULT_DATA "dwell-data"
#define DEFAULT_RETENTION "30d"
#define DEFAULT_MAX_DISK "10G"
#define DEFAULT_MAX_BODY "16M"
#define DEFAULT_MAX_MEMORY "1G"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
    DEFAULT_MAX_SERIES = 100000,
    DEFAULT_MAX_CONNECTIONS = 1024,
    DEFAULT_CLIENT_SECONDS = 60,
    DEFAULT_QUERY_SECONDS = 30,
    MAX_CONNECTIONS = 1 << 16,
    OTHER_DESCRIPTORS = 256, /* the store's, and connections that are being refused */
    MAX_TOKEN_BYTES = 4 * KIB,
    MAX_PEM_BYTES = MIB,
};

struct serve_options {
    const char *listen, *data, *retention, *max_disk;
    const char *token_file, *read_token_file, *write_token_file, *tls_cert, *tls_key;
    bool no_auth;
    const char *max_body, *max_memory;
    uint64_t max_series, max_connections, max_client_connections, client_ns, query_ns;
};

struct secrets {
    struct buffer read_token, write_token, certificate, key;
};

static void secrets_deinit(struct secrets *secrets)
{
    buffer_deinit(&secrets->read_token);
    buffer_deinit(&secrets->write_token);
    buffer_deinit(&secrets->certificate);
    buffer_deinit(&secrets->key);
}

/* From the file if there is one, or else the variable. With neither, `*ret` stays as it is. */
static struct error *read_token(const char *path, const char *variable, struct buffer *contents, const char **ret)
{
    if (path)
        TRY(file_read(path, MAX_TOKEN_BYTES, contents));
    else if (getenv(variable))
        buffer_printf(contents, "%s", getenv(variable));
    else
        return NULL;
    TRY_ALLOC(!contents->failed);
    const char *blanks = " \t\r\n", *token = buffer_string(contents);
    token += string_starts_with(token, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    token += strspn(token, blanks);
    const char *end = token;
    while (*end > ' ' && *end <= '~')
        end++;
    if (end == token || end + strspn(end, blanks) != contents->bytes + contents->length)
        return error_new("%s: a token is one word of printable ASCII", path ?: variable);
    contents->bytes[end - contents->bytes] = 0;
    *ret = token;
    return NULL;
}

/* The token for one kind of access: its own, or else the common one. An option goes before a variable. */
static struct error *choose_token(const struct serve_options *options, const char *path, const char *variable,
                                  struct buffer *contents, const char **ret)
{
    TRY(read_token(path ?: options->token_file, variable, contents, ret));
    return *ret ? NULL : read_token(NULL, "DWELL_TOKEN", contents, ret);
}

static struct error *read_guard(const struct serve_options *options, struct secrets *secrets,
                                struct server_settings *settings)
{
    struct guard *guard = &settings->guard;
    guard->answers_any_host = options->no_auth;
    TRY(choose_token(options, options->read_token_file, "DWELL_READ_TOKEN", &secrets->read_token, &guard->read_token));
    TRY(choose_token(options, options->write_token_file, "DWELL_WRITE_TOKEN", &secrets->write_token,
                     &guard->write_token));
    if (options->no_auth || listen_address_is_loopback(&settings->address) || (guard->read_token && guard->write_token))
        return NULL;
    return error_new("%s is not loopback, and whoever reaches it could %s: give %s, or --no-auth if that is meant",
                     options->listen,
                     guard->read_token    ? "write"
                     : guard->write_token ? "read"
                                          : "read and write",
                     guard->read_token    ? "--write-token-file"
                     : guard->write_token ? "--read-token-file"
                                          : "--token-file");
}

static struct error *read_tls(const struct serve_options *options, struct secrets *secrets,
                              struct server_settings *settings)
{
    if (!options->tls_cert != !options->tls_key)
        return error_new("--tls-cert and --tls-key go together");
    if (!options->tls_cert)
        return NULL;
    TRY(file_read(options->tls_cert, MAX_PEM_BYTES, &secrets->certificate));
    TRY(file_read(options->tls_key, MAX_PEM_BYTES, &secrets->key));
    settings->tls_certificate = buffer_string(&secrets->certificate);
    settings->tls_key = buffer_string(&secrets->key);
    return NULL;
}

static struct error *read_limit(const char *option, const char *size, size_t *ret)
{
    uint64_t bytes;
    TRY(error_wrap(parse_size(size, &bytes), "%s", option));
    *ret = bytes;
    return bytes ? NULL : error_new("%s must be above 0", option);
}

static struct error *read_limits(const struct serve_options *options, struct server_settings *settings)
{
    struct store_settings *store = &settings->store;
    TRY(error_wrap(parse_duration(options->retention ?: DEFAULT_RETENTION, &store->retention_ns), "--retention"));
    TRY(error_wrap(parse_size(options->max_disk ?: DEFAULT_MAX_DISK, &store->max_disk_bytes), "--max-disk"));
    TRY(read_limit("--max-body", options->max_body ?: DEFAULT_MAX_BODY, &settings->limits.body_bytes));
    TRY(read_limit("--max-memory", options->max_memory ?: DEFAULT_MAX_MEMORY, &settings->limits.memory_bytes));
    if (options->max_connections > MAX_CONNECTIONS)
        return error_new("--max-connections is at most %d", MAX_CONNECTIONS);
    store->max_series = options->max_series ?: DEFAULT_MAX_SERIES;
    settings->limits.connections = options->max_connections ?: DEFAULT_MAX_CONNECTIONS;
    settings->limits.client_connections = MIN(options->max_client_connections, MAX_CONNECTIONS);
    settings->limits.client_ns = options->client_ns ?: DEFAULT_CLIENT_SECONDS * SECOND_NS;
    settings->query_ns = options->query_ns ?: DEFAULT_QUERY_SECONDS * SECOND_NS;
    return NULL;
}

/* Clients must not be able to take the descriptors that the store needs. */
static void fit_descriptors(size_t *connections)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    struct rlimit raised = {limit.rlim_max, limit.rlim_max};
    size_t descriptors = setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
    if (descriptors >= *connections + OTHER_DESCRIPTORS)
        return;
    *connections = MAX(descriptors, OTHER_DESCRIPTORS + 1) - OTHER_DESCRIPTORS;
    command_note("the limit of %zu open files leaves room for only %zu connections", descriptors, *connections);
}

static void report(const char *line)
{
    command_note("%s", line);
}

static struct error *announce(const struct server *server, const struct server_settings *settings)
{
    char address[LISTEN_ADDRESS_BYTES];
    listen_address_format(server_address(server), address);
    if (printf("%s://%s\n", settings->tls_key ? "https" : "http", address) < 0 || fflush(stdout) != 0)
        return error_system(errno, "cannot write standard output");
    const struct guard *guard = &settings->guard;
    command_note("serving %s until Ctrl-C; reading needs %s token, and writing %s", settings->store.folder,
                 guard->read_token ? "a" : "no", guard->write_token ? "needs one" : "needs none");
    if ((guard->read_token || guard->write_token) && !settings->tls_key &&
        !listen_address_is_loopback(&settings->address))
        command_note("without --tls-cert, tokens cross the network in the clear");
    return NULL;
}

static struct error *serve(const struct serve_options *options)
{
    CLEANUP(secrets_deinit) struct secrets secrets = {0};
    struct server_settings settings = {.store.folder = options->data ?: DEFAULT_DATA, .report = report};
    TRY(error_wrap(listen_address_parse(options->listen ?: DEFAULT_LISTEN, &settings.address), "--listen"));
    TRY(read_guard(options, &secrets, &settings));
    TRY(read_tls(options, &secrets, &settings));
    TRY(read_limits(options, &settings));
    fit_descriptors(&settings.limits.connections);

    /* Before any thread begins, so that all have them blocked. */
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    signal(SIGPIPE, SIG_IGN);

    CLEANUP(server_destroy_pointer) struct server *server = NULL;
    TRY(server_create(&settings, &server));
    TRY(announce(server, &settings));
    sigwait(&signals, &(int){0});
    return NULL;
}

static int run_serve(void *options, size_t operand_count, char **operands)
{
    struct error *error = operand_count ? error_new("serve takes only options, not '%s'", operands[0]) : serve(options);
    return error ? command_fail(error) : STATUS_DONE;
}

#define FIELD(name) offsetof(struct serve_options, name)

static const struct command_option main_options[] = {
    {"listen", 0, OPTION_STRING, FIELD(listen), "ADDRESS", "an IP address and a port (default " DEFAULT_LISTEN ")"},
    {"data", 0, OPTION_STRING, FIELD(data), "DIR", "where profiles are kept (default " DEFAULT_DATA ")"},
    {"retention", 0, OPTION_STRING, FIELD(retention), "DURATION",
     "for how long; 0 is for ever (default " DEFAULT_RETENTION ")"},
    {"max-disk", 0, OPTION_STRING, FIELD(max_disk), "SIZE",
     "past this, the oldest go early; 0 is no limit (default " DEFAULT_MAX_DISK ")"},
    {0},
};

static const struct command_option access_options[] = {
    {"token-file", 0, OPTION_STRING, FIELD(token_file), "FILE",
     "the token for reading and writing; or set DWELL_TOKEN"},
    {"read-token-file", 0, OPTION_STRING, FIELD(read_token_file), "FILE",
     "a token for reading alone; or DWELL_READ_TOKEN"},
    {"write-token-file", 0, OPTION_STRING, FIELD(write_token_file), "FILE",
     "a token for writing alone; or DWELL_WRITE_TOKEN"},
    {"no-auth", 0, OPTION_FLAG, FIELD(no_auth), NULL, "let anyone do what has no token, also beyond loopback"},
    {"tls-cert", 0, OPTION_STRING, FIELD(tls_cert), "FILE", "serve HTTPS with this chain of certificates, in PEM"},
    {"tls-key", 0, OPTION_STRING, FIELD(tls_key), "FILE", "the key of that certificate"},
    {0},
};

static const struct command_option limit_options[] = {
    {"max-body", 0, OPTION_STRING, FIELD(max_body), "SIZE",
     "of a request, as sent and as expanded (default " DEFAULT_MAX_BODY ")"},
    {"max-memory", 0, OPTION_STRING, FIELD(max_memory), "SIZE",
     "for all requests in flight (default " DEFAULT_MAX_MEMORY ")"},
    {"max-series", 0, OPTION_NUMBER, FIELD(max_series), "N", "sets of labels, times profile types (default 100000)"},
    {"max-connections", 0, OPTION_NUMBER, FIELD(max_connections), "N", "open at once (default 1024)"},
    {"max-per-client", 0, OPTION_NUMBER, FIELD(max_client_connections), "N",
     "connections from one IP address (default: no limit)"},
    {"client-timeout", 0, OPTION_DURATION, FIELD(client_ns), "DURATION",
     "to send a whole request, or take a response (default 60s)"},
    {"query-timeout", 0, OPTION_DURATION, FIELD(query_ns), "DURATION", "for one query (default 30s)"},
    {0},
};

const struct command serve_command = {
    .name = "serve",
    .summary = "Store, query and show continuous profiles, as Pyroscope does",
    .usage = "[OPTIONS]",
    .examples = "dwell serve\n"
                "dwell serve --data /var/lib/dwell --retention 14d --max-disk 50G\n"
                "dwell serve --listen :4040 --token-file token --tls-cert cert.pem --tls-key key.pem\n",
    .groups =
        (const struct option_group[]){
            {"Options", main_options}, {"Access", access_options}, {"Limits", limit_options}, {0}},
    .settings_bytes = sizeof(struct serve_options),
    .run = run_serve,
};
