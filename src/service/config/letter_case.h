/* Upper and lower case, one character for one, as Go's strings.ToUpper and ToLower have them. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

enum letter_case {
    LOWER_CASE,
    UPPER_CASE,
};

/* Letters outside ASCII need the C library's C.UTF-8 locale, and are an error without it. */
MUST_CHECK struct error *append_in_case(struct buffer *buffer, struct text text, enum letter_case wanted);
