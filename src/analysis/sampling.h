/* How a profile's weights came from samples, and so how much they would differ by chance if it were taken again. */
#pragma once

#include "analysis/view.h"

enum sampling_basis {
    SAMPLING_RECORDED, /* the file has each sample by itself */
    SAMPLING_COUNTS,   /* it has sums, which are taken as counts of samples */
    SAMPLING_FACTOR,   /* it has sums, all multiples of `quantum` */
    SAMPLING_STATED,   /* it has sums, and the user gave `quantum` */
    /* The number of samples is not known, because the sums are */
    SAMPLING_LARGE,
    SAMPLING_FRACTIONAL,
    SAMPLING_NEGATIVE,
};

struct sampling {
    enum sampling_basis basis;
    double quantum; /* the weight of a typical sample; 0 if that is not known */
};

/*
 * Gives the sampling of each of the views, which are of one metric: files too short to show a common factor may show
 * one together. `stated_quantum` is 0 unless the user knows better.
 */
MUST_CHECK struct error *sampling_infer(const struct view *const *views, size_t count, double stated_quantum,
                                        struct sampling *ret);

/* Adds the variance of the weight of each of the view's stacks to `variances`. */
MUST_CHECK struct error *sampling_add_variances(struct sampling sampling, const struct view *view, double *variances);

/* A stable identifier, such as "factor". */
const char *sampling_basis_name(enum sampling_basis basis);
