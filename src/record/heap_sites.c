#include "record/heap_sites.h"

#include "base/hash.h"

void heap_sites_deinit(struct heap_sites *sites)
{
    MAP_EACH(entry, &sites->all)
        free(entry->value);
    map_deinit(&sites->all);
    map_deinit(&sites->by_key);
}

static uint64_t hash_site(const struct batch_sample *sample, const struct batch_frame *frames)
{
    uint64_t hash = hash_pair((uint64_t)sample->pid << 32 | sample->tid, sample->root << 8U | sample->truncation);
    hash = hash_pair(hash, hash_bytes(sample->process_name, strnlen(sample->process_name, TASK_NAME_BYTES)));
    hash = hash_pair(hash, hash_bytes(sample->thread_name, strnlen(sample->thread_name, TASK_NAME_BYTES)));
    return hash_pair(hash, hash_bytes(frames, sample->frame_count * sizeof(*frames)));
}

struct error *heap_sites_intern(struct heap_sites *sites, const struct batch_sample *sample,
                                const struct batch_frame *frames, uint64_t key, struct heap_site **ret)
{
    uint64_t hash = hash_site(sample, frames);
    *ret = map_get(&sites->all, hash);
    if (!*ret) {
        size_t frame_bytes = sample->frame_count * sizeof(*frames);
        AUTO_FREE struct heap_site *site = calloc(1, sizeof(*site) + frame_bytes);
        TRY_ALLOC(site && map_put(&sites->all, hash, site));
        site->sample = *sample;
        site->sample.role = ROLE_SITE;
        memcpy(site->frames, frames, frame_bytes);
        *ret = TAKE(site);
    }
    (*ret)->used = true;
    TRY_ALLOC(!key || map_put(&sites->by_key, key, *ret));
    return NULL;
}

struct heap_site *heap_sites_find(struct heap_sites *sites, uint64_t key)
{
    struct heap_site *site = key ? map_get(&sites->by_key, key) : NULL;
    if (site)
        site->used = true;
    return site;
}

static bool is_cold(void *value, void *context)
{
    (void)context;
    const struct heap_site *site = value;
    return !site->used;
}

static bool drop_if_unused(void *value, void *context)
{
    struct heap_site *site = value;
    if (site->users || !is_cold(site, context))
        return false;
    free(site);
    return true;
}

void heap_sites_sweep(struct heap_sites *sites, uint64_t now_ns)
{
    map_remove_if(&sites->by_key, is_cold, NULL);
    map_remove_if(&sites->all, drop_if_unused, NULL);
    MAP_EACH(entry, &sites->all) {
        struct heap_site *site = entry->value;
        site->used = false;
        for (size_t i = 0; i < site->sample.frame_count; i++) {
            if (site->frames[i].binary)
                site->frames[i].binary->wanted_ns = now_ns;
        }
    }
}
