#include "analysis/stalls.h"

#include "base/clock.h"

#define NO_STALL UINT32_MAX

/* An owner is known only for when a wait was last seen. One pass over all threads takes less than this. */
#define SAME_MOMENT_NS (100 * MILLISECOND_NS)

/* Any busy lock is held when the recording ends. That is news only after this long, or after half the recording. */
#define LONG_HELD_NS (500 * MILLISECOND_NS)

struct node {
    const struct span *span; /* its standing wait, if that has an owner */
    uint32_t owner;          /* a task, or NO_TASK */
    uint32_t visit;          /* 1 + the task from which the search came here */
    uint32_t stall;
    bool member;
};

struct finder {
    struct stall_table *table;
    const struct timeline *timeline;
    struct node *nodes;
    struct map by_ids, by_tid; /* to tasks */
    struct wait_groups locks;  /* by subject and owner; `last_task` is the stall */
    VECTOR(uint32_t) path;
};

static void finder_deinit(struct finder *finder)
{
    free(finder->nodes);
    map_deinit(&finder->by_ids);
    map_deinit(&finder->by_tid);
    wait_groups_deinit(&finder->locks);
    vector_deinit(&finder->path);
}

/* A lock in shared memory may belong to another process, which is then the last one seen to have that thread id. */
static struct error *find_owners(struct finder *finder)
{
    const struct timeline *timeline = finder->timeline;
    VECTOR_EACH(task, &timeline->tasks) {
        const struct task *known = map_get(&finder->by_tid, task->tid);
        TRY_ALLOC(map_put(&finder->by_ids, (uint64_t)task->pid << 32 | task->tid, task));
        if (!known || known->last_ns < task->last_ns)
            TRY_ALLOC(map_put(&finder->by_tid, task->tid, task));
    }
    for (size_t row = 0; row < timeline->tasks.count; row++) {
        const struct task *task = &timeline->tasks.items[row];
        const struct span *span = task->standing;
        finder->nodes[row] = (struct node){.owner = NO_TASK, .stall = NO_STALL};
        if (!span || !span->wait->owner_tid || span->cause == CAUSE_CPU)
            continue;
        const struct task *owner = map_get(&finder->by_ids, (uint64_t)task->pid << 32 | span->wait->owner_tid);
        if (!owner && span->cause == CAUSE_LOCK)
            owner = map_get(&finder->by_tid, span->wait->owner_tid);
        finder->nodes[row].span = span;
        if (owner && !(span->wait->flags & WAIT_OWNER_DEAD))
            finder->nodes[row].owner = (uint32_t)(owner - timeline->tasks.items);
    }
    return NULL;
}

/* The owner, if it was itself waiting for an owner at the same moment. */
static uint32_t next_in_line(const struct finder *finder, uint32_t task)
{
    const struct node *node = &finder->nodes[task];
    const struct span *a = node->span, *b = node->owner == NO_TASK ? NULL : finder->nodes[node->owner].span;
    if (!b)
        return NO_TASK;
    uint64_t first_end_ns = MIN(a->end_ns, b->end_ns);
    bool together =
        MAX(a->start_ns, b->start_ns) <= first_end_ns && MAX(a->end_ns, b->end_ns) - first_end_ns <= SAME_MOMENT_NS;
    return together ? node->owner : NO_TASK;
}

/* Makes a deadlock of the cycle through `first`, unless a timeout will break it or it never was whole. */
static struct error *add_deadlock(struct finder *finder, uint32_t first)
{
    struct stall_table *table = finder->table;
    struct stall stall = {STALL_DEADLOCK,   (uint32_t)table->stalls.count, table->members.count,
                          .owner = NO_TASK, .until_ns = UINT64_MAX,        .began_earlier = true};
    for (uint32_t task = first; !stall.member_count++ || task != first; task = finder->nodes[task].owner) {
        const struct span *span = finder->nodes[task].span;
        if (!(span->wait->flags & WAIT_UNTIMED))
            return NULL;
        stall.since_ns = MAX(stall.since_ns, span->start_ns);
        stall.until_ns = MIN(stall.until_ns, span->end_ns);
        stall.began_earlier &= (span->wait->flags & WAIT_BEGAN_EARLIER) != 0;
    }
    stall.member_count--;
    if (stall.since_ns > stall.until_ns)
        return NULL;
    for (uint32_t task = first; !finder->nodes[task].member; task = finder->nodes[task].owner) {
        finder->nodes[task].member = true;
        finder->nodes[task].stall = stall.id;
        TRY_ALLOC(VECTOR_PUSH(&table->members, finder->nodes[task].span));
    }
    TRY_ALLOC(VECTOR_PUSH(&table->stalls, stall));
    return NULL;
}

