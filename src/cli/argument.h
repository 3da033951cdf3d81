/* What a shell can offer for an option's value or for an operand. */
#pragma once

#include "base/buffer.h"
#include "cli/command.h"

enum argument_kind {
    ARGUMENT_NONE, /* the option takes no value */
    ARGUMENT_TEXT, /* nothing to offer */
    ARGUMENT_WORD,
    ARGUMENT_WORDS, /* joined by commas */
    ARGUMENT_FILE,
    ARGUMENT_FOLDER,
    ARGUMENT_CGROUP,
    ARGUMENT_PIDS,
    ARGUMENT_COMMAND,
};

/* Each sets `words` to the choices, with spaces between them. */
enum argument_kind argument_of_option(const struct command_option *option, struct buffer *words);
enum argument_kind argument_of_operands(const struct command *command, struct buffer *words);
