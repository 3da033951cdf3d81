#include "service/refusal.h"
#include "service/store/reading.h"
#include "service/store/walk.h"

#define MAX_LISTED_LABEL_BYTES (256 * MIB)

enum {
    MAX_POINTS = 8 * 1000 * 1000
};

struct listing {
    struct walk walk;
    uint64_t step_ns;
    struct store_series_list *list;
    size_t point_count, label_bytes;
    struct presence presence; /* of the series in hand, if it is a level */
};

void store_series_list_deinit(struct store_series_list *list)
{
    VECTOR_EACH(series, &list->series) {
        label_set_deinit(&series->labels);
        vector_deinit(&series->points);
    }
    vector_deinit(&list->series);
}

static struct error *add_point(void *context, const struct piece *piece)
{
    struct listing *listing = context;
    struct store_series *series = &listing->list->series.items[listing->list->series.count - 1];
    uint64_t start_ns = piece->time_ns - (piece->time_ns - listing->walk.range.from_ns) % listing->step_ns;
    uint64_t end_ns = start_ns + MIN(listing->step_ns, UINT64_MAX - start_ns);
    if (!series->points.count || series->points.items[series->points.count - 1].end_unix_ns != end_ns) {
        if (++listing->point_count > MAX_POINTS)
            return REFUSE(REFUSAL_TOO_LARGE, "more than %d points; choose fewer series or a longer step", MAX_POINTS);
        struct time_range step = {start_ns, MIN(end_ns, listing->walk.range.until_ns)};
        double share = presence_share(listing->presence, listing->walk.all_present, step);
        TRY_ALLOC(VECTOR_PUSH(&series->points, (struct store_point){.end_unix_ns = end_ns, .share = share}));
    }
    struct store_point *point = &series->points.items[series->points.count - 1];
    point->total += (double)piece->total;
    point->entries += piece->entries;
    point->duration_ns += MIN(piece->duration_ms, (UINT64_MAX - point->duration_ns) / MILLISECOND_NS) * MILLISECOND_NS;
    return NULL;
}

static struct error *list_series(void *context)
{
    struct listing *listing = context;
    struct walk *walk = &listing->walk;
    uint64_t has_data;
    TRY(database_get(walk->database,
                     SQL("SELECT 1 FROM entries WHERE series = ? AND time >= ? AND time < ?", walk->series.id,
                         walk->range.from_ns, walk->range.until_ns),
                     &has_data, 1));
    if (!has_data)
        return NULL;
    if ((listing->label_bytes += series_label_bytes(&walk->series.labels)) > MAX_LISTED_LABEL_BYTES)
        return REFUSE(REFUSAL_TOO_LARGE, "more than %zu MiB of labels; choose fewer series or a shorter time",
                      MAX_LISTED_LABEL_BYTES / MIB);
    TRY_ALLOC(VECTOR_PUSH(&listing->list->series, (struct store_series){0}));
    struct store_series *series = &listing->list->series.items[listing->list->series.count - 1];
    TRY(label_set_put_all(&series->labels, &walk->series.labels));
    if (!listing->step_ns)
        return NULL;
    listing->presence = (struct presence){0};
    TRY(walk_is_level(walk) ? walk_find_presence(walk, &listing->presence) : NULL);
    struct cover cover = walk_cover(walk, add_point);
    cover.origin_ns = walk->range.from_ns;
    cover.step_ns = listing->step_ns;
    return cover_range(&cover, TOP_LEVEL, walk->range);
}

static int compare_series(const void *a, const void *b)
{
    return label_set_compare(&((const struct store_series *)a)->labels, &((const struct store_series *)b)->labels);
}

struct error *reading_list(struct database *database, const struct store_query *query, uint64_t step_ns,
                           struct store_series_list *list)
{
    struct listing listing = {.walk = walk_of(database, query), .step_ns = step_ns, .list = list};
    struct error *error = walk_each_series(&listing.walk, list_series);
    walk_deinit(&listing.walk);
    if (!error)
        VECTOR_SORT(&list->series, compare_series);
    return error;
}
