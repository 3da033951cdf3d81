/*
 * A trace that is kept to some threads has every switch of theirs, and so also scraps of whoever ran before and after
 * them. Those others come and go unseen, so all their stretches are dropped.
 */
#include "analysis/trace/scheduling_sort.h"

#include "base/huge_pages.h"
#include "base/radix.h"

enum {
    CONVINCING_SWITCHES = 32, /* so many without a contradiction show that none is missing */
    RAGGED_SWITCHES = 8,      /* a thread has more than one contradiction in so many */
    LEAST_RAGGED_THREADS = 3,
};

/* A file need not say that it is partial, but then it is full of threads that come and go unseen. */
static bool looks_partial(const struct map *threads)
{
    size_t switched = 0, ragged = 0;
    MAP_EACH(entry, threads) {
        const struct sched_thread *thread = entry->value;
        switched += thread->switches > 0;
        ragged += thread->contradictions * RAGGED_SWITCHES > thread->switches;
    }
    return ragged >= LEAST_RAGGED_THREADS && ragged * 3 >= switched;
}

static bool is_seen_whole(const struct scheduling *scheduling, const struct sched_thread *thread)
{
    return !scheduling->is_partial || thread->is_followed ||
           (thread->switches >= CONVINCING_SWITCHES && !thread->contradictions);
}

struct keyed_row {
    uint64_t key;
    uint32_t row;
};

/* Gives each thread its rows among the sorted stretches, and returns how many there are. */
static struct error *place_threads(struct scheduling *scheduling, const struct map *threads, size_t *count_ret)
{
    CLEANUP(vector_deinit) VECTOR(struct map_entry) entries = {0};
    MAP_EACH(entry, threads)
        TRY_ALLOC(VECTOR_PUSH(&entries, *entry));
    TRY_ALLOC(VECTOR_RADIX_SORT(&entries));
    *count_ret = 0;
    VECTOR_EACH(entry, &entries) {
        struct sched_thread *thread = entry->value;
        if (!is_seen_whole(scheduling, thread))
            continue;
        thread->next_row = *count_ret;
        *count_ret += thread->stretch_count;
        scheduling->inconsistencies += thread->contradictions;
    }
    return NULL;
}

/* The stretches are in the order of their ends, so stable sorts by thread and by CPU leave them in order of time. */
struct error *scheduling_sort(struct scheduling *scheduling, const struct map *threads)
{
    scheduling->is_partial |= looks_partial(threads);
    size_t count;
    TRY(place_threads(scheduling, threads, &count));
    AUTO_FREE struct stretch *sorted = calloc(count + 1, sizeof(*sorted));
    AUTO_FREE uint32_t *new_rows = calloc(scheduling->stretches.count + 1, sizeof(*new_rows));
    TRY_ALLOC(sorted && new_rows);
    huge_pages_prefer(sorted, count * sizeof(*sorted));
    CLEANUP(vector_deinit) VECTOR(struct keyed_row) running = {0};
    for (size_t i = 0; i < scheduling->stretches.count; i++) {
        const struct stretch *stretch = &scheduling->stretches.items[i];
        struct sched_thread *thread = map_get(threads, stretch->tid);
        new_rows[i] = is_seen_whole(scheduling, thread) ? (uint32_t)thread->next_row++ : NO_EVENT;
        if (new_rows[i] == NO_EVENT)
            continue;
        sorted[new_rows[i]] = *stretch;
        if (stretch->state == TASK_IS_RUNNING)
            TRY_ALLOC(VECTOR_PUSH(&running, (struct keyed_row){stretch->cpu, new_rows[i]}));
    }
    vector_deinit(&scheduling->stretches);
    scheduling->stretches.items = TAKE(sorted);
    scheduling->stretches.count = scheduling->stretches.capacity = count;
    VECTOR_EACH(wakeup, &scheduling->wakeups)
        wakeup->stretch = wakeup->stretch == NO_EVENT ? NO_EVENT : new_rows[wakeup->stretch];
    TRY_ALLOC(VECTOR_RADIX_SORT(&running));
    VECTOR_EACH(entry, &running)
        TRY_ALLOC(VECTOR_PUSH(&scheduling->running, entry->row));
    return NULL;
}
