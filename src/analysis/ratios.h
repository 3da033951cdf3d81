/* Ratios between a profile's events in each function: instructions a cycle, and how often something misses. */
#pragma once

#include "analysis/view.h"

enum {
    MOST_RATIOS = 16,
    RATIO_LEAST_SAMPLES = 20, /* of each event; the standard error is then a third */
};

enum ratio_kind {
    RATIO_PER_CYCLE,
    RATIO_PER_THOUSAND_INSTRUCTIONS,
    RATIO_MISS_RATE,
    RATIO_SHARE_OF_CYCLES,
};

struct ratio {
    enum ratio_kind kind;
    uint32_t above, below; /* metrics */
    struct text event;     /* the upper one's name, without its PMU and modifiers */
};

#define MISSES_ENDING "-misses"

/* "LLC-load" for "LLC-load-misses". */
static inline struct text ratio_subject(struct text event)
{
    return (struct text){event.bytes,
                         event.length - (text_ends_with(event, MISSES_ENDING) ? strlen(MISSES_ENDING) : 0)};
}

struct ratio_list {
    struct ratio ratios[MOST_RATIOS];
    size_t count;
};

/* Among the events that are counted on the same cores and at the same privilege levels as `metric`, if they have any.
 */
struct ratio_list ratios_find(const struct profile *profile, const char *metric);

/* The samples of one event. */
struct ratio_term {
    double weight, variance;
};

struct ratio_row {
    struct text name;
    enum frame_kind kind;
    double self; /* in the table's `metric` */
    struct ratio_term above[MOST_RATIOS], below[MOST_RATIOS];
};

/* A zeroed table may be given to ratio_table_deinit(). */
struct ratio_table {
    struct ratio_list list;
    const char *metric; /* by which the rows are ordered */
    struct ratio_row all;
    VECTOR(struct ratio_row) rows;
    struct profile *names; /* owns the rows' */
};

/* Of each function's own samples, under the view's selection. The table refers to its profile. */
MUST_CHECK struct error *ratio_table_init(struct ratio_table *table, const struct view *view);
void ratio_table_deinit(struct ratio_table *table);

/* Both are NaN if too few samples support it. A rate or a share is a fraction. */
struct ratio_value {
    double value, standard_error;
};

struct ratio_value ratio_table_value(const struct ratio_table *table, const struct ratio_row *row, size_t ratio);
