#include "service/store/presence.h"

#include "base/clock.h"
#include "base/vector.h"
#include "service/store/cover.h"

enum {
    MAX_GAPS = 7
};

static int compare_gaps(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* Many senders give a level no duration, so the usual gap between the last entries counts too, even before the range.
 */
static struct error *find_last(struct database *database, uint64_t series, uint64_t until_ns, struct presence *presence)
{
    CLEANUP(rows_deinit)
    struct rows rows = database_select(
        database, SQL("SELECT time, duration_ms FROM entries WHERE series = ? AND time < ? ORDER BY time DESC LIMIT ?",
                      series, until_ns, MAX_GAPS + 1));
    if (!rows_next(&rows))
        return rows_finish(&rows);
    presence->last_ns = rows_number(&rows, 0);
    uint64_t duration_ns = rows_number(&rows, 1) * MILLISECOND_NS, gaps_ns[MAX_GAPS] = {0};
    size_t count = 0;
    for (uint64_t later_ns = presence->last_ns; rows_next(&rows); later_ns = rows_number(&rows, 0))
        gaps_ns[count++] = later_ns - rows_number(&rows, 0);
    qsort(gaps_ns, count, sizeof(*gaps_ns), compare_gaps);
    presence->interval_ns = MIN(MAX(gaps_ns[count / 2], duration_ns), STORE_END_OF_TIME_NS);
    return rows_finish(&rows);
}

struct error *presence_find(struct database *database, uint64_t series, struct time_range range, struct presence *ret)
{
    uint64_t row[2];
    TRY(database_get(database,
                     SQL("SELECT 1, time FROM entries WHERE series = ? AND time >= ? AND time < ? ORDER BY time",
                         series, range.from_ns, range.until_ns),
                     row, ARRAY_SIZE(row)));
    *ret = (struct presence){.has_entries = row[0], .first_ns = row[1]};
    return ret->has_entries ? find_last(database, series, range.until_ns, ret) : NULL;
}

void presence_include(struct presence *all, struct presence series)
{
    if (!series.has_entries)
        return;
    if (!all->has_entries)
        *all = series;
    all->first_ns = MIN(all->first_ns, series.first_ns);
    all->last_ns = MAX(all->last_ns, series.last_ns);
    if (series.interval_ns && (!all->interval_ns || series.interval_ns < all->interval_ns))
        all->interval_ns = series.interval_ns;
}

double presence_share(struct presence series, struct presence all, struct time_range window)
{
    uint64_t interval_ns = series.interval_ns ?: all.interval_ns;
    uint64_t from_ns = MAX(window.from_ns, all.first_ns),
             until_ns = MIN(window.until_ns, all.last_ns + all.interval_ns);
    if (!series.has_entries || !interval_ns || from_ns >= until_ns)
        return 1;

    /* Senders are out of step with one another, and a push may be on its way. That much is no absence. */
    uint64_t slack_ns = interval_ns + interval_ns / 2, end_ns = series.last_ns + interval_ns;
    uint64_t before_ns = series.first_ns > from_ns + slack_ns ? series.first_ns - from_ns : 0;
    uint64_t after_ns = until_ns > end_ns + slack_ns ? until_ns - end_ns : 0;
    return MAX(1 - (double)(before_ns + after_ns) / (double)(until_ns - from_ns), 0);
}
