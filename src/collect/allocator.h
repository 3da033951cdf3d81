/* Finding an allocator in a binary: its functions by their names, and the instructions by which they return. */
#pragma once

#include "abi/allocator.h"
#include "base/vector.h"
#include "object/debug_file.h"

struct allocator_site {
    uint64_t file_offset;
    uint64_t cookie; /* see site_cookie() */
};

/* A zeroed one is empty, as is that of a binary that has no allocator. */
struct allocator {
    VECTOR(struct allocator_site) sites; /* in the order of their kinds */
};

void allocator_deinit(struct allocator *allocator);

/* Whether the symbols of the binary, or of a program's debug file, name one. `root_fd` is its process's, or -1. */
bool allocator_is_in(struct elf_file *file, const struct debug_search *search, int root_fd);

/* Fails, and leaves it empty, if the code cannot be followed with certainty: a misplaced probe would corrupt it. */
MUST_CHECK struct error *allocator_find(struct elf_file *file, const struct debug_search *search, int root_fd,
                                        struct allocator *ret);
