/*
 * V8's built-in functions and bytecode handlers. Its own compiler makes them while V8 is built, so they have no CFI and
 * follow no ABI. They all have a frame pointer when they call, but many run without a frame otherwise.
 */
#pragma once

#include "unwind/plan.h"

/* ELF virtual addresses. */
struct v8_builtins {
    uint64_t start, end;
};

bool v8_is_in(const struct elf_file *file);

/* An empty range if the file has none. It needs no symbols but the exported ones. */
struct v8_builtins v8_builtins_find(const struct elf_file *file, struct cfi *cfi);

/* As unwind_module_plan(). False if the address is not theirs. */
bool v8_builtins_plan(struct v8_builtins builtins, struct elf_file *file, uint64_t elf_vaddr, bool is_exact,
                      struct plan *ret);
