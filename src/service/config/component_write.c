/* pyroscope.write. */
#include "service/config/components.h"

#define ENDPOINT_LIMIT 16
#define TLS_1_0 10

/* Returns whether it is given, in either way. */
static bool read_secret(struct arguments *block, const char *name, const char *file_name, struct secret *secret)
{
    bool has_text = argument_copy(block, name, &secret->text);
    bool has_path = argument_copy(block, file_name, &secret->path);
    if (has_text && has_path)
        argument_check(block, file_name, error_new("it cannot be set together with %s", name));
    return has_text || has_path;
}

static void read_authentication(struct arguments *arguments, struct endpoint *endpoint)
{
    arguments_refuse(arguments, "oauth2");
    unsigned ways = read_secret(arguments, "bearer_token", "bearer_token_file", &endpoint->credentials);
    struct arguments basic = {0}, other = {0};
    if (arguments_enter(arguments, "basic_auth", &basic)) {
        if (!argument_copy(&basic, "username", &endpoint->username) && !(endpoint->username = strdup("")))
            argument_check(&basic, "username", error_no_memory());
        read_secret(&basic, "password", "password_file", &endpoint->credentials);
        arguments_leave(&basic);
        ways++;
    }
    if (arguments_enter(arguments, "authorization", &other)) {
        if (argument_copy(&other, "type", &endpoint->scheme) && strcasecmp(endpoint->scheme, "basic") == 0)
            argument_check(&other, "type", error_new("use a basic_auth block for this"));
        read_secret(&other, "credentials", "credentials_file", &endpoint->credentials);
        arguments_leave(&other);
        ways++;
    }
    if (ways > 1)
        argument_check(arguments, "endpoint", error_new("give only one of basic_auth, authorization and bearer_token"));
}

static void read_tls(struct arguments *arguments, struct endpoint_tls *tls)
{
    struct arguments block = {0};
    if (!arguments_enter(arguments, "tls_config", &block))
        return;
    read_secret(&block, "ca_pem", "ca_file", &tls->authority);
    bool has_certificate = read_secret(&block, "cert_pem", "cert_file", &tls->certificate);
    if (read_secret(&block, "key_pem", "key_file", &tls->key) != has_certificate)
        block.missing = "both a certificate and its key, or neither";
    argument_copy(&block, "server_name", &tls->server_name);
    argument_bool(&block, "insecure_skip_verify", &tls->skips_verification);
    unsigned minor;
    if (argument_choice(&block, "min_version", "TLS10 TLS11 TLS12 TLS13", &minor))
        tls->least_version = TLS_1_0 + minor;
    arguments_leave(&block);
}

/* Each header has a list of values, which HTTP allows to be joined. */
static struct error *add_header_lists(struct pool *pool, const struct value *lists, struct label_set *headers)
{
    VALUE_EACH(list, lists) {
        TRY(value_expect(list, VALUE_ARRAY));
        CLEANUP(buffer_deinit) struct buffer joined = {0};
        VALUE_EACH(item, list) {
            const char *string;
            TRY(value_to_string(pool, item, &string));
            TRY(pool_charge(pool, strlen(string)));
            buffer_printf(&joined, "%s%s", joined.length ? ", " : "", string);
        }
        TRY_ALLOC(!joined.failed);
        TRY(label_set_put(headers, text_of(list->key), buffer_text(&joined)));
    }
    return NULL;
}

static void read_transport(struct arguments *block, struct endpoint *endpoint)
{
    struct pool *pool = block->evaluator->pool;
    struct value headers;
    if (argument_value(block, "headers", VALUE_OBJECT, &headers))
        argument_check(block, "headers", labels_of_value(pool, &headers, &endpoint->headers));
    if (argument_value(block, "http_headers", VALUE_OBJECT, &headers))
        argument_check(block, "http_headers", add_header_lists(pool, &headers, &endpoint->headers));
    argument_bool(block, "follow_redirects", &endpoint->follows_redirects);
    argument_bool(block, "enable_http2", &endpoint->uses_http2);
    argument_copy(block, "proxy_url", &endpoint->proxy_url);
    argument_copy(block, "no_proxy", &endpoint->no_proxy);
    argument_bool(block, "proxy_from_environment", &endpoint->proxy_from_environment);
    if (endpoint->proxy_from_environment && (endpoint->proxy_url || endpoint->no_proxy))
        argument_check(block, "proxy_from_environment", error_new("it cannot be set with proxy_url or no_proxy"));
    arguments_refuse(block, "proxy_connect_header");
}

