/* The tables of leaks and of short-lived blocks. In text, `limit` is as in struct report_options. */
#pragma once

#include "analysis/leaks.h"
#include "analysis/short_lived.h"
#include "render/json.h"
#include "render/page.h"

void leaks_draw(struct page *page, const struct leak_table *table, size_t limit);
void leaks_write(struct json *json, const struct leak_table *table, size_t limit);

/* A sentence that points to the table, if anything is growing. */
void leaks_draw_hint(struct page *page, const struct leak_table *table);

/* A stable identifier, such as "growing". */
const char *verdict_name(enum growth_verdict verdict);

/* The fields of a row, but for its place. */
void leak_write_numbers(struct json *json, const struct leak_table *table, const struct leak *leak);

void short_lived_draw(struct page *page, const struct short_lived_table *table, size_t limit);
void short_lived_write(struct json *json, const struct short_lived_table *table, size_t limit);
