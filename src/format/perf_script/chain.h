/* Turns the frames of one sample after another, innermost first, into a profile's stacks. */
#pragma once

#include "base/buffer.h"
#include "format/perf_script/frame.h"
#include "profile/profile.h"

/* What the text after an address comes to. */
struct chain_code {
    uint32_t binary;
    uint32_t first_name, name_count; /* in `names`, outermost first; a JIT may name several calls at once */
    uint32_t location;               /* when it is named, and has neither lines nor inlined frames */
    bool inlined, in_kernel;
    bool names_binary, is_in_file; /* it was printed, and is a file */
};

struct chain_frame {
    uint64_t address;
    struct chain_code code;
    uint32_t file, line;
};

/* Starts zeroed but for the profile. */
struct chain {
    struct profile *profile;
    VECTOR(struct chain_frame) frames;
    bool saw_binary;            /* in any frame so far */
    bool has_runtime_addresses; /* of these frames; otherwise they may be offsets in their files */

    /* Comparing a line with the known ones is several times faster than taking it apart. */
    VECTOR(struct chain_known) known;
    VECTOR(uint32_t) names; /* strings */
    struct buffer known_text;
    struct index known_index;

    VECTOR(struct profile_symbol) symbols; /* scratch, like `name` */
    struct buffer name;
};

void chain_deinit(struct chain *chain);

MUST_CHECK struct error *chain_add_frame(struct chain *chain, struct frame_text text);

/* For the frame that was added last. */
MUST_CHECK struct error *chain_add_source(struct chain *chain, struct frame_source source);

/* Puts the frames under `*stack`, replaces that by the result, and begins the next chain. */
MUST_CHECK struct error *chain_finish(struct chain *chain, uint32_t *stack);
