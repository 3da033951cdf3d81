#include "analysis/view.h"

#include "analysis/filter.h"
#include "analysis/stack_table.h"
#include "profile/merge.h"

#define NONE UINT32_MAX

/* What one of the profile's stacks became when it was last put under the frames of a process and thread. */
struct placement {
    uint32_t root; /* the stack of those frames, or NONE */
    uint32_t stack;
    enum location_kind marker; /* the outermost, or LOCATION_CODE */
    bool is_unseen_wait;
};

struct builder {
    struct view *view;
    const struct selection *selection;
    size_t metric;
    bool is_wall;
    struct frame_table frames;
    struct filter filter;
    struct stack_table stacks;
    struct placement *placements;
    VECTOR(uint32_t) path;
};

static void builder_deinit(struct builder *builder)
{
    frame_table_deinit(&builder->frames);
    filter_deinit(&builder->filter);
    stack_table_deinit(&builder->stacks);
    free(builder->placements);
    vector_deinit(&builder->path);
    if (builder->view)
        view_destroy(builder->view);
}

static struct error *find_metric(const struct profile *profile, const char *name, size_t *ret)
{
    CLEANUP(buffer_deinit) struct buffer names = {0};
    for (*ret = 0; *ret < profile->metrics.count; ++*ret) {
        const char *known = profile_string(profile, profile->metrics.items[*ret].name);
        if (strcmp(known, name ? name : METRIC_WALL) == 0)
            return NULL;
        if (names.length < KIB)
            buffer_printf(&names, "%s%.80s", *ret ? ", " : "", known);
    }
    *ret = 0;
    if (!name)
        return NULL;
    for (; *ret < profile->metrics.count; ++*ret) {
        const char *known = profile_string(profile, profile->metrics.items[*ret].name);
        if (strcmp(known, METRIC_CPU) == 0 ? metric_is_clock(name) : metric_answers_to(known, name))
            return NULL;
    }
    return error_new("this profile has no metric '%s' (it has: %s)", name, names.length ? names.bytes : "none");
}

struct error *view_fold(struct view *view)
{
    view->unfolded = view->profile;
    return view->selection.native ? NULL : folded_profile_init(&view->folded, view->unfolded, &view->profile);
}

/* Leaves the view with its metric and frames, but no stacks. */
static struct error *builder_init(struct builder *builder, const struct profile *profile,
                                  const struct selection *selection)
{
    struct view *view = calloc(1, sizeof(*view));
    TRY_ALLOC(view);
    *view = (struct view){.profile = profile, .selection = *selection, .metric = "samples"};
    *builder = (struct builder){.view = view, .selection = selection};
    TRY(find_metric(profile, selection->metric, &builder->metric));
    if (profile->metrics.count) {
        view->metric = profile_string(profile, profile->metrics.items[builder->metric].name);
        view->unit = profile->metrics.items[builder->metric].unit;
    }
    builder->is_wall = strcmp(view->metric, METRIC_WALL) == 0;
    view->range = selection->by_time ? (struct time_range){selection->from_ns, selection->until_ns} : ALL_TIME;
    view->hides_kernel = selection->user;
    view->shows_lines = selection->lines;
    TRY(view_fold(view));
    TRY(profile_create(&view->names));
    TRY(frame_table_init(&builder->frames, view, selection));
    return filter_init(&builder->filter, &builder->frames);
}

static struct error *narrow_heap(struct view *view)
{
    if (!view->selection.by_time || !view->profile->info.has_blocks)
        return NULL;
    TRY(heap_window_init(&view->window, view->profile, view->range));
    view->profile = &view->window.profile;
    return NULL;
}

static struct error *select_blocks(struct builder *builder)
{
    struct view *view = builder->view;
    if (!view->profile->info.has_blocks || !metric_is_of_heap(view->metric))
        return NULL;
    TRY(narrow_heap(view));
    TRY_ALLOC(view->selected_blocks = calloc(view->profile->blocks.count + 1, sizeof(bool)));
    for (size_t row = 0; row < view->profile->blocks.count; row++) {
        const struct profile_block *block = &view->profile->blocks.items[row];
        view->selected_blocks[row] = builder->filter.stacks[block->stack] && builder->filter.threads[block->thread];
    }
    return NULL;
}

static bool has_metric(const struct builder *builder, const struct profile_sample *sample)
{
    return sample->metric == builder->metric || (builder->is_wall && sample->flags & SAMPLE_IN_WALL);
}

static struct error *descend_to_name(struct builder *builder, struct text name, enum frame_kind kind, uint32_t *stack)
{
    uint32_t frame;
    TRY(frame_table_intern(&builder->frames, name, kind, &frame));
    return stack_table_descend(&builder->stacks, frame, stack);
}

