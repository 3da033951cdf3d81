/* The tables of `dwell report` that are about data rather than code. */
#pragma once

#include "cli/reading.h"
#include "render/report.h"

#define TYPES_TABLE "types"
#define ACCESS_TABLE "memory-access"

static inline bool report_is_of_data(const char *table)
{
    return strcmp(table, TYPES_TABLE) == 0 || strcmp(table, ACCESS_TABLE) == 0;
}

MUST_CHECK struct error *report_data(const struct profile *profile, const char *table,
                                     const struct report_options *options, struct reading_settings *reading,
                                     bool is_json, struct page *page);
