#include "hook/next.h"

#define LOOK_UP(name) (next.name = lookup_next(#name).function)
#define OPERATOR_NAME(name, ...) #name,

static const char *const operator_names[] = {NEW_OPERATORS(OPERATOR_NAME) DELETE_OPERATORS(OPERATOR_NAME)};
static void *late_operators[OPERATOR_COUNT];

static void first_free(void *block)
{
    next_look_up();
    next.free(block);
}

struct next next = {.free = first_free};

static enum operators_kind look_up_operators(bool is_malloc_preempted)
{
    /* LLVM's C++ library is in two parts, either of which may have the operators. */
    struct library runtime = lookup_next("_ZSt15get_new_handlerv").library;
    struct library llvm = lookup_next("_ZNSt3__19to_stringEi").library;
    bool is_standard = !is_malloc_preempted, is_native = false, is_preempted = false;
    for (size_t i = 0; i < OPERATOR_COUNT; i++) {
        struct definition found = lookup_next(operator_names[i]);
        next.operators[i] = found.function;
        is_standard &= !found.function || library_holds(runtime, found.function) || library_holds(llvm, found.function);
        is_native |= library_holds(next.allocator, found.function);
        is_preempted |= found.is_preempted;
    }
    if (is_native)
        return OPERATORS_NATIVE;
    return is_standard && !is_preempted ? OPERATORS_STANDARD : OPERATORS_REPLACED;
}

void next_look_up(void)
{
    struct definition malloc = lookup_next("malloc");
    next.malloc = malloc.function;
    next.allocator = malloc.library;
    LOOK_UP(free);
    LOOK_UP(calloc);
    LOOK_UP(realloc);
    LOOK_UP(posix_memalign);
    LOOK_UP(aligned_alloc);
    LOOK_UP(memalign);
    LOOK_UP(valloc);
    LOOK_UP(pvalloc);
    LOOK_UP(mmap);
    LOOK_UP(mremap);
    LOOK_UP(munmap);
    LOOK_UP(mlockall);
    LOOK_UP(dlclose);
    LOOK_UP(getrlimit);
    LOOK_UP(setrlimit);
    LOOK_UP(prlimit);
    LOOK_UP(mallocx);
    LOOK_UP(rallocx);
    LOOK_UP(dallocx);
    LOOK_UP(sdallocx);
    next.operators_kind = look_up_operators(malloc.is_preempted);
    next.is_malloc_preempted = malloc.is_preempted;
    next.is_second_hook = lookup_next("dwell_hook").is_preempted;
    next.is_prepared = true;
}

void *next_operator(enum operator_number number)
{
    if (next.operators[number])
        return next.operators[number];
    void *function = __atomic_load_n(&late_operators[number], __ATOMIC_RELAXED);
    if (!function) {
        function = lookup_late(operator_names[number]);
        __atomic_store_n(&late_operators[number], function, __ATOMIC_RELAXED);
    }
    return function;
}

void next_forget_late_operators(void)
{
    for (size_t i = 0; i < OPERATOR_COUNT; i++)
        __atomic_store_n(&late_operators[i], NULL, __ATOMIC_RELAXED);
}
