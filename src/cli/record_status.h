/* What `record` shows on standard error: a live line on a terminal, and a summary at the end. */
#pragma once

#include "record/recorder.h"

/* Zeroed but for the first two. */
struct status_line {
    const char *target;
    bool shares_terminal; /* a command is running, whose own output must stay readable */
    bool shown;
};

/* Draws only on a terminal. `text` has been escaped. */
void status_line_show(struct status_line *line, const char *text);
void status_line_update(struct status_line *line, const struct recorder_progress *progress);
void status_line_remove(struct status_line *line);

/* How many samples there are, and how far to trust them. */
void status_print_summary(const char *target, const struct recorder_progress *progress);
void status_print_warnings(const struct warnings *warnings);
