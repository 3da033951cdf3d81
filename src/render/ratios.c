#include "render/ratios.h"

#include <math.h>
#include <stdio.h>

#include "render/cells.h"

#define ROUGH_ERROR 0.1 /* of the value */

enum {
    LEAST_COLUMNS = 6,
    MOST_COLUMNS = 24
};

static const struct {
    const char *heading, *key, *meaning;
} kinds[] = {
    [RATIO_PER_CYCLE] = {"IPC", "per_cycle", "IPC: instructions a cycle. "},
    [RATIO_PER_THOUSAND_INSTRUCTIONS] = {"MPKI", "per_thousand_instructions", "MPKI: misses a thousand instructions. "},
    [RATIO_MISS_RATE] = {"missed", "miss_rate", ""},
    [RATIO_SHARE_OF_CYCLES] = {"of cycles", "share_of_cycles", ""},
};

/* What stands above the heading. */
static struct text subject_of(const struct ratio *ratio)
{
    return ratio->kind == RATIO_PER_CYCLE ? text_of("") : ratio_subject(ratio->event);
}

static size_t columns_of(struct page *page, const struct ratio *ratio)
{
    size_t subject = MIN(page_measure(page, subject_of(ratio)), (size_t)MOST_COLUMNS);
    size_t heading = MAX(strlen(kinds[ratio->kind].heading), (size_t)LEAST_COLUMNS);
    return MAX(subject, heading);
}

static void draw_cell(struct page *page, const struct ratio *ratio, enum style style, struct text text)
{
    size_t columns = columns_of(page, ratio), end = page->column + columns;
    page_pad(page, end - MIN(page_measure(page, text), columns));
    page_fit(page, style, text, columns);
    page_pad(page, end + 2);
}

static void draw_heading(struct page *page, const struct ratio_table *table)
{
    const struct ratio_list *list = &table->list;
    page_printf(page, STYLE_STRONG, "Ratios in each function's own code");
    page_wrap(page, STYLE_PLAIN, 0, ", by its share of %s", table->metric);
    page_end_line(page);
    if (list->count > 1 || list->ratios[0].kind != RATIO_PER_CYCLE) {
        page_pad(page, SHARE_COLUMNS + 2);
        for (const struct ratio *ratio = list->ratios; ratio < list->ratios + list->count; ratio++)
            draw_cell(page, ratio, STYLE_FAINT, subject_of(ratio));
        page_end_line(page);
    }
    page_printf(page, STYLE_FAINT, "%*s  ", SHARE_COLUMNS, "self");
    for (const struct ratio *ratio = list->ratios; ratio < list->ratios + list->count; ratio++)
        draw_cell(page, ratio, STYLE_FAINT, text_of(kinds[ratio->kind].heading));
    page_printf(page, STYLE_FAINT, "function");
    page_end_line(page);
}

static struct quantity describe(enum ratio_kind kind, struct ratio_value ratio)
{
    struct quantity text = {"-"};
    bool is_share = kind == RATIO_MISS_RATE || kind == RATIO_SHARE_OF_CYCLES;
    double value = is_share ? 100 * ratio.value : ratio.value;
    int decimals = (value < 9.995) + (value < 99.95);
    if (!isnan(value))
        snprintf(text.text, sizeof(text.text), "%s%.*f%s", ratio.standard_error > ROUGH_ERROR * ratio.value ? "~" : "",
                 decimals, value, is_share ? "%" : "");
    return text;
}

static void draw_row(struct page *page, const struct ratio_table *table, const struct ratio_row *row)
{
    page_printf(page, STYLE_PLAIN, "%*s  ", SHARE_COLUMNS, quantity_share(row->self, table->all.self).text);
    for (size_t i = 0; i < table->list.count; i++) {
        const struct ratio *ratio = &table->list.ratios[i];
        struct quantity value = describe(ratio->kind, ratio_table_value(table, row, i));
        draw_cell(page, ratio, STYLE_PLAIN, text_of(value.text));
    }
    if (row == &table->all)
        page_printf(page, STYLE_STRONG, "(all)");
    else
        page_fit_line(page, frame_style(&(struct view_frame){.kind = row->kind}), row->name);
    page_end_line(page);
}

static bool has_value(const struct ratio_table *table, const struct ratio_row *row)
{
    for (size_t i = 0; i < table->list.count; i++) {
        if (!isnan(ratio_table_value(table, row, i).value))
            return true;
    }
    return false;
}

static const char *meaning_if_used(const struct ratio_list *list, enum ratio_kind kind)
{
    for (size_t i = 0; i < list->count; i++) {
        if (list->ratios[i].kind == kind)
            return kinds[kind].meaning;
    }
    return "";
}

void ratios_draw(struct page *page, const struct ratio_table *table, size_t limit)
{
    draw_heading(page, table);
    draw_row(page, table, &table->all);
    size_t drawn = 0, unsupported = 0;
    double left_out = 0;
    VECTOR_EACH(row, &table->rows) {
        bool is_supported = has_value(table, row);
        if (is_supported && drawn < limit) {
            draw_row(page, table, row);
            drawn++;
        } else {
            unsupported += !is_supported;
            left_out += row->self;
        }
    }
    size_t others = table->rows.count - drawn;
    if (others) {
        page_printf(page, STYLE_FAINT, "%*s  in %s %sfunction%s%s", SHARE_COLUMNS,
                    quantity_share(left_out, table->all.self).text, quantity_count((double)others).text,
                    drawn ? "more " : "", plural(others), unsupported == others ? " with too few samples" : "");
        page_end_line(page);
    }
    page_wrap(page, STYLE_FAINT, 0, "%s%s~: may be off by over a fifth. -: under %d samples of an event.",
              meaning_if_used(&table->list, RATIO_PER_CYCLE),
              meaning_if_used(&table->list, RATIO_PER_THOUSAND_INSTRUCTIONS), RATIO_LEAST_SAMPLES);
    page_end_line(page);
}

static void write_values(struct json *json, const struct ratio_table *table, const struct ratio_row *row)
{
    json_number(json, "self", row->self);
    json_open_array(json, "values");
    for (size_t i = 0; i < table->list.count; i++)
        json_number(json, NULL, ratio_table_value(table, row, i).value);
    json_close_array(json);
    json_open_array(json, "standard_errors");
    for (size_t i = 0; i < table->list.count; i++)
        json_number(json, NULL, ratio_table_value(table, row, i).standard_error);
    json_close_array(json);
}

void ratios_write(struct json *json, const struct profile *profile, const struct ratio_table *table, size_t limit)
{
    json_string(json, "ordered_by", table->metric);
    json_open_array(json, "ratios");
    for (const struct ratio *ratio = table->list.ratios; ratio < table->list.ratios + table->list.count; ratio++) {
        json_open_object(json, NULL);
        json_string(json, "kind", kinds[ratio->kind].key);
        json_string(json, "numerator", profile_string(profile, profile->metrics.items[ratio->above].name));
        json_string(json, "denominator", profile_string(profile, profile->metrics.items[ratio->below].name));
        json_close_object(json);
    }
    json_close_array(json);
    json_open_object(json, "all");
    write_values(json, table, &table->all);
    json_close_object(json);
    json_open_array(json, "rows");
    for (size_t row = 0; row < MIN(limit, table->rows.count); row++) {
        json_open_object(json, NULL);
        json_text(json, "name", table->rows.items[row].name);
        write_values(json, table, &table->rows.items[row]);
        json_close_object(json);
    }
    json_close_array(json);
}
