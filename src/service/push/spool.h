/*
 * A bounded queue of requests' bodies, in a folder of files that are only appended to (segment.h). What a flush has
 * written survives any end of the process or the machine. A removal is not synced, so after a loss of power a body may
 * come again. One thread at a time.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#define SPOOL_MAX_MEMORY_BYTES (4 * MIB) /* of what the disk does not take */

struct spool;

/* Begins with the bodies that the folder has. Fails as spool_folder_open() does, and on files of a later version. */
MUST_CHECK struct error *spool_open(const char *path, uint64_t max_bytes, struct spool **ret);

/* What has not been flushed is lost. */
void spool_close(struct spool *spool);
DEFINE_CLEANUP(struct spool, spool_close)

/* The oldest bodies make room for it. */
MUST_CHECK struct error *spool_add(struct spool *spool, struct text body);

/* On failure, the newest bodies stay in memory, where they can be taken, and the next flush tries again. */
MUST_CHECK struct error *spool_flush(struct spool *spool);

/* Stands for a body, also once that has gone. */
struct spool_ticket {
    uint64_t sequence;
    uint32_t row;
};

/* Takes the oldest or the newest body that is not taken yet. It stays in the spool. False if there is none. */
MUST_CHECK bool spool_take(struct spool *spool, bool newest, struct spool_ticket *ret);
void spool_give_back(struct spool *spool, struct spool_ticket ticket);

/* Replaces the buffer's contents with a body. The code ESTALE says that it has been dropped, now or earlier. */
MUST_CHECK struct error *spool_read(struct spool *spool, struct spool_ticket ticket, struct buffer *body);

/* False if it has been dropped. */
bool spool_remove(struct spool *spool, struct spool_ticket ticket);

struct spool_state {
    uint64_t bytes, bodies;    /* that are in it */
    uint64_t evicted, damaged; /* bodies dropped since it was opened */
};

struct spool_state spool_state(const struct spool *spool);
