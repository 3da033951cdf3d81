/* An interrupted instruction in code that was generated at run time, whose function may have no frame just then. */
#pragma once

#include "unwind/frame_state.h"
#include "unwind/plan.h"

/* False if the frame pointer may be a caller's, and nothing shows whether it is. `input` has `read_code`. */
bool generated_plan(const struct walk_input *input, const struct frame_state *state, struct plan *ret);
