#include "base/cleanup.h"
#include "cli/argument.h"
#include "cli/completion.h"

/* completion.bash, which works from the table that is written here. */
extern const unsigned char completion_bash_bytes[];
extern const size_t completion_bash_size;

static void add_argument(struct buffer *script, enum argument_kind kind, const struct buffer *words)
{
    static const char *const names[] = {
        [ARGUMENT_NONE] = "",         [ARGUMENT_TEXT] = "text", [ARGUMENT_WORD] = "word",
        [ARGUMENT_WORDS] = "words",   [ARGUMENT_FILE] = "file", [ARGUMENT_FOLDER] = "folder",
        [ARGUMENT_CGROUP] = "cgroup", [ARGUMENT_PIDS] = "pids", [ARGUMENT_COMMAND] = "command"};
    buffer_printf(script, "'%s%s%s'\n", names[kind], words->length ? " " : "", buffer_string(words));
    script->failed |= words->failed;
}

static void add_command(struct buffer *script, const struct command *command)
{
    CLEANUP(buffer_deinit) struct buffer words = {0};
    buffer_printf(script, "    %s)\n        operands=", command->name);
    add_argument(script, argument_of_operands(command, &words), &words);
    EACH_OPTION(group, option, command) {
        if (!option->help)
            continue;
        enum argument_kind kind = argument_of_option(option, &words);
        if (option->letter) {
            buffer_printf(script, "        options[-%c]=", option->letter);
            add_argument(script, kind, &words);
        }
        if (*option->name) {
            buffer_printf(script, "        options[--%s]=", option->name);
            add_argument(script, kind, &words);
        }
    }
    buffer_printf(script, "        ;;\n");
}

void completion_for_bash(struct buffer *script, const struct command *const *commands)
{
    buffer_append(script, completion_bash_bytes, completion_bash_size);
    buffer_printf(script, "_dwell_describe() {\n    local commands='");
    for (const struct command *const *command = commands; *command; command++)
        buffer_printf(script, " %s", (*command)->name);
    buffer_printf(script, "'\n    case $1 in\n"
                          "    '') operands=\"word help$commands\" options[--version]= ;;\n"
                          "    help) operands=\"word$commands\" ;;\n");
    for (const struct command *const *command = commands; *command; command++)
        add_command(script, *command);
    buffer_printf(script, "    esac\n}\n");
}
