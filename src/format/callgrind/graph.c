#include "format/callgrind/graph.h"

#include <math.h>

#include "base/hash.h"

#define MAX_TOTAL 0x1p62
#define MAX_SCALED_TOTAL 1e12

struct stack_node {
    uint32_t first_callee, next_sibling; /* 0 ends them */
    uint32_t outermost;                  /* its location */
    struct source_place leaf;
};

struct graph_builder {
    struct call_graph *graph;
    const struct profile *profile;
    size_t width; /* of a row of costs */
    uint32_t metric_events[GRAPH_MAX_EVENTS];
    size_t wall; /* the metric, if there is one */
    struct stack_node *nodes;
    uint64_t *totals;        /* a row for each stack: its own costs and those of all that it leads to */
    VECTOR(uint32_t) active; /* for each function, how often it is on the current stack */
    VECTOR(uint32_t) path;   /* the functions of that stack */
};

static void graph_builder_deinit(struct graph_builder *builder)
{
    free(builder->nodes);
    free(builder->totals);
    vector_deinit(&builder->active);
    vector_deinit(&builder->path);
}

/* The metrics that a sample counts towards. Returns their number. */
static size_t metrics_of(const struct graph_builder *builder, const struct profile_sample *sample, size_t ret[static 2])
{
    ret[0] = sample->metric;
    ret[1] = builder->wall;
    return 1 + (sample->flags & SAMPLE_IN_WALL && builder->wall < builder->profile->metrics.count && ret[0] != ret[1]);
}

static struct error *list_events(struct graph_builder *builder)
{
    const struct profile *profile = builder->profile;
    if (profile->metrics.count > GRAPH_MAX_EVENTS)
        return error_new("more than the limit of %d metrics for callgrind; --metric chooses one", GRAPH_MAX_EVENTS);
    double totals[GRAPH_MAX_EVENTS] = {0};
    bool has_fractions[GRAPH_MAX_EVENTS] = {0};
    VECTOR_EACH(sample, &profile->samples) {
        size_t metrics[2], count = metrics_of(builder, sample, metrics);
        for (size_t i = 0; i < count; i++) {
            totals[metrics[i]] += sample->weight;
            has_fractions[metrics[i]] |= sample->weight != floor(sample->weight);
            if (sample->weight < 0 || !(totals[metrics[i]] < MAX_TOTAL))
                return error_new("'%s' has %s, which callgrind cannot hold; --metric chooses another metric",
                                 profile_string(profile, profile->metrics.items[metrics[i]].name),
                                 sample->weight < 0 ? "negative values" : "a total above 2^62");
        }
    }
    size_t first = profile_find_metric(profile, builder->graph->view->metric);
    for (uint32_t event = 0; event < profile->metrics.count; event++) {
        uint32_t metric = event == 0 ? (uint32_t)first : event <= first ? event - 1 : event;
        bool is_scaled = has_fractions[metric] && profile->metrics.items[metric].unit != UNIT_NANOSECONDS &&
                         totals[metric] < MAX_SCALED_TOTAL;
        builder->metric_events[metric] = event;
        TRY_ALLOC(VECTOR_PUSH(&builder->graph->events, (struct graph_event){.metric = metric, .is_scaled = is_scaled}));
    }
    builder->width = profile->metrics.count + 1;
    return NULL;
}

static void add_costs(uint64_t *to, const uint64_t *costs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        to[i] += costs[i];
}

static struct error *find_costs(struct graph_builder *builder, struct entry_key key, uint64_t **ret)
{
    struct call_graph *graph = builder->graph;
    uint64_t hash = hash_bytes(&key, sizeof(key));
    uint32_t row;
    for (struct index_probe probe = index_probe(&graph->index, hash); index_next(&graph->index, &probe, &row);) {
        if (memcmp(&graph->entries.items[row].key, &key, sizeof(key)) == 0) {
            *ret = call_graph_costs(graph, &graph->entries.items[row]);
            return NULL;
        }
    }
    row = (uint32_t)graph->entries.count;
    TRY_ALLOC(VECTOR_RESERVE(&graph->costs, builder->width) && index_add(&graph->index, hash, row));
    TRY_ALLOC(VECTOR_PUSH(&graph->entries, (struct graph_entry){.key = key, .cost_row = row}));
    *ret = memset(graph->costs.items + graph->costs.count, 0, builder->width * sizeof(**ret));
    graph->costs.count += builder->width;
    return NULL;
}

static struct error *charge(struct graph_builder *builder, struct entry_key key, const uint64_t *costs)
{
    uint64_t *to;
    TRY(find_costs(builder, key, &to));
    add_costs(to, costs, builder->width);
    return NULL;
}

static struct entry_key key_of(struct source_place place, uint32_t callee)
{
    return (struct entry_key){
        .is_root = false, .function = place.function, .file = place.file, .line = place.line, .callee = callee};
}

