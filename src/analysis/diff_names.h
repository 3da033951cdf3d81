/* Which frames of different runs are the same code. Private to this folder. */
#pragma once

#include "analysis/diff.h"
#include "analysis/frames.h"

struct diff_names {
    struct diff *diff;
    struct frame_table frames;              /* of the diff's view */
    struct profile *files;                  /* its strings are the names of the files that have unnamed functions */
    VECTOR(struct unnamed_file) file_facts; /* for each of those */
    struct buffer name;
};

/* The diff has its runs and an empty view. This notes in it what was renamed and rebuilt. */
MUST_CHECK struct error *diff_names_init(struct diff_names *names, struct diff *diff);
void diff_names_deinit(struct diff_names *names);

/* The frame of the diff's view that a frame of a run is. `outermost` is whether it has no caller. */
MUST_CHECK struct error *diff_names_find(struct diff_names *names, const struct view_frame *frame, bool outermost,
                                         uint32_t *ret);
