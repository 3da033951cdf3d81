/* What is known about unwinding one ELF file. Its memory does not follow the number of rows in the file's CFI. */
#pragma once

#include "abi/arch.h"
#include "abi/rule.h"
#include "object/elf_file.h"

struct unwind_module;

/*
 * `debug_file` may be NULL; it is read for .debug_frame alone. Both must outlive the module. Damaged CFI is no error:
 * it truncates the stacks that need it. One thread at a time, but for unwind_module_function_start().
 */
MUST_CHECK struct error *unwind_module_create(struct elf_file *file, struct elf_file *debug_file,
                                              struct unwind_module **ret);
void unwind_module_destroy(struct unwind_module *module);
DEFINE_CLEANUP(struct unwind_module, unwind_module_destroy)

enum isa unwind_module_isa(const struct unwind_module *module);

/* The start of the FDE or the Go function that covers `elf_vaddr`. Any thread may call this at any time. */
bool unwind_module_function_start(struct unwind_module *module, uint64_t elf_vaddr, uint64_t *ret);

/* Whether it is Go, but its table of functions cannot be used. */
bool unwind_module_lacks_go_table(const struct unwind_module *module);

/* A rule that holds from `elf_vaddr` until the next one's. */
struct rule_row {
    uint64_t elf_vaddr;
    struct rule rule;
};

/*
 * Compiles the small rules for `size` bytes from `elf_vaddr` into `rows`, which has room for `size`, and returns how
 * many there are. The first starts at `elf_vaddr`, and neighbours differ. Code without CFI is RULE_MISS, but for the
 * addresses at which a walk has worked out a rule. Stepping by a rule gives exactly the frame that unwind_walk() gives.
 */
size_t unwind_module_compile(struct unwind_module *module, uint64_t elf_vaddr, size_t size, struct rule_row *rows);
