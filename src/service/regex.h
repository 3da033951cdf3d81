/* Regular expressions as Prometheus and Alloy have them: RE2's syntax, matched against the whole text. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct regex;

/* Refuses what RE2 refuses, such as back-references and look-around. */
MUST_CHECK struct error *regex_create(struct text expression, struct regex **ret);
void regex_destroy(struct regex *regex);
DEFINE_CLEANUP(struct regex, regex_destroy)

/*
 * One thread at a time. A byte that is not UTF-8 counts as U+FFFD, in groups too. A match that takes too many steps is
 * an error, never a wrong answer.
 */
MUST_CHECK struct error *regex_match(struct regex *regex, struct text text, bool *ret);

/* Appends `pattern` with $1, ${1}, ${name} and $$ filled in from the last match, whose text must still be there. */
void regex_expand(const struct regex *regex, const char *pattern, struct buffer *buffer);
