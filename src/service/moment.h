/* A point in time, as Pyroscope's `from` and `until` give it. */
#pragma once

#include "base/error.h"

/*
 * Takes "now", "now-1h" or "now+1d12h"; a date, as YYYYMMDD in UTC; or a Unix time, whose count of digits gives its
 * unit: 13 for milliseconds, 16 for microseconds, 19 for nanoseconds, otherwise seconds. NULL and "" mean now, and a
 * time before 1970 is 0. Anything else is REFUSAL_INVALID, where Pyroscope would take it for now.
 */
MUST_CHECK struct error *moment_parse(const char *string, uint64_t now_unix_ns, uint64_t *unix_ns_ret);

/* Whether the string means the same whenever it is parsed. Accepts NULL. */
bool moment_is_absolute(const char *string);
