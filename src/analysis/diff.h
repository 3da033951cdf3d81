/* Two sets of runs compared by name: what each function and each call costs on either side, and what is noise. */
#pragma once

#include "analysis/call_tree.h"
#include "analysis/change.h"
#include "analysis/sampling.h"

#define DIFF_DEFAULT_ALPHA 0.05

struct diff_input {
    const struct view *view; /* all have one metric and unit, unless shares are compared */
    const char *source;      /* what to call it */
    enum side side;
    double work; /* the units of work that it did, by which its costs are divided; 0 if they are not */
};

struct diff_options {
    double alpha;          /* the chance that anything is falsely called significant */
    bool normalize;        /* compare shares: scale every run to the base's total */
    double stated_quantum; /* the weight of a sample in a file that has only sums; 0 to work it out */
    bool has_limit;
    double limit; /* the growth that is allowed, as a share of the base's total */
};

struct diff_run {
    struct diff_input input;
    struct sampling sampling;
    double scale; /* its weights are multiplied by this */
};

struct diff_function {
    const struct view_frame *frame;
    struct change self, total;
    uint32_t depth; /* of its outermost call */
};

/* Something that goes by another name on each side, and was taken for one. */
struct diff_renaming {
    struct text names[SIDE_COUNT]; /* empty if there was none */
};

/* Refers to its inputs' views. A zeroed diff may be given to diff_deinit(). */
struct diff {
    struct diff_options options;
    VECTOR(struct diff_run) runs; /* the base's come first */
    struct judge judge;
    double scatter; /* as judge_scatter(), over all functions; 0 if it is not known */

    /* Every stack of either side, weighing the mean of the two. Its profile is only the last run's. */
    struct view *view;
    struct call_tree tree;        /* of that view, by name */
    struct evidence *evidence;    /* for the total of each node */
    double (*selves)[SIDE_COUNT]; /* the self cost of each node */

    struct change whole;
    VECTOR(struct diff_function) functions; /* largest growth of the self cost first */

    struct diff_renaming program;
    VECTOR(struct text) rebuilt; /* the files whose unnamed functions have moved, and so count as one: "[file+?]" */
};

/* Each side has an input at least, and the base's come first. */
MUST_CHECK struct error *diff_init(struct diff *diff, const struct diff_input *inputs, size_t count,
                                   const struct diff_options *options);
void diff_deinit(struct diff *diff);

/* The change in the total of each node of the tree, for the caller to free. These tests have an alpha of their own. */
MUST_CHECK struct error *diff_judge_calls(const struct diff *diff, struct change **ret);

/* Whether the total or a self cost grew by more than the limit, if there is one; be that significant or not. */
bool diff_is_over_limit(const struct diff *diff, const struct change *change);

enum diff_verdict {
    VERDICT_NO_LIMIT,
    VERDICT_PASSED,
    VERDICT_UNPROVEN, /* passed, though something is over the limit: that is within noise */
    VERDICT_UNJUDGED, /* something is over the limit, and the noise is not known */
    VERDICT_FAILED,
};

enum diff_verdict diff_verdict(const struct diff *diff);

/* Whether the self cost changed but the total hardly did, as when a callee has been inlined, or no longer is. */
bool diff_function_moved(const struct diff_function *function);

static inline bool diff_is_per_work(const struct diff *diff)
{
    return diff->runs.items[0].input.work > 0;
}

/* The first run of a side. The others follow it. */
static inline const struct diff_run *diff_first_run(const struct diff *diff, enum side side)
{
    return &diff->runs.items[side == SIDE_BASE ? 0 : diff->judge.runs[SIDE_BASE]];
}
