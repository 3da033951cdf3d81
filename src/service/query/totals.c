/* A metric over time: a row for each step that has data, and for each value of a label. */
#include "base/clock.h"
#include "render/json.h"
#include "render/quantity.h"
#include "service/profile_type.h"
#include "service/query/tables.h"

enum {
    USUAL_STEPS = 30,
    BAR_COLUMNS = 30,
    STAMP_COLUMNS = 19,
    VALUE_COLUMNS = 11,
};

struct row {
    const char *group;
    uint64_t start_unix_ns;
    double value; /* in the metric's unit */
};

struct totals {
    VECTOR(struct row) rows;
    struct remote_list list; /* owns the groups' names */
    uint64_t step_ns;
};

static void totals_deinit(struct totals *totals)
{
    vector_deinit(&totals->rows);
    remote_list_deinit(&totals->list);
}

static uint64_t round_step_ns(struct time_range range)
{
    static const unsigned seconds[] = {15, 30, 60, 120, 300, 600, 1800, 3600, 3 * 3600, 6 * 3600, 24 * 3600};
    size_t i = 0;
    while (i < ARRAY_SIZE(seconds) - 1 &&
           (range.until_ns - range.from_ns) / SECOND_NS > (uint64_t)seconds[i] * USUAL_STEPS)
        i++;
    return seconds[i] * SECOND_NS;
}

static int in_order(const void *a, const void *b)
{
    const struct row *left = a, *right = b;
    return strcmp(left->group, right->group) ?: COMPARE(left->start_unix_ns, right->start_unix_ns);
}

static struct error *add_type(struct totals *totals, struct remote *remote, const struct scope *scope, const char *id,
                              const char *label)
{
    struct profile_type type;
    double factor;
    TRY(profile_type_parse(text_of(id), &type));
    profile_type_unit(&type, &factor);
    size_t first = totals->list.series.count;
    TRY(remote_list_totals(remote, scope, id, totals->step_ns, label, &totals->list));
    for (size_t i = first; i < totals->list.series.count; i++) {
        const struct remote_series *series = &totals->list.series.items[i];
        VECTOR_EACH(point, &series->points) {
            /* Pyroscope also gives the step before the range. */
            if (point->end_unix_ns <= scope->unix_range.from_ns)
                continue;
            struct row row = {label ? label_set_get(&series->labels, label) : "",
                              point->end_unix_ns - MIN(point->end_unix_ns, totals->step_ns), point->value * factor};
            TRY_ALLOC(VECTOR_PUSH(&totals->rows, row));
        }
    }
    return NULL;
}

static void join_rows(struct totals *totals)
{
    VECTOR_SORT(&totals->rows, in_order);
    size_t count = 0;
    VECTOR_EACH(row, &totals->rows) {
        if (count && in_order(&totals->rows.items[count - 1], row) == 0)
            totals->rows.items[count - 1].value += row->value;
        else
            totals->rows.items[count++] = *row;
    }
    totals->rows.count = count;
}

static void write_totals(struct buffer *buffer, const struct totals *totals, const struct choice *choice,
                         const char *label)
{
    struct json json = {.buffer = buffer};
    json_open_object(&json, NULL);
    json_text(&json, "metric", choice->metric);
    json_string(&json, "unit", metric_unit_name(choice->unit));
    json_integer(&json, "step_ms", totals->step_ns / MILLISECOND_NS);
    json_string(&json, "by", label);
    json_open_array(&json, "totals");
    VECTOR_EACH(row, &totals->rows) {
        json_open_object(&json, NULL);
        if (label)
            json_string(&json, "group", row->group);
        json_integer(&json, "start_unix_ms", row->start_unix_ns / MILLISECOND_NS);
        json_number(&json, "value", row->value);
        json_close_object(&json);
    }
    json_close_array(&json);
    json_close_object(&json);
}

static void draw_step(struct page *page, uint64_t step_ns)
{
    const uint64_t minute_ns = 60 * SECOND_NS, hour_ns = 60 * minute_ns;
    if (step_ns % hour_ns == 0)
        page_printf(page, STYLE_FAINT, "%s h", quantity_count((double)step_ns / (double)hour_ns).text);
    else if (step_ns % minute_ns == 0)
        page_printf(page, STYLE_FAINT, "%s min", quantity_count((double)step_ns / (double)minute_ns).text);
    else
        page_printf(page, STYLE_FAINT, "%s", quantity_duration((double)step_ns).text);
}

static void draw_totals(struct page *page, const struct totals *totals, const struct choice *choice, const char *label)
{
    double most = 0;
    VECTOR_EACH(row, &totals->rows)
        most = MAX(most, row->value);
    page_printf(page, STYLE_STRONG, "%-*s  %*.*s", STAMP_COLUMNS, "From", VALUE_COLUMNS, (int)choice->metric.length,
                choice->metric.bytes);
    page_printf(page, STYLE_FAINT, "  %s ", choice->is_level ? "on average during" : "in");
    draw_step(page, totals->step_ns);
    page_end_line(page);
    VECTOR_EACH(row, &totals->rows) {
        if (label && (row == totals->rows.items || strcmp(row[-1].group, row->group) != 0)) {
            page_printf(page, STYLE_STRONG, "%s=\"%s\"", label, row->group);
            page_end_line(page);
        }
        page_printf(page, STYLE_PLAIN, "%-*s  %*s  ", STAMP_COLUMNS, stamp_of(row->start_unix_ns).text, VALUE_COLUMNS,
                    quantity_of(row->value, choice->unit).text);
        for (int column = 0; column < BAR_COLUMNS && column * most < row->value * BAR_COLUMNS; column++)
            page_printf(page, STYLE_FAINT, "%s", page_sign(page, "█", "#"));
        page_end_line(page);
    }
}

struct error *tables_total(struct page *page, struct remote *remote, const struct scope *scope,
                           const struct choice *choice, const struct totals_options *options)
{
    CLEANUP(totals_deinit) struct totals totals = {.step_ns = options->step_ns ?: round_step_ns(scope->unix_range)};

    /* A start that was counted back from now, and so is no whole second, gives way to rows at round times. */
    struct scope rounded = *scope;
    if (rounded.unix_range.from_ns % SECOND_NS)
        rounded.unix_range.from_ns -= rounded.unix_range.from_ns % totals.step_ns;
    VECTOR_EACH(type, &choice->types)
        TRY(add_type(&totals, remote, &rounded, *type, options->label));
    if (!totals.rows.count)
        return fetch_explain_nothing(remote, scope);
    join_rows(&totals);
    if (options->as_json)
        write_totals(&page->text, &totals, choice, options->label);
    else
        draw_totals(page, &totals, choice, options->label);
    return NULL;
}
