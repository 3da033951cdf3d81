#include "analysis/lines.h"

#include "analysis/wait_sites.h"
#include "base/hash.h"

static struct error *find_sites(struct itemizer *itemizer)
{
    const struct profile *profile = itemizer->view->profile;
    const struct view *own = itemizer->frames.view;
    AUTO_FREE bool *runtime = calloc(own->frames.count + 1, sizeof(*runtime));
    TRY_ALLOC(runtime && (itemizer->sites = calloc(profile->stacks.count, sizeof(*itemizer->sites))));
    for (size_t row = 0; row < own->frames.count; row++)
        runtime[row] = frame_is_runtime(&own->frames.items[row]);
    for (uint32_t stack = 1; stack < profile->stacks.count; stack++) {
        uint32_t location = profile->stacks.items[stack].location;
        struct itemizer_site site = itemizer->sites[profile->stacks.items[stack].caller];
        for (uint32_t depth = 0;
             itemizer->tree.nodes[stack].user == stack && depth < itemizer_depth(itemizer, location); depth++) {
            bool is_own = !runtime[itemizer_frame(itemizer, location, depth) - own->frames.items];
            if (is_own || !site.is_own)
                site = (struct itemizer_site){location, depth, .is_known = true, .is_own = is_own};
        }
        itemizer->sites[stack] = site;
    }
    return NULL;
}

bool itemizer_stack_waits(const struct itemizer *itemizer, uint32_t stack)
{
    enum wait_cause cause;
    return itemizer->sites && cost_tree_counts(&itemizer->tree, stack) &&
           profile_stack_waits(itemizer->view->profile, stack, &cause);
}

struct error *itemizer_create(const struct view *view, const struct selection *selection, struct itemizer **ret)
{
    CLEANUP(itemizer_destroy_pointer) struct itemizer *itemizer = calloc(1, sizeof(*itemizer));
    TRY_ALLOC(itemizer);
    *itemizer = (struct itemizer){.view = view, .selection = *selection, .frames.view = calloc(1, sizeof(*view))};
    itemizer->selection.lines = false;
    struct view *own = itemizer->frames.view;
    TRY_ALLOC(own);
    own->profile = view->profile;
    TRY(profile_create(&own->names));
    TRY(frame_table_init(&itemizer->frames, own, &itemizer->selection));
    TRY(cost_tree_init(&itemizer->tree, view, WAITS_AS_CALLS));
    TRY(view->wait_samples ? find_sites(itemizer) : NULL);
    *ret = TAKE(itemizer);
    return NULL;
}

void itemizer_destroy(struct itemizer *itemizer)
{
    if (itemizer->frames.view)
        view_destroy(itemizer->frames.view);
    frame_table_deinit(&itemizer->frames);
    cost_tree_deinit(&itemizer->tree);
    free(itemizer->sites);
    free(itemizer);
}

struct line_keys {
    const struct itemizer *itemizer;
    struct line_query query;
    struct index index;  /* of the table's rows */
    uint32_t *rows;      /* for each frame of each location, laid out as in the frame table */
    uint32_t *wait_rows; /* for each stack that waits; NULL if waits have no rows */
};

static void line_keys_deinit(struct line_keys *keys)
{
    index_deinit(&keys->index);
    free(keys->rows);
    free(keys->wait_rows);
}

static struct depth_range counted_depths(const struct line_keys *keys, uint32_t location)
{
    const struct depth_range *depths = keys->query.depths;
    return depths ? depths[location] : (struct depth_range){0, itemizer_depth(keys->itemizer, location)};
}

static struct line_cost describe_frame(const struct line_keys *keys, uint32_t row, uint32_t depth)
{
    const struct profile *profile = keys->itemizer->view->profile;
    const struct profile_location *location = &profile->locations.items[row];
    struct profile_symbol symbol = {0};
    if (depth < location->symbol_count)
        symbol = profile->symbols.items[location->first_symbol + depth];
    bool by_binary = keys->query.by_file && !symbol.file;
    return (struct line_cost){
        .function = keys->query.by_file ? NULL : itemizer_frame(keys->itemizer, row, depth),
        .file = profile_string(profile, symbol.file),
        .binary = profile_string(profile, by_binary ? profile->binaries.items[location->binary].path : 0),
        .line = keys->query.by_file || !symbol.file ? 0 : symbol.line,
    };
}

