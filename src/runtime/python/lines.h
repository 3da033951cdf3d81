/* The line tables of code objects, in their three formats: Objects/lnotab_notes.txt and locations.md in CPython. */
#pragma once

#include "base/cursor.h"

struct python_lines {
    unsigned minor; /* of the interpreter's version */
    int32_t first_line;
    struct cursor table;
    bool is_cut;
};

/* The line of a struct python_frame's `instruction`; 0 if it has none, or the table does not say. */
uint32_t python_line_at(struct python_lines lines, int32_t instruction);
