#include "render/wakeup_diff.h"

#include <math.h>
#include <stdio.h>

#include "render/diff.h"
#include "render/latencies.h"
#include "render/wait_words.h"

#define LARGE_RATIO 1.5 /* such a change within noise says more about the noise than about the change */

enum {
    USUAL_ROWS = 6,
    LABEL_COLUMNS = 12,
    VALUE_COLUMNS = 10,
    MAX_NOTES = 6,
    /* A row has a line for each measure, and then these. */
    LINE_COUNT_OF_WAKEUPS = WAKEUP_MEASURES,
    LINE_LONGEST,
    LINES,
};

static const char *const side_names[SIDE_COUNT] = {[SIDE_BASE] = "base", [SIDE_NEW] = "new"};

struct line {
    struct quantity label, values[SIDE_COUNT], change;
    const char *finding;
    enum style style;
};

static struct quantity ratio_of(double base, double new)
{
    struct quantity ratio = {""};
    if (base > 0 && new >= 3 * base)
        snprintf(ratio.text, sizeof(ratio.text), "x%.1f", MIN(new / base, 1e12));
    else if (base > 0 && new >= 0)
        snprintf(ratio.text, sizeof(ratio.text), "%+.0f%%", 100 * (new - base) / base);
    return ratio;
}

static const char *finding_words(const struct wakeup_diff *diff, enum wakeup_finding finding)
{
    static const char *const sure[] = {"too few to tell", "within noise", "lower", "higher"};
    static const char *const unsure[] = {"too few to tell", "within noise", "lower in this run", "higher in this run"};
    return (diff->by_runs ? sure : unsure)[finding];
}

static struct line line_of(const struct wakeup_diff *diff, const struct wakeup_diff_row *row, size_t number)
{
    static const char *const labels[LINES] = {
        [WAKEUP_RATE] = "a second", [LINE_COUNT_OF_WAKEUPS] = "wake-ups", [LINE_LONGEST] = "longest"};
    struct line line = {.finding = "", .style = STYLE_FAINT};
    if (number < LATENCY_PERCENTILES)
        snprintf(line.label.text, sizeof(line.label.text), "p%u", latency_percentiles[number]);
    else
        snprintf(line.label.text, sizeof(line.label.text), "%s", labels[number]);
    double values[SIDE_COUNT];
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        const struct latencies *latencies = &row->sides[side];
        if (number == LINE_LONGEST)
            values[side] = latencies->count > 0 ? (double)latencies->longest_ns : NAN;
        else
            values[side] = number < WAKEUP_MEASURES ? row->changes[number].values[side] : latencies->count;
        if (isnan(values[side]))
            line.values[side] = (struct quantity){"-"};
        else if (number == WAKEUP_RATE || number == LINE_COUNT_OF_WAKEUPS)
            line.values[side] = quantity_count(values[side] < 10 ? round(values[side] * 10) / 10 : round(values[side]));
        else
            line.values[side] = quantity_duration(values[side]);
    }
    if (number != LINE_COUNT_OF_WAKEUPS)
        line.change = ratio_of(values[SIDE_BASE], values[SIDE_NEW]);
    if (number < LATENCY_PERCENTILES || (number == WAKEUP_RATE && diff->by_runs)) {
        enum wakeup_finding finding = row->changes[number].finding;
        bool is_large =
            MAX(values[SIDE_BASE], values[SIDE_NEW]) >= LARGE_RATIO * MIN(values[SIDE_BASE], values[SIDE_NEW]);
        line.finding = finding == WAKEUP_WITHIN_NOISE && is_large ? "too noisy to tell" : finding_words(diff, finding);
        line.style = finding == WAKEUP_HIGHER ? STYLE_HOT : finding == WAKEUP_LOWER ? STYLE_STRONG : STYLE_FAINT;
    }
    return line;
}

struct side_facts {
    const char *first_source;
    const char *scheduler; /* NULL unless all its runs name the same */
    bool is_mixed;         /* they name several */
    size_t run_count;
    double duration_ns;
};

static struct side_facts facts_of(const struct wakeup_diff *diff, enum side side)
{
    struct side_facts facts = {""};
    bool is_told = true;
    VECTOR_EACH(run, &diff->runs) {
        if (run->side != side)
            continue;
        facts.first_source = facts.run_count ? facts.first_source : run->source;
        facts.is_mixed |= facts.scheduler && run->scheduler && strcmp(facts.scheduler, run->scheduler) != 0;
        facts.scheduler = run->scheduler ? run->scheduler : facts.scheduler;
        is_told &= run->scheduler != NULL;
        facts.run_count++;
        facts.duration_ns += (double)run->duration_ns;
    }
    facts.scheduler = is_told && !facts.is_mixed ? facts.scheduler : NULL;
    return facts;
}

