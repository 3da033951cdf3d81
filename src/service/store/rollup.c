#include "service/store/rollup.h"

#include "service/refusal.h"
#include "service/store/cover.h"
#include "service/store/sums.h"

/* How long after its end a bucket waits for the pushes of its last seconds. */
#define USUAL_DELAY_NS (60 * SECOND_NS)
/* For each level, how long it waits after a late push for the rest of a spool. */
#define LATE_DELAY_NS (5 * SECOND_NS)
#define MAX_EXACT 0x1p53

enum {
    MIN_PIECES = 4, /* fewer are about as quick to read as their sum */
    LOG_PER_ROLLUP = 4,
};

#define OF_BUCKET " WHERE series = ? AND level = ? AND time = ?"

struct error *rollup_note_arrival(struct writer *writer, uint64_t series, uint64_t time_ns)
{
    for (unsigned level = 1; level <= TOP_LEVEL; level++) {
        uint64_t width_ns = level_width_ns(level), start_ns = time_ns - time_ns % width_ns;
        uint64_t ready_ns = start_ns + width_ns + USUAL_DELAY_NS;
        uint64_t wait_ns = ready_ns > writer->now.wall_ns ? MIN(ready_ns - writer->now.wall_ns, 2 * width_ns) : 0;
        TRY(database_run(writer->database, SQL("INSERT OR IGNORE INTO pending VALUES (?, ?, ?, ?)", series, level,
                                               start_ns, writer->now.steady_ns + wait_ns + level * LATE_DELAY_NS)));
        /* A bucket that was pending already has no rollup. */
        if (database_changes(writer->database))
            TRY(database_run(writer->database, SQL("DELETE FROM rollups" OF_BUCKET, series, level, start_ns)));
    }
    return NULL;
}

struct error *rollup_note_departure(struct writer *writer, uint64_t series, uint64_t time_ns)
{
    for (unsigned level = 1; level <= TOP_LEVEL; level++) {
        uint64_t start_ns = time_ns - time_ns % level_width_ns(level);
        TRY(database_run(writer->database, SQL("DELETE FROM rollups" OF_BUCKET, series, level, start_ns)));
        TRY(database_run(writer->database, SQL("DELETE FROM pending" OF_BUCKET, series, level, start_ns)));
    }
    return NULL;
}

struct rolling {
    struct piece whole;
    size_t pieces;
    double total;
    struct sums sums;
};

static void rolling_deinit(struct rolling *rolling)
{
    sums_deinit(&rolling->sums);
}

static struct error *add_piece(void *context, const struct piece *piece)
{
    struct rolling *rolling = context;
    struct piece *whole = &rolling->whole;
    if (!rolling->pieces++)
        whole->span.from_ns = piece->span.from_ns;
    whole->span.until_ns = MAX(whole->span.until_ns, piece->span.until_ns);
    whole->entries += piece->entries;
    whole->duration_ms += piece->duration_ms;
    whole->flags |= piece->flags;
    rolling->total += (double)piece->total;
    return sums_add_blob(&rolling->sums, piece->weights, 0, 1);
}

static bool is_exact(const struct rolling *rolling)
{
    double samples = 0;
    VECTOR_EACH(run, &rolling->sums.runs) {
        for (size_t i = 0; i < SUMS_RUN_STACKS; i++)
            samples += run->sums[i].samples;
    }
    return samples < MAX_EXACT && rolling->total < MAX_EXACT;
}

/* A bucket that has no rollup is read from its parts, so one is left out wherever it would be a burden. */
static struct error *make(struct writer *writer, uint64_t series, unsigned level, uint64_t start_ns)
{
    CLEANUP(rolling_deinit) struct rolling rolling = {0};
    struct cover cover = {
        .database = writer->database, .series = series, .with_weights = true, .visit = add_piece, .context = &rolling};
    struct error *error =
        cover_range(&cover, level - 1, (struct time_range){start_ns, start_ns + level_width_ns(level)});
    if (error && (error->code == STORE_DAMAGED || error->code == REFUSAL_TOO_LARGE)) {
        writer->failures++;
        error_free(error);
        return writer_start_over(writer);
    }
    if (error || rolling.pieces < MIN_PIECES || !is_exact(&rolling))
        return error;

    CLEANUP(buffer_deinit) struct buffer blob = {0};
    sums_sort(&rolling.sums);
    TRY(sums_encode(&rolling.sums, &blob));
    if (blob.length > writer->budget.log_bytes / LOG_PER_ROLLUP)
        return NULL;
    const struct piece *whole = &rolling.whole;
    return database_run(writer->database,
                        SQL_BLOB("INSERT INTO rollups VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", buffer_text(&blob),
                                 series, level, start_ns, whole->entries, (uint64_t)rolling.total, whole->duration_ms,
                                 whole->span.from_ns, whole->span.until_ns, whole->flags));
}

/* Its series, level and time; or zeroes. */
static struct error *find_due(struct writer *writer, uint64_t bucket[3])
{
    return database_get(writer->database,
                        SQL("SELECT series, level, time FROM pending WHERE due <= ? ORDER BY due, level LIMIT 1",
                            writer->now.steady_ns),
                        bucket, 3);
}

struct error *rollup_is_due(struct writer *writer, bool *ret)
{
    uint64_t bucket[3];
    TRY(find_due(writer, bucket));
    *ret = bucket[0];
    return NULL;
}

struct error *rollup_make_next(struct writer *writer, bool *found_ret)
{
    uint64_t bucket[3];
    TRY(find_due(writer, bucket));
    uint64_t series = bucket[0], level = bucket[1], start_ns = bucket[2];
    if (!(*found_ret = series))
        return NULL;
    TRY(level >= 1 && level <= TOP_LEVEL ? make(writer, series, (unsigned)level, start_ns) : NULL);
    return database_run(writer->database, SQL("DELETE FROM pending" OF_BUCKET, series, level, start_ns));
}
