/* Which CPython a file holds, and where that build keeps what a walk reads. The file is untrusted. */
#pragma once

#include "abi/arch.h"
#include "abi/python.h"
#include "runtime/runtime.h"

/* The table of offsets is x86-64's. The GIL has two mutexes, and each is a word longer on arm64. */
#define PYTHON_GIL_GROWTH_BYTES BY_ISA(ISA_HOST, 0, 16)

struct python_build {
    char title[RUNTIME_TITLE_BYTES];
    const char *problem; /* why its frames cannot be read, or NULL; only then is the rest valid */
    unsigned minor;
    struct python_layout layout;
    uint64_t gil_elf_vaddr, current_state_elf_vaddr; /* 0 from 3.12 */
};

bool python_is_in_file(struct elf_file *file);

struct python_build python_build_of(struct elf_file *file);
