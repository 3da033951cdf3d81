#include "record/waiters.h"

#include <stdio.h>

#include "record/futex_verdict.h"

enum {
    SIGHTINGS_OF_OWNER = 2,
    /* A thread that began during one survey may come after its waiter in the next, but is known by the third. */
    SIGHTINGS_OF_ABSENCE = 3,
    LONGEST_CYCLE = 64,
};

static uint64_t inner_key(uint32_t pid, uint32_t inner_tid)
{
    return (uint64_t)pid << 32 | inner_tid;
}

static void waiter_destroy(struct waiter *waiter)
{
    free(waiter->lock_name);
    free(waiter);
}
DEFINE_CLEANUP(struct waiter, waiter_destroy)

void waiters_deinit(struct waiters *waiters)
{
    MAP_EACH(entry, &waiters->by_tid)
        waiter_destroy(entry->value);
    map_deinit(&waiters->by_tid);
    map_deinit(&waiters->by_inner_tid);
}

struct waiter *waiters_find(const struct waiters *waiters, uint32_t pid, uint32_t tid)
{
    struct waiter *waiter = map_get(&waiters->by_tid, tid);
    return waiter && waiter->pid == pid ? waiter : NULL;
}

static void forget_inner_tid(struct waiters *waiters, const struct waiter *waiter)
{
    uint64_t key = inner_key(waiter->pid, waiter->inner_tid);
    if (map_get(&waiters->by_inner_tid, key) == waiter)
        map_remove(&waiters->by_inner_tid, key);
}

static void forget(struct waiters *waiters, uint32_t tid)
{
    CLEANUP(waiter_destroy_pointer) struct waiter *waiter = map_remove(&waiters->by_tid, tid);
    if (waiter)
        forget_inner_tid(waiters, waiter);
}

static struct error *find_or_add(struct waiters *waiters, uint32_t pid, uint32_t tid, struct waiter **ret)
{
    *ret = waiters_find(waiters, pid, tid);
    if (*ret)
        return NULL;
    forget(waiters, tid);
    CLEANUP(waiter_destroy_pointer) struct waiter *waiter = malloc(sizeof(*waiter));
    TRY_ALLOC(waiter);
    *waiter = (struct waiter){.pid = pid, .tid = tid};
    TRY_ALLOC(map_put(&waiters->by_tid, tid, waiter));
    *ret = TAKE(waiter);
    return NULL;
}

struct error *waiters_note_life(struct waiters *waiters, uint32_t pid, uint32_t tid, const struct batch_life *life)
{
    if (life->ended) {
        if (waiters_find(waiters, pid, tid))
            forget(waiters, tid);
        return NULL;
    }
    struct waiter *waiter;
    TRY(find_or_add(waiters, pid, tid, &waiter));
    if (waiter->inner_tid == life->inner_tid)
        return NULL;
    forget_inner_tid(waiters, waiter);
    waiter->inner_tid = life->inner_tid;
    TRY_ALLOC(map_put(&waiters->by_inner_tid, inner_key(pid, life->inner_tid), waiter));
    return NULL;
}

void waiter_end_wait(struct waiter *waiter)
{
    waiter->owner = waiter->owner_sightings = waiter->known_owner_tid = waiter->known_owner_flags = 0;
    waiter->is_hopeless = false;
}

struct error *waiters_begin_wait(struct waiters *waiters, uint32_t pid, uint32_t tid,
                                 const struct wait_verdict *verdict, const char *lock_name, uint32_t lock_offset)
{
    struct waiter *waiter;
    TRY(find_or_add(waiters, pid, tid, &waiter));
    free(TAKE(waiter->lock_name));
    if (*lock_name)
        TRY_ALLOC(waiter->lock_name = strdup(lock_name));
    waiter->verdict = *verdict;
    waiter->lock_offset = lock_offset;
    waiter_end_wait(waiter);
    return NULL;
}

static const struct waiter *find_owner(const struct waiters *waiters, const struct waiter *waiter)
{
    const struct waiter *owner = map_get(&waiters->by_inner_tid, inner_key(waiter->pid, waiter->owner));
    if (owner || !waiter->verdict.shared || waiter->verdict.owner_source == OWNER_JOINED)
        return owner;
    /* An id means the same in two processes only if they are in one namespace, and only dwell's own can be told. */
    owner = map_get(&waiters->by_tid, waiter->owner);
    return owner && owner->inner_tid == owner->tid && waiter->inner_tid == waiter->tid ? owner : NULL;
}

