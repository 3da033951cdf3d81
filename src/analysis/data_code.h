/* A function made ready for data_flow.h: its operations, their blocks, and the variables at each. Private. */
#pragma once

#include "analysis/data_fields.h"
#include "analysis/data_operation.h"
#include "object/cfi.h"

enum {
    DATA_MAX_OPERATIONS = 1 << 17, /* in one function */
    DATA_MAX_BLOCKS = 1 << 15,
    DATA_MAX_HINTS = 1 << 21,
};

#define DATA_NOWHERE UINT32_MAX

/* A binary. Nothing here is owned. */
struct data_binary {
    struct elf_file *file;
    struct cfi *cfi;
    struct dwarf_data *data;
    const struct data_machine *machine;
    const void *decoder;
    uint64_t work_left; /* in operations that are decoded or followed, and variables that are looked at */
};

MUST_CHECK static inline bool data_binary_spend(struct data_binary *binary, uint64_t work)
{
    binary->work_left -= MIN(work, binary->work_left);
    return binary->work_left > 0;
}

/* Before an operation, a register plus `addend` points to a `type`. */
struct data_hint {
    const struct data_type *type; /* NULL where variables disagree */
    int64_t addend;
    uint32_t operation, order;
    uint8_t base;
    bool is_visible; /* its variable belongs to the function that the operation came from */
};

/* Before an operation, a variable is in memory at a register or the frame address. */
struct data_resident {
    const struct data_place *place;
    uint64_t operation;
};

struct data_block {
    uint32_t first, end;   /* operations */
    uint32_t next, target; /* blocks, or DATA_NOWHERE */
    bool is_orphan;        /* nothing leads to it, unless a table of jumps or an exception */

    /* By the call frame information: the frame address is this register, if any, plus the offset. */
    uint8_t frame_register;
    int32_t frame_offset;
};

/* A zeroed one is empty. */
struct data_code {
    struct data_function function;
    VECTOR(struct data_operation) operations; /* by address */
    VECTOR(struct data_block) blocks;
    uint32_t entry; /* a block */

    VECTOR(struct data_hint) hints; /* by operation; at most one for each register */
    uint32_t *first_hints;          /* for each operation, and one more */
    VECTOR(struct data_resident) residents;
};

/* For the function that holds `elf_vaddr`. Running out of memory counts as MISS_UNDECODED. */
enum data_miss data_code_init(struct data_code *code, struct data_binary *binary, uint64_t elf_vaddr);
void data_code_deinit(struct data_code *code);

/* The operation that starts at `elf_vaddr`, or DATA_NOWHERE. */
uint32_t data_code_find(const struct data_code *code, uint64_t elf_vaddr);

/* Fills in the hints and residents of code whose blocks are known. `blocks` has that of each operation. */
MUST_CHECK bool data_code_place_variables(struct data_code *code, struct data_binary *binary, const uint32_t *blocks);
