#include "analysis/source_file.h"
#include "scratch_folder.h"

static struct source_file *read_source(const char *path, const char *mapping)
{
    struct source_file *file;
    uint64_t total_bytes = 0;
    assert_ok(source_file_create(path, &(struct source_search){&mapping, mapping != NULL}, &total_bytes, &file));
    return file;
}

/* Root is not shown a private file. */
static const char *write_public(struct scratch *scratch, struct text contents)
{
    assert_int_equal(chmod(scratch_write(scratch, "a.c", contents), 0644), 0);
    return scratch->path;
}

TEST(line_ends_and_a_byte_order_mark)
{
    CLEANUP(scratch_deinit) struct scratch scratch;
    scratch_init(&scratch);
    const char *path = write_public(&scratch, text_of("\xef\xbb\xbfone\r\n\r\nthree\rfour\nfive"));
    CLEANUP(source_file_destroy_pointer) struct source_file *file = read_source(path, NULL);
    static const char *const lines[] = {"one", "", "three", "four", "five"};
    struct text line;
    for (uint32_t i = 0; i < ARRAY_SIZE(lines); i++)
        assert_true(source_file_line(file, i + 1, &line) && text_equal(line, text_of(lines[i])));
    assert_false(source_file_line(file, 0, &line) || source_file_line(file, 6, &line));
    source_file_expect(file, 5, UINT64_MAX);
    assert_false(file->is_short || file->is_newer);
    source_file_expect(file, 6, 1);
    assert_true(file->is_short && file->is_newer);
}

TEST(mappings_replace_whole_parts)
{
    static const struct {
        const char *path, *old;
        bool found;
    } cases[] = {{"/build/lib/a.c", "/build", true},
                 {"/build/lib/a.c", "/build/", true},
                 {"/lib/a.c", "/", true},
                 {"./lib/a.c", ".", true},
                 {"lib/a.c", "./", true},
                 {"./top/lib/a.c", "top", true},
                 {"/buildlib/a.c", "/build", false},
                 {"/lib/a.c", ".", false}};
    CLEANUP(scratch_deinit) struct scratch scratch;
    scratch_init(&scratch);
    scratch_write(&scratch, "lib/a.c", text_of("x\n"));
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        char mapping[100];
        snprintf(mapping, sizeof(mapping), "%s=%s/", cases[i].old, scratch.root);
        CLEANUP(source_file_destroy_pointer) struct source_file *file = read_source(cases[i].path, mapping);
        assert_int_equal(file->line_starts.count, cases[i].found);
    }
}

static void expect_problem(const char *path, const char *problem)
{
    CLEANUP(source_file_destroy_pointer) struct source_file *file = read_source(path, NULL);
    assert_non_null(strstr(buffer_string(&file->problem), problem));
    assert_false(source_file_line(file, 1, &(struct text){0}));
}

TEST(what_is_no_source_is_refused)
{
    CLEANUP(scratch_deinit) struct scratch scratch;
    scratch_init(&scratch);
    assert_int_equal(mkfifo(scratch_path(&scratch, "fifo"), 0600), 0);
    expect_problem(scratch.path, "not a regular file");
    expect_problem(scratch.root, "not a regular file");
    expect_problem(scratch_write(&scratch, "empty", text_of("")), "empty");
    expect_problem(write_public(&scratch, (struct text){"a\0b", 3}), "not text");
    assert_int_equal(truncate(scratch.path, SOURCE_FILE_LIMIT_BYTES + 1), 0);
    expect_problem(scratch.path, "limit of 32 MiB");
    static char line_ends[SOURCE_FILE_LIMIT_LINES + 1];
    memset(line_ends, '\n', sizeof(line_ends));
    expect_problem(write_public(&scratch, (struct text){line_ends, sizeof(line_ends)}), "1000000 lines");
}

RUN_TESTS(cmocka_unit_test(line_ends_and_a_byte_order_mark), cmocka_unit_test(mappings_replace_whole_parts),
          cmocka_unit_test(what_is_no_source_is_refused))
