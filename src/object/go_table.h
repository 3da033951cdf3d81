/*
 * The table of functions that Go's runtime keeps for its own tracebacks (pclntab), and that no stripping removes. It is
 * read in place, and is untrusted: damage costs the functions that it touches. Any thread may use a table at any time.
 */
#pragma once

#include "base/cursor.h"
#include "object/elf_file.h"

/* By the release that brought each. */
enum go_format {
    GO_FORMAT_NONE, /* not Go, or there is a `problem` */
    GO_FORMAT_1_16,
    GO_FORMAT_1_18,
    GO_FORMAT_1_20,
};

struct go_table {
    enum go_format format;
    const char *problem; /* why a Go program's table cannot be used, and what would help; else NULL */

    const struct elf_file *file;
    struct cursor names, units, files, values, functions;
    uint32_t function_count;
    uint8_t instruction_bytes;               /* the unit of distances in code */
    uint64_t text_elf_vaddr, data_elf_vaddr; /* what offsets of code, and of the functions' data, count from */
};

/* Whether the file holds code from the Go compiler. */
bool go_built(const struct elf_file *file);

/* `file` may be NULL, and must outlive the table, which owns nothing. */
void go_table_init(struct go_table *table, struct elf_file *file);

/* The texts live as long as the file. */
struct go_function {
    uint64_t start, end; /* ELF virtual addresses, without the padding */
    struct text name;
    bool may_write_sp; /* other than as its `sp_values` say; Go 1.16 never tells */

    /* For go_values_of(). */
    uint32_t sp_values, file_values, line_values, inline_values;
    uint32_t first_file;
    uint64_t inline_tree_elf_vaddr;
};

/*
 * The function that covers `elf_vaddr`. Whether or not there is one, `ret->end` lies past `elf_vaddr`, and the answer
 * is the same for every address until then.
 */
bool go_table_find(const struct go_table *table, uint64_t elf_vaddr, struct go_function *ret);

/* The name at an offset in `table->names` or `table->files`. Empty unless one starts there, and is text. */
struct text go_table_text(struct cursor texts, uint32_t offset);

/* A pass over a quantity that changes along a function's code. `value` holds until `end`. */
struct go_values {
    int32_t value;
    uint64_t end;

    struct cursor rest;
    uint32_t count, unit_bytes;
};

/* Before the first value. */
struct go_values go_values_of(const struct go_table *table, const struct go_function *function, uint32_t which);

/* Moves on to the value that holds at `elf_vaddr`. False if the values end sooner. */
bool go_values_seek(struct go_values *values, uint64_t elf_vaddr);
