/* How much of a binary's code has unwind tables, names and frame pointers. */
#pragma once

#include "object/debug_lookup.h"

struct code_survey {
    /* Padding, linkage tables and the C runtime's few lines of start-up code are in none of these. */
    uint64_t covered_bytes, uncovered_bytes, damaged_bytes;

    /* A function is an FDE or, where there is no CFI, a symbol. */
    uint64_t functions, named_functions, frame_pointer_functions;

    bool stripped; /* neither file has a .symtab */
    bool is_go;
    const char *go_problem; /* as in struct go_table */
};

static inline uint64_t code_survey_bytes(const struct code_survey *survey)
{
    return survey->covered_bytes + survey->uncovered_bytes + survey->damaged_bytes;
}

/* `debug` is a finished lookup. As in a recording, only a file that its quick half found supplies CFI. */
MUST_CHECK struct error *code_survey_take(struct elf_file *file, const struct debug_lookup *debug,
                                          struct code_survey *ret);
