/*
 * The weights of stacks, in about two bytes each. A blob is a run of sections, one for each generation of the
 * dictionary that its stacks are from. A section begins with LEB128 numbers:
 *
 *     generation, count, first stack, unit, the orders of the codes for gaps, samples and units, bytes that follow
 *
 * Then come bits, lowest first, with three numbers for each stack: how many ids it skips, its samples less one, and its
 * weight in units less one. Where every sample weighs one unit, the last is left out and its order is 64.
 * In the code of order K, a number of N > K bits is N - K zeroes, a one, and all its bits but the highest. A smaller
 * number is a one and K bits.
 */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/vector.h"

#define WEIGHT_MAX ((uint64_t)INT64_MAX)

struct weight {
    uint64_t stack;          /* of 32 bits */
    uint64_t value, samples; /* each from 1 to WEIGHT_MAX */
};

struct weights {
    uint64_t generation;
    VECTOR(struct weight) stacks; /* in the order of their ids, none twice */
};

void weights_deinit(struct weights *weights);

/* Appends a section, unless there are no stacks. */
void weights_encode(const struct weights *weights, struct buffer *blob);

/* Replaces `weights` with the next section. */
MUST_CHECK struct error *weights_decode(struct cursor *blob, struct weights *weights);
