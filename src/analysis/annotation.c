#include "analysis/annotation.h"

#include <errno.h>

#include "analysis/annotation_bodies.h"
#include "analysis/recorded_binary.h"

struct error *annotation_intern(struct annotation *annotation, struct text text, const char **ret)
{
    uint32_t string;
    TRY(profile_intern_string(annotation->strings, text, &string));
    *ret = profile_string(annotation->strings, string);
    return NULL;
}

struct error *annotation_place(struct annotation *annotation, struct text function, const char *path, uint32_t line,
                               struct source_place *ret)
{
    *ret = (struct source_place){.line = *path ? line : 0};
    TRY(annotation_intern(annotation, function, &ret->function));
    if (!*path)
        return NULL;
    TRY(annotation_intern(annotation, text_of(path), &path));
    struct source_file *file = map_get(&annotation->files_by_path, (uintptr_t)path);
    if (!file) {
        CLEANUP(source_file_destroy_pointer) struct source_file *read = NULL;
        TRY(source_file_create(path, &annotation->request.sources, &annotation->source_bytes, &read));
        TRY_ALLOC(VECTOR_PUSH(&annotation->files, read));
        file = TAKE(read);
        TRY_ALLOC(map_put(&annotation->files_by_path, (uintptr_t)path, file));
    }
    source_file_expect(file, line, annotation->view->profile->info.start_unix_ns);
    ret->file = file;
    return NULL;
}

static const struct view_frame *first_frame(const struct itemizer *itemizer)
{
    return itemizer->frames.view->frames.items;
}

static struct cost_keys frames_of_stack(const void *context, uint32_t stack)
{
    const struct itemizer *itemizer = context;
    uint32_t location = itemizer->view->profile->stacks.items[stack].location;
    return (struct cost_keys){itemizer->frames.frames.items + itemizer->frames.first_frames[location],
                              itemizer_depth(itemizer, location)};
}

/* A kernel function may be named without its suffix. */
static bool answers_to(const struct view_frame *frame, const char *name)
{
    return text_equal(frame->name, text_of(name)) ||
           (frame->kind == FRAME_KERNEL && text_starts_with(frame->name, name) &&
            text_equal(text_after(frame->name, strlen(name)), text_of(KERNEL_SUFFIX)));
}

static const struct view_frame *find_by_symbol(const struct itemizer *itemizer, const struct key_cost *costs,
                                               const char *name)
{
    const struct profile *profile = itemizer->view->profile;
    for (uint32_t row = 0; row < profile->locations.count; row++) {
        const struct profile_location *location = &profile->locations.items[row];
        for (uint32_t depth = 0; depth < MIN(location->symbol_count, itemizer_depth(itemizer, row)); depth++) {
            const struct view_frame *frame = itemizer_frame(itemizer, row, depth);
            uint32_t symbol = profile->symbols.items[location->first_symbol + depth].name;
            if (costs[frame - first_frame(itemizer)].sampled && strcmp(profile_string(profile, symbol), name) == 0)
                return frame;
        }
    }
    return NULL;
}

/* The kernel has no code to show, so a user function goes first if it has any cost of its own. */
static bool is_hotter(const struct view_frame *a, const struct key_cost *a_cost, const struct view_frame *b,
                      const struct key_cost *b_cost)
{
    int order = COMPARE(a->kind != FRAME_KERNEL && a_cost->self > 0, b->kind != FRAME_KERNEL && b_cost->self > 0);
    return order ? order > 0 : a_cost->self > b_cost->self;
}

/* The site of the stack that waited longest, or NULL. */
static const struct view_frame *find_waiter(const struct itemizer *itemizer)
{
    const struct cost_node *nodes = itemizer->tree.nodes;
    uint32_t best = 0;
    for (uint32_t stack = 1; stack < itemizer->view->profile->stacks.count; stack++) {
        if (itemizer_stack_waits(itemizer, stack) && itemizer->sites[stack].is_known &&
            (!best || nodes[stack].cost.self > nodes[best].cost.self))
            best = stack;
    }
    return best ? itemizer_frame(itemizer, itemizer->sites[best].location, itemizer->sites[best].depth) : NULL;
}

static struct error *choose_function(struct annotation *annotation)
{
    const struct itemizer *itemizer = annotation->itemizer;
    const char *name = annotation->request.function;
    size_t count = itemizer->frames.view->frames.count;
    AUTO_FREE struct key_cost *costs = calloc(count + 1, sizeof(*costs));
    TRY_ALLOC(costs);
    TRY(cost_tree_sum(&itemizer->tree, frames_of_stack, itemizer, costs, count));

