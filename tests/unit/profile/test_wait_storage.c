#include "base/clock.h"
#include "memory_file.h"
#include "profile/merge.h"
#include "profile/reader.h"
#include "profile/writer.h"
#include "random_profile.h"

#define PROFILE CLEANUP(profile_destroy_pointer) struct profile *
#define RECORDING CLEANUP(recording_deinit) struct recording

struct recording {
    struct memory_file file;
    struct profile_writer *writer;
    struct profile *written, *read;
    size_t file_bytes;
};

static struct recording recording_begin(void)
{
    struct recording recording = {memory_file_of(text_of("")), .written = empty_profile(), .read = empty_profile()};
    assert_ok(profile_writer_create(recording.file.fd, "test", &recording.writer));
    return recording;
}

static void recording_deinit(struct recording *recording)
{
    profile_writer_destroy(recording->writer);
    profile_destroy(recording->written);
    profile_destroy(recording->read);
    memory_file_deinit(&recording->file);
}

static void flush(struct recording *recording)
{
    assert_ok(profile_writer_flush(recording->writer, recording->written));
    profile_drop_samples(recording->written);
}

static const struct profile *read_back(struct recording *recording)
{
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    flush(recording);
    assert_ok(profile_writer_finish(recording->writer));
    assert_ok(file_read(recording->file.path, 64 * MIB, &bytes));
    assert_ok(profile_read(buffer_text(&bytes), "test", &warnings, recording->read));
    recording->file_bytes = bytes.length;
    return recording->read;
}

static void add_piece(struct profile *profile, uint32_t tid, uint16_t sample_flags, struct profile_wait wait)
{
    struct profile_sample sample = {.weight = (double)wait.length_ns, .flags = sample_flags};
    assert_ok(profile_intern_thread(profile, (struct profile_thread){1, tid}, &sample.thread));
    end_in_wait(profile, &sample, CAUSE_LOCK);
    assert_ok(profile_add_wait(profile, sample, wait));
}

TEST(the_last_piece_says_how_a_wait_ended)
{
    RECORDING recording = recording_begin();
    struct profile *profile = recording.written;
    uint32_t first_flags = WAIT_BEGAN_EARLIER | WAIT_UNTIMED, unfinished = WAIT_UNFINISHED | WAIT_OWNER_DEAD;
    add_piece(profile, 1, 0, (struct profile_wait){5, .owner_tid = 9, .flags = first_flags | unfinished});
    add_piece(profile, 2, 0, (struct profile_wait){7, .flags = WAIT_UNFINISHED});
    flush(&recording);
    struct profile_sample blame = {.weight = 100, .thread = 1};
    assert_ok(profile_add_wait(profile, blame, (struct profile_wait){0}));
    add_piece(profile, 1, SAMPLE_EXTENDS_WAIT, (struct profile_wait){20, .waker_thread = 2});
    add_piece(profile, 2, SAMPLE_EXTENDS_WAIT, (struct profile_wait){0, .owner_tid = 1, .flags = WAIT_UNFINISHED});

    const struct profile *read = read_back(&recording);
    assert_int_equal(read->samples.count, 3);
    const struct profile_wait *ended = &read->waits.items[1], *stuck = &read->waits.items[2];
    assert_true(ended->length_ns == 25 && read->samples.items[0].weight == 25 && ended->flags == first_flags);
    assert_true(ended->owner_tid == 0 && read->threads.items[ended->waker_thread].tid == 2);
    assert_true(stuck->length_ns == 7 && stuck->owner_tid == 1 && stuck->flags == WAIT_UNFINISHED);
}

TEST(a_piece_extends_no_wait_but_the_last)
{
    RECORDING recording = recording_begin();
    add_piece(recording.written, 1, SAMPLE_EXTENDS_WAIT, (struct profile_wait){1000, .flags = WAIT_UNFINISHED});
    add_piece(recording.written, 1, 0, (struct profile_wait){5, .flags = WAIT_UNFINISHED});
    add_piece(recording.written, 1, 0, (struct profile_wait){7});
    add_piece(recording.written, 1, SAMPLE_EXTENDS_WAIT, (struct profile_wait){1000});
    const struct profile *read = read_back(&recording);
    assert_int_equal(read->samples.count, 2);
    assert_true(read->samples.items[0].weight == 5 && read->samples.items[1].weight == 7);
}

