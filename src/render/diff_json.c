#include <stdio.h>

#include "base/escape.h"
#include "render/diff.h"
#include "render/diff_words.h"
#include "render/json.h"

/* The keys of a change. */
struct keys {
    const char *costs[SIDE_COUNT], *low, *high, *p_value, *significant;
};

static const struct keys self_keys = {{"base_self", "new_self"}, "low", "high", "p_value", "significant"};
static const struct keys total_keys = {
    {"base_total", "new_total"}, "total_low", "total_high", "total_p_value", "total_significant"};

static void write_change(struct json *json, const struct diff *diff, const struct change *change,
                         const struct keys *keys)
{
    for (enum side side = 0; side < SIDE_COUNT; side++)
        json_number(json, keys->costs[side], diff_rounded(diff, change->costs[side]));
    json_number(json, keys->low, diff_rounded(diff, change->low));
    json_number(json, keys->high, diff_rounded(diff, change->high));

    /* Numbers are written without exponents, and a p-value can have hundreds of zeros. */
    char digits[32];
    snprintf(digits, sizeof(digits), "%.3g", change->p_value < 1e-20 ? 0 : change->p_value);
    json_number(json, keys->p_value, strtod(digits, NULL));
    json_boolean(json, keys->significant, change->significant);
}

static void write_runs(struct json *json, const struct diff *diff)
{
    json_open_array(json, "runs");
    VECTOR_EACH(run, &diff->runs) {
        json_open_object(json, NULL);
        json_string(json, "file", run->input.source);
        json_string(json, "side", run->input.side == SIDE_BASE ? "base" : "new");
        json_number(json, "total", run->input.view->total);
        json_string(json, "sampling", sampling_basis_name(run->sampling.basis));
        if (run->sampling.quantum > 0)
            json_number(json, "sample_weight", diff_rounded(diff, run->sampling.quantum));
        json_close_object(json);
    }
    json_close_array(json);
}

struct error *diff_write_json(struct buffer *buffer, const struct diff *diff)
{
    static const char *const verdicts[] = {[VERDICT_PASSED] = "passed",
                                           [VERDICT_UNPROVEN] = "unproven",
                                           [VERDICT_UNJUDGED] = "unjudged",
                                           [VERDICT_FAILED] = "failed"};
    CLEANUP(diff_words_deinit) struct diff_words words = {0};
    TRY(diff_words_init(&words, diff, escape_terminal));
    struct json json = {buffer};
    json_open_object(&json, NULL);
    json_string(&json, "metric", diff->view->metric);
    json_string(&json, "unit", metric_unit_name(diff->view->unit));
    json_string(&json, "scale", diff->options.normalize ? "normalized" : diff_is_per_work(diff) ? "per" : "absolute");
    json_number(&json, "alpha", diff->options.alpha);
    json_boolean(&json, "judged", judge_can_tell(&diff->judge));
    json_string(&json, "verdict", verdicts[diff_verdict(diff)]);
    write_change(&json, diff, &diff->whole, &total_keys);
    write_runs(&json, diff);
    json_text(&json, "method", buffer_text(&words.method));
    json_open_array(&json, "notes");
    for (struct text note, notes = buffer_text(&words.notes); diff_next_note(&notes, &note);)
        json_text(&json, NULL, note);
    json_close_array(&json);

    json_open_array(&json, "functions");
    VECTOR_EACH(function, &diff->functions) {
        json_open_object(&json, NULL);
        json_text(&json, "name", function->frame->name);
        write_change(&json, diff, &function->self, &self_keys);
        write_change(&json, diff, &function->total, &total_keys);
        json_boolean(&json, "moved", diff_function_moved(function));
        json_close_object(&json);
    }
    json_close_array(&json);
    json_close_object(&json);
    return NULL;
}
