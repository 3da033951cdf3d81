/* What the runtimes and events of a recording lacked, and what would help: one string of the info, with a line for
 * each. */
#pragma once

#include "profile/profile.h"

enum {
    ADVICE_LIMIT_BYTES = 8 * KIB
};

/* No more than ADVICE_LIMIT_BYTES of it. The bytes are untrusted. */
static inline struct text profile_advice(const struct profile *profile)
{
    struct text advice = profile->strings.items[profile->info.advice];
    return (struct text){advice.bytes, MIN(advice.length, (size_t)ADVICE_LIMIT_BYTES)};
}

/* Takes the first line off `rest`. False if there is none. */
static inline bool advice_next(struct text *rest, struct text *line_ret)
{
    if (!rest->length)
        return false;
    const char *end = memchr(rest->bytes, '\n', rest->length);
    *line_ret = (struct text){rest->bytes, end ? (size_t)(end - rest->bytes) : rest->length};
    *rest = text_after(*rest, line_ret->length + (end != NULL));
    return true;
}
