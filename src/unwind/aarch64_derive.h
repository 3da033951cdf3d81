/* Plans for arm64 code, from its instructions alone. */
#pragma once

#include "unwind/plan.h"

struct aarch64_code {
    uint32_t (*word_at)(void *context, uint64_t address); /* 0 where there is none */
    void *context;
};

/* As unwind_module_plan(), in bounded time. Gives PLAN_NONE rather than a guess. */
void aarch64_derive_plan(const struct aarch64_code *code, uint64_t address, bool is_exact, struct plan *ret);
void aarch64_derive_file_plan(const struct elf_file *file, uint64_t elf_vaddr, bool is_exact, struct plan *ret);

/*
 * Before release 15, LLVM describes a prologue only once it is over, and an epilogue not at all. Says whether the code
 * just before `elf_vaddr` has overtaken the row in that way, and returns where, up to `limit`, the answer changes.
 */
uint64_t aarch64_check_row(const struct elf_file *file, const struct cfi_rows *rows, uint64_t elf_vaddr, uint64_t limit,
                           bool *lags_ret);
