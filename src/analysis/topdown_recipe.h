/* Which events give a top-down analysis on one kind of core. */
#pragma once

#include "pmu/machine.h"

enum topdown_method {
    TOPDOWN_OF_METRICS,  /* Intel from Ice Lake on, and its E-cores from Tremont on: the categories are events */
    TOPDOWN_OF_BUBBLES,  /* Intel before that */
    TOPDOWN_OF_DISPATCH, /* AMD from Zen 4 on */
};

/* The part that an event plays in a method's formulas. */
enum topdown_term {
    TERM_SLOTS,       /* on AMD, cycles */
    TERM_SLOTS_AGAIN, /* the same beside the terms of the second group, which takes turns with the first */
    TERM_FRONTEND,
    TERM_BACKEND,
    TERM_BAD_SPECULATION,
    TERM_RETIRED,
    TERM_ISSUED,
    TERM_RECOVERY,
    TERM_SIBLING,
    TERM_FETCH_LATENCY,
    TERM_MISPREDICTS,
    TERM_RESTARTS,
    TERM_MEMORY,
    TERM_INCOMPLETE,
    TERM_HEAVY,
    TERM_COUNT
};

struct topdown_recipe {
    enum topdown_method method;
    unsigned width;                      /* on AMD, the slots of a cycle */
    struct buffer events;                /* in perf's syntax */
    enum topdown_term terms[TERM_COUNT]; /* of each of those events in turn */
    size_t term_count;
};

/* The error says why there is none. The recipe is zeroed before, and deinitialised whatever the outcome. */
MUST_CHECK struct error *topdown_recipe_init(struct topdown_recipe *recipe, const struct pmu_machine *machine,
                                             const struct pmu *core, bool for_whole_machine);
void topdown_recipe_deinit(struct topdown_recipe *recipe);