/* Charges the sample's own line and its root's call. Each sample is rounded, so that all sums agree. */
static struct error *add_sample(struct graph_builder *builder, const struct profile_sample *sample)
{
    struct call_graph *graph = builder->graph;
    uint64_t costs[GRAPH_MAX_EVENTS + 1];
    memset(costs, 0, builder->width * sizeof(*costs));
    costs[builder->width - 1] = profile_sample_count(sample);
    size_t metrics[2], count = metrics_of(builder, sample, metrics);
    for (size_t i = 0; i < count; i++) {
        uint32_t row = builder->metric_events[metrics[i]];
        struct graph_event *event = &graph->events.items[row];
        costs[row] = (uint64_t)round(sample->weight * (event->is_scaled ? FRACTION_SCALE : 1));
        event->total += costs[row];
    }
    struct entry_key root = {
        .is_root = true, .function = builder->profile->threads.items[sample->thread].process_name, .callee = NO_CALLEE};
    if (sample->stack) {
        struct source_place outermost, leaf;
        uint32_t location = builder->profile->stacks.items[sample->stack].location;
        view_location_frames(graph->view, location, &count);
        TRY(source_functions_find(&graph->functions, builder->nodes[sample->stack].outermost, 0, &outermost));
        TRY(source_functions_find(&graph->functions, location, count - 1, &leaf));
        TRY(charge(builder, key_of(leaf, NO_CALLEE), costs));
        add_costs(builder->totals + sample->stack * builder->width, costs, builder->width);
        root.callee = outermost.function;
    }
    return charge(builder, root, costs);
}

/* Charges the calls that a stack adds to its caller's: one, and one for each inlined function. */
static struct error *enter(struct graph_builder *builder, uint32_t row)
{
    struct profile_stack stack = builder->profile->stacks.items[row];
    const uint64_t *totals = builder->totals + row * builder->width;
    struct source_place caller = builder->nodes[stack.caller].leaf, callee;
    size_t count, events = builder->width - 1;
    view_location_frames(builder->graph->view, stack.location, &count);
    for (size_t depth = 0; depth < count; depth++, caller = callee) {
        TRY(source_functions_find(&builder->graph->functions, stack.location, depth, &callee));
        while (builder->active.count <= callee.function)
            TRY_ALLOC(VECTOR_PUSH(&builder->active, 0));
        TRY_ALLOC(VECTOR_PUSH(&builder->path, callee.function));
        bool is_recursive = builder->active.items[callee.function]++;
        if (!stack.caller && !depth)
            continue;
        uint64_t *costs;
        TRY(find_costs(builder, key_of(caller, callee.function), &costs));
        add_costs(costs, totals, is_recursive ? 0 : events);
        costs[events] += totals[events];
    }
    builder->nodes[row].leaf = caller;
    return NULL;
}

static void leave(struct graph_builder *builder, uint32_t row)
{
    size_t count;
    view_location_frames(builder->graph->view, builder->profile->stacks.items[row].location, &count);
    while (count--)
        builder->active.items[builder->path.items[--builder->path.count]]--;
}

/* Depth first over the stacks that lead to a sample. */
static struct error *add_calls(struct graph_builder *builder)
{
    const struct profile_stack *stacks = builder->profile->stacks.items;
    struct stack_node *nodes = builder->nodes;
    for (uint32_t row = (uint32_t)builder->profile->stacks.count; row-- > 1;) {
        const uint64_t *totals = builder->totals + row * builder->width;
        if (!totals[builder->width - 1])
            continue;
        add_costs(builder->totals + stacks[row].caller * builder->width, totals, builder->width);
        nodes[row].next_sibling = nodes[stacks[row].caller].first_callee;
        nodes[stacks[row].caller].first_callee = row;
    }
    for (uint32_t row = nodes[0].first_callee; row;) {
        TRY(enter(builder, row));
        uint32_t next = nodes[row].first_callee;
        for (; !next && row; row = stacks[row].caller) {
            leave(builder, row);
            next = nodes[row].next_sibling;
        }
        row = next;
    }
    return NULL;
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry_key *a = left, *b = right;
    if (a->is_root != b->is_root)
        return COMPARE(b->is_root, a->is_root);
    if (a->function != b->function)
        return COMPARE(a->function, b->function);
    if (a->file != b->file)
        return COMPARE(a->file, b->file);
    return a->line != b->line ? COMPARE(a->line, b->line) : COMPARE(b->callee, a->callee);
}

struct error *call_graph_init(struct call_graph *graph, const struct view *view)
{
    const struct profile *profile = view->profile;
    *graph = (struct call_graph){.view = view};
    CLEANUP(graph_builder_deinit)
    struct graph_builder builder = {
        .graph = graph, .profile = profile, .wall = profile_find_metric(profile, METRIC_WALL)};
    /* callgrind_annotate tells functions apart by their file and name alone. */
    TRY(source_functions_init(&graph->functions, view, false));
    TRY(list_events(&builder));
    TRY_ALLOC(builder.nodes = calloc(profile->stacks.count, sizeof(*builder.nodes)));
    TRY_ALLOC(builder.totals = calloc(profile->stacks.count * builder.width, sizeof(*builder.totals)));
    for (size_t row = 1; row < profile->stacks.count; row++) {
        struct profile_stack stack = profile->stacks.items[row];
        builder.nodes[row].outermost = stack.caller ? builder.nodes[stack.caller].outermost : stack.location;
    }
    VECTOR_EACH(sample, &profile->samples)
        TRY(add_sample(&builder, sample));
    TRY(add_calls(&builder));
    VECTOR_SORT(&graph->entries, compare_entries);
    index_deinit(&graph->index);
    return NULL;
}

void call_graph_deinit(struct call_graph *graph)
{
    source_functions_deinit(&graph->functions);
    vector_deinit(&graph->events);
    vector_deinit(&graph->entries);
    vector_deinit(&graph->costs);
    index_deinit(&graph->index);
}
