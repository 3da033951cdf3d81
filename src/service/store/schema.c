#include "service/store/schema.h"

#include <inttypes.h>

#include "base/buffer.h"

/* A step that has been released is never changed. Times are in nanoseconds; "steady" ones are of steady_clock.h. */
static const char *const steps[] = {
    /* The one row of struct ledger. */
    "CREATE TABLE ledger (steady INT, wall INT, generation INT, series INT, oldest INT, newest INT, evicted INT);"
    "INSERT INTO ledger VALUES (0, 0, 1, 0, 0, 0, 0);"

    /* Each name and each value ends in a NUL. No id is used twice, since a query may outlast a series. */
    "CREATE TABLE series (id INTEGER PRIMARY KEY AUTOINCREMENT, labels BLOB UNIQUE);"

    /* What was pushed, in the order of its arrival. `born` is steady, and `weights` is as in weights.h. */
    "CREATE TABLE entries (id INTEGER PRIMARY KEY, series INT, time INT, identity INT, total INT, duration_ms INT,"
    "    flags INT, born INT, generation INT, weights BLOB);"
    "CREATE INDEX entries_by_series ON entries (series, time, identity, total, duration_ms);"

    /* The sum of a series' entries in one bucket of a level, and those that are yet to be made. `due` is steady. */
    "CREATE TABLE rollups (series INT, level INT, time INT, entries INT, total INT, duration_ms INT, first INT,"
    "    last INT, flags INT, weights BLOB, UNIQUE (series, level, time));"
    "CREATE TABLE pending (series INT, level INT, time INT, due INT, PRIMARY KEY (series, level, time)) WITHOUT ROWID;"
    "CREATE INDEX pending_by_due ON pending (due, level);"

    /* The dictionaries, as in chunk.h. */
    "CREATE TABLE chunks (generation INT, kind INT, number INT, records BLOB, UNIQUE (generation, kind, number));",
};

struct schema schema_current(void)
{
    return (struct schema){steps, ARRAY_SIZE(steps)};
}

struct error *schema_upgrade(struct database *database, struct schema schema)
{
    uint64_t version;
    TRY(database_get(database, SQL("PRAGMA user_version"), &version, 1));
    if (version > schema.version)
        return error_new("it is of version %" PRIu64 ", and this dwell knows none after %zu; use a newer dwell",
                         version, schema.version);
    if (version == schema.version)
        return NULL;

    CLEANUP(buffer_deinit) struct buffer script = {0};
    buffer_printf(&script, "BEGIN IMMEDIATE;");
    for (size_t step = version; step < schema.version; step++)
        buffer_printf(&script, "%s;", schema.steps[step]);
    buffer_printf(&script, "PRAGMA user_version = %zu; COMMIT", schema.version);
    TRY_ALLOC(!script.failed);
    struct error *error = database_run_script(database, buffer_string(&script));
    if (error)
        database_roll_back(database);
    return error_wrap(error, "bringing it from version %" PRIu64 " to %zu", version, schema.version);
}