static const char *scheduler_words(const struct side_facts *facts)
{
    return facts->scheduler ? facts->scheduler : facts->is_mixed ? "several" : "not known";
}

/* Fills in up to MAX_NOTES. */
static size_t list_notes(const struct wakeup_diff *diff, const char **notes)
{
    bool has_losses = false, mixes_kinds = false, mixes_scopes = false, is_unjudged = false;
    VECTOR_EACH(run, &diff->runs) {
        has_losses |= run->has_losses;
        mixes_kinds |= run->is_traced != diff->runs.items[0].is_traced;
        mixes_scopes |= run->is_traced && run->is_partial != diff->runs.items[0].is_partial;
    }
    for (size_t i = 0; i < LATENCY_PERCENTILES; i++)
        is_unjudged |= diff->all.changes[i].finding == WAKEUP_UNJUDGED;
    size_t count = 0;
    if (!diff->by_runs)
        notes[count++] =
            "A single run cannot show how runs differ, so noise is judged only by how latencies vary "
            "within each side. To be sure of a change, give several runs a side: A1 A2 ... --versus B1 B2 ...";
    if (is_unjudged)
        notes[count++] = "There are too few wake-ups to judge every percentile; longer runs would have more.";
    if (has_losses)
        notes[count++] = "Some files have gaps or lost samples, and lack the wake-ups there.";
    if (mixes_kinds)
        notes[count++] = "Traces and recordings are mixed, and each slows a wake-up by an amount of its own.";
    else if (mixes_scopes)
        notes[count++] = "Some traces are of the whole machine, and some are not.";
    if (diff->all.sides[SIDE_BASE].estimated || diff->all.sides[SIDE_NEW].estimated)
        notes[count++] = "Counts and percentiles are estimated from a sample of the short waits.";
    return count;
}

static size_t row_count(const struct wakeup_diff *diff, size_t limit)
{
    return diff->rows.count > 1 ? MIN(diff->rows.count, limit ? limit : USUAL_ROWS) : 0;
}

static void draw_row(struct page *page, const struct wakeup_diff *diff, const struct wakeup_diff_row *row)
{
    page_end_line(page);
    if (row == &diff->all)
        page_printf(page, STYLE_STRONG, "From being woken or created to running");
    else
        page_printf(page, STYLE_FAINT, "%s ", diff->by_process ? "process" : "thread");
    page_fit_line(page, STYLE_STRONG, row == &diff->all ? text_of("") : row->name);
    page_end_line(page);
    if (row == &diff->all) {
        page_printf(page, STYLE_FAINT, "%*s %*s %*s", LABEL_COLUMNS + VALUE_COLUMNS, "base", VALUE_COLUMNS, "new",
                    VALUE_COLUMNS, "change");
        page_end_line(page);
    }
    for (size_t i = 0; i < LINES; i++) {
        struct line line = line_of(diff, row, i);
        page_printf(page, STYLE_PLAIN, "  %-*s%*s %*s", LABEL_COLUMNS - 2, line.label.text, VALUE_COLUMNS,
                    line.values[SIDE_BASE].text, VALUE_COLUMNS, line.values[SIDE_NEW].text);
        if (*line.change.text || *line.finding)
            page_printf(page, STYLE_PLAIN, " %*s", VALUE_COLUMNS, line.change.text);
        if (*line.finding)
            page_printf(page, line.style, "  %s", line.finding);
        page_end_line(page);
    }
}

void wakeup_diff_draw(struct page *page, const struct wakeup_diff *diff, size_t limit)
{
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        struct side_facts facts = facts_of(diff, side);
        page_printf(page, STYLE_STRONG, "%-4s  ", side_names[side]);
        size_t indent = page->column;
        page_wrap(page, STYLE_PLAIN, indent, "%s", facts.first_source);
        if (facts.run_count > 1)
            page_wrap(page, STYLE_PLAIN, indent, " and %zu more", facts.run_count - 1);
        page_wrap(page, STYLE_PLAIN, indent, ", %s; scheduler: %s", quantity_duration(facts.duration_ns).text,
                  scheduler_words(&facts));
        page_end_line(page);
    }
    const char *notes[MAX_NOTES];
    for (size_t i = 0, count = list_notes(diff, notes); i < count; i++)
        CAVEAT(page, "%s", notes[i]);
    draw_row(page, diff, &diff->all);
    size_t count = row_count(diff, limit);
    for (size_t i = 0; i < count; i++)
        draw_row(page, diff, &diff->rows.items[i]);
    if (count)
        draw_left_out(page, diff->rows.count, count);
}

