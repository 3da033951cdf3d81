/* Places before an instruction from which its frame might be worked out. */
#pragma once

#include "object/elf_file.h"

enum {
    LANDMARK_REACH_BYTES = 4096
};

struct x86_landmarks {
    /* Where a function may start, because the code before need not run into it. The nearest comes first. */
    uint64_t starts[32];
    size_t start_count;

    /* A conditional branch that falls through to the instruction with the frame unchanged, or 0. */
    uint64_t branch;
};

void x86_find_landmarks(const struct elf_file *file, uint64_t elf_vaddr, struct x86_landmarks *ret);
