/* For arrays of many megabytes that are filled at once, where page faults would take a third of the time. */
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include "base/vector.h"

enum {
    HUGE_PAGE_BYTES = 2 << 20
};

/* Only advice. It covers the block's first and last pages too, or realloc() would have to copy a split mapping. */
static inline void huge_pages_prefer(void *block, size_t bytes)
{
    if (bytes < HUGE_PAGE_BYTES)
        return;
    size_t before = (uintptr_t)block % (size_t)sysconf(_SC_PAGESIZE);
    madvise((char *)block - before, before + bytes, MADV_HUGEPAGE);
}

/* As VECTOR_RESERVE(). */
#define VECTOR_RESERVE_HUGE(vector, extra) \
    (VECTOR_RESERVE(vector, extra) &&      \
     (huge_pages_prefer((vector)->items, (vector)->capacity * sizeof(*(vector)->items)), true))
