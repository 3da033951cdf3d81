#include "../unit.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "process/mapped_file.h"

/* A file that a process which has since gone had mapped. */
struct fixture {
    char path[32];
    int fd;
    struct mapping_report mapping;
    struct mapped_file_clues clues;
};

static void note_identity(struct fixture *fixture)
{
    struct stat status;
    assert_int_equal(stat(fixture->path, &status), 0);
    fixture->mapping.identity = (struct file_identity){status.st_dev, status.st_ino};
}

static void fixture_init(struct fixture *fixture)
{
    *fixture = (struct fixture){.path = "/tmp/dwell-test-XXXXXX"};
    fixture->fd = mkstemp(fixture->path);
    fixture->mapping.path = fixture->path;
    fixture->clues = (struct mapped_file_clues){.mapping = &fixture->mapping, .pid = 0x3ffffff0};
    note_identity(fixture);
}

static void fixture_deinit(struct fixture *fixture)
{
    close(fixture->fd);
    unlink(fixture->path);
}

static bool opens(const struct fixture *fixture)
{
    AUTO_CLOSE int fd = mapped_file_open(&fixture->clues);
    return fd >= 0;
}

TEST(another_file_at_the_same_path_is_refused)
{
    CLEANUP(fixture_deinit) struct fixture fixture;
    fixture_init(&fixture);
    assert_true(opens(&fixture));
    unlink(fixture.path);
    AUTO_CLOSE int other = creat(fixture.path, 0600);
    assert_true(other >= 0);
    assert_false(opens(&fixture));
}

TEST(a_file_written_since_it_was_mapped_is_refused)
{
    CLEANUP(fixture_deinit) struct fixture fixture;
    fixture_init(&fixture);
    fixture.clues.mapped_unix_ns = clock_now_ns(CLOCK_REALTIME);
    assert_true(opens(&fixture));
    fixture.clues.mapped_unix_ns -= 60 * SECOND_NS;
    assert_false(opens(&fixture));
}

TEST(a_fifo_is_refused_even_with_the_right_identity)
{
    CLEANUP(fixture_deinit) struct fixture fixture;
    fixture_init(&fixture);
    unlink(fixture.path);
    assert_int_equal(mkfifo(fixture.path, 0600), 0);
    note_identity(&fixture);
    assert_false(opens(&fixture));
}

RUN_TESTS(cmocka_unit_test(another_file_at_the_same_path_is_refused),
          cmocka_unit_test(a_file_written_since_it_was_mapped_is_refused),
          cmocka_unit_test(a_fifo_is_refused_even_with_the_right_identity))
