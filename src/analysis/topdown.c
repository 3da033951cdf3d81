#include "analysis/topdown.h"

#include <math.h>

/* How far the categories may be from adding up to all slots, given that their groups count at different times. */
#define TOLERANCE 0.15

const struct topdown_description *topdown_describe(enum topdown_category category)
{
    static const struct topdown_description descriptions[] = {
        [TOPDOWN_FRONTEND] = {"frontend_bound", "front end", 1,
                              "Instructions came too slowly: make hot code smaller, with PGO and LTO."},
        [TOPDOWN_FETCH_LATENCY] = {"fetch_latency", "fetch latency", 2,
                                   "Lay hot code out together (PGO, BOLT); record -e iTLB-load-misses."},
        [TOPDOWN_FETCH_BANDWIDTH] = {"fetch_bandwidth", "fetch bandwidth", 2,
                                     "Fit hot loops in the cache of decoded operations: unroll and inline less."},
        [TOPDOWN_BAD_SPECULATION] = {"bad_speculation", "bad speculation", 1,
                                     "Work was thrown away: record -e branch-misses shows where."},
        [TOPDOWN_MISPREDICTS] = {"branch_mispredicts", "mispredicts", 2,
                                 "Sort the data, or replace the branches that miss with arithmetic."},
        [TOPDOWN_CLEARS] = {"machine_clears", "machine clears", 2,
                            "Look for cache lines that threads share, and code that is rewritten."},
        [TOPDOWN_BACKEND] = {"backend_bound", "back end", 1,
                             "Operations waited for data or for a unit: record -e cache-misses."},
        [TOPDOWN_MEMORY] = {"memory_bound", "memory", 2,
                            "Pack the hot fields and walk them in order; report --table types names them."},
        [TOPDOWN_CORE] = {"core_bound", "core", 2,
                          "Look in annotate for divisions and long chains of dependent results."},
        [TOPDOWN_RETIRING] = {"retiring", "retiring", 1,
                              "Useful work: to gain, run fewer instructions; record shows where."},
        [TOPDOWN_HEAVY] = {"heavy_operations", "heavy operations", 2,
                           "Look in annotate for microcode: short rep moves, gathers, denormals."},
        [TOPDOWN_LIGHT] = {"light_operations", "light operations", 2,
                           "Vectorise the hot loops, or find a cheaper algorithm."},
        [TOPDOWN_SIBLING] = {"smt_contention", "other thread", 1,
                             "The core's other thread had the slot: pin one thread to each core."},
    };
    return &descriptions[category];
}

/* Unlike fmin() and fmax(), this leaves NAN as it is. */
static double clamp(double value, double most)
{
    return value < 0 ? 0 : value > most ? most : value;
}

/* Gives `first` of all slots to the category's first part, and the rest of the category to its second. */
static void divide(double *shares, enum topdown_category category, double first)
{
    shares[category + 1] = clamp(first, shares[category]);
    shares[category + 2] = shares[category] - shares[category + 1];
}

static double sum_metrics(const double *terms)
{
    return terms[TERM_FRONTEND] + terms[TERM_BAD_SPECULATION] + terms[TERM_BACKEND] + terms[TERM_RETIRED];
}

/* The hardware keeps each category to 8 bits, so their sum is a better whole than the slots are. */
static void from_metrics(double *shares, const double *terms)
{
    double slots = sum_metrics(terms);
    shares[TOPDOWN_FRONTEND] = terms[TERM_FRONTEND] / slots;
    shares[TOPDOWN_BAD_SPECULATION] = terms[TERM_BAD_SPECULATION] / slots;
    shares[TOPDOWN_BACKEND] = terms[TERM_BACKEND] / slots;
    shares[TOPDOWN_RETIRING] = terms[TERM_RETIRED] / slots;
    divide(shares, TOPDOWN_FRONTEND, terms[TERM_FETCH_LATENCY] / slots);
    divide(shares, TOPDOWN_BAD_SPECULATION, terms[TERM_MISPREDICTS] / slots);
    divide(shares, TOPDOWN_BACKEND, terms[TERM_MEMORY] / slots);
    divide(shares, TOPDOWN_RETIRING, terms[TERM_HEAVY] / slots);
}

