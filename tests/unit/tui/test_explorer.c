#include "../random_profile.h"
#include "../wait_story.h"
#include "base/utf8.h"
#include "tui/explorer.h"

struct session {
    struct explorer *explorer;
    struct canvas canvas;
    struct buffer screen;
};

static void session_deinit(struct session *session)
{
    explorer_destroy(session->explorer);
    canvas_deinit(&session->canvas);
    buffer_deinit(&session->screen);
}

static struct session session_of(const struct live_display *live)
{
    static const struct debug_search search;
    struct session session = {.canvas = {PALETTE_256, true}};
    assert_ok(explorer_create(&(struct explorer_settings){"test", .annotation = {.search = &search}, .live = live},
                              &session.explorer));
    return session;
}

static const char *draw(struct session *session, int width, int height)
{
    assert_ok(canvas_reset(&session->canvas, width, height));
    explorer_draw(session->explorer, &session->canvas);
    buffer_clear(&session->screen);
    VECTOR_EACH(cell, &session->canvas.cells) {
        char bytes[UTF8_MAX_BYTES];
        assert_true(cell->code_point >= ' ' || !cell->code_point);
        buffer_append(&session->screen, bytes, cell->code_point ? utf8_encode(cell->code_point, bytes) : 0);
    }
    return buffer_string(&session->screen);
}

static void press(struct session *session, uint32_t code)
{
    draw(session, 80, 24);
    explorer_press(session->explorer, (struct key){code});
}

TEST(the_zoom_follows_its_function_into_the_next_profile)
{
    CLEANUP(profile_destroy_pointer) struct profile *first = story_begin();
    CLEANUP(profile_destroy_pointer) struct profile *second = story_begin();
    story_run(first, 1, "main;small;leaf", 0, 10);
    story_run(first, 1, "main;large", 10, 100);
    story_run(second, 1, "main;small;leaf", 0, 75);
    story_run(second, 1, "main;other", 75, 100);
    CLEANUP(session_deinit) struct session session = session_of(NULL);
    explorer_show(session.explorer, first);
    static const uint32_t keys[] = {KEY_DOWN, KEY_DOWN, KEY_DOWN, KEY_RIGHT, KEY_ENTER};
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
        press(&session, keys[i]);
    assert_non_null(strstr(draw(&session, 80, 24), "▸small 10.0%"));

    explorer_show(session.explorer, second);
    press(&session, 't');
    assert_non_null(strstr(draw(&session, 80, 24), "▸small 75.0%"));
    assert_null(strstr(draw(&session, 80, 24), "other"));
}

/* The sanitizers are the judges. */
TEST(any_keys_at_any_size_are_safe_while_the_profile_changes)
{
    static const char letters[] = "1234567890123412o?cabmuitdsnN/\t\r\r\r\x1b\x7f";
    uint64_t seed = 3;
    struct live_display live = {.has_output = true};
    buffer_printf(&live.output, "a\tb\r\n\033[2J\rc\n\xff");
    CLEANUP(session_deinit) struct session session = session_of(&live);
    CLEANUP(profile_destroy_pointer) struct profile *profile = NULL;
    for (int round = 0; round < 8000; round++) {
        if (round % 150 == 149) {
            struct profile *next = empty_profile();
            add_random_samples(next, &seed, random_below(&seed, 3) * 60);
            add_random_waits(next, &seed, random_below(&seed, 2) * 20);
            explorer_show(session.explorer, next);
            profile_destroy_pointer(&profile);
            profile = next;
        }
        draw(&session, 1 + (int)random_below(&seed, 130), 1 + (int)random_below(&seed, 30));
        uint32_t code = random_below(&seed, 2) ? (uint32_t)letters[random_below(&seed, strlen(letters))]
                                               : KEY_UP + (uint32_t)random_below(&seed, KEY_WHEEL_DOWN - KEY_UP + 1);
        explorer_press(session.explorer,
                       (struct key){code, (int)random_below(&seed, 100) - 1, (int)random_below(&seed, 20) - 1});
    }
    explorer_show(session.explorer, NULL);
    buffer_deinit(&live.output);
}

RUN_TESTS(cmocka_unit_test(the_zoom_follows_its_function_into_the_next_profile),
          cmocka_unit_test(any_keys_at_any_size_are_safe_while_the_profile_changes))
