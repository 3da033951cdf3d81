#include "service/store/database.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/vector.h"
#include "service/refusal.h"

enum {
    LOCK_PATIENCE_MS = 5000,
    LOG_FRAME_BYTES = ENGINE_PAGE_BYTES + 24,
};

struct prepared {
    const char *sql;
    sqlite3_stmt *statement;
};

struct database {
    struct engine *engine;
    sqlite3 *handle;
    VECTOR(struct prepared) prepared;
    uint64_t log_bytes;
};

static struct error *last_error(const struct database *database)
{
    struct engine *engine = database->engine;
    int status = engine->sqlite3_extended_errcode(database->handle);
    if (status == SQLITE_IOERR_DATA)
        return error_damaged("a page of the database fails its checksum");
    switch (status & 0xff) {
    case SQLITE_NOMEM:
        return error_no_memory();
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
        return error_damaged(engine->sqlite3_errmsg(database->handle));
    case SQLITE_BUSY:
        return error_new("another program holds the database, as a backup does; try again later");
    case SQLITE_FULL:
        if (!engine->log_overflowed)
            return error_disk_full();
        engine->log_overflowed = false;
        return REFUSE(REFUSAL_TOO_LARGE, "it would take more than the %zu KiB that the store may write at once",
                      (size_t)engine->max_log_bytes / KIB);
    default:
        return error_new("SQLite: %s (code %d)", engine->sqlite3_errmsg(database->handle), status);
    }
}

static int note_log(void *context, __attribute__((unused)) sqlite3 *handle, __attribute__((unused)) const char *name,
                    int frames)
{
    ((struct database *)context)->log_bytes = (uint64_t)frames * LOG_FRAME_BYTES;
    return SQLITE_OK;
}

static struct error *set_up_writing(struct database *database)
{
    struct engine *engine = database->engine;
    uint64_t pages;
    TRY(database_get(database, SQL("PRAGMA page_count"), &pages, 1));
    if (!pages) {
        TRY(database_run_script(database, "PRAGMA page_size = 4096"));
        engine->sqlite3_file_control(database->handle, NULL, SQLITE_FCNTL_RESERVE_BYTES, &(int){ENGINE_CHECKSUM_BYTES});
        TRY(database_run_script(database, "PRAGMA auto_vacuum = INCREMENTAL"));
    }
    /* The hook also turns off SQLite's own checkpoints. */
    engine->sqlite3_wal_hook(database->handle, note_log, database);
    char limit[64];
    engine->sqlite3_file_control(database->handle, NULL, SQLITE_FCNTL_PERSIST_WAL, &(int){true});
    snprintf(limit, sizeof(limit), "PRAGMA journal_size_limit = %" PRIu64, engine->max_log_bytes / 2);
    TRY(database_run_script(database, limit));
    return database_run_script(database, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                                         "PRAGMA secure_delete = OFF; PRAGMA cache_size = -32768");
}

struct error *database_open(struct engine *engine, const char *path, bool for_writing, struct database **ret)
{
    CLEANUP(database_close_pointer) struct database *database = calloc(1, sizeof(*database));
    TRY_ALLOC(database);
    database->engine = engine;
    int flags = SQLITE_OPEN_NOMUTEX | (for_writing ? SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE : SQLITE_OPEN_READONLY);
    if (engine->sqlite3_open_v2(path, &database->handle, flags, engine->vfs_name) != SQLITE_OK)
        return last_error(database);
    engine->sqlite3_busy_timeout(database->handle, LOCK_PATIENCE_MS);
    TRY(database_run_script(database, "PRAGMA temp_store = MEMORY; PRAGMA trusted_schema = OFF"));
    TRY(for_writing ? set_up_writing(database) : NULL);
    *ret = TAKE(database);
    return NULL;
}

void database_close(struct database *database)
{
    VECTOR_EACH(prepared, &database->prepared)
        database->engine->sqlite3_finalize(prepared->statement);
    vector_deinit(&database->prepared);
    database->engine->sqlite3_close(database->handle);
    free(database);
}

