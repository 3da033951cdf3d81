#include "analysis/teardown.h"

#include "base/radix.h"

/* Destructors need some memory themselves. */
#define SCRATCH_LIFETIME_NS MILLISECOND_NS

enum {
    LONGEST_PART = 3,     /* a teardown takes at most a third of the span */
    LEAST_HEAP_PART = 50, /* and gives back at least a fiftieth of the heap */
    ALLOCATION_COST = 4,  /* a process that allocates a quarter of what it frees is still at work */
};

void teardown_search_deinit(struct teardown_search *search)
{
    vector_deinit(&search->steps);
}

static struct error *add_step(struct teardown_search *search, int64_t time_ns, double freed_bytes)
{
    uint64_t span_ns = growth_span_ns(search->span),
             before_end_ns = (uint64_t)search->span.until_ns - (uint64_t)time_ns;
    if (before_end_ns <= span_ns / LONGEST_PART && span_ns - before_end_ns >= GROWTH_LEAST_SPAN_NS)
        TRY_ALLOC(VECTOR_PUSH(&search->steps, (struct teardown_step){before_end_ns, freed_bytes}));
    return NULL;
}

struct error *teardown_search_add(struct teardown_search *search, const struct profile_block *block)
{
    bool is_freed = block->fate == FATE_FREED;
    if (!block->id || block->fate == FATE_UNKNOWN || (is_freed && block->lifetime_ns < SCRATCH_LIFETIME_NS))
        return NULL;
    search->left_bytes += is_freed ? 0 : block->bytes;
    TRY(add_step(search, block->time_ns, -block->bytes));
    return is_freed ? add_step(search, block_end_ns(block), block->bytes) : NULL;
}

/* Goes back from the exit. A longer stretch counts for less, so that a stray free in a quiet time is no beginning. */
struct error *teardown_search_finish(struct teardown_search *search, bool *found_ret)
{
    TRY_ALLOC(VECTOR_RADIX_SORT(&search->steps));
    double freed = 0, allocated = 0, best_score = 0;
    VECTOR_EACH(step, &search->steps) {
        freed += MAX(step->freed_bytes, 0);
        allocated += MAX(-step->freed_bytes, 0);
        double share_before = 1 - (double)step->before_end_ns / (double)growth_span_ns(search->span);
        double score = (freed - ALLOCATION_COST * allocated) * share_before, fall = freed - allocated;
        if (score > best_score && fall * LEAST_HEAP_PART >= search->left_bytes + fall) {
            best_score = score;
            search->start_ns = search->span.until_ns - (int64_t)step->before_end_ns;
        }
    }
    *found_ret = best_score > 0;
    return NULL;
}
