/*
 * The kernel steps a probed `ret`, but emulates a probed jump. After its last jump a function can only go on to its
 * return, and mostly has its result in some register already. So the jumps that lead there can be probed instead.
 */
#pragma once

#include "collect/probe_sites.h"

struct direct_jump {
    uint64_t elf_vaddr, destination;
};

struct direct_jumps {
    VECTOR(struct direct_jump) jumps;
};

/*
 * Replaces those returns of a function that allow it. All from `start` to `end` is known to be instructions, and `all`
 * has every jump that leads into them.
 */
MUST_CHECK struct error *x86_hasten_exits(const struct elf_file *file, uint64_t start, uint64_t end,
                                          const struct direct_jumps *all, struct function_exits *found);
