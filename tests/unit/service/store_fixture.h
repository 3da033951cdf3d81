/* A store in a scratch folder, with clocks that the test moves, and pushes and queries in a line each. */
#pragma once

#include <inttypes.h>
#include <stdatomic.h>

#include "../scratch_folder.h"
#include "service/profile_type.h"
#include "service/refusal.h"
#include "service/store/database.h"
#include "service/store/store.h"

#define MINUTE_NS (60 * SECOND_NS)
#define HOUR_NS (60 * MINUTE_NS)
#define DAY_NS (24 * HOUR_NS)
#define YEAR_NS (365 * DAY_NS)
#define START_NS (64 * HOUR_NS * 7800) /* in 2026, where a bucket of every level begins */

struct fixture {
    struct scratch scratch;
    char folder[64];
    struct store_settings settings;
    _Atomic uint64_t wall_ns, boot_ns;
    struct store *store;
};

static inline uint64_t read_test_clock(void *context, clockid_t clock)
{
    struct fixture *fixture = context;
    return clock == CLOCK_REALTIME ? fixture->wall_ns : fixture->boot_ns;
}

static inline void fixture_init(struct fixture *fixture, struct store_settings settings)
{
    *fixture = (struct fixture){.settings = settings, .wall_ns = START_NS, .boot_ns = HOUR_NS};
    scratch_init(&fixture->scratch);
    snprintf(fixture->folder, sizeof(fixture->folder), "%s/data", fixture->scratch.root);
    fixture->settings.folder = fixture->folder;
    fixture->settings.read_clock = read_test_clock;
    fixture->settings.clock_context = fixture;
    assert_ok(store_open(&fixture->settings, &fixture->store));
}

static inline void fixture_close(struct fixture *fixture)
{
    if (fixture->store)
        store_close(TAKE(fixture->store));
}

static inline void fixture_reopen(struct fixture *fixture)
{
    fixture_close(fixture);
    assert_ok(store_open(&fixture->settings, &fixture->store));
}

static inline void fixture_deinit(struct fixture *fixture)
{
    fixture_close(fixture);
    scratch_deinit(&fixture->scratch);
}

#define FIXTURE(name, ...)                                                                \
    CLEANUP(fixture_deinit) struct fixture name; /* NOLINT(bugprone-macro-parentheses) */ \
    fixture_init(&(name), (struct store_settings){__VA_ARGS__})

static inline void let_pass(struct fixture *fixture, uint64_t time_ns)
{
    fixture->wall_ns += time_ns;
    fixture->boot_ns += time_ns;
    assert_ok(store_upkeep(fixture->store));
}

static inline const char *database_path(struct fixture *fixture)
{
    return scratch_path(&fixture->scratch, "data/dwell.db");
}

/* Looks into the database itself. */
static inline uint64_t select_number(struct fixture *fixture, const char *sql)
{
    struct engine *engine = NULL;
    struct database *database = NULL;
    uint64_t number = 0;
    assert_ok(engine_create(MIB, &engine));
    assert_ok(database_open(engine, database_path(fixture), false, &database));
    assert_ok(database_get(database, SQL(sql), &number, 1));
    database_close(database);
    engine_destroy(engine);
    return number;
}

static inline struct profile *new_profile(void)
{
    struct profile *profile = NULL;
    assert_ok(profile_create(&profile));
    profile->info.complete = true;
    profile->info.duration_ns = 15 * SECOND_NS;
    return profile;
}

static inline uint32_t string_row(struct profile *profile, const char *string)
{
    uint32_t row;
    assert_ok(profile_intern_string(profile, text_of(string), &row));
    return row;
}

