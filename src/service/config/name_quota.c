#include "service/config/name_quota.h"

#include "base/hash.h"
#include "service/config/config.h"

#define SWEEP_INTERVAL_NS (60 * SECOND_NS)

void name_quota_deinit(struct name_quota *quota)
{
    MAP_EACH(entry, &quota->last_uses)
        free(entry->value);
    map_deinit(&quota->last_uses);
}

static bool drop_if_idle(void *last_use_ns, void *now_ns)
{
    bool is_idle = *(uint64_t *)last_use_ns + NAME_QUOTA_IDLE_NS < *(uint64_t *)now_ns;
    if (is_idle)
        free(last_use_ns);
    return is_idle;
}

struct error *name_quota_apply(struct name_quota *quota, uint64_t now_ns, struct text *name)
{
    if (now_ns >= quota->next_sweep_ns) {
        map_remove_if(&quota->last_uses, drop_if_idle, &now_ns);
        quota->next_sweep_ns = now_ns + SWEEP_INTERVAL_NS;
    }
    uint64_t hash = hash_bytes(name->bytes, name->length), *last_use_ns = map_get(&quota->last_uses, hash);
    if (!last_use_ns && quota->last_uses.count < NAME_QUOTA_PLACES) {
        AUTO_FREE uint64_t *added = malloc(sizeof(*added));
        TRY_ALLOC(added && map_put(&quota->last_uses, hash, added));
        last_use_ns = TAKE(added);
    }
    if (last_use_ns)
        *last_use_ns = now_ns;
    else
        *name = text_of(OTHER_SERVICES);
    return NULL;
}
