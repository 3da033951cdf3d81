#include "base/cleanup.h"
#include "cli/argument.h"
#include "cli/completion.h"

/* completion.fish, which has the functions that are named here. */
extern const unsigned char completion_fish_bytes[];
extern const size_t completion_fish_size;

static void end_with_description(struct buffer *script, const char *text)
{
    buffer_printf(script, " -d '");
    for (; *text; text++)
        buffer_printf(script, "%s%c", strchr("'\\", *text) ? "\\" : "", *text);
    buffer_printf(script, "'\n");
}

static void add_candidates(struct buffer *script, enum argument_kind kind, const struct buffer *words)
{
    static const char *const candidates[] = {[ARGUMENT_NONE] = "",
                                             [ARGUMENT_TEXT] = " -f",
                                             [ARGUMENT_FILE] = " -F",
                                             [ARGUMENT_FOLDER] = " -f -a '(__fish_complete_directories)'",
                                             [ARGUMENT_CGROUP] = " -f -a '(__dwell_cgroups)'",
                                             [ARGUMENT_PIDS] = " -f -a '(__dwell_list (__fish_complete_pids))'",
                                             [ARGUMENT_COMMAND] = " -f -a '(__dwell_complete_launched)'"};
    if (kind == ARGUMENT_WORD)
        buffer_printf(script, " -f -a '%s'", buffer_string(words));
    else if (kind == ARGUMENT_WORDS)
        buffer_printf(script, " -f -a '(__dwell_list %s)'", buffer_string(words));
    else
        buffer_printf(script, "%s", candidates[kind]);
    script->failed |= words->failed;
}

/* For fish's argparse, which finds where the launched command begins. */
static void add_specifications(struct buffer *script, const struct command *command)
{
    buffer_printf(script, "set -g __dwell_options_of_%s", command->name);
    EACH_OPTION(group, option, command) {
        buffer_printf(script, " %.1s%s%s%s", &option->letter, option->letter && *option->name ? "/" : "", option->name,
                      option->argument ? "=" : "");
    }
    buffer_printf(script, "\n");
}

static void add_command(struct buffer *script, const struct command *command)
{
    CLEANUP(buffer_deinit) struct buffer words = {0};
    buffer_printf(script, "\ncomplete -c dwell -n '__dwell_is_first; or __dwell_in help' -a %s", command->name);
    end_with_description(script, command->summary);
    if (command->launches)
        add_specifications(script, command);
    buffer_printf(script, "complete -c dwell -n '__dwell_in %s'", command->name);
    add_candidates(script, argument_of_operands(command, &words), &words);
    buffer_printf(script, "\n");
    EACH_OPTION(group, option, command) {
        if (!option->help)
            continue;
        buffer_printf(script, "complete -c dwell -n '__dwell_takes_options %s'", command->name);
        if (option->letter)
            buffer_printf(script, " -s %c", option->letter);
        if (*option->name)
            buffer_printf(script, " -l %s", option->name);
        if (option->argument)
            buffer_printf(script, " -r");
        add_candidates(script, argument_of_option(option, &words), &words);
        end_with_description(script, option->help);
    }
}

void completion_for_fish(struct buffer *script, const struct command *const *commands)
{
    buffer_append(script, completion_fish_bytes, completion_fish_size);
    for (const struct command *const *command = commands; *command; command++)
        add_command(script, *command);
}
