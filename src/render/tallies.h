/* The tables of system calls, files and migrations. `limit` is as in struct report_options. */
#pragma once

#include "analysis/tallies.h"
#include "render/json.h"
#include "render/page.h"
#include "render/quantity.h"

void tallies_draw(struct page *page, const struct tally_table *table, size_t limit);
void tallies_write_json(struct json *json, const struct tally_table *table, size_t limit);

/* The same, into an object that is open. */
void tallies_write_members(struct json *json, const struct tally_table *table, size_t limit);

/* "ENOENT", or "errno 600". */
struct quantity failure_name(uint32_t code);
