#include "service/push/endpoint.h"

#include <ctype.h>
#include <errno.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "service/push/url.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define MAX_SECRET_BYTES (4 * MIB) /* a bundle of authorities is the largest */

#define STRING_AT(member) offsetof(struct endpoint, member)

static const size_t string_offsets[] = {
    STRING_AT(name),
    STRING_AT(url),
    STRING_AT(username),
    STRING_AT(scheme),
    STRING_AT(credentials.text),
    STRING_AT(credentials.path),
    STRING_AT(tls.authority.text),
    STRING_AT(tls.authority.path),
    STRING_AT(tls.certificate.text),
    STRING_AT(tls.certificate.path),
    STRING_AT(tls.key.text),
    STRING_AT(tls.key.path),
    STRING_AT(tls.server_name),
    STRING_AT(proxy_url),
    STRING_AT(no_proxy),
};

static char **string_at(const struct endpoint *endpoint, size_t index)
{
    return (char **)((char *)endpoint + string_offsets[index]);
}

void endpoint_init(struct endpoint *endpoint)
{
    *endpoint = (struct endpoint){
        .follows_redirects = true,
        .uses_http2 = true,
        .timeout_ns = 10 * SECOND_NS,
        .least_backoff_ns = 500 * MILLISECOND_NS,
        .most_backoff_ns = 300 * SECOND_NS,
        .retries_429 = true,
    };
}

void endpoint_deinit(struct endpoint *endpoint)
{
    for (size_t i = 0; i < ARRAY_SIZE(string_offsets); i++)
        free(TAKE(*string_at(endpoint, i)));
    label_set_deinit(&endpoint->headers);
}

struct error *endpoint_copy(struct endpoint *into, const struct endpoint *from)
{
    *into = *from;
    into->headers = (struct label_set){0};
    bool whole = true;
    for (size_t i = 0; i < ARRAY_SIZE(string_offsets); i++) {
        char **string = string_at(into, i);
        if (*string) {
            *string = strdup(*string);
            whole = whole && *string;
        }
    }
    TRY_ALLOC(whole);
    return label_set_put_all(&into->headers, &from->headers);
}

bool endpoint_equal(const struct endpoint *a, const struct endpoint *b)
{
    for (size_t i = 0; i < ARRAY_SIZE(string_offsets); i++) {
        const char *left = *string_at(a, i), *right = *string_at(b, i);
        if (left && right ? strcmp(left, right) != 0 : left != right)
            return false;
    }
    return a->protocol == b->protocol && label_set_compare(&a->headers, &b->headers) == 0 &&
           a->tls.skips_verification == b->tls.skips_verification && a->tls.least_version == b->tls.least_version &&
           a->proxy_from_environment == b->proxy_from_environment && a->follows_redirects == b->follows_redirects &&
           a->uses_http2 == b->uses_http2 && a->timeout_ns == b->timeout_ns &&
           a->least_backoff_ns == b->least_backoff_ns && a->most_backoff_ns == b->most_backoff_ns &&
           a->retries_429 == b->retries_429;
}

void endpoint_describe(struct buffer *buffer, const struct endpoint *endpoint)
{
    struct url url;
    if (endpoint->url && url_parse(endpoint->url, &url))
        url_describe(buffer, &url);
    else
        buffer_printf(buffer, "the endpoint");
}

/* A pipe would give its secret only once, and could hold up the reader for ever. */
static struct error *read_regular_file(const char *path, struct buffer *contents)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return error_system(errno, "%s", path);
    if (!S_ISREG(status.st_mode))
        return error_new("%s: not a regular file", path);
    return file_read(path, MAX_SECRET_BYTES, contents);
}

struct error *secret_read(const struct secret *secret, struct buffer *value)
{
    CLEANUP(buffer_deinit) struct buffer contents = {0};
    TRY(secret->path ? read_regular_file(secret->path, &contents) : NULL);
    struct text text = secret->path || !secret->text ? buffer_text(&contents) : text_of(secret->text);
    if (secret->path) {
        text = text_after(text, text_starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);
        while (text.length && isspace((uint8_t)text.bytes[0]))
            text = text_after(text, 1);
        while (text.length && isspace((uint8_t)text.bytes[text.length - 1]))
            text.length--;
        if (!text.length)
            return error_new("%s: the file is empty", secret->path);
    }
    buffer_clear(value);
    buffer_append(value, text.bytes, text.length);
    TRY_ALLOC(!value->failed);
    return NULL;
}

