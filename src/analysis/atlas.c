#include "analysis/atlas.h"

#include "analysis/filter.h"
#include "analysis/stack_table.h"
#include "base/radix.h"

/* While stacks are placed, each frame has these in its lowest bits: whether it is inlined, then its role. */
enum {
    MARK_INLINED = 1,
    MARK_ROLE_SHIFT = 1,
    MARK_BITS = 3,
};

struct builder {
    struct atlas *atlas;
    struct view view; /* only for its frames and range */
    struct frame_table frames;
    struct filter filter, busy;
    struct stack_table stacks; /* whose frames have marks */
    uint32_t *placed;          /* for each of the profile's stacks, its row here; 0 until it has one */
    VECTOR(uint32_t) path;
};

static void builder_deinit(struct builder *builder)
{
    vector_deinit(&builder->view.frames);
    frame_table_deinit(&builder->frames);
    filter_deinit(&builder->filter);
    filter_deinit(&builder->busy);
    stack_table_deinit(&builder->stacks);
    free(builder->placed);
    vector_deinit(&builder->path);
}

static struct error *builder_init(struct builder *builder, struct atlas *atlas, const struct selection *selection)
{
    const struct profile *profile = atlas->profile;
    struct view *view = &builder->view;
    builder->atlas = atlas;
    *view = (struct view){.profile = profile, .selection = *selection, .names = atlas->names};
    view->selection.no_idle = view->selection.no_inline = false;
    view->range = selection->by_time ? (struct time_range){selection->from_ns, selection->until_ns} : ALL_TIME;
    TRY(frame_table_init(&builder->frames, view, &view->selection));
    TRY(filter_init(&builder->filter, &builder->frames));
    TRY(filter_init_threads(&builder->busy, profile, &(struct selection){.no_idle = true}));
    TRY_ALLOC(builder->placed = calloc(profile->stacks.count, sizeof(*builder->placed)));
    return stack_table_init(&builder->stacks);
}

/* Replaces a stack's row in the profile by its row in the atlas. */
static struct error *place_stack(struct builder *builder, uint32_t *stack)
{
    const struct profile *profile = builder->atlas->profile;
    const struct profile_stack *calls = profile->stacks.items;
    const struct frame_table *table = &builder->frames;
    for (uint32_t row = *stack; row && !builder->placed[row]; row = calls[row].caller)
        TRY_ALLOC(VECTOR_PUSH(&builder->path, row));
    while (builder->path.count) {
        uint32_t row = builder->path.items[--builder->path.count];
        size_t first = table->first_frames[calls[row].location], end = table->first_frames[calls[row].location + 1];
        builder->placed[row] = builder->placed[calls[row].caller];
        uint32_t role = fold_role_of(profile, &profile->locations.items[calls[row].location]);
        for (size_t i = first; i < end; i++) {
            uint32_t marks = role << MARK_ROLE_SHIFT | (i > first ? MARK_INLINED : 0);
            TRY(stack_table_descend(&builder->stacks, table->frames.items[i] << MARK_BITS | marks,
                                    &builder->placed[row]));
        }
    }
    *stack = builder->placed[*stack];
    return NULL;
}

/* Before any other sample, so that the anchors keep their rows when those are sorted. */
static struct error *add_blocks(struct builder *builder)
{
    struct atlas *atlas = builder->atlas;
    const struct profile *profile = atlas->profile;
    CLEANUP(map_deinit) struct map first_blocks = {0};
    TRY_ALLOC(VECTOR_RESERVE(&atlas->blocks, profile->blocks.count));
    for (uint32_t row = 0; row < profile->blocks.count; row++) {
        const struct profile_block *block = &profile->blocks.items[row];
        bool matters = block->id || profile->info.alloc_interval_bytes; /* a shared row, only for its variance */
        if (!matters || !builder->filter.stacks[block->stack] || !builder->filter.threads[block->thread])
            continue;
        uint64_t key = (uint64_t)block->stack << 32 | block->thread;
        const struct atlas_block *first = map_get(&first_blocks, key);
        struct atlas_block *added = &atlas->blocks.items[atlas->blocks.count++];
        *added = (struct atlas_block){
            .time_ns = (uint64_t)MAX(block->time_ns, 0),
            .end_ns = (uint64_t)MAX(block->id ? block_end_ns(block) : block->time_ns, 0),
            .bytes = block->bytes,
            .bytes_variance = block_variance(block),
            .calls_variance = block_estimate(block, HEAP_ALLOCATIONS).variance,
            .anchor = first ? first->anchor : (uint32_t)atlas->samples.count,
            .source = row,
            .fate = block->fate,
            .flags = block->flags,
        };
        if (first)
            continue;
        struct profile_sample anchor = {
            .stack = block->stack, .thread = block->thread, .metric = (uint16_t)profile->metrics.count};
        TRY(place_stack(builder, &anchor.stack));
        atlas->threads.items[anchor.thread].used = true;
        TRY_ALLOC(VECTOR_PUSH(&atlas->samples, anchor) && map_put(&first_blocks, key, added));
    }
    return NULL;
}

