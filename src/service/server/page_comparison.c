/*
 * Two selections, compared as `dwell diff` compares runs. A service varies over time by more than sampling explains,
 * so each side is cut into slices of time, which stand for its runs. Both sides get equally many: Student's test with a
 * pooled variance then holds even if the slices of one side are longer, and so steadier.
 */
#include <stdio.h>

#include "render/viewer.h"
#include "service/refusal.h"
#include "service/server/page.h"
#include "service/server/page_coverage.h"

#define NOTABLE_BREADTH_RATIO 1.1

enum {
    MAX_SLICES = 8
};

/* What a cost is divided by. */
enum scale {
    SCALE_RATE,   /* the seconds that have data, unless it is a level */
    SCALE_SERIES, /* those of each series, added up; for a level, the number of series */
    SCALE_SHARES, /* the total */
    SCALE_COUNT
};

static const char *const scale_names[] = {[SCALE_RATE] = "rate", [SCALE_SERIES] = "series", [SCALE_SHARES] = "shares"};

struct slice {
    struct profile *profile;
    struct view *view;
    char name[48];
};

struct comparison {
    struct question questions[SIDE_COUNT];
    struct coverage coverages[SIDE_COUNT];
    enum scale scale;
    size_t slice_count; /* of each side */
    struct slice slices[SIDE_COUNT * MAX_SLICES];
    struct diff_input inputs[SIDE_COUNT * MAX_SLICES];
    struct diff diff;
};

static void comparison_deinit(struct comparison *comparison)
{
    diff_deinit(&comparison->diff);
    for (size_t i = 0; i < ARRAY_SIZE(comparison->slices); i++) {
        view_destroy_pointer(&comparison->slices[i].view);
        profile_destroy_pointer(&comparison->slices[i].profile);
    }
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        coverage_deinit(&comparison->coverages[side]);
        question_deinit(&comparison->questions[side]);
    }
}

static bool is_level(const struct comparison *comparison)
{
    return profile_type_is_level(&comparison->questions[SIDE_NEW].type);
}

static struct error *read_sides(struct comparison *comparison, const struct route_call *call)
{
    struct question *base = &comparison->questions[SIDE_BASE], *new = &comparison->questions[SIDE_NEW];
    TRY(error_wrap(page_read_question(call, "baseSelector", "baseFrom", "baseUntil", base), "the base"));
    TRY(page_read_question(call, "selector", "from", "until", new));
    for (enum side side = 0; side < SIDE_COUNT; side++)
        TRY(coverage_init(&comparison->coverages[side], call->store, &comparison->questions[side].query));
    size_t steps = MIN(comparison->coverages[SIDE_BASE].steps.count, comparison->coverages[SIDE_NEW].steps.count);
    comparison->slice_count = MIN(steps, MAX_SLICES);
    return NULL;
}

/* One canary against nine hosts is only fair by series. That a service has grown to more hosts is news in itself. */
static enum scale usual_scale(const struct comparison *comparison, const struct http_request *request)
{
    const struct coverage *coverages = comparison->coverages;
    double base = coverage_breadth(&coverages[SIDE_BASE], coverages[SIDE_BASE].whole);
    double new = coverage_breadth(&coverages[SIDE_NEW], coverages[SIDE_NEW].whole);
    bool is_same = strcmp(http_request_parameter(request, "selector") ?: "",
                          http_request_parameter(request, "baseSelector") ?: "") == 0;
    return !is_same && MAX(base, new) > NOTABLE_BREADTH_RATIO * MIN(base, new) ? SCALE_SERIES : SCALE_RATE;
}

static struct error *choose_scale(struct comparison *comparison, const struct http_request *request)
{
    const char *name = http_request_parameter(request, "scale") ?: "";
    enum scale scale = *name ? 0 : usual_scale(comparison, request);
    while (*name && scale < SCALE_COUNT && strcmp(name, scale_names[scale]) != 0)
        scale++;
    if (scale == SCALE_COUNT)
        return REFUSE(REFUSAL_INVALID, "scale must be rate, series or shares");
    bool has_rates = is_level(comparison) || (comparison->coverages[SIDE_BASE].knows_durations &&
                                              comparison->coverages[SIDE_NEW].knows_durations);
    comparison->scale = has_rates ? scale : SCALE_SHARES;
    return NULL;
}

static double work_of(const struct comparison *comparison, enum side side, struct stretch stretch)
{
    if (comparison->scale == SCALE_SHARES)
        return 0;
    if (!is_level(comparison))
        return (comparison->scale == SCALE_RATE ? stretch.covered_ns : stretch.series_ns) / SECOND_NS;
    return comparison->scale == SCALE_RATE ? 1 : coverage_breadth(&comparison->coverages[side], stretch);
}

static struct error *add_slice(struct comparison *comparison, const struct route_call *call, enum side side,
                               size_t index)
{
    size_t row = side * comparison->slice_count + index;
    struct slice *slice = &comparison->slices[row];
    struct stretch stretch = coverage_slice(&comparison->coverages[side], index, comparison->slice_count);
    snprintf(slice->name, sizeof(slice->name), "%s slice %zu", side == SIDE_BASE ? "base" : "new", index + 1);
    TRY(question_merge(&comparison->questions[side], call, stretch.unix_range, &slice->profile));
    stretch_limit(&stretch, slice->profile);
    TRY(view_create(slice->profile, &(struct selection){0}, &slice->view));
    comparison->inputs[row] = (struct diff_input){
        .view = slice->view, .source = slice->name, .side = side, .work = work_of(comparison, side, stretch)};
    return NULL;
}

static struct error *compare(struct comparison *comparison, const struct route_call *call)
{
    TRY(choose_scale(comparison, call->request));
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        for (size_t index = 0; index < comparison->slice_count; index++)
            TRY(add_slice(comparison, call, side, index));
    }
    struct diff_options options = {.alpha = DIFF_DEFAULT_ALPHA, .normalize = comparison->scale == SCALE_SHARES};
    return refusal_from(REFUSAL_INVALID, diff_init(&comparison->diff, comparison->inputs,
                                                   SIDE_COUNT * comparison->slice_count, &options));
}

/* web/server/words.js words these, in terms of time where diff speaks of runs and files. */
static void write_slicing(const struct comparison *comparison, struct json *json)
{
    const struct coverage *coverages = comparison->coverages;
    json_open_object(json, "slicing");
    json_string(json, "scale", scale_names[comparison->scale]);
    json_integer(json, "slices", comparison->slice_count);
    json_number(json, "scatter", comparison->diff.scatter);
    json_boolean(json, "knowsSampling", judge_knows_sampling(&comparison->diff.judge));
    json_boolean(json, "overlaps", coverages_overlap(&coverages[SIDE_BASE], &coverages[SIDE_NEW]));
    json_close_object(json);
}

/* If a side has no data, the pack has only the coverages. */
struct error *page_answer_comparison(const struct route_call *call, struct route_reply *reply)
{
    CLEANUP(comparison_deinit) struct comparison comparison = {0};
    TRY(read_sides(&comparison, call));
    CLEANUP(pack_deinit) struct pack pack;
    pack_begin(&pack);
    coverages_write(comparison.coverages, SIDE_COUNT, &pack.about);
    if (comparison.slice_count) {
        TRY(compare(&comparison, call));
        TRY(viewer_pack_diff(&pack, &comparison.diff, ""));
        write_slicing(&comparison, &pack.about);
    }
    return page_reply_with_pack(reply, &pack);
}
