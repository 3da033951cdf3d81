#include "../unit.h"

#include <inttypes.h>
#include <sys/prctl.h>

#include "base/buffer.h"
#include "process/process_table.h"

#define NO_SUCH_PID 0x3ffffff0U

static struct error *print_mapping(void *text, const struct mapping_report *mapping)
{
    buffer_printf(text, "%" PRIx64 "-%" PRIx64 "+%" PRIx64 " %" PRIu64 " <%s>\n", mapping->start, mapping->end,
                  mapping->file_offset, mapping->identity.inode, mapping->path);
    return NULL;
}

TEST(maps_give_their_executable_lines)
{
    char maps[] = "1000-2000 r--p 00000000 fe:01 7     /bin/x\n"
                  "2000-4000 r-xp 00001000 fe:01 7     /with space/x (deleted)\n"
                  "5000-6000 rwxp 00000000 00:00 0 \n"
                  "7000-\n7000-8000 r\n7000-8000 r-xp 0\n\n"
                  "ffffffffff600000-ffffffffff601000 --xp 00000000 00:00 0   [vsyscall]";
    CLEANUP(buffer_deinit) struct buffer text = {0};
    assert_ok(proc_parse_maps(maps, 0, print_mapping, &text));
    assert_string_equal(buffer_string(&text), "2000-4000+1000 7 </with space/x (deleted)>\n5000-6000+0 0 <>\n");
}

TEST(this_process_can_be_read)
{
    uint32_t pid = (uint32_t)getpid();
    prctl(PR_SET_NAME, "odd) \n name");
    char name[TASK_NAME_BYTES];
    assert_true(proc_read_name(pid, pid, name));
    assert_string_equal(name, "odd) \n name");
    assert_int_equal(proc_process_of(pid), pid);

    CLEANUP(id_list_deinit) struct id_list threads = {0};
    assert_ok(proc_list_threads(pid, &threads));
    assert_int_equal(threads.ids.count, 1);
    CLEANUP(buffer_deinit) struct buffer text = {0};
    assert_ok(proc_read_maps(pid, print_mapping, &text));
    assert_non_null(strstr(buffer_string(&text), "/process_proc>"));
}

TEST(a_process_that_has_gone_has_nothing)
{
    char name[TASK_NAME_BYTES];
    assert_false(proc_read_name(NO_SUCH_PID, NO_SUCH_PID, name));
    assert_int_equal(proc_process_of(NO_SUCH_PID), 0);
    CLEANUP(buffer_deinit) struct buffer text = {0};
    assert_ok(proc_read_maps(NO_SUCH_PID, print_mapping, &text));
    assert_int_equal(text.length, 0);
}

TEST(a_process_is_forgotten_only_when_its_last_thread_has_gone)
{
    CLEANUP(process_table_deinit) struct process_table table = {0};
    uint32_t pid = (uint32_t)getpid();
    struct process *alive;
    assert_ok(process_table_get(&table, pid, &alive));
    assert_ok(process_table_fork(&table, alive, pid, NO_SUCH_PID, NO_SUCH_PID));
    process_table_exit(&table, alive, pid, 100);
    process_table_exit(&table, process_table_find(&table, NO_SUCH_PID), NO_SUCH_PID, 100);

    process_table_sweep(&table, 100);
    assert_int_equal(table.processes.count, 2);
    process_table_sweep(&table, 101);
    assert_int_equal(table.threads.count, 0);
    assert_null(process_table_find(&table, NO_SUCH_PID));
    assert_ptr_equal(process_table_find(&table, pid), alive);
}

TEST(a_process_whose_last_exit_is_still_unread_lasts_one_more_sweep)
{
    CLEANUP(process_table_deinit) struct process_table table = {0};
    struct process *gone;
    assert_ok(process_table_get(&table, NO_SUCH_PID, &gone));
    process_table_exit(&table, gone, NO_SUCH_PID + 1, 100);
    gone->thread_count = 1;

    process_table_sweep(&table, 200);
    assert_ptr_equal(process_table_find(&table, NO_SUCH_PID), gone);
    process_table_sweep(&table, 300);
    assert_null(process_table_find(&table, NO_SUCH_PID));
}

RUN_TESTS(cmocka_unit_test(maps_give_their_executable_lines), cmocka_unit_test(this_process_can_be_read),
          cmocka_unit_test(a_process_that_has_gone_has_nothing),
          cmocka_unit_test(a_process_is_forgotten_only_when_its_last_thread_has_gone),
          cmocka_unit_test(a_process_whose_last_exit_is_still_unread_lasts_one_more_sweep))
