#include <fcntl.h>
#include <zlib.h>
#include <zstd.h>

#include "analysis/summary.h"
#include "memory_file.h"
#include "profile/layout.h"
#include "profile/reader.h"
#include "profile/writer.h"
#include "random_profile.h"
#include "render/info.h"
#include "render/report.h"

#define PROFILE CLEANUP(profile_destroy_pointer) struct profile *
#define BUFFER CLEANUP(buffer_deinit) struct buffer
#define WARNINGS CLEANUP(warnings_deinit) struct warnings

/* Writes as the recorder does, with a restart now and then, and describes the samples that the file should give. */
static void record(uint64_t seed, size_t flushes, size_t samples_each, struct buffer *bytes, struct buffer *samples)
{
    CLEANUP(memory_file_deinit) struct memory_file file = memory_file_of(text_of(""));
    CLEANUP(profile_writer_destroy_pointer) struct profile_writer *writer = NULL;
    PROFILE profile = empty_profile();
    assert_ok(profile_writer_create(file.fd, "test", &writer));
    for (size_t flush = 1; flush <= flushes; flush++) {
        add_random_samples(profile, &seed, samples_each - samples_each / 2);
        add_random_details(profile, &seed);
        add_random_waits(profile, &seed, samples_each / 2);
        describe_samples(samples, profile);
        profile->info = (struct profile_info){.has_times = true,
                                              .has_waits = true,
                                              .duration_ns = flush,
                                              .target = numbered_string(profile, "target", flush)};
        profile->info.counters[COUNTER_THROTTLES] = flush;
        assert_ok(profile_writer_flush(writer, profile));
        profile_drop_samples(profile);
        if (flush % 2 == 0) {
            profile_writer_restart(writer);
            profile_destroy(profile);
            profile = empty_profile();
        }
    }
    assert_ok(profile_writer_finish(writer));
    assert_ok(file_read(file.path, 64 * MIB, bytes));
}

static struct profile *write_and_read(const struct profile *profile, struct warnings *warnings, size_t *size_ret)
{
    CLEANUP(memory_file_deinit) struct memory_file file = memory_file_of(text_of(""));
    BUFFER bytes = {0};
    assert_ok(profile_write(file.fd, "test", profile));
    assert_ok(file_read(file.path, 64 * MIB, &bytes));
    struct profile *copy = empty_profile();
    assert_ok(profile_read(buffer_text(&bytes), "test", warnings, copy));
    *size_ret = bytes.length;
    return copy;
}

TEST(recordings_read_back)
{
    for (uint64_t seed = 1; seed <= 20; seed++) {
        BUFFER bytes = {0};
        BUFFER samples = {0};
        WARNINGS warnings = {0};
        PROFILE profile = empty_profile();
        record(seed, 5, seed == 20 ? 10000 : (seed - 1) * 3, &bytes,
               &samples); /* the last needs several chunks a flush */
        assert_true(profile_detect(buffer_text(&bytes)));
        assert_ok(profile_read(buffer_text(&bytes), "test", &warnings, profile));
        assert_samples(profile, &samples);
        assert_true(profile->info.complete && !warnings.count);
        assert_string_equal(profile_string(profile, profile->info.target), "target5");
        assert_int_equal(profile->info.counters[COUNTER_THROTTLES], 5);
    }
}

TEST(a_mark_that_comes_after_its_metric_reads_back)
{
    uint64_t seed = 1;
    CLEANUP(memory_file_deinit) struct memory_file file = memory_file_of(text_of(""));
    CLEANUP(profile_writer_destroy_pointer) struct profile_writer *writer = NULL;
    PROFILE profile = empty_profile();
    add_random_samples(profile, &seed, 20);
    assert_ok(profile_writer_create(file.fd, "test", &writer));
    assert_ok(profile_writer_flush(writer, profile));
    profile_drop_samples(profile);
    profile->metrics.items[1].flags = METRIC_IS_SCALED;
    assert_ok(profile_writer_flush(writer, profile));
    assert_ok(profile_writer_finish(writer));

    BUFFER bytes = {0};
    WARNINGS warnings = {0};
    PROFILE copy = empty_profile();
    assert_ok(file_read(file.path, MIB, &bytes));
    assert_ok(profile_read(buffer_text(&bytes), "test", &warnings, copy));
    assert_int_equal(copy->metrics.items[0].flags, 0);
    assert_int_equal(copy->metrics.items[1].flags, METRIC_IS_SCALED);
}

