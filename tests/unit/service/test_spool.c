#include <errno.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "../scratch_folder.h"
#include "base/clock.h"
#include "service/push/spool.h"
#include "service/push/spool_folder.h"

#define FIRST_FILE "spool/000000000000000.spool"

/* Three records as version 1 has them, of which the second has been sent. */
static const char version_1[] = "dwellspl\x01\x00\x00\x00"
                                "\xd3"
                                "recW"
                                "\x03\x00\x00\x00\x00\x9a\xa9\x29"
                                "one"
                                "\xd3"
                                "recD"
                                "\x03\x00\x00\x00\x97\x96\x0f\x42"
                                "two"
                                "\xd3"
                                "recW"
                                "\x05\x00\x00\x00\x09\x7e\x79\x2c"
                                "three";

static struct spool *open_spool(struct scratch *scratch, uint64_t max_bytes)
{
    struct spool *spool = NULL;
    assert_ok(spool_open(scratch_path(scratch, "spool"), max_bytes, &spool));
    return spool;
}

static void add_numbered(struct spool *spool, unsigned number, int size)
{
    CLEANUP(buffer_deinit) struct buffer body = {0};
    buffer_printf(&body, "%-*u", size, number);
    assert_ok(spool_add(spool, buffer_text(&body)));
}

/* Removes the oldest body. */
static bool pop(struct spool *spool, struct buffer *body)
{
    struct spool_ticket ticket;
    if (!spool_take(spool, false, &ticket))
        return false;
    assert_ok(spool_read(spool, ticket, body));
    assert_true(spool_remove(spool, ticket));
    return true;
}

static void expect_bodies(struct spool *spool, const char *joined)
{
    CLEANUP(buffer_deinit) struct buffer all = {0};
    CLEANUP(buffer_deinit) struct buffer body = {0};
    while (pop(spool, &body))
        buffer_printf(&all, "%s;", body.bytes);
    assert_string_equal(buffer_string(&all), joined);
    assert_int_equal(spool_state(spool).bytes, 0);
}

/* Empties a spool whose bodies count up from `first`. Returns the number after the last. */
static unsigned expect_run(struct spool *spool, uint64_t first)
{
    CLEANUP(buffer_deinit) struct buffer body = {0};
    while (pop(spool, &body))
        assert_int_equal(strtoul(body.bytes, NULL, 10), first++);
    return (unsigned)first;
}

static uint64_t folder_bytes(struct scratch *scratch)
{
    AUTO_CLOSE int fd = open(scratch_path(scratch, "spool"), O_RDONLY | O_CLOEXEC);
    CLEANUP(vector_deinit) struct segment_sequences sequences = {0};
    assert_ok(spool_folder_list(fd, &sequences));
    uint64_t bytes = 0;
    VECTOR_EACH(sequence, &sequences.list) {
        struct stat status;
        assert_int_equal(fstatat(fd, segment_name_of(*sequence).text, &status, 0), 0);
        assert_int_equal(status.st_mode & 0777, 0600);
        bytes += (uint64_t)status.st_size;
    }
    return bytes;
}

#define SCRATCH(name)                            \
    CLEANUP(scratch_deinit) struct scratch name; \
    scratch_init(&(name))

TEST(version_1_is_written_and_read)
{
    SCRATCH(scratch);
    struct spool *spool = open_spool(&scratch, MIB);
    assert_ok(spool_add(spool, text_of("one")));
    assert_ok(spool_add(spool, text_of("two")));
    assert_ok(spool_add(spool, text_of("three")));
    assert_ok(spool_flush(spool));
    struct spool_ticket ticket;
    assert_true(spool_take(spool, false, &ticket) && spool_take(spool, false, &ticket) && spool_remove(spool, ticket));
    spool_close(spool);
    CLEANUP(buffer_deinit) struct buffer file = {0};
    assert_ok(file_read(scratch_path(&scratch, FIRST_FILE), KIB, &file));
    assert_true(text_equal(buffer_text(&file), (struct text){version_1, sizeof(version_1) - 1}));

    spool = open_spool(&scratch, MIB);
    assert_ok(spool_add(spool, text_of("four")));
    expect_bodies(spool, "one;three;four;");
    spool_close(spool);
    assert_int_equal(folder_bytes(&scratch), 0);
}