static struct error *descend_to_task(struct builder *builder, const struct profile_thread *thread, enum frame_kind kind,
                                     uint32_t *stack)
{
    uint32_t frame;
    TRY(frame_table_intern_task(&builder->frames, thread, kind, &frame));
    return frame == NO_FRAME ? NULL : stack_table_descend(&builder->stacks, frame, stack);
}

/* Places a stack whose caller has its place. */
static struct error *place_call(struct builder *builder, uint32_t row)
{
    const struct profile *profile = builder->view->profile;
    const struct frame_table *table = &builder->frames;
    struct profile_stack call = profile->stacks.items[row];
    struct placement placement = builder->placements[call.caller];
    placement.is_unseen_wait |= profile_location_is_unseen_wait(&profile->locations.items[call.location]);
    for (size_t i = table->first_frames[call.location]; i < table->first_frames[call.location + 1]; i++) {
        uint32_t frame = table->frames.items[i];
        enum frame_kind kind = builder->view->frames.items[frame].kind;
        if (kind == FRAME_MARKER && placement.marker == LOCATION_CODE)
            placement.marker = profile_location_kind(profile, &profile->locations.items[call.location]);
        if (kind == FRAME_WAIT && call.caller && placement.stack == placement.root)
            TRY(descend_to_name(builder, text_of(HIDDEN_KERNEL), FRAME_MARKER, &placement.stack));
        if (kind != FRAME_KERNEL || !builder->selection->user)
            TRY(stack_table_descend(&builder->stacks, frame, &placement.stack));
        else
            TRY(stack_table_count_step(&builder->stacks));
    }
    builder->placements[row] = placement;
    return NULL;
}

static struct error *add_sample(struct builder *builder, uint32_t root, const struct profile_sample *sample)
{
    struct view *view = builder->view;
    uint32_t row = sample->stack;
    for (; builder->placements[row].root != root; row = view->profile->stacks.items[row].caller)
        TRY_ALLOC(VECTOR_PUSH(&builder->path, row));
    while (builder->path.count)
        TRY(place_call(builder, builder->path.items[--builder->path.count]));

    struct placement placement = builder->placements[sample->stack];
    if (placement.stack == root && sample->stack)
        TRY(descend_to_name(builder, text_of(HIDDEN_KERNEL), FRAME_MARKER, &placement.stack));
    double weight = view_weight(view, sample);
    uint64_t count = profile_sample_count(sample);
    stack_table_charge(&builder->stacks, placement.stack, count, weight);
    view->sample_stacks[sample - view->profile->samples.items] = placement.stack;
    view->samples += count;
    if (profile_stack_waits(view->profile, sample->stack, NULL)) {
        view->wait_samples += count;
        view->waiting += weight;
    }
    view->truncated_samples += placement.marker == LOCATION_TRUNCATED && !placement.is_unseen_wait ? count : 0;
    view->stackless_samples +=
        placement.marker == LOCATION_EXEC || placement.marker == LOCATION_EXIT || placement.is_unseen_wait ? count : 0;
    view->unseen_waiting += placement.is_unseen_wait ? weight : 0;
    return NULL;
}

/* The stack of the frames for a thread's process and, if wanted, for the thread itself. */
static struct error *find_root(struct builder *builder, uint32_t thread_row, uint32_t *ret)
{
    const struct profile_thread *thread = &builder->view->profile->threads.items[thread_row];
    *ret = 0;
    TRY(descend_to_task(builder, thread, FRAME_PROCESS, ret));
    return builder->selection->threads ? descend_to_task(builder, thread, FRAME_THREAD, ret) : NULL;
}

static void *create_all_none(size_t count, size_t item_bytes)
{
    void *items = reallocarray(NULL, count + 1, item_bytes);
    return items ? memset(items, 0xff, (count + 1) * item_bytes) : NULL;
}

/* Links the selected samples into a list for each root. */
static struct error *list_samples(struct builder *builder, uint32_t *first_samples, uint32_t *next_samples)
{
    struct view *view = builder->view;
    const struct profile *profile = view->profile;
    AUTO_FREE uint32_t *roots = create_all_none(profile->threads.count, sizeof(*roots));
    view->selected = calloc(profile->samples.count + 1, sizeof(*view->selected));
    view->sample_stacks = calloc(profile->samples.count + 1, sizeof(*view->sample_stacks));
    TRY_ALLOC(roots && view->selected && view->sample_stacks);
    for (uint32_t row = (uint32_t)profile->samples.count; row-- > 0;) {
        const struct profile_sample *sample = &profile->samples.items[row];
        if (!has_metric(builder, sample))
            continue;
        view->unselected_total += sample->weight;
        if (!filter_keeps(&builder->filter, sample))
            continue;
        view->selected[row] = true;
        view->total += view_weight(view, sample);
        uint32_t *root = &roots[sample->thread];
        if (*root == NONE)
            TRY(find_root(builder, sample->thread, root));
        next_samples[row] = first_samples[*root];
        first_samples[*root] = row;
    }
    return NULL;
}