static void append_row(struct buffer *markdown, const struct wakeup_diff *diff, const struct wakeup_diff_row *row)
{
    for (size_t i = 0; i < LINES; i++) {
        struct line line = line_of(diff, row, i);
        buffer_printf(markdown, "| %s", !i && row == &diff->all ? "**all**" : "");
        if (!i && row != &diff->all)
            markdown_append_code(markdown, row->name);
        const char *strong = line.style == STYLE_FAINT ? "" : "**";
        buffer_printf(markdown, " | %s | %s | %s | %s | %s%s%s |\n", line.label.text, line.values[SIDE_BASE].text,
                      line.values[SIDE_NEW].text, line.change.text, strong, line.finding, strong);
    }
}

void wakeup_diff_write_markdown(struct buffer *markdown, const struct wakeup_diff *diff, size_t limit)
{
    buffer_printf(markdown, "### From being woken or created to running\n\n");
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        struct side_facts facts = facts_of(diff, side);
        buffer_printf(markdown, "- %s: ", side_names[side]);
        markdown_append_code(markdown, text_of(facts.first_source));
        if (facts.run_count > 1)
            buffer_printf(markdown, " and %zu more", facts.run_count - 1);
        buffer_printf(markdown, ", %s; scheduler: ", quantity_duration(facts.duration_ns).text);
        markdown_append_code(markdown, text_of(scheduler_words(&facts)));
        buffer_printf(markdown, "\n");
    }
    const char *notes[MAX_NOTES];
    for (size_t i = 0, count = list_notes(diff, notes); i < count; i++)
        buffer_printf(markdown, "\n> %s\n", notes[i]);
    buffer_printf(markdown, "\n| %s | | Base | New | Change | |\n|---|---|--:|--:|--:|---|\n",
                  diff->by_process ? "Process" : "Thread");
    append_row(markdown, diff, &diff->all);
    for (size_t i = 0; i < row_count(diff, limit); i++)
        append_row(markdown, diff, &diff->rows.items[i]);
}

static void write_row(struct json *json, const struct wakeup_diff_row *row)
{
    static const char *const findings[] = {NULL, "within_noise", "lower", "higher"};
    for (enum side side = 0; side < SIDE_COUNT; side++)
        latencies_write(json, side_names[side], &row->sides[side]);
    for (size_t i = 0; i < WAKEUP_MEASURES; i++) {
        const struct wakeup_change *change = &row->changes[i];
        char key[16] = "per_second";
        if (i < LATENCY_PERCENTILES)
            snprintf(key, sizeof(key), "p%u_ns", latency_percentiles[i]);
        json_open_object(json, key);
        for (enum side side = 0; side < SIDE_COUNT; side++)
            json_number(json, side_names[side], change->values[side]);
        json_number(json, "p_value", change->p_value);
        json_string(json, "finding", findings[change->finding]);
        json_close_object(json);
    }
}

void wakeup_diff_write_json(struct buffer *buffer, const struct wakeup_diff *diff, size_t limit)
{
    struct json json = {buffer};
    json_open_object(&json, NULL);
    json_string(&json, "judged_by", diff->by_runs ? "runs" : "parts");
    json_number(&json, "alpha", diff->alpha);
    json_open_array(&json, "runs");
    VECTOR_EACH(run, &diff->runs) {
        json_open_object(&json, NULL);
        json_string(&json, "source", run->source);
        json_string(&json, "side", side_names[run->side]);
        json_string(&json, "scheduler", run->scheduler);
        json_integer(&json, "duration_ns", run->duration_ns);
        json_close_object(&json);
    }
    json_close_array(&json);
    json_open_array(&json, "notes");
    const char *notes[MAX_NOTES];
    for (size_t i = 0, count = list_notes(diff, notes); i < count; i++)
        json_string(&json, NULL, notes[i]);
    json_close_array(&json);
    json_open_object(&json, "all");
    write_row(&json, &diff->all);
    json_close_object(&json);
    json_open_array(&json, "rows");
    for (size_t i = 0; i < MIN(diff->rows.count, limit ? limit : SIZE_MAX); i++) {
        json_open_object(&json, NULL);
        json_text(&json, "name", diff->rows.items[i].name);
        write_row(&json, &diff->rows.items[i]);
        json_close_object(&json);
    }
    json_close_array(&json);
    json_close_object(&json);
}
