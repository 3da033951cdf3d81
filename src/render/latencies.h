/* The columns and fields of a set of durations, alike in every table. */
#pragma once

#include "analysis/latencies.h"
#include "render/json.h"
#include "render/page.h"

/* These two stop where the next column begins. A narrow page has no percentiles. */
void latencies_draw_titles(struct page *page);
void latencies_draw(struct page *page, const struct latencies *latencies);

void latencies_write(struct json *json, const char *key, const struct latencies *latencies);
