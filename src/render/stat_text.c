#include <math.h>
#include <stdio.h>

#include "analysis/rates.h"
#include "base/clock.h"
#include "render/quantity.h"
#include "render/stat.h"

enum {
    TIME_COLUMNS = 10,
    VALUE_COLUMNS = 18,
    SPREAD_COLUMNS = 9,
    LEAST_NAME_COLUMNS = 8,
    MOST_NAME_COLUMNS = 44, /* a longer name pushes the rest of its own line along */
    TITLE_COLUMNS = 20,
};

struct layout {
    struct page *page;
    const struct stat_result *result;
    size_t name_columns;
};

static const char *estimate_sign(bool is_scaled)
{
    return is_scaled ? "~" : "";
}

/* At least three digits. */
static struct quantity decimal(double value)
{
    if (value >= 99.95 || value == 0)
        return quantity_count(round(value));
    struct quantity quantity;
    snprintf(quantity.text, sizeof(quantity.text), "%.*f", value >= 9.995 ? 1 : value >= 0.1 ? 2 : 3, value);
    return value < 0.0005 ? (struct quantity){"<0.001"} : quantity;
}

/* Finer than quantity_duration(), since two results are often a fraction of a percent apart. */
static struct quantity duration(double nanoseconds)
{
    struct quantity quantity;
    bool is_long = nanoseconds >= 10.0 * SECOND_NS;
    snprintf(quantity.text, sizeof(quantity.text), "%.3f %s",
             nanoseconds / (double)(is_long ? SECOND_NS : MILLISECOND_NS), is_long ? "s" : "ms");
    return quantity;
}

static void begin_line(const struct layout *layout)
{
    if (layout->result->interval_end_ns)
        page_printf(layout->page, STYLE_FAINT, "%*.3f", TIME_COLUMNS,
                    (double)layout->result->interval_end_ns / SECOND_NS);
}

static void draw_value(struct page *page, const struct count *count)
{
    const char *unit = count->event->unit, *sign = estimate_sign(count->is_scaled);
    double value = count->value.mean;
    char text[96];
    if (!count_is_known(count))
        snprintf(text, sizeof(text), "not counted");
    else if (strcmp(unit, "ns") == 0)
        snprintf(text, sizeof(text), "%s%s", sign, duration(value).text);
    else
        snprintf(text, sizeof(text), "%s%s%s%s", sign,
                 (value == floor(value) ? quantity_count(value) : decimal(value)).text, *unit ? " " : "", unit);
    page_printf(page, count_is_known(count) ? STYLE_STRONG : STYLE_WARNING, "%*s", VALUE_COLUMNS, text);
}

static void draw_spread(const struct layout *layout, const struct run_spread *spread)
{
    struct page *page = layout->page;
    size_t end = page->column + (layout->result->counts->elapsed_ns.runs > 1 ? SPREAD_COLUMNS : 0);
    if (spread->runs > 1 && spread->mean > 0)
        page_printf(page, STYLE_FAINT, " %s%.2f%%", page_sign(page, "±", "+-"),
                    100 * run_spread_deviation(spread) / spread->mean);
    page_pad(page, end);
    page_printf(page, STYLE_PLAIN, "  ");
}

static void draw_name(struct page *page, const struct count *count)
{
    if (count->is_part) {
        page_printf(page, STYLE_FAINT, "  on %s", count->core);
        return;
    }
    page_printf(page, STYLE_PLAIN, "%s%s", count->event->name, count->lost_kernel && count_is_known(count) ? ":u" : "");
    if (count->core && !strstr(count->event->name, count->core))
        page_printf(page, STYLE_FAINT, " on %s", count->core);
}

static void draw_rate(struct page *page, const struct count *count, struct rate rate)
{
    static const struct {
        const char *words;
        bool is_share;
    } forms[] = {
        [RATE_CPUS] = {"CPUs"},
        [RATE_GIGAHERTZ] = {"GHz"},
        [RATE_PER_CYCLE] = {"a cycle"},
        [RATE_SHARE_OF_CYCLES] = {"of cycles", true},
        [RATE_SHARE_OF_BRANCHES] = {"of branches", true},
        [RATE_SHARE_OF_ACCESSES] = {"of accesses", true},
        [RATE_PER_THOUSAND_INSTRUCTIONS] = {"in 1,000 instructions"},
        [RATE_PER_SECOND] = {"a second"},
    };
    bool is_share = forms[rate.kind].is_share;
    const char *unit = rate.kind == RATE_PER_SECOND ? count->event->unit : "";
    page_printf(page, STYLE_PLAIN, "%s%s%s %s%s%s", estimate_sign(rate.is_scaled),
                decimal(is_share ? 100 * rate.value : rate.value).text, is_share ? "%" : "", unit, *unit ? " " : "",
                forms[rate.kind].words);
}

static void draw_remarks(struct page *page, const struct counts *counts, const struct count *count)
{
    if (!count_is_known(count)) {
        page_wrap(page, STYLE_WARNING, page->column, "%s", count_gap_describe(count->gap));
        return;
    }
    if (count->enabled_ns == 0) {
        page_printf(page, STYLE_FAINT, "nothing ran");
        return;
    }
    struct rates rates = rates_of(counts, count);
    for (size_t i = 0; i < rates.count; i++) {
        page_printf(page, STYLE_PLAIN, "%s", i ? ", " : "");
        draw_rate(page, count, rates.items[i]);
    }
    if (count->is_scaled)
        page_printf(page, STYLE_WARNING, "  (scaled from %s of the time)",
                    quantity_share(count->running_ns, count->enabled_ns).text);
    if (count->gap)
        page_printf(page, STYLE_WARNING, "  (in %s of the runs)", quantity_count((double)count->value.runs).text);
    if (count->is_machine_wide)
        page_printf(page, STYLE_WARNING, "  (the whole machine)");
}

