#include "analysis/annotation_bodies.h"

/* A stack that passes through the function, or that is called by one that does. */
struct visit {
    uint32_t stack;
    const struct profile_location *location; /* in the function */
    uint64_t start;                          /* of the body; 0 if it is not known */
    const struct view_frame *holder;
    const struct view_frame *callee; /* NULL if the stack ends at `location` */
};

/* The keys of a stack: the function, its body, its address, and the call that led to the stack. */
enum {
    KEY_FUNCTION,
    KEY_BODY,
    KEY_ADDRESS,
    KEY_CALL,
    KEY_KINDS
};

struct survey {
    struct annotation *annotation;
    VECTOR(struct visit) visits;
    uint32_t *keys[KEY_KINDS]; /* for each stack, its key of that kind plus 1, or 0 */
    struct key_cost *costs[KEY_KINDS];
    uint32_t key_counts[KEY_KINDS];
};

static void survey_deinit(struct survey *survey)
{
    vector_deinit(&survey->visits);
    for (size_t kind = 0; kind < KEY_KINDS; kind++) {
        free(survey->keys[kind]);
        free(survey->costs[kind]);
    }
}

/* pprof gives names and offsets in the file, but not where a function starts. */
static uint64_t start_of(const struct profile *profile, const struct profile_location *location)
{
    bool is_unplaced = profile->binaries.items[location->binary].flags & BINARY_UNPLACED;
    return is_unplaced && location->symbol_count ? 0 : location->function_start;
}

static struct error *list_visits(struct survey *survey, const struct depth_range *depths)
{
    const struct itemizer *itemizer = survey->annotation->itemizer;
    const struct profile *profile = itemizer->view->profile;
    for (uint32_t row = 1; row < profile->stacks.count; row++) {
        if (!cost_tree_counts(&itemizer->tree, row))
            continue;
        uint32_t location = profile->stacks.items[row].location;
        uint32_t ends[] = {row, itemizer->tree.nodes[itemizer->tree.nodes[row].caller].shown};
        for (size_t i = 0; i < ARRAY_SIZE(ends) && ends[i]; i++) {
            uint32_t end = profile->stacks.items[ends[i]].location;
            struct visit visit = {.stack = row,
                                  .location = &profile->locations.items[end],
                                  .start = start_of(profile, &profile->locations.items[end]),
                                  .holder = itemizer_frame(itemizer, end, 0),
                                  .callee = i ? itemizer_frame(itemizer, location, 0) : NULL};
            if (depths[end].end)
                TRY_ALLOC(VECTOR_PUSH(&survey->visits, visit));
        }
    }
    return NULL;
}

static int compare_bodies_of(const struct visit *a, const struct visit *b)
{
    if (a->location->binary != b->location->binary)
        return COMPARE(a->location->binary, b->location->binary);
    int order = COMPARE(a->start, b->start);
    return order ? order : COMPARE((uintptr_t)a->holder, (uintptr_t)b->holder);
}

static int compare_visits(const void *left, const void *right)
{
    const struct visit *a = left, *b = right;
    int order = compare_bodies_of(a, b);
    order = order ? order : COMPARE(a->location->address, b->location->address);
    return order ? order : COMPARE((uintptr_t)a->callee, (uintptr_t)b->callee);
}

static void assign_keys(struct survey *survey)
{
    uint32_t *counts = survey->key_counts;
    counts[KEY_FUNCTION] = 1;
    VECTOR_EACH(visit, &survey->visits) {
        bool new_body = visit == survey->visits.items || compare_bodies_of(visit - 1, visit) != 0;
        counts[KEY_BODY] += new_body;
        if (new_body || compare_visits(visit - 1, visit) != 0)
            counts[visit->callee ? KEY_CALL : KEY_ADDRESS]++;
        for (size_t kind = 0; kind < KEY_KINDS; kind++)
            if ((kind == KEY_CALL) == (visit->callee != NULL))
                survey->keys[kind][visit->stack] = counts[kind];
    }
}

