#include "service/server/querier/groups.h"

#include "service/message.h"
#include "service/refusal.h"

struct error *grouping_read_labels(struct grouping *grouping, struct cursor request, uint32_t field)
{
    for (struct proto_field name; message_next(&request, field, &name);) {
        if (grouping->label_count == GROUPS_MAX_LABELS)
            return REFUSE(REFUSAL_INVALID, "a query may name %d labels at most", GROUPS_MAX_LABELS);
        grouping->labels[grouping->label_count++] = proto_text(&name);
    }
    return NULL;
}

static bool is_wanted(const struct grouping *grouping, const char *name)
{
    for (size_t i = 0; i < grouping->label_count; i++) {
        if (text_equal(grouping->labels[i], text_of(name)))
            return true;
    }
    return false;
}

static int by_labels(const void *a, const void *b)
{
    return label_set_compare(&((const struct store_series *)a)->labels, &((const struct store_series *)b)->labels);
}

void groups_narrow(struct store_series_list *list, const struct grouping *grouping)
{
    VECTOR_EACH(series, &list->series) {
        for (size_t i = series->labels.pairs.count; i-- > 0;) {
            if (!is_wanted(grouping, series->labels.pairs.items[i].name))
                label_set_remove_at(&series->labels, i);
        }
    }
    VECTOR_SORT(&list->series, by_labels);
}

static int by_time(const void *a, const void *b)
{
    return COMPARE(((const struct store_point *)a)->end_unix_ns, ((const struct store_point *)b)->end_unix_ns);
}

/* Joins the points of one time. */
static void add_up(struct store_series *group, enum aggregation aggregation)
{
    VECTOR_SORT(&group->points, by_time);
    size_t count = 0;
    VECTOR_EACH(point, &group->points) {
        struct store_point *last = &group->points.items[count ? count - 1 : 0];
        if (count && last->end_unix_ns == point->end_unix_ns) {
            last->total += point->total;
            last->entries += point->entries;
        } else {
            group->points.items[count++] = *point;
        }
    }
    group->points.count = count;
    for (size_t i = 0; aggregation == AGGREGATION_AVERAGE && i < count; i++)
        group->points.items[i].total /= (double)MAX(group->points.items[i].entries, 1);
}

/* Takes the labels of each group's first series. */
static struct error *gather(struct store_series_list *list, bool averages, struct store_series_list *groups)
{
    struct store_series *group = NULL;
    VECTOR_EACH(series, &list->series) {
        if (!group || by_labels(group, series) != 0) {
            TRY_ALLOC(VECTOR_PUSH(&groups->series, (struct store_series){.labels = series->labels}));
            series->labels = (struct label_set){0};
            group = &groups->series.items[groups->series.count - 1];
        }
        VECTOR_EACH(point, &series->points) {
            if (averages)
                point->total = point->total * point->share / (double)MAX(point->entries, 1);
            TRY_ALLOC(VECTOR_PUSH(&group->points, *point));
        }
        vector_deinit(&series->points);
    }
    return NULL;
}

struct ranked {
    struct store_series group;
    double sum;
};

static int largest_first(const void *a, const void *b)
{
    const struct ranked *left = a, *right = b;
    return COMPARE(right->sum, left->sum) ?: by_labels(&left->group, &right->group);
}

static struct error *keep_largest(struct store_series_list *groups, size_t limit)
{
    size_t count = groups->series.count;
    AUTO_FREE struct ranked *ranks = calloc(count + 1, sizeof(*ranks));
    TRY_ALLOC(ranks);
    for (size_t i = 0; i < count; i++) {
        ranks[i].group = groups->series.items[i];
        VECTOR_EACH(point, &ranks[i].group.points)
            ranks[i].sum += point->total;
    }
    qsort(ranks, count, sizeof(*ranks), largest_first);
    groups->series.count = MIN(count, limit);
    for (size_t i = 0; i < count; i++) {
        groups->series.items[i] = ranks[i].group;
        if (i >= limit) {
            label_set_deinit(&ranks[i].group.labels);
            vector_deinit(&ranks[i].group.points);
        }
    }
    return NULL;
}

struct error *groups_list(const struct route_call *call, const struct question *question,
                          const struct grouping *grouping, struct store_series_list *groups)
{
    struct time_range range = question->query.unix_range;
    if ((range.until_ns - range.from_ns) / grouping->step_ns > GROUPS_MAX_STEPS)
        return REFUSE(REFUSAL_INVALID, "the range has more than %d steps; make the step longer", GROUPS_MAX_STEPS);
    CLEANUP(store_series_list_deinit) struct store_series_list list = {0};
    TRY(store_list(call->store, &question->query, grouping->step_ns, &list));
    groups_narrow(&list, grouping);
    TRY(gather(&list, grouping->aggregation == AGGREGATION_SUM && profile_type_is_level(&question->type), groups));
    VECTOR_EACH(group, &groups->series)
        add_up(group, grouping->aggregation);
    TRY(grouping->limit ? keep_largest(groups, grouping->limit) : NULL);

    size_t points = 0;
    VECTOR_EACH(group, &groups->series)
        points += group->points.count;
    if (points > GROUPS_MAX_POINTS)
        return REFUSE(REFUSAL_TOO_LARGE, "the answer has more than %d points; set a limit or make the step longer",
                      GROUPS_MAX_POINTS);
    return NULL;
}
