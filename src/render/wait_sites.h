/* The table of waits by cause and place. Each function gives `limit` places for a cause, and a page sums the rest. */
#pragma once

#include "analysis/wait_sites.h"
#include "render/json.h"
#include "render/page.h"

/* Shares are of the table's total. Places with less than `min_share` of their cause are left out. */
void wait_sites_draw(struct page *page, const struct view *view, const struct wait_site_table *table, size_t limit,
                     double min_share);
void wait_sites_write(struct json *json, const struct wait_site_table *table, size_t limit);
