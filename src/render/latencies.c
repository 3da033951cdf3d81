#include "render/latencies.h"

#include <math.h>
#include <stdio.h>

#include "render/wait_words.h"

enum {
    COUNT_COLUMNS = 10,
    TIME_COLUMNS = 7,
};

static bool shows_percentiles(const struct page *page)
{
    return page_width(page) >= NARROW_PAGE_COLUMNS;
}

void latencies_draw(struct page *page, const struct latencies *latencies)
{
    char count[40];
    snprintf(count, sizeof(count), "%s%s", latencies->estimated ? "~" : "",
             quantity_count(round(latencies->count)).text);
    page_printf(page, STYLE_PLAIN, "%*s %*s", COST_COLUMNS, quantity_duration(latencies->total_ns).text, COUNT_COLUMNS,
                count);
    for (size_t i = 0; i < LATENCY_PERCENTILES && shows_percentiles(page); i++)
        page_printf(page, STYLE_PLAIN, "  %*s", TIME_COLUMNS,
                    quantity_duration((double)latencies->percentiles_ns[i]).text);
    page_printf(page, STYLE_PLAIN, "  %*s  ", TIME_COLUMNS, quantity_duration((double)latencies->longest_ns).text);
}

void latencies_draw_titles(struct page *page)
{
    page_printf(page, STYLE_FAINT, "%*s %*s", COST_COLUMNS, "total", COUNT_COLUMNS, "times");
    for (size_t i = 0; i < LATENCY_PERCENTILES && shows_percentiles(page); i++)
        page_printf(page, STYLE_FAINT, "  %*s%u", TIME_COLUMNS - 2, "p", latency_percentiles[i]);
    page_printf(page, STYLE_FAINT, "  %*s  ", TIME_COLUMNS, "longest");
}

void latencies_write(struct json *json, const char *key, const struct latencies *latencies)
{
    json_open_object(json, key);
    json_number(json, "count", round(latencies->count));
    json_number(json, "total_ns", round(latencies->total_ns));
    for (size_t i = 0; i < LATENCY_PERCENTILES; i++) {
        char name[16];
        snprintf(name, sizeof(name), "p%u_ns", latency_percentiles[i]);
        json_number(json, name, latencies->count > 0 ? (double)latencies->percentiles_ns[i] : NAN);
    }
    json_integer(json, "longest_ns", latencies->longest_ns);
    json_boolean(json, "estimated", latencies->estimated);
    json_close_object(json);
}
