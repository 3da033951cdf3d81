/* SIGKILL, a full disk, damage, and files of other versions. */
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <zlib.h>

#include "service/store/schema.h"
#include "store_fixture.h"

enum {
    PUSHERS = 4,
    MAX_PUSHES = 1 << 20,
};

struct burst {
    struct fixture *fixture;
    _Atomic uint32_t next;
    int acknowledgements;
};

/* Each push has a stack of its own, in two series. Time runs fast, so that rollups are made meanwhile. */
static void *push_for_ever(void *context)
{
    struct burst *burst = context;
    for (;;) {
        uint32_t number = burst->next++;
        char path[32];
        snprintf(path, sizeof(path), "main;%" PRIu32, number);
        burst->fixture->wall_ns += MINUTE_NS;
        burst->fixture->boot_ns += MINUTE_NS;
        if (PUSH(burst->fixture, path, 1, .second_service = "other") ||
            (number % 16 == 0 && store_upkeep(burst->fixture->store)) ||
            file_write_all(burst->acknowledgements, &number, sizeof(number)))
            _exit(1);
    }
}

static pid_t start_burst(struct fixture *fixture, uint32_t first, int acknowledgements)
{
    pid_t child = fork();
    if (child)
        return child;
    struct burst burst = {fixture, first, acknowledgements};
    fixture_reopen(fixture);
    for (int i = 1; i < PUSHERS; i++)
        pthread_create(&(pthread_t){0}, NULL, push_for_ever, &burst);
    push_for_ever(&burst);
    _exit(1);
}

TEST(sigkill_loses_nothing_acknowledged_and_leaves_no_half_push)
{
    FIXTURE(fixture, .dictionary_bytes = 16 * KIB);
    AUTO_FREE bool *acknowledged = calloc(MAX_PUSHES, sizeof(*acknowledged));
    uint64_t seed = 1;
    for (uint32_t round = 0; round < 8; round++) {
        fixture_close(&fixture);
        int ends[2], status;
        assert_int_equal(pipe(ends), 0);
        pid_t child = start_burst(&fixture, round * (MAX_PUSHES / 8), ends[1]);
        close(ends[1]);
        uint64_t until_kill = 1 + random_below(&seed, 150);
        for (uint32_t number; read(ends[0], &number, sizeof(number)) == sizeof(number);) {
            acknowledged[number] = true;
            if (--until_kill == 0)
                kill(child, SIGKILL);
        }
        close(ends[0]);
        assert_true(waitpid(child, &status, 0) == child && WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    }
    fixture_reopen(&fixture);
    CLEANUP(profile_destroy_pointer) struct profile *profile = NULL;
    assert_ok(merge_range(&fixture, ALL_TIME, &profile));
    AUTO_FREE uint8_t *found = calloc(MAX_PUSHES, sizeof(*found));
    VECTOR_EACH(sample, &profile->samples)
        found[strtoul(leaf_name(profile, sample->stack), NULL, 10)] += (uint8_t)sample->weight;
    for (size_t i = 0; i < MAX_PUSHES; i++) {
        if (found[i] != 2 && (found[i] || acknowledged[i]))
            fail_msg("push %zu was found %d times of 2", i, found[i]);
    }
}

TEST(a_full_disk_refuses_pushes_and_answers_queries_until_there_is_room)
{
    FIXTURE(fixture, 0);
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){400 * KIB, usual.rlim_max}), 0);
    uint64_t seed = 1, stored = 0;
    for (int refusals = 0; refusals < 3 && stored < 1000 * 500;) {
        CLEANUP(error_free_pointer) struct error *error = push_novel(&fixture, &seed, 500);
        assert_true(!error || error->code == REFUSAL_NO_ROOM);
        stored += error ? 0 : 500;
        refusals += error != NULL;
    }
    assert_in_range(stored, 10 * 500, 100 * 500);
    assert_int_equal(total_in(&fixture, ALL_TIME), stored);

    assert_int_equal(setrlimit(RLIMIT_FSIZE, &usual), 0);
    assert_ok(push_novel(&fixture, &seed, 500));
    assert_int_equal(total_in(&fixture, ALL_TIME), stored + 500);
    fixture_reopen(&fixture);
    assert_int_equal(total_in(&fixture, ALL_TIME), stored + 500);
}

