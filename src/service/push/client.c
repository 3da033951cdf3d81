#include "service/push/client.h"

#include <errno.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/escape.h"
#include "service/push/transfer.h"

enum {
    MAX_REDIRECTS = 10,
    MAX_HEADER_BYTES = 256 * KIB,
    MAX_RETRY_AFTER_SECONDS = 24 * 60 * 60,
    POLL_MS = 60 * 1000, /* libcurl shortens it to its own next timeout */
};

struct client {
    const struct endpoint *endpoint;
    struct libcurl curl;
    CURLM *multi; /* keeps the connections, and can be woken */
    CURL *handle;
    atomic_bool interrupted;
    char cause[CURL_ERROR_SIZE];
};

struct reception {
    struct buffer *body;
    size_t body_limit_bytes, header_bytes;
    bool too_large;
};

struct error *client_create(const struct endpoint *endpoint, struct client **ret)
{
    CLEANUP(client_destroy_pointer) struct client *client = calloc(1, sizeof(*client));
    TRY_ALLOC(client);
    client->endpoint = endpoint;
    TRY(libcurl_load(&client->curl));
    TRY_ALLOC(client->multi = client->curl.multi_init());
    TRY_ALLOC(client->handle = client->curl.easy_init());
    *ret = TAKE(client);
    return NULL;
}

void client_destroy(struct client *client)
{
    if (client->handle)
        client->curl.easy_cleanup(client->handle);
    if (client->multi)
        client->curl.multi_cleanup(client->multi);
    free(client);
}

void client_interrupt(struct client *client)
{
    client->interrupted = true;
    client->curl.multi_wakeup(client->multi);
}

static size_t take_body(const char *bytes, size_t one, size_t size, void *context)
{
    (void)one;
    struct reception *reception = context;
    reception->too_large = size > reception->body_limit_bytes - reception->body->length;
    if (!reception->too_large)
        buffer_append(reception->body, bytes, size);
    return reception->too_large || reception->body->failed ? 0 : size;
}

static size_t take_header(const char *bytes, size_t one, size_t size, void *context)
{
    (void)bytes, (void)one;
    struct reception *reception = context;
    reception->header_bytes += size;
    reception->too_large = reception->header_bytes > MAX_HEADER_BYTES;
    return reception->too_large ? 0 : size;
}

static CURLcode run_transfer(struct client *client)
{
    const struct libcurl *curl = &client->curl;
    CURLMcode trouble = curl->multi_add_handle(client->multi, client->handle);
    for (int running = 1; !trouble && running && !client->interrupted;) {
        trouble = curl->multi_perform(client->multi, &running);
        if (!trouble && running)
            trouble = curl->multi_poll(client->multi, NULL, 0, POLL_MS, NULL);
    }
    const CURLMsg *done = curl->multi_info_read(client->multi, &(int){0});
    CURLcode code = done ? done->data.result : CURLE_ABORTED_BY_CALLBACK;
    curl->multi_remove_handle(client->multi, client->handle);
    if (trouble)
        snprintf(client->cause, sizeof(client->cause), "%s", curl->multi_strerror(trouble));
    return code;
}

static struct error *with_code(struct error *error, int code)
{
    if (error && error->code != ENOMEM)
        error->code = code;
    return error;
}

static struct error *explain_failure(struct client *client, CURLcode code)
{
    if (client->interrupted)
        return with_code(error_new("interrupted"), ECANCELED);
    curl_off_t sent_bytes = 0;
    long system_code = 0;
    client->curl.easy_getinfo(client->handle, CURLINFO_SIZE_UPLOAD_T, &sent_bytes);
    client->curl.easy_getinfo(client->handle, CURLINFO_OS_ERRNO, &system_code);
    if (code == CURLE_COULDNT_CONNECT && system_code)
        return with_code(error_system((int)system_code, "cannot connect"), ENOTCONN);
    CLEANUP(buffer_deinit) struct buffer cause = {0};            /* it may quote the server */
    bool is_fit = *client->cause && !strchr(client->cause, '@'); /* or a proxy's URL, with its password */
    escape_terminal(&cause, text_of(is_fit ? client->cause : client->curl.easy_strerror(code)));
    return with_code(error_new("%s", buffer_string(&cause)), sent_bytes ? 0 : ENOTCONN);
}

