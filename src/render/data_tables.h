/* The tables of types and of accesses to memory. A `limit` of 0 is the table's own. */
#pragma once

#include "analysis/data_table.h"
#include "render/json.h"
#include "render/page.h"
#include "render/quantity.h"

void data_types_draw(struct page *page, const struct data_table *table, size_t limit);
void data_sources_draw(struct page *page, const struct access_table *table, size_t limit);

/* These add to an object that is open. */
void data_types_write(struct json *json, const struct data_table *table, size_t limit);
void data_sources_write(struct json *json, const struct access_table *table, size_t limit);
void access_sums_write(struct json *json, const struct access_sums *sums);

/* The mean, or "-". */
struct quantity access_sums_latency(const struct access_sums *sums);