static struct error *add_samples(struct builder *builder)
{
    struct atlas *atlas = builder->atlas;
    const struct profile *profile = atlas->profile;
    TRY_ALLOC(VECTOR_RESERVE(&atlas->samples, profile->samples.count));
    TRY_ALLOC(VECTOR_PUSH(&atlas->waits, (struct profile_wait){0}));
    VECTOR_EACH(original, &profile->samples) {
        if (!filter_keeps(&builder->filter, original))
            continue;
        struct profile_sample sample = *original;
        TRY(place_stack(builder, &sample.stack));
        atlas->threads.items[sample.thread].used = true;
        if (sample.wait) {
            struct profile_wait wait = profile->waits.items[sample.wait];
            wait_clip(&wait, &sample.time_ns, &sample.weight, builder->view.range);
            TRY(place_stack(builder, &wait.waker_stack));
            atlas->threads.items[wait.waker_thread].used = true;
            sample.wait = (uint32_t)atlas->waits.count;
            TRY_ALLOC(VECTOR_PUSH(&atlas->waits, wait));
        }
        atlas->samples.items[atlas->samples.count++] = sample;
    }
    TRY_ALLOC(VECTOR_RADIX_SORT(&atlas->samples));
    return NULL;
}

/* Until sort_frames(), a frame goes by its row in the view, plus one. */
static struct error *describe_threads(struct builder *builder)
{
    struct atlas *atlas = builder->atlas;
    for (size_t row = 0; row < atlas->threads.count; row++) {
        const struct profile_thread *from = &atlas->profile->threads.items[row];
        if (!atlas->threads.items[row].used)
            continue;
        uint32_t process, thread;
        TRY(frame_table_intern_task(&builder->frames, from, FRAME_PROCESS, &process));
        TRY(frame_table_intern_task(&builder->frames, from, FRAME_THREAD, &thread));
        atlas->threads.items[row] = (struct atlas_thread){
            .pid = from->pid,
            .tid = from->tid,
            .process_frame = process == NO_FRAME ? 0 : process + 1,
            .thread_frame = thread == NO_FRAME ? 0 : thread + 1,
            .used = true,
            .idle = !builder->busy.threads[row],
        };
    }
    return NULL;
}

static struct error *list_stacks(struct builder *builder)
{
    struct atlas *atlas = builder->atlas;
    TRY_ALLOC(VECTOR_RESERVE(&atlas->stacks, builder->stacks.stacks.count));
    VECTOR_EACH(stack, &builder->stacks.stacks)
        atlas->stacks.items[atlas->stacks.count++] =
            (struct atlas_stack){stack->caller, (stack->frame >> MARK_BITS) + 1, stack->frame & MARK_INLINED,
                                 stack->frame % (1 << MARK_BITS) >> MARK_ROLE_SHIFT};
    atlas->stacks.items[0] = (struct atlas_stack){0};
    return NULL;
}

static int compare_names(const void *left, const void *right, void *context)
{
    const struct view_frame *frames = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    int order = text_compare(frames[a - 1].name, frames[b - 1].name);
    return order ? order : COMPARE(a, b);
}

/* Leaving out the frames that are not in use keeps what a selection dropped out of a file that is passed on. */
static struct error *sort_frames(struct builder *builder)
{
    struct atlas *atlas = builder->atlas;
    size_t count = builder->view.frames.count, used = 0;
    AUTO_FREE uint32_t *rows = calloc(count + 1, sizeof(*rows)), *order = calloc(count + 1, sizeof(*order));
    TRY_ALLOC(rows && order);
    rows[atlas->hidden_kernel_frame] = 1;
    VECTOR_EACH(stack, &atlas->stacks)
        rows[stack->frame] = 1;
    VECTOR_EACH(thread, &atlas->threads)
        rows[thread->process_frame] = rows[thread->thread_frame] = 1;
    for (uint32_t frame = 1; frame <= count; frame++) {
        if (rows[frame])
            order[used++] = frame;
    }
    qsort_r(order, used, sizeof(*order), compare_names, builder->view.frames.items);

    rows[0] = 0;
    TRY_ALLOC(VECTOR_PUSH(&atlas->frames, (struct view_frame){text_of("all"), FRAME_PROCESS, .binary = ""}));
    for (size_t i = 0; i < used; i++) {
        rows[order[i]] = (uint32_t)atlas->frames.count;
        TRY_ALLOC(VECTOR_PUSH(&atlas->frames, builder->view.frames.items[order[i] - 1]));
    }
    atlas->hidden_kernel_frame = rows[atlas->hidden_kernel_frame];
    VECTOR_EACH(stack, &atlas->stacks)
        stack->frame = rows[stack->frame];
    VECTOR_EACH(thread, &atlas->threads) {
        thread->process_frame = rows[thread->process_frame];
        thread->thread_frame = rows[thread->thread_frame];
    }
    return NULL;
}

struct error *atlas_init(struct atlas *atlas, const struct profile *profile, const struct selection *selection)
{
    *atlas = (struct atlas){.profile = profile};
    CLEANUP(builder_deinit) struct builder builder = {0};
    TRY(profile_create(&atlas->names));
    TRY_ALLOC(atlas->threads.items = calloc(profile->threads.count, sizeof(*atlas->threads.items)));
    atlas->threads.count = atlas->threads.capacity = profile->threads.count;
    TRY(builder_init(&builder, atlas, selection));
    TRY(add_blocks(&builder));
    TRY(add_samples(&builder));
    TRY(describe_threads(&builder));
    TRY(frame_table_intern(&builder.frames, text_of(HIDDEN_KERNEL), FRAME_MARKER, &atlas->hidden_kernel_frame));
    atlas->hidden_kernel_frame++;
    TRY(list_stacks(&builder));
    return sort_frames(&builder);
}

void atlas_deinit(struct atlas *atlas)
{
    vector_deinit(&atlas->frames);
    vector_deinit(&atlas->stacks);
    vector_deinit(&atlas->threads);
    vector_deinit(&atlas->samples);
    vector_deinit(&atlas->waits);
    vector_deinit(&atlas->blocks);
    if (atlas->names)
        profile_destroy(atlas->names);
}
