#include "service/push/transfer.h"

#include <strings.h>

#define LOOPBACK_HOSTS "localhost,127.0.0.0/8,::1"

static void add_line(struct transfer *transfer, struct curl_slist **list, const struct buffer *line)
{
    struct curl_slist *longer = line->failed ? NULL : transfer->curl->slist_append(*list, buffer_string(line));
    if (longer)
        *list = longer;
    else
        transfer->failure = CURLE_OUT_OF_MEMORY;
}

/* An empty value takes away a header that libcurl would send. */
static void add_header(struct transfer *transfer, const char *name, struct text value)
{
    CLEANUP(buffer_deinit) struct buffer line = {0};
    buffer_printf(&line, "%s:%s%.*s", name, value.length ? " " : "", (int)value.length, value.bytes);
    add_line(transfer, &transfer->headers, &line);
}

static void set_request(struct transfer *transfer)
{
    const struct client_request *request = transfer->request;
    TRANSFER_SET(transfer, CURLOPT_URL, transfer->address);
    TRANSFER_SET(transfer, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.length);
    TRANSFER_SET(transfer, CURLOPT_POSTFIELDS, request->body.length ? request->body.bytes : "");
    TRANSFER_SET(transfer, CURLOPT_USERAGENT, "dwell/" DWELL_VERSION);
    TRANSFER_SET(transfer, CURLOPT_ACCEPT_ENCODING, "gzip");
    TRANSFER_SET(transfer, CURLOPT_TIMEOUT_MS, transfer->timeout_ms);
    TRANSFER_SET(transfer, CURLOPT_NOSIGNAL, 1L);
    TRANSFER_SET(transfer, CURLOPT_TCP_KEEPALIVE, 1L);
    if (!transfer->endpoint->uses_http2)
        TRANSFER_SET(transfer, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    /* Otherwise, ending a request waits for the name server. An older library refuses the option. */
    transfer->curl->easy_setopt(transfer->handle, CURLOPT_QUICK_EXIT, 1L);
    add_header(transfer, "Content-Type", text_of(request->content_type));
    add_header(transfer, "Expect", text_of(""));
    if (request->content_encoding)
        add_header(transfer, "Content-Encoding", text_of(request->content_encoding));
    if (transfer->endpoint->protocol == PROTOCOL_CONNECT)
        add_header(transfer, "Connect-Protocol-Version", text_of("1"));
}

static const char *environment_value(const char *name, const char *other_name)
{
    const char *value = getenv(name);
    value = value && *value ? value : getenv(other_name);
    return value ? value : "";
}

/* Both options are always set, or libcurl would look at the environment. That is read as Go reads it. */
static void set_proxy(struct transfer *transfer)
{
    const struct endpoint *endpoint = transfer->endpoint;
    const char *proxy = endpoint->proxy_url ? endpoint->proxy_url : "";
    CLEANUP(buffer_deinit) struct buffer exceptions = {0};
    if (!endpoint->proxy_url && endpoint->proxy_from_environment) {
        proxy = transfer->url.is_secure ? environment_value("HTTPS_PROXY", "https_proxy")
                                        : environment_value("HTTP_PROXY", "http_proxy");
        const char *listed = environment_value("NO_PROXY", "no_proxy");
        buffer_printf(&exceptions, "%s%s", strcmp(listed, "*") == 0 ? "" : LOOPBACK_HOSTS ",", listed);
    } else if (endpoint->no_proxy) {
        buffer_printf(&exceptions, "%s", endpoint->no_proxy);
    }
    if (exceptions.failed)
        transfer->failure = CURLE_OUT_OF_MEMORY;
    TRANSFER_SET(transfer, CURLOPT_PROXY, proxy);
    TRANSFER_SET(transfer, CURLOPT_NOPROXY, buffer_string(&exceptions));
}

static struct error *set_credentials(struct transfer *transfer)
{
    const struct endpoint *endpoint = transfer->endpoint;
    CLEANUP(buffer_deinit) struct buffer secret = {0};
    CLEANUP(buffer_deinit) struct buffer value = {0};
    TRY(endpoint_read_credentials(endpoint, &secret));
    if (endpoint->username) {
        TRANSFER_SET(transfer, CURLOPT_USERNAME, endpoint->username);
        TRANSFER_SET(transfer, CURLOPT_PASSWORD, buffer_string(&secret));
    } else if (secret.length) {
        buffer_printf(&value, "%s %s", endpoint->scheme ? endpoint->scheme : "Bearer", secret.bytes);
        TRY_ALLOC(!value.failed);
        add_header(transfer, "Authorization", buffer_text(&value));
    }
    VECTOR_EACH(header, &endpoint->headers.pairs) {
        if (strcasecmp(header->name, "Authorization") != 0 || !(endpoint->username || secret.length))
            add_header(transfer, header->name, text_of(header->value));
    }
    return NULL;
}

/* As bytes, not as a path: libcurl then sees that a file has changed, and makes a new connection. */
static struct error *set_pem(struct transfer *transfer, CURLoption option, const struct secret *secret)
{
    if (!secret_is_set(secret))
        return NULL;
    CLEANUP(buffer_deinit) struct buffer pem = {0};
    TRY(secret_read(secret, &pem));
    buffer_append(&pem, "\n", 1);
    TRY_ALLOC(!pem.failed);
    struct curl_blob blob = {.data = pem.bytes, .len = pem.length, .flags = CURL_BLOB_COPY};
    TRANSFER_SET(transfer, option, &blob);
    return NULL;
}

/* libcurl takes the name from the URL. So the URL gets that name, and the connection and "Host" get the real one. */
static struct error *set_server_name(struct transfer *transfer, const char *name)
{
    const struct url *url = &transfer->url;
    CLEANUP(buffer_deinit) struct buffer text = {0};
    buffer_append(&text, transfer->address, (size_t)(url->host.bytes - transfer->address));
    buffer_printf(&text, "%s%s", name, url->host.bytes + url->host.length);
    TRY_ALLOC(!text.failed);
    TRANSFER_SET(transfer, CURLOPT_URL, text.bytes);
    buffer_clear(&text);
    buffer_printf(&text, "::%.*s:%u", (int)url->host.length, url->host.bytes, url->port);
    add_line(transfer, &transfer->connect_to, &text);
    TRANSFER_SET(transfer, CURLOPT_CONNECT_TO, transfer->connect_to);
    add_header(transfer, "Host", url->authority);
    return NULL;
}

static bool has_default_bundle(const struct transfer *transfer)
{
    const char *path = NULL;
    return transfer->curl->easy_getinfo(transfer->handle, CURLINFO_CAINFO, &path) == CURLE_OK && path &&
           access(path, R_OK) == 0;
}

static struct error *set_tls(struct transfer *transfer)
{
    const struct endpoint_tls *tls = &transfer->endpoint->tls;
    long least = tls->least_version ? CURL_SSLVERSION_TLSv1_0 + (tls->least_version - 10) : CURL_SSLVERSION_TLSv1_2;
    TRANSFER_SET(transfer, CURLOPT_SSLVERSION, least);
    if (secret_is_set(&tls->authority)) { /* in place of the system's, not beside them */
        TRANSFER_SET(transfer, CURLOPT_CAINFO, NULL);
        TRANSFER_SET(transfer, CURLOPT_CAPATH, NULL);
        TRY(set_pem(transfer, CURLOPT_CAINFO_BLOB, &tls->authority));
    } else if (has_default_bundle(transfer)) {
        /* With a folder as well, libcurl parses the bundle again for each connection, which takes 30 ms. */
        TRANSFER_SET(transfer, CURLOPT_CAPATH, NULL);
    }
    if (tls->skips_verification) {
        TRANSFER_SET(transfer, CURLOPT_SSL_VERIFYPEER, 0L);
        TRANSFER_SET(transfer, CURLOPT_SSL_VERIFYHOST, 0L);
    }
    if (!transfer->is_trusted)
        return NULL;
    TRY(set_pem(transfer, CURLOPT_SSLCERT_BLOB, &tls->certificate));
    TRY(set_pem(transfer, CURLOPT_SSLKEY_BLOB, &tls->key));
    TRANSFER_SET(transfer, CURLOPT_KEYPASSWD, ""); /* OpenSSL would ask the terminal for it */
    return tls->server_name ? set_server_name(transfer, tls->server_name) : NULL;
}

struct error *transfer_prepare(struct transfer *transfer)
{
    transfer->curl->easy_reset(transfer->handle);
    set_request(transfer);
    set_proxy(transfer);
    TRY(transfer->is_trusted ? set_credentials(transfer) : NULL);
    TRY(transfer->url.is_secure ? set_tls(transfer) : NULL);
    TRANSFER_SET(transfer, CURLOPT_HTTPHEADER, transfer->headers);
    if (transfer->failure)
        return error_new("libcurl does not take the settings: %s", transfer->curl->easy_strerror(transfer->failure));
    return NULL;
}

void transfer_deinit(struct transfer *transfer)
{
    transfer->curl->slist_free_all(transfer->headers);
    transfer->curl->slist_free_all(transfer->connect_to);
}
