/*
 * The executable mappings of one process. Events are applied in order of time, so only the present is kept. The kernel
 * announces no unmapping: a mapping stays until another takes its place.
 */
#pragma once

#include "base/error.h"
#include "base/vector.h"

/* Whatever the caller knows a mapped file by. Nothing in this folder looks inside it. */
struct binary;

struct mapping {
    uint64_t start, end, file_offset;
    uint64_t mapped_ns; /* 0 if it was there before dwell looked */
    struct binary *binary;
    bool replaced_another;

    /* For the caller; a new mapping has them zeroed. */
    bool prepared, usable;
    uint64_t bias;    /* address - ELF virtual address */
    uint64_t used_ns; /* when a walk last went through it */
};

/* A zeroed space is empty. */
struct address_space {
    VECTOR(struct mapping) mappings; /* sorted and disjoint */
};

enum {
    MAPPING_LIMIT = 1 << 16
};

void address_space_deinit(struct address_space *space);

/* Makes `into` a copy of `from`. */
MUST_CHECK struct error *address_space_copy(struct address_space *into, const struct address_space *from);

/*
 * Adds a mapping over whatever was there; `replaced_ret` says whether that was other code. Announcing again what is
 * already mapped changes nothing, and past MAPPING_LIMIT a mapping only removes what it covers.
 */
MUST_CHECK struct error *address_space_map(struct address_space *space, struct mapping mapping, bool *replaced_ret);

/* The mapping that holds `address`, or NULL. It is valid until the space changes. */
struct mapping *address_space_find(const struct address_space *space, uint64_t address);

/* Likewise, the last mapping that ends at or before `address`. */
struct mapping *address_space_find_before(const struct address_space *space, uint64_t address);
