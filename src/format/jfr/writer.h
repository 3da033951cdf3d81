/*
 * What the parts of the writer share. A file has its profile twice: exactly, in events of dwell's own; and for other
 * tools, in async-profiler's events. Those cannot take a field for a weight, since its converter reads them by
 * position.
 */
#pragma once

#include <math.h>

#include "analysis/view.h"
#include "format/jfr/encoding.h"
#include "format/jfr/names.h"

/* The keys that async-profiler's converter takes for granted. */
enum jfr_thread_state {
    JFR_KEY_DEFAULT,
    JFR_KEY_RUNNABLE,
    JFR_KEY_SLEEPING
};

/* Times are in ticks of a nanosecond, from 0. */
struct jfr_writer {
    const struct view *view;
    bool as_async_profiler;
    struct buffer events;
    uint32_t *thread_keys; /* for each of the profile's threads */
    bool *used_stacks;     /* for each of its stacks, whether an event refers to it */
};

/* The key of a stack, which its pool then has. The empty stack has one too, since the converter does not expect null.
 */
static inline uint64_t jfr_use_stack(struct jfr_writer *writer, uint32_t stack)
{
    writer->used_stacks[stack] = true;
    return (uint64_t)stack + 1;
}

/* The nearest that fits a field. */
static inline uint64_t jfr_whole(double value)
{
    return value > 0 ? (uint64_t)MIN(round(value), 0x1p62) : 0;
}

/* Appends an event whose fields are all numbers. */
#define JFR_PUT_EVENT(buffer, ...)        \
    do {                                  \
        size_t start_ = (buffer)->length; \
        JFR_PUT(buffer, __VA_ARGS__);     \
        jfr_end_event(buffer, start_);    \
    } while (0)

/* write_metadata.c */
MUST_CHECK struct error *jfr_put_metadata(struct buffer *file);

/* write_events.c: async-profiler's settings and events. */
MUST_CHECK struct error *jfr_put_common_events(struct jfr_writer *writer);

/* write_heap.c: dwell's blocks, and async-profiler's mallocs and frees. */
MUST_CHECK struct error *jfr_put_heap(struct jfr_writer *writer);

/* write_constants.c: one checkpoint, with all that the events refer to. */
MUST_CHECK struct error *jfr_put_checkpoint(const struct jfr_writer *writer, struct buffer *file);
