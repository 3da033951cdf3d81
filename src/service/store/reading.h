/*
 * Answers queries on a connection of their own. A transaction that lasted a whole query would keep the log from
 * starting anew, and in the end hold up pushes, so a query is many short ones. It counts each entry that was there all
 * along exactly once, and one that came or went meanwhile once or not at all.
 */
#pragma once

#include "service/store/database.h"
#include "service/store/store.h"

MUST_CHECK struct error *reading_list(struct database *database, const struct store_query *query, uint64_t step_ns,
                                      struct store_series_list *list);

MUST_CHECK struct error *reading_merge(struct database *database, const struct store_query *query,
                                       const struct store_merging *merging, struct profile **ret);
