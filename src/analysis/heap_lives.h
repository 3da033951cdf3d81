/* For each process of a heap, the time over which its growth is judged. */
#pragma once

#include "analysis/sited_heap.h"
#include "analysis/teardown.h"

struct heap_life {
    struct growth_span span; /* up to its teardown, if it has one */
    bool is_brief;           /* too much so to be judged */
    bool has_teardown;

    /* Private. */
    bool is_seen, is_selected, holds_blocks, has_exited;
    struct teardown_search teardown; /* its span is empty if there is nothing to look for */
};

/* Refers to its heap. A zeroed one may be given to heap_lives_deinit(). */
struct heap_lives {
    const struct sited_heap *heap;
    struct heap_life *processes; /* each in the row of its first thread */
    size_t process_count;
    uint32_t *thread_processes;    /* for each thread, that row */
    uint64_t span_ns, teardown_ns; /* the longest of the selected processes */
};

MUST_CHECK struct error *heap_lives_init(struct heap_lives *lives, const struct sited_heap *heap);
void heap_lives_deinit(struct heap_lives *lives);

static inline struct heap_life *heap_life_of(const struct heap_lives *lives, const struct profile_block *block)
{
    return &lives->processes[lives->thread_processes[block->thread]];
}

/* A block that began within the span of its process, as it was at the end of that. */
struct profile_block heap_lives_judged_block(const struct heap_lives *lives, const struct profile_block *block);
