/* Completion scripts, from the tables of options. `commands` ends in NULL. */
#pragma once

#include "base/buffer.h"
#include "cli/command.h"

void completion_for_bash(struct buffer *script, const struct command *const *commands);
void completion_for_zsh(struct buffer *script, const struct command *const *commands);
void completion_for_fish(struct buffer *script, const struct command *const *commands);
