#include "service/server/page_coverage.h"

/* The usual intervals between pushes divide it, so each step has equally many of a steady series' entries. */
#define LEAST_STEP_NS (60 * SECOND_NS)
#define MAX_ENTRY_NS (3600 * SECOND_NS) /* that steps are widened for */

enum {
    MAX_STEPS = 480,
    MAX_PASSES = 4,
};

/* What all series have in one step. */
struct step_sums {
    double longest_ns, series_ns;
    double entry_ns; /* the mean of the longest series' entries */
    size_t points;
    bool has_lasting; /* a series that has data in the steps on both sides as well */
};

/* The steps into which a range is cut. */
struct grid {
    struct time_range range;
    uint64_t step_ns;
};

static struct grid grid_of(struct time_range range, uint64_t entry_ns)
{
    uint64_t least_ns = MAX((range.until_ns - range.from_ns - 1) / MAX_STEPS + 1, entry_ns);
    return (struct grid){range, ((least_ns - 1) / LEAST_STEP_NS + 1) * LEAST_STEP_NS};
}

static size_t step_of(struct grid grid, const struct store_point *point)
{
    return (size_t)((point->end_unix_ns - 1 - grid.range.from_ns) / grid.step_ns);
}

uint64_t coverage_longest_entry_ns(const struct store_series_list *list)
{
    uint64_t entry_ns = 0;
    VECTOR_EACH(series, &list->series) {
        VECTOR_EACH(point, &series->points)
            entry_ns = MAX(entry_ns, point->duration_ns / MAX(point->entries, 1));
    }
    return entry_ns;
}

/* A grid for the part of the range that has data, with steps that are no shorter than an entry. */
static struct grid fit_grid(struct grid grid, const struct store_series_list *list)
{
    size_t first = MAX_STEPS, last = 0;
    VECTOR_EACH(series, &list->series) {
        VECTOR_EACH(point, &series->points) {
            first = MIN(first, step_of(grid, point));
            last = MAX(last, step_of(grid, point));
        }
    }
    if (first > last)
        return grid;
    struct time_range range = {grid.range.from_ns + first * grid.step_ns,
                               MIN(grid.range.from_ns + (last + 1) * grid.step_ns, grid.range.until_ns)};
    uint64_t entry_ns = coverage_longest_entry_ns(list);
    /* A profile of a minute often takes a little longer. */
    return grid_of(range, MIN(entry_ns - entry_ns / 16, MAX_ENTRY_NS));
}

static struct error *list_steps(struct coverage *coverage, struct store *store, struct store_query query,
                                struct grid *grid)
{
    for (int pass = 1;; pass++) {
        query.unix_range = grid->range;
        TRY(store_list(store, &query, grid->step_ns, &coverage->list));
        struct grid better = fit_grid(*grid, &coverage->list);
        if (pass == MAX_PASSES || (better.step_ns <= grid->step_ns && 2 * better.step_ns > grid->step_ns))
            return NULL;
        *grid = better;
        store_series_list_deinit(&coverage->list);
        coverage->list = (struct store_series_list){0};
    }
}

static void add_series(struct coverage *coverage, struct grid grid, const struct store_series *series,
                       struct step_sums *steps)
{
    const struct store_point *points = series->points.items;
    for (size_t i = 0; i < series->points.count; i++) {
        struct step_sums *sums = &steps[step_of(grid, &points[i])];
        sums->points++;
        if ((double)points[i].duration_ns > sums->longest_ns) {
            sums->longest_ns = (double)points[i].duration_ns;
            sums->entry_ns = sums->longest_ns / (double)MAX(points[i].entries, 1);
        }
        sums->series_ns += (double)points[i].duration_ns;
        sums->has_lasting |= i > 0 && i + 1 < series->points.count &&
                             points[i + 1].end_unix_ns - points[i - 1].end_unix_ns == 2 * grid.step_ns;
        coverage->knows_durations &= points[i].duration_ns > 0;
    }
}

/*
 * Series run side by side, so the longest tells how much of a step is covered. Only where all of them come and go, and
 * there is data before and after, are they taken to follow one another. A series' last entry may reach past the step;
 * if it has much more than that, several senders share its labels.
 */
