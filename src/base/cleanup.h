/* Scope guards: a local marked with one is released on every path out of its block. */
#pragma once

#include <stdlib.h>
#include <unistd.h>

#include "base/compiler.h"

#define CLEANUP(function) __attribute__((cleanup(function)))

/* Defines `destroy_pointer`, the guard for a `type *` that `destroy` releases: CLEANUP(destroy_pointer). */
#define DEFINE_CLEANUP(type, destroy)                                                             \
    static inline void destroy##_pointer(type **pointer) /* NOLINT(bugprone-macro-parentheses) */ \
    {                                                                                             \
        if (*pointer)                                                                             \
            destroy(*pointer);                                                                    \
    }

static inline void free_pointer(void *pointer)
{
    free(*(void **)pointer);
}

static inline void close_descriptor(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}

#define AUTO_FREE CLEANUP(free_pointer)
#define AUTO_CLOSE CLEANUP(close_descriptor)

/* Hands a guarded pointer over to a new owner. */
#define TAKE(pointer)                   \
    ({                                  \
        __auto_type taken_ = (pointer); \
        (pointer) = NULL;               \
        taken_;                         \
    })

static inline int take_descriptor(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}
