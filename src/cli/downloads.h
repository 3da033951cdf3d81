/* debuginfod as a command shows it: its options, the progress bar, Ctrl-C, and a line about what went wrong. */
#pragma once

#include <signal.h>

#include "cli/command.h"
#include "cli/record_status.h"
#include "object/debug_file.h"
#include "object/download.h"

struct download_settings {
    bool off;
    struct download_budget budget; /* so a command that downloads in several places has one time limit */
};

/* Rows for a table of options, given the offset of a struct download_settings. */
/* clang-format off */
#define DOWNLOAD_OPTIONS(base)                                                                                \
    {"debuginfod-timeout", 0, OPTION_DURATION, (base) + offsetof(struct download_settings, budget.limit_ns), \
     "DURATION", "wait this long in all for DEBUGINFOD_URLS: 30s"},                                          \
    {"no-debuginfod", 0, OPTION_FLAG, (base) + offsetof(struct download_settings, off), NULL,                \
     "ignore DEBUGINFOD_URLS"}
/* clang-format on */

struct downloads {
    struct downloader downloader;
    struct debug_search *search;
    struct status_line line;
    bool catches_interrupt;
    struct sigaction earlier_action;
};

/* Whether DEBUGINFOD_URLS is set, and the settings allow its use. */
bool downloads_wanted(const struct download_settings *settings);

/*
 * Gives `search` a downloader until the end, if one is wanted. This alone loads nothing and asks no server. From the
 * first download on, Ctrl-C skips the rest, and a second one ends dwell.
 */
void downloads_begin(struct downloads *downloads, struct download_settings *settings, struct debug_search *search);

/* Removes the bar and says what failed. May be called twice. */
void downloads_end(struct downloads *downloads);
