/*
 * For how much of a time a series of a level was there. Levels add up over the processes that run side by side, but not
 * over those that replace one another, so each series' average counts only for its share of the time.
 */
#pragma once

#include "profile/wait.h"
#include "service/store/database.h"

/* Of the entries in a range, of one series or of several. A zeroed one has none. */
struct presence {
    bool has_entries;
    uint64_t first_ns, last_ns;
    uint64_t interval_ns; /* for which an entry stands, and of several series the least; 0 if that is not known */
};

MUST_CHECK struct error *presence_find(struct database *database, uint64_t series, struct time_range range,
                                       struct presence *ret);

void presence_include(struct presence *all, struct presence series);

/* From 0 to 1, of the part of `window` in which there is any of `all`. */
double presence_share(struct presence series, struct presence all, struct time_range window);