static struct cost_keys key_of_stack(const void *keys, uint32_t stack)
{
    const uint32_t *key = (const uint32_t *)keys + stack;
    return (struct cost_keys){key, *key != 0};
}

static struct error *add_body(struct annotation *annotation, const struct visit *visit, struct key_cost cost)
{
    const struct profile *profile = annotation->view->profile;
    const struct profile_location *location = visit->location;
    CLEANUP(buffer_deinit) struct buffer symbol = {0};
    if (location->symbol_count && visit->holder->role != FOLD_INTERPRETED)
        demangle_full(profile_string(profile, profile->symbols.items[location->first_symbol].name), &symbol);
    TRY_ALLOC(!symbol.failed);
    struct annotated_body body = {
        .binary = &profile->binaries.items[location->binary],
        .holder = visit->holder,
        .inlined = visit->holder != annotation->function,
        .start_elf_vaddr = visit->start,
        .cost = cost,
    };
    TRY(annotation_intern(annotation, symbol.length ? buffer_text(&symbol) : visit->holder->name, &body.symbol));
    TRY_ALLOC(VECTOR_PUSH(&annotation->bodies, body));
    return NULL;
}

/* At each address, the visits without a callee come first. */
static struct error *add_visit(const struct survey *survey, const struct visit *visit)
{
    struct annotation *annotation = survey->annotation;
    uint32_t body_key = survey->keys[KEY_BODY][visit->stack];
    if (!visit->callee && body_key > annotation->bodies.count)
        TRY(add_body(annotation, visit, survey->costs[KEY_BODY][body_key]));
    struct annotated_body *body = &annotation->bodies.items[annotation->bodies.count - 1];
    size_t kind = visit->callee ? KEY_CALL : KEY_ADDRESS;
    struct key_cost cost = survey->costs[kind][survey->keys[kind][visit->stack]];
    uint64_t address = visit->location->address;
    body->start_is_known |= address != body->start_elf_vaddr || cost.self_samples;
    if (visit->callee)
        TRY_ALLOC(VECTOR_PUSH(&body->callees, (struct callee_cost){address, visit->callee, cost.total}));
    else
        TRY_ALLOC(VECTOR_PUSH(&body->addresses, (struct address_cost){address, cost}));
    return NULL;
}

static int compare_bodies(const void *left, const void *right)
{
    const struct annotated_body *a = left, *b = right;
    if (a->cost.total != b->cost.total)
        return COMPARE(b->cost.total, a->cost.total);
    return a->binary != b->binary ? COMPARE(a->binary, b->binary) : COMPARE(a->start_elf_vaddr, b->start_elf_vaddr);
}

struct error *annotation_add_bodies(struct annotation *annotation, const struct depth_range *depths)
{
    CLEANUP(survey_deinit) struct survey survey = {annotation};
    TRY(list_visits(&survey, depths));
    VECTOR_SORT(&survey.visits, compare_visits);
    for (size_t kind = 0; kind < KEY_KINDS; kind++)
        TRY_ALLOC(survey.keys[kind] = calloc(annotation->view->profile->stacks.count, sizeof(uint32_t)));
    assign_keys(&survey);
    for (size_t kind = 0; kind < KEY_KINDS; kind++) {
        size_t count = survey.key_counts[kind] + 1;
        TRY_ALLOC(survey.costs[kind] = calloc(count, sizeof(struct key_cost)));
        TRY(cost_tree_sum(&annotation->itemizer->tree, key_of_stack, survey.keys[kind], survey.costs[kind], count));
    }

    annotation->cost = survey.costs[KEY_FUNCTION][1];
    VECTOR_EACH(visit, &survey.visits) {
        if (visit == survey.visits.items || compare_visits(visit - 1, visit) != 0)
            TRY(add_visit(&survey, visit));
    }
    VECTOR_SORT(&annotation->bodies, compare_bodies);
    return NULL;
}
