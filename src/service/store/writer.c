#include "service/store/writer.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "service/refusal.h"
#include "service/store/schema.h"

#define MIN_LOG_BYTES (256 * KIB)
#define MAX_LOG_BYTES (256 * MIB)
#define MAX_CHECKPOINT_BYTES (16 * MIB)
#define DICTIONARY_BYTES (128 * MIB)

enum {
    DISK_PER_LOG = 8,
    LOG_PER_CHECKPOINT = 4,
    LOG_PER_LOG_INDEX = 256, /* the -shm file has 8 bytes for each page of the log, in blocks of 32 KiB */
    OTHER_FILES_BYTES = 48 * KIB,
    LONG_PATIENCE_MS = 5000,
};

struct budget budget_of(uint64_t max_disk_bytes)
{
    if (!max_disk_bytes)
        return (struct budget){MAX_LOG_BYTES, UINT64_MAX, UINT64_MAX};
    uint64_t log_bytes = MIN(MAX(max_disk_bytes / DISK_PER_LOG, MIN_LOG_BYTES), MAX_LOG_BYTES);
    uint64_t file_bytes = max_disk_bytes - log_bytes - log_bytes / LOG_PER_LOG_INDEX - OTHER_FILES_BYTES;
    return (struct budget){log_bytes, file_bytes, file_bytes - log_bytes};
}

static uint64_t checkpoint_interval_bytes(const struct writer *writer)
{
    return MIN(writer->budget.log_bytes / LOG_PER_CHECKPOINT, MAX_CHECKPOINT_BYTES);
}

static uint64_t file_bytes(const struct writer *writer)
{
    struct stat status;
    return fstat(writer->file_fd, &status) == 0 ? (uint64_t)status.st_size : 0;
}

static struct error *load_ledger(struct writer *writer)
{
    uint64_t row[7];
    TRY(database_get(writer->database,
                     SQL("SELECT steady, wall, generation, series, oldest, newest, evicted FROM ledger"), row,
                     ARRAY_SIZE(row)));
    writer->ledger = (struct ledger){{row[0], row[1]}, row[2], row[3], row[4], row[5], row[6]};
    return writer->ledger.generation ? NULL : error_damaged("the ledger is missing");
}

static struct error *save_ledger(struct writer *writer)
{
    struct ledger *ledger = &writer->ledger;
    ledger->saved = writer->now;
    return database_run(
        writer->database,
        SQL("UPDATE ledger SET steady = ?, wall = ?, generation = ?, series = ?, oldest = ?, newest = ?, evicted = ?",
            ledger->saved.steady_ns, ledger->saved.wall_ns, ledger->generation, ledger->series, ledger->oldest_unix_ns,
            ledger->newest_unix_ns, ledger->evicted_bytes));
}

static void forget_dictionary(struct writer *writer)
{
    if (writer->dictionary)
        dictionary_destroy(TAKE(writer->dictionary));
}

static size_t dictionary_bytes(const struct writer *writer)
{
    struct dictionary_size size =
        writer->dictionary ? dictionary_size(writer->dictionary) : (struct dictionary_size){0};
    return size.memory_bytes + size.disk_bytes;
}

/* Its share of the disk is small, since none of it can be evicted before all of its entries. */
static bool is_full(const struct writer *writer, struct dictionary_size size)
{
    return size.memory_bytes > (writer->settings.dictionary_bytes ?: DICTIONARY_BYTES) ||
           size.disk_bytes > writer->budget.log_bytes / 2;
}

static struct error *load_generation(struct writer *writer)
{
    forget_dictionary(writer);
    TRY(dictionary_load(writer->database, writer->ledger.generation, &writer->dictionary));
    writer->committed_bytes = dictionary_bytes(writer);
    return NULL;
}

/* Begins a new generation if the last is full or damaged. */
static struct error *load_dictionary(struct writer *writer)
{
    CLEANUP(error_free_pointer) struct error *error = NULL;
    if (!writer->dictionary || dictionary_size(writer->dictionary).generation != writer->ledger.generation)
        error = load_generation(writer);
    if (error ? error->code != STORE_DAMAGED : !is_full(writer, dictionary_size(writer->dictionary)))
        return TAKE(error);
    /* Damage is for the queries that meet it to report. Pushes need not stop for it. */
    writer->failures += error != NULL;
    writer->ledger.generation++;
    return load_generation(writer);
}

