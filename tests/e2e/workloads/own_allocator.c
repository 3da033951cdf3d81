/* A small allocator whose functions end in all the usual ways: by returning, and by jumping to one another or memset.
 */
#include <stddef.h>
#include <string.h>

static char arena[1 << 16];
static size_t used;
static void **freed;

void *malloc(size_t size)
{
    void **block = freed;
    if (block && size <= sizeof(*block)) {
        freed = *block;
        return block;
    }
    if (size > sizeof(arena) - used)
        return NULL;
    used += (size + 15) & ~(size_t)15;
    return arena + sizeof(arena) - used;
}

void free(void *block)
{
    if (!block)
        return;
    *(void **)block = freed;
    freed = block;
}

void *calloc(size_t count, size_t size)
{
    void *volatile block = malloc(count * size);
    return block ? memset(block, 0, count * size) : NULL;
}

void *memalign(size_t alignment, size_t size)
{
    while (used % alignment)
        used++;
    return malloc(size);
}
