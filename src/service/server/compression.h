/* gzip for whole bodies, within a request's limits. libdeflate takes a third of zlib's time for these. */
#pragma once

#include "base/buffer.h"
#include "service/http.h"

/* What one request may use. */
struct allowance {
    const struct http_request *request; /* against which memory is reserved; NULL for no limit on that */
    size_t limit_bytes, expanded_bytes; /* of all that is expanded under this allowance */
};

MUST_CHECK struct error *allowance_reserve(const struct allowance *allowance, size_t bytes);
void allowance_release(const struct allowance *allowance, size_t bytes);

/* Its memory stays reserved until it is released. A zeroed one is empty. */
struct expansion {
    const struct allowance *allowance;
    char *bytes;
    size_t room_bytes;
};

void expansion_deinit(struct expansion *expansion);

static inline bool is_gzip(struct text bytes)
{
    return text_starts_with(bytes, "\x1f\x8b");
}

/* Replaces `*bytes` by what they expand to, which the empty `expansion` then owns. Errors are refusals. */
MUST_CHECK struct error *compression_expand(struct allowance *allowance, struct text *bytes,
                                            struct expansion *expansion);

/* Compresses the body, quickly. False if that gains nothing or fails, with the body unchanged. */
bool compression_shrink(struct buffer *body);
