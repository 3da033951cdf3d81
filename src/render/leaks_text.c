#include "render/heap_cells.h"
#include "render/heap_tables.h"

enum {
    SIZE_COLUMNS = 9,
    RATE_COLUMNS = SIZE_COLUMNS + 2,
    AGE_COLUMNS = 7,
    SIGMA_COLUMNS = 5,
    TEARDOWN_COLUMNS = 10,
    BAR_HEIGHTS = 8,
    GROWING_ROWS = 15,
    OTHER_ROWS = 5,
    GROWING_PLACE_LINES = 5, /* enough to get past an interpreter's wrappers of malloc */
};

static const struct verdict_words {
    const char *title, *remark;
} verdict_words[VERDICT_COUNT] = {
    [VERDICT_GROWING] = {"Growing", "rose all through the second half, by more than chance"},
    [VERDICT_UNSURE] = {"Perhaps growing", "rose, but by too few blocks or too lately to tell; record for longer"},
    [VERDICT_KEPT] = {"Allocated and kept", "no longer growing, like start-up data or a cache that has filled"},
    [VERDICT_CHURN] = {"In use", "the latest blocks of stacks that free most of theirs"},
    [VERDICT_UNTRIED] = {"Seen too briefly to tell", "held by short processes, at their exit or at the end"},
};

static struct quantity size_phrase(struct estimate bytes, const char *unit)
{
    return heap_phrase(quantity_size(bytes.value), unit, bytes);
}

static void draw_trend(struct page *page, const struct growth *growth)
{
    static const char *const bars[BAR_HEIGHTS] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const marks[BAR_HEIGHTS] = {"_", ".", ":", "-", "=", "+", "*", "#"};
    double highest = 1;
    for (size_t step = 1; step <= GROWTH_STEPS; step++)
        highest = MAX(highest, growth->levels[step]);
    for (size_t step = 1; step <= GROWTH_STEPS; step++) {
        double share = growth->levels[step] / highest;
        size_t height = share > 0 ? (size_t)ceil(MIN(share, 1) * BAR_HEIGHTS) : 0;
        page_printf(page, STYLE_FAINT, "%s", height ? page_sign(page, bars[height - 1], marks[height - 1]) : " ");
    }
    page_printf(page, STYLE_PLAIN, "  ");
}

static void draw_titles(struct page *page, const struct leak_table *table, enum growth_verdict verdict)
{
    heap_draw_cell(page, table->heap, STYLE_FAINT, SIZE_COLUMNS, "live", (struct estimate){0});
    if (verdict_rises(verdict)) {
        heap_draw_cell(page, table->heap, STYLE_FAINT, RATE_COLUMNS, "rate", (struct estimate){0});
        page_printf(page, STYLE_FAINT, "%*s  ", SIGMA_COLUMNS, "sigma");
    }
    if (table->torn_down_bytes > 0)
        page_printf(page, STYLE_FAINT, "%*s  ", TEARDOWN_COLUMNS, "at exit");
    page_printf(page, STYLE_FAINT, "%*s  %-*s", AGE_COLUMNS, "age", GROWTH_STEPS, "trend");
    page_end_line(page);
}

static void draw_fate(struct page *page, const struct leak *leak)
{
    double percent = 100 * leak->torn_down_bytes / leak->growth.live.value;
    if (percent > 0 && percent < 100)
        page_printf(page, STYLE_PLAIN, "%3.0f%% freed  ", MIN(MAX(percent, 1), 99));
    else
        page_printf(page, STYLE_PLAIN, "%*s  ", TEARDOWN_COLUMNS, percent > 0 ? "freed" : "not freed");
}

static void draw_row(struct page *page, const struct leak_table *table, const struct leak *leak, bool whole)
{
    const struct growth *growth = &leak->growth;
    heap_draw_cell(page, table->heap, STYLE_PLAIN, SIZE_COLUMNS, quantity_size(growth->live.value).text, growth->live);
    if (verdict_rises(leak->verdict)) {
        struct estimate rate = growth_rate(growth);
        heap_draw_cell(page, table->heap, leak->verdict == VERDICT_GROWING ? STYLE_HOT : STYLE_PLAIN, RATE_COLUMNS,
                       size_phrase((struct estimate){.value = rate.value}, "/s").text, rate);
        double sigmas = growth_sigmas(growth);
        page_printf(page, STYLE_PLAIN, "%*.*f  ", SIGMA_COLUMNS, sigmas < 100, sigmas);
    }
    if (table->torn_down_bytes > 0)
        draw_fate(page, leak);
    page_printf(page, STYLE_PLAIN, "%*s  ", AGE_COLUMNS, quantity_duration(growth_age_ns(growth)).text);
    draw_trend(page, growth);
    size_t lines = leak->verdict == VERDICT_GROWING ? GROWING_PLACE_LINES : PLACE_LINES;
    heap_draw_place(page, table->heap, leak->place, leak->stacks, whole ? SIZE_MAX : lines);
}

