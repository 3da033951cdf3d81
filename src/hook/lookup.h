/*
 * Finding functions in the loaded libraries. dlsym() will not do: for a name that is absent it calls malloc, which may
 * not be ready, and changes what dlerror() says; and it cannot see libraries that were opened with RTLD_LOCAL.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* From its start to its dynamic section, which linkers put after the code. */
struct library {
    uintptr_t low, high;
};

static inline bool library_holds(struct library library, const void *address)
{
    return (uintptr_t)address - library.low < library.high - library.low;
}

struct definition {
    void *function;         /* the first after the hook's, in the order of loading, or NULL */
    struct library library; /* which has that */
    bool is_preempted;      /* something before the hook defines it too, and so gets the program's calls */
};

/* While there is one thread. It calls nothing, not even strcmp(): a sanitizer that is starting may stand in for that.
 */
struct definition lookup_next(const char *name);

/* Likewise, but the C library's own, or NULL. */
void *lookup_in_libc(const char *name);

/* At any later time. It takes the loader's lock on the list of libraries. */
void *lookup_late(const char *name);
