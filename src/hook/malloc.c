/* The C library's allocation functions. The aligned ones always take the long way: allocators build them on others. */
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

#include "hook/blocks.h"
#include "hook/next.h"

/* C23 */
void free_sized(void *block, size_t size);
void free_aligned_sized(void *block, size_t alignment, size_t size);

static HOOK_APART void *watch_malloc(size_t size, const void *caller)
{
    struct allocation allocation = allocation_begin(size, caller);
    return allocation_end(&allocation, next.malloc(size));
}

HOOK_EXPORT void *malloc(size_t size)
{
    return sampler_skips(size) ? next.malloc(size) : watch_malloc(size, HOOK_CALLER);
}

static HOOK_APART void *watch_calloc(size_t count, size_t size, const void *caller)
{
    struct allocation allocation = allocation_begin(count * size, caller);
    return allocation_end(&allocation, next.calloc(count, size));
}

/* If the product overflows, the call fails and is not reported. */
HOOK_EXPORT void *calloc(size_t count, size_t size)
{
    return sampler_skips(count * size) ? next.calloc(count, size) : watch_calloc(count, size, HOOK_CALLER);
}

static HOOK_APART void *watch_realloc(void *block, size_t size, const void *caller)
{
    struct reallocation reallocation = reallocation_begin(block, size, caller);
    return reallocation_end(&reallocation, next.realloc(block, size));
}

HOOK_EXPORT void *realloc(void *block, size_t size)
{
    if (!block_may_be_sampled(block) && sampler_skips(size))
        return next.realloc(block, size);
    return watch_realloc(block, size, HOOK_CALLER);
}

/* Like the C library's, it calls realloc, which may be the program's own; but by a jump, which keeps the caller. */
HOOK_EXPORT void *reallocarray(void *block, size_t count, size_t size)
{
    size_t total;
    if (__builtin_mul_overflow(count, size, &total)) {
        errno = ENOMEM;
        return NULL;
    }
    return realloc(block, total);
}

static HOOK_APART void watch_free(void *block)
{
    block_release(block);
    next.free(block);
}

HOOK_EXPORT void free(void *block)
{
    if (block_may_be_sampled(block))
        watch_free(block);
    else
        next.free(block);
}

HOOK_EXPORT void free_sized(void *block, size_t size)
{
    (void)size;
    free(block);
}

HOOK_EXPORT void free_aligned_sized(void *block, size_t alignment, size_t size)
{
    (void)alignment;
    (void)size;
    free(block);
}

HOOK_EXPORT int posix_memalign(void **ret, size_t alignment, size_t size)
{
    struct allocation allocation = allocation_begin(size, HOOK_CALLER);
    int cause = next.posix_memalign(ret, alignment, size);
    allocation_end(&allocation, cause ? NULL : *ret);
    return cause;
}

HOOK_EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
    struct allocation allocation = allocation_begin(size, HOOK_CALLER);
    return allocation_end(&allocation, next.aligned_alloc(alignment, size));
}

HOOK_EXPORT void *memalign(size_t alignment, size_t size)
{
    struct allocation allocation = allocation_begin(size, HOOK_CALLER);
    return allocation_end(&allocation, next.memalign(alignment, size));
}

HOOK_EXPORT void *valloc(size_t size)
{
    struct allocation allocation = allocation_begin(size, HOOK_CALLER);
    return allocation_end(&allocation, next.valloc(size));
}

HOOK_EXPORT void *pvalloc(size_t size)
{
    struct allocation allocation = allocation_begin(size, HOOK_CALLER);
    return allocation_end(&allocation, next.pvalloc(size));
}
