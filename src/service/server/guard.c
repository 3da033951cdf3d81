#include "service/server/guard.h"

#include <strings.h>

#include "service/server/base64.h"

/* Its time depends on the length of the guess alone. The token is not empty. */
static bool is_token(struct text guess, const char *token)
{
    size_t length = strlen(token);
    volatile unsigned differences = guess.length != length;
    for (size_t i = 0; i < guess.length; i++)
        differences |= (uint8_t)(guess.bytes[i] ^ token[i % length]);
    return !differences;
}

/* What follows the scheme, which ends in a space; or nothing, if the header has another. */
static struct text credentials_of(const char *header, const char *scheme)
{
    bool fits = header && strncasecmp(header, scheme, strlen(scheme)) == 0;
    return text_trim_end(text_trim_start(text_of(fits ? header + strlen(scheme) : "")));
}

/* A bearer's token, or the password of any user. */
static struct text offered_token(const struct http_request *request, struct buffer *scratch)
{
    const char *header = http_request_header(request, "Authorization");
    struct text basic = credentials_of(header, "Basic ");
    if (!basic.length)
        return credentials_of(header, "Bearer ");
    const char *colon = base64_decode(basic, scratch) && !scratch->failed ? strchr(buffer_string(scratch), ':') : NULL;
    return colon ? text_after(buffer_text(scratch), (size_t)(colon + 1 - scratch->bytes)) : text_of("");
}

static struct verdict judge_token(const struct http_request *request, const char *token, const char *other_token,
                                  bool writes)
{
    CLEANUP(buffer_deinit) struct buffer scratch = {0};
    struct text offered = offered_token(request, &scratch);
    if (is_token(offered, token))
        return (struct verdict){0};
    if (!offered.length)
        return (struct verdict){401, "a token is needed: send it as a Bearer token, or as the password of any user"};
    if (!other_token || !is_token(offered, other_token))
        return (struct verdict){401, "the token is wrong"};
    /* After a 403, a browser would not ask again. */
    return writes ? (struct verdict){403, "this token may only read"}
                  : (struct verdict){401, "this token may only write"};
}

/* Any page can make a browser post a form here, with the password that it remembers. */
static bool is_from_other_site(const struct http_request *request)
{
    const char *site = http_request_header(request, "Sec-Fetch-Site"), *origin = http_request_header(request, "Origin");
    if (site)
        return strcmp(site, "same-origin") != 0 && strcmp(site, "none") != 0;
    if (!origin)
        return false;
    const char *host = strstr(origin, "://");
    return !host || !request->host || strcasecmp(host + strlen("://"), request->host) != 0;
}

struct verdict guard_judge(const struct guard *guard, const struct http_request *request, enum route_access access)
{
    bool writes = access == ACCESS_WRITE;
    const char *token = writes ? guard->write_token : guard->read_token;
    if (access == ACCESS_OPEN)
        return (struct verdict){0};
    if (writes && is_from_other_site(request))
        return (struct verdict){403, "a page of another site may not write here"};
    if (token)
        return judge_token(request, token, writes ? guard->read_token : guard->write_token, writes);
    if (!guard->answers_any_host && !host_is_loopback(request->host))
        return (struct verdict){403, "without a token or --no-auth, the server answers only as 127.0.0.1 or localhost"};
    return (struct verdict){0};
}
