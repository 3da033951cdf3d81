/* A connection to the store's database, for one thread at a time. Values reach SQL only as parameters. */
#pragma once

#include "base/text.h"
#include "service/store/engine.h"

struct database;

/* Only one connection may be `for_writing`. It makes the file if need be, and its commits reach the disk. */
MUST_CHECK struct error *database_open(struct engine *engine, const char *path, bool for_writing,
                                       struct database **ret);
void database_close(struct database *database);
DEFINE_CLEANUP(struct database, database_close)

/* A statement with its parameters: the numbers, and then the blob if it has bytes, even none. */
struct statement {
    const char *sql; /* a literal: what is prepared for it is kept by its address */
    const uint64_t *numbers;
    size_t number_count;
    struct text blob;
};

#define SQL_BLOB(sql_, blob_, ...)                                    \
    ((struct statement){sql_, (const uint64_t[]){0, __VA_ARGS__} + 1, \
                        ARRAY_SIZE(((const uint64_t[]){0, __VA_ARGS__})) - 1, blob_})
#define SQL(sql_, ...) SQL_BLOB(sql_, (struct text){0}, __VA_ARGS__)

/* A full disk is REFUSAL_NO_ROOM, and a transaction that the log cannot hold is REFUSAL_TOO_LARGE. */
MUST_CHECK struct error *database_run(struct database *database, struct statement statement);

/* Gives the first `count` columns of the first row, or zeroes if there is none. */
MUST_CHECK struct error *database_get(struct database *database, struct statement statement, uint64_t *ret,
                                      size_t count);

/* Runs statements without parameters, and keeps nothing of them. */
MUST_CHECK struct error *database_run_script(struct database *database, const char *script);

/* Ends the transaction, if there is one. */
void database_roll_back(struct database *database);

/* Of the last statement: how many rows it changed, and the id of the one that it added. */
size_t database_changes(const struct database *database);
uint64_t database_last_id(const struct database *database);

/* What the log held after the last commit. */
uint64_t database_log_bytes(const struct database *database);

/* Moves the log into the database, so that it starts anew. Waits up to `patience_ms` for readers. */
MUST_CHECK struct error *database_checkpoint(struct database *database, int patience_ms);

/* The result of a statement: call rows_next() until it is false, then rows_finish(). */
struct rows {
    struct database *database;
    sqlite3_stmt *prepared;
    struct error *error;
};

struct rows database_select(struct database *database, struct statement statement);
void rows_deinit(struct rows *rows);

bool rows_next(struct rows *rows);
uint64_t rows_number(const struct rows *rows, int column);
/* Valid until the next row. */
struct text rows_blob(const struct rows *rows, int column);
MUST_CHECK struct error *rows_finish(struct rows *rows);
