/* What the parts of `dwell top` share. */
#pragma once

#include "cli/captured_output.h"
#include "cli/record_options.h"
#include "cli/supervisor.h"
#include "record/live.h"
#include "render/report.h"
#include "tui/explorer.h"

/* Periods end where batches do, so one that is short by less than this has had its time. */
#define PERIOD_SLACK_NS (125 * MILLISECOND_NS)

struct top_options {
    struct record_options record;
    struct selection selection;
    const char *table;
    uint64_t interval_ns, window_ns, limit;
    bool batch, json;
};

struct top_table {
    const char *name;
    enum screen_id screen;
    enum report_table report; /* unless it is that of the waits */
};

struct top {
    struct top_options *options;
    const struct top_table *table;
    const char *target; /* in words */
    const struct debug_search *search;
    struct live *live;
    struct supervisor supervisor;
    struct captured_output *output; /* NULL unless there is both a command and a screen */
    int command_status;             /* once the command has been waited for */
};

/* Each goes on until the recording ends or the user has had enough. */
MUST_CHECK struct error *top_show(struct top *top);
MUST_CHECK struct error *top_print(struct top *top);
