/*
 * What a later period of a loop may need from an earlier one: the waits that go on, whose later pieces have no stack,
 * and the blocks that are held. It has tables of its own, so it outlasts the builder's.
 */
#pragma once

#include "base/map.h"
#include "profile/merge.h"

struct carried_wait {
    struct profile_sample sample; /* its first piece, in the carry's profile */
    uint64_t written_ns;          /* the files of the periods that begin before this have that piece */
    uint64_t news, news_row;      /* which of the loop's news had that piece, and where */
    uint64_t seen_ns;             /* the end of its latest piece */
};

struct carry {
    struct profile *profile; /* a block that is no longer held has no `samples` */
    struct map waits;        /* by tid */
    struct map blocks;       /* row + 1 by id */
};

MUST_CHECK struct error *carry_init(struct carry *carry);
void carry_deinit(struct carry *carry);

/* A `copier` leads into the carry's profile. A new wait replaces the thread's last. */
MUST_CHECK struct error *carry_begin_wait(struct carry *carry, struct copier *copier, struct profile_sample sample,
                                          struct profile_wait wait, struct carried_wait **ret);
void carry_end_wait(struct carry *carry, uint32_t tid);

MUST_CHECK struct error *carry_hold_block(struct carry *carry, struct copier *copier, struct profile_block block);
void carry_release_block(struct carry *carry, uint64_t id);

/* Whether most of its rows are of what has ended. */
bool carry_is_wasteful(const struct carry *carry);

/* Replaces the profile with one that lacks what has ended, and the waits last seen before `stale_ns`. */
MUST_CHECK struct error *carry_compact(struct carry *carry, uint64_t stale_ns);
