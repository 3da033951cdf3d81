/* Ranges of addresses, each with a number: collected in any order, flattened once, then searched. */
#pragma once

#include "base/vector.h"

struct span {
    uint64_t start, end;
    uint32_t value;
};

/* A zeroed one is empty. Released by vector_deinit(). */
struct spans {
    struct span *items;
    size_t count, capacity;
};

/* Sorts the spans and cuts them apart: where several overlap, the greatest value stays. False if memory runs out. */
MUST_CHECK bool spans_flatten(struct spans *spans);

/* The flattened span that covers `address`, or NULL. */
const struct span *spans_find(const struct spans *spans, uint64_t address);
