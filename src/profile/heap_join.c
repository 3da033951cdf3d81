#include "profile/heap.h"

#include "base/hash.h"
#include "base/map.h"

static uint32_t pid_of(const struct profile *profile, const struct profile_block *block)
{
    return profile->threads.items[block->thread].pid;
}

uint64_t block_identity(const struct profile *profile, const struct profile_block *block)
{
    return hash_pair(hash_pair(block->id, block->size_bytes), pid_of(profile, block));
}

static bool was_carried(const struct profile_block *block)
{
    return block->id && block->flags & BLOCK_BEGAN_EARLIER;
}

/* Gives `block` the later of the two ends, and leaves `piece` without samples, to be removed. */
static void absorb(struct profile_block *block, struct profile_block *piece)
{
    if (block_end_ns(piece) > block_end_ns(block) || (block->fate == FATE_HELD && piece->fate != FATE_HELD)) {
        block->lifetime_ns = (uint64_t)MAX(block_end_ns(piece), block->time_ns) - (uint64_t)block->time_ns;
        block->fate = piece->fate;
    }
    piece->samples = 0;
}

/* The pieces that were carried into later periods become one, which then joins the row that has the allocation. */
static struct error *join_pieces(struct profile *profile)
{
    CLEANUP(map_deinit) struct map carried = {0};
    VECTOR_EACH(block, &profile->blocks) {
        if (!was_carried(block))
            continue;
        struct profile_block *known = map_get(&carried, block_identity(profile, block));
        if (known)
            absorb(known, block);
        else
            TRY_ALLOC(map_put(&carried, block_identity(profile, block), block));
    }
    VECTOR_EACH(block, &profile->blocks) {
        bool may_go_on = block->id && !was_carried(block) && block->fate == FATE_HELD;
        struct profile_block *piece = may_go_on ? map_get(&carried, block_identity(profile, block)) : NULL;
        if (piece)
            absorb(block, piece);
    }
    return NULL;
}

/* For each process, the carried piece that lasts longest. */
static struct error *find_witnesses(struct profile *profile, struct map *witnesses)
{
    VECTOR_EACH(block, &profile->blocks) {
        if (!was_carried(block))
            continue;
        const struct profile_block *known = map_get(witnesses, pid_of(profile, block));
        if (!known || block_end_ns(block) > block_end_ns(known) ||
            (block_end_ns(block) == block_end_ns(known) && block->time_ns < known->time_ns))
            TRY_ALLOC(map_put(witnesses, pid_of(profile, block), block));
    }
    return NULL;
}

/* If a later period has the process but not the block, that met its fate in a period which is missing. */
static struct error *doubt_dropped_blocks(struct profile *profile)
{
    CLEANUP(map_deinit) struct map witnesses = {0};
    TRY(find_witnesses(profile, &witnesses));
    VECTOR_EACH(block, &profile->blocks) {
        const struct profile_block *witness = map_get(&witnesses, pid_of(profile, block));
        int64_t end_ns = block_end_ns(block);
        if (block->fate == FATE_HELD && witness && witness->time_ns < end_ns && end_ns < block_end_ns(witness))
            block->fate = FATE_UNKNOWN;
    }
    return NULL;
}

struct error *heap_join(struct profile *profile)
{
    TRY(join_pieces(profile));
    TRY(profile->info.has_gaps ? doubt_dropped_blocks(profile) : NULL);
    size_t kept = 0;
    VECTOR_EACH(block, &profile->blocks) {
        if (block->samples)
            profile->blocks.items[kept++] = *block;
    }
    profile->blocks.count = kept;
    profile->info.peak_is_marked = false;
    return heap_derive(profile);
}
