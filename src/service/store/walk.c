#include "service/store/walk.h"

#include "service/refusal.h"

#define TRANSACTION_NS (20 * MILLISECOND_NS)

struct walk walk_of(struct database *database, const struct store_query *query)
{
    struct time_range range = {query->unix_range.from_ns, MIN(query->unix_range.until_ns, STORE_END_OF_TIME_NS)};
    return (struct walk){.database = database, .query = query, .range = range};
}

void walk_deinit(struct walk *walk)
{
    series_walk_deinit(&walk->series);
    database_roll_back(walk->database);
}

struct error *walk_pause(void *context)
{
    struct walk *walk = context;
    uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC), deadline_ns = walk->query->deadline_ns;
    if (deadline_ns && now_ns > deadline_ns)
        return REFUSE(REFUSAL_TOO_SLOW, "the query ran out of time; choose fewer series or a shorter time");
    if (now_ns < walk->renew_at_ns)
        return NULL;
    if (walk->renew_at_ns)
        TRY(database_run(walk->database, SQL("COMMIT")));
    walk->renew_at_ns = now_ns + TRANSACTION_NS;
    return database_run(walk->database, SQL("BEGIN"));
}

struct error *walk_each_series(struct walk *walk, struct error *(*use)(void *context))
{
    const struct store_query *query = walk->query;
    while (walk->range.from_ns < walk->range.until_ns) {
        TRY(walk_pause(walk));
        TRY(series_walk_next(&walk->series, walk->database));
        if (!walk->series.id)
            break;
        bool chosen = true;
        TRY(query->choose ? query->choose(query->context, &walk->series.labels, &chosen) : NULL);
        TRY(chosen ? use(walk) : NULL);
    }
    return NULL;
}

bool walk_find_type(const struct walk *walk, struct profile_type *ret)
{
    const char *id = label_set_get(&walk->series.labels, LABEL_PROFILE_TYPE);
    CLEANUP(error_free_pointer) struct error *error = profile_type_parse(text_of(id), ret);
    return !error;
}

bool walk_is_level(const struct walk *walk)
{
    struct profile_type type;
    return walk_find_type(walk, &type) && profile_type_is_level(&type);
}

static struct error *include_presence(void *context)
{
    struct walk *walk = context;
    struct presence presence = {0};
    TRY(walk_is_level(walk) ? presence_find(walk->database, walk->series.id, walk->range, &presence) : NULL);
    presence_include(&walk->all_present, presence);
    return NULL;
}

struct error *walk_find_presence(struct walk *walk, struct presence *ret)
{
    TRY(presence_find(walk->database, walk->series.id, walk->range, ret));
    if (!ret->has_entries || walk->all_present.has_entries)
        return NULL;
    struct series_walk in_hand = walk->series;
    walk->series = (struct series_walk){0};
    struct error *error = walk_each_series(walk, include_presence);
    series_walk_deinit(&walk->series);
    walk->series = in_hand;
    return error;
}

struct cover walk_cover(struct walk *walk, struct error *(*visit)(void *context, const struct piece *piece))
{
    return (struct cover){
        .database = walk->database, .series = walk->series.id, .visit = visit, .pause = walk_pause, .context = walk};
}
