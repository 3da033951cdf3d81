#include "base/cleanup.h"
#include "cli/argument.h"
#include "cli/completion.h"

/* Adds text between single quotes, with a backslash before what _arguments would take for its own. */
static void add_escaped(struct buffer *script, const char *text)
{
    for (; *text; text++) {
        if (*text == '\'')
            buffer_printf(script, "'\\''");
        else
            buffer_printf(script, "%s%c", strchr("[]:\\", *text) ? "\\" : "", *text);
    }
}

static void add_action(struct buffer *script, const char *name, enum argument_kind kind, const struct buffer *words)
{
    static const char *const actions[] = {[ARGUMENT_TEXT] = " ",
                                          [ARGUMENT_WORDS] = "_sequence compadd -",
                                          [ARGUMENT_FILE] = "_files",
                                          [ARGUMENT_FOLDER] = "_files -/",
                                          [ARGUMENT_CGROUP] = "_files -/ -W /sys/fs/cgroup",
                                          [ARGUMENT_PIDS] = "_sequence compadd - /proc/<->(\\:t)"};
    buffer_printf(script, ":");
    add_escaped(script, name);
    if (kind == ARGUMENT_WORD)
        buffer_printf(script, ":(%s)", buffer_string(words));
    else
        buffer_printf(script, ":%s%s%s", actions[kind], words->length ? " " : "", buffer_string(words));
    script->failed |= words->failed;
}

static void add_option(struct buffer *script, const struct command_option *option, bool by_letter)
{
    CLEANUP(buffer_deinit) struct buffer words = {0};
    enum argument_kind kind = argument_of_option(option, &words);
    bool repeats = option->type == OPTION_STRINGS || option->type == OPTION_IN_SEQUENCE;
    buffer_printf(script, " \\\n            '%s", repeats ? "*" : "");
    if (!repeats && option->letter && *option->name)
        buffer_printf(script, "(-%c --%s)", option->letter, option->name);
    if (by_letter)
        buffer_printf(script, "-%c%s[", option->letter, kind == ARGUMENT_NONE ? "" : "+");
    else
        buffer_printf(script, "--%s%s[", option->name, kind == ARGUMENT_NONE ? "" : "=");
    add_escaped(script, option->help);
    buffer_printf(script, "]");
    if (kind != ARGUMENT_NONE)
        add_action(script, option->argument, kind, &words);
    buffer_printf(script, "'");
}

static void add_command(struct buffer *script, const struct command *command)
{
    buffer_printf(script, "    %s)\n        _arguments -s -S '(- *)--help[list the options]'", command->name);
    EACH_OPTION(group, option, command) {
        if (option->help && option->letter)
            add_option(script, option, true);
        if (option->help && *option->name)
            add_option(script, option, false);
    }
    CLEANUP(buffer_deinit) struct buffer words = {0};
    enum argument_kind kind = argument_of_operands(command, &words);
    buffer_printf(script, " \\\n            '");
    if (kind == ARGUMENT_COMMAND) {
        buffer_printf(script, "(-)*:::command: _normal");
    } else {
        buffer_printf(script, "*");
        add_action(script, "operand", kind, &words);
    }
    buffer_printf(script, "'\n        ;;\n");
}

void completion_for_zsh(struct buffer *script, const struct command *const *commands)
{
    buffer_printf(script, "#compdef dwell\n\nlocal -a subcommands=(\n");
    for (const struct command *const *command = commands; *command; command++) {
        buffer_printf(script, "    '%s:", (*command)->name);
        add_escaped(script, (*command)->summary);
        buffer_printf(script, "'\n");
    }
    buffer_printf(script, ")\n\n"
                          "if ((CURRENT == 2)); then\n"
                          "    subcommands+=('help:List the options of a command')\n"
                          "    _arguments '--help[list the commands]' '--version[name the release]' \\\n"
                          "        '1: :{_describe command subcommands}'\n"
                          "    return\n"
                          "fi\n\n"
                          "local curcontext=${curcontext%%:*:*}:dwell-$words[2]:\n"
                          "shift words\n"
                          "((CURRENT--))\n"
                          "case $words[1] in\n"
                          "    help) _describe command subcommands ;;\n");
    for (const struct command *const *command = commands; *command; command++)
        add_command(script, *command);
    buffer_printf(script, "esac\n");
}
