/*
 * A profile as a call graph with costs by line, in whole numbers. Readers take a function's inclusive cost to be the
 * sum of the calls to it. Two things make that right: every stack is called by a root for its process, and a call
 * to a function that is already on the stack costs nothing.
 */
#pragma once

#include "format/source_functions.h"

enum {
    GRAPH_MAX_EVENTS = 64,
    FRACTION_SCALE = 1000,
};

#define NO_CALLEE UINT32_MAX

struct graph_event {
    uint32_t metric;
    bool is_scaled; /* by FRACTION_SCALE, because it counts fractions */
    uint64_t total;
};

/* The cost of a line itself, or of its calls to one function. */
struct graph_entry {
    struct entry_key {
        uint32_t is_root;
        uint32_t function;   /* of a root: the name of its process, as a string of the profile */
        uint32_t file, line; /* 0 if unknown */
        uint32_t callee;     /* or NO_CALLEE */
    } key;
    uint32_t cost_row;
};

/* A zeroed graph may be given to call_graph_deinit(). */
struct call_graph {
    const struct view *view;
    struct source_functions functions;
    VECTOR(struct graph_event) events;  /* the view's own metric first */
    VECTOR(struct graph_entry) entries; /* by function, file and line */
    VECTOR(uint64_t) costs;
    struct index index;
};

/* Takes all of the view's profile. Fails on costs that the format cannot hold. */
MUST_CHECK struct error *call_graph_init(struct call_graph *graph, const struct view *view);
void call_graph_deinit(struct call_graph *graph);

/* One cost for each event, and then the number of samples. */
static inline uint64_t *call_graph_costs(const struct call_graph *graph, const struct graph_entry *entry)
{
    return graph->costs.items + entry->cost_row * (graph->events.count + 1);
}
