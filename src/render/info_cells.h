/* What the parts of `dwell info`'s page draw alike. */
#pragma once

#include "analysis/summary.h"
#include "render/page.h"
#include "render/quantity.h"

enum {
    LABEL_COLUMNS = 12
};

#define COUNT(count) (quantity_count((double)(count)).text)
#define SHARE(part, whole) (quantity_share((double)(part), (double)(whole)).text)
#define DURATION(nanoseconds) (quantity_duration((double)(nanoseconds)).text)

/* A label, and words that wrap beside it. */
#define FACT(page, label, style, ...)                                                                                  \
    (page_printf(page, STYLE_FAINT, "%-*s", LABEL_COLUMNS, label), page_wrap(page, style, LABEL_COLUMNS, __VA_ARGS__), \
     page_end_line(page))

/* How far the waits of a wall-clock recording can be trusted. */
void info_draw_waits(struct page *page, const struct summary *summary);