TEST(info_and_odd_weights_read_back)
{
    const double weights[] = {0.1, -1e-300, 0x1p63, 1e308, 0x1p53 - 1};
    uint64_t seed = 1;
    PROFILE profile = empty_profile();
    add_random_samples(profile, &seed, ARRAY_SIZE(weights));
    for (size_t i = 0; i < ARRAY_SIZE(weights); i++)
        profile->samples.items[i].weight = weights[i];
    profile->info = (struct profile_info){
        COLLECTOR_PERF,      .has_times = true,           .has_gaps = true, .user_only = true, .has_syscalls = true,
        .frequency_hz = 999, .start_unix_ns = UINT64_MAX, .duration_ns = 7, .target = 1,       .kernel_release = 2,
        .architecture = 3,   .counters = {4, 5, 6, 7, 8}};

    WARNINGS warnings = {0};
    size_t size;
    PROFILE copy = write_and_read(profile, &warnings, &size);
    BUFFER samples = {0};
    describe_samples(&samples, profile);
    assert_samples(copy, &samples);
    const struct profile_info *info = &copy->info;
    assert_true(info->collector == COLLECTOR_PERF && !info->complete && info->has_times && info->user_only);
    assert_true(info->frequency_hz == 999 && info->start_unix_ns == UINT64_MAX && info->duration_ns == 7);
    assert_true(info->has_syscalls && !info->has_waits && info->has_gaps);
    assert_true(info->target == 1 && info->kernel_release == 2 && info->architecture == 3);
    assert_memory_equal(info->counters, profile->info.counters, sizeof(info->counters));
    assert_non_null(strstr(warnings.messages[0], "cut off"));
}

TEST(a_monotonous_profile_stays_within_the_limit_of_expansion)
{
    uint64_t seed = 1;
    PROFILE profile = empty_profile();
    add_random_samples(profile, &seed, 1);
    for (size_t i = 1; i < 200000; i++)
        assert_ok(profile_add_sample(profile, profile->samples.items[0]));
    WARNINGS warnings = {0};
    size_t size;
    PROFILE copy = write_and_read(profile, &warnings, &size);
    assert_int_equal(copy->samples.count, 200000);
    assert_in_range(size, 200000 / FILE_MAX_EXPANSION, 200000 / 2);
}

TEST(a_full_disk_is_an_error_that_names_the_file)
{
    AUTO_CLOSE int fd = open("/dev/full", O_WRONLY | O_CLOEXEC);
    PROFILE profile = empty_profile();
    assert_error(profile_write(fd, "full.dwell", profile), "full.dwell: No space");
}

/* Gives the number of samples that were read. */
static size_t expect_noticed(struct text file, const struct buffer *all_samples)
{
    WARNINGS warnings = {0};
    PROFILE profile = empty_profile();
    CLEANUP(error_free_pointer) struct error *error = profile_read(file, "bad.dwell", &warnings, profile);
    if (error)
        return 0;
    assert_int_equal(warnings.count, 1);
    assert_true(string_starts_with(warnings.messages[0], "bad.dwell: "));
    assert_false(profile->info.complete);
    BUFFER samples = {0};
    describe_samples(&samples, profile);
    assert_true(string_starts_with(all_samples->bytes, buffer_string(&samples)));
    return profile->samples.count;
}

TEST(every_cut_and_every_changed_byte_is_noticed)
{
    BUFFER bytes = {0};
    BUFFER samples = {0};
    record(7, 3, 4, &bytes, &samples);
    size_t before_cut = 0;
    for (size_t at = 0; at < bytes.length; at++) {
        size_t count = expect_noticed((struct text){bytes.bytes, at}, &samples);
        assert_true(count >= before_cut && count % 4 == 0);
        before_cut = count;
        bytes.bytes[at] = (char)(bytes.bytes[at] ^ 1 << at % 8);
        assert_true(profile_detect(buffer_text(&bytes)));
        assert_int_equal(expect_noticed(buffer_text(&bytes), &samples), before_cut);
        bytes.bytes[at] = (char)(bytes.bytes[at] ^ 1 << at % 8);
    }
    assert_int_equal(before_cut, 12);
}

static struct chunk_header chunk_at(const struct buffer *file, size_t offset)
{
    struct chunk_header header;
    memcpy(&header, file->bytes + offset, sizeof(header));
    return header;
}

static size_t chunk_end(const struct buffer *file, size_t offset)
{
    return offset + sizeof(struct chunk_header) + chunk_at(file, offset).stored_bytes;
}

TEST(a_missing_chunk_is_noticed)
{
    BUFFER bytes = {0};
    BUFFER samples = {0};
    record(7, 3, 4, &bytes, &samples);
    size_t second = chunk_end(&bytes, sizeof(struct file_header)), third = chunk_end(&bytes, second);
    memmove(bytes.bytes + second, bytes.bytes + third, bytes.length - third);
    assert_int_equal(expect_noticed((struct text){bytes.bytes, bytes.length - (third - second)}, &samples), 4);
}

/* Keeps the file's header, and gives it one chunk whose checksum holds. */
static void seal(struct buffer *file, struct text payload, size_t claimed_bytes)
{
    struct file_header file_header;
    memcpy(&file_header, file->bytes, sizeof(file_header));
    uint8_t stored[8 * KIB];
    size_t size = ZSTD_compress(stored, sizeof(stored), payload.bytes, payload.length, 1);
    assert_false(ZSTD_isError(size));
    struct chunk_header header = {(uint32_t)size, (uint32_t)claimed_bytes};
    header.checksum = (uint32_t)crc32(crc32(file_header.checksum, (void *)&header, 8), stored, header.stored_bytes);
    file->length = sizeof(file_header);
    buffer_append(file, &header, sizeof(header));
    buffer_append(file, stored, size);
}

