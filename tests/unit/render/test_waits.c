#include "render/waits.h"
#include "render/wakeups.h"
#include "wait_story.h"

static struct profile *tell_at_random(uint64_t *seed)
{
    static const char *const names[] = {"",
                                        "f",
                                        "\033[2J\n",
                                        "pthread_mutex_lock",
                                        "[truncated]",
                                        "a_name_that_goes_on_for_longer_than_the_narrowest_page_is_wide"};
    struct profile *profile = story_begin();
    for (int i = 0; i < 60; i++) {
        CLEANUP(buffer_deinit) struct buffer stack = {0};
        for (uint64_t depth = random_below(seed, 5); depth > 0; depth--)
            buffer_printf(&stack, "%s;", names[1 + random_below(seed, ARRAY_SIZE(names) - 1)]);
        struct told_wait wait = {1 + (uint32_t)random_below(seed, 6), buffer_string(&stack)};
        wait.cause = i % 2 ? CAUSE_LOCK : random_below(seed, CAUSE_COUNT);
        wait.from = (double)random_below(seed, STORY_MS);
        wait.until = i % 4 == 1 ? STORY_MS : wait.from + (double)random_below(seed, STORY_MS - (uint64_t)wait.from);
        wait.waker = (uint32_t)random_below(seed, 8);
        wait.owner = (uint32_t)random_below(seed, 8);
        wait.flags = (uint32_t)random_below(seed, 128);
        wait.subject = story_mutex(profile, names[random_below(seed, ARRAY_SIZE(names))], (uint32_t)i % 7);
        wait.stands_for = (double)random_below(seed, 3);
        story_wait(profile, wait);
    }
    return profile;
}

static void assert_fits(const struct page *page)
{
    assert_false(page->text.failed);
    assert_null(strchr(page->text.bytes, '\033'));
    for (size_t start = 0, end = 0; end < page->text.length; end++) {
        if (page->text.bytes[end] != '\n')
            continue;
        if (end - start > page->columns)
            fail_msg("wider than %zu columns: %.*s", page->columns, (int)(end - start), &page->text.bytes[start]);
        start = end + 1;
    }
}

TEST(any_waits_fit_the_page_and_names_stay_text)
{
    uint64_t seed = 1;
    for (size_t round = 0; round < 30; round++) {
        CLEANUP(profile_destroy_pointer) struct profile *profile = tell_at_random(&seed);
        CLEANUP(wait_analysis_deinit) struct wait_analysis analysis = {0};
        CLEANUP(wakeup_table_deinit) struct wakeup_table wakeups = {0};
        CLEANUP(page_deinit) struct page page = {.columns = 60 + 2 * round};
        assert_ok(wait_analysis_init(&analysis, profile, &(struct selection){0}, NULL));
        assert_ok(wakeup_table_init(&wakeups, &analysis.timeline, round % 2));
        const struct waits_options options[] = {{"file"}, {"file", SIZE_MAX}, {"file", .locks = "."}};
        for (size_t i = 0; i < ARRAY_SIZE(options); i++)
            waits_draw(&page, &analysis, &options[i]);
        wakeups_draw(&page, &(struct wakeups_report){&analysis.timeline, &wakeups});
        assert_fits(&page);
        assert_ok(waits_write_json(&page.text, &analysis, options));
        assert_null(strchr(page.text.bytes, '\033'));
    }
}

RUN_TESTS(cmocka_unit_test(any_waits_fit_the_page_and_names_stay_text))
