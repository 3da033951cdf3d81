/*
 * SQLite, loaded on first use, with two guards between it and its files. Each page of the database ends in a checksum,
 * since SQLite itself would take a flipped bit for data. The write-ahead log cannot pass a given size, which SQLite
 * offers no way to ensure.
 */
#pragma once

#include <errno.h>
#include <sqlite3.h>

#include "base/error.h"
#include "base/library.h"

/* An error's `code` where stored data makes no sense. It is no refusal: the fault is the server's. */
#define STORE_DAMAGED EUCLEAN

enum {
    ENGINE_PAGE_BYTES = 4096,
    ENGINE_CHECKSUM_BYTES = 8,
};

#define ENGINE_FUNCTIONS(EACH)      \
    EACH(sqlite3_bind_blob64)       \
    EACH(sqlite3_bind_int64)        \
    EACH(sqlite3_busy_timeout)      \
    EACH(sqlite3_changes)           \
    EACH(sqlite3_close)             \
    EACH(sqlite3_column_blob)       \
    EACH(sqlite3_column_bytes)      \
    EACH(sqlite3_column_int64)      \
    EACH(sqlite3_config)            \
    EACH(sqlite3_errmsg)            \
    EACH(sqlite3_exec)              \
    EACH(sqlite3_extended_errcode)  \
    EACH(sqlite3_file_control)      \
    EACH(sqlite3_finalize)          \
    EACH(sqlite3_last_insert_rowid) \
    EACH(sqlite3_open_v2)           \
    EACH(sqlite3_prepare_v3)        \
    EACH(sqlite3_reset)             \
    EACH(sqlite3_step)              \
    EACH(sqlite3_vfs_find)          \
    EACH(sqlite3_vfs_register)      \
    EACH(sqlite3_vfs_unregister)    \
    EACH(sqlite3_wal_checkpoint_v2) \
    EACH(sqlite3_wal_hook)

struct engine {
    sqlite3_vfs vfs; /* comes first, since SQLite hands it back in place of a context */
    sqlite3_vfs *system;
    char vfs_name[32];
    uint64_t max_log_bytes;
    bool log_overflowed; /* a write was refused for that limit; the connection that writes clears it */
    void *library;
#define ENGINE_DECLARE(name) LIBRARY_FUNCTION(name);
    ENGINE_FUNCTIONS(ENGINE_DECLARE)
};

MUST_CHECK struct error *engine_create(uint64_t max_log_bytes, struct engine **ret);

/* After its connections are closed. */
void engine_destroy(struct engine *engine);

/* "the stored data is damaged: `what`", with the code STORE_DAMAGED. */
NEW_ERROR struct error *error_damaged(const char *what);

/* With the code REFUSAL_NO_ROOM. */
NEW_ERROR struct error *error_disk_full(void);
