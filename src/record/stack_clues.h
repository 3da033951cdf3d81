/* What a stack says about a wait. Each location is examined once. */
#pragma once

#include "record/batch.h"
#include "record/code_signs.h"
#include "record/name_clue.h"

struct stack_clues {
    bool has_kernel_frames;
    enum name_clue kernel;  /* a stop or a fault anywhere in them; otherwise the innermost */
    enum name_clue user;    /* the innermost, of the few frames that can be a library's way to wait */
    enum name_clue purpose; /* what a language's runtime is using a condition for */
    bool in_openmp;         /* it called the kernel from GNU's runtime */
    struct global_lock gil; /* the thread's; the caller adds this */

    /*
     * Sets of enum code_sign: of the function that decides to wait, and of its caller. That is the innermost which
     * changes memory atomically or looks for a deadlock; those below it only make the call.
     */
    unsigned signs, caller_signs;
};

/* A zeroed one is empty. It holds for the rows of one profile. */
struct clue_cache {
    VECTOR(struct location_clues) locations;
};

void clue_cache_deinit(struct clue_cache *cache);

MUST_CHECK struct error *clue_cache_name(struct clue_cache *cache, const struct profile *profile, uint32_t location,
                                         enum name_clue *ret);

/* From the names on a stack alone. */
MUST_CHECK struct error *clue_cache_names(struct clue_cache *cache, const struct profile *profile, uint32_t stack,
                                          struct stack_clues *ret);

/* `frames` are those that `stack` was made of. Machine code is read only if `with_signs`. */
MUST_CHECK struct error *clue_cache_stack(struct clue_cache *cache, const struct profile *profile, uint32_t stack,
                                          const struct batch_frame *frames, size_t frame_count, bool with_signs,
                                          struct stack_clues *ret);