/* A root at a time, so that each stack is placed once under it, however the samples of processes interleave. */
static struct error *add_samples(struct builder *builder)
{
    const struct profile *profile = builder->view->profile;
    if (profile->samples.count >= NONE)
        return error_new("more than the limit of %u samples", NONE - 1);
    size_t max_roots = 1 + 2 * profile->threads.count;
    AUTO_FREE uint32_t *first_samples = create_all_none(max_roots, sizeof(*first_samples));
    AUTO_FREE uint32_t *next_samples = create_all_none(profile->samples.count, sizeof(*next_samples));
    builder->placements = create_all_none(profile->stacks.count, sizeof(*builder->placements));
    TRY_ALLOC(first_samples && next_samples && builder->placements);
    TRY(list_samples(builder, first_samples, next_samples));

    for (uint32_t root = 0; root < max_roots; root++) {
        builder->placements[0] = (struct placement){.root = root, .stack = root};
        for (uint32_t sample = first_samples[root]; sample != NONE; sample = next_samples[sample])
            TRY(add_sample(builder, root, &profile->samples.items[sample]));
    }
    return NULL;
}

struct error *view_create(const struct profile *profile, const struct selection *selection, struct view **ret)
{
    CLEANUP(builder_deinit) struct builder builder = {0};
    TRY(builder_init(&builder, profile, selection));
    TRY(stack_table_init(&builder.stacks));
    TRY(select_blocks(&builder));
    TRY(add_samples(&builder));
    builder.view->stacks.count = builder.view->stacks.capacity = builder.stacks.stacks.count;
    builder.view->stacks.items = TAKE(builder.stacks.stacks.items);
    builder.view->first_frames = TAKE(builder.frames.first_frames);
    builder.view->location_frames = TAKE(builder.frames.frames.items);
    *ret = TAKE(builder.view);
    return NULL;
}

void view_destroy(struct view *view)
{
    vector_deinit(&view->frames);
    vector_deinit(&view->stacks);
    free(view->selected);
    free(view->sample_stacks);
    free(view->selected_blocks);
    heap_window_deinit(&view->window);
    folded_profile_deinit(&view->folded);
    free(view->first_frames);
    free(view->location_frames);
    if (view->names)
        profile_destroy(view->names);
    free(view);
}

struct error *selection_copy(const struct profile *profile, const struct selection *selection, struct profile **ret)
{
    CLEANUP(builder_deinit) struct builder builder = {0};
    TRY(builder_init(&builder, profile, selection));
    bool has_blocks = profile->info.has_blocks && (!selection->metric || metric_is_of_heap(builder.view->metric));
    TRY(has_blocks ? narrow_heap(builder.view) : NULL);
    profile = builder.view->profile;
    AUTO_FREE bool *kept = calloc(profile->samples.count + 1, sizeof(bool));
    TRY_ALLOC(kept);
    for (size_t row = 0; row < profile->samples.count; row++) {
        const struct profile_sample *sample = &profile->samples.items[row];
        kept[row] = (!selection->metric || has_metric(&builder, sample)) && filter_keeps(&builder.filter, sample);
    }
    struct profile_part part = {
        .samples = kept,
        .tally_threads = builder.filter.threads,
        .block_stacks = builder.filter.stacks,
        .without_blocks = !has_blocks,
        .heap_metric = has_blocks && selection->metric ? builder.view->metric : NULL,
        .range = selection->by_time ? &builder.view->range : NULL,
        .without_kernel = selection->user,
        .without_inlined = selection->no_inline,
        .without_tallies = selection->by_time || selection->focus || selection->ignore,
        .without_wall = selection->metric && !builder.is_wall,
    };
    return profile_copy(profile, &part, ret);
}

uint32_t view_frequency_hz(const struct view *view)
{
    static const char *const clocked[] = {METRIC_CPU, METRIC_WALL, METRIC_WAIT, METRIC_BLAME, METRIC_SAMPLES};
    for (size_t i = 0; i < ARRAY_SIZE(clocked); i++) {
        if (strcmp(view->metric, clocked[i]) == 0)
            return view->profile->info.frequency_hz;
    }
    return 0;
}
