/* Exporting on behalf of another command, as `record -o flame.svg` does. */
#pragma once

#include "profile/profile.h"
#include "record/output_file.h"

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

/* Zeroed, it asks for all of a profile, in the format that the file's name tells. */
struct export_request {
    struct omissions omit;
    const char *format, *title; /* or NULL */
    bool threads, user;         /* as in struct selection */
    bool as_async_profiler;
    bool has_trace; /* without one, a name such as out.dat does not ask for trace.dat */
};

/* Whether it, or else the file's name, asks for a format other than dwell's own, as flame.svg and x.folded do. */
bool export_is_wanted(const struct export_request *request, const char *name);

/* Converts the output's temporary recording to its path. Prints any failure, and then leaves the recording there. */
bool export_recording(struct output_file *output, const struct export_request *request);

/* Likewise from memory, and returns any error. */
MUST_CHECK struct error *export_profile(const struct profile *profile, const char *to,
                                        const struct export_request *request);