/* The stall of the lock that a task waits for. */
static struct error *add_to_lock(struct finder *finder, struct node *node)
{
    struct stall_table *table = finder->table;
    const struct span *span = node->span;
    struct wait_key key = {.subject = span->subject, .parent = span->wait->owner_tid};
    struct wait_group *lock = wait_groups_get(&finder->locks, key);
    TRY_ALLOC(lock);
    if (lock->last_task == NO_STALL) {
        lock->last_task = (uint32_t)table->stalls.count;
        struct stall stall = {span->wait->flags & WAIT_OWNER_DEAD ? STALL_DEAD_OWNER : STALL_HELD,
                              lock->last_task,
                              .subject = key.subject,
                              .owner_tid = span->wait->owner_tid,
                              .owner = node->owner,
                              .since_ns = UINT64_MAX};
        TRY_ALLOC(VECTOR_PUSH(&table->stalls, stall));
    }
    node->stall = lock->last_task;
    return NULL;
}

/* Follows the owners from a task until they repeat or end, and then gives those on the way their stall. */
static struct error *search_from(struct finder *finder, uint32_t start)
{
    uint32_t task = start;
    for (; task != NO_TASK && !finder->nodes[task].visit; task = next_in_line(finder, task)) {
        finder->nodes[task].visit = start + 1;
        TRY_ALLOC(VECTOR_PUSH(&finder->path, task));
    }
    if (task != NO_TASK && finder->nodes[task].visit == start + 1)
        TRY(add_deadlock(finder, task));
    uint32_t stall = task == NO_TASK ? NO_STALL : finder->nodes[task].stall;
    while (finder->path.count) {
        struct node *node = &finder->nodes[finder->path.items[--finder->path.count]];
        if (stall != NO_STALL)
            node->stall = stall;
        else if (!node->member && node->span->cause == CAUSE_LOCK)
            TRY(add_to_lock(finder, node));
        stall = node->stall;
    }
    return NULL;
}

static void note_waiter(struct stall *stall, const struct span *span)
{
    stall->selected |= span->weight > 0;
    if (stall->kind == STALL_DEADLOCK || span->cause != CAUSE_LOCK || span->subject != stall->subject)
        return;
    stall->since_ns = MIN(stall->since_ns, span->start_ns);
    stall->until_ns = MAX(stall->until_ns, span->end_ns);
    stall->began_earlier |= (span->wait->flags & WAIT_BEGAN_EARLIER) != 0;
}

static bool is_shown(const struct stall *stall, const struct timeline *timeline)
{
    uint64_t long_ns = MIN(LONG_HELD_NS, timeline->profile->info.duration_ns / 2);
    return stall->selected && (stall->kind != STALL_HELD || stall->until_ns - stall->since_ns >= long_ns);
}

static struct error *group_waiters(struct finder *finder)
{
    struct stall_table *table = finder->table;
    for (size_t task = 0; task < finder->timeline->tasks.count; task++) {
        const struct node *node = &finder->nodes[task];
        if (node->stall != NO_STALL)
            note_waiter(&table->stalls.items[node->stall], node->span);
    }
    for (size_t task = 0; task < finder->timeline->tasks.count; task++) {
        const struct node *node = &finder->nodes[task];
        bool shown = node->stall != NO_STALL && is_shown(&table->stalls.items[node->stall], finder->timeline);
        table->stalled[task] = shown ? 1 + node->stall : 0;
        if (!table->stalled[task] || node->member || table->stalls.items[node->stall].owner == task)
            continue;
        struct wait_key key = {node->stall, node->span->role, node->span->site, .state = node->span->cause};
        TRY_ALLOC(wait_groups_add_span(&table->behind, key, node->span));
    }
    wait_groups_sort(&table->behind);
    return NULL;
}

static int compare_stalls(const void *first, const void *second)
{
    const struct stall *a = first, *b = second;
    if (a->kind != b->kind)
        return COMPARE(a->kind, b->kind);
    return a->since_ns != b->since_ns ? COMPARE(a->since_ns, b->since_ns) : COMPARE(a->id, b->id);
}

struct error *stall_table_init(struct stall_table *table, const struct timeline *timeline)
{
    *table = (struct stall_table){.stalled = calloc(timeline->tasks.count, sizeof(*table->stalled))};
    CLEANUP(finder_deinit) struct finder finder = {table, timeline, calloc(timeline->tasks.count, sizeof(struct node))};
    TRY_ALLOC(table->stalled && finder.nodes);
    TRY(find_owners(&finder));
    for (uint32_t task = 0; task < timeline->tasks.count; task++) {
        if (finder.nodes[task].span)
            TRY(search_from(&finder, task));
    }
    TRY(group_waiters(&finder));
    size_t kept = 0;
    VECTOR_EACH(stall, &table->stalls) {
        if (is_shown(stall, timeline))
            table->stalls.items[kept++] = *stall;
    }
    table->stalls.count = kept;
    VECTOR_SORT(&table->stalls, compare_stalls);
    return NULL;
}

void stall_table_deinit(struct stall_table *table)
{
    vector_deinit(&table->stalls);
    vector_deinit(&table->members);
    wait_groups_deinit(&table->behind);
    free(table->stalled);
}
