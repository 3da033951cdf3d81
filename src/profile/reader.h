/* Reads a .dwell file (docs/file-format.md) from memory. */
#pragma once

#include "base/warnings.h"
#include "profile/profile.h"

/* Whether a file that begins with these bytes is a .dwell file. */
bool profile_detect(struct text start);

/*
 * Fills an empty profile. A file that is cut or damaged gives what comes before the damage, with `info.complete` false
 * and a warning that begins with `name`. If nothing is whole, or the file breaks the format's rules, that is an error,
 * which leaves the naming of the file to the caller.
 */
MUST_CHECK struct error *profile_read(struct text file, const char *name, struct warnings *warnings,
                                      struct profile *profile);