/* The strings are interned, so their addresses stand for them. */
static struct error *intern_line(struct line_table *table, struct index *index, struct line_cost line, uint32_t *ret)
{
    const uintptr_t words[] = {(uintptr_t)line.function, (uintptr_t)line.file, (uintptr_t)line.binary, line.line};
    uint64_t hash = hash_bytes(words, sizeof(words));
    for (struct index_probe probe = index_probe(index, hash); table->lines.count && index_next(index, &probe, ret);) {
        const struct line_cost *known = &table->lines.items[*ret];
        if (known->function == line.function && known->file == line.file && known->binary == line.binary &&
            known->line == line.line)
            return NULL;
    }
    *ret = (uint32_t)table->lines.count;
    TRY_ALLOC(VECTOR_PUSH(&table->lines, line) && index_add(index, hash, *ret));
    return NULL;
}

/* A wait has the line of its site, since the C library's own would be the same for every caller. */
static struct error *intern_waits(struct line_table *table, struct line_keys *keys)
{
    const struct itemizer *itemizer = keys->itemizer;
    const struct profile *profile = itemizer->view->profile;
    TRY_ALLOC(keys->wait_rows = calloc(profile->stacks.count, sizeof(*keys->wait_rows)));
    for (uint32_t stack = 1; stack < profile->stacks.count; stack++) {
        if (!itemizer_stack_waits(itemizer, stack))
            continue;
        struct line_cost wait = describe_frame(keys, profile->stacks.items[stack].location, 0);
        struct itemizer_site site = itemizer->sites[stack];
        struct line_cost line = site.is_known ? describe_frame(keys, site.location, site.depth) : wait;
        line.function = wait.function;
        TRY(intern_line(table, &keys->index, line, &keys->wait_rows[stack]));
    }
    return NULL;
}

static struct cost_keys lines_of_stack(const void *context, uint32_t stack)
{
    const struct line_keys *keys = context;
    if (keys->wait_rows && itemizer_stack_waits(keys->itemizer, stack))
        return (struct cost_keys){&keys->wait_rows[stack], 1};
    uint32_t location = keys->itemizer->view->profile->stacks.items[stack].location;
    struct depth_range range = counted_depths(keys, location);
    return (struct cost_keys){keys->rows + keys->itemizer->frames.first_frames[location] + range.first,
                              range.end - range.first};
}

static int compare_by_self(const void *left, const void *right)
{
    const struct line_cost *a = left, *b = right;
    const int orders[] = {COMPARE(b->cost.self, a->cost.self), COMPARE(b->cost.total, a->cost.total),
                          strcmp(a->file, b->file), COMPARE(a->line, b->line), strcmp(a->binary, b->binary)};
    for (size_t i = 0; i < ARRAY_SIZE(orders); i++)
        if (orders[i])
            return orders[i];
    return a->function ? text_compare(a->function->name, b->function->name) : 0;
}

static int compare_by_total(const void *left, const void *right)
{
    const struct line_cost *a = left, *b = right;
    return a->cost.total != b->cost.total ? COMPARE(b->cost.total, a->cost.total) : compare_by_self(left, right);
}

struct error *line_table_init(struct line_table *table, const struct itemizer *itemizer, struct line_query query)
{
    *table = (struct line_table){0};
    CLEANUP(line_keys_deinit) struct line_keys keys = {itemizer, query};
    TRY_ALLOC(keys.rows = calloc(itemizer->frames.frames.count + 1, sizeof(*keys.rows)));
    for (uint32_t location = 0; location < itemizer->view->profile->locations.count; location++) {
        struct depth_range range = counted_depths(&keys, location);
        uint32_t *rows = keys.rows + itemizer->frames.first_frames[location];
        for (uint32_t depth = range.first; depth < range.end; depth++)
            TRY(intern_line(table, &keys.index, describe_frame(&keys, location, depth), &rows[depth]));
    }
    TRY(itemizer->sites && !query.depths ? intern_waits(table, &keys) : NULL);

    AUTO_FREE struct key_cost *costs = calloc(table->lines.count + 1, sizeof(*costs));
    TRY_ALLOC(costs);
    TRY(cost_tree_sum(&itemizer->tree, lines_of_stack, &keys, costs, table->lines.count));
    size_t kept = 0;
    for (size_t row = 0; row < table->lines.count; row++) {
        table->lines.items[row].cost = costs[row];
        if (costs[row].sampled)
            table->lines.items[kept++] = table->lines.items[row];
    }
    table->lines.count = kept;
    VECTOR_SORT(&table->lines, query.order == SORT_BY_SELF ? compare_by_self : compare_by_total);
    return NULL;
}

void line_table_deinit(struct line_table *table)
{
    vector_deinit(&table->lines);
}