/* `path` is names with ";" between them. */
static inline void add_stack(struct profile *profile, const char *path, double weight, uint64_t samples)
{
    struct profile_stack stack = {0};
    while (*path) {
        size_t length = strcspn(path, ";");
        struct profile_symbol symbol = {0};
        assert_ok(profile_intern_string(profile, (struct text){path, length}, &symbol.name));
        assert_ok(profile_intern_named_location(profile, (struct profile_location){.symbol_count = 1}, &symbol,
                                                &stack.location));
        assert_ok(profile_intern_stack(profile, stack, &stack.caller));
        path += length + (path[length] == ';');
    }
    assert_ok(profile_add_sample(
        profile, (struct profile_sample){.weight = weight, .stack = stack.caller, .repeats = samples - 1}));
}

/* All may be left out: the time is then now, and the type is CPU time. */
struct pushing {
    const char *service, *second_service, *host, *type;
    uint64_t time_ns, identity;
    bool is_untimed, *is_repeat;
};

static inline struct error *push_profile(struct fixture *fixture, const struct profile *profile, struct pushing how)
{
    AUTO_FREE uint32_t *samples = calloc(profile->samples.count + 1, sizeof(*samples));
    for (uint32_t i = 0; i < profile->samples.count; i++)
        samples[i] = i;
    struct label_set labels[2] = {0};
    struct store_entry entries[2];
    struct store_push push = {entries, how.second_service ? 2 : 1, how.identity, how.is_untimed};
    for (size_t i = 0; i < push.entry_count; i++) {
        const char *service = i ? how.second_service : how.service ?: "shop";
        assert_ok(label_set_put(&labels[i], text_of(LABEL_SERVICE), text_of(service)));
        assert_ok(label_set_put(&labels[i], text_of("host"), text_of(how.host ?: "")));
        assert_ok(label_set_put(&labels[i], text_of(LABEL_PROFILE_TYPE), text_of(how.type ?: PROFILE_TYPE_CPU)));
        entries[i] = (struct store_entry){&labels[i], how.time_ns ?: fixture->wall_ns, profile,
                                          samples,    profile->samples.count,          1};
    }
    struct error *error = store_add(fixture->store, &push, how.is_repeat ?: &(bool){false});
    label_set_deinit(&labels[0]);
    label_set_deinit(&labels[1]);
    return error;
}

static inline struct error *push_stack(struct fixture *fixture, const char *path, double weight, struct pushing how)
{
    CLEANUP(profile_destroy_pointer) struct profile *profile = new_profile();
    add_stack(profile, path, weight, 1);
    return push_profile(fixture, profile, how);
}

#define PUSH(fixture, path, weight, ...) push_stack(fixture, path, weight, (struct pushing){__VA_ARGS__})

/* `count` stacks that no push had before, each of weight 1. */
static inline struct error *push_novel(struct fixture *fixture, uint64_t *seed, size_t count)
{
    CLEANUP(profile_destroy_pointer) struct profile *profile = new_profile();
    for (size_t i = 0; i < count; i++) {
        char path[64];
        snprintf(path, sizeof(path), "main;%" PRIx64 "%" PRIx64, random_next(seed), random_next(seed));
        add_stack(profile, path, 1, 1);
    }
    return push_profile(fixture, profile, (struct pushing){0});
}

static inline struct error *merge_range(struct fixture *fixture, struct time_range range, struct profile **ret)
{
    return store_merge(fixture->store, &(struct store_query){.unix_range = range},
                       &(struct store_merging){.metric = METRIC_CPU, .in_metric_unit = true, .by_service = true}, ret);
}

static inline double total_of(const struct profile *profile)
{
    double total = 0;
    VECTOR_EACH(sample, &profile->samples)
        total += sample->weight;
    return total;
}

static inline uint64_t total_in(struct fixture *fixture, struct time_range range)
{
    CLEANUP(profile_destroy_pointer) struct profile *profile = NULL;
    assert_ok(merge_range(fixture, range, &profile));
    return (uint64_t)total_of(profile);
}

static inline const char *leaf_name(const struct profile *profile, uint32_t stack)
{
    const struct profile_location *location = &profile->locations.items[profile->stacks.items[stack].location];
    return profile_string(profile, profile->symbols.items[location->first_symbol].name);
}
