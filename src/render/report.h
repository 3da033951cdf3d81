/* What `dwell report` prints. */
#pragma once

#include "analysis/functions.h"
#include "analysis/tallies.h"
#include "render/page.h"

enum report_table {
    REPORT_OVERVIEW, /* the top of the functions, and a tree with its chains joined */
    REPORT_FUNCTIONS,
    REPORT_TREE,
    REPORT_BINARIES,
    REPORT_LINES,
    REPORT_SOURCE_FILES,
    REPORT_PROCESSES,
    REPORT_THREADS,
    REPORT_LABELS,
    REPORT_RATIOS,
    REPORT_BRANCHES,
    REPORT_SYSCALLS,
    REPORT_FILES,
    REPORT_MIGRATIONS,
    REPORT_WAKEUPS,
    REPORT_LEAKS,
    REPORT_SHORT_LIVED,
    REPORT_NEIGHBOURS, /* callers, callees or both */
    REPORT_OF_DATA,    /* one that only render/data_tables.h makes */
    REPORT_OF_TRACE,   /* one that only render/trace/tables.h makes */
};

struct report_options {
    const char *source;                /* the file's name, for a profile that does not say what was recorded */
    const struct selection *selection; /* the view's; the tables of lines and source files need it */
    enum report_table table;
    enum function_order order;
    enum tally_split split;        /* for the tables of system calls, files, migrations and wake-ups */
    size_t limit;                  /* rows of each table; 0 for the table's own default, SIZE_MAX for everything */
    const char *callers, *callees; /* regular expressions, for REPORT_NEIGHBOURS */
};

static inline bool report_is_of_tallies(enum report_table table)
{
    return table == REPORT_SYSCALLS || table == REPORT_FILES || table == REPORT_MIGRATIONS;
}

MUST_CHECK struct error *report_draw(struct page *page, const struct view *view, const struct report_options *options);
MUST_CHECK struct error *report_write_json(struct buffer *buffer, const struct view *view,
                                           const struct report_options *options);