TEST(a_later_version_is_refused_and_kept)
{
    SCRATCH(scratch);
    scratch_write(&scratch, FIRST_FILE, (struct text){"dwellspl\2\0\0\0", 12});
    struct spool *spool;
    assert_error(spool_open(scratch_path(&scratch, "spool"), MIB, &spool), "000.spool: it has version 2");
    assert_int_equal(access(scratch_path(&scratch, FIRST_FILE), F_OK), 0);
}

TEST(a_file_that_is_cut_anywhere_keeps_its_whole_records)
{
    SCRATCH(scratch);
    for (size_t size = 0; size < sizeof(version_1) - 1; size++) {
        scratch_write(&scratch, FIRST_FILE, (struct text){version_1, size});
        CLEANUP(spool_close_pointer) struct spool *spool = open_spool(&scratch, MIB);
        expect_bodies(spool, size < 28 ? "" : "one;");
    }
}

TEST(damage_costs_one_record_and_is_counted)
{
    SCRATCH(scratch);
    for (size_t at = 12; at < 28; at++) {
        char bytes[sizeof(version_1)];
        memcpy(bytes, version_1, sizeof(bytes));
        bytes[at] ^= 1;
        scratch_write(&scratch, FIRST_FILE, (struct text){bytes, sizeof(bytes) - 1});
        CLEANUP(spool_close_pointer) struct spool *spool = open_spool(&scratch, MIB);
        bool is_state = at == 16;
        expect_bodies(spool, is_state ? "one;three;" : "three;");
        assert_int_equal(spool_state(spool).damaged, !is_state);
    }
}

TEST(it_is_private_and_locked)
{
    SCRATCH(scratch);
    assert_int_equal(mkdir(scratch_path(&scratch, "spool"), 0755), 0);
    CLEANUP(spool_close_pointer) struct spool *spool = open_spool(&scratch, MIB);
    assert_int_equal(spool_state(spool).bodies, 0);
    struct stat status;
    assert_true(stat(scratch.path, &status) == 0 && (status.st_mode & 0777) == 0700);
    struct spool *second;
    CLEANUP(error_free_pointer) struct error *error = spool_open(scratch.path, MIB, &second);
    assert_true(error && error->code == EBUSY);
}

TEST(the_oldest_make_room)
{
    SCRATCH(scratch);
    struct spool *spool = open_spool(&scratch, 64 * KIB);
    for (unsigned i = 0; i < 200; i++) {
        add_numbered(spool, i, 1000);
        if (i % 50 == 49)
            assert_ok(spool_flush(spool));
        assert_true(folder_bytes(&scratch) <= 64 * KIB);
    }
    struct spool_state before = spool_state(spool);
    assert_true(before.bodies >= 56 && before.bodies + before.evicted == 200);
    spool_close(spool);
    spool = open_spool(&scratch, 32 * KIB);
    assert_true(folder_bytes(&scratch) <= 32 * KIB);
    assert_int_equal(expect_run(spool, before.evicted + spool_state(spool).evicted), 200);
    spool_close(spool);
}

/* A limit on the size of files stands in for it: writes are cut short, and then fail. */
TEST(a_full_disk_loses_nothing_that_was_flushed)
{
    SCRATCH(scratch);
    struct spool *spool = open_spool(&scratch, 64 * MIB);
    add_numbered(spool, 0, 10);
    assert_ok(spool_flush(spool));
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){100, usual.rlim_max});
    for (unsigned i = 1; i <= 60; i++)
        add_numbered(spool, i, 100000);
    struct error *error = spool_flush(spool);
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_error(error, "cannot write to");
    struct spool_state full = spool_state(spool);
    assert_in_range(full.bytes, SPOOL_MAX_MEMORY_BYTES * 3 / 4, SPOOL_MAX_MEMORY_BYTES + 100);
    CLEANUP(buffer_deinit) struct buffer body = {0};
    assert_true(pop(spool, &body) && body.bytes[0] == '0');
    assert_true(pop(spool, &body) && strtoul(body.bytes, NULL, 10) == full.evicted + 1);

    assert_ok(spool_flush(spool));
    spool_close(spool);
    spool = open_spool(&scratch, 64 * MIB);
    assert_int_equal(expect_run(spool, full.evicted + 2), 61);
    assert_int_equal(spool_state(spool).damaged, 0);
    spool_close(spool);
}

