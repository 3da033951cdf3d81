#include "cli/help.h"

#include "cli/output.h"
#include "format/format.h"
#include "render/page.h"

enum {
    HELP_COLUMNS = 100,
    SUMMARY_COLUMN = 12,
    OPTION_HELP_COLUMN = 26,
};

static void begin_help(struct page *page)
{
    page_init(page, STDOUT_FILENO);
    page->columns = MIN(page_width(page), HELP_COLUMNS);
}

static int print_page(const struct page *page)
{
    CLEANUP(output_deinit) struct output output = {0};
    struct error *error = output_open(&output, NULL, false);
    return output_status(error ? error : output_deliver(&output, &page->text));
}

static void draw_heading(struct page *page, const char *title)
{
    page_end_line(page);
    page_printf(page, STYLE_STRONG, "%s%s", title, text_ends_with(text_of(title), ":") ? "" : ":");
    page_end_line(page);
}

/* Every line is indented alike, whether or not it came so. */
static void draw_examples(struct page *page, const char *lines)
{
    draw_heading(page, "Examples");
    size_t indent = strspn(lines, " ");
    while (*lines) {
        lines += MIN(indent, strspn(lines, " "));
        size_t length = strcspn(lines, "\n");
        page_printf(page, STYLE_PLAIN, "  %.*s", (int)length, lines);
        page_end_line(page);
        lines += length + (lines[length] != 0);
    }
}

static void draw_explained(struct page *page, size_t column, const char *explanation)
{
    if (page->column + 2 > column)
        page_end_line(page);
    page_pad(page, column);
    page_wrap(page, STYLE_PLAIN, column, "%s", explanation);
    page_end_line(page);
}

static void draw_option(struct page *page, const struct command_option *option)
{
    if (option->letter)
        page_printf(page, STYLE_PLAIN, "  -%c%s", option->letter, *option->name ? ", " : "");
    if (*option->name) {
        page_pad(page, strlen("  -x, "));
        page_printf(page, STYLE_PLAIN, "--%s", option->name);
    }
    if (option->argument)
        page_printf(page, STYLE_PLAIN, " %s", option->argument);
    draw_explained(page, OPTION_HELP_COLUMN, option->help);
}

int help_print_command(const struct command *command)
{
    CLEANUP(page_deinit) struct page page;
    begin_help(&page);
    page_printf(&page, STYLE_STRONG, "Usage: ");
    page_wrap(&page, STYLE_PLAIN, page.column, "dwell %s %s", command->name, command->usage);
    page_end_line(&page);
    page_wrap(&page, STYLE_PLAIN, 0, "%s", command->summary);
    page_end_line(&page);
    for (const struct option_group *group = command->groups; group && group->title; group++) {
        draw_heading(&page, group->title);
        for (const struct command_option *option = group->options; option->name; option++) {
            if (option->help)
                draw_option(&page, option);
        }
    }
    if (command->explain)
        command->explain(&page);
    draw_examples(&page, command->examples);
    return print_page(&page);
}

static void draw_format_names(struct page *page, const char *title, bool writers)
{
    CLEANUP(buffer_deinit) struct buffer names = {0};
    format_list_names(&names, writers);
    page_printf(page, STYLE_PLAIN, "  %s:", title);
    draw_explained(page, SUMMARY_COLUMN, buffer_string(&names));
}

int help_print_overview(const struct command *const *commands)
{
    CLEANUP(page_deinit) struct page page;
    begin_help(&page);
    page_printf(&page, STYLE_STRONG, "Usage: ");
    page_printf(&page, STYLE_PLAIN, "dwell COMMAND [OPTIONS]");
    page_end_line(&page);
    page_wrap(&page, STYLE_PLAIN, 0, HELP_SUMMARY ".");
    page_end_line(&page);
    draw_heading(&page, "Commands");
    for (const struct command *const *command = commands; *command; command++) {
        page_printf(&page, STYLE_PLAIN, "  %s", (*command)->name);
        draw_explained(&page, SUMMARY_COLUMN, (*command)->summary);
    }
    draw_heading(&page, "Formats");
    draw_format_names(&page, "read", false);
    draw_format_names(&page, "written", true);
    draw_examples(&page, HELP_EXAMPLES);
    page_end_line(&page);
    page_wrap(&page, STYLE_PLAIN, 0,
              "'dwell help COMMAND' gives a command's options, and 'dwell --version' the release.");
    page_end_line(&page);
    return print_page(&page);
}
