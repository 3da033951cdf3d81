/* Code that has a name and no address in any file: the functions of interpreters and JIT compilers. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "base/text.h"

enum {
    NAMED_TEXT_LIMIT_BYTES = 1024, /* a longer name or file is cut, and ends in an ellipsis */
    NAMED_CALL_LIMIT = 128,
};

struct named_call {
    struct text function, file; /* the file may be empty */
    uint32_t line;              /* 0 if it is not known */
};

/* One frame. It never moves, so another thread may read it while its table grows. */
struct named_code {
    uint32_t profile_row, profile_number; /* these belong to that thread */
    uint64_t ticket;                      /* if not 0, a revision for this number will name it for good */
    size_t count;
    struct named_call calls[]; /* outermost first; the others were inlined into it */
};

/* A zeroed table is empty. */
struct named_table {
    struct map by_hash;
    size_t bytes;
};

void named_table_deinit(struct named_table *table);

/* Copies the texts. `count` is from 1 to NAMED_CALL_LIMIT. */
MUST_CHECK struct error *named_table_intern(struct named_table *table, const struct named_call *calls, size_t count,
                                            struct named_code **ret);

/* Likewise, but gives one that is apart from all with another ticket. */
MUST_CHECK struct error *named_table_intern_ticket(struct named_table *table, const struct named_call *calls,
                                                   size_t count, uint64_t ticket, struct named_code **ret);
