#include "service/store/cover.h"

#include "base/vector.h"

enum {
    ENTRIES_BETWEEN_PAUSES = 512
};

static struct error *offer_pause(const struct cover *cover)
{
    return cover->pause ? cover->pause(cover->context) : NULL;
}

/* Visits entries from the start of the range, and moves that past them. Those of one time are never parted. */
static struct error *visit_some_entries(const struct cover *cover, struct time_range *range)
{
#define OF_RANGE " FROM entries WHERE series = ? AND time >= ? AND time < ? ORDER BY time"
    const char *sql = cover->with_weights ? "SELECT time, total, duration_ms, flags, weights" OF_RANGE
                                          : "SELECT time, total, duration_ms" OF_RANGE; /* which the index has */
    CLEANUP(rows_deinit)
    struct rows rows = database_select(cover->database, SQL(sql, cover->series, range->from_ns, range->until_ns));
    for (size_t count = 0; rows_next(&rows); count++) {
        struct piece piece = {.time_ns = rows_number(&rows, 0), .entries = 1, .total = rows_number(&rows, 1)};
        piece.duration_ms = rows_number(&rows, 2);
        bool is_later = piece.time_ns > range->from_ns;
        range->from_ns = piece.time_ns;
        if (is_later && count >= ENTRIES_BETWEEN_PAUSES)
            return NULL;
        if (cover->with_weights) {
            piece.span = (struct time_range){piece.time_ns, piece.time_ns + piece.duration_ms * MILLISECOND_NS};
            piece.flags = rows_number(&rows, 3);
            piece.weights = rows_blob(&rows, 4);
        }
        TRY(cover->visit(cover->context, &piece));
    }
    range->from_ns = range->until_ns;
    return rows_finish(&rows);
}

static struct error *visit_rollup(const struct cover *cover, unsigned level, uint64_t time_ns, bool *found_ret)
{
#define OF_BUCKET " FROM rollups WHERE series = ? AND level = ? AND time = ?"
    const char *sql = cover->with_weights ? "SELECT entries, total, duration_ms, first, last, flags, weights" OF_BUCKET
                                          : "SELECT entries, total, duration_ms" OF_BUCKET;
    CLEANUP(rows_deinit) struct rows rows = database_select(cover->database, SQL(sql, cover->series, level, time_ns));
    if (!(*found_ret = rows_next(&rows)))
        return rows_finish(&rows);
    struct piece piece = {.time_ns = time_ns, .entries = rows_number(&rows, 0), .total = rows_number(&rows, 1)};
    piece.duration_ms = rows_number(&rows, 2);
    if (cover->with_weights) {
        piece.span = (struct time_range){rows_number(&rows, 3), rows_number(&rows, 4)};
        piece.flags = rows_number(&rows, 5);
        piece.weights = rows_blob(&rows, 6);
    }
    return cover->visit(cover->context, &piece);
}

struct times {
    VECTOR(uint64_t) starts_ns;
};

static struct error *find_rollups(const struct cover *cover, unsigned level, struct time_range range,
                                  struct times *times)
{
    uint64_t width_ns = level_width_ns(level), step_ns = cover->step_ns;
    if (range.until_ns - range.from_ns < width_ns || (step_ns && step_ns < width_ns))
        return NULL;
    CLEANUP(rows_deinit)
    struct rows rows = database_select(
        cover->database,
        SQL("SELECT time FROM rollups WHERE series = ? AND level = ? AND time BETWEEN ? AND ? ORDER BY time",
            cover->series, level, range.from_ns, range.until_ns - width_ns));
    while (rows_next(&rows)) {
        uint64_t time_ns = rows_number(&rows, 0);
        if (!step_ns || (time_ns - cover->origin_ns) % step_ns <= step_ns - width_ns)
            TRY_ALLOC(VECTOR_PUSH(&times->starts_ns, time_ns));
    }
    return rows_finish(&rows);
}

struct error *cover_range(const struct cover *cover, unsigned level, struct time_range range)
{
    if (range.from_ns >= range.until_ns)
        return NULL;
    if (level == 0) {
        while (range.from_ns < range.until_ns) {
            TRY(offer_pause(cover));
            TRY(visit_some_entries(cover, &range));
        }
        return NULL;
    }
    CLEANUP(vector_deinit) struct times times = {0};
    TRY(find_rollups(cover, level, range, &times));
    VECTOR_EACH(start_ns, &times.starts_ns) {
        TRY(cover_range(cover, level - 1, (struct time_range){range.from_ns, *start_ns}));
        TRY(offer_pause(cover));
        bool found; /* it may have gone during a pause, and is then part of the next gap */
        TRY(visit_rollup(cover, level, *start_ns, &found));
        range.from_ns = *start_ns + (found ? level_width_ns(level) : 0);
    }
    return cover_range(cover, level - 1, range);
}