/* Whether the damage was noticed. If not, it must have made no difference. */
static bool notices_damage(struct fixture *fixture, double total)
{
    CLEANUP(profile_destroy_pointer) struct profile *profile = NULL;
    struct error *error = store_open(&fixture->settings, &fixture->store) ?: merge_range(fixture, ALL_TIME, &profile);
    fixture_close(fixture);
    if (error)
        assert_error(error, "damaged");
    else
        assert_true(total_of(profile) == total);
    return !profile;
}

TEST(a_flipped_bit_in_any_page_gives_an_error_or_the_right_answer)
{
    FIXTURE(fixture, 0);
    uint64_t seed = 1;
    for (int i = 0; i < 40; i++) {
        assert_ok(push_novel(&fixture, &seed, 50));
        let_pass(&fixture, MINUTE_NS);
    }
    fixture_close(&fixture);
    CLEANUP(buffer_deinit) struct buffer file = {0};
    assert_ok(file_read(database_path(&fixture), MIB, &file));
    size_t noticed = 0, pages = file.length / ENGINE_PAGE_BYTES;
    for (size_t page = 0; page < pages; page++) {
        /* SQLite fills a page from its end. */
        char *byte = &file.bytes[(page + 1) * ENGINE_PAGE_BYTES - ENGINE_CHECKSUM_BYTES - 1 - random_below(&seed, 20)];
        *byte ^= 4;
        scratch_write(&fixture.scratch, "data/dwell.db", buffer_text(&file));
        scratch_write(&fixture.scratch, "data/dwell.db-wal", text_of(""));
        *byte ^= 4;
        noticed += notices_damage(&fixture, 40 * 50);
    }
    assert_in_range(noticed, pages / 2, pages);
    scratch_write(&fixture.scratch, "data/dwell.db", (struct text){file.bytes, file.length / 2});
    scratch_write(&fixture.scratch, "data/dwell.db-wal", text_of(""));
    assert_true(notices_damage(&fixture, 0));
}

TEST(damage_in_one_bucket_leaves_the_rest_to_be_rolled_up_and_read)
{
    FIXTURE(fixture, 0);
    uint64_t seed = 1;
    fixture.wall_ns -= 30 * MINUTE_NS;
    for (int i = 0; i < 45; i++, fixture.wall_ns += MINUTE_NS)
        assert_ok(push_novel(&fixture, &seed, 2000));
    uint64_t page = select_number(
        &fixture,
        "SELECT pageno FROM dbstat WHERE name = 'entries' AND pagetype = 'leaf' ORDER BY path LIMIT 1 OFFSET 3");
    fixture_close(&fixture);
    AUTO_CLOSE int file = open(database_path(&fixture), O_WRONLY | O_CLOEXEC);
    assert_int_equal(pwrite(file, "damage", 6, (off_t)(page * ENGINE_PAGE_BYTES - 100)), 6);

    fixture_reopen(&fixture);
    let_pass(&fixture, 20 * MINUTE_NS);
    assert_int_equal(select_number(&fixture, "SELECT count(*) FROM rollups WHERE level = 1"), 2);
    assert_true(store_state(fixture.store).upkeep_failures > 0);
    assert_int_equal(total_in(&fixture, (struct time_range){START_NS, UINT64_MAX}), 15 * 2000);
    struct profile *profile;
    assert_error(merge_range(&fixture, ALL_TIME, &profile), "damaged");
}

/* It has two hours of a push each minute, with identities from 1: "main;work" with 3 samples of 10 ms, and "main;N". */
static void install_version_1(struct fixture *fixture)
{
    fixture_close(fixture);
    AUTO_FREE char *bytes = malloc(MIB);
    gzFile file = gzopen(DATA_FOLDER "/store-version1.db.gz", "rb");
    assert_non_null(file);
    int size = gzread(file, bytes, MIB);
    assert_true(gzclose(file) == Z_OK && size > 0);
    scratch_write(&fixture->scratch, "data/dwell.db", (struct text){bytes, (size_t)size});
}

