/* Where in a function's code its start and its end can be seen. Each architecture implements this. */
#pragma once

#include "base/vector.h"
#include "object/elf_file.h"

struct function_exit {
    uint64_t elf_vaddr;
    bool gives_argument; /* it is a jump to memset or memcpy, which will return its first argument */
};

struct function_exits {
    VECTOR(struct function_exit) exits;
};

void function_exits_deinit(struct function_exits *exits);

/*
 * Fills a zeroed list with the instructions by which the functions return, also after they have jumped to others of the
 * same binary. Fails if some of the code cannot be decoded, or can be in two ways. `debug_file` may be NULL.
 */
MUST_CHECK struct error *probe_sites_find_exits(struct elf_file *file, struct elf_file *debug_file,
                                                const uint64_t *starts, size_t start_count, struct function_exits *ret);

/* The cheapest instruction to probe that every call reaches with its arguments and stack pointer unchanged. */
uint64_t probe_sites_find_entry(const struct elf_file *file, uint64_t start_elf_vaddr);

/* The time that this machine takes to step one instruction, as it must for most probes. It uses SIGTRAP meanwhile. */
uint64_t probe_sites_measure_step_ns(void);
