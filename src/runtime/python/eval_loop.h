/* The code of the interpreter's loop, each call of which runs one or more Python frames. */
#pragma once

#include "object/elf_file.h"

#define PYTHON_EVAL_LOOP "_PyEval_EvalFrameDefault"

enum {
    EVAL_LOOP_PART_LIMIT = 4
};

/* The function itself, and the parts that a compiler has moved away from it as cold. Unused ones are empty. */
struct eval_loop {
    struct eval_loop_part {
        uint64_t start, end; /* addresses */
    } parts[EVAL_LOOP_PART_LIMIT];
};

/* Needs no symbol but the function's own. `bias` is address - ELF virtual address. */
MUST_CHECK struct error *eval_loop_find(struct elf_file *file, uint64_t bias, struct eval_loop *ret);

bool eval_loop_holds(const struct eval_loop *loop, uint64_t address);
