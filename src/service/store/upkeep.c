#include "service/store/upkeep.h"

#include <stdio.h>

#include "service/refusal.h"
#include "service/store/rollup.h"

#define ROLLING_SLICE_NS (20 * MILLISECOND_NS)
#define LEDGER_INTERVAL_NS (60 * SECOND_NS)
#define EXTENT_INTERVAL_PER_SERIES_NS MILLISECOND_NS /* finding it takes two look-ups in each series */
#define MAX_SPARE_BYTES (2 * MIB)

enum {
    CHORE_ITEMS = 512,
    ENTRY_OVERHEAD_BYTES = 80,
    DISK_PER_SPARE = 64,
    FILE_PER_FREE_PAGES = 4,
};

/* A transaction's worth of work. */
struct chore {
    size_t max_items;
    uint64_t evict_bytes; /* to free, beyond what has expired */
    bool did_something;
};

static struct error *do_chore(struct writer *writer, transaction *body, struct chore *chore)
{
    for (chore->max_items = CHORE_ITEMS;; chore->max_items /= 2) {
        struct error *error = writer_transact(writer, body, chore);
        if (!error || (error->code != REFUSAL_TOO_LARGE && error->code != REFUSAL_NO_ROOM) || chore->max_items == 1)
            return error;
        error_free(error);
    }
}

struct first_entry {
    uint64_t id; /* 0 if there is none */
    uint64_t series, time_ns, generation, bytes;
    bool has_expired;
};

static struct error *find_first_entry(struct writer *writer, struct first_entry *ret)
{
    uint64_t row[6];
    TRY(database_get(writer->database,
                     SQL("SELECT id, series, time, generation, length(weights), born FROM entries ORDER BY id LIMIT 1"),
                     row, ARRAY_SIZE(row)));
    uint64_t retention_ns = writer->settings.retention_ns, now_ns = writer->now.steady_ns, born_ns = row[5];
    *ret = (struct first_entry){row[0], row[1], row[2], row[3], row[4] + ENTRY_OVERHEAD_BYTES};
    ret->has_expired = ret->id && retention_ns && now_ns > born_ns && now_ns - born_ns > retention_ns;
    return NULL;
}

/* A chunk's row and size, if there is one of a generation that no entry uses. */
static struct error *find_dead_chunk(struct writer *writer, const struct first_entry *first, uint64_t chunk[2])
{
    return database_get(
        writer->database,
        SQL("SELECT rowid, length(records) FROM chunks WHERE generation < ? ORDER BY generation LIMIT 1",
            first->id ? first->generation : writer->ledger.generation),
        chunk, 2);
}

static struct error *drop_entry(struct writer *writer, const struct first_entry *entry)
{
    struct database *database = writer->database;
    TRY(database_run(database, SQL("DELETE FROM entries WHERE id = ?", entry->id)));
    TRY(rollup_note_departure(writer, entry->series, entry->time_ns));
    TRY(database_run(database,
                     SQL("DELETE FROM series WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM entries WHERE series = ?1)",
                         entry->series)));
    writer->ledger.series -= database_changes(database);
    /* From here on this generation would gather words that nothing uses. */
    writer->ledger.generation += entry->generation == writer->ledger.generation;
    writer->extent_is_stale = true;
    return NULL;
}

static struct error *drop_some(struct writer *writer, void *context)
{
    struct chore *chore = context;
    uint64_t freed_bytes = 0;
    chore->did_something = false;
    for (size_t i = 0; i < chore->max_items; i++) {
        struct first_entry first;
        uint64_t chunk[2];
        TRY(find_first_entry(writer, &first));
        TRY(find_dead_chunk(writer, &first, chunk));
        if (chunk[0]) {
            TRY(database_run(writer->database, SQL("DELETE FROM chunks WHERE rowid = ?", chunk[0])));
            freed_bytes += chunk[1];
        } else if (first.has_expired || (first.id && freed_bytes < chore->evict_bytes)) {
            TRY(drop_entry(writer, &first));
            freed_bytes += first.bytes;
            writer->ledger.evicted_bytes += first.has_expired ? 0 : first.bytes;
        } else {
            break;
        }
        chore->did_something = true;
    }
    return NULL;
}

/* A little more than is needed, so that not every push waits for a commit of this. */
static uint64_t bytes_to_evict(const struct writer *writer, struct disk_use use)
{
    uint64_t allowed_bytes = writer->budget.used_bytes;
    if (use.used_bytes <= allowed_bytes)
        return 0;
    return use.used_bytes - allowed_bytes + MIN(allowed_bytes / DISK_PER_SPARE, MAX_SPARE_BYTES);
}

