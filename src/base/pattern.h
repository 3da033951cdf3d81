/* Regular expressions from the command line: Perl's syntax, matched against bytes, anywhere in the text. */
#pragma once

#include "base/error.h"
#include "base/text.h"

struct pattern;

MUST_CHECK struct error *pattern_create(const char *expression, struct pattern **ret);
void pattern_destroy(struct pattern *pattern);
DEFINE_CLEANUP(struct pattern, pattern_destroy)

/* One thread at a time. A match that passes the library's step limit counts as none. */
bool pattern_matches(struct pattern *pattern, struct text text);
