/* What the beginning of a text shows of the fields that perf was asked for, and whether it is perf's at all. */
#pragma once

#include "format/perf_script/heading.h"

struct layout {
    enum heading_anchor anchor; /* what marks a heading */
    bool has_tabs;              /* before the frames, as perf wrote them, so that no other line is one */
    bool is_perf;
};

struct layout layout_guess(struct text start);

/* Whether a line is a frame of a call chain, or at least is indented as one. */
bool layout_is_frame(struct layout layout, struct text line);
