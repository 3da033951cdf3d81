/* Exporting on behalf of another command, as `record -o flame.svg` does. */
#pragma once

#include "profile/profile.h"

/* Whether a file's name asks for a format other than dwell's own, as flame.svg and x.folded do. */
bool export_recognises(const char *name);

/* Converts all of a profile to the format that the name `to` asks for. Prints any error, and returns an exit status. */
int export_file(const char *from, const char *to);

/* Likewise from memory, and prints nothing. */
MUST_CHECK struct error *export_profile(const struct profile *profile, const char *to);
