#include "render/wait_sites.h"

#include "render/cells.h"

enum {
    ARROW_COLUMNS = 3,
    INDENT_COLUMNS = 2,
};

struct site_drawer {
    struct page *page;
    const struct view *view;
    double total;
    int cost_columns;
};

static void draw_cost(const struct site_drawer *drawer, enum style style, double cost)
{
    page_printf(drawer->page, style, "%*s  %*s  ", SHARE_COLUMNS, quantity_share(cost, drawer->total).text,
                drawer->cost_columns, quantity_of(cost, drawer->view->unit).text);
}

/* The program's function has first claim on the room. */
static void draw_place(struct page *page, const struct wait_site *site)
{
    if (!site->function) {
        page_fit_line(page, STYLE_FAINT, text_of("(no user stack)"));
        return;
    }
    size_t room = page_room(page);
    size_t call_columns = site->call ? ARROW_COLUMNS + MIN(page_measure(page, site->call->name), room / 3) : 0;
    draw_frame_name(page, site->function, page->columns ? room - call_columns : SIZE_MAX);
    if (site->call) {
        page_printf(page, STYLE_FAINT, "%s", page_sign(page, " → ", " > "));
        page_fit_line(page, STYLE_FAINT, site->call->name);
    }
}

static void draw_sites(const struct site_drawer *drawer, const struct cause_cost *cost, size_t limit, double min_share)
{
    struct page *page = drawer->page;
    size_t indent = view_is_blame(drawer->view) ? 0 : INDENT_COLUMNS, row = 0;
    for (; row < MIN(cost->site_count, limit) && (!row || cost->sites[row].total >= min_share * cost->total); row++) {
        draw_cost(drawer, STYLE_PLAIN, cost->sites[row].total);
        page_pad(page, page->column + indent);
        draw_place(page, &cost->sites[row]);
        page_end_line(page);
    }
    size_t left_out = cost->site_count - row;
    double rest = 0;
    for (; row < cost->site_count; row++)
        rest += cost->sites[row].total;
    if (!left_out || rest < min_share * cost->total)
        return;
    draw_cost(drawer, left_out == 1 ? STYLE_PLAIN : STYLE_FAINT, rest);
    page_pad(page, page->column + indent);
    if (left_out == 1)
        draw_place(page, &cost->sites[row - 1]);
    else
        page_printf(page, STYLE_FAINT, "in %s more", quantity_count((double)left_out).text);
    page_end_line(page);
}

static int measure_costs(const struct view *view, const struct wait_site_table *table)
{
    size_t columns = MAX(strlen(quantity_of(table->total, view->unit).text), strlen("99.9 ms"));
    return (int)columns;
}

void wait_sites_draw(struct page *page, const struct view *view, const struct wait_site_table *table, size_t limit,
                     double min_share)
{
    struct site_drawer drawer = {page, view, table->total, measure_costs(view, table)};
    bool is_blame = view_is_blame(view);
    page_printf(page, STYLE_FAINT, "%*s  %*s  %s", SHARE_COLUMNS, "share", drawer.cost_columns,
                is_blame ? METRIC_BLAME : METRIC_WAIT, is_blame ? "held or released in" : "cause, and where");
    page_end_line(page);
    for (const struct cause_cost *cost = table->causes; cost < table->causes + table->cause_count; cost++) {
        if (!is_blame) {
            draw_cost(&drawer, cause_style(cost->cause), cost->total);
            page_printf(page, cause_style(cost->cause), "%s", wait_cause_name(cost->cause));
            if (cost->cause == CAUSE_CPU)
                page_printf(page, STYLE_FAINT, " (runnable)");
            page_end_line(page);
        }
        draw_sites(&drawer, cost, limit, min_share);
    }
}

static void write_name(struct json *json, const char *key, const struct view_frame *frame)
{
    if (frame)
        json_text(json, key, frame->name);
    else
        json_string(json, key, NULL);
}

void wait_sites_write(struct json *json, const struct wait_site_table *table, size_t limit)
{
    json_open_array(json, "waits");
    for (const struct cause_cost *cost = table->causes; cost < table->causes + table->cause_count; cost++) {
        json_open_object(json, NULL);
        json_string(json, "cause", wait_cause_name(cost->cause));
        json_number(json, "total", cost->total);
        json_open_array(json, "places");
        for (const struct wait_site *site = cost->sites; site < cost->sites + MIN(cost->site_count, limit); site++) {
            json_open_object(json, NULL);
            write_name(json, "function", site->function);
            write_name(json, "call", site->call);
            json_number(json, "total", site->total);
            json_close_object(json);
        }
        json_close_array(json);
        json_close_object(json);
    }
    json_close_array(json);
}
