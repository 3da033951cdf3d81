/*
 * Reading the kernel's two kinds of ring buffer in place. Records stay where they are until ring_release(), so a
 * round can sort those of all rings by time without copying a stack.
 */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

enum ring_kind {
    RING_PERF,
    RING_BPF
};

struct ring {
    enum ring_kind kind;
    int fd; /* the caller's */
    void *control, *mapping;
    size_t control_bytes, mapping_bytes;
    const uint64_t *head;
    uint64_t *tail;
    const uint8_t *data;
    size_t data_bytes; /* a power of two */

    uint64_t position, end; /* of the unread records */
    uint8_t *unwrapped;     /* a copy of the one perf record in a round that wraps around */
};

/* Maps the buffer of a perf event or of a BPF ring map. */
MUST_CHECK struct error *ring_init(struct ring *ring, enum ring_kind kind, int fd, size_t data_bytes);
void ring_deinit(struct ring *ring);

/* Begins a round with the records that are there now. */
void ring_refresh(struct ring *ring);

/* The next record: with its header from perf, without it from BPF. False at the end of the round. */
bool ring_peek(struct ring *ring, struct cursor *ret);

/* Moves past the record that ring_peek() gave. */
void ring_advance(struct ring *ring, const struct cursor *record);

/* Lets the kernel overwrite the records that have been passed. */
void ring_release(struct ring *ring);
