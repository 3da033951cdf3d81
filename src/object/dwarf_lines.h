/* One unit's line program, run once into a sorted table. */
#pragma once

#include "object/dwarf_unit.h"

struct line_file {
    const char *name;
    uint32_t name_length, directory;
};

struct line_row {
    uint32_t offset; /* from the start of its sequence */
    uint32_t line, file;
    uint32_t discriminator;
    uint32_t column;
};

struct line_sequence {
    uint64_t start;
    size_t first_row, end_row;
    uint32_t opening_line; /* of its first row, even if another at that address has replaced it */
};

/* A zeroed table is empty. */
struct dwarf_lines {
    struct text unit_directory;
    VECTOR(struct text) directories;
    VECTOR(struct line_file) files;
    VECTOR(struct line_row) rows;
    VECTOR(struct line_sequence) sequences;
    struct spans spans; /* of the sequences */
};

/* `offset` is in .debug_line. Damage leaves the table empty. */
void dwarf_lines_init(struct dwarf_lines *lines, const struct dwarf_unit *unit, uint64_t offset,
                      struct text unit_directory);
void dwarf_lines_deinit(struct dwarf_lines *lines);

/* Fills in all but the frame's name, if a row covers the address. */
bool dwarf_lines_find(const struct dwarf_lines *lines, uint64_t elf_vaddr, struct source_frame *frame);

/* Fills in the frame's path, if there is a file of this number. */
void dwarf_lines_path(const struct dwarf_lines *lines, uint32_t number, struct source_frame *frame);

/* The line with which a sequence opens at `elf_vaddr`, which is that of a function's head; 0 if none does. */
uint32_t dwarf_lines_opening(const struct dwarf_lines *lines, uint64_t elf_vaddr);
