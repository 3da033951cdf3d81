/*
 * jemalloc's own functions, whose blocks mix with malloc's. A program that looks for them at run time finds these even
 * where there is no jemalloc, so they then make do with the standard ones.
 */
#include <stdlib.h>
#include <string.h>

#include "hook/blocks.h"
#include "hook/next.h"

enum {
    FLAGS_LOG_ALIGNMENT = 0x3f,
    FLAG_ZERO = 0x40,
};

HOOK_EXPORT void *mallocx(size_t size, int flags);
HOOK_EXPORT void *rallocx(void *block, size_t size, int flags);
HOOK_EXPORT void dallocx(void *block, int flags);
HOOK_EXPORT void sdallocx(void *block, size_t size, int flags);

static void *imitate_mallocx(size_t size, int flags)
{
    void *block = next.memalign((size_t)1 << (flags & FLAGS_LOG_ALIGNMENT), size);
    return block && flags & FLAG_ZERO ? memset(block, 0, size) : block;
}

static void *imitate_rallocx(void *block, size_t size, int flags)
{
    return flags & (FLAGS_LOG_ALIGNMENT | FLAG_ZERO) ? NULL : next.realloc(block, size);
}

void *mallocx(size_t size, int flags)
{
    if (next.mallocx && sampler_skips(size))
        return next.mallocx(size, flags);
    struct allocation allocation = allocation_begin(size, HOOK_CALLER);
    return allocation_end(&allocation, (next.mallocx ? next.mallocx : imitate_mallocx)(size, flags));
}

void *rallocx(void *block, size_t size, int flags)
{
    struct reallocation reallocation = reallocation_begin(block, size, HOOK_CALLER);
    return reallocation_end(&reallocation, (next.rallocx ? next.rallocx : imitate_rallocx)(block, size, flags));
}

static void prepare_to_free(const void *block)
{
    next_prepare();
    if (block_may_be_sampled(block))
        block_release(block);
}

void dallocx(void *block, int flags)
{
    prepare_to_free(block);
    if (next.dallocx)
        next.dallocx(block, flags);
    else
        free(block);
}

void sdallocx(void *block, size_t size, int flags)
{
    prepare_to_free(block);
    if (next.sdallocx)
        next.sdallocx(block, size, flags);
    else
        free(block);
}