static void from_bubbles(double *shares, const double *terms)
{
    double wasted = terms[TERM_ISSUED] - terms[TERM_RETIRED] + terms[TERM_RECOVERY];
    shares[TOPDOWN_FRONTEND] = terms[TERM_FRONTEND] / terms[TERM_SLOTS];
    shares[TOPDOWN_BAD_SPECULATION] = clamp(wasted / terms[TERM_SLOTS_AGAIN], INFINITY);
    shares[TOPDOWN_RETIRING] = terms[TERM_RETIRED] / terms[TERM_SLOTS_AGAIN];
    shares[TOPDOWN_BACKEND] =
        clamp(1 - shares[TOPDOWN_FRONTEND] - shares[TOPDOWN_BAD_SPECULATION] - shares[TOPDOWN_RETIRING], 1);
}

static void from_dispatch(double *shares, const double *terms, double width)
{
    double slots = width * terms[TERM_SLOTS], slots_again = width * terms[TERM_SLOTS_AGAIN];
    shares[TOPDOWN_FRONTEND] = terms[TERM_FRONTEND] / slots;
    shares[TOPDOWN_BACKEND] = terms[TERM_BACKEND] / slots;
    shares[TOPDOWN_SIBLING] = terms[TERM_SIBLING] / slots;
    shares[TOPDOWN_BAD_SPECULATION] = clamp((terms[TERM_ISSUED] - terms[TERM_RETIRED]) / slots_again, INFINITY);
    shares[TOPDOWN_RETIRING] = terms[TERM_RETIRED] / slots_again;
    double mispredicted = terms[TERM_MISPREDICTS] / (terms[TERM_MISPREDICTS] + terms[TERM_RESTARTS]);
    divide(shares, TOPDOWN_FRONTEND, width * terms[TERM_FETCH_LATENCY] / slots);
    divide(shares, TOPDOWN_BAD_SPECULATION, shares[TOPDOWN_BAD_SPECULATION] * mispredicted);
    divide(shares, TOPDOWN_BACKEND, shares[TOPDOWN_BACKEND] * terms[TERM_MEMORY] / terms[TERM_INCOMPLETE]);
    divide(shares, TOPDOWN_RETIRING, terms[TERM_HEAVY] / slots_again);
}

static void forget_shares(struct topdown *topdown)
{
    for (size_t i = 0; i < TOPDOWN_CATEGORY_COUNT; i++)
        topdown->shares[i] = NAN;
}

struct topdown topdown_compute(const struct topdown_recipe *recipe, const double terms[TERM_COUNT])
{
    struct topdown topdown = {0};
    double *shares = topdown.shares;
    forget_shares(&topdown);
    if (recipe->method == TOPDOWN_OF_METRICS)
        from_metrics(shares, terms);
    else if (recipe->method == TOPDOWN_OF_BUBBLES)
        from_bubbles(shares, terms);
    else
        from_dispatch(shares, terms, recipe->width);

    double sum = shares[TOPDOWN_FRONTEND] + shares[TOPDOWN_BAD_SPECULATION] + shares[TOPDOWN_BACKEND] +
                 shares[TOPDOWN_RETIRING] + (recipe->method == TOPDOWN_OF_DISPATCH ? shares[TOPDOWN_SIBLING] : 0);
    /* Intel's metrics are shares of their own sum, so that is checked against the slots. E-cores have none: NAN. */
    double missing = recipe->method == TOPDOWN_OF_METRICS ? 1 - sum_metrics(terms) / terms[TERM_SLOTS] : 1 - sum;
    if (!isfinite(sum))
        topdown.gap = "no slots were counted";
    else if (fabs(missing) > TOLERANCE || terms[TERM_RETIRED] == 0)
        topdown.gap = "the counts do not add up: the run was too short, or a hypervisor withholds some events";
    if (topdown.gap)
        forget_shares(&topdown);
    return topdown;
}

enum topdown_category topdown_largest(const struct topdown *topdown)
{
    const double *shares = topdown->shares;
    enum topdown_category largest = TOPDOWN_FRONTEND;
    for (enum topdown_category category = 0; category < TOPDOWN_CATEGORY_COUNT; category++) {
        if (topdown_describe(category)->level == 1 && shares[category] > shares[largest])
            largest = category;
    }
    if (largest == TOPDOWN_SIBLING || isnan(shares[largest + 1]))
        return largest;
    return shares[largest + 1] >= shares[largest + 2] ? largest + 1 : largest + 2;
}
