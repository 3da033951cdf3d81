/* A call graph for Graphviz. Under recursion a weight counts once for each function and once for each call. */
#include "analysis/call_tree.h"
#include "base/escape.h"
#include "base/hash.h"
#include "render/quantity.h"
#include "service/server/querier/bars.h"

enum {
    DEFAULT_FUNCTIONS = 100,
    MAX_FUNCTIONS = 1024,
};

struct cost {
    double total;
    uint32_t counted_until; /* the nodes before this one lie below one whose total has been added */
};

struct function {
    uint32_t frame;
    double self;
    struct cost cost;
};

struct call {
    uint32_t caller, callee; /* places among the functions that are shown, from 1 */
    bool is_direct;          /* somewhere no hidden function lies between them */
    struct cost cost;
};

struct graph {
    struct call_tree tree;
    VECTOR(struct function) functions;
    VECTOR(struct call) calls;
    struct index index; /* of the calls */
};

static void graph_deinit(struct graph *graph)
{
    call_tree_deinit(&graph->tree);
    vector_deinit(&graph->functions);
    vector_deinit(&graph->calls);
    index_deinit(&graph->index);
}

static void add_once(struct cost *cost, const struct call_tree *tree, uint32_t node)
{
    if (node >= cost->counted_until)
        *cost = (struct cost){cost->total + tree->nodes.items[node].total, tree->nodes.items[node].end};
}

static int costliest_first(const void *a, const void *b)
{
    const struct function *left = a, *right = b;
    return COMPARE(right->cost.total, left->cost.total) ?: COMPARE(left->frame, right->frame);
}

static struct error *choose_functions(struct graph *graph, size_t limit)
{
    for (uint32_t frame = 0; frame < graph->tree.view->frames.count; frame++)
        TRY_ALLOC(VECTOR_PUSH(&graph->functions, (struct function){.frame = frame}));
    for (uint32_t node = 1; graph->functions.count && node < graph->tree.nodes.count; node++) {
        struct function *function = &graph->functions.items[graph->tree.nodes.items[node].frame];
        function->self += graph->tree.nodes.items[node].self;
        add_once(&function->cost, &graph->tree, node);
    }
    VECTOR_SORT(&graph->functions, costliest_first);
    graph->functions.count = MIN(graph->functions.count, limit);
    while (graph->functions.count && graph->functions.items[graph->functions.count - 1].cost.total == 0)
        graph->functions.count--;
    return NULL;
}

static struct error *add_call(struct graph *graph, struct call call, uint32_t node)
{
    uint64_t hash = hash_pair(call.caller, call.callee);
    struct call *known = NULL;
    struct index_probe probe = index_probe(&graph->index, hash);
    for (uint32_t row; !known && index_next(&graph->index, &probe, &row);) {
        if (graph->calls.items[row].caller == call.caller && graph->calls.items[row].callee == call.callee)
            known = &graph->calls.items[row];
    }
    if (!known) {
        TRY_ALLOC(VECTOR_PUSH(&graph->calls, call) && index_add(&graph->index, hash, graph->calls.count - 1));
        known = &graph->calls.items[graph->calls.count - 1];
    }
    known->is_direct |= call.is_direct;
    add_once(&known->cost, &graph->tree, node);
    return NULL;
}

static struct error *find_calls(struct graph *graph)
{
    const struct call_node *nodes = graph->tree.nodes.items;
    AUTO_FREE uint32_t *places = calloc(graph->tree.view->frames.count + 1, sizeof(*places));
    AUTO_FREE uint32_t *nearest = calloc(graph->tree.nodes.count, sizeof(*nearest)); /* shown, at or above a node */
    TRY_ALLOC(places && nearest);
    for (uint32_t i = 0; i < graph->functions.count; i++)
        places[graph->functions.items[i].frame] = i + 1;
    for (uint32_t node = 1; node < graph->tree.nodes.count; node++) {
        uint32_t parent = nodes[node].parent, caller = nearest[parent], callee = places[nodes[node].frame];
        nearest[node] = callee ?: caller;
        if (caller && callee && nodes[node].total > 0)
            TRY(add_call(graph, (struct call){caller, callee, places[nodes[parent].frame] != 0}, node));
    }
    return NULL;
}

static void append_quoted(struct buffer *text, struct text name)
{
    CLEANUP(buffer_deinit) struct buffer shown = {0};
    escape_terminal(&shown, name);
    text->failed |= shown.failed;
    for (const char *at = buffer_string(&shown); *at; at++)
        buffer_printf(text, "%s%c%s", strchr("\\\"", *at) ? "\\" : "", *at, *at == '&' ? "amp;" : "");
}

struct error *dot_append(const struct view *view, struct text unit, int64_t max_nodes, struct buffer *text)
{
    if (view->total == 0)
        return NULL;
    CLEANUP(graph_deinit) struct graph graph = {0};
    TRY(call_tree_init(&graph.tree, view, ORDER_BY_NAME));
    TRY(choose_functions(&graph, max_nodes ? MIN((uint64_t)max_nodes, MAX_FUNCTIONS) : DEFAULT_FUNCTIONS));
    TRY(find_calls(&graph));

    buffer_printf(text, "digraph profile {\nnode [shape=box]\nlabel=\"Total: %.0f ", view->total);
    append_quoted(text, unit);
    buffer_printf(text, "\"\n");
    VECTOR_EACH(function, &graph.functions) {
        buffer_printf(text, "N%td [label=\"", function - graph.functions.items + 1);
        append_quoted(text, view->frames.items[function->frame].name);
        buffer_printf(text, "\\nself %.0f (%s)\\ntotal %.0f (%s)\"]\n", function->self,
                      quantity_share(function->self, view->total).text, function->cost.total,
                      quantity_share(function->cost.total, view->total).text);
    }
    VECTOR_EACH(call, &graph.calls)
        buffer_printf(text, "N%u -> N%u [label=\"%.0f\"%s]\n", call->caller, call->callee, call->cost.total,
                      call->is_direct ? "" : " style=dotted");
    buffer_printf(text, "}\n");
    return NULL;
}
