/* Exporting on behalf of another command, as `record -o flame.svg` does. */
#pragma once

#include "profile/profile.h"

/* What a page leaves out of the hottest functions' code. */
struct omissions {
    bool source, code;
};

#define OMISSIONS_TITLE "The hottest functions' code, in html"

/* Rows for a table of options, given the offset of a struct omissions. */
/* clang-format off */
#define OMISSION_OPTIONS(offset)                                                       \
    {"no-source", 0, OPTION_FLAG, (offset) + offsetof(struct omissions, source), NULL, \
     "leave out the text of source files"},                                            \
    {"no-code", 0, OPTION_FLAG, (offset) + offsetof(struct omissions, code), NULL, "leave out the assembly too"}
/* clang-format on */

/* Whether a file's name asks for a format other than dwell's own, as flame.svg and x.folded do. */
bool export_recognises(const char *name);

/* Converts all of a profile to the format that the name `to` asks for. Prints any error, and returns an exit status. */
int export_file(const char *from, const char *to, struct omissions omit);

/* Likewise from memory, and returns any error. */
MUST_CHECK struct error *export_profile(const struct profile *profile, const char *to, struct omissions omit);