static void draw_counts(struct layout *layout)
{
    struct page *page = layout->page;
    const struct counts *counts = layout->result->counts;
    const struct count *first = counts->rows.items, *end = first + count_plan_shown_rows(layout->result->plan, counts);
    for (const struct count *count = first; count < end; count++) {
        CLEANUP(page_deinit) struct page scratch = {0};
        draw_name(&scratch, count);
        layout->name_columns = MAX(layout->name_columns, MIN(scratch.column, (size_t)MOST_NAME_COLUMNS));
    }
    for (const struct count *count = first; count < end; count++) {
        begin_line(layout);
        draw_value(page, count);
        draw_spread(layout, &count->value);
        size_t name_end = page->column + layout->name_columns;
        draw_name(page, count);
        page_pad(page, name_end);
        page_printf(page, STYLE_PLAIN, "  ");
        draw_remarks(page, counts, count);
        page_end_line(page);
    }
}

static void draw_time(const struct layout *layout, const char *name, const struct run_spread *time_ns)
{
    if (!time_ns->runs)
        return;
    page_printf(layout->page, STYLE_STRONG, "%*s", VALUE_COLUMNS, duration(time_ns->mean).text);
    draw_spread(layout, time_ns);
    page_printf(layout->page, STYLE_PLAIN, "%-*s", (int)layout->name_columns, name);
    if (time_ns->runs > 1)
        page_printf(layout->page, STYLE_PLAIN, "  %s to %s", duration(time_ns->least).text,
                    duration(time_ns->most).text);
    page_end_line(layout->page);
}

static void draw_categories(struct page *page, const struct topdown *topdown)
{
    enum topdown_category largest = topdown_largest(topdown);
    for (enum topdown_category category = 0; category < TOPDOWN_CATEGORY_COUNT; category++) {
        const struct topdown_description *description = topdown_describe(category);
        if (isnan(topdown->shares[category]))
            continue;
        enum style style = category == largest ? STYLE_HOT : description->level == 1 ? STYLE_STRONG : STYLE_PLAIN;
        page_printf(page, style, "%s %*s%6s  %s", category == largest ? ">" : " ", 2 * (int)(description->level - 1),
                    "", quantity_share(topdown->shares[category], 1).text, description->title);
        page_pad(page, strlen("> 100.0%  ") + TITLE_COLUMNS);
        page_wrap(page, category == largest ? STYLE_PLAIN : STYLE_FAINT, page->column, "%s", description->advice);
        page_end_line(page);
    }
}

static void draw_level_one(struct page *page, const struct topdown *topdown)
{
    const char *before = " ";
    for (enum topdown_category category = 0; category < TOPDOWN_CATEGORY_COUNT; category++) {
        if (topdown_describe(category)->level == 1 && !isnan(topdown->shares[category])) {
            page_printf(page, STYLE_PLAIN, "%s%s%s %s", before, estimate_sign(topdown->is_scaled),
                        quantity_share(topdown->shares[category], 1).text, topdown_describe(category)->title);
            before = ", ";
        }
    }
    page_end_line(page);
}

static void draw_topdown(const struct layout *layout, const struct topdown *topdown)
{
    struct page *page = layout->page;
    bool is_interval = layout->result->interval_end_ns;
    if (!is_interval)
        page_end_line(page);
    begin_line(layout);
    page_printf(page, STYLE_STRONG, "%sTop-down%s%s:", is_interval ? "  " : "", topdown->core ? " on " : "",
                topdown->core ? topdown->core : "");
    if (topdown->gap) {
        page_wrap(page, STYLE_WARNING, 2, " %s", topdown->gap);
        page_end_line(page);
    } else if (is_interval) {
        draw_level_one(page, topdown);
    } else {
        page_printf(page, STYLE_PLAIN, " what became of the pipeline's slots, and what to try");
        page_printf(page, STYLE_WARNING, "%s", topdown->is_scaled ? "  (scaled)" : "");
        page_end_line(page);
        draw_categories(page, topdown);
    }
}

static void draw_heading(struct page *page, const struct stat_result *result)
{
    uint64_t runs = result->counts->elapsed_ns.runs;
    page_printf(page, STYLE_STRONG, "Counts for %s", result->target);
    if (runs > 1)
        page_printf(page, STYLE_PLAIN, ": the mean of %s runs, and their standard deviation",
                    quantity_count((double)runs).text);
    page_end_line(page);
    page_end_line(page);
}

void stat_draw(struct page *page, const struct stat_result *result)
{
    struct layout layout = {page, result, LEAST_NAME_COLUMNS};
    if (!result->interval_end_ns)
        draw_heading(page, result);
    draw_counts(&layout);
    if (!result->interval_end_ns) {
        page_end_line(page);
        draw_time(&layout, "elapsed", &result->counts->elapsed_ns);
        draw_time(&layout, "user", &result->user_ns);
        draw_time(&layout, "system", &result->system_ns);
    }
    VECTOR_EACH(planned, &result->plan->topdowns) {
        struct topdown topdown = count_plan_topdown(result->plan, planned, result->counts);
        draw_topdown(&layout, &topdown);
    }
}
