#include "render/diff_words.h"

#include <math.h>
#include <stdio.h>

#include "render/diff_notes.h"

#define NOTABLE_SCATTER 2

enum {
    MAX_FILES_NAMED = 3,
    MAX_FUNCTIONS_NAMED = 3,
    MAX_NAME_BYTES = 200,
};

struct quantity diff_cost(const struct diff *diff, double cost)
{
    if (diff->options.normalize) {
        struct quantity share;
        snprintf(share.text, sizeof(share.text), "%.2f%%", 100 * cost / diff->whole.costs[SIDE_BASE]);
        return share;
    }
    /* The fractions of a mean or an interval would only clutter a count. */
    bool is_coarse = diff->view->unit == UNIT_COUNT && fabs(cost) >= 10;
    return quantity_of(is_coarse ? round(cost) : cost, diff->view->unit);
}

struct quantity diff_growth(const struct diff *diff, double growth)
{
    struct quantity signed_cost = {"?"};
    if (!isnan(growth))
        snprintf(signed_cost.text, sizeof(signed_cost.text), "%s%.30s",
                 growth > 0   ? "+"
                 : growth < 0 ? "-"
                              : "",
                 growth == 0 ? "0" : diff_cost(diff, fabs(growth)).text);
    return signed_cost;
}

struct quantity diff_relative(const struct change *change)
{
    double percent = 100 * change_growth(change) / fabs(change->costs[SIDE_BASE]);
    if (change_growth(change) == 0)
        return (struct quantity){"0%"};
    if (change->costs[SIDE_BASE] == 0)
        return (struct quantity){"new"};
    if (change->costs[SIDE_NEW] == 0)
        return (struct quantity){"gone"};
    struct quantity relative;
    if (fabs(percent) < 1000)
        snprintf(relative.text, sizeof(relative.text), "%+.*f%%", percent < 99.95, MAX(percent, -99.9));
    else
        snprintf(relative.text, sizeof(relative.text), "%.30sx", quantity_count(round(1 + percent / 100)).text);
    return relative;
}

const char *diff_finding(const struct change *change)
{
    if (!change->significant)
        return isnan(change->p_value) ? "unknown" : "noise";
    return change_growth(change) > 0 ? "grew" : "shrank";
}

double diff_rounded(const struct diff *diff, double cost)
{
    if (fabs(cost) >= 1e8 || (diff->view->unit != UNIT_COUNT && !diff_is_per_work(diff)))
        return round(cost) + 0.0;
    if (cost == floor(cost) || !isfinite(cost))
        return cost + 0.0;
    char digits[32];
    snprintf(digits, sizeof(digits), "%.9g", cost);
    return strtod(digits, NULL);
}

void diff_append_title(struct buffer *title, const struct diff *diff)
{
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        buffer_printf(title, "%s %s", side == SIDE_BASE ? "From" : " to", diff_first_run(diff, side)->input.source);
        if (diff->judge.runs[side] > 1)
            buffer_printf(title, " and %zu more", diff->judge.runs[side] - 1);
    }
}

static void describe_side(struct buffer *line, const struct diff *diff, enum side side, name_writer *write_name)
{
    const struct diff_run *runs = diff_first_run(diff, side);
    size_t count = diff->judge.runs[side];
    for (size_t i = 0; i < MIN(count, MAX_FILES_NAMED); i++) {
        buffer_printf(line, "%s", i ? ", " : "");
        write_name(line, text_of(runs[i].input.source));
    }
    if (count > MAX_FILES_NAMED)
        buffer_printf(line, " and %zu more", count - MAX_FILES_NAMED);
    const struct profile *profile = runs->input.view->profile;
    if (profile->info.target) {
        struct text target = profile->strings.items[profile->info.target];
        buffer_printf(line, ": ");
        write_name(line, (struct text){target.bytes, MIN(target.length, MAX_NAME_BYTES)});
    }
}

static void describe_totals_scaled_away(struct buffer *line, const struct diff *diff)
{
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        const struct diff_run *runs = diff_first_run(diff, side);
        double mean = 0;
        for (size_t i = 0; i < diff->judge.runs[side]; i++)
            mean += runs[i].input.view->total / (double)diff->judge.runs[side];
        buffer_printf(line, "%s%s", side == SIDE_BASE ? ": the totals, " : " and ",
                      quantity_of(mean, runs->input.view->unit).text);
    }
    buffer_printf(line, ", are not compared.");
}

static void describe_whole(struct buffer *line, const struct diff *diff, name_writer *write_name)
{
    const struct change *whole = &diff->whole;
    buffer_printf(line, diff->options.normalize ? "Shares of " : "Total ");
    write_name(line, text_of(diff->view->metric));
    if (diff->options.normalize) {
        describe_totals_scaled_away(line, diff);
        return;
    }
    buffer_printf(line, "%s went from %s to %s: %s (%s)",
                  diff_is_per_work(diff)            ? " per unit of work"
                  : judge_has_repeats(&diff->judge) ? " per run"
                                                    : "",
                  diff_cost(diff, whole->costs[SIDE_BASE]).text, diff_cost(diff, whole->costs[SIDE_NEW]).text,
                  diff_growth(diff, change_growth(whole)).text, diff_relative(whole).text);
    if (judge_can_tell(&diff->judge))
        buffer_printf(line, ", %s noise (interval %s to %s)", whole->significant ? "beyond" : "within",
                      diff_growth(diff, whole->low).text, diff_growth(diff, whole->high).text);
    buffer_printf(line, ".");
}

