/* What the search for a function's exits needs to know of its instructions. Each architecture implements this. */
#pragma once

#include "collect/probe_sites.h"

enum {
    PROBE_CODE_LONGEST_BYTES = 15
};

struct flow {
    uint8_t length;
    enum flow_effect {
        FLOW_GOES_ON, /* a call too */
        FLOW_BRANCH,
        FLOW_JUMP,
        FLOW_RETURN,
        FLOW_TRAP,
    } effect;
    enum flow_route {
        FLOW_DIRECT,       /* to `destination` */
        FLOW_THROUGH_SLOT, /* to the address that is stored there */
        FLOW_COMPUTED,
    } route;
    uint64_t destination;
};

bool probe_code_decode(const struct elf_file *file, uint64_t elf_vaddr, struct flow *ret);

struct direct_jump {
    uint64_t elf_vaddr, destination;
};

struct direct_jumps {
    VECTOR(struct direct_jump) jumps;
};

/*
 * Replaces those returns of a function for which something else is cheaper to probe. All from `start` to `end` is known
 * to be instructions, and `all` has every jump that leads into them.
 */
MUST_CHECK struct error *probe_code_hasten_exits(const struct elf_file *file, uint64_t start, uint64_t end,
                                                 const struct direct_jumps *all, struct function_exits *found);
