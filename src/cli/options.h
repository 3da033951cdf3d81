/* Parses a command's arguments as GNU programs do, from its tables of options. */
#pragma once

#include "base/suggestion.h"
#include "cli/command.h"

struct parsed_arguments {
    VECTOR(char *) operands; /* followed by NULL */
    bool wants_help;
};

/*
 * Fills the zeroed `settings` from the NULL-terminated `arguments`. A long option may be cut short while it stays
 * unambiguous. Whatever the outcome, the caller releases the operands, and the settings with options_release().
 */
MUST_CHECK struct error *options_parse(const struct command *command, char **arguments, void *settings,
                                       struct parsed_arguments *parsed);
void options_release(const struct command *command, void *settings);

/* Digits alone. */
MUST_CHECK struct error *parse_number(const char *string, uint64_t *ret);

/* "500ms", "1.5s", "1h30m"; a bare number is seconds. Zero is allowed. */
MUST_CHECK struct error *parse_duration(const char *string, uint64_t *nanoseconds_ret);

/* "4096", "512K", "1.5MiB"; the units are powers of 1,024. Zero is allowed. */
MUST_CHECK struct error *parse_size(const char *string, uint64_t *bytes_ret);