static void assert_has_version_1_data(struct fixture *fixture)
{
    fixture_reopen(fixture);
    bool is_repeat;
    assert_ok(PUSH(fixture, "main", 1, .time_ns = START_NS, .identity = 1, .is_repeat = &is_repeat));
    assert_true(is_repeat);
    CLEANUP(profile_destroy_pointer) struct profile *profile = NULL;
    assert_ok(
        merge_range(fixture, (struct time_range){START_NS + 10 * MINUTE_NS, START_NS + 110 * MINUTE_NS}, &profile));
    assert_int_equal(profile->samples.count, 101);
    VECTOR_EACH(sample, &profile->samples) {
        const char *name = leaf_name(profile, sample->stack);
        bool is_work = strcmp(name, "work") == 0;
        assert_int_equal((uint64_t)sample->weight, is_work ? 3 * SECOND_NS : strtoul(name, NULL, 10));
        assert_int_equal(profile_sample_count(sample), is_work ? 300 : 1);
    }
    fixture_close(fixture);
}

/* Upgrades as a later dwell would, with these steps after today's. Then runs `check`, and gives its first number. */
static struct error *upgrade(struct fixture *fixture, const char *step, const char *next_step, const char *check,
                             uint64_t *ret)
{
    struct schema schema = schema_current();
    AUTO_FREE const char **steps = calloc(schema.version + 2, sizeof(*steps));
    memcpy(steps, schema.steps, schema.version * sizeof(*steps));
    steps[schema.version] = step;
    steps[schema.version + 1] = next_step;
    struct engine *engine;
    struct database *database;
    assert_ok(engine_create(MIB, &engine));
    assert_ok(database_open(engine, database_path(fixture), true, &database));
    struct error *error = schema_upgrade(database, (struct schema){steps, schema.version + 1 + (next_step != NULL)});
    assert_ok(database_get(database, SQL(check), ret, 1));
    database_close(database);
    engine_destroy(engine);
    return error;
}

TEST(version_1_is_read)
{
    FIXTURE(fixture, 0);
    install_version_1(&fixture);
    assert_has_version_1_data(&fixture);
}

TEST(migrations_run_once_in_order_and_all_or_none)
{
    FIXTURE(fixture, 0);
    install_version_1(&fixture);
    const char *add = "ALTER TABLE entries ADD doubled DEFAULT 0; UPDATE entries SET doubled = 1";
    const char *twice = "UPDATE entries SET doubled = doubled * 2", *sum = "SELECT sum(doubled) FROM entries";
    uint64_t number;
    assert_error(upgrade(&fixture, "DELETE FROM entries", "UPDATE absent SET a = 1", "PRAGMA user_version", &number),
                 "no such table");
    assert_int_equal(number, schema_current().version);
    assert_has_version_1_data(&fixture);

    assert_ok(upgrade(&fixture, add, NULL, sum, &number));
    assert_int_equal(number, 120);
    for (int i = 0; i < 2; i++) {
        assert_ok(upgrade(&fixture, add, twice, sum, &number));
        assert_int_equal(number, 240);
    }
    assert_error(store_open(&fixture.settings, &fixture.store), "use a newer dwell");
}

RUN_TESTS(cmocka_unit_test(sigkill_loses_nothing_acknowledged_and_leaves_no_half_push),
          cmocka_unit_test(a_full_disk_refuses_pushes_and_answers_queries_until_there_is_room),
          cmocka_unit_test(a_flipped_bit_in_any_page_gives_an_error_or_the_right_answer),
          cmocka_unit_test(damage_in_one_bucket_leaves_the_rest_to_be_rolled_up_and_read),
          cmocka_unit_test(version_1_is_read), cmocka_unit_test(migrations_run_once_in_order_and_all_or_none))
