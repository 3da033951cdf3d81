/* The tables of binaries, processes and threads. Each function gives the first `limit` rows. */
#pragma once

#include "analysis/breakdown.h"
#include "render/json.h"
#include "render/page.h"

void breakdown_draw_binaries(struct page *page, const struct view *view, const struct binary_table *table,
                             size_t limit);
void breakdown_write_binaries(struct json *json, const struct view *view, const struct binary_table *table,
                              size_t limit);

void breakdown_draw_tasks(struct page *page, const struct view *view, const struct task_table *table, size_t limit);
void breakdown_write_tasks(struct json *json, const struct view *view, const struct task_table *table, size_t limit);