static bool is_header_value(struct text text)
{
    for (size_t i = 0; i < text.length; i++) {
        if (iscntrl((uint8_t)text.bytes[i]) && text.bytes[i] != '\t')
            return false;
    }
    return true;
}

static bool is_made_of(const char *string, const char *punctuation)
{
    for (const char *at = string; *at; at++) {
        if (!isalnum((uint8_t)*at) && !strchr(punctuation, *at))
            return false;
    }
    return *string;
}

static bool is_token(const char *string)
{
    return is_made_of(string, "!#$%&'*+-.^_`|~");
}

struct error *endpoint_read_credentials(const struct endpoint *endpoint, struct buffer *value)
{
    const struct secret *secret = &endpoint->credentials;
    TRY(secret_read(secret, value));
    if (is_header_value(buffer_text(value)))
        return NULL;
    return error_wrap(error_new("a password or token must be one line of text"), "%s",
                      secret->path ? secret->path : "the credentials");
}

static struct error *check_header(const struct label_pair *header)
{
    static const char *const reserved[] = {"Connection",   "Content-Encoding", "Content-Length",
                                           "Content-Type", "Expect",           "Transfer-Encoding"};
    if (!is_token(header->name)) /* not shown: it may be a whole header, with its secret */
        return error_new("a header's name may have only letters, digits and punctuation such as '-'");
    if (!is_header_value(text_of(header->value)))
        return error_new("the header %s must be one line of text", header->name);
    for (size_t i = 0; i < ARRAY_SIZE(reserved); i++) {
        if (strcasecmp(header->name, reserved[i]) == 0)
            return error_new("the header %s cannot be set: it belongs to the protocol", reserved[i]);
    }
    return NULL;
}

static struct error *check_pem(const struct secret *secret, const char *what)
{
    CLEANUP(buffer_deinit) struct buffer value = {0};
    TRY(secret_read(secret, &value));
    if (secret_is_set(secret) && !strstr(buffer_string(&value), "-----BEGIN "))
        return error_new("%s is not in PEM format", secret->path ? secret->path : what);
    return NULL;
}

static struct error *check_tls(const struct endpoint_tls *tls)
{
    if (secret_is_set(&tls->certificate) != secret_is_set(&tls->key))
        return error_new("a client certificate and its key must be given together");
    if (tls->least_version && (tls->least_version < 10 || tls->least_version > 13))
        return error_new("the least version of TLS must be from 1.0 to 1.3");
    if (tls->server_name && !is_made_of(tls->server_name, "-._"))
        return error_new("the server name for TLS is not the name of a host");
    TRY(check_pem(&tls->authority, "the certificate authority"));
    TRY(check_pem(&tls->certificate, "the client certificate"));
    return check_pem(&tls->key, "the client certificate's key");
}

static struct error *check_urls(const struct endpoint *endpoint)
{
    struct url url;
    if (!endpoint->url || !url_parse(endpoint->url, &url))
        return error_new("the URL must look like http://HOST:PORT or https://HOST/PATH");
    if (strpbrk(url.rest.bytes, "?#"))
        return error_new("the URL cannot have a '?' or '#', since a route is appended to it");
    const char *proxy = endpoint->proxy_url;
    if (proxy && !url_parse(proxy, &url) && !string_starts_with(proxy, "socks5://") &&
        !string_starts_with(proxy, "socks5h://"))
        return error_new("the proxy's URL must begin with http://, https:// or socks5://");
    return NULL;
}

struct error *endpoint_check(const struct endpoint *endpoint)
{
    TRY(check_urls(endpoint));
    VECTOR_EACH(header, &endpoint->headers.pairs)
        TRY(check_header(header));
    if (endpoint->username && (strchr(endpoint->username, ':') || !is_header_value(text_of(endpoint->username))))
        return error_new("a user's name must be one line of text, without a ':'");
    if (endpoint->scheme && !is_token(endpoint->scheme))
        return error_new("the type of authorization must be one word, such as Bearer");
    CLEANUP(buffer_deinit) struct buffer credentials = {0};
    TRY(endpoint_read_credentials(endpoint, &credentials));
    return check_tls(&endpoint->tls);
}
