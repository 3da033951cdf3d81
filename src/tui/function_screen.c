#include "render/cells.h"
#include "tui/screen.h"

static int compare_by_name(const void *left, const void *right)
{
    const struct function_cost *a = left, *b = right;
    return text_compare(a->frame->name, b->frame->name);
}

static int compare_by_binary(const void *left, const void *right)
{
    const struct function_cost *a = left, *b = right;
    int order = strcmp(path_base_name(a->frame->binary), path_base_name(b->frame->binary));
    return order ? order : a->self != b->self ? COMPARE(b->self, a->self) : compare_by_name(left, right);
}

struct error *explorer_need_functions(struct explorer *explorer)
{
    struct function_state *state = &explorer->functions;
    TRY(explorer_need_samples(explorer));
    if (state->is_ready)
        return NULL;
    CLEANUP(call_tree_deinit) struct call_tree own = {0};
    bool shares_tree = !explorer->bottom_up;
    TRY(shares_tree ? explorer_need_tree(explorer) : call_tree_init(&own, explorer->view, ORDER_BY_TOTAL));
    function_table_deinit(&state->table);
    TRY(function_table_init(&state->table, shares_tree ? &explorer->main.tree : &own,
                            state->sort == BY_TOTAL ? SORT_BY_TOTAL : SORT_BY_SELF));
    TRY(function_table_add_variances(&state->table, explorer->view));
    if (state->sort == BY_NAME || state->sort == BY_BINARY)
        VECTOR_SORT(&state->table.functions, state->sort == BY_NAME ? compare_by_name : compare_by_binary);
    state->columns.value = 0;
    state->is_ready = true;
    return NULL;
}

struct error *explorer_need_function(struct explorer *explorer, const struct view_frame **ret)
{
    TRY(explorer_need_functions(explorer));
    struct text name = buffer_text(&explorer->function);
    const struct function_cost *found = NULL;
    VECTOR_EACH(function, &explorer->functions.table.functions) {
        if (name.length ? text_equal(function->frame->name, name) : !found || function->self > found->self)
            found = function;
    }
    if (!found)
        return name.length ? error_new("No sample here is in %s.", name.bytes)
                           : error_new("No sample is in a function.");
    buffer_assign(&explorer->function, found->frame->name);
    *ret = found->frame;
    return NULL;
}

static struct error *prepare(struct explorer *explorer, const struct canvas *canvas)
{
    (void)canvas;
    struct function_state *state = &explorer->functions;
    TRY(explorer_need_functions(explorer));
    state->rows.count = 0;
    if (!state->chosen.length)
        state->scroll.cursor = 0;
    VECTOR_EACH(function, &state->table.functions) {
        if (explorer->search.matches && !explorer->search.matches[function->frame - explorer->view->frames.items])
            continue;
        if (text_equal(function->frame->name, buffer_text(&state->chosen)))
            state->scroll.cursor = state->rows.count;
        TRY_ALLOC(VECTOR_PUSH(&state->rows, function));
    }
    return NULL;
}

static int column_start(struct function_columns columns, enum function_sort sort)
{
    int total = SHARE_COLUMNS + 2 + columns.value + 2, binary = total + SHARE_COLUMNS + 2;
    int name = binary + (columns.binary ? (int)columns.binary + 2 : 0);
    return sort == BY_SELF ? 0 : sort == BY_TOTAL ? total : sort == BY_BINARY ? binary : name;
}

static void draw_heading(const struct explorer *explorer, struct canvas *canvas, int y)
{
    static const char *const titles[SORT_COUNT] = {"self", "total", "binary", "function"};
    const struct function_state *state = &explorer->functions;
    struct page *page = canvas_begin(canvas);
    for (enum function_sort sort = 0; sort < SORT_COUNT; sort++) {
        if (sort == BY_BINARY && !state->columns.binary)
            continue;
        page_pad(page, (size_t)column_start(state->columns, sort));
        page_printf(page, sort == state->sort ? STYLE_STRONG : STYLE_FAINT, "%*s%s",
                    sort < BY_BINARY ? SHARE_COLUMNS : 0, titles[sort],
                    sort == state->sort ? page_sign(page, "▾", "*") : " ");
        if (sort == BY_SELF)
            page_printf(page, STYLE_FAINT, " %*.*s", state->columns.value, MAX_METRIC_COLUMNS, explorer->view->metric);
    }
    canvas_put_line(canvas, 0, y, STYLE_PLAIN);
}

static void draw(struct explorer *explorer, struct canvas *canvas, struct area area)
{
    struct function_state *state = &explorer->functions;
    struct scroll *scroll = &state->scroll;
    if (!state->columns.value || state->measured_width != canvas->width)
        state->columns = measure_functions(canvas_begin(canvas), explorer->view, state->table.functions.items,
                                           state->table.functions.count);
    state->measured_width = canvas->width;
    draw_heading(explorer, canvas, area.top);
    scroll_fit(scroll, state->rows.count, (struct area){area.top + 1, area.height - 2});
    for (size_t row = scroll->top; row < scroll_end(scroll); row++) {
        draw_function(canvas_begin(canvas), explorer->view, state->columns, state->rows.items[row]);
        canvas_put_line(canvas, 0, scroll_y(scroll, row), STYLE_PLAIN);
    }
    if (!state->rows.count)
        return;
    const struct function_cost *function = state->rows.items[scroll->cursor];
    canvas_paint(canvas, 0, canvas->width, scroll_y(scroll, scroll->cursor), LOOK_SELECTED);
    draw_frame_details(canvas, area.top + area.height - 1, explorer->view, function->frame, function->total,
                       &function->self);
}

static void sort_by(struct function_state *state, enum function_sort sort)
{
    state->sort = sort == BY_BINARY && !state->columns.binary ? BY_NAME : sort;
    state->is_ready = false;
    state->rows.count = 0;
    buffer_clear(&state->chosen);
}

static void press(struct explorer *explorer, struct key key)
{
    struct function_state *state = &explorer->functions;
    struct scroll *scroll = &state->scroll;
    if (key.code == 'n' || key.code == 'N')
        key.code = key.code == 'n' ? KEY_DOWN : KEY_UP;
    if (key.code == 's') {
        sort_by(state, (state->sort + 1) % SORT_COUNT);
    } else if (key.code == KEY_CLICK && key.y == scroll->area.top - 1) {
        enum function_sort sort = BY_NAME;
        while (sort && key.x < column_start(state->columns, sort))
            sort--;
        sort_by(state, sort);
    } else if (scroll_is_chosen(scroll, key)) {
        explorer_open(explorer, SCREEN_CALLERS);
    } else if (scroll_press(scroll, key)) {
        buffer_assign(&state->chosen, scroll->cursor ? state->rows.items[scroll->cursor]->frame->name : text_of(""));
    }
}

static const struct view_frame *selected(const struct explorer *explorer)
{
    const struct function_state *state = &explorer->functions;
    return state->scroll.cursor < state->rows.count ? state->rows.items[state->scroll.cursor]->frame : NULL;
}

const struct screen function_screen = {
    '3', "Functions", "Enter callers\ta source\ts sort\t", prepare, draw, press, selected,
};
