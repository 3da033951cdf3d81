/*
 * How often each instruction of one binary ran, in proportion, as estimated from samples. Samples measure time, and
 * land unevenly on instructions that run equally often. So a basic block's count is its weight per instruction. Where
 * the samples have branch records, it is how often those show it to have run.
 */
#pragma once

#include "analysis/basic_blocks.h"
#include "analysis/view.h"
#include "object/dwarf.h"

struct executed_instruction {
    uint64_t elf_vaddr;
    uint64_t target_elf_vaddr; /* of a direct call or jump; otherwise 0 */
    double calls;              /* the count of those that it makes */
    uint32_t body, block;
    bool begins_block, is_call, is_jump, falls_through;
};

/* A function with code on some stack, or a part of one that has its own symbol. */
struct executed_body {
    uint64_t start_elf_vaddr, end_elf_vaddr;
    double entries; /* the count of its first block; 0 for a cold part, which is not called */
    double total;   /* the weight of the stacks that it is on, once for each time */
    bool is_cold_part;
};

/* A body's entries, shared out among its callers by the time that each spent in it. */
struct executed_call {
    uint32_t instruction, callee;
    double count;
};

/* A zeroed one may be given to execution_deinit(). */
struct execution {
    struct recorded_binary *binary;
    VECTOR(struct executed_body) bodies;
    VECTOR(struct executed_instruction) instructions; /* all those of the bodies, by address */
    VECTOR(struct basic_block) blocks;
    VECTOR(struct executed_call) calls; /* a pair may be here several times */
    double unplaced;                    /* the weight in the binary that is in no body */

    /* With the first, a weight is a number of instructions that ran, and only bodies that the records show are here. */
    bool is_from_branches;
    uint64_t runs, impossible_runs; /* of the blocks between records, and of those that the code does not allow */
};

/* For each location of the profile, what the selected samples weigh that end there. Waits are left out. */
MUST_CHECK struct error *execution_weigh_locations(const struct view *view, double *weights);

/* Fails unless the recorded file and DWARF for it are to be had. `search` must outlive the result. */
MUST_CHECK struct error *execution_init(struct execution *execution, const struct view *view, uint32_t binary,
                                        const struct debug_search *search);
void execution_deinit(struct execution *execution);

/* The instruction that holds an address, or NULL. */
struct executed_instruction *execution_instruction_at(const struct execution *execution, uint64_t elf_vaddr);

/* As dwarf_find(). */
MUST_CHECK struct error *execution_find_source(struct execution *execution, uint64_t elf_vaddr,
                                               const struct source_frame **frames_ret, size_t *count_ret);

/* As dwarf_problem(). */
const char *execution_source_problem(const struct execution *execution);
