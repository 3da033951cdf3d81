/* What a processed profile says about itself: its version, categories and the schemas of its markers. */
#pragma once

#include "format/format.h"
#include "format/tracks.h"

#define MARKER_WAIT "dwell:wait"
#define MARKER_WAKEUP "dwell:wakeup"

static inline double firefox_ms(double ns)
{
    return ns / 1e6;
}

/* Whether samples say how much of their time was on a CPU. */
bool firefox_has_cpu_time(const struct tracks *tracks);

/* Writes "meta" into the open object. */
void firefox_write_meta(struct json *json, const struct tracks *tracks, const struct format_output *output);
