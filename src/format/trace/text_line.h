/* One line of ftrace's text or of trace-cmd's: "INSTANCE: NAME-TID (PID) [CPU] FLAGS TIME: EVENT: FIELDS". */
#pragma once

#include "format/trace/made_up.h"

struct text_line {
    struct text instance, task; /* either may be empty */
    uint32_t pid;               /* 0 if it is not given */
    uint64_t cpu, time_ns;
    bool is_in_ticks; /* and `time_ns` is not what it says */
    struct made_up_common common;
    struct text body; /* what follows the time */
};

/* False if it is no event's. */
bool text_line_parse(struct text line, struct text_line *ret);

/* Takes the name of the event from a line's body. For what ftrace prints without a name, takes nothing, and gives one.
 */
struct text text_line_take_name(struct text *body, struct buffer *scratch);

/* "CPU:1 [LOST 25 EVENTS]", or "INSTANCE: CPU:1 [25 EVENTS DROPPED]". Sets the instance and the CPU. */
bool text_line_parse_loss(struct text line, struct text_line *ret, uint64_t *count_ret);
