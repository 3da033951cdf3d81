/*
 * A view's frames as the functions of formats in which each function lies in one source file. Code may have lines
 * from several files, or none, so a function that has an address goes by the file of its first line.
 */
#pragma once

#include "analysis/view.h"
#include "base/map.h"

struct source_function {
    uint32_t frame;        /* of the view */
    uint32_t file;         /* a string of the profile, or 0 */
    uint32_t binary;       /* of the profile */
    bool several_binaries; /* and `binary` is only the first */
};

/* A zeroed table may be given to source_functions_deinit(). */
struct source_functions {
    const struct view *view;
    bool by_binary;                     /* whether copies in different binaries are different functions */
    VECTOR(struct source_function) all; /* only those that were asked for */
    struct index index;
    struct map first_locations; /* by binary and function start: the lowest that has a file */
};

/* One frame of a location. */
struct source_place {
    uint32_t function;
    uint32_t file, line, column; /* 0 where unknown; the file need not be the function's */
};

MUST_CHECK struct error *source_functions_init(struct source_functions *functions, const struct view *view,
                                               bool by_binary);
void source_functions_deinit(struct source_functions *functions);

/* `depth` counts among view_location_frames(). */
MUST_CHECK struct error *source_functions_find(struct source_functions *functions, uint32_t location, size_t depth,
                                               struct source_place *ret);
