/* What queries share: going through the chosen series in short transactions, up to a deadline. */
#pragma once

#include "service/profile_type.h"
#include "service/store/cover.h"
#include "service/store/presence.h"
#include "service/store/series.h"
#include "service/store/store.h"

struct walk {
    struct database *database;
    const struct store_query *query;
    struct time_range range;
    uint64_t renew_at_ns;
    struct series_walk series;
    struct presence all_present; /* of all that are chosen, once a level has needed it */
};

struct walk walk_of(struct database *database, const struct store_query *query);

void walk_deinit(struct walk *walk);

/* `context` begins with a struct walk. */
MUST_CHECK struct error *walk_pause(void *context);

/* Calls `use` for each series that the query chooses. */
MUST_CHECK struct error *walk_each_series(struct walk *walk, struct error *(*use)(void *context));

/* Of the series in hand; false if it has none. */
bool walk_find_type(const struct walk *walk, struct profile_type *ret);

bool walk_is_level(const struct walk *walk);

/* Of the series in hand. The first that has entries makes it look at all the others. */
MUST_CHECK struct error *walk_find_presence(struct walk *walk, struct presence *ret);

/* For the series in hand. Its context is the walk. */
struct cover walk_cover(struct walk *walk, struct error *(*visit)(void *context, const struct piece *piece));
