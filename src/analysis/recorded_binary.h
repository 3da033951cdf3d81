/* The very file that a profile's binary was recorded from, and the names of what is in it. Private to this folder. */
#pragma once

#include "object/cfi.h"
#include "object/data_symbols.h"
#include "object/debug_lookup.h"
#include "object/demangle.h"
#include "object/plt.h"
#include "record/source_namer.h"

struct recorded_binary {
    struct elf_file *file; /* NULL if it cannot be had */
    struct buffer problem; /* why not, and what would help */
    uint64_t modified_unix_ns;

    struct debug_lookup debug;
    struct symbols *symbols;
    struct data_symbols data;
    struct plt plt;
    struct cfi *cfi;
    struct source_namer *source; /* NULL without DWARF */
};

/* A file that is missing or is another build is no error. `search` must outlive the result. */
MUST_CHECK struct error *recorded_binary_create(const struct profile *profile, const struct profile_binary *binary,
                                                const struct debug_search *search, struct recorded_binary **ret);
void recorded_binary_destroy(struct recorded_binary *binary);
DEFINE_CLEANUP(struct recorded_binary, recorded_binary_destroy)

/* Where the function ends that starts at `elf_vaddr`, by its symbol or else its FDE. */
bool recorded_binary_function_end(const struct recorded_binary *binary, uint64_t elf_vaddr, uint64_t *ret);

/* Appends the name of the function, stub, slot or variable at an address, with any offset. False if there is none. */
bool recorded_binary_name(const struct recorded_binary *binary, uint64_t elf_vaddr, enum demangle_style style,
                          struct buffer *name);

/* The constant text at an address, if that is what it seems to be. */
bool recorded_binary_string(const struct recorded_binary *binary, uint64_t elf_vaddr, struct text *ret);
