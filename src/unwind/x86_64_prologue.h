/* The size of a frame that the CFI describes by another register than the stack pointer. */
#pragma once

#include "unwind/x86_64_trace.h"

/*
 * Gives the registers at `elf_vaddr`, a frame_address(), in terms of those at the start of the FDE. False if the stack
 * pointer may have other values there, as after alloca().
 */
bool x86_follow_prologue(struct x86_trace *trace, const struct elf_file *file, const struct cfi_fde *fde,
                         uint64_t elf_vaddr, bool is_exact, struct trace_path *ret);
