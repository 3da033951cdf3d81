/* Whether a cost differs between two sets of runs by more than noise explains. docs/diff.md gives the method. */
#pragma once

#include "base/compiler.h"

enum side {
    SIDE_BASE,
    SIDE_NEW,
    SIDE_COUNT
};

/* One cost, summed over the runs of each side. Zeroed, it is that of something that never ran. */
struct evidence {
    struct {
        double sum, squares;
        double variance; /* from sampling */
    } sides[SIDE_COUNT];
};

static inline void evidence_add(struct evidence *evidence, enum side side, double cost, double variance)
{
    evidence->sides[side].sum += cost;
    evidence->sides[side].squares += cost * cost;
    evidence->sides[side].variance += variance;
}

struct change {
    double costs[SIDE_COUNT]; /* the mean of each side's runs */
    double low, high;         /* the confidence interval of the growth; it straddles zero unless `significant` */
    double p_value;           /* two-sided, and not corrected; these three are NaN if there is nothing to judge by */
    bool significant;
};

static inline double change_growth(const struct change *change)
{
    return change->costs[SIDE_NEW] - change->costs[SIDE_BASE];
}

enum {
    LEVEL_STEPS = 512
};

/* What holds for all the costs of one comparison. Zero the fields that you do not set. */
struct judge {
    size_t runs[SIDE_COUNT];
    double quanta[SIDE_COUNT]; /* what one sample adds to a side's mean; both 0 if that is not known */
    bool compares_shares;      /* every run has been scaled to the same total */
    struct evidence whole;     /* of that total */
    bool steady;               /* the runs of each side differ no more than sampling explains: see judge_scatter() */
    struct critical_values {
        double normal, student;
    } critical[LEVEL_STEPS]; /* private */
};

static inline bool judge_knows_sampling(const struct judge *judge)
{
    return judge->quanta[SIDE_BASE] > 0 && judge->quanta[SIDE_NEW] > 0;
}

static inline bool judge_has_repeats(const struct judge *judge)
{
    return judge->runs[SIDE_BASE] + judge->runs[SIDE_NEW] > 2;
}

static inline bool judge_can_tell(const struct judge *judge)
{
    return judge_knows_sampling(judge) || judge_has_repeats(judge);
}

/* How much there is of a cost on both sides together. It does not depend on which side has more. */
double judge_size(const struct judge *judge, const struct evidence *evidence);

/* The variance between runs over that from sampling alone, so about 1 on a quiet machine. It needs both to be known. */
double judge_scatter(const struct judge *judge, const struct evidence *evidence);

/* `level` is the chance of a false finding that this one test may take. `judge` must not change between calls. */
struct change judge_change(struct judge *judge, const struct evidence *evidence, double level);
