#include "../memory_file.h"
#include "format/format.h"
#include "render/flame.h"
#include "render/flame_layout.h"
#include "render/flame_words.h"

struct graph {
    struct profile *profile;
    struct view *view;
    struct flame_tree tree;
    struct flame_layout layout;
    struct buffer svg;
};

static void graph_init(struct graph *graph, const char *folded, size_t max_nodes)
{
    CLEANUP(memory_file_deinit) struct memory_file file = memory_file_of(text_of(folded));
    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    assert_ok(format_read(file.path, NULL, &warnings, &graph->profile));
    assert_ok(view_create(graph->profile, &(struct selection){0}, &graph->view));
    assert_ok(flame_tree_init(&graph->tree, graph->view, max_nodes));
    assert_ok(flame_layout_init(&graph->layout, &graph->tree, 1000));
}

static void graph_deinit(struct graph *graph)
{
    buffer_deinit(&graph->svg);
    flame_layout_deinit(&graph->layout);
    flame_tree_deinit(&graph->tree);
    view_destroy(graph->view);
    profile_destroy(graph->profile);
}

/* Boxes read "name@x+width", with a count in place of the name for narrow ones. */
static void assert_boxes(const char *folded, size_t max_nodes, const char *expected)
{
    CLEANUP(graph_deinit) struct graph graph = {0};
    graph_init(&graph, folded, max_nodes);
    VECTOR_EACH(box, &graph.layout.boxes) {
        if (box->type == BOX_NARROW)
            buffer_printf(&graph.svg, "%u", box->node_count);
        else
            buffer_printf(&graph.svg, "%s", flame_tree_frame(&graph.tree, box->node)->name.bytes);
        buffer_printf(&graph.svg, "@%g+%g ", box->x, box->width);
    }
    assert_string_equal(buffer_string(&graph.svg), expected);
}

static bool renders(struct graph *graph, const char *part)
{
    buffer_clear(&graph->svg);
    assert_ok(flame_render(&graph->svg, graph->view, NULL));
    return strstr(buffer_string(&graph->svg), part);
}

#define assert_appends(expected, function, ...)                  \
    do {                                                         \
        CLEANUP(buffer_deinit) struct buffer appended = {0};     \
        function(&appended, __VA_ARGS__);                        \
        assert_string_equal(buffer_string(&appended), expected); \
    } while (0)

TEST(widths_follow_totals_in_order_of_name)
{
    assert_boxes("b 5\na;y 1\na;x 2\na 2\nz 0\n", 100, "all@0+1000 a@0+500 x@0+200 y@200+100 b@500+500 ");
    assert_boxes("a -1\nb 3\n", 100, "all@0+1000 a@0+250 b@250+750 ");
    assert_boxes("a 0\n", 100, "");
}

TEST(narrow_siblings_share_a_box_and_keep_their_room)
{
    assert_boxes("a 1\nb 1\nc;d 1\ne 996\nf 1\ng 1000\n", 100, "all@0+1000 3@0+1.5 e@1.5+498 g@500+500 ");
}

TEST(the_widest_nodes_are_kept_and_the_rest_is_not_taken_for_self)
{
    const char *folded = "a;b;c 1\na;d 1\na;e 6\na 1\n[truncated];f 1\n";
    assert_boxes(folded, 3, "all@0+1000 [omitted]@0+100 a@100+900 [omitted]@100+200 e@300+600 ");

    CLEANUP(graph_deinit) struct graph graph = {0};
    graph_init(&graph, folded, 3);
    assert_float_equal(graph.tree.omitted_share, 0.3, 1e-6);
    assert_float_equal(graph.tree.truncated_share, 0.1, 1e-6);
}

