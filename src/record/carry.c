#include "record/carry.h"

enum {
    SPARE_ROWS = 4096
};

struct error *carry_init(struct carry *carry)
{
    *carry = (struct carry){0};
    return profile_create(&carry->profile);
}

void carry_deinit(struct carry *carry)
{
    MAP_EACH(entry, &carry->waits)
        free(entry->value);
    map_deinit(&carry->waits);
    map_deinit(&carry->blocks);
    profile_destroy_pointer(&carry->profile);
    *carry = (struct carry){0};
}

struct error *carry_begin_wait(struct carry *carry, struct copier *copier, struct profile_sample sample,
                               struct profile_wait wait, struct carried_wait **ret)
{
    TRY(copier_add_wait(copier, sample, wait));
    sample = carry->profile->samples.items[carry->profile->samples.count - 1];
    uint32_t tid = carry->profile->threads.items[sample.thread].tid;
    carry_end_wait(carry, tid);
    AUTO_FREE struct carried_wait *carried = calloc(1, sizeof(*carried));
    TRY_ALLOC(carried && map_put(&carry->waits, tid, carried));
    carried->sample = sample;
    *ret = TAKE(carried);
    return NULL;
}

void carry_end_wait(struct carry *carry, uint32_t tid)
{
    free(map_remove(&carry->waits, tid));
}

struct error *carry_hold_block(struct carry *carry, struct copier *copier, struct profile_block block)
{
    TRY(copier_add_block(copier, block));
    TRY_ALLOC(map_put(&carry->blocks, block.id, (void *)(uintptr_t)carry->profile->blocks.count));
    return NULL;
}

void carry_release_block(struct carry *carry, uint64_t id)
{
    uintptr_t known = (uintptr_t)map_remove(&carry->blocks, id);
    if (known)
        carry->profile->blocks.items[known - 1].samples = 0;
}

bool carry_is_wasteful(const struct carry *carry)
{
    size_t wanted = carry->waits.count + carry->blocks.count;
    return carry->profile->samples.count + carry->profile->blocks.count > 2 * wanted + SPARE_ROWS;
}

struct error *carry_compact(struct carry *carry, uint64_t stale_ns)
{
    CLEANUP(carry_deinit) struct carry other = {0};
    CLEANUP(copier_destroy_pointer) struct copier *copier = NULL;
    TRY(carry_init(&other));
    TRY(copier_create(other.profile, carry->profile, &copier));
    MAP_EACH(entry, &carry->waits) {
        const struct carried_wait *old = entry->value;
        if (old->seen_ns < stale_ns)
            continue;
        struct carried_wait *copy;
        TRY(carry_begin_wait(&other, copier, old->sample, carry->profile->waits.items[old->sample.wait], &copy));
        copy->written_ns = old->written_ns;
        copy->seen_ns = old->seen_ns;
    }
    VECTOR_EACH(block, &carry->profile->blocks)
        TRY(block->samples ? carry_hold_block(&other, copier, *block) : NULL);

    struct carry old = *carry;
    *carry = other;
    other = old;
    return NULL;
}
