/* RE2's syntax, as Go has it, written out in PCRE2's. Private to regex.c. */
#pragma once

#include "base/buffer.h"
#include "base/vector.h"

struct regex_translation {
    struct buffer expression;
    VECTOR(struct text) group_names; /* of groups 1 and up, empty for those without; they point into the source */
};

void regex_translation_deinit(struct regex_translation *translation);

/* Returns why RE2 would refuse `source`, or NULL. Running out of memory marks the buffer. */
const char *regex_translate(struct text source, struct regex_translation *translation);
