/* Man pages in roff, from the tables of options and man_notes.h. */
#pragma once

#include "base/buffer.h"
#include "cli/command.h"

/* dwell(1). `commands` ends in NULL. */
void man_page_of_dwell(struct buffer *page, const struct command *const *commands);

void man_page_of_command(struct buffer *page, const struct command *command);