/* A thread that the collector had no room for is alive all the same. A main thread stays listed when it has ended. */
static bool owner_is_listed(const struct waiter *waiter)
{
    char path[64];
    snprintf(path, sizeof(path), "/proc/%u/task/%u", waiter->pid, waiter->owner);
    return waiter->inner_tid == waiter->tid && waiter->owner != waiter->pid && access(path, F_OK) == 0;
}

/* Of an owner that is none of its process's known threads. */
static bool is_owner_dead(const struct waiters *waiters, const struct waiter *waiter)
{
    if (waiter->verdict.shared || waiter->owner_sightings < SIGHTINGS_OF_ABSENCE || !waiter->inner_tid)
        return false;
    if (owner_is_listed(waiter))
        return false;
    /*
     * An owner that is older than the process took the lock before a fork. If it was the thread that forked, it lives
     * on as the main thread under another id, and may yet unlock: unless that is the one which waits.
     */
    const struct waiter *main_thread = waiters_find(waiters, waiter->pid, waiter->pid);
    return !main_thread || main_thread == waiter || waiter->owner > main_thread->inner_tid;
}

static bool is_only_thread(const struct waiters *waiters, const struct waiter *waiter)
{
    MAP_EACH(entry, &waiters->by_tid) {
        const struct waiter *other = entry->value;
        if (other != waiter && other->pid == waiter->pid)
            return false;
    }
    return true;
}

void waiters_note_survey(const struct waiters *waiters, struct waiter *waiter, const struct wait_facts *facts,
                         struct profile_wait *wait)
{
    /* When a process is killed, its owners end and its memory goes in any order: what was known before stands. */
    if (facts->flags & FACT_KILLED) {
        wait->owner_tid = waiter->known_owner_tid;
        wait->flags |= waiter->known_owner_flags;
        return;
    }
    waiter->known_owner_tid = waiter->known_owner_flags = 0;
    uint32_t owner = facts->flags & FACT_FUTEX_WORDS ? futex_owner(&waiter->verdict, facts->futex_words) : 0;
    waiter->owner_sightings = owner == waiter->owner ? waiter->owner_sightings + 1 : 1;
    waiter->owner = owner;
    if (!owner || waiter->owner_sightings < SIGHTINGS_OF_OWNER)
        return;

    const struct waiter *found = find_owner(waiters, waiter);
    if (found) {
        wait->owner_tid = found->tid;
    } else if (is_owner_dead(waiters, waiter)) {
        wait->owner_tid = owner;
        wait->flags |= WAIT_OWNER_DEAD;
    }
    waiter->known_owner_tid = wait->owner_tid;
    waiter->known_owner_flags = wait->flags & WAIT_OWNER_DEAD;
    /* Some programs use a mutex as a semaphore, which any of their other threads may unlock. */
    if ((found == waiter || waiter->known_owner_flags) && waiter->verdict.untimed && !waiter->verdict.shared)
        waiter->is_hopeless = is_only_thread(waiters, waiter);
}

/* The living thread that it waits for without a timeout, or NULL. */
static struct waiter *awaited_by(const struct waiters *waiters, const struct waiter *waiter)
{
    bool awaits = waiter->verdict.untimed && waiter->known_owner_tid && !waiter->known_owner_flags;
    return awaits ? map_get(&waiters->by_tid, waiter->known_owner_tid) : NULL;
}

static bool is_in_cycle(const struct waiters *waiters, const struct waiter *waiter)
{
    const struct waiter *next = awaited_by(waiters, waiter);
    for (int length = 1; next && next != waiter && length < LONGEST_CYCLE; length++)
        next = awaited_by(waiters, next);
    return next == waiter;
}

bool waiters_find_deadlock(const struct waiters *waiters, struct waiter *waiter)
{
    if (waiter->known_owner_tid == waiter->tid || !is_in_cycle(waiters, waiter))
        return false;
    /* By the time that the others' waits end, this thread may be gone. */
    for (struct waiter *member = waiter; !member->is_hopeless; member = awaited_by(waiters, member))
        member->is_hopeless = true;
    return true;
}