static void read_endpoint(struct arguments *block, struct endpoint *endpoint)
{
    argument_require(block, "url");
    if (!argument_copy(block, "url", &endpoint->url) && !block->missing)
        argument_check(block, "url", error_new("it is empty"));
    argument_copy(block, "name", &endpoint->name);
    unsigned protocol = PROTOCOL_CONNECT;
    argument_choice(block, "protocol", "connect otlp", &protocol);
    endpoint->protocol = protocol == PROTOCOL_CONNECT ? PROTOCOL_CONNECT : PROTOCOL_OTLP;

    argument_duration(block, "remote_timeout", MILLISECOND_NS, &endpoint->timeout_ns);
    argument_duration(block, "min_backoff_period", MILLISECOND_NS, &endpoint->least_backoff_ns);
    argument_duration(block, "max_backoff_period", MILLISECOND_NS, &endpoint->most_backoff_ns);
    argument_bool(block, "retry_on_http_429", &endpoint->retries_429);
    arguments_ignore(block, "max_backoff_retries", "has no effect: a profile is retried while the spool has room");
    arguments_ignore(block, "debug_info_upload_timeout", "has no effect");

    read_transport(block, endpoint);
    read_authentication(block, endpoint);
    read_tls(block, &endpoint->tls);
    if (endpoint->url && !block->error)
        argument_check(block, "endpoint", endpoint_check(endpoint));
}

static struct error *add_endpoint(struct config_writer *writer)
{
    if (writer->endpoints.count == ENDPOINT_LIMIT)
        return error_new("more than the limit of %d", ENDPOINT_LIMIT);
    TRY_ALLOC(VECTOR_RESERVE(&writer->endpoints, 1));
    endpoint_init(&writer->endpoints.items[writer->endpoints.count++]);
    return NULL;
}

static struct error *add_external_labels(struct pool *pool, const struct value *object, struct label_set *labels)
{
    VALUE_EACH(field, object) {
        if (!label_name_can_be_sent(field->key))
            return error_new("\"%.80s\" is not a label name: use letters, digits, _ and dots", field->key);
    }
    return labels_of_value(pool, object, labels);
}

static struct error *read_writer(struct arguments *arguments, struct config_writer *writer)
{
    TRY_ALLOC(writer->name = strdup(arguments->block->label));
    struct value labels;
    if (argument_value(arguments, "external_labels", VALUE_OBJECT, &labels))
        argument_check(arguments, "external_labels",
                       add_external_labels(arguments->evaluator->pool, &labels, &writer->external_labels));
    arguments_ignore(arguments, "tracing", "has no effect");
    for (struct arguments block = {0}; arguments_enter(arguments, "endpoint", &block); arguments_leave(&block)) {
        if (argument_check(&block, "endpoint", add_endpoint(writer)))
            read_endpoint(&block, &writer->endpoints.items[writer->endpoints.count - 1]);
    }
    TRY(arguments_finish(arguments));
    if (!writer->endpoints.count)
        argument_warn(arguments, arguments->block->text, "has no endpoint, so its profiles go nowhere");
    return NULL;
}

struct error *build_pyroscope_write(struct arguments *arguments, struct config *config, struct value *export_ret)
{
    /* It joins the others last, since its attributes may have more of them built. */
    CLEANUP(config_writer_deinit) struct config_writer writer = {0};
    TRY(read_writer(arguments, &writer));
    struct receiver_route *route;
    TRY(error_place(POOL_NEW(arguments->evaluator->pool, 1, &route), arguments->block->position));
    route->writer = config->writers.count;
    TRY_ALLOC(VECTOR_PUSH(&config->writers, writer));
    writer = (struct config_writer){0};
    *export_ret = (struct value){.kind = VALUE_RECEIVER, .routes = route, .count = 1};
    return NULL;
}

void config_writer_deinit(struct config_writer *writer)
{
    VECTOR_EACH(endpoint, &writer->endpoints)
        endpoint_deinit(endpoint);
    vector_deinit(&writer->endpoints);
    label_set_deinit(&writer->external_labels);
    free(writer->name);
}