static struct error *exchange(struct client *client, struct transfer *transfer, struct client_reply *reply)
{
    struct reception reception = {.body = &reply->body, .body_limit_bytes = transfer->request->reply_limit_bytes};
    buffer_clear(&reply->body);
    reply->status = 0;
    TRY(with_code(transfer_prepare(transfer), ENOTCONN));
    TRANSFER_SET(transfer, CURLOPT_WRITEFUNCTION, take_body);
    TRANSFER_SET(transfer, CURLOPT_WRITEDATA, &reception);
    TRANSFER_SET(transfer, CURLOPT_HEADERFUNCTION, take_header);
    TRANSFER_SET(transfer, CURLOPT_HEADERDATA, &reception);
    TRANSFER_SET(transfer, CURLOPT_ERRORBUFFER, client->cause);
    client->cause[0] = 0;
    CURLcode code = transfer->failure ? transfer->failure : run_transfer(client);

    long status = 0, connections = 0;
    curl_off_t seconds = 0;
    client->curl.easy_getinfo(client->handle, CURLINFO_RESPONSE_CODE, &status);
    client->curl.easy_getinfo(client->handle, CURLINFO_RETRY_AFTER, &seconds);
    client->curl.easy_getinfo(client->handle, CURLINFO_NUM_CONNECTS, &connections);
    if (connections && transfer->url.is_secure && !code)
        libcurl_release_pages();
    reply->status = (unsigned)status;
    reply->retry_after_ns = seconds > 0 ? (uint64_t)MIN(seconds, MAX_RETRY_AFTER_SECONDS) * SECOND_NS : 0;
    TRY_ALLOC(!reply->body.failed);
    if (reception.too_large)
        return with_code(
            error_new("the reply is larger than the limit of %zu bytes",
                      reception.header_bytes > MAX_HEADER_BYTES ? MAX_HEADER_BYTES : reception.body_limit_bytes),
            EMSGSIZE);
    return code ? explain_failure(client, code) : NULL;
}

/* Where the request is to be repeated, or NULL. A 303 asks for a GET, which would deliver nothing. */
static const char *find_redirect(struct client *client, unsigned status)
{
    const char *address = NULL;
    if (client->endpoint->follows_redirects && (status == 301 || status == 302 || status == 307 || status == 308))
        client->curl.easy_getinfo(client->handle, CURLINFO_REDIRECT_URL, &address);
    return address;
}

/* Redirects are followed here, since libcurl would give the endpoint's own headers to any server. */
struct error *client_post(struct client *client, const struct client_request *request, struct client_reply *reply)
{
    *reply = (struct client_reply){0};
    const struct endpoint *endpoint = client->endpoint;
    struct url home;
    if (!url_parse(endpoint->url, &home))
        return with_code(error_new("not an http or https URL"), ENOTCONN);
    struct text base = text_of(endpoint->url);
    while (text_ends_with(base, "/"))
        base.length--;
    CLEANUP(buffer_deinit) struct buffer address = {0};
    buffer_printf(&address, "%.*s%s", (int)base.length, base.bytes, request->route);

    uint64_t start_ns = clock_now_ns(CLOCK_MONOTONIC);
    bool is_trusted = true, was_secure = home.is_secure;
    for (int redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
        TRY_ALLOC(!address.failed);
        CLEANUP(transfer_deinit)
        struct transfer transfer = {&client->curl, client->handle, endpoint, request, address.bytes};
        if (!url_parse(address.bytes, &transfer.url) || (was_secure && !transfer.url.is_secure))
            return error_new("redirected to a URL that is not %s", was_secure ? "https" : "http or https");
        was_secure = transfer.url.is_secure;
        transfer.is_trusted = is_trusted = is_trusted && url_may_share_secrets(&home, &transfer.url);
        uint64_t spent_ns = clock_now_ns(CLOCK_MONOTONIC) - start_ns;
        if (endpoint->timeout_ns)
            transfer.timeout_ms =
                (long)((endpoint->timeout_ns - MIN(spent_ns, endpoint->timeout_ns)) / MILLISECOND_NS + 1);
        TRY(exchange(client, &transfer, reply));
        const char *next = find_redirect(client, reply->status);
        if (!next)
            return NULL;
        buffer_clear(&address);
        buffer_printf(&address, "%s", next);
    }
    return error_new("redirected more than %d times", MAX_REDIRECTS);
}