TEST(a_very_deep_stack_ends_in_a_row_that_says_so)
{
    CLEANUP(buffer_deinit) struct buffer folded = {0};
    for (int i = 1; i < 30000; i++)
        buffer_printf(&folded, "f;");
    buffer_printf(&folded, "leaf 1\n");
    CLEANUP(graph_deinit) struct graph graph = {0};
    graph_init(&graph, buffer_string(&folded), FLAME_MAX_NODES);
    assert_int_equal(graph.layout.rows, FLAME_MAX_ROWS);
    assert_true(renders(&graph, ">29,746 more rows<"));
    assert_in_range(graph.svg.length, 0, MIB);
}

TEST(frames_have_kinds_and_qualifiers)
{
    CLEANUP(graph_deinit) struct graph graph = {0};
    graph_init(&graph, "[truncated];[a.so+0x10];a::b<c::d>::e(f::g);java.lang.Thread.run;read_[k] 1\n", 100);
    static const enum flame_kind kinds[] = {FLAME_ROOT, FLAME_TRUNCATED, FLAME_UNNAMED,
                                            FLAME_USER, FLAME_USER,      FLAME_KERNEL};
    for (uint32_t node = 0; node < ARRAY_SIZE(kinds); node++)
        assert_int_equal(flame_tree_frame(&graph.tree, node)->kind, kinds[node]);
    assert_int_equal(flame_tree_frame(&graph.tree, 3)->qualifier_bytes, strlen("a::b<c::d>::"));
    assert_int_equal(flame_tree_frame(&graph.tree, 4)->qualifier_bytes, strlen("java.lang."));
}

TEST(labels_lose_their_qualifier_first_and_whole_characters_only)
{
    assert_appends("a&lt;b&gt;::run", flame_append_label, text_of("a<b>::run"), 6, 9);
    assert_appends("…&gt;::run", flame_append_label, text_of("a<b>::run"), 6, 7);
    assert_appends("ru…", flame_append_label, text_of("a<b>::run"), 6, 3);
    assert_appends("é日…", flame_append_label, text_of("é日本語"), 0, 5);
    assert_appends("…語/é", flame_append_label, text_of("日本語/é"), 10, 6);
}

TEST(a_part_is_never_rounded_to_nothing_or_the_whole)
{
    assert_appends("&lt;0.01%", flame_append_share, 1e-6);
    assert_appends("&gt;99.99%", flame_append_share, 1 - 1e-6);
    assert_appends("100.00%", flame_append_share, 1);
}

TEST(the_heading_says_how_far_to_trust_the_picture)
{
    CLEANUP(graph_deinit) struct graph graph = {0};
    graph_init(&graph, "a 1\n", 100);
    assert_false(renders(&graph, "no truncated stacks"));
    assert_false(renders(&graph, "The recording is incomplete"));

    struct profile_info *info = &graph.profile->info;
    *info = (struct profile_info){.collector = COLLECTOR_PERF, .frequency_hz = 9999, .user_only = true};
    info->counters[COUNTER_LOST_SAMPLES] = 1200;
    assert_ok(profile_intern_string(graph.profile, text_of("<app>\033"), &info->target));
    assert_true(renders(&graph, "<title>&lt;app&gt;\\x1b</title>"));
    assert_true(renders(&graph, "1 sample at 9,999 Hz · no truncated stacks"));
    assert_true(renders(&graph, "is incomplete. Lost samples: 1,200. Time in the kernel was not sampled."));
}

RUN_TESTS(cmocka_unit_test(widths_follow_totals_in_order_of_name),
          cmocka_unit_test(narrow_siblings_share_a_box_and_keep_their_room),
          cmocka_unit_test(the_widest_nodes_are_kept_and_the_rest_is_not_taken_for_self),
          cmocka_unit_test(a_very_deep_stack_ends_in_a_row_that_says_so),
          cmocka_unit_test(frames_have_kinds_and_qualifiers),
          cmocka_unit_test(labels_lose_their_qualifier_first_and_whole_characters_only),
          cmocka_unit_test(a_part_is_never_rounded_to_nothing_or_the_whole),
          cmocka_unit_test(the_heading_says_how_far_to_trust_the_picture))
