/* `report --table branches`. */
#pragma once

#include "analysis/branches.h"
#include "render/json.h"
#include "render/page.h"

/* `limit` is for each of its three parts; 0 for the usual. */
MUST_CHECK struct error *branches_draw(struct page *page, const struct branch_table *table, size_t limit);

/* Adds to an open object. */
MUST_CHECK struct error *branches_write(struct json *json, const struct branch_table *table, size_t limit);
