/* The parts of an http or https URL. */
#pragma once

#include "base/buffer.h"

/* Points into the string that was parsed. */
struct url {
    bool is_secure;
    struct text host;      /* an IPv6 address has its brackets */
    struct text authority; /* the host and any port, without a user's name and password */
    struct text rest;      /* the path, query and fragment */
    uint16_t port;
};

/* False for any other scheme, and for a URL that parsers might read in different ways. */
MUST_CHECK bool url_parse(const char *string, struct url *url);

/* Appends the URL without what may be secret: the user's name, the password and the query. */
void url_describe(struct buffer *buffer, const struct url *url);

/* Whether what was meant for `first` may go to `next` too: it is the same server, or that server with TLS. */
bool url_may_share_secrets(const struct url *first, const struct url *next);
