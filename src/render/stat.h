/* What `stat` prints. */
#pragma once

#include "analysis/count_plan.h"
#include "render/page.h"

struct stat_result {
    const char *target;
    const struct count_plan *plan;
    const struct counts *counts;
    uint64_t interval_end_ns;             /* from the start of counting; 0 for the totals */
    struct run_spread user_ns, system_ns; /* of a command that was counted from its start to its end */
};

void stat_draw(struct page *page, const struct stat_result *result);

/* With `on_one_line`, it can stand among the others of a series. */
void stat_write_json(struct buffer *buffer, const struct stat_result *result, bool on_one_line);