static void expect_refused(struct text payload, size_t claimed_bytes, const char *message)
{
    BUFFER file = {0};
    WARNINGS warnings = {0};
    PROFILE profile = empty_profile();
    record(1, 0, 0, &file, NULL);
    seal(&file, payload, claimed_bytes ? claimed_bytes : payload.length);
    assert_error(profile_read(buffer_text(&file), "test", &warnings, profile), message);
}

TEST(bombs_and_bad_references_are_refused)
{
    static const char zeroes[MIB];
    expect_refused((struct text){zeroes, sizeof(zeroes)}, 0, "expands to more than its limit");
    expect_refused(text_of("abc"), UINT32_MAX, "expands to more than its limit");
    expect_refused(text_of("abc"), 2, "does not decompress");
    expect_refused(text_of("abc"), 4, "does not decompress");
    expect_refused(LITERAL("\x0c\x05\xff\xff\xff\xff\x0f"), 0, "malformed"); /* four billion samples */
    expect_refused(LITERAL("\x0c\x04\x01\x00\x01\x00"), 0, "samples section is out of range"); /* of no metric */
    expect_refused(LITERAL("\x06\x04\x01\x00\x01\x00\x07\x04\x01\x00\x01\x02"), 0,
                   "stacks section");                                                          /* its own caller */
    expect_refused(LITERAL("\x03\x04\x01\x00\x01\x09"), 0, "strings section is out of range"); /* without its bytes */
    expect_refused(LITERAL("\x09\x05\x01\x00\x02\x00\x00"), 0, "does not fit the count of rows");
    expect_refused(LITERAL("\x01\x04\x01\x00\x01\x00\x02\x01\x00"), 0, "follows the end");
}

/* Whatever the reader accepts, everything after it must be able to follow. */
static void show(const struct profile *profile)
{
    BUFFER text = {0};
    CLEANUP(page_deinit) struct page page = {.columns = 60};
    CLEANUP(summary_deinit) struct summary summary = {0};
    CLEANUP(view_destroy_pointer) struct view *view = NULL;
    describe_samples(&text, profile);
    assert_ok(summary_init(&summary, profile));
    CLEANUP(name_gaps_deinit) struct name_gaps gaps = {0};
    assert_ok(name_gaps_of_summary(&gaps, &summary));
    info_draw(&page, &summary, &gaps, NULL);
    info_write_json(&text, &summary, &gaps, NULL);
    assert_ok(view_create(profile, &(struct selection){.threads = true, .lines = true}, &view));
    assert_ok(report_draw(&page, view, &(struct report_options){.source = "test"}));
    assert_ok(report_draw(&page, view, &(struct report_options){.source = "test", .table = REPORT_THREADS}));
    PROFILE part = NULL;
    struct selection selection = {.by_time = profile->info.has_times, .from_ns = 1 << 30, .until_ns = UINT64_MAX};
    assert_ok(selection_copy(profile, &selection, &part));
}

TEST(changed_payloads_are_refused_or_safe)
{
    BUFFER file = {0};
    BUFFER samples = {0};
    record(9, 1, 8, &file, &samples);
    struct chunk_header header = chunk_at(&file, sizeof(struct file_header));
    char original[4 * KIB], payload[sizeof(original)];
    const char *stored = file.bytes + sizeof(struct file_header) + sizeof(header);
    assert_int_equal(ZSTD_decompress(original, sizeof(original), stored, header.stored_bytes), header.payload_bytes);

    const size_t rounds = 6000;
    size_t accepted = 0;
    for (uint64_t round = 0, seed = 1; round < rounds; round++) {
        memcpy(payload, original, header.payload_bytes);
        for (uint64_t changes = 1 + round % 3; changes > 0; changes--) {
            char *byte = &payload[random_below(&seed, header.payload_bytes)];
            *byte = (char)(round % 2 ? random_next(&seed) : *byte + random_below(&seed, 5) - 2);
        }
        seal(&file, (struct text){payload, header.payload_bytes}, header.payload_bytes);
        WARNINGS warnings = {0};
        PROFILE profile = empty_profile();
        CLEANUP(error_free_pointer) struct error *error = profile_read(buffer_text(&file), "test", &warnings, profile);
        if (!error) {
            show(profile);
            accepted++;
        }
    }
    assert_in_range(accepted, rounds / 10, rounds * 9 / 10);
}

RUN_TESTS(cmocka_unit_test(recordings_read_back), cmocka_unit_test(info_and_odd_weights_read_back),
          cmocka_unit_test(a_monotonous_profile_stays_within_the_limit_of_expansion),
          cmocka_unit_test(a_full_disk_is_an_error_that_names_the_file),
          cmocka_unit_test(every_cut_and_every_changed_byte_is_noticed), cmocka_unit_test(a_missing_chunk_is_noticed),
          cmocka_unit_test(bombs_and_bad_references_are_refused),
          cmocka_unit_test(changed_payloads_are_refused_or_safe),
          cmocka_unit_test(a_mark_that_comes_after_its_metric_reads_back))
