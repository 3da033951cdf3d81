/* Putting Python frames among native ones: each call of the interpreter's loop runs the frames up to one entry. */
#pragma once

#include "runtime/python/eval_loop.h"
#include "runtime/runtime.h"

struct python_call {
    struct named_call call;   /* without a function if there is none to show */
    bool is_entry, is_paused; /* as in struct python_frame */
};

struct python_calls {
    const struct python_call *items; /* innermost first */
    size_t count;
    bool is_whole; /* the outermost is there */
};

/* How many of a stack's frames are the loop's. */
size_t python_count_loops(const struct eval_loop *loop, const struct runtime_sample *sample);

/* Whether its innermost frame is. */
bool python_is_in_loop(const struct eval_loop *loop, const struct runtime_sample *sample);

/* Where the two do not fit, the calls stay together and in order, and the weave is marked as truncated. */
MUST_CHECK struct error *python_merge(const struct eval_loop *loop, const struct runtime_sample *sample,
                                      struct python_calls calls, struct weave *weave);
