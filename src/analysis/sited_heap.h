/* The selected blocks of a profile, by the site and the name of the process that allocated them. */
#pragma once

#include "analysis/sites.h"

struct sited_block {
    uint64_t group; /* see heap_group() */
    const struct profile_block *block;
};

/* Refers to its profile, and must not move. A zeroed one may be given to sited_heap_deinit(). */
struct sited_heap {
    struct view view; /* of METRIC_LIVE, with frames and selected blocks but no stacks */
    struct sites sites;
    bool *threads;                     /* for each row of the profile, whether it is selected */
    VECTOR(struct sited_block) blocks; /* in order of group */
    bool several_processes;            /* by name */
};

/* Fails, saying what is missing, if the profile has no blocks. */
MUST_CHECK struct error *sited_heap_init(struct sited_heap *heap, const struct profile *profile,
                                         const struct selection *selection);
void sited_heap_deinit(struct sited_heap *heap);

struct heap_place {
    uint32_t process; /* its name, a string of the profile */
    uint32_t site;
};

static inline uint64_t heap_group(struct heap_place place)
{
    return (uint64_t)place.process << 32 | place.site;
}

static inline struct heap_place heap_place_of(const struct sited_block *block)
{
    return (struct heap_place){.process = (uint32_t)(block->group >> 32), .site = (uint32_t)block->group};
}

/* How many of `count` blocks, which is not 0, are in the group of the first. */
size_t heap_group_length(const struct sited_block *blocks, size_t count);
