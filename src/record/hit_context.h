/* What the kernel's frames say about a hit of a tracepoint: whose doing it was, and which of them are worth showing. */
#pragma once

#include "record/name_clue.h"

#define INTERRUPT_THREAD_NAME "[interrupt]"

/* Zeroed, it has seen no frame. */
struct hit_context {
    struct kernel_context kernel;
    uint32_t borrowed_at; /* the frame from which the kernel was not working for the thread */
    uint32_t shown_count; /* of the frames; those after them are the tracing's own */
    bool in_dwell;        /* one of dwell's BPF programs has caused the hit */
};

/* Takes in the kernel frame at `index`, from the outermost inwards. `name` is empty if it has none. */
void hit_context_enter(struct hit_context *context, uint32_t index, const char *name, enum name_clue clue);

static inline bool hit_context_is_interrupt(const struct hit_context *context)
{
    return context->kernel.in_interrupt || context->kernel.in_others_softirq;
}
