#include "service/push/url.h"

#include <strings.h>

enum {
    HTTP_PORT = 80,
    HTTPS_PORT = 443
};

static bool parse_port(struct text digits, uint16_t *ret)
{
    uint32_t port = 0;
    for (size_t i = 0; i < digits.length; i++) {
        if (digits.bytes[i] < '0' || digits.bytes[i] > '9' || port > UINT16_MAX)
            return false;
        port = port * 10 + (uint32_t)(digits.bytes[i] - '0');
    }
    *ret = (uint16_t)port;
    return port && port <= UINT16_MAX;
}

static bool parse_authority(struct url *url)
{
    struct text authority = url->authority;
    bool in_brackets = text_starts_with(authority, "[");
    const char *end = memchr(authority.bytes, in_brackets ? ']' : ':', authority.length);
    if (in_brackets && !end)
        return false;
    url->host = (struct text){authority.bytes, end ? (size_t)(end - authority.bytes) + in_brackets : authority.length};
    url->port = url->is_secure ? HTTPS_PORT : HTTP_PORT;
    struct text port = text_after(authority, url->host.length);
    return url->host.length &&
           (!port.length || (text_starts_with(port, ":") && parse_port(text_after(port, 1), &url->port)));
}

bool url_parse(const char *string, struct url *url)
{
    *url = (struct url){.is_secure = strncasecmp(string, "https://", strlen("https://")) == 0};
    if (!url->is_secure && strncasecmp(string, "http://", strlen("http://")) != 0)
        return false;
    for (const char *at = string; *at; at++) {
        if ((uint8_t)*at <= ' ' || *at == '\x7f' || *at == '\\')
            return false;
    }
    const char *start = strchr(string, '/') + 2, *end = start + strcspn(start, "/?#");
    const char *user_end = memchr(start, '@', (size_t)(end - start));
    start = user_end ? user_end + 1 : start;
    url->authority = (struct text){start, (size_t)(end - start)};
    url->rest = text_of(end);
    return !memchr(start, '@', url->authority.length) && parse_authority(url);
}

void url_describe(struct buffer *buffer, const struct url *url)
{
    buffer_printf(buffer, "%s://", url->is_secure ? "https" : "http");
    buffer_append(buffer, url->authority.bytes, url->authority.length);
    buffer_append(buffer, url->rest.bytes, strcspn(url->rest.bytes, "?#"));
}

bool url_may_share_secrets(const struct url *first, const struct url *next)
{
    if (first->host.length != next->host.length ||
        strncasecmp(first->host.bytes, next->host.bytes, first->host.length) != 0)
        return false;
    if (first->is_secure == next->is_secure)
        return first->port == next->port;
    return next->is_secure && first->port == HTTP_PORT && next->port == HTTPS_PORT;
}
