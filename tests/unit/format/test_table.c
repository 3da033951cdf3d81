/* The table of formats: against itself, and against the table in DOCS_FOLDER/formats.md. */
#include "../memory_file.h"
#include "base/input.h"
#include "format/format.h"

#define HEADING "| Format | What it is | Read | Written as | Keeps | Loses |"

static void write_row(struct buffer *table, const struct format *format)
{
    buffer_printf(table, "| `%s` | %s | %s | ", format->name, format->summary, format->read ? "yes" : "no");
    for (size_t i = 0; format->write && format->extensions[i]; i++)
        buffer_printf(table, "%s`%s`", i ? ", " : "", format->extensions[i]);
    buffer_printf(table, "%s | %s | %s |\n", format->write ? "" : "no", format->keeps, format->loses);
}

/* Takes "| [`name`](page) | ..." for "| `name` | ...", if there is such a page. */
static void read_row(struct buffer *table, struct text line)
{
    AUTO_FREE char *row = strndup(line.bytes, line.length);
    char name[64], page[64], path[4 * KIB];
    int length = 0;
    if (sscanf(row, "| [%63[^]]](%63[^)#]%*[^ ]%n", name, page, &length) != 2 || !length)
        fail_msg("this row does not begin with a link: %s", row);
    snprintf(path, sizeof(path), DOCS_FOLDER "/%s", page);
    if (access(path, R_OK) != 0 || strcmp(page, "formats.md") == 0)
        fail_msg("%s has no page of its own at %s", name, path);
    buffer_printf(table, "| %s%s\n", name, row + length);
}

TEST(the_docs_have_the_same_table)
{
    CLEANUP(buffer_deinit) struct buffer expected = {0};
    for (const struct format *const *format = formats; *format; format++)
        write_row(&expected, *format);

    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    CLEANUP(input_destroy_pointer) struct input *input = NULL;
    CLEANUP(buffer_deinit) struct buffer found = {0};
    assert_ok(input_create(DOCS_FOLDER "/formats.md", &warnings, &input));
    struct text line;
    while (input_next_line(input, &line) && !text_equal(line, text_of(HEADING)))
        continue;
    assert_true(input_next_line(input, &line));
    while (input_next_line(input, &line) && line.length)
        read_row(&found, line);
    if (!text_equal(buffer_text(&found), buffer_text(&expected))) {
        fputs(buffer_string(&expected), stderr);
        fail_msg("but for their links, the rows in docs/formats.md must be those above");
    }
}

TEST(every_name_and_extension_leads_to_its_own_format)
{
    for (const struct format *const *each = formats; *each; each++) {
        const struct format *format = *each, *named = NULL;
        assert_true(format->keeps && format->loses && !format->detect == !format->read);
        assert_null(format->extensions[ARRAY_SIZE(format->extensions) - 1]);
        if (!format->write)
            continue;
        assert_ok(format_writer_named(format->name, &named));
        assert_ptr_equal(named, format);
        assert_non_null(format->extensions[0]);
        for (const char *const *extension = format->extensions; *extension; extension++)
            assert_ptr_equal(format_writer_for_path(*extension), format);
    }
}

RUN_TESTS(cmocka_unit_test(the_docs_have_the_same_table),
          cmocka_unit_test(every_name_and_extension_leads_to_its_own_format))