struct error *writer_init(struct writer *writer, const struct store_settings *settings, struct engine *engine,
                          const char *path, int file_fd)
{
    *writer = (struct writer){.settings = *settings, .budget = budget_of(settings->max_disk_bytes), .file_fd = file_fd};
    writer->checkpoint_at_bytes = checkpoint_interval_bytes(writer);
    writer->reserved_bytes = file_bytes(writer);
    TRY(database_open(engine, path, true, &writer->database));
    TRY(schema_upgrade(writer->database, schema_current()));
    TRY(load_ledger(writer));
    writer->extent_is_stale = writer->ledger.series > 0;
    writer->clock = steady_clock_resume(settings, writer->ledger.saved);
    return load_dictionary(writer);
}

void writer_deinit(struct writer *writer)
{
    forget_dictionary(writer);
    database_close_pointer(&writer->database);
}

/*
 * New pages wait in the log until a checkpoint. If the disk had no room for them by then, the log could never start
 * anew, and nothing could be written any more, not even the deletion of what has expired.
 */
static struct error *reserve_pages(struct writer *writer)
{
    uint64_t pages;
    TRY(database_get(writer->database, SQL("PRAGMA page_count"), &pages, 1));
    uint64_t bytes = pages * ENGINE_PAGE_BYTES, from = writer->reserved_bytes;
    if (bytes > from && fallocate(writer->file_fd, FALLOC_FL_KEEP_SIZE, (off_t)from, (off_t)(bytes - from)) < 0 &&
        (errno == ENOSPC || errno == EDQUOT))
        return error_disk_full();
    writer->reserved_bytes = bytes;
    return NULL;
}

struct error *writer_start_over(struct writer *writer)
{
    database_roll_back(writer->database);
    return database_run(writer->database, SQL("BEGIN IMMEDIATE"));
}

static struct error *run_and_commit(struct writer *writer, transaction *body, void *context)
{
    TRY(load_dictionary(writer));
    writer->now = steady_clock_now(&writer->clock);
    TRY(database_run(writer->database, SQL("BEGIN IMMEDIATE")));
    TRY(body ? body(writer, context) : NULL);
    TRY(save_ledger(writer));
    TRY(reserve_pages(writer));
    return database_run(writer->database, SQL("COMMIT"));
}

static struct error *attempt(struct writer *writer, transaction *body, void *context)
{
    struct ledger ledger = writer->ledger;
    struct error *error = run_and_commit(writer, body, context);
    if (error) {
        database_roll_back(writer->database);
        writer->ledger = ledger;
        writer->reserved_bytes =
            MIN(writer->reserved_bytes, file_bytes(writer)); /* a checkpoint may cut off the rest */
        /* One that has not grown is kept, so that a full disk does not have it read again for every push. */
        if (dictionary_bytes(writer) != writer->committed_bytes)
            forget_dictionary(writer);
    }
    writer->committed_bytes = dictionary_bytes(writer);
    return error;
}

struct error *writer_transact(struct writer *writer, transaction *body, void *context)
{
    struct error *error = attempt(writer, body, context);
    if (error && (error->code == REFUSAL_TOO_LARGE || error->code == REFUSAL_NO_ROOM)) {
        /* A log that starts anew has all its room again, also on a full disk. */
        error_free(error);
        TRY(database_checkpoint(writer->database, LONG_PATIENCE_MS));
        error = attempt(writer, body, context);
    }
    uint64_t log_bytes = database_log_bytes(writer->database);
    if (log_bytes >= writer->checkpoint_at_bytes) {
        /* If a reader is in the way, the next try comes as much later. */
        error_free(database_checkpoint(writer->database, CHECKPOINT_PATIENCE_MS));
        writer->checkpoint_at_bytes = database_log_bytes(writer->database) + checkpoint_interval_bytes(writer);
    }
    writer->checkpoint_at_bytes = MIN(writer->checkpoint_at_bytes, log_bytes + checkpoint_interval_bytes(writer));
    return error;
}

struct error *writer_disk_use(struct writer *writer, struct disk_use *ret)
{
    uint64_t pages, free_pages;
    TRY(database_get(writer->database, SQL("PRAGMA page_count"), &pages, 1));
    TRY(database_get(writer->database, SQL("PRAGMA freelist_count"), &free_pages, 1));
    *ret = (struct disk_use){pages * ENGINE_PAGE_BYTES, (pages - free_pages) * ENGINE_PAGE_BYTES};
    return NULL;
}
