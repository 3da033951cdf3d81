/* The table of wake-ups. `limit` is the most rows: 0 for the table's own default, SIZE_MAX for everything. */
#pragma once

#include "analysis/wakeups.h"
#include "render/json.h"
#include "render/page.h"

void wakeups_draw(struct page *page, const struct timeline *timeline, const struct wakeup_table *table, size_t limit);
void wakeups_write(struct json *json, const struct timeline *timeline, const struct wakeup_table *table, size_t limit);