static struct error *prepare(struct database *database, const char *sql, sqlite3_stmt **ret)
{
    VECTOR_EACH(prepared, &database->prepared) {
        if (prepared->sql == sql) {
            *ret = prepared->statement;
            return NULL;
        }
    }
    TRY_ALLOC(VECTOR_RESERVE(&database->prepared, 1));
    if (database->engine->sqlite3_prepare_v3(database->handle, sql, -1, SQLITE_PREPARE_PERSISTENT, ret, NULL))
        return last_error(database);
    database->prepared.items[database->prepared.count++] = (struct prepared){sql, *ret};
    return NULL;
}

struct rows database_select(struct database *database, struct statement statement)
{
    const struct engine *engine = database->engine;
    struct rows rows = {.database = database};
    if ((rows.error = prepare(database, statement.sql, &rows.prepared)))
        return rows;
    int status = SQLITE_OK, place = 1;
    for (size_t i = 0; i < statement.number_count && status == SQLITE_OK; i++)
        status = engine->sqlite3_bind_int64(rows.prepared, place++, (sqlite3_int64)statement.numbers[i]);
    if (statement.blob.bytes && status == SQLITE_OK)
        status = engine->sqlite3_bind_blob64(rows.prepared, place, statement.blob.bytes, statement.blob.length,
                                             SQLITE_STATIC);
    if (status != SQLITE_OK)
        rows.error = last_error(database);
    return rows;
}

void rows_deinit(struct rows *rows)
{
    error_free(rows_finish(rows));
}

bool rows_next(struct rows *rows)
{
    if (rows->error)
        return false;
    int status = rows->database->engine->sqlite3_step(rows->prepared);
    if (status != SQLITE_ROW && status != SQLITE_DONE)
        rows->error = last_error(rows->database);
    return status == SQLITE_ROW;
}

uint64_t rows_number(const struct rows *rows, int column)
{
    return (uint64_t)rows->database->engine->sqlite3_column_int64(rows->prepared, column);
}

struct text rows_blob(const struct rows *rows, int column)
{
    const struct engine *engine = rows->database->engine;
    const char *bytes = engine->sqlite3_column_blob(rows->prepared, column);
    return bytes ? (struct text){bytes, (size_t)engine->sqlite3_column_bytes(rows->prepared, column)} : text_of("");
}

struct error *rows_finish(struct rows *rows)
{
    if (rows->prepared)
        rows->database->engine->sqlite3_reset(TAKE(rows->prepared));
    return TAKE(rows->error);
}

struct error *database_run(struct database *database, struct statement statement)
{
    struct rows rows = database_select(database, statement);
    while (rows_next(&rows))
        continue;
    return rows_finish(&rows);
}

struct error *database_get(struct database *database, struct statement statement, uint64_t *ret, size_t count)
{
    struct rows rows = database_select(database, statement);
    bool found = rows_next(&rows);
    for (size_t i = 0; i < count; i++)
        ret[i] = found ? rows_number(&rows, (int)i) : 0;
    return rows_finish(&rows);
}

struct error *database_run_script(struct database *database, const char *script)
{
    return database->engine->sqlite3_exec(database->handle, script, NULL, NULL, NULL) ? last_error(database) : NULL;
}

/* After some errors SQLite has rolled back by itself, and this one then fails. */
void database_roll_back(struct database *database)
{
    error_free(database_run(database, SQL("ROLLBACK")));
}

size_t database_changes(const struct database *database)
{
    return (size_t)database->engine->sqlite3_changes(database->handle);
}

uint64_t database_last_id(const struct database *database)
{
    return (uint64_t)database->engine->sqlite3_last_insert_rowid(database->handle);
}

uint64_t database_log_bytes(const struct database *database)
{
    return database->log_bytes;
}

struct error *database_checkpoint(struct database *database, int patience_ms)
{
    const struct engine *engine = database->engine;
    engine->sqlite3_busy_timeout(database->handle, patience_ms);
    int status = engine->sqlite3_wal_checkpoint_v2(database->handle, NULL, SQLITE_CHECKPOINT_RESTART, NULL, NULL);
    struct error *error = status == SQLITE_OK ? NULL : last_error(database);
    engine->sqlite3_busy_timeout(database->handle, LOCK_PATIENCE_MS);
    if (!error)
        database->log_bytes = 0;
    return error;
}
