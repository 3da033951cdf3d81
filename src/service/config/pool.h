/* Memory that is freed all at once, and of which a configuration may take only so much. */
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "base/vector.h"

#define POOL_LIMIT_BYTES (32 * MIB)

/* A zeroed pool is empty. */
struct pool {
    VECTOR(void *) blocks;
    size_t bytes;
};

void pool_deinit(struct pool *pool);

/* Counts memory that is kept elsewhere towards the limit. */
MUST_CHECK struct error *pool_charge(struct pool *pool, size_t bytes);

/* Points `*pointer_ret` at `count` zeroed items. */
MUST_CHECK struct error *pool_allocate(struct pool *pool, size_t count, size_t item_bytes, void *pointer_ret);
#define POOL_NEW(pool, count, pointer_ret) pool_allocate(pool, count, sizeof(__typeof__(**(pointer_ret))), pointer_ret)

/* As a C string. */
MUST_CHECK struct error *pool_copy(struct pool *pool, struct text text, const char **ret);
