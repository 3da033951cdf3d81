/*
 * The first line of a sample. Its fields come in this order, and each may be missing:
 *
 *     my pool 12  4100/4107  [003] U  2026-01-05 10:00:00.123456  5.000001:  250000 cycles:u:  TAIL
 *     name        pid/tid    cpu misc time of day                 time       period event
 *
 * A name may hold anything, so the fields are found outwards from an anchor.
 */
#pragma once

#include "base/text.h"

/* In order of how surely they mark a heading. */
enum heading_anchor {
    ANCHOR_NONE,
    ANCHOR_EVENT,
    ANCHOR_TIME
};

struct heading {
    enum heading_anchor anchor;
    struct text name;  /* of the thread */
    uint32_t pid, tid; /* equal if only one was printed */
    uint64_t time_ns, period;
    bool has_period;
    struct text event;  /* without its colon */
    struct text record; /* in place of an event, for a line that is no sample: "SWITCH", "LOST", "metric" */
    struct text tail;   /* a tracepoint's payload, data addresses, and the frame of a sample without a call chain */
};

/* False if the line has no anchor as sure as `least`. */
bool heading_parse(struct text line, enum heading_anchor least, struct heading *ret);
