/* What the outcome of a push means, by the rules of the endpoint's protocol. */
#pragma once

#include "service/push/client.h"

enum verdict {
    VERDICT_ACCEPTED,
    VERDICT_REFUSED,       /* this profile, for good */
    VERDICT_RETRY,         /* either the profile or the receiver may be at fault */
    VERDICT_UNREACHABLE,   /* the profile was not sent */
    VERDICT_MISCONFIGURED, /* likely to last until someone mends the address or the credentials */
};

/* Takes what client_post() gave. Unless it was accepted, appends the cause: one line, safe to show. */
enum verdict verdict_of(const struct endpoint *endpoint, const struct error *failure, const struct client_reply *reply,
                        struct buffer *cause);
