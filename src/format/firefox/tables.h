/* The tables that the threads of a processed profile share. They get only the rows that are asked for. */
#pragma once

#include "format/format.h"
#include "format/source_functions.h"
#include "render/json.h"

#define FIREFOX_NULL UINT32_MAX

enum firefox_category {
    CATEGORY_OTHER,
    CATEGORY_USER,
    CATEGORY_KERNEL,
    CATEGORY_FIRST_WAIT, /* and one for each enum wait_cause */
    CATEGORY_COUNT = CATEGORY_FIRST_WAIT + CAUSE_COUNT,
};

/* Rows are made of 32-bit numbers, of which any may be FIREFOX_NULL. */
struct firefox_stack {
    uint32_t prefix, frame;
};

struct firefox_frame {
    uint32_t address, inline_depth, category, function, native_symbol, line, column;
};

struct firefox_function {
    uint32_t name, library, source;
};

struct firefox_symbol {
    uint32_t library, address, name;
};

struct firefox_library {
    uint32_t binary; /* of the profile */
    uint32_t name;
};

/* A zeroed set may be given to firefox_tables_deinit(). */
struct firefox_tables {
    const struct view *view;
    struct profile *strings; /* only interns them */
    VECTOR(struct firefox_stack) stacks;
    VECTOR(struct firefox_frame) frames;
    VECTOR(struct firefox_function) functions;
    VECTOR(struct firefox_symbol) symbols;
    VECTOR(struct firefox_library) libraries; /* each is also the resource with its number */
    VECTOR(uint32_t) sources;                 /* their names */

    /* From rows of the profile to rows here, plus 1; or 0 for those not met yet. */
    uint32_t *stack_rows, *location_frames, *binary_rows, *file_rows;
    struct source_functions source_functions;
    VECTOR(uint32_t) function_rows; /* for each of those */
    struct index symbol_index;
    uint32_t stand_ins[2]; /* likewise: the stacks for an empty one, and for one that --user hides whole */
    VECTOR(uint32_t) path;
};

MUST_CHECK struct error *firefox_tables_init(struct firefox_tables *tables, const struct view *view);
void firefox_tables_deinit(struct firefox_tables *tables);

/* The row for a stack of the profile. It is never FIREFOX_NULL, which would take a sample out of the call tree. */
MUST_CHECK struct error *firefox_tables_stack(struct firefox_tables *tables, uint32_t stack, uint32_t *ret);

/* Writes "libs" and "shared" into the open object. */
MUST_CHECK struct error *firefox_tables_write(const struct firefox_tables *tables, struct json *json,
                                              const struct format_output *output);
