#include "record/gil_blame.h"

#include "base/clock.h"
#include "base/hash.h"

/* A longer wait may have sat through several holders, and is charged a slice at a time. */
#define SLICE_NS (8 * MILLISECOND_NS)

enum {
    SLICE_LIMIT = 64,
    SIGHTINGS_KEPT = 1024, /* a wait is reported when its thread runs again, or else by the next survey */
    PENDING_LIMIT = 65536, /* past that, a holder is not waited for */
    NEAR_PERIODS = 2,      /* a holder that runs is sampled in each, but for jitter */
    LOCKS_PER_PROFILE = 4096,
};

/* Part of a wait, which one moment within it stands for. */
struct charge {
    uint64_t moment_ns, weight_ns;
    uint64_t reach_ns; /* how far from that moment a sighting may be */
    uint32_t subject;
    struct gil_holder waker;
};

struct watched_lock {
    uint32_t pid;
    VECTOR(struct gil_sighting) sightings;
    VECTOR(struct charge) pending; /* later than every sighting */
};

static void watched_lock_destroy(struct watched_lock *lock)
{
    vector_deinit(&lock->sightings);
    vector_deinit(&lock->pending);
    free(lock);
}

void gil_blame_deinit(struct gil_blame *blame)
{
    MAP_EACH(entry, &blame->locks)
        watched_lock_destroy(entry->value);
    map_deinit(&blame->locks);
}

static uint64_t distance_ns(const struct gil_sighting *sighting, uint64_t moment_ns)
{
    return moment_ns < sighting->begin_ns ? sighting->begin_ns - moment_ns
                                          : moment_ns - MIN(moment_ns, sighting->end_ns);
}

static size_t sightings_before(const struct watched_lock *lock, uint64_t moment_ns)
{
    size_t low = 0;
    for (size_t high = lock->sightings.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (lock->sightings.items[middle].end_ns < moment_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct error *settle(struct gil_blame *blame, const struct watched_lock *lock, const struct charge *charge)
{
    struct gil_holder holder = charge->waker;
    uint64_t reach_ns = charge->reach_ns;
    size_t next = sightings_before(lock, charge->moment_ns);
    for (size_t i = next - (next > 0); i <= next && i < lock->sightings.count; i++) {
        const struct gil_sighting *sighting = &lock->sightings.items[i];
        if (distance_ns(sighting, charge->moment_ns) <= reach_ns) {
            reach_ns = distance_ns(sighting, charge->moment_ns);
            holder = sighting->holder;
        }
    }
    if (!holder.thread)
        return NULL;
    struct profile_sample sample = {
        .time_ns = charge->moment_ns,
        .weight = (double)charge->weight_ns,
        .stack = holder.stack,
        .thread = holder.thread,
        .metric = (uint16_t)blame->metric,
        .flags = holder.flags,
    };
    return profile_add_wait(blame->profile, sample, (struct profile_wait){.subject = charge->subject});
}

static struct error *settle_pending(struct gil_blame *blame, struct watched_lock *lock, uint64_t until_ns)
{
    size_t kept = 0;
    VECTOR_EACH(charge, &lock->pending) {
        if (charge->moment_ns <= until_ns)
            TRY(settle(blame, lock, charge));
        else
            lock->pending.items[kept++] = *charge;
    }
    lock->pending.count = kept;
    return NULL;
}

/* NULL if there are too many. */
static struct error *watch(struct gil_blame *blame, uint32_t pid, uint64_t address, struct watched_lock **ret)
{
    *ret = map_get(&blame->locks, hash_pair(pid, address));
    if (*ret || blame->locks.count >= LOCKS_PER_PROFILE)
        return NULL;
    AUTO_FREE struct watched_lock *lock = calloc(1, sizeof(*lock));
    TRY_ALLOC(lock && map_put(&blame->locks, hash_pair(pid, address), lock));
    lock->pid = pid;
    *ret = TAKE(lock);
    return NULL;
}

struct error *gil_blame_add_sighting(struct gil_blame *blame, uint32_t pid, uint64_t address,
                                     struct gil_sighting sighting)
{
    struct watched_lock *lock = map_get(&blame->locks, hash_pair(pid, address));
    TRY(sighting.goes_on ? watch(blame, pid, address, &lock) : NULL);
    if (!lock)
        return NULL;
    struct gil_sighting last = {0};
    if (lock->sightings.count)
        last = lock->sightings.items[lock->sightings.count - 1];
    bool follows_first_piece = last.goes_on && last.holder.thread == sighting.holder.thread;
    if (last.end_ns > sighting.end_ns || (sighting.extends && !follows_first_piece))
        return NULL;
    if (sighting.extends)
        sighting.holder = last.holder;
    if (lock->sightings.count == 2 * (size_t)SIGHTINGS_KEPT) {
        memcpy(lock->sightings.items, lock->sightings.items + SIGHTINGS_KEPT, SIGHTINGS_KEPT * sizeof(sighting));
        lock->sightings.count = SIGHTINGS_KEPT;
    }
    TRY_ALLOC(VECTOR_PUSH(&lock->sightings, sighting));
    return settle_pending(blame, lock, sighting.end_ns);
}

struct error *gil_blame_add_wait(struct gil_blame *blame, uint32_t pid, uint64_t address, struct gil_wait wait)
{
    struct watched_lock *lock;
    TRY(watch(blame, pid, address, &lock));
    if (!lock)
        return NULL;
    uint64_t count = MIN(wait.length_ns / SLICE_NS + 1, (uint64_t)SLICE_LIMIT), slice_ns = wait.length_ns / count;
    for (uint64_t i = 0; i < count; i++) {
        /* The lock changes hands as a wait ends, so no fixed moment would be fair. */
        struct charge charge = {
            .moment_ns = wait.begin_ns + i * slice_ns + hash_pair(wait.begin_ns, i) % (slice_ns + 1),
            .weight_ns = wait.weight_ns / count + (i < wait.weight_ns % count),
            .reach_ns = slice_ns + NEAR_PERIODS * blame->period_ns,
            .subject = wait.subject,
            .waker = wait.waker,
        };
        if (sightings_before(lock, charge.moment_ns) < lock->sightings.count)
            TRY(settle(blame, lock, &charge));
        else
            TRY_ALLOC(VECTOR_PUSH(&lock->pending, charge));
    }
    return lock->pending.count > PENDING_LIMIT ? settle_pending(blame, lock, UINT64_MAX) : NULL;
}

static bool drop_if_of_process(void *value, void *pid)
{
    struct watched_lock *lock = value;
    if (lock->pid != *(uint32_t *)pid)
        return false;
    watched_lock_destroy(lock);
    return true;
}

struct error *gil_blame_end_process(struct gil_blame *blame, uint32_t pid)
{
    MAP_EACH(entry, &blame->locks) {
        struct watched_lock *lock = entry->value;
        TRY(lock->pid == pid ? settle_pending(blame, lock, UINT64_MAX) : NULL);
    }
    map_remove_if(&blame->locks, drop_if_of_process, &pid);
    return NULL;
}
