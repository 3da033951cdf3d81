/* The one connection that writes, and what its transactions share. For one thread at a time. */
#pragma once

#include "service/store/dictionary.h"
#include "service/store/steady_clock.h"

enum {
    CHECKPOINT_PATIENCE_MS = 100 /* for readers, which begin a new transaction more often than that */
};

/* Saved with every commit, and put back when a transaction fails. */
struct ledger {
    struct moment saved;
    uint64_t generation; /* of the dictionary that pushes add to */
    uint64_t series, oldest_unix_ns, newest_unix_ns, evicted_bytes;
};

/* How the limit of the disk is shared out. */
struct budget {
    uint64_t log_bytes;  /* which is also the most that one transaction can add to the database */
    uint64_t file_bytes; /* for the database */
    uint64_t used_bytes; /* for its pages that are in use, before a transaction */
};

/* `max_disk_bytes` is 0, or at least STORE_MIN_DISK_BYTES. */
struct budget budget_of(uint64_t max_disk_bytes);

struct writer {
    struct store_settings settings;
    struct budget budget;
    struct database *database;
    int file_fd;             /* the database's, borrowed */
    uint64_t reserved_bytes; /* of that file, as far as the disk is known to have room for it */
    struct steady_clock clock;
    struct moment now; /* when the transaction began */
    struct ledger ledger;
    struct dictionary *dictionary; /* that of the ledger's generation when a transaction begins; may be NULL between */
    size_t committed_bytes;        /* its size when it was last the same as on disk */
    uint64_t checkpoint_at_bytes;
    uint64_t failures; /* that no caller was told of */

    bool extent_is_stale; /* entries have gone since the oldest and newest time were found */
    uint64_t extent_found_ns;
};

/* Call writer_deinit() also if this fails. */
MUST_CHECK struct error *writer_init(struct writer *writer, const struct store_settings *settings,
                                     struct engine *engine, const char *path, int file_fd);
void writer_deinit(struct writer *writer);

typedef struct error *transaction(struct writer *writer, void *context);

/*
 * Commits all that `body` does, or nothing. It may be called twice, and may be NULL. REFUSAL_TOO_LARGE means that less
 * at a time might do.
 */
MUST_CHECK struct error *writer_transact(struct writer *writer, transaction *body, void *context);

/* For a body that goes on after an error, which may have ended the transaction: undoes its statements so far. */
MUST_CHECK struct error *writer_start_over(struct writer *writer);

struct disk_use {
    uint64_t file_bytes, used_bytes;
};

MUST_CHECK struct error *writer_disk_use(struct writer *writer, struct disk_use *ret);
