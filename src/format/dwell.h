/* dwell's own file, as a member of the table. The format itself is in profile/. */
#pragma once

#include "format/format.h"

MUST_CHECK struct error *dwell_read(struct input *input, struct profile *profile);

/* Writes all of the view's profile. To write a selection, make the view from a selection_copy(). */
MUST_CHECK struct error *dwell_write(const struct view *view, const struct format_output *output);
