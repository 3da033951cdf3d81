/* Errors that say whose fault they are, so that a server can choose a status. Any other error is the server's own. */
#pragma once

#include <errno.h>

#include "base/error.h"

/* An error's `code`. They are errno values, so that a full disk is one of them as it comes. */
enum refusal {
    REFUSAL_INVALID = EINVAL,     /* the request is malformed */
    REFUSAL_UNREADABLE = EBADMSG, /* the profile in it is */
    REFUSAL_TOO_LARGE = E2BIG,    /* it passes a limit, and always will */
    REFUSAL_TOO_MANY = EMLINK,    /* it passes a limit for now */
    REFUSAL_NO_ROOM = ENOSPC,     /* the disk is full */
    REFUSAL_TOO_SLOW = ETIMEDOUT, /* a query has run out of time */
    REFUSAL_UNIMPLEMENTED = ENOSYS,
};

/* Makes `error` a refusal, unless it is NULL or the lack of memory. */
MUST_CHECK static inline struct error *refusal_from(enum refusal refusal, struct error *error)
{
    if (error && error->code != ENOMEM)
        error->code = (int)refusal;
    return error;
}

#define REFUSE(refusal, ...) refusal_from(refusal, error_new(__VA_ARGS__))