static void draw_section(struct page *page, const struct leak_table *table, const struct leak *first, size_t limit)
{
    enum growth_verdict verdict = first->verdict;
    const struct leak_sum *sum = &table->sums[verdict];
    size_t count = MIN(sum->rows, limit ? limit : verdict == VERDICT_GROWING ? GROWING_ROWS : OTHER_ROWS);
    page_end_line(page);
    page_printf(page, STYLE_STRONG, "%s: %s", verdict_words[verdict].title, size_phrase(sum->live, "").text);
    page_wrap(page, STYLE_FAINT, 2, "  %s", verdict_words[verdict].remark);
    page_end_line(page);
    draw_titles(page, table, verdict);
    for (size_t i = 0; i < count; i++)
        draw_row(page, table, &first[i], limit);
    double rest = 0;
    for (size_t i = count; i < sum->rows; i++)
        rest += first[i].growth.live.value;
    if (count < sum->rows) {
        page_printf(page, STYLE_FAINT, "%*s  in %s more", SIZE_COLUMNS, quantity_size(rest).text,
                    quantity_count((double)(sum->rows - count)).text);
        page_end_line(page);
    }
}

static void draw_growth(struct page *page, const struct leak_sum *sum)
{
    page_wrap(page, STYLE_HOT, 0, "Live memory keeps growing in %s place%s, by %s.",
              quantity_count((double)sum->rows).text, plural(sum->rows), size_phrase(sum->rate, "/s").text);
}

static void draw_finding(struct page *page, const struct leak_table *table)
{
    double least_rate = leak_table_least_rate(table);
    if (!table->heap->blocks.count) {
        CAVEAT(page, "%s",
               table->heap->view.profile->blocks.count ? "The selection leaves no blocks." : "There are no blocks.");
        return;
    }
    if (leak_table_is_too_short(table)) {
        CAVEAT(page, "Too short to tell a leak from what is kept: that takes %s of one process, and better a minute.",
               quantity_duration(GROWTH_LEAST_SPAN_NS).text);
        return;
    }
    if (table->sums[VERDICT_GROWING].rows)
        draw_growth(page, &table->sums[VERDICT_GROWING]);
    else
        page_wrap(page, STYLE_STRONG, 0, "Nothing is seen to keep growing.");
    if (least_rate > 0)
        page_wrap(page, STYLE_PLAIN, 0,
                  " A leak under about %s/s needs a longer recording or a lower --alloc-interval.",
                  quantity_size(least_rate).text);
    page_end_line(page);
}

static void draw_teardown(struct page *page, const struct leak_table *table)
{
    if (!table->teardown_ns && !(table->torn_down_bytes > 0))
        return;
    page_wrap(page, STYLE_PLAIN, 0,
              "That is before the teardown: %s of it was freed in the last %s before exit. "
              "--metric live shows what was never freed.",
              quantity_size(table->torn_down_bytes).text, quantity_duration((double)table->teardown_ns).text);
    page_end_line(page);
}

static void draw_heading(struct page *page, const struct leak_table *table)
{
    const struct profile_info *info = &table->heap->view.profile->info;
    CLEANUP(buffer_deinit) struct buffer sampling = {0};
    heap_describe_sampling(&sampling, info);
    page_wrap(page, STYLE_PLAIN, 0, "%s live after %s%s", size_phrase(table->live, "").text,
              quantity_duration((double)table->span_ns).text, buffer_string(&sampling));
    page_end_line(page);
    draw_teardown(page, table);
    draw_finding(page, table);
    if (info->has_gaps)
        CAVEAT(page, "There is time between the recordings, in which growth was not seen: rates are too low.");
    heap_draw_caveats(page, table->heap);
}

void leaks_draw(struct page *page, const struct leak_table *table, size_t limit)
{
    draw_heading(page, table);
    for (size_t row = 0; row < table->rows.count; row += table->sums[table->rows.items[row].verdict].rows)
        draw_section(page, table, &table->rows.items[row], limit);
    if (!table->sums[VERDICT_GROWING].rows && !table->sums[VERDICT_UNSURE].rows)
        return;
    page_end_line(page);
    page_wrap(page, STYLE_FAINT, 0,
              "The rate is that of the second half, and sigma is that gain in standard errors: a steady stack reaches "
              "%d about once in 700 times. The age is the mean.",
              GROWTH_SIGMAS);
    page_end_line(page);
}

void leaks_draw_hint(struct page *page, const struct leak_table *table)
{
    if (!table->sums[VERDICT_GROWING].rows)
        return;
    page_end_line(page);
    draw_growth(page, &table->sums[VERDICT_GROWING]);
    page_wrap(page, STYLE_FAINT, 0, " 'dwell report --table leaks' shows where.");
    page_end_line(page);
}