struct error *upkeep_make_room(struct writer *writer)
{
    while (writer->settings.max_disk_bytes) {
        struct disk_use use;
        TRY(writer_disk_use(writer, &use));
        struct chore chore = {.evict_bytes = bytes_to_evict(writer, use)};
        if (!chore.evict_bytes)
            break;
        TRY(do_chore(writer, drop_some, &chore));
        if (!chore.did_something)
            return REFUSE(REFUSAL_NO_ROOM, "the store is at the limit of its disk, and has nothing more to drop");
    }
    return NULL;
}

static struct error *roll_some(struct writer *writer, void *context)
{
    const struct chore *chore = context;
    uint64_t end_ns = clock_now_ns(CLOCK_MONOTONIC) + ROLLING_SLICE_NS;
    bool found = true;
    for (size_t i = 0; i < chore->max_items && found && (!i || clock_now_ns(CLOCK_MONOTONIC) < end_ns); i++)
        TRY(rollup_make_next(writer, &found));
    return NULL;
}

static struct error *give_back_pages(struct writer *writer, void *context)
{
    const struct chore *chore = context;
    char script[64];
    snprintf(script, sizeof(script), "PRAGMA incremental_vacuum(%zu)", chore->max_items);
    return database_run_script(writer->database, script);
}

/* Free pages are used again, so they are given back only when there are many. */
static bool should_shrink(const struct writer *writer, struct disk_use use)
{
    uint64_t free_bytes = use.file_bytes - use.used_bytes;
    return (free_bytes && use.file_bytes > writer->budget.file_bytes) ||
           free_bytes > use.file_bytes / FILE_PER_FREE_PAGES;
}

static struct error *shrink(struct writer *writer)
{
    struct disk_use use;
    TRY(do_chore(writer, give_back_pages, &(struct chore){0}));
    TRY(writer_disk_use(writer, &use));
    /* The file is cut only by a checkpoint. If a reader is in the way, a later one does it. */
    if (!should_shrink(writer, use))
        error_free(database_checkpoint(writer->database, CHECKPOINT_PATIENCE_MS));
    return NULL;
}

static struct error *find_extent(struct writer *writer, __attribute__((unused)) void *context)
{
    uint64_t row[2];
    TRY(database_get(writer->database,
                     SQL("SELECT min((SELECT min(time) FROM entries WHERE entries.series = series.id)),"
                         " max((SELECT max(time) FROM entries WHERE entries.series = series.id)) FROM series"),
                     row, ARRAY_SIZE(row)));
    writer->ledger.oldest_unix_ns = row[0];
    writer->ledger.newest_unix_ns = row[1];
    return NULL;
}

static struct error *keep_ledger(struct writer *writer)
{
    uint64_t now_ns = writer->now.steady_ns;
    if (writer->extent_is_stale &&
        now_ns - writer->extent_found_ns >= writer->ledger.series * EXTENT_INTERVAL_PER_SERIES_NS) {
        writer->extent_found_ns = now_ns;
        TRY(writer_transact(writer, find_extent, NULL));
        writer->extent_is_stale = false;
    }
    /* The steady clock is saved even without pushes, or SIGKILL would take back all the time since the last. */
    if (writer->ledger.series && now_ns - writer->ledger.saved.steady_ns >= LEDGER_INTERVAL_NS)
        TRY(writer_transact(writer, NULL, NULL));
    return NULL;
}

struct error *upkeep_step(struct writer *writer, bool *idle_ret)
{
    *idle_ret = false;
    writer->now = steady_clock_now(&writer->clock);
    struct first_entry first;
    struct disk_use use;
    uint64_t chunk[2];
    bool should_roll;
    TRY(find_first_entry(writer, &first));
    TRY(find_dead_chunk(writer, &first, chunk));
    TRY(writer_disk_use(writer, &use));
    TRY(rollup_is_due(writer, &should_roll));

    /* Each gets its turn, so that a backlog of one does not hold up the others. */
    struct chore chore = {.evict_bytes = bytes_to_evict(writer, use)};
    if (first.has_expired || chunk[0] || (first.id && chore.evict_bytes))
        TRY(do_chore(writer, drop_some, &chore));
    should_roll &= !chore.evict_bytes;
    TRY(should_roll ? do_chore(writer, roll_some, &(struct chore){0}) : NULL);
    bool shrinks = !chore.did_something && should_shrink(writer, use);
    TRY(shrinks ? shrink(writer) : NULL);
    *idle_ret = !chore.did_something && !should_roll && !shrinks;
    return keep_ledger(writer);
}
