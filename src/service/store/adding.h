/* Turning pushes into entries. */
#pragma once

#include "service/store/writer.h"

/* A push on its way. The writer fills in the outcome. */
struct addition {
    const struct store_push *push;
    VECTOR(fingerprint *) fingerprints; /* for each run of entries with one profile, those of its stacks */
    bool is_repeat;
    struct error *error;
};

/* Leaves the error to the caller. */
void addition_deinit(struct addition *addition);

/* Does what needs no writer, and refuses what could never be stored. */
MUST_CHECK struct error *addition_prepare(struct addition *addition);

/* Stores the pushes, in one commit if they fit. */
void adding_commit(struct writer *writer, struct addition **additions, size_t count);
