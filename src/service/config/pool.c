#include "service/config/pool.h"

#define BLOCK_OVERHEAD_BYTES 32

void pool_deinit(struct pool *pool)
{
    VECTOR_EACH(block, &pool->blocks)
        free(*block);
    vector_deinit(&pool->blocks);
}

struct error *pool_charge(struct pool *pool, size_t bytes)
{
    pool->bytes += MIN(bytes, POOL_LIMIT_BYTES) + BLOCK_OVERHEAD_BYTES;
    if (pool->bytes > POOL_LIMIT_BYTES)
        return error_new("the configuration takes more than the limit of %zu MiB of memory", POOL_LIMIT_BYTES / MIB);
    return NULL;
}

struct error *pool_allocate(struct pool *pool, size_t count, size_t item_bytes, void *pointer_ret)
{
    TRY(pool_charge(pool, MIN(count, POOL_LIMIT_BYTES) * item_bytes));
    TRY_ALLOC(VECTOR_RESERVE(&pool->blocks, 1));
    void *block = calloc(MAX(count, 1), item_bytes);
    TRY_ALLOC(block);
    pool->blocks.items[pool->blocks.count++] = block;
    memcpy(pointer_ret, &block, sizeof(block));
    return NULL;
}

struct error *pool_copy(struct pool *pool, struct text text, const char **ret)
{
    char *copy;
    TRY(POOL_NEW(pool, text.length + 1, &copy));
    if (text.length)
        memcpy(copy, text.bytes, text.length);
    *ret = copy;
    return NULL;
}
