/* Turning pushes into entries. */
#pragma once

#include "service/store/writer.h"

/* A push on its way. The writer fills in the outcome. */
struct addition {
    const struct store_push *push;
    bool is_repeat;
    struct error *error;
};

/* Refuses what could never be stored. It needs no writer, and comes first. */
MUST_CHECK struct error *adding_check(const struct store_push *push);

/* Stores the pushes, in one commit if they fit. */
void adding_commit(struct writer *writer, struct addition **additions, size_t count);
