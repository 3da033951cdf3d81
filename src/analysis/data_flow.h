/*
 * What each instruction of a function refers to. DWARF says which variable a register holds, but most addresses are in
 * temporaries: so types are carried forward from variables, through loads, sums, spills and calls, until nothing
 * changes.
 */
#pragma once

#include "analysis/data_code.h"

struct data_site {
    enum data_miss miss;
    struct data_reach reach;                /* without a miss */
    const struct data_operation *operation; /* NULL if it was not decoded */
};

/* The last function that was asked about. A zeroed one has none. */
struct data_flow {
    struct data_code code;
    enum data_miss miss;
    struct data_site *sites; /* for each operation */
};

/* The result is valid until the next call. Asking in the order of addresses follows each function about once. */
struct data_site data_flow_site(struct data_flow *flow, struct data_binary *binary, uint64_t elf_vaddr);
void data_flow_deinit(struct data_flow *flow);

/* NULL for an architecture that has none. */
const struct data_machine *data_machine_of(const struct elf_file *file);
