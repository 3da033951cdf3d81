#include <math.h>

#include "render/cells.h"
#include "render/data_tables.h"

enum {
    USUAL_FUNCTIONS = 20,
    LEVEL_COLUMNS = 12,
};

struct quantity access_sums_latency(const struct access_sums *sums)
{
    return sums->timed_samples ? quantity_count(round(sums->latency / (double)sums->timed_samples))
                               : (struct quantity){"-"};
}

/* CPUs that do not report one of these cannot be told from those that saw none, so there is no column of zeroes. */
static void draw_count(struct page *page, const char *title, uint64_t in_all, const uint64_t *count)
{
    if (in_all)
        page_printf(page, count ? STYLE_PLAIN : STYLE_FAINT, "%8s  ",
                    count ? quantity_count((double)*count).text : title);
}

/* The titles, if `sums` is NULL. */
static void draw_cells(struct page *page, const struct access_sums *all, const struct access_sums *sums)
{
    enum style style = sums ? STYLE_PLAIN : STYLE_FAINT;
    struct quantity share = !sums                ? (struct quantity){"share"}
                            : all->timed_samples ? quantity_share(sums->latency, all->latency)
                                                 : quantity_share((double)sums->samples, (double)all->samples);
    page_printf(page, style, "%*s  ", SHARE_COLUMNS, share.text);
    draw_count(page, "samples", all->samples, sums ? &sums->samples : NULL);
    if (all->timed_samples)
        page_printf(page, style, "%7s  %7s  ", sums ? access_sums_latency(sums).text : "mean",
                    !sums                 ? "longest"
                    : sums->timed_samples ? quantity_count(sums->longest).text
                                          : "-");
}

static void draw_levels(struct page *page, const struct access_table *table)
{
    const struct access_sums *all = &table->all;
    for (size_t i = 0; i <= table->levels.count; i++) {
        const struct access_row *row = i ? &table->levels.items[i - 1] : NULL;
        draw_cells(page, all, row ? &row->sums : NULL);
        draw_count(page, "TLB miss", all->tlb_misses, row ? &row->sums.tlb_misses : NULL);
        draw_count(page, "locked", all->locked, row ? &row->sums.locked : NULL);
        draw_count(page, "modified", all->modified, row ? &row->sums.modified : NULL);
        page_printf(page, row ? STYLE_PLAIN : STYLE_FAINT, "%s", row ? row->name : "level");
        page_end_line(page);
    }
}

static void draw_functions(struct page *page, const struct access_table *table, size_t count)
{
    draw_cells(page, &table->all, NULL);
    page_printf(page, STYLE_FAINT, "%-*s  function", LEVEL_COLUMNS, "mostly from");
    page_end_line(page);
    for (size_t i = 0; i < count; i++) {
        const struct access_row *row = &table->functions.items[i];
        draw_cells(page, &table->all, &row->sums);
        page_printf(page, STYLE_PLAIN, "%-*s  ", LEVEL_COLUMNS, memory_level_name(access_sums_level(&row->sums)));
        page_fit_line(page, STYLE_PLAIN, text_of(row->name));
        page_end_line(page);
    }
    if (count < table->functions.count) {
        page_printf(page, STYLE_FAINT, "and %s more", quantity_count((double)(table->functions.count - count)).text);
        page_end_line(page);
    }
}

void data_sources_draw(struct page *page, const struct access_table *table, size_t limit)
{
    const struct access_sums *all = &table->all;
    if (all->samples < table->view->samples)
        CAVEAT(page, "%s of the samples have neither a latency nor a level, and are left out.",
               quantity_count((double)(table->view->samples - all->samples)).text);
    page_end_line(page);
    draw_levels(page, table);
    page_end_line(page);
    draw_functions(page, table, MIN(table->functions.count, limit ? limit : USUAL_FUNCTIONS));
    page_end_line(page);
    if (all->timed_samples)
        page_wrap(page, STYLE_FAINT, 0,
                  "Shares are of the samples' latency, which is %s cycles in all. An event with a threshold (ldlat) "
                  "sees no load that is quicker.",
                  quantity_count(all->latency).text);
    else
        page_wrap(page, STYLE_FAINT, 0, "Shares are of the samples, which have no latency.");
    if (all->modified)
        page_wrap(page, STYLE_FAINT, 0, " Modified lines came from another core that had written to them.");
    page_end_line(page);
}

void access_sums_write(struct json *json, const struct access_sums *sums)
{
    json_integer(json, "timed_samples", sums->timed_samples);
    if (sums->timed_samples) {
        json_number(json, "latency_cycles", sums->latency);
        json_number(json, "mean_latency_cycles", sums->latency / (double)sums->timed_samples);
        json_integer(json, "longest_latency_cycles", sums->longest);
    }
    json_integer(json, "tlb_misses", sums->tlb_misses);
    json_integer(json, "locked", sums->locked);
    json_integer(json, "modified", sums->modified);
    json_open_object(json, "samples_by_level");
    for (enum memory_level level = 0; level < LEVEL_COUNT; level++) {
        if (sums->levels[level])
            json_integer(json, memory_level_name(level), sums->levels[level]);
    }
    json_close_object(json);
}

static void write_rows(struct json *json, const char *key, const struct access_row *rows, size_t count)
{
    json_open_array(json, key);
    for (size_t i = 0; i < count; i++) {
        json_open_object(json, NULL);
        json_string(json, "name", rows[i].name);
        json_integer(json, "samples", rows[i].sums.samples);
        access_sums_write(json, &rows[i].sums);
        json_close_object(json);
    }
    json_close_array(json);
}

void data_sources_write(struct json *json, const struct access_table *table, size_t limit)
{
    json_integer(json, "measured_samples", table->all.samples);
    access_sums_write(json, &table->all);
    write_rows(json, "rows", table->levels.items, table->levels.count);
    write_rows(json, "functions", table->functions.items, MIN(table->functions.count, limit ? limit : SIZE_MAX));
}
