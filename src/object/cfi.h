/*
 * Call frame information, from .eh_frame and .debug_frame. Rows are worked out on demand and never kept. All of it is
 * untrusted: damage shows as CFI_DAMAGED at the addresses that it touches, and every call takes bounded time.
 */
#pragma once

#include "abi/arch.h"
#include "base/cursor.h"
#include "object/elf_file.h"

enum cfi_status {
    CFI_FOUND,
    CFI_ABSENT,
    CFI_DAMAGED
};

/* A frame description entry, with what it takes from its common information entry. It points into the file. */
struct cfi_fde {
    uint64_t start, end; /* ELF virtual addresses */
    const struct elf_section *section;
    struct cursor initial_instructions, instructions;
    uint64_t code_alignment;
    int64_t data_alignment;
    uint8_t pointer_encoding;
    uint8_t return_column;
    uint8_t isa;
    bool is_signal_frame, is_from_debug_frame;
};

enum cfi_rule_kind {
    CFI_UNCHANGED,
    CFI_UNDEFINED,
    CFI_IS,            /* `base` + `offset` */
    CFI_AT,            /* the word at `base` + `offset`, plus `addend` */
    CFI_IS_EXPRESSION, /* `offset` is for cfi_row_expression() */
    CFI_AT_EXPRESSION,
};

/* What `base` can be besides a register's number. */
enum {
    CFI_BASE_CFA = MAX_REGISTERS,
    CFI_BASE_UNTRACKED, /* a register that no walk knows, such as a vector register */
};

/* How to find one value. An expression that says no more than CFI_IS or CFI_AT can is given in that form. */
struct cfi_rule {
    int32_t offset;
    int16_t addend;
    uint8_t kind;
    uint8_t base;
};

struct cfi_row {
    struct cfi_rule cfa;
    uint64_t changed;      /* a bit for each register whose rule is not CFI_UNCHANGED */
    int32_t deepest_bytes; /* the most that the frame address has been above the stack pointer, up to this row */
    struct cfi_rule registers[MAX_REGISTERS];

    /* For the reader's own use. */
    const struct elf_section *section;
    struct cfi_rule plain_cfa;
    bool cfa_is_expression;
};

static inline void cfi_row_set(struct cfi_row *row, unsigned number, struct cfi_rule rule)
{
    row->registers[number] = rule;
    row->changed = (row->changed & ~REGISTER_BIT(number)) | (uint64_t)(rule.kind != CFI_UNCHANGED) << number;
}

/* The operations of one of the row's expression rules. */
struct cursor cfi_row_expression(const struct cfi_row *row, struct cfi_rule rule);

struct cfi;

/* `debug_file` may be NULL. Both must outlive the result. Nothing is indexed or decompressed until it is needed. */
MUST_CHECK struct error *cfi_create(struct elf_file *file, struct elf_file *debug_file, struct cfi **ret);
void cfi_destroy(struct cfi *cfi);
DEFINE_CLEANUP(struct cfi, cfi_destroy)

/*
 * The FDE that covers `elf_vaddr`; .eh_frame comes first. Whatever the status, `ret->end` lies past `elf_vaddr`, and
 * the answer is the same for every address until then. Any thread may call this at any time.
 */
enum cfi_status cfi_find(struct cfi *cfi, uint64_t elf_vaddr, struct cfi_fde *ret);

enum {
    CFI_MAX_REMEMBERED_ROWS = 16
};

/* A pass over the rows of one FDE. `row` holds from `start` until `end`. */
struct cfi_rows {
    uint64_t start, end;
    struct cfi_row row;

    struct cfi_fde fde;
    struct cfi_row initial;
    size_t depth;
    struct cfi_row remembered[CFI_MAX_REMEMBERED_ROWS];
};

/* Puts `rows` at the row that holds at `elf_vaddr`, which `fde` covers. False on damage. One thread at a time. */
bool cfi_rows_seek(struct cfi *cfi, const struct cfi_fde *fde, uint64_t elf_vaddr, struct cfi_rows *rows);

/* Moves to the next row; `rows->end` must be short of the FDE's. False on damage. */
bool cfi_rows_next(struct cfi_rows *rows);