static bool is_to_blame(const struct diff *diff, const struct change *change, enum diff_verdict verdict)
{
    return diff_is_over_limit(diff, change) && change->significant == (verdict == VERDICT_FAILED);
}

static void list_culprits(struct buffer *line, const struct diff *diff, enum diff_verdict verdict,
                          name_writer *write_name)
{
    size_t count = 0, start = line->length;
    if (is_to_blame(diff, &diff->whole, verdict))
        buffer_printf(line, "the total (%s)", diff_growth(diff, change_growth(&diff->whole)).text);
    VECTOR_EACH(function, &diff->functions) {
        if (!is_to_blame(diff, &function->self, verdict) || count++ >= MAX_FUNCTIONS_NAMED)
            continue;
        buffer_printf(line, "%s", line->length > start ? ", " : "");
        write_name(line, (struct text){function->frame->name.bytes, MIN(function->frame->name.length, MAX_NAME_BYTES)});
        buffer_printf(line, " (%s)", diff_growth(diff, change_growth(&function->self)).text);
    }
    if (count > MAX_FUNCTIONS_NAMED)
        buffer_printf(line, " and %zu more", count - MAX_FUNCTIONS_NAMED);
}

static void describe_verdict(struct buffer *line, const struct diff *diff, name_writer *write_name)
{
    static const char *const openings[] = {[VERDICT_PASSED] = "Passed: nothing",
                                           [VERDICT_UNPROVEN] = "Passed, but in doubt: ",
                                           [VERDICT_UNJUDGED] = "No verdict: ",
                                           [VERDICT_FAILED] = "Failed: "};
    static const char *const endings[] = {[VERDICT_PASSED] = "",
                                          [VERDICT_UNPROVEN] = ", but within noise. More or longer runs would tell",
                                          [VERDICT_UNJUDGED] = ", and dwell cannot judge significance",
                                          [VERDICT_FAILED] = ", and by more than noise"};
    enum diff_verdict verdict = diff_verdict(diff);
    if (verdict == VERDICT_NO_LIMIT)
        return;
    buffer_printf(line, "%s", openings[verdict]);
    list_culprits(line, diff, verdict, write_name);
    buffer_printf(line, " grew by more than %g%% of the base's total%s.", 100 * diff->options.limit, endings[verdict]);
}

static void describe_method(struct buffer *line, const struct diff *diff)
{
    const struct judge *judge = &diff->judge;
    if (!judge_can_tell(judge)) {
        buffer_printf(line, "Any of these changes may be noise.");
        return;
    }
    buffer_printf(line, "Intervals hold together with %g%% confidence, over %s function%s. ",
                  100 - 100 * diff->options.alpha, quantity_count((double)diff->functions.count).text,
                  plural(diff->functions.count));
    if (!judge_has_repeats(judge)) {
        buffer_printf(line, "They cover sampling noise only: one run a side cannot show how much runs vary. "
                            "For that, give several: A1 A2 A3 --versus B1 B2 B3.");
        return;
    }
    buffer_printf(line, "They cover %sthe variation between %zu and %zu runs",
                  judge_knows_sampling(judge) ? "sampling noise and " : "", judge->runs[SIDE_BASE],
                  judge->runs[SIDE_NEW]);
    if (diff->scatter >= NOTABLE_SCATTER)
        buffer_printf(line, ", which is %.1f times what sampling explains", sqrt(diff->scatter));
    bool few = judge->runs[SIDE_BASE] + judge->runs[SIDE_NEW] < 8;
    buffer_printf(line, ".%s",
                  few && !judge->steady ? " So few runs show only large changes; five a side do better." : "");
}

struct error *diff_words_init(struct diff_words *words, const struct diff *diff, name_writer *write_name)
{
    *words = (struct diff_words){0};
    for (enum side side = 0; side < SIDE_COUNT; side++)
        describe_side(&words->sides[side], diff, side, write_name);
    describe_whole(&words->headline, diff, write_name);
    describe_verdict(&words->verdict, diff, write_name);
    describe_method(&words->method, diff);
    diff_write_notes(&words->notes, diff, write_name);
    TRY_ALLOC(!words->sides[SIDE_BASE].failed && !words->sides[SIDE_NEW].failed && !words->headline.failed &&
              !words->verdict.failed && !words->method.failed && !words->notes.failed);
    return NULL;
}

void diff_words_deinit(struct diff_words *words)
{
    for (enum side side = 0; side < SIDE_COUNT; side++)
        buffer_deinit(&words->sides[side]);
    buffer_deinit(&words->headline);
    buffer_deinit(&words->verdict);
    buffer_deinit(&words->method);
    buffer_deinit(&words->notes);
}
