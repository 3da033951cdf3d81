#include "cli/diff_inputs.h"

#include <ctype.h>

#include "base/input.h"
#include "format/folded.h"
#include "profile/reconcile.h"

#define SHARES_ADVICE "--normalize compares their shares"
#define MAX_NUMBER 1e30 /* and its inverse is the least: no square of a scaled weight overflows */
#define PERIOD_FROM 1e5 /* a sample that weighs this much is in nanoseconds or cycles */

bool parse_positive(const char *string, double *ret, const char **end_ret)
{
    char *end;
    *ret = strtod(string, &end);
    *end_ret = end;
    return (isdigit((uint8_t)*string) || *string == '.') && *ret >= 1 / MAX_NUMBER && *ret <= MAX_NUMBER;
}

/* Without a metric that was asked for, takes one that all the files have. NULL leaves each with its own. */
static struct error *choose_metric(const struct diff_inputs *inputs, const char *const *paths, const char **metric)
{
    CLEANUP(metric_sources_deinit) struct metric_sources sources = {0};
    for (size_t i = 0; i < inputs->profiles.count; i++)
        TRY(metric_sources_add(&sources, input_name(paths[i]), inputs->profiles.items[i], inputs->profiles.items[i]));
    TRY(reading_reconcile_names(&sources, metric));
    if (*metric)
        return NULL;
    *metric = reconcile_common_metric(&sources);
    for (size_t i = 0; *metric && i < inputs->profiles.count; i++) {
        const char *own = profile_default_metric(inputs->profiles.items[i]);
        if (own && strcmp(own, *metric) != 0) {
            command_note("comparing '%s', since not every file has '%s'", *metric, own);
            break;
        }
    }
    return NULL;
}

static struct error *check_metrics(const struct diff_inputs *inputs)
{
    const struct diff_input *first = NULL;
    VECTOR_EACH(run, &inputs->runs) {
        if (!run->view->profile->metrics.count)
            continue;
        first = first ? first : run;
        if (strcmp(run->view->metric, first->view->metric) != 0 || run->view->unit != first->view->unit)
            return error_new("%s measures '%.80s' (%s) and %s measures '%.80s' (%s); " SHARES_ADVICE, first->source,
                             first->view->metric, metric_unit_name(first->view->unit), run->source, run->view->metric,
                             metric_unit_name(run->view->unit));
    }
    return NULL;
}

struct error *diff_inputs_load(struct diff_inputs *inputs, struct reading_settings *settings,
                               const struct string_list *paths, size_t base_count, bool any_metric)
{
    size_t count = paths->strings.count;
    *inputs = (struct diff_inputs){0};
    TRY_ALLOC(VECTOR_RESERVE(&inputs->profiles, count) && VECTOR_RESERVE(&inputs->views, count));
    for (; inputs->profiles.count < count; inputs->profiles.count++)
        TRY(reading_load(settings, 1, &paths->strings.items[inputs->profiles.count],
                         &inputs->profiles.items[inputs->profiles.count]));

    struct selection selection = settings->selection;
    TRY(choose_metric(inputs, paths->strings.items, &selection.metric));
    for (size_t i = 0; i < count; i++, inputs->views.count++) {
        struct diff_input run = {.source = input_name(paths->strings.items[i]),
                                 .side = i < base_count ? SIDE_BASE : SIDE_NEW};
        TRY(reading_need_samples(inputs->profiles.items[i], run.source));
        struct selection own = selection;
        own.metric = inputs->profiles.items[i]->metrics.count ? own.metric : NULL;
        TRY_ALLOC(VECTOR_RESERVE(&inputs->runs, 1));
        TRY(error_wrap(view_create(inputs->profiles.items[i], &own, &inputs->views.items[i]), "%s", run.source));
        run.view = inputs->views.items[i];
        inputs->runs.items[inputs->runs.count++] = run;
    }
    return any_metric ? NULL : check_metrics(inputs);
}

struct error *diff_inputs_load_columns(struct diff_inputs *inputs, struct reading_settings *settings,
                                       const struct string_list *paths)
{
    *inputs = (struct diff_inputs){0};
    TRY_ALLOC(VECTOR_RESERVE(&inputs->profiles, 1) && VECTOR_RESERVE(&inputs->views, SIDE_COUNT));
    TRY(reading_load(settings, 1, paths->strings.items, inputs->profiles.items));
    const struct profile *profile = inputs->profiles.items[inputs->profiles.count++];
    const char *source = input_name(paths->strings.items[0]);
    if (profile_find_metric(profile, FOLDED_BASE_METRIC) == profile->metrics.count)
        return error_new("%s does not have two counts on each line, so " DIFF_FILES_ADVICE, source);
    if (settings->selection.metric)
        return error_new("--metric: the two counts of %s are what is compared", source);

    for (enum side side = 0; side < SIDE_COUNT; side++, inputs->views.count++) {
        struct selection selection = settings->selection;
        selection.metric = side == SIDE_BASE ? FOLDED_BASE_METRIC : NULL;
        TRY_ALLOC(VECTOR_RESERVE(&inputs->runs, 1));
        TRY(error_wrap(view_create(profile, &selection, &inputs->views.items[side]), "%s", source));
        inputs->runs.items[inputs->runs.count++] =
            (struct diff_input){.source = source, .side = side, .view = inputs->views.items[side]};
    }
    return NULL;
}

void diff_inputs_deinit(struct diff_inputs *inputs)
{
    VECTOR_EACH(view, &inputs->views)
        view_destroy(*view);
    VECTOR_EACH(profile, &inputs->profiles)
        profile_destroy(*profile);
    vector_deinit(&inputs->runs);
    vector_deinit(&inputs->profiles);
    vector_deinit(&inputs->views);
}

struct error *diff_inputs_set_work(struct diff_inputs *inputs, const char *list)
{
    CLEANUP(vector_deinit) VECTOR(double) amounts = {0};
    for (const char *next = list, *end = ","; *end; next = end + 1) {
        double amount;
        if (!parse_positive(next, &amount, &end) || (*end && *end != ','))
            return error_new("--per: '%s' is not a list of numbers above zero, such as 120000,95000", list);
        TRY_ALLOC(VECTOR_PUSH(&amounts, amount));
    }
    bool by_side = amounts.count == SIDE_COUNT;
    if (!by_side && amounts.count != inputs->runs.count)
        return error_new("--per: give the work of a run of each side, as N,M, or of each of the %zu files",
                         inputs->runs.count);
    for (size_t i = 0; i < inputs->runs.count; i++)
        inputs->runs.items[i].work = amounts.items[by_side ? inputs->runs.items[i].side : i];
    return NULL;
}

struct error *diff_check_scales(const struct diff *diff)
{
    const struct diff_run *counted = NULL, *weighed = NULL;
    VECTOR_EACH(run, &diff->runs) {
        bool small = run->input.view->unselected_total > 0 && run->input.view->unselected_total < PERIOD_FROM * 10;
        if (run->sampling.basis == SAMPLING_COUNTS && small)
            counted = run;
        bool large = run->sampling.basis == SAMPLING_LARGE && run->input.view->unselected_total > PERIOD_FROM * 1e4;
        if (large || (run->sampling.basis == SAMPLING_FACTOR && run->sampling.quantum >= PERIOD_FROM))
            weighed = run;
    }
    if (!counted || !weighed || diff->options.normalize)
        return NULL;
    return error_new("%s counts samples, but %s seems to be in nanoseconds or cycles; " SHARES_ADVICE
                     ", and --sample-weight 1 their values as they are",
                     counted->input.source, weighed->input.source);
}