static double covered_ns(const struct step_sums *sums, uint64_t step_ns)
{
    if (sums->longest_ns > MAX(MIN((double)step_ns + 1.5 * sums->entry_ns, 1.9 * (double)step_ns), sums->entry_ns))
        return MAX((double)step_ns, sums->entry_ns);
    bool in_turn = !sums->has_lasting && sums[-1].points && sums[1].points;
    return MAX(sums->longest_ns, in_turn ? MIN(sums->series_ns, (double)step_ns) : 0);
}

struct error *coverage_init(struct coverage *coverage, struct store *store, const struct store_query *query)
{
    *coverage = (struct coverage){.knows_durations = true};
    struct grid grid = grid_of(query->unix_range, 0);
    TRY(list_steps(coverage, store, *query, &grid));
    coverage->step_ns = grid.step_ns;
    struct step_sums padded[MAX_STEPS + 2] = {0}, *steps = padded + 1;
    VECTOR_EACH(series, &coverage->list.series)
        add_series(coverage, grid, series, steps);
    for (size_t i = 0; i < MAX_STEPS; i++) {
        if (!steps[i].points)
            continue;
        uint64_t from_ns = grid.range.from_ns + i * grid.step_ns;
        uint64_t until_ns = MIN(from_ns + grid.step_ns, grid.range.until_ns);
        struct stretch step = {.unix_range = {from_ns, until_ns},
                               .covered_ns = covered_ns(&steps[i], until_ns - from_ns),
                               .series_ns = steps[i].series_ns,
                               .steps = 1,
                               .points = steps[i].points};
        TRY_ALLOC(VECTOR_PUSH(&coverage->steps, step));
    }
    if (coverage->steps.count)
        coverage->whole = coverage_slice(coverage, 0, 1);
    return NULL;
}

void coverage_deinit(struct coverage *coverage)
{
    store_series_list_deinit(&coverage->list);
    vector_deinit(&coverage->steps);
}

double coverage_breadth(const struct coverage *coverage, struct stretch stretch)
{
    if (!stretch.steps)
        return 0;
    return coverage->knows_durations ? stretch.series_ns / stretch.covered_ns
                                     : (double)stretch.points / (double)stretch.steps;
}

struct stretch coverage_slice(const struct coverage *coverage, size_t index, size_t count)
{
    size_t first = index * coverage->steps.count / count, end = (index + 1) * coverage->steps.count / count;
    struct stretch slice = coverage->steps.items[first];
    for (size_t i = first + 1; i < end; i++) {
        const struct stretch *step = &coverage->steps.items[i];
        slice.unix_range.until_ns = step->unix_range.until_ns;
        slice.covered_ns += step->covered_ns;
        slice.series_ns += step->series_ns;
        slice.steps++;
        slice.points += step->points;
    }
    return slice;
}

/* A step may end after its range, where that is cut short. */
static bool has_data_in(const struct store_series *series, struct time_range range, uint64_t step_ns)
{
    VECTOR_EACH(point, &series->points) {
        if (point->end_unix_ns > range.from_ns && point->end_unix_ns - step_ns < range.until_ns)
            return true;
    }
    return false;
}

bool coverages_overlap(const struct coverage *a, const struct coverage *b)
{
    struct time_range both = {MAX(a->whole.unix_range.from_ns, b->whole.unix_range.from_ns),
                              MIN(a->whole.unix_range.until_ns, b->whole.unix_range.until_ns)};
    for (size_t i = 0, j = 0; both.from_ns < both.until_ns && i < a->list.series.count && j < b->list.series.count;) {
        int order = label_set_compare(&a->list.series.items[i].labels, &b->list.series.items[j].labels);
        if (order == 0 && has_data_in(&a->list.series.items[i], both, a->step_ns))
            return true;
        i += order <= 0;
        j += order >= 0;
    }
    return false;
}

void coverages_write(const struct coverage *coverages, size_t count, struct json *json)
{
    json_open_array(json, "coverages");
    for (const struct coverage *coverage = coverages; coverage < coverages + count; coverage++) {
        json_open_object(json, NULL);
        json_integer(json, "series", coverage->list.series.count);
        json_number(json, "breadth", coverage_breadth(coverage, coverage->whole));
        json_number(json, "seconds", coverage->knows_durations ? coverage->whole.covered_ns / SECOND_NS : 0);
        json_close_object(json);
    }
    json_close_array(json);
}
