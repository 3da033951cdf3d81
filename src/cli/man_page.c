#include "cli/man_page.h"

#include <ctype.h>

#include "base/cleanup.h"
#include "cli/help.h"
#include "cli/man_notes.h"
#include "cli/version.h"
#include "format/format.h"

enum {
    SOURCE_COLUMNS = 72 /* mandoc's linter wants lines of at most 80 */
};

/* Escaped, these reach the reader as ASCII, and so can be searched for and pasted into a shell. */
static void add_text(struct buffer *page, struct text text)
{
    static const char *const escapes[256] = {['-'] = "\\-",   ['\\'] = "\\e",  ['\''] = "\\(aq", ['`'] = "\\(ga",
                                             ['"'] = "\\(dq", ['~'] = "\\(ti", ['^'] = "\\(ha"};
    for (size_t i = 0; i < text.length; i++) {
        const char *escape = escapes[(uint8_t)text.bytes[i]];
        if (text.bytes[i] == '.' && text_ends_with(buffer_text(page), "\n"))
            buffer_printf(page, "\\&");
        buffer_append(page, escape ? escape : &text.bytes[i], escape ? strlen(escape) : 1);
    }
}

static void add_line(struct buffer *page, const char *before, const char *text, const char *after)
{
    buffer_printf(page, "%s", before);
    add_text(page, text_of(text));
    buffer_printf(page, "%s\n", after);
}

static void add_prose(struct buffer *page, const char *prose)
{
    size_t line_start = page->length;
    for (bool is_first = true; *prose; prose += strspn(prose, " "), is_first = false) {
        struct text word = {prose, strcspn(prose, " ")};
        if (!is_first) {
            bool is_full = page->length - line_start + word.length > SOURCE_COLUMNS;
            buffer_printf(page, is_full ? "\n" : " ");
            line_start = is_full ? page->length : line_start;
        }
        add_text(page, word);
        prose += word.length;
    }
    buffer_printf(page, "\n");
}

static void add_head(struct buffer *page, const char *name, const char *summary)
{
    buffer_printf(page, ".TH ");
    for (const char *letter = name; *letter; letter++)
        buffer_printf(page, "%c", toupper((unsigned char)*letter));
    buffer_printf(page, " 1 \"%s\" \"dwell " DWELL_VERSION "\" \"dwell manual\"\n.nh\n.ad l\n.SH NAME\n", version_date);
    buffer_printf(page, "%s \\-\n%c", name, tolower((unsigned char)*summary));
    add_prose(page, summary + 1);
    buffer_printf(page, ".SH SYNOPSIS\n");
}

static bool note_is_for(const struct man_note *note, const char *name)
{
    for (const char *rest = note->commands; *rest; rest += strspn(rest, " ")) {
        struct text word = {rest, strcspn(rest, " ")};
        if (text_equal(word, text_of(name)) || text_equal(word, text_of("*")))
            return true;
        rest += word.length;
    }
    return false;
}

static void add_section(struct buffer *page, const struct man_section *section, const char *name)
{
    bool has_begun = false;
    for (const struct man_note *note = section->notes; note->text; note++) {
        if (!note_is_for(note, name))
            continue;
        if (!has_begun)
            buffer_printf(page, ".SH %s\n", section->title);
        if (note->term)
            add_line(page, ".TP\n.B ", note->term, "");
        else if (has_begun)
            buffer_printf(page, ".PP\n");
        add_prose(page, note->text);
        has_begun = true;
    }
}

static void add_option(struct buffer *page, const struct command_option *option)
{
    buffer_printf(page, ".TP\n");
    if (option->letter)
        buffer_printf(page, "\\fB\\-%c\\fR%s", option->letter, *option->name ? ", " : "");
    if (*option->name) {
        buffer_printf(page, "\\fB\\-\\-");
        add_text(page, text_of(option->name));
        buffer_printf(page, "\\fR");
    }
    if (option->argument)
        add_line(page, " \\fI", option->argument, "\\fR");
    else
        buffer_printf(page, "\n");
    add_prose(page, option->help);
}

