/* What every fuzz target includes. A finding is a sanitizer's report, a broken promise, or too much time or memory. */
#pragma once

#include <stdio.h>

#include "base/cursor.h"
#include "base/error.h"
#include "base/hash.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

#define REQUIRE(condition) ((condition) ? (void)0 : (fprintf(stderr, "not so: %s\n", #condition), abort()))

/* Reads every byte, so that AddressSanitizer sees a text that lies outside its memory. */
static inline void touch(struct text text)
{
    if (text.length)
        hash_bytes(text.bytes, text.length);
}

/* Frees the error. */
static inline bool succeeds(struct error *error)
{
    bool ok = !error;
    error_free(error);
    return ok;
}

/* An input with several parts has this between them, so that one part can grow and leave the others whole. */
#define PART_SEPARATOR "\n--part\n"

static inline struct cursor next_part(struct cursor *input)
{
    const uint8_t *end = memmem(input->at, cursor_left(input), PART_SEPARATOR, strlen(PART_SEPARATOR));
    struct cursor part = cursor_split(input, end ? (size_t)(end - input->at) : cursor_left(input));
    cursor_bytes(input, end ? strlen(PART_SEPARATOR) : 0);
    return part;
}
