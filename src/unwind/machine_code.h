/* What the machine code of a file shows about unwinding it. Each call goes by the file's architecture. */
#pragma once

#include "unwind/plan.h"

/* If a trampoline starts at `elf_vaddr`, gives its size and its plan. Functions return to one, but nothing calls it. */
size_t code_trampoline_at(const struct elf_file *file, uint64_t elf_vaddr, struct plan *ret);

/* Whether a call instruction ends just before `elf_vaddr`. */
bool code_follows_call(const struct elf_file *file, uint64_t elf_vaddr);

/*
 * Where the FDE stops being true. Assembly sometimes has one that says nothing, and so claims that there is no frame:
 * glibc's swapcontext() changes stacks under it, and its multiplication of large numbers pushes a register.
 */
uint64_t code_described_end(const struct elf_file *file, const struct cfi_fde *fde);

/* Where the instructions at the file's entry point end, if they are a process's first frame. Else 0. */
uint64_t code_entry_end(const struct elf_file *file);

/* Whether the file is a program, so that nothing but the kernel or the loader enters it at its entry point. */
bool code_is_program(const struct elf_file *file);

/* The plan for an instruction of a runtime's own assembly: around a signal's return, or a thread's start. */
bool code_known_plan(const struct elf_file *file, uint64_t elf_vaddr, bool is_exact, struct plan *ret);

/* Works out plans from x86-64 instructions, with a fixed amount of memory and of time for each. */
struct code_reader;

/* NULL when memory runs out. */
struct code_reader *code_reader_create(void);
void code_reader_destroy(struct code_reader *reader);

/* Turns to another file. The reader remembers things by `file_id`, which is never 0 nor used for a second file. */
void code_reader_open(struct code_reader *reader, struct elf_file *file, uint64_t file_id);

/* As unwind_module_plan(). Gives PLAN_NONE rather than a guess. */
void code_reader_plan(struct code_reader *reader, uint64_t elf_vaddr, bool is_exact, struct plan *ret);

/* As unwind_module_base_distance(), in the function that `fde` describes. */
bool code_reader_base_distance(struct code_reader *reader, const struct cfi_fde *fde, uint64_t elf_vaddr, bool is_exact,
                               struct cfi_rule cfa, int32_t *ret);
