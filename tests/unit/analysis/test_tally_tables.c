/* Sums of tallies, and their text. */
#include "../unit.h"

#include <errno.h>

#include "render/tallies.h"

enum {
    ERESTARTSYS = 512
};

static void add_calls(struct profile *profile, uint32_t pid, uint32_t tid, const char *name, uint32_t code,
                      uint64_t count, uint64_t each_ns)
{
    struct profile_thread thread = {pid, tid};
    struct profile_tally tally = {{TALLY_SYSCALL, .detail = code}, count, count * each_ns, each_ns};
    assert_ok(profile_intern_string(profile, text_of(pid == 1 ? "one" : "two"), &thread.process_name));
    assert_ok(profile_intern_thread(profile, thread, &tally.key.thread));
    assert_ok(profile_intern_string(profile, text_of(name), &tally.key.name));
    assert_ok(profile_add_tally(profile, tally));
}

static struct profile *create_calls(void)
{
    struct profile *profile;
    assert_ok(profile_create(&profile));
    profile->info = (struct profile_info){COLLECTOR_BPF, .complete = true, .has_syscalls = true, .duration_ns = 9000};
    add_calls(profile, 1, 1, "read", 0, 10, 100);
    add_calls(profile, 1, 1, "read", EBADF, 3, 10);
    add_calls(profile, 1, 1, "read", EAGAIN, 2, 10);
    add_calls(profile, 1, 3, "read", EAGAIN, 2, 10);
    add_calls(profile, 1, 3, "read", ERESTARTSYS, 1, 730);
    add_calls(profile, 2, 2, "read", 0, 2, 100);
    add_calls(profile, 2, 2, "wait4", 0, 1, 5000);
    return profile;
}

static void expect_text(const struct profile *profile, struct tally_query query, size_t limit, const char *expected)
{
    CLEANUP(tally_table_deinit) struct tally_table table = {0};
    CLEANUP(page_deinit) struct page page = {0};
    assert_ok(tally_table_init(&table, profile, &(struct selection){0}, query));
    tallies_draw(&page, &table, limit);
    if (!strstr(buffer_string(&page.text), expected))
        fail_msg("expected\n%s\nin\n%s", expected, buffer_string(&page.text));
}

TEST(failures_are_summed_by_errno_and_interruptions_apart)
{
    CLEANUP(profile_destroy_pointer) struct profile *profile = create_calls();
    expect_text(profile, (struct tally_query){TOPIC_SYSCALLS}, 0,
                "calls  errors    total     mean  longest  system call\n"
                "   20       7  2.00 us   100 ns   730 ns  read                4 EAGAIN, 3 EBADF, 1 interrupted\n"
                "    1          5.00 us  5.00 us  5.00 us  wait4\n");
}

TEST(groups_and_their_rows_are_ordered_and_limited)
{
    CLEANUP(profile_destroy_pointer) struct profile *profile = create_calls();
    expect_text(profile, (struct tally_query){TOPIC_SYSCALLS, SPLIT_BY_PROCESS, .by_time = true}, 1,
                "    3          5.20 us  1.73 us  5.00 us  two (pid 2)\n"
                "    1          5.00 us  5.00 us  5.00 us    wait4\n"
                "                                            and 1 more\n"
                "                                          and 1 more\n");
}

TEST(losses_are_told)
{
    CLEANUP(profile_destroy_pointer) struct profile *profile = create_calls();
    profile->info.counters[COUNTER_LOST_TALLIES] = 1200;
    expect_text(profile, (struct tally_query){TOPIC_FILES}, 0,
                "no reads or writes in 9.00 us\n1,200 events could not be counted");
}

RUN_TESTS(cmocka_unit_test(failures_are_summed_by_errno_and_interruptions_apart),
          cmocka_unit_test(groups_and_their_rows_are_ordered_and_limited), cmocka_unit_test(losses_are_told))
