#include "record/fetching.h"

#include "object/download.h"
#include "record/naming.h"

struct wanted {
    uint32_t binary;
    uint64_t leaves, frames; /* how often it is innermost in a sample, and how often anywhere */
};

static int by_cost(const void *left, const void *right)
{
    const struct wanted *a = left, *b = right;
    if (a->leaves != b->leaves)
        return a->leaves > b->leaves ? -1 : 1;
    if (a->frames != b->frames)
        return a->frames > b->frames ? -1 : 1;
    return a->binary < b->binary ? -1 : 1;
}

/* Fills one entry for each binary. Samples are counted, since the weights of two metrics do not add up. */
static struct error *rank(const struct profile *profile, struct wanted *list)
{
    AUTO_FREE uint64_t *samples = calloc(profile->stacks.count, sizeof(*samples));
    TRY_ALLOC(samples);
    for (uint32_t row = 0; row < profile->binaries.count; row++)
        list[row].binary = row;
    VECTOR_EACH(sample, &profile->samples) {
        samples[sample->stack]++;
        bool waits = profile_stack_waits(profile, sample->stack, NULL);
        uint32_t leaf = waits ? profile->stacks.items[sample->stack].caller : sample->stack;
        if (leaf)
            list[profile->locations.items[profile->stacks.items[leaf].location].binary].leaves++;
    }
    for (size_t row = profile->stacks.count - 1; row > 0; row--) {
        const struct profile_stack *stack = &profile->stacks.items[row];
        list[profile->locations.items[stack->location].binary].frames += samples[row];
        samples[stack->caller] += samples[row];
    }
    qsort(list, profile->binaries.count, sizeof(*list), by_cost);
    return NULL;
}

/* Whether the binary's debug file is now at hand. */
static bool fetch(const struct debug_search *search, const char *build_id, const char *label)
{
    CLEANUP(elf_file_close_pointer) struct elf_file *file = debug_file_obtain(search, build_id, label);
    struct shared_link link;
    if (!file || !debug_file_shared_link(file, &link))
        return file != NULL;
    /* Lines without the names in dwz's shared file would be final. Where it may yet be had, leave both for later. */
    CLEANUP(elf_file_close_pointer) struct elf_file *shared = debug_file_obtain(search, link.build_id, label);
    return shared || !search->downloader->budget->given_up;
}

struct error *fetching_complete(struct profile *profile, const struct debug_search *search, bool *changed_ret)
{
    *changed_ret = false;
    if (!search->downloader)
        return NULL;
    AUTO_FREE struct wanted *list = calloc(profile->binaries.count, sizeof(*list));
    AUTO_FREE char *cache = download_cache_path();
    TRY_ALLOC(list && cache);
    TRY(rank(profile, list));

    struct debug_search offline = *search;
    offline.download_cache = cache;
    offline.downloader = NULL;
    for (const struct wanted *next = list; next < list + profile->binaries.count && next->frames; next++) {
        const struct profile_binary *binary = &profile->binaries.items[next->binary];
        if (binary->flags & (BINARY_KERNEL | BINARY_UNREADABLE) ||
            !(binary->flags & (BINARY_STRIPPED | BINARY_NO_LINES)) ||
            !fetch(search, profile_string(profile, binary->build_id),
                   path_base_name(profile_string(profile, binary->path))))
            continue;
        TRY(naming_complete_binary(profile, next->binary, &offline));
        *changed_ret = true;
    }
    return NULL;
}
