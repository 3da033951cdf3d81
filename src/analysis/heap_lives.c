#include "analysis/heap_lives.h"

#include "base/map.h"

enum {
    BRIEF_PROCESS_RATIO = 4 /* one that exits after less than this part of the longest span has given all back */
};

/* After an exec, a pid has another name and another heap. */
static struct error *list_processes(struct heap_lives *lives)
{
    const struct profile *profile = lives->heap->view.profile;
    CLEANUP(map_deinit) struct map known = {0};
    lives->processes = calloc(profile->threads.count, sizeof(*lives->processes));
    lives->thread_processes = calloc(profile->threads.count, sizeof(*lives->thread_processes));
    TRY_ALLOC(lives->processes && lives->thread_processes);
    lives->process_count = profile->threads.count;
    for (uint32_t row = 0; row < profile->threads.count; row++) {
        uint64_t key = (uint64_t)profile->threads.items[row].pid << 32 | profile->threads.items[row].process_name;
        const uint32_t *first = map_get(&known, key);
        lives->thread_processes[row] = first ? *first : row;
        TRY_ALLOC(first || map_put(&known, key, &lives->thread_processes[row]));
    }
    return NULL;
}

/* From all the blocks of a process, so that a selection of stacks changes no verdict. */
static void measure_spans(struct heap_lives *lives)
{
    const struct view *view = &lives->heap->view;
    int64_t earliest_ns = (int64_t)MIN(view->range.from_ns, (uint64_t)INT64_MAX);
    VECTOR_EACH(block, &view->profile->blocks) {
        struct heap_life *process = heap_life_of(lives, block);
        int64_t from_ns = MAX(block->time_ns, earliest_ns);
        process->span.from_ns = process->is_seen ? MIN(process->span.from_ns, from_ns) : from_ns;
        process->span.until_ns = MAX(process->span.until_ns, MAX(block_end_ns(block), from_ns));
        process->is_seen = true;
        process->has_exited |= block->fate == FATE_ORPHANED;
        process->holds_blocks |= block->fate == FATE_HELD;
        process->is_selected |= lives->heap->threads[block->thread];
        if (process->is_selected)
            lives->span_ns = MAX(lives->span_ns, growth_span_ns(process->span));
    }
}

static bool is_brief(const struct heap_lives *lives, const struct heap_life *process)
{
    uint64_t span_ns = growth_span_ns(process->span);
    return span_ns < GROWTH_LEAST_SPAN_NS || (process->has_exited && span_ns < lives->span_ns / BRIEF_PROCESS_RATIO);
}

/* A process that frees all its sampled blocks leaves none to show its exit, but the readings of its RSS stop too. */
static struct error *begin_teardown_searches(struct heap_lives *lives)
{
    const struct view *view = &lives->heap->view;
    CLEANUP(map_deinit) struct map last_readings = {0};
    VECTOR_EACH(footprint, &view->profile->footprints) {
        const struct profile_footprint *known = map_get(&last_readings, footprint->pid);
        TRY_ALLOC((known && known->time_ns > footprint->time_ns) || map_put(&last_readings, footprint->pid, footprint));
    }
    for (size_t row = 0; row < lives->process_count; row++) {
        struct heap_life *process = &lives->processes[row];
        const struct profile_footprint *last = map_get(&last_readings, view->profile->threads.items[row].pid);
        bool has_gone = !process->holds_blocks && (!last || last->time_ns < view->range.until_ns);
        process->is_brief = is_brief(lives, process);
        if (process->is_brief || !(process->has_exited || has_gone))
            continue;
        process->teardown.span = process->span;
        if (!process->has_exited && last)
            process->teardown.span.until_ns = MAX(process->span.until_ns, (int64_t)last->time_ns);
    }
    return NULL;
}

/* Ends the span of each process where its teardown begins. */
static struct error *cut_teardowns(struct heap_lives *lives)
{
    TRY(begin_teardown_searches(lives));
    VECTOR_EACH(block, &lives->heap->view.profile->blocks) {
        struct teardown_search *search = &heap_life_of(lives, block)->teardown;
        TRY(growth_span_ns(search->span) ? teardown_search_add(search, block) : NULL);
    }
    lives->span_ns = 0;
    for (size_t row = 0; row < lives->process_count; row++) {
        struct heap_life *process = &lives->processes[row];
        TRY(teardown_search_finish(&process->teardown, &process->has_teardown));
        if (process->has_teardown)
            process->span.until_ns = process->teardown.start_ns;
        if (process->has_teardown && process->is_selected)
            lives->teardown_ns =
                MAX(lives->teardown_ns, (uint64_t)(process->teardown.span.until_ns - process->teardown.start_ns));
        if (process->is_selected)
            lives->span_ns = MAX(lives->span_ns, growth_span_ns(process->span));
    }
    return NULL;
}

struct profile_block heap_lives_judged_block(const struct heap_lives *lives, const struct profile_block *block)
{
    const struct heap_life *process = heap_life_of(lives, block);
    struct profile_block then = *block;
    if (process->has_teardown && block->id && block_end_ns(block) >= process->span.until_ns) {
        then.lifetime_ns = (uint64_t)process->span.until_ns - (uint64_t)block->time_ns;
        then.fate = block->fate == FATE_UNKNOWN ? FATE_UNKNOWN : FATE_HELD;
    }
    return then;
}

struct error *heap_lives_init(struct heap_lives *lives, const struct sited_heap *heap)
{
    *lives = (struct heap_lives){.heap = heap};
    TRY(list_processes(lives));
    measure_spans(lives);
    return cut_teardowns(lives);
}

void heap_lives_deinit(struct heap_lives *lives)
{
    for (size_t row = 0; row < lives->process_count; row++)
        teardown_search_deinit(&lives->processes[row].teardown);
    free(lives->processes);
    free(lives->thread_processes);
}
