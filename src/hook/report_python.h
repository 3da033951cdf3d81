/* The hook's walk of its own thread's Python frames. May change errno. */
#pragma once

#include "hook/report_lane.h"

enum {
    PYTHON_WALK_BYTES = sizeof(uint64_t[PYTHON_BUFFER_WORDS])
};

/* False unless the recorder has found an interpreter in this process, or in the one that it was forked from. */
bool python_find_own(const struct channel_memory *memory, uint32_t pid, struct python_process *ret);

/* Writes the frames as "abi/python.h" has them, in at most PYTHON_WALK_BYTES. Returns their size. */
size_t python_describe_own(struct channel_memory *memory, const struct lane_claim *claim,
                           const struct python_process *process, uint64_t *into);