TEST(idle_threads_cost_under_a_byte_a_piece)
{
    const uint32_t threads = 10000, pieces = 20;
    RECORDING recording = recording_begin();
    for (uint32_t piece = 0; piece < pieces; piece++) {
        for (uint32_t tid = 1; tid <= threads; tid++)
            add_piece(recording.written, tid, piece ? SAMPLE_EXTENDS_WAIT : 0,
                      (struct profile_wait){SECOND_NS / 2 + piece, .flags = WAIT_UNFINISHED});
        flush(&recording);
    }
    const struct profile *read = read_back(&recording);
    assert_int_equal(read->samples.count, threads);
    VECTOR_EACH(sample, &read->samples)
        assert_int_equal(read->waits.items[sample->wait].length_ns, pieces * SECOND_NS / 2 + pieces * (pieces - 1) / 2);
    assert_in_range(recording.file_bytes, 1, threads * pieces / 2);
}

/* Each tally of `actual` is that of `once`, counted twice. */
static void assert_doubled(const struct profile *actual, const struct profile *once)
{
    assert_int_equal(actual->tallies.count, once->tallies.count);
    for (size_t row = 0; row < once->tallies.count; row++) {
        const struct profile_tally *a = &actual->tallies.items[row], *b = &once->tallies.items[row];
        assert_true(a->key.kind == b->key.kind && a->key.detail == b->key.detail);
        assert_int_equal(actual->threads.items[a->key.thread].tid, once->threads.items[b->key.thread].tid);
        assert_string_equal(profile_string(actual, a->key.name), profile_string(once, b->key.name));
        assert_true(a->count == 2 * b->count && a->total == 2 * b->total && a->largest == b->largest);
    }
}

TEST(tallies_add_up_over_flushes_and_merges)
{
    RECORDING recording = recording_begin();
    PROFILE once = empty_profile();
    PROFILE merged = empty_profile();
    add_random_waits(once, &(uint64_t){1}, 100);
    for (int round = 0; round < 2; round++) {
        assert_ok(profile_merge(merged, once));
        assert_ok(profile_merge(recording.written, once));
        flush(&recording);
    }
    assert_doubled(merged, once);
    assert_doubled(read_back(&recording), once);
}

TEST(the_parts_of_a_clipped_wait_add_up)
{
    for (uint64_t cut_ns = 1; cut_ns < 40; cut_ns++) {
        const struct time_range ranges[] = {{0, cut_ns}, {cut_ns, UINT64_MAX}};
        double total = 0;
        for (size_t i = 0; i < ARRAY_SIZE(ranges); i++) {
            struct profile_wait wait = {20, .waker_thread = 1};
            uint64_t start_ns = 10;
            double weight = 60;
            if (!wait_clip(&wait, &start_ns, &weight, ranges[i]))
                continue;
            total += weight;
            bool sees_end = start_ns + wait.length_ns == 30;
            assert_true(start_ns >= ranges[i].from_ns && start_ns + wait.length_ns <= ranges[i].until_ns);
            assert_true(wait_count(&wait, weight) == 3 && wait.waker_thread == sees_end);
            assert_int_equal(wait.flags, (start_ns > 10 ? WAIT_BEGAN_EARLIER : 0) | (sees_end ? 0 : WAIT_UNFINISHED));
        }
        assert_true(total == 60);
    }
}

RUN_TESTS(cmocka_unit_test(the_last_piece_says_how_a_wait_ended),
          cmocka_unit_test(a_piece_extends_no_wait_but_the_last),
          cmocka_unit_test(idle_threads_cost_under_a_byte_a_piece),
          cmocka_unit_test(tallies_add_up_over_flushes_and_merges),
          cmocka_unit_test(the_parts_of_a_clipped_wait_add_up))
