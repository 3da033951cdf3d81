/*
 * A binary's counts as LLVM looks them up: by linkage name, and within a function by the line's offset from the
 * function's first and its discriminator. An inlined call has the records of its callee below it.
 */
#pragma once

#include "analysis/execution.h"

enum record_kind {
    RECORD_FUNCTION,
    RECORD_LINE,
    RECORD_INLINED,
    RECORD_TARGET, /* of a line's call */
};

struct llvm_record {
    uint32_t parent; /* row 0 is that of the functions */
    enum record_kind kind;
    uint32_t line_offset, discriminator;
    struct text name;                   /* lives as long as the execution */
    double count;                       /* of a function or an inlined call: the total of its instructions */
    double entries;                     /* of a function */
    uint32_t first_child, next_sibling; /* in the order of the file; 0 ends them */
};

/* A zeroed set may be given to llvm_records_deinit(). */
struct llvm_records {
    VECTOR(struct llvm_record) all;
    struct index index;
    double left_out; /* the weight of code whose function has no usable name or first line */
    bool has_weight; /* that was not left out */
    bool has_llvm_code, has_discriminators;
};

MUST_CHECK struct error *llvm_records_init(struct llvm_records *records, struct execution *execution);
void llvm_records_deinit(struct llvm_records *records);