static _Noreturn void flush_for_ever(struct scratch *scratch, int progress_fd)
{
    struct spool *spool = open_spool(scratch, 64 * MIB);
    for (unsigned count = 1;; count++) {
        add_numbered(spool, count - 1, 90000);
        if (spool_flush(spool) || write(progress_fd, &count, sizeof(count)) < 0)
            _exit(1);
    }
}

TEST(what_was_flushed_survives_sigkill)
{
    for (unsigned least = 1; least < 20; least += 6) {
        SCRATCH(scratch);
        int ends[2];
        assert_int_equal(pipe(ends), 0);
        pid_t child = fork();
        if (!child)
            flush_for_ever(&scratch, ends[1]);
        assert_true(child > 0);
        close(ends[1]);
        unsigned flushed = 0;
        while (read(ends[0], &flushed, sizeof(flushed)) > 0 && flushed < least)
            continue;
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
        close(ends[0]);
        CLEANUP(spool_close_pointer) struct spool *spool = open_spool(&scratch, 64 * MIB);
        assert_true(expect_run(spool, 0) >= least);
    }
}

TEST(it_goes_on_when_its_folder_is_removed)
{
    SCRATCH(scratch);
    struct spool *spool = open_spool(&scratch, MIB);
    assert_ok(spool_add(spool, text_of("lost")));
    assert_ok(spool_flush(spool));
    scratch_deinit(&scratch);
    assert_ok(spool_add(spool, text_of("kept")));
    assert_ok(spool_flush(spool));
    struct spool_ticket ticket;
    CLEANUP(buffer_deinit) struct buffer body = {0};
    assert_true(spool_take(spool, false, &ticket));
    assert_error(spool_read(spool, ticket, &body), "cannot read from");
    assert_int_equal(spool_state(spool).damaged, 1);
    spool_close(spool);
    spool = open_spool(&scratch, MIB);
    expect_bodies(spool, "kept;");
    spool_close(spool);
}

TEST(only_abandoned_spools_are_swept)
{
    SCRATCH(scratch);
    struct text file = {version_1, sizeof(version_1) - 1};
    scratch_write(&scratch, "spool-old/000000000000003.spool", file);
    scratch_write(&scratch, "spool-old/notes.txt", file);
    scratch_write(&scratch, "spool-open/000000000000003.spool", file);
    scratch_write(&scratch, "other/000000000000003.spool", file);
    CLEANUP(spool_close_pointer) struct spool *spool = NULL;
    assert_ok(spool_open(scratch_path(&scratch, "spool-open"), MIB, &spool));
    assert_int_equal(spool_folder_sweep(scratch.root, 3600 * SECOND_NS), 0);
    assert_int_equal(spool_folder_sweep(scratch.root, 0), 1);
    assert_int_equal(access(scratch_path(&scratch, "spool-old/notes.txt"), F_OK), 0);
    expect_bodies(spool, "one;three;");
}

static void expect_path(const char *url, const char *header, bool is_usual)
{
    CLEANUP(endpoint_deinit) struct endpoint endpoint = {.url = strdup(url)};
    assert_ok(label_set_put(&endpoint.headers, text_of(header), text_of(*header ? "x" : "")));
    CLEANUP(buffer_deinit) struct buffer path = {0};
    spool_folder_path(&path, "data", &endpoint);
    assert_int_equal(strcmp(path.bytes, "data/spool-localhost-4040-898a0b8a") == 0, is_usual);
}

TEST(the_folder_follows_from_who_gets_the_profiles)
{
    expect_path("http://localhost:4040", "", true);
    expect_path("http://user:password@localhost:4040/", "X-Api-Key", true);
    expect_path("http://localhost:4040", "X-Scope-OrgID", false);
    expect_path("http://localhost:4040/other", "", false);
}

RUN_TESTS(cmocka_unit_test(version_1_is_written_and_read), cmocka_unit_test(a_later_version_is_refused_and_kept),
          cmocka_unit_test(a_file_that_is_cut_anywhere_keeps_its_whole_records),
          cmocka_unit_test(damage_costs_one_record_and_is_counted), cmocka_unit_test(it_is_private_and_locked),
          cmocka_unit_test(the_oldest_make_room), cmocka_unit_test(a_full_disk_loses_nothing_that_was_flushed),
          cmocka_unit_test(what_was_flushed_survives_sigkill), cmocka_unit_test(it_goes_on_when_its_folder_is_removed),
          cmocka_unit_test(only_abandoned_spools_are_swept),
          cmocka_unit_test(the_folder_follows_from_who_gets_the_profiles))
