/* Where in a function's code its start and its end can be seen. */
#pragma once

#include "abi/allocator.h"
#include "base/vector.h"
#include "object/elf_file.h"

struct function_start {
    uint64_t elf_vaddr;
    bool returns_block; /* only its result matters, and nothing that it stores */
};

struct function_exit {
    uint64_t elf_vaddr;
    enum site_kind kind;
    struct early_return early; /* for SITE_EARLY_RETURN */
};

struct function_exits {
    VECTOR(struct function_exit) exits;
};

void function_exits_deinit(struct function_exits *exits);

/*
 * Fills a zeroed list with the instructions by which the functions return, also after they have jumped to others of the
 * same binary; or with cheaper ones that lead only there. Fails if some of the code cannot be decoded, or can be in two
 * ways. `debug_file` may be NULL.
 */
MUST_CHECK struct error *probe_sites_find_exits(struct elf_file *file, struct elf_file *debug_file,
                                                const struct function_start *starts, size_t start_count,
                                                struct function_exits *ret);

/*
 * The cheapest instruction to probe that every call reaches once, with its stack pointer unchanged and likewise its
 * first argument, or else its first four.
 */
uint64_t probe_sites_find_entry(const struct elf_file *file, uint64_t start_elf_vaddr, uint64_t size_bytes,
                                bool has_one_argument);

/* What a breakpoint and a single step take on this machine, each with the SIGTRAP that this catches meanwhile. */
struct probe_costs {
    uint64_t trap_ns, step_ns;
};
struct probe_costs probe_sites_measure(void);
