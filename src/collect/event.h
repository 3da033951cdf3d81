/* What a collector reports, in one form whichever collector it is. Pointers last only while the event is handled. */
#pragma once

#include "abi/sample.h"
#include "process/proc.h"
#include "unwind/walk.h"

enum event_kind {
    EVENT_SAMPLE,
    EVENT_MAPPING, /* executable memory has appeared */
    EVENT_FORK,    /* a process, or a thread if `pid` is the parent's */
    EVENT_EXEC,
    EVENT_RENAME,
    EVENT_EXIT,
    EVENT_GAP_BEGINS, /* from here, any of the events above but samples may have been lost */
    EVENT_GAP_ENDS,   /* until here; this can also come alone */
};

struct raw_sample {
    enum walk_outcome outcome; /* the perf collector walks nothing, so its user stacks are all WALK_MISSED */
    bool used_frame_pointer;
    const uint64_t *kernel_frames, *user_frames; /* innermost first */
    size_t kernel_count, user_count;

    /* As in struct sample_header. `space_id` is 0 from the perf collector. */
    uint64_t space_id, exec_pages, table_ns;

    /* For finishing the walk, if `copy_count` is not 0. The registers are those of user frame `frame_index`. */
    struct registers registers;
    size_t frame_index;
    struct stack_copy copies[2];
    size_t copy_count;
};

struct event {
    enum event_kind kind;
    uint64_t time_ns; /* on the kernel's monotonic clock */
    uint32_t pid, tid;
    union {
        struct raw_sample sample;
        struct mapping_report mapping;
        struct {
            uint32_t pid, tid;
        } parent;
        const char *name; /* after an exec or a renaming */
    };
};
