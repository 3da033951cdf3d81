#include "service/store/engine.h"

#include <stdio.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "service/refusal.h"

#define SONAME "libsqlite3.so.0"

enum {
    CHECKED_BYTES = ENGINE_PAGE_BYTES - ENGINE_CHECKSUM_BYTES,
    FILE_HEADER_BYTES = 100,
    PAGE_COUNTS_OFFSET = 28, /* the size of the database, and the head and the length of its list of free pages */
    PAGE_COUNTS_BYTES = 12,
};

/* Follows the system's own file object, whose methods it stands in for. */
struct guard {
    sqlite3_io_methods methods;
    const sqlite3_io_methods *system;
    struct engine *engine;
};

static const struct guard *guard_of(const sqlite3_file *file)
{
    return (const struct guard *)file->pMethods;
}

/*
 * A page that has landed in the wrong place fails as well. Of the file's header only the counts of pages are covered,
 * so that the version can be read whatever wrote it.
 */
static uint64_t checksum(const uint8_t *page, sqlite3_int64 offset)
{
    if (offset)
        return XXH3_64bits(page, CHECKED_BYTES) ^ (uint64_t)offset;
    return XXH3_64bits(page + FILE_HEADER_BYTES, CHECKED_BYTES - FILE_HEADER_BYTES) ^
           XXH3_64bits(page + PAGE_COUNTS_OFFSET, PAGE_COUNTS_BYTES);
}

static bool is_blank(const uint8_t *page)
{
    return !page[0] && memcmp(page, page + 1, ENGINE_PAGE_BYTES - 1) == 0;
}

/*
 * SQLite gets each page with 0 in place of its checksum, and so has it in the log. What another program makes of the
 * two files, be it a backup or a checkpoint, therefore has either the right checksum or 0, which goes unchecked.
 */
static int read_page(sqlite3_file *file, uint8_t *page, sqlite3_int64 offset)
{
    int status = guard_of(file)->system->xRead(file, page, ENGINE_PAGE_BYTES, offset);
    uint64_t stored;
    memcpy(&stored, page + CHECKED_BYTES, sizeof(stored));
    memset(page + CHECKED_BYTES, 0, sizeof(stored));
    bool is_sound = stored ? stored == checksum(page, offset) : !is_blank(page);
    return status != SQLITE_OK || is_sound ? status : SQLITE_IOERR_DATA;
}

static int read_database(sqlite3_file *file, void *bytes, int size, sqlite3_int64 offset)
{
    int within = (int)(offset % ENGINE_PAGE_BYTES);
    if (!within && size == ENGINE_PAGE_BYTES)
        return read_page(file, bytes, offset);
    /* The header is read without a lock, and so while it may be half written. */
    if (offset + size <= FILE_HEADER_BYTES)
        return guard_of(file)->system->xRead(file, bytes, size, offset);
    if (size > ENGINE_PAGE_BYTES - within)
        return SQLITE_IOERR_DATA;
    uint8_t page[ENGINE_PAGE_BYTES];
    int status = read_page(file, page, offset - within);
    memcpy(bytes, page + within, (size_t)size);
    return status;
}

/* To SQLite only ENOSPC means a full disk. */
static int write_bytes(sqlite3_file *file, const void *bytes, int size, sqlite3_int64 offset)
{
    int status = guard_of(file)->system->xWrite(file, bytes, size, offset);
    return status == SQLITE_IOERR_WRITE && (errno == EDQUOT || errno == EFBIG) ? SQLITE_FULL : status;
}

static int write_database(sqlite3_file *file, const void *bytes, int size, sqlite3_int64 offset)
{
    if (size != ENGINE_PAGE_BYTES)
        return write_bytes(file, bytes, size, offset);
    uint8_t page[ENGINE_PAGE_BYTES];
    uint64_t sum = checksum(bytes, offset);
    memcpy(page, bytes, CHECKED_BYTES);
    memcpy(page + CHECKED_BYTES, &sum, sizeof(sum));
    return write_bytes(file, page, size, offset);
}

static int write_log(sqlite3_file *file, const void *bytes, int size, sqlite3_int64 offset)
{
    struct engine *engine = guard_of(file)->engine;
    if ((uint64_t)(offset + size) <= engine->max_log_bytes)
        return write_bytes(file, bytes, size, offset);
    engine->log_overflowed = true;
    return SQLITE_FULL;
}

static int open_file(sqlite3_vfs *vfs, const char *name, sqlite3_file *file, int flags, int *flags_ret)
{
    struct engine *engine = (struct engine *)vfs;
    int status = engine->system->xOpen(engine->system, name, file, flags, flags_ret);
    if (status != SQLITE_OK || !(flags & (SQLITE_OPEN_MAIN_DB | SQLITE_OPEN_WAL)))
        return status;
    struct guard *guard = (struct guard *)((char *)file + engine->system->szOsFile);
    *guard = (struct guard){.methods = *file->pMethods, .system = file->pMethods, .engine = engine};
    guard->methods.iVersion = MIN(guard->methods.iVersion, 2); /* version 3 may map pages, and not read them */
    guard->methods.xWrite = flags & SQLITE_OPEN_WAL ? write_log : write_database;
    if (flags & SQLITE_OPEN_MAIN_DB)
        guard->methods.xRead = read_database;
    file->pMethods = &guard->methods;
    return SQLITE_OK;
}

struct error *engine_create(uint64_t max_log_bytes, struct engine **ret)
{
    AUTO_FREE struct engine *engine = calloc(1, sizeof(*engine));
    TRY_ALLOC(engine);
    engine->library = dlopen(SONAME, RTLD_LAZY | RTLD_LOCAL);
#define ENGINE_LOAD(name) &&LIBRARY_LOAD(engine, name)
    if (!(engine->library ENGINE_FUNCTIONS(ENGINE_LOAD)))
        return error_new("%s; install SQLite (on Debian, libsqlite3-0)", dlerror());
    /* The statistics put one lock around every allocation. This fails, harmlessly, for a second store. */
    engine->sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    TRY_ALLOC(engine->system = engine->sqlite3_vfs_find(NULL));

    snprintf(engine->vfs_name, sizeof(engine->vfs_name), "dwell-%p", (void *)engine);
    engine->vfs = *engine->system;
    engine->vfs.zName = engine->vfs_name;
    engine->vfs.szOsFile += (int)sizeof(struct guard);
    engine->vfs.xOpen = open_file;
    engine->max_log_bytes = max_log_bytes;
    TRY_ALLOC(engine->sqlite3_vfs_register(&engine->vfs, false) == SQLITE_OK);
    *ret = TAKE(engine);
    return NULL;
}

/* The library stays loaded, since it has no safe way to release its own globals. */
void engine_destroy(struct engine *engine)
{
    engine->sqlite3_vfs_unregister(&engine->vfs);
    free(engine);
}

struct error *error_damaged(const char *what)
{
    struct error *error = error_new("the stored data is damaged: %s", what);
    if (error->code != ENOMEM)
        error->code = STORE_DAMAGED;
    return error;
}

struct error *error_disk_full(void)
{
    return REFUSE(REFUSAL_NO_ROOM, "the server's disk is full");
}
