/* The functions that the program would have called without the hook. */
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include "hook/hook.h"
#include "hook/lookup.h"

/* X(mangled name, takes an alignment, throws) */
#define NEW_OPERATORS(X)                               \
    X(_Znwm, false, true)                              \
    X(_Znam, false, true)                              \
    X(_ZnwmRKSt9nothrow_t, false, false)               \
    X(_ZnamRKSt9nothrow_t, false, false)               \
    X(_ZnwmSt11align_val_t, true, true)                \
    X(_ZnamSt11align_val_t, true, true)                \
    X(_ZnwmSt11align_val_tRKSt9nothrow_t, true, false) \
    X(_ZnamSt11align_val_tRKSt9nothrow_t, true, false)

#define DELETE_OPERATORS(X)                \
    X(_ZdlPv)                              \
    X(_ZdaPv)                              \
    X(_ZdlPvm)                             \
    X(_ZdaPvm)                             \
    X(_ZdlPvRKSt9nothrow_t)                \
    X(_ZdaPvRKSt9nothrow_t)                \
    X(_ZdlPvSt11align_val_t)               \
    X(_ZdaPvSt11align_val_t)               \
    X(_ZdlPvmSt11align_val_t)              \
    X(_ZdaPvmSt11align_val_t)              \
    X(_ZdlPvSt11align_val_tRKSt9nothrow_t) \
    X(_ZdaPvSt11align_val_tRKSt9nothrow_t)

#define OPERATOR_NUMBER(name, ...) OPERATOR##name,
enum operator_number {
    NEW_OPERATORS(OPERATOR_NUMBER) DELETE_OPERATORS(OPERATOR_NUMBER) OPERATOR_COUNT
};

enum operators_kind {
    OPERATORS_UNKNOWN,
    OPERATORS_STANDARD, /* the C++ library's, now or once it is loaded: malloc and free by other names */
    OPERATORS_NATIVE,   /* the allocator's, which pass malloc by */
    OPERATORS_REPLACED, /* the program's, at least in part: what they take from malloc is counted there */
};

struct next {
    void *(*malloc)(size_t size);
    void (*free)(void *block);
    void *(*calloc)(size_t count, size_t size);
    void *(*realloc)(void *block, size_t size);
    int (*posix_memalign)(void **ret, size_t alignment, size_t size);
    void *(*aligned_alloc)(size_t alignment, size_t size);
    void *(*memalign)(size_t alignment, size_t size);
    void *(*valloc)(size_t size);
    void *(*pvalloc)(size_t size);
    void *(*mmap)(void *address, size_t size, int protection, int flags, int fd, off_t offset);
    void *(*mremap)(void *address, size_t old_size, size_t size, int flags, ...);
    int (*munmap)(void *address, size_t size);
    int (*mlockall)(int flags);
    int (*dlclose)(void *handle);
    int (*getrlimit)(__rlimit_resource_t resource, struct rlimit *ret);
    int (*setrlimit)(__rlimit_resource_t resource, const struct rlimit *limit);
    int (*prlimit)(pid_t pid, __rlimit_resource_t resource, const struct rlimit *limit, struct rlimit *old_ret);

    /* These may be NULL. */
    void *(*mallocx)(size_t size, int flags);
    void *(*rallocx)(void *block, size_t size, int flags);
    void (*dallocx)(void *block, int flags);
    void (*sdallocx)(void *block, size_t size, int flags);
    void *operators[OPERATOR_COUNT];

    enum operators_kind operators_kind;
    struct library allocator;
    bool is_malloc_preempted; /* the program has its own */
    bool is_second_hook, is_prepared;
};

/* Of this, only `free` may be called before next_prepare(). */
HOOK_SHARED struct next next;

void next_look_up(void);

/* The first call comes while there is one thread, since starting another allocates. */
HOOK_INLINE void next_prepare(void)
{
    if (!HOOK_LIKELY(next.is_prepared))
        next_look_up();
}

/* An operator, even of a library that was loaded after the start. NULL if there is none. */
void *next_operator(enum operator_number number);
void next_forget_late_operators(void);
