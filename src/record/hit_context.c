#include "record/hit_context.h"

#include <string.h>

#include "base/text.h"

/* To a waiter these are as good as interrupts, but they are the whole work of threads of their own. */
static bool is_thread_loop(const char *name)
{
    return strcmp(name, "do_idle") == 0 || strcmp(name, "irq_thread") == 0;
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
    else
        context->shown_count = index + 1;
}
