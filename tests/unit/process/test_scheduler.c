#include "../scratch_folder.h"
#include "base/clock.h"
#include "process/scheduler.h"

TEST(the_name_comes_from_sched_ext_only_while_that_is_enabled)
{
    CLEANUP(scratch_deinit) struct scratch scratch;
    scratch_init(&scratch);
    assert_string_equal(scheduler_find(scratch.root).text, "default");
    scratch_write(&scratch, "state", text_of("enabled\n"));
    assert_string_equal(scheduler_find(scratch.root).text, "sched_ext");
    scratch_write(&scratch, "root/ops", text_of("lavd\n"));
    assert_string_equal(scheduler_find(scratch.root).text, "scx_lavd");
    scratch_write(&scratch, "state", text_of("disabled\n"));
    assert_string_equal(scheduler_find(scratch.root).text, "default");
}

TEST(changes_are_listed_up_to_a_limit)
{
    const struct scheduler_name names[] = {{"default"}, {"scx_lavd"}};
    struct scheduler_history history = {0};
    scheduler_history_note(&history, names[0], 0);
    scheduler_history_note(&history, names[0], SECOND_NS);
    scheduler_history_note(&history, names[1], 2500 * MILLISECOND_NS);
    assert_string_equal(buffer_string(&history.words), "default, then scx_lavd from 2.5 s");
    for (size_t i = 0; i < 1000; i++)
        scheduler_history_note(&history, names[i % 2], 3 * SECOND_NS);
    assert_true(text_ends_with(buffer_text(&history.words), "from 3.0 s, and more changes"));
    assert_in_range(history.words.length, 100, 300);
    buffer_deinit(&history.words);
}

RUN_TESTS(cmocka_unit_test(the_name_comes_from_sched_ext_only_while_that_is_enabled),
          cmocka_unit_test(changes_are_listed_up_to_a_limit))
