#include <errno.h>
#include <fcntl.h>

#include "../memory_file.h"

TEST(reads_up_to_the_limit_and_no_more)
{
    CLEANUP(buffer_deinit) struct buffer written = {0}, contents = {0};
    for (int i = 0; i < 20000; i++)
        buffer_printf(&written, "%d,", i);
    CLEANUP(memory_file_deinit) struct memory_file file = memory_file_of(buffer_text(&written));

    buffer_printf(&contents, "stale");
    assert_ok(file_read(file.path, written.length, &contents));
    assert_true(text_equal(buffer_text(&contents), buffer_text(&written)));
    assert_error(file_read(file.path, written.length - 1, &contents), "larger than the limit");
    assert_error(file_read("/dev/zero", MIB, &contents), "/dev/zero: larger than the limit");
}

TEST(errors_name_the_file)
{
    CLEANUP(buffer_deinit) struct buffer contents = {0};
    assert_error(file_read("/proc/self/absent", KIB, &contents), "/proc/self/absent: No such file");
    assert_error(file_read("/proc", KIB, &contents), "/proc: Is a directory");
}

TEST(reads_an_integer_or_falls_back)
{
    CLEANUP(memory_file_deinit) struct memory_file number = memory_file_of(text_of("-1\n"));
    CLEANUP(memory_file_deinit) struct memory_file word = memory_file_of(text_of("max\n"));
    assert_int_equal(file_read_integer(number.path, 7), -1);
    assert_int_equal(file_read_integer(word.path, 7), 7);
    assert_int_equal(file_read_integer("/proc/self/absent", 7), 7);
}

TEST(a_full_disk_is_reported)
{
    AUTO_CLOSE int fd = open("/dev/full", O_WRONLY | O_CLOEXEC);
    assert_int_equal(file_write_all(fd, "x", 1), ENOSPC);
}

RUN_TESTS(cmocka_unit_test(reads_up_to_the_limit_and_no_more), cmocka_unit_test(errors_name_the_file),
          cmocka_unit_test(reads_an_integer_or_falls_back), cmocka_unit_test(a_full_disk_is_reported))
