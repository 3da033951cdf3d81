#include "profile/folding.h"

#include "base/hash.h"

/* What one of the whole profile's stacks becomes. */
struct fold {
    uint32_t shown;   /* where a stack ends here */
    uint32_t bare;    /* as the caller of an interpreted frame */
    bool interpreted; /* it has such a frame */
};

struct folder {
    struct profile *profile;
    struct index index; /* of its stacks */
    struct fold *folds;
};

static void folder_deinit(struct folder *folder)
{
    index_deinit(&folder->index);
    free(folder->folds);
}

enum fold_role fold_role_of(const struct profile *profile, const struct profile_location *location)
{
    uint32_t flags = location->kind == LOCATION_CODE ? profile->binaries.items[location->binary].flags : 0;
    return flags & BINARY_INTERPRETED ? FOLD_INTERPRETED : flags & BINARY_INTERPRETER ? FOLD_INTERPRETER : FOLD_KEPT;
}

static bool has_both_roles(const struct profile *profile)
{
    uint32_t flags = 0;
    VECTOR_EACH(binary, &profile->binaries)
        flags |= binary->flags;
    return flags & BINARY_INTERPRETED && flags & BINARY_INTERPRETER;
}

static struct error *intern_stack(struct folder *folder, uint32_t caller, uint32_t location, uint32_t *ret)
{
    struct profile *profile = folder->profile;
    uint64_t hash = hash_pair(caller, location);
    for (struct index_probe probe = index_probe(&folder->index, hash); index_next(&folder->index, &probe, ret);) {
        if (profile->stacks.items[*ret].caller == caller && profile->stacks.items[*ret].location == location)
            return NULL;
    }
    *ret = (uint32_t)profile->stacks.count;
    TRY_ALLOC(index_add(&folder->index, hash, profile->stacks.count) &&
              VECTOR_PUSH(&profile->stacks, (struct profile_stack){caller, location}));
    return NULL;
}

static struct error *fold_call(struct folder *folder, struct profile_stack call, struct fold *ret)
{
    struct fold caller = folder->folds[call.caller];
    enum fold_role role = fold_role_of(folder->profile, &folder->profile->locations.items[call.location]);
    ret->interpreted = caller.interpreted || role == FOLD_INTERPRETED;
    TRY(intern_stack(folder, role == FOLD_INTERPRETED ? caller.bare : caller.shown, call.location, &ret->shown));
    if (role == FOLD_KEPT && caller.bare != caller.shown)
        return intern_stack(folder, caller.bare, call.location, &ret->bare);
    ret->bare = role == FOLD_INTERPRETER && caller.interpreted ? caller.bare : ret->shown;
    return NULL;
}

static struct error *fold_stacks(struct folder *folder, const struct profile *whole)
{
    TRY_ALLOC(folder->folds = calloc(whole->stacks.count, sizeof(*folder->folds)));
    for (size_t row = 0; row < whole->stacks.count; row++) {
        struct profile_stack call = whole->stacks.items[row];
        TRY_ALLOC(VECTOR_PUSH(&folder->profile->stacks, call));
        TRY_ALLOC(!row || index_add(&folder->index, hash_pair(call.caller, call.location), row));
    }
    for (size_t row = 1; row < whole->stacks.count; row++)
        TRY(fold_call(folder, whole->stacks.items[row], &folder->folds[row]));
    return NULL;
}

static struct error *copy_costs(const struct folder *folder, const struct profile *whole)
{
    struct profile *profile = folder->profile;
    VECTOR_EACH(original, &whole->samples) {
        struct profile_sample sample = *original;
        sample.stack = folder->folds[sample.stack].shown;
        TRY_ALLOC(VECTOR_PUSH(&profile->samples, sample));
    }
    VECTOR_EACH(original, &whole->waits) {
        struct profile_wait wait = *original;
        wait.waker_stack = folder->folds[wait.waker_stack].shown;
        TRY_ALLOC(VECTOR_PUSH(&profile->waits, wait));
    }
    VECTOR_EACH(original, &whole->blocks) {
        struct profile_block block = *original;
        block.stack = folder->folds[block.stack].shown;
        TRY_ALLOC(VECTOR_PUSH(&profile->blocks, block));
    }
    return NULL;
}

struct error *folded_profile_init(struct folded_profile *folded, const struct profile *whole,
                                  const struct profile **ret)
{
    *folded = (struct folded_profile){0};
    *ret = whole;
    if (!has_both_roles(whole))
        return NULL;
    struct profile *profile = &folded->profile;
    *profile = *whole;
    memset(&profile->stacks, 0, sizeof(profile->stacks));
    memset(&profile->samples, 0, sizeof(profile->samples));
    memset(&profile->waits, 0, sizeof(profile->waits));
    memset(&profile->blocks, 0, sizeof(profile->blocks));
    CLEANUP(folder_deinit) struct folder folder = {profile};
    TRY(fold_stacks(&folder, whole));
    TRY(copy_costs(&folder, whole));
    *ret = profile;
    return NULL;
}

void folded_profile_deinit(struct folded_profile *folded)
{
    vector_deinit(&folded->profile.stacks);
    vector_deinit(&folded->profile.samples);
    vector_deinit(&folded->profile.waits);
    vector_deinit(&folded->profile.blocks);
}
