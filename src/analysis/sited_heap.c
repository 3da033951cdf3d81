#include "analysis/sited_heap.h"

#include "analysis/filter.h"
#include "base/radix.h"

static struct error *check_request(const struct profile *profile, const struct selection *selection)
{
    if (selection->metric && !metric_is_of_heap(selection->metric))
        return error_new("--metric: this table is of memory; 'dwell report --metric %s' shows that", selection->metric);
    if (profile->info.has_blocks)
        return NULL;
    const char *held = NULL;
    VECTOR_EACH(metric, &profile->metrics) {
        const char *name = profile_string(profile, metric->name);
        if (strcmp(name, METRIC_LIVE) == 0 || strcmp(name, "inuse_space") == 0)
            held = name;
    }
    if (!held)
        return error_new("this profile has no blocks of memory; 'dwell record -e alloc' records them");
    return error_new("this profile has sums of memory, but not when each block was allocated and freed. "
                     "'dwell report --metric %s' shows what was held, and 'dwell diff --metric %s' what grew "
                     "between two profiles",
                     held, held);
}

static struct error *list_blocks(struct sited_heap *heap, const struct filter *filter)
{
    const struct profile *profile = heap->view.profile;
    TRY_ALLOC(heap->view.selected_blocks = calloc(profile->blocks.count + 1, sizeof(bool)));
    VECTOR_EACH(block, &profile->blocks) {
        if (!filter->stacks[block->stack] || !filter->threads[block->thread])
            continue;
        heap->view.selected_blocks[block - profile->blocks.items] = true;
        struct heap_place place = {.process = profile->threads.items[block->thread].process_name,
                                   .site = site_of(&heap->sites, block->stack)};
        TRY_ALLOC(VECTOR_PUSH(&heap->blocks, (struct sited_block){.group = heap_group(place), .block = block}));
        heap->several_processes |= place.process != heap_place_of(heap->blocks.items).process;
    }
    TRY_ALLOC(VECTOR_RADIX_SORT(&heap->blocks));
    return NULL;
}

struct error *sited_heap_init(struct sited_heap *heap, const struct profile *profile, const struct selection *selection)
{
    *heap = (struct sited_heap){
        .view = {.profile = profile, .selection = *selection, .metric = METRIC_LIVE, .range = ALL_TIME}};
    struct view *view = &heap->view;
    TRY(check_request(profile, selection));
    if (selection->by_time) {
        view->range = (struct time_range){selection->from_ns, selection->until_ns};
        TRY(heap_window_init(&view->window, profile, view->range));
        view->profile = &view->window.profile;
    }
    TRY(view_fold(view));
    TRY(profile_create(&view->names));
    CLEANUP(frame_table_deinit) struct frame_table frames = {0};
    CLEANUP(filter_deinit) struct filter filter = {0};
    TRY(frame_table_init(&frames, view, &view->selection));
    TRY(filter_init(&filter, &frames));
    TRY(sites_init(&heap->sites, &frames));
    TRY(list_blocks(heap, &filter));
    heap->threads = TAKE(filter.threads);
    return NULL;
}

void sited_heap_deinit(struct sited_heap *heap)
{
    vector_deinit(&heap->blocks);
    free(heap->threads);
    free(heap->view.selected_blocks);
    sites_deinit(&heap->sites);
    vector_deinit(&heap->view.frames);
    heap_window_deinit(&heap->view.window);
    folded_profile_deinit(&heap->view.folded);
    if (heap->view.names)
        profile_destroy(heap->view.names);
}

size_t heap_group_length(const struct sited_block *blocks, size_t count)
{
    size_t length = 1;
    while (length < count && blocks[length].group == blocks[0].group)
        length++;
    return length;
}
