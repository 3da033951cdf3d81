/* The call tree, and the callers and callees of one function. */
#include "tui/screen.h"

static void draw_details(const struct tree_pane *pane, struct canvas *canvas, int y)
{
    const struct call_node *node = &pane->tree.nodes.items[pane->selected];
    draw_frame_details(canvas, y, pane->tree.view, tree_pane_frame(pane), node->total,
                       pane->is_upside_down ? NULL : &node->self);
}

static struct error *prepare_tree(struct explorer *explorer, const struct canvas *canvas)
{
    (void)canvas;
    TRY(explorer_need_tree(explorer));
    return tree_pane_list(&explorer->main);
}

static void draw_whole_tree(struct explorer *explorer, struct canvas *canvas, struct area area)
{
    area.height--;
    tree_pane_draw(&explorer->main, canvas, area, explorer->bottom_up ? "functions, then their callers" : "calls",
                   &explorer->search, true);
    draw_details(&explorer->main, canvas, area.top + area.height);
}

static void press_in_tree(struct explorer *explorer, struct key key)
{
    tree_pane_press(&explorer->main, key, &explorer->search);
}

static const struct view_frame *selected_in_tree(const struct explorer *explorer)
{
    return tree_pane_frame(&explorer->main);
}

const struct screen tree_screen = {
    '2', "Tree", "Enter fold\tb bottom-up\tc callers\t", prepare_tree, draw_whole_tree, press_in_tree, selected_in_tree,
};

static struct error *prepare_side(struct explorer *explorer, struct tree_pane *pane, bool callers)
{
    if (!pane->tree.nodes.count) {
        const struct view_frame *function;
        TRY(explorer_need_function(explorer, &function));
        TRY(call_tree_init_neighbours(&pane->tree, explorer->view, function, callers));
        pane->is_upside_down = callers;
        pane->is_brief = true;
        tree_pane_restore(pane);
    }
    return tree_pane_list(pane);
}

static struct error *prepare_callers(struct explorer *explorer, const struct canvas *canvas)
{
    (void)canvas;
    TRY(prepare_side(explorer, &explorer->callers.callers, true));
    return prepare_side(explorer, &explorer->callers.callees, false);
}

static struct tree_pane *focused_side(struct callers_state *state)
{
    return state->in_callees ? &state->callees : &state->callers;
}

/* Each side has half of the room, and whatever the other does not need. */
static void draw_callers(struct explorer *explorer, struct canvas *canvas, struct area area)
{
    struct callers_state *state = &explorer->callers;
    size_t room = (size_t)area.height - 1, below = MIN(state->callees.rows.count + 1, room / 2);
    int upper = (int)MIN(state->callers.rows.count + 2, room - below);
    tree_pane_draw(&state->callers, canvas, (struct area){area.top, upper - (upper > 2)}, "called from",
                   &explorer->search, !state->in_callees);
    tree_pane_draw(&state->callees, canvas, (struct area){area.top + upper, (int)room - upper}, "calls",
                   &explorer->search, state->in_callees);
    draw_details(focused_side(state), canvas, area.top + (int)room);
}

static void centre_on(struct explorer *explorer, struct text name)
{
    buffer_assign(&explorer->function, name);
    tree_pane_deinit(&explorer->callers.callers);
    tree_pane_deinit(&explorer->callers.callees);
    explorer->text.places[SCREEN_SOURCE] = (struct text_place){0};
}

static void go_back(struct explorer *explorer)
{
    struct buffer *earlier = &explorer->callers.earlier;
    if (!earlier->length)
        return;
    const char *end = memrchr(earlier->bytes, '\0', earlier->length - 1), *name = end ? end + 1 : earlier->bytes;
    centre_on(explorer, text_of(name));
    earlier->length = (size_t)(name - earlier->bytes);
}

static void press_in_callers(struct explorer *explorer, struct key key)
{
    struct callers_state *state = &explorer->callers;
    if (key.code == KEY_CLICK || key.code == KEY_WHEEL_UP || key.code == KEY_WHEEL_DOWN) {
        bool was_in_callees = state->in_callees;
        state->in_callees = key.y >= state->callees.scroll.area.top - 1;
        struct scroll *scroll = &focused_side(state)->scroll;
        if (state->in_callees != was_in_callees && scroll_is_chosen(scroll, key))
            return;
    }
    struct tree_pane *pane = focused_side(state);
    const struct view_frame *frame = tree_pane_frame(pane);
    bool leaves = state->in_callees ? key.code == KEY_UP && !pane->scroll.cursor
                                    : key.code == KEY_DOWN && pane->scroll.cursor + 1 >= pane->rows.count;
    if (leaves || key.code == 's') {
        state->in_callees = !state->in_callees;
    } else if (key.code == KEY_BACKSPACE) {
        go_back(explorer);
    } else if (scroll_is_chosen(&pane->scroll, key) && pane->selected > 1 && frame_is_function(frame)) {
        buffer_append(&state->earlier, buffer_string(&explorer->function), explorer->function.length + 1);
        centre_on(explorer, frame->name);
    } else {
        tree_pane_press(pane, key, &explorer->search);
    }
}

static const struct view_frame *selected_in_callers(const struct explorer *explorer)
{
    const struct callers_state *state = &explorer->callers;
    return tree_pane_frame(state->in_callees ? &state->callees : &state->callers);
}

const struct screen callers_screen = {
    '4',
    "Callers",
    "Enter go to\tBksp back\ts other side\t",
    prepare_callers,
    draw_callers,
    press_in_callers,
    selected_in_callers,
};
