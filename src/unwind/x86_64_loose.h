/*
 * Rows for an interrupted instruction in code that follows no ABI and mostly keeps a frame pointer, as that of a JIT
 * compiler does. Following the frame pointer where the function has not set it up would skip a caller.
 */
#pragma once

#include "base/cursor.h"
#include "unwind/plan.h"

struct loose_code {
    /* The bytes from `address` on; none if they are not known. They last until the next call. */
    struct cursor (*at)(void *context, uint64_t address);
    void *context;
    bool is_v8_builtin; /* so it calls only with a frame, and may use its caller's frame pointer without one */
};

/* Gives PLAN_FRAME_POINTER if the frame pointer is this function's, a derived PLAN_ROW if not, or else PLAN_NONE. */
void loose_code_plan(const struct loose_code *code, uint64_t address, struct plan *ret);
