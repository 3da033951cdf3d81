/* The table of wake-ups. */
#pragma once

#include "analysis/trace/derived_waits.h"
#include "analysis/wakeups.h"
#include "render/json.h"
#include "render/page.h"

struct wakeups_report {
    const struct timeline *timeline;
    const struct wakeup_table *table;
    const struct derived *derived; /* whose profile the timeline is of; NULL for recorded waits */
    size_t limit;                  /* the most rows: 0 for the table's own default, SIZE_MAX for everything */
};

void wakeups_draw(struct page *page, const struct wakeups_report *report);

/* Into an object that is open. */
void wakeups_write(struct json *json, const struct wakeups_report *report);
