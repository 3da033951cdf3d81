/* What `dwell query` asks about: some series, over a range of time. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "profile/wait.h"

/* A zeroed scope may be given to scope_deinit(). */
struct scope {
    struct buffer selector; /* in braces, as Pyroscope takes it */
    struct buffer type;     /* the id that stood before them; or empty */
    struct time_range unix_range;
};

/* A selector, which may have a profile type's id or a service's name before its braces, or be only that. */
MUST_CHECK struct error *scope_set_selector(struct scope *scope, const char *words);
void scope_deinit(struct scope *scope);

/*
 * What moment_parse() takes; or how long ago, as in "90m" or "2d"; or "2030-01-31", "2030-01-31 14:00" or "14:00:05"
 * in local time, unless "Z" or "+01:00" follows.
 */
MUST_CHECK struct error *scope_parse_time(const char *string, uint64_t now_unix_ns, uint64_t *unix_ns_ret);

struct stamp {
    char text[48];
};

/* "2030-01-31 14:00:00", in local time. */
struct stamp stamp_of(uint64_t unix_ns);