static void add_formats(struct buffer *page)
{
    buffer_printf(page, ".SH FORMATS\n");
    for (const struct format *const *each = formats; *each; each++) {
        const struct format *format = *each;
        add_line(page, ".TP\n.B ", format->name, "");
        add_prose(page, format->summary);
        if (format->write)
            buffer_printf(page, "(%s as %s)\n", format->read ? "read, and written" : "written", format->extensions[0]);
        else
            buffer_printf(page, "(read)\n");
    }
}

/* A remark follows its command after two spaces or more. It becomes a comment above it, since a page is narrow. */
static void add_examples(struct buffer *page, const char *lines)
{
    buffer_printf(page, ".SH EXAMPLES\n.EX\n");
    for (bool is_first = true; *lines; lines += strspn(lines, "\n"), is_first = false) {
        lines += strspn(lines, " ");
        struct text line = {lines, strcspn(lines, "\n")};
        const char *gap = memmem(line.bytes, line.length, "  ", 2);
        struct text command = {lines, gap ? (size_t)(gap - lines) : line.length};
        if (gap) {
            buffer_printf(page, "%s# ", is_first ? "" : "\n");
            add_text(page, text_trim_start(text_after(line, command.length)));
            buffer_printf(page, "\n");
        }
        add_text(page, command);
        buffer_printf(page, "\n");
        lines += line.length;
    }
    buffer_printf(page, ".EE\n");
}

static void add_closing_sections(struct buffer *page, const char *name, const char *examples)
{
    add_section(page, &man_exit_status, name);
    add_section(page, &man_environment, name);
    add_section(page, &man_files, name);
    add_examples(page, examples);
    buffer_printf(page, ".SH SEE ALSO\n");
}

void man_page_of_dwell(struct buffer *page, const struct command *const *commands)
{
    add_head(page, "dwell", HELP_SUMMARY);
    buffer_printf(page, ".B dwell\nCOMMAND [OPTIONS]\n.br\n.B dwell help\n[COMMAND]\n.br\n.B dwell \\-\\-version\n");
    add_section(page, &man_description, "dwell");
    buffer_printf(page, ".SH COMMANDS\n");
    for (const struct command *const *command = commands; *command; command++) {
        buffer_printf(page, ".TP\n.BR dwell\\-%s (1)\n", (*command)->name);
        add_prose(page, (*command)->summary);
    }
    buffer_printf(page, ".SH OPTIONS\n");
    add_option(page, &(struct command_option){"help", 'h', .help = "list the commands, or a command's options"});
    add_option(page, &(struct command_option){"version", .help = "name the release, the commit and the file format"});
    add_option(page, &(struct command_option){"write-manual", .argument = "DIR",
                                              .help = "write these pages, and completions for bash, zsh and fish"});
    add_closing_sections(page, "dwell", HELP_EXAMPLES);
    buffer_printf(page, ".BR perf (1),\n.BR trace\\-cmd (1)\n.PP\n");
    add_prose(page, "The docs folder of dwell's source has the whole manual.");
}

void man_page_of_command(struct buffer *page, const struct command *command)
{
    CLEANUP(buffer_deinit) struct buffer name = {0};
    buffer_printf(&name, "dwell-%s", command->name);
    page->failed |= name.failed;
    add_head(page, buffer_string(&name), command->summary);
    buffer_printf(page, ".B dwell %s\n", command->name);
    add_prose(page, command->usage);
    add_section(page, &man_description, command->name);
    buffer_printf(page, ".SH OPTIONS\n");
    for (const struct option_group *group = command->groups; group && group->title; group++) {
        if (strcmp(group->title, "Options") != 0)
            add_line(page, ".SS ", group->title, "");
        for (const struct command_option *option = group->options; option->name; option++) {
            if (option->help)
                add_option(page, option);
        }
    }
    if (command == &export_command)
        add_formats(page);
    add_closing_sections(page, command->name, command->examples);
    buffer_printf(page, ".BR dwell (1)\n");
}
