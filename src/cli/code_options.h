/* What the commands that show source and instructions share. */
#pragma once

#include "cli/reading.h"
#include "render/viewer_code.h"

struct code_options {
    const char *syntax;
    struct string_list source_maps;
};

/* Rows for a table of options, given the offset of a struct code_options. */
/* clang-format off */
#define CODE_OPTIONS(base)                                                                            \
    {"source-map", 0, OPTION_STRINGS, (base) + offsetof(struct code_options, source_maps), "OLD=NEW", \
     "read sources under OLD from NEW; repeatable"},                                                  \
    {"syntax", 0, OPTION_STRING, (base) + offsetof(struct code_options, syntax), "NAME",              \
     "of assembly: intel (the default) or att", "intel, att"}
/* clang-format on */

/* Checks the options, and fills in `search`, to which the result points. Neither has a downloader yet. */
MUST_CHECK struct error *code_options_read(const struct code_options *options, const struct reading_settings *reading,
                                           struct debug_search *search, struct code_settings *ret);
