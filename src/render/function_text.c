#include "render/cells.h"
#include "render/heap_words.h"
#include "render/tables.h"

enum {
    MAX_BINARY_COLUMNS = 24
};

static struct text binary_name(const struct view_frame *frame)
{
    return text_of(frame->several_binaries ? "(several)" : path_base_name(frame->binary));
}

static int error_columns(const struct view *view)
{
    return view_is_estimated(view) ? ERROR_COLUMNS : 0;
}

struct function_columns measure_functions(struct page *page, const struct view *view,
                                          const struct function_cost *functions, size_t count)
{
    size_t value = MIN(strlen(view->metric), MAX_METRIC_COLUMNS), binary = 0;
    for (const struct function_cost *function = functions; function < functions + count; function++) {
        size_t value_columns = strlen(quantity_of(function->self, view->unit).text) + (size_t)error_columns(view);
        size_t binary_columns = page_measure(page, binary_name(function->frame));
        value = MAX(value, value_columns);
        binary = MAX(binary, binary_columns);
    }
    size_t binary_limit = page_width(page) < NARROW_PAGE_COLUMNS ? 0 : MIN(MAX_BINARY_COLUMNS, page_width(page) / 5);
    return (struct function_columns){(int)value, MIN(binary ? MAX(binary, strlen("binary")) : 0, binary_limit)};
}

static void draw_binary(struct page *page, struct text name, size_t columns)
{
    size_t end = page->column + columns + 2;
    if (columns) {
        page_fit(page, STYLE_FAINT, name, columns);
        page_pad(page, end);
    }
}

static void draw_name(struct page *page, const struct view_frame *frame)
{
    const char *remark = frame->several_functions ? " (several)" : frame->inlined ? " (inlined)" : "";
    size_t room = page_room(page) - MIN(page_room(page), strlen(remark));
    draw_frame_name(page, frame, page->columns ? room : SIZE_MAX);
    if (*remark)
        page_printf(page, STYLE_FAINT, "%s", remark);
}

void draw_function(struct page *page, const struct view *view, struct function_columns columns,
                   const struct function_cost *function)
{
    draw_share(page, view, function->self, true);
    size_t end = page->column + (size_t)columns.value + 2;
    page_printf(page, STYLE_PLAIN, "%*s ", columns.value - error_columns(view),
                function->self == 0 ? "" : quantity_of(function->self, view->unit).text);
    page_printf(page, STYLE_FAINT, "%s",
                heap_margin((struct estimate){.value = function->self, .variance = function->self_variance}).text);
    page_pad(page, end);
    draw_share(page, view, function->total, false);
    draw_binary(page, binary_name(function->frame), columns.binary);
    draw_name(page, function->frame);
}

void draw_functions(struct page *page, const struct view *view, const struct function_table *table, size_t count)
{
    const struct function_cost *functions = table->functions.items;
    if (!count)
        return;
    struct function_columns columns = measure_functions(page, view, functions, count);
    page_printf(page, STYLE_FAINT, "%*s  %*.*s  %*s  ", SHARE_COLUMNS, "self", columns.value, MAX_METRIC_COLUMNS,
                view->metric, SHARE_COLUMNS, "total");
    draw_binary(page, text_of("binary"), columns.binary);
    page_printf(page, STYLE_FAINT, "function");
    page_end_line(page);

    for (const struct function_cost *function = functions; function < functions + count; function++) {
        draw_function(page, view, columns, function);
        page_end_line(page);
    }
    size_t left_out = table->functions.count - count;
    if (left_out) {
        double self = 0;
        for (size_t row = count; row < table->functions.count; row++)
            self += functions[row].self;
        page_printf(page, STYLE_FAINT, "%*s  in %s more function%s", SHARE_COLUMNS,
                    quantity_share(self, view->total).text, quantity_count((double)left_out).text, plural(left_out));
        page_end_line(page);
    }
}