    const struct view_frame *frames = first_frame(itemizer), *best = NULL;
    for (const struct view_frame *frame = frames; frame < frames + count; frame++) {
        const struct key_cost *cost = &costs[frame - frames];
        if (!cost->sampled || frame->kind == FRAME_WAIT)
            continue;
        if (name ? answers_to(frame, name) && (!best || frame->name.length < best->name.length)
                 : !best || is_hotter(frame, cost, best, &costs[best - frames]))
            best = frame;
    }
    bool has_run = best && best->kind != FRAME_KERNEL && costs[best - frames].self_samples;
    const struct view_frame *waiter = name || has_run ? NULL : find_waiter(itemizer);
    best = waiter ? waiter : best;
    annotation->function = best || !name ? best : find_by_symbol(itemizer, costs, name);
    if (annotation->function)
        return annotation_intern(annotation, annotation->function->name, &annotation->name);
    if (!name)
        return error_new("there are no samples in any function");
    struct error *error = error_new("no sample is in a function named '%s'", name);
    if (!error->code)
        error->code = ENOENT;
    return error;
}

/* The function's outermost frame at a location, and all that is inlined into it. */
static struct depth_range find_depths(const struct annotation *annotation, uint32_t location)
{
    uint32_t end = itemizer_depth(annotation->itemizer, location);
    for (uint32_t depth = 0; depth < end; depth++)
        if (itemizer_frame(annotation->itemizer, location, depth) == annotation->function)
            return (struct depth_range){depth, end};
    return (struct depth_range){0};
}

static struct error *annotate_line(struct annotation *annotation, const struct line_cost *line,
                                   struct annotated_line *ret)
{
    ret->cost = line->cost;
    return annotation_place(annotation, line->function->name, line->file, line->line, &ret->place);
}

static struct error *add_lines(struct annotation *annotation, const struct depth_range *depths)
{
    CLEANUP(line_table_deinit) struct line_table table = {0};
    TRY(line_table_init(&table, annotation->itemizer, (struct line_query){.order = SORT_BY_TOTAL, .depths = depths}));
    TRY_ALLOC(VECTOR_RESERVE(&annotation->lines, table.lines.count));
    VECTOR_EACH(line, &table.lines) {
        annotation->inlined += line->function == annotation->function ? 0 : line->cost.self;
        TRY(annotate_line(annotation, line, &annotation->lines.items[annotation->lines.count++]));
    }
    return NULL;
}

/* Moves each of the ranges to the frame just outside it. */
static struct error *add_call_sites(struct annotation *annotation, struct depth_range *depths)
{
    for (size_t row = 0; row < annotation->view->profile->locations.count; row++)
        depths[row] = (struct depth_range){depths[row].first ? depths[row].first - 1 : 0, depths[row].first};
    CLEANUP(line_table_deinit) struct line_table table = {0};
    TRY(line_table_init(&table, annotation->itemizer, (struct line_query){.order = SORT_BY_TOTAL, .depths = depths}));
    TRY_ALLOC(VECTOR_RESERVE(&annotation->call_sites, table.lines.count));
    VECTOR_EACH(line, &table.lines)
        TRY(annotate_line(annotation, line, &annotation->call_sites.items[annotation->call_sites.count++]));
    return NULL;
}

struct error *annotation_create(const struct view *view, const struct annotation_request *request,
                                struct annotation **ret)
{
    CLEANUP(annotation_destroy_pointer) struct annotation *annotation = calloc(1, sizeof(*annotation));
    TRY_ALLOC(annotation);
    *annotation = (struct annotation){.view = view, .request = *request};
    if (!request->shelf)
        annotation->request.shelf = &annotation->own_shelf;
    TRY(profile_create(&annotation->strings));
    TRY(itemizer_create(view, request->selection, &annotation->itemizer));
    TRY(choose_function(annotation));

    AUTO_FREE struct depth_range *depths = calloc(view->profile->locations.count, sizeof(*depths));
    TRY_ALLOC(depths);
    for (uint32_t row = 0; row < view->profile->locations.count; row++)
        depths[row] = find_depths(annotation, row);
    TRY(annotation_add_bodies(annotation, depths));
    annotation->request.sources.build_id = profile_string(view->profile, annotation->bodies.items[0].binary->build_id);
    TRY(add_lines(annotation, depths));
    TRY(add_call_sites(annotation, depths));
    *ret = TAKE(annotation);
    return NULL;
}

void binary_shelf_deinit(struct binary_shelf *shelf)
{
    MAP_EACH(entry, &shelf->binaries)
        recorded_binary_destroy(entry->value);
    map_deinit(&shelf->binaries);
}

void annotation_destroy(struct annotation *annotation)
{
    VECTOR_EACH(body, &annotation->bodies) {
        vector_deinit(&body->addresses);
        vector_deinit(&body->callees);
        vector_deinit(&body->instructions);
        vector_deinit(&body->places);
        buffer_deinit(&body->problem);
    }
    vector_deinit(&annotation->bodies);
    vector_deinit(&annotation->lines);
    vector_deinit(&annotation->call_sites);
    VECTOR_EACH(file, &annotation->files)
        source_file_destroy(*file);
    vector_deinit(&annotation->files);
    map_deinit(&annotation->files_by_path);
    binary_shelf_deinit(&annotation->own_shelf);
    for (size_t i = 0; i < ARRAY_SIZE(annotation->disassemblers); i++)
        disassembler_destroy_pointer(&annotation->disassemblers[i]);
    if (annotation->strings)
        profile_destroy(annotation->strings);
    if (annotation->itemizer)
        itemizer_destroy(annotation->itemizer);
    free(annotation);
}
