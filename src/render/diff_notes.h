/* What could make a comparison mislead: how counts were read, names were matched, and the recordings differ. */
#pragma once

#include "render/diff_words.h"

/* Appends a line for each. */
void diff_write_notes(struct buffer *notes, const struct diff *diff, name_writer *write_name);
