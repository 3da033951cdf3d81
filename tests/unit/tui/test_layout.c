#include <math.h>

#include "../random_profile.h"
#include "tui/flame_boxes.h"
#include "tui/scroll.h"

static void assert_key(const char *input, bool is_all, size_t size, uint32_t code)
{
    struct key key;
    assert_int_equal(key_decode(text_of(input), is_all, &key), size);
    assert_int_equal(key.code, code);
}

TEST(keys_are_decoded_whole_or_not_at_all)
{
    assert_key("\033[Aq", false, 3, KEY_UP);
    assert_key("\033OH", false, 3, KEY_HOME);
    assert_key("\033[6;2~", false, 6, KEY_PAGE_DOWN);
    assert_key("\033[99999999999999~q", false, 17, KEY_NONE);
    assert_key("\033[1;\033[A", false, 4, KEY_NONE);
    assert_key("\033", false, 0, KEY_NONE);
    assert_key("\033", true, 1, KEY_ESCAPE);
    assert_key("\033[<0;3", false, 0, KEY_NONE);
    assert_key("\033[<0;3;4m", false, 9, KEY_NONE);
    assert_key("\033[M`!!", false, 6, KEY_WHEEL_UP);
    assert_key("\xc3", false, 0, KEY_NONE);
    assert_key("\xc3", true, 1, KEY_NONE);
    assert_key("é", false, 2, 0xe9);

    struct key click;
    key_decode(text_of("\033[<0;300;4M"), false, &click);
    assert_true(click.code == KEY_CLICK && click.x == 299 && click.y == 3);
}

static void assert_change(const char *before, const char *after, int x, const char *expected)
{
    CLEANUP(canvas_deinit) struct canvas shown = {PALETTE_8, true};
    CLEANUP(canvas_deinit) struct canvas canvas = {PALETTE_8, true};
    CLEANUP(buffer_deinit) struct buffer output = {0};
    assert_ok(canvas_reset(&shown, 12, 2));
    assert_ok(canvas_reset(&canvas, 12, 2));
    canvas_put(&shown, 0, 1, STYLE_PLAIN, text_of(before));
    canvas_put(&canvas, 0, 1, STYLE_PLAIN, text_of(before));
    canvas_put(&canvas, x, 1, STYLE_PLAIN, text_of(after));
    canvas_append_changes(&output, &canvas, &shown);
    assert_string_equal(buffer_string(&output), expected);
}

TEST(only_changed_cells_are_sent)
{
    assert_change("same", "same", 0, "");
    assert_change("abcdefghijkl", "XbYdefghijkZ!", 0, "\033[2;1HXbY\033[2;12HZ");
    assert_change("long line", "     ", 4, "\033[2;6H\033[K");
    assert_change("hot", "\033[31mo\033[0m", 1, "\033[2;2H\033[0;31mo\033[m");
    assert_change("", "\a", 0, "\033[2;1H?");
}

TEST(a_wide_character_is_never_left_in_half)
{
    assert_change("日本", "x", 1, "\033[2;1H x");
    assert_change("日本", "x", 0, "\033[2;1Hx ");
    assert_change("abc", "日x", 0, "\033[2;1H  \033[1G日\033[2;3Hx");
    assert_change("abcdefghijkl", "日", 11, "\033[2;12H\033[K");
    assert_change("abc", "日x", -1, "\033[2;1H x");
}

TEST(the_cursor_stays_in_the_list_and_in_sight)
{
    static const uint32_t codes[] = {KEY_UP,  KEY_DOWN,     KEY_PAGE_UP,    KEY_PAGE_DOWN, KEY_HOME,
                                     KEY_END, KEY_WHEEL_UP, KEY_WHEEL_DOWN, KEY_CLICK};
    struct scroll scroll = {0};
    for (uint64_t seed = 1, round = 0; round < 2000; round++) {
        size_t count = 1 + random_below(&seed, 60), height = 1 + random_below(&seed, 20);
        scroll_fit(&scroll, count, (struct area){2, (int)height});
        assert_in_range(scroll.cursor, scroll.top, scroll_end(&scroll) - 1);
        assert_int_equal(scroll_end(&scroll) - scroll.top, MIN(count, height));
        scroll_press(&scroll, (struct key){codes[random_below(&seed, ARRAY_SIZE(codes))], 0, (int)(round % 25)});
        assert_true(scroll.cursor < count);
    }
}

static void check_boxes(const struct flame_boxes *layout, const struct call_tree *tree,
                        const struct flame_measure *measures, uint32_t zoom, int width)
{
    AUTO_FREE struct text_box *of_node = calloc(tree->nodes.count, sizeof(*of_node));
    AUTO_FREE int *row_ends = calloc(layout->rows, sizeof(*row_ends));
    VECTOR_EACH(box, &layout->boxes) {
        const struct call_node *node = &tree->nodes.items[box->node];
        assert_true(box->x >= row_ends[node->depth] && box->end >= box->x && box->end <= width);
        row_ends[node->depth] = box->end;
        of_node[box->node] = *box;
        if (box->node <= zoom) {
            assert_int_equal(box->end - box->x, width);
            continue;
        }
        assert_true(box->x >= of_node[node->parent].x && box->end <= of_node[node->parent].end);
        double exact = measures[box->node].size / measures[zoom].size * width;
        assert_true(box->is_narrow ? exact < 1 || measures[zoom].size == 0
                                   : box->end > box->x && fabs(box->end - box->x - exact) <= 1);
    }
}

TEST(boxes_nest_and_any_node_can_be_brought_into_sight)
{
    uint64_t seed = 2;
    CLEANUP(profile_destroy_pointer) struct profile *profile = empty_profile();
    add_random_samples(profile, &seed, 2000);
    CLEANUP(view_destroy_pointer) struct view *view = NULL;
    CLEANUP(call_tree_deinit) struct call_tree tree = {0};
    assert_ok(view_create(profile, &(struct selection){0}, &view));
    assert_ok(call_tree_init(&tree, view, ORDER_BY_TOTAL));
    AUTO_FREE struct flame_measure *measures = flame_measure_calls(&tree);
    struct flame_boxes layout = {0};
    for (uint32_t round = 0, zoom = 0; round < 300; round++) {
        int width = 20 + (int)random_below(&seed, 200);
        uint32_t node = (uint32_t)random_below(&seed, tree.nodes.count);
        zoom = flame_zoom_to_show(&tree, measures, round % 2 ? zoom : 0, node, width);
        assert_ok(flame_boxes_lay_out(&layout, &tree, measures, zoom, width));
        check_boxes(&layout, &tree, measures, zoom, width);
        size_t found = 0;
        VECTOR_EACH(box, &layout.boxes)
            found += box->node == node && !box->is_narrow;
        assert_int_equal(found, 1);
    }
    vector_deinit(&layout.boxes);
}

RUN_TESTS(cmocka_unit_test(keys_are_decoded_whole_or_not_at_all), cmocka_unit_test(only_changed_cells_are_sent),
          cmocka_unit_test(a_wide_character_is_never_left_in_half),
          cmocka_unit_test(the_cursor_stays_in_the_list_and_in_sight),
          cmocka_unit_test(boxes_nest_and_any_node_can_be_brought_into_sight))
