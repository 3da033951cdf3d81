/* The table of ratios between events. */
#pragma once

#include "analysis/ratios.h"
#include "render/json.h"
#include "render/page.h"

/* At most `limit` functions, and only those that have some ratio. */
void ratios_draw(struct page *page, const struct ratio_table *table, size_t limit);

/* Adds members to an open object. */
void ratios_write(struct json *json, const struct profile *profile, const struct ratio_table *table, size_t limit);
