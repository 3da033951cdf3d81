/* The displays of a trace, from their vertical blanks. The kernel reports those only while somebody needs them. */
#pragma once

#include "analysis/trace/gpu_owner.h"

struct display {
    uint32_t crtc;
    uint64_t period_ns;            /* the median */
    const struct gpu_mark *blanks; /* in order of time */
    size_t blank_count;
};

/* A zeroed one is empty. */
struct displays {
    VECTOR(struct display) list; /* those that have a period, by CRTC */
    struct gpu_mark *blanks;
};

MUST_CHECK struct error *displays_init(struct displays *displays, const struct gpu_activity *activity);
void displays_deinit(struct displays *displays);

/* From one vertical blank to the next. */
struct refresh {
    struct time_range range;
    uint32_t number; /* of the blank that ends it */
};

/* The refresh that holds a time. Blanks that were not reported are placed by the count of those around them. */
bool display_find_refresh(const struct display *display, uint64_t time_ns, struct refresh *ret);
