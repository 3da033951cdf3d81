/* The tables of binaries, source lines and files, processes, threads and labels. Each gives the first `limit` rows. */
#pragma once

#include "analysis/breakdown.h"
#include "analysis/label_costs.h"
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

/* Here `limit` is of the values of each key. */
void breakdown_draw_labels(struct page *page, const struct view *view, const struct label_table *table, size_t limit);
void breakdown_write_labels(struct json *json, const struct label_table *table, size_t limit);
