/* A recording that runs on a thread of its own into a history, so that whoever looks at it may take their time. */
#pragma once

#include "record/recorder.h"

struct live;

struct live_status {
    uint64_t settled_ns;      /* up to when periods can be cut */
    bool has_ended;           /* and its last samples are in the history */
    enum ending_cause ending; /* why, unless it failed or was stopped */
};

/* The settings need no output, nor a `signal_fd`. `keep_ns` is the longest period that will be cut. */
MUST_CHECK struct error *live_create(const struct recorder_settings *settings, uint64_t keep_ns, struct live **ret);
void live_destroy(struct live *live);
DEFINE_CLEANUP(struct live, live_destroy)

/* See recorder_advice(). */
const char *live_advice(const struct live *live);

/* See collector_kernel_bytes(). */
uint64_t live_kernel_bytes(const struct live *live);

MUST_CHECK struct error *live_start(struct live *live);

/* Readable from when the status may have changed until live_poll(). */
int live_news_fd(const struct live *live);
struct live_status live_poll(struct live *live);

/* See history_cut(). */
MUST_CHECK struct error *live_cut(struct live *live, struct time_range *range, struct profile **ret);

void live_keep(struct live *live, uint64_t keep_ns);

/* Has the settings' chooser asked about every process again, soon. */
void live_choose_again(struct live *live);

/* Asks for recorder_trace_syscalls(). A later live_take_refusal() gives its error, if it has one. */
void live_trace_syscalls(struct live *live);
MUST_CHECK struct error *live_take_refusal(struct live *live);

/* Ends the recording if it has not ended, and returns its error. */
MUST_CHECK struct error *live_stop(struct live *live, struct recorder_progress *ret);
