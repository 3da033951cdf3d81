/* One file of a spool, and where its records are. Its end may still be in memory. Private to the spool. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/vector.h"

#define SPOOL_FILE_FULL_BYTES (1 * MIB) /* at most, unless its one record is larger */

enum slot_state {
    SLOT_WAITING,
    SLOT_TAKEN,
    SLOT_GONE,
};

struct spool_slot {
    uint32_t offset;
    uint32_t size : 30, state : 2;
};

struct spool_file {
    uint64_t sequence;
    uint64_t disk_bytes;
    struct buffer tail; /* what follows those */
    VECTOR(struct spool_slot) slots;
    uint32_t counts[SLOT_GONE + 1]; /* of the slots in each state */
    bool is_closed;                 /* nothing more is appended */
};

void spool_file_deinit(struct spool_file *file);

/* Finds the waiting records of a file that has only its sequence. Adds those that are lost to `*damaged`. */
MUST_CHECK struct error *spool_file_load(struct spool_file *file, int folder_fd, uint64_t *damaged);

/* On failure nothing has changed. */
MUST_CHECK struct error *spool_file_append(struct spool_file *file, struct text body);

/* Moves the tail to the disk, and syncs it. Returns 0 or an errno value, and then nothing has changed. */
MUST_CHECK int spool_file_write(struct spool_file *file, int folder_fd);

/* Returns 0 or an errno value, which is ESTALE if the record is no longer to be had. */
MUST_CHECK int spool_file_read(const struct spool_file *file, int folder_fd, const struct spool_slot *slot,
                               struct buffer *body);

/* Marks the record, as far as the disk allows, so that a later spool passes over it. */
void spool_file_mark_done(struct spool_file *file, int folder_fd, const struct spool_slot *slot);

static inline void spool_file_set_state(struct spool_file *file, struct spool_slot *slot, enum slot_state state)
{
    file->counts[slot->state]--;
    file->counts[state]++;
    slot->state = state;
}

static inline bool spool_file_is_spent(const struct spool_file *file)
{
    return file->counts[SLOT_GONE] == file->slots.count;
}

static inline uint64_t spool_file_bytes(const struct spool_file *file)
{
    return file->disk_bytes + file->tail.length;
}
