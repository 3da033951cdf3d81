#include <errno.h>
#include <stdio.h>

#include "cli/help.h"
#include "cli/manual.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/version.h"
#include "profile/layout.h"

static const struct command *const commands[] = {
    &record_command,    &top_command,   &trace_command,  &report_command, &waits_command, &view_command,
    &annotate_command,  &diff_command,  &export_command, &info_command,   &list_command,  &doctor_command,
    &symbolize_command, &agent_command, &serve_command,  &query_command,  &stat_command,  NULL};

static struct error *find_command(const char *name, const struct command **ret)
{
    struct suggestion suggestion = {text_of(name)};
    for (const struct command *const *command = commands; *command; command++) {
        *ret = *command;
        if (strcmp((*command)->name, name) == 0)
            return NULL;
        suggestion_consider(&suggestion, (*command)->name);
    }
    if (suggestion.best)
        return error_new("there is no command '%s'; did you mean '%s'?", name, suggestion.best);
    return error_new("there is no command '%s'; 'dwell --help' lists them", name);
}

static int run_command(const struct command *command, char **arguments)
{
    AUTO_FREE void *settings = calloc(1, MAX(command->settings_bytes, 1));
    if (!settings)
        return command_fail(error_no_memory());
    struct parsed_arguments parsed;
    struct error *error = options_parse(command, arguments, settings, &parsed);
    int status;
    if (error) {
        status = command_fail(error);
        command_note("'dwell %s --help' lists the options", command->name);
    } else if (parsed.wants_help) {
        status = help_print_command(command);
    } else {
        status = command->run(settings, parsed.operands.count, parsed.operands.items);
    }
    vector_deinit(&parsed.operands);
    options_release(command, settings);
    return status;
}

static bool is_either(const char *word, const char *one, const char *other)
{
    return strcmp(word, one) == 0 || strcmp(word, other) == 0;
}

static int dispatch(char **arguments)
{
    const char *word = arguments[0];
    if (!word) {
        help_print_overview(commands);
        return STATUS_ERROR;
    }
    if (is_either(word, "--version", "version")) {
        printf("dwell " DWELL_VERSION " (commit %s, file format %d.%d)\n", version_commit, FILE_MAJOR_VERSION,
               FILE_MINOR_VERSION);
        return STATUS_DONE;
    }
    if (strcmp(word, "--write-manual") == 0) {
        bool has_folder = arguments[1] && !arguments[2];
        return output_status(has_folder ? manual_write(arguments[1], commands)
                                        : error_new("%s takes one folder", word));
    }
    bool wants_help = is_either(word, "--help", "-h") || strcmp(word, "help") == 0;
    if (wants_help && (!arguments[1] || is_either(arguments[1], "--help", "help")))
        return help_print_overview(commands);

    const struct command *command;
    struct error *error = find_command(arguments[wants_help], &command);
    if (error)
        return command_fail(error);
    return wants_help ? help_print_command(command) : run_command(command, arguments + 1);
}

int main(int argc, char **argv)
{
    /* perf 6.1 runs whatever is called addr2line, so a link of that name stands for `dwell symbolize`. */
    bool is_addr2line = argc > 0 && strcmp(path_base_name(argv[0]), "addr2line") == 0;
    int status = is_addr2line ? run_command(&symbolize_command, argv + 1) : dispatch(argv + (argc > 0));
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    int failure = output_status(error_system(errno ? errno : EIO, "cannot write standard output"));
    return failure ? failure : status;
}
