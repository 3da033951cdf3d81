/* The tables of binaries, source lines and files, processes and threads. Each function gives the first `limit` rows. */
#pragma once

#include "analysis/breakdown.h"
#include "analysis/lines.h"
#include "render/json.h"
#include "render/page.h"

void breakdown_draw_binaries(struct page *page, const struct view *view, const struct binary_table *table,
                             size_t limit);
void breakdown_write_binaries(struct json *json, const struct view *view, const struct binary_table *table,
                              size_t limit);

void breakdown_draw_lines(struct page *page, const struct view *view, const struct line_table *table, size_t limit);
void breakdown_write_lines(struct json *json, const struct line_table *table, size_t limit);

void breakdown_draw_tasks(struct page *page, const struct view *view, const struct task_table *table, size_t limit);
void breakdown_write_tasks(struct json *json, const struct view *view, const struct task_table *table, size_t limit);
