#include "record/hit_context.h"

#include <string.h>

#include "base/text.h"

/* To a waiter these are as good as interrupts, but they are the whole work of threads of their own. */
static bool is_thread_loop(const char *name)
{
    return strcmp(name, "do_idle") == 0 || strcmp(name, "irq_thread") == 0;
}

/* The function that a tracepoint is, where the compiler has not inlined it. */
static bool is_tracepoint(const char *name)
{
    return string_starts_with(name, "trace_") || string_starts_with(name, "__do_trace_");
}

void hit_context_enter(struct hit_context *context, uint32_t index, const char *name, enum name_clue clue)
{
    if (!hit_context_is_interrupt(context))
        context->borrowed_at = index;
    if (clue == CLUE_INTERRUPT && is_thread_loop(name))
        clue = CLUE_NONE;
    kernel_context_enter(&context->kernel, clue);
    if (clue == CLUE_INTERRUPT)
        context->in_dwell = false;
    if (clue == CLUE_TRACING)
        context->in_dwell |= strstr(name, "_dwell_") != NULL;
    else if (!is_tracepoint(name))
        context->shown_count = index + 1;
}
