/* For work that goes on past a failure. */
#pragma once

#include "base/error.h"

/* Takes over `error`, which may be NULL. */
static inline void keep_first_error(struct error **first, struct error *error)
{
    if (*first)
        error_free(error);
    else
        *first = error;
}
