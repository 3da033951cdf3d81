/*
 * The DWARF of a recording's binaries, within one budget. What fits is read as the samples come. For the rest, only
 * the addresses are noted, and their chains follow as revisions when the binary has gone or the recording has ended.
 * So no DWARF, however large, holds up the journal or stays in memory. All of it belongs to the journal's thread.
 */
#pragma once

#include "base/warnings.h"
#include "record/binaries.h"

#define SOURCE_PAST_BUDGET "its DWARF does not fit in the memory for that, so it has no lines or inlined calls"

/* A zeroed pool is empty. */
struct source_pool {
    struct warnings *warnings; /* gets one for each binary that has lost names; may be NULL */
    uint64_t budget_bytes;     /* 0 for the default */
    bool without_revisions;    /* what does not fit gets no chains, and a problem that says so */
    VECTOR(struct source *) sources;
    uint64_t loaded_bytes;
    struct elf_file *spare; /* see struct dwarf_places; kept only while several sources are being finished */
};

void source_pool_deinit(struct source_pool *pool);

/*
 * Sets `binary->source` if the binary has DWARF, and otherwise `BINARY_NO_LINES` in `row`. Its debug lookup is
 * finished. `row` is how the profile is to describe the binary.
 */
MUST_CHECK struct error *source_pool_introduce(struct source_pool *pool, struct binary *binary, struct profile *profile,
                                               struct profile_binary *row);

/* Gives a new location in the binary its chain, now or later. */
MUST_CHECK struct error *source_pool_name(struct source_pool *pool, const struct binary *binary,
                                          struct profile *profile, uint32_t location);

/* After each batch. */
MUST_CHECK struct error *source_pool_tidy(struct source_pool *pool, const struct binary_list *retired,
                                          struct profile *profile);

/* After the last batch, until `*done_ret`: adds the revisions of one binary. */
MUST_CHECK struct error *source_pool_finish_next(struct source_pool *pool, struct profile *profile, bool *done_ret);

/* Between batches: adds the revisions of all the addresses noted so far, for a file that is about to be closed. */
MUST_CHECK struct error *source_pool_catch_up(struct source_pool *pool, struct profile *profile);
