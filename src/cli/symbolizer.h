/* The answers of `dwell symbolize`, in addr2line's layout. Addresses are collected, and then answered as a batch. */
#pragma once

#include "base/map.h"
#include "base/vector.h"
#include "object/go_lines.h"
#include "object/symbols.h"

struct answer_layout {
    bool addresses, functions, inlines, demangle, pretty, base_names, columns;
};

/* Zeroed but for the first six fields. It owns the symbols and the DWARF. */
struct symbolizer {
    struct answer_layout layout;
    const char *path; /* for messages */
    struct symbols *symbols;
    struct dwarf *dwarf;
    struct go_table go;
    bool has_only_go_table; /* it is Go, and needs no DWARF */

    VECTOR(uint64_t) questions;
    struct buffer pieces, output, scratch, demangled;
    VECTOR(struct known_frame) chain; /* the last answer, outermost first */
    struct symbol symbol;             /* the last one found */
    uint64_t symbol_elf_vaddr;        /* and where */
    struct map names;                 /* demangled, by where the mangled name lies */
    size_t names_bytes;
    bool has_warned;
};

void symbolizer_deinit(struct symbolizer *symbolizer);

/* Writes the answers to `questions` on standard output, in order, and empties it. */
MUST_CHECK struct error *symbolizer_answer(struct symbolizer *symbolizer);
