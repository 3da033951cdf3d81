#include <math.h>

#include "analysis/view.h"
#include "format/jfr/chunk.h"
#include "format/jfr/jfr.h"
#include "memory_file.h"
#include "random_profile.h"

static void write_jfr(const struct profile *profile, struct buffer *bytes)
{
    CLEANUP(view_destroy_pointer) struct view *view = NULL;
    CLEANUP(memory_file_deinit) struct memory_file file = memory_file_of(text_of(""));
    assert_ok(view_create(profile, &(struct selection){0}, &view));
    assert_ok(jfr_write(view, &(struct format_output){.fd = file.fd, .path = file.path, .as_async_profiler = true}));
    size_t size = (size_t)lseek(file.fd, 0, SEEK_END);
    assert_int_equal(pread(file.fd, buffer_extend(bytes, size), size, 0), size);
}

static struct error *read_jfr(struct text bytes, size_t *warning_count_ret, struct profile **ret)
{
    CLEANUP(memory_file_deinit) struct memory_file file = memory_file_of(bytes);
    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    struct error *error = format_read(file.path, NULL, &warnings, ret);
    *warning_count_ret = warnings.count;
    return error;
}

/* As it is shown, with its lines and with what is inlined: addresses are not kept. */
static void describe_shown_stack(struct buffer *text, const struct view *view, uint32_t stack)
{
    for (; stack; stack = view->profile->stacks.items[stack].caller) {
        uint32_t row = view->profile->stacks.items[stack].location;
        const struct profile_location *location = &view->profile->locations.items[row];
        size_t count;
        const uint32_t *frames = view_location_frames(view, row, &count);
        for (size_t i = 0; i < count; i++) {
            uint32_t line = location->symbol_count ? view->profile->symbols.items[location->first_symbol + i].line : 0;
            buffer_printf(text, "%s%s:%u", i ? "+" : " ", view->frames.items[frames[i]].name.bytes,
                          line <= INT32_MAX ? line : 0);
        }
    }
}

static void describe_shown(struct buffer *text, const struct profile *profile)
{
    CLEANUP(view_destroy_pointer) struct view *view = NULL;
    assert_ok(view_create(profile, &(struct selection){0}, &view));
    VECTOR_EACH(metric, &profile->metrics)
        buffer_printf(text, "%s %u\n", profile_string(profile, metric->name), metric->unit);
    VECTOR_EACH(sample, &profile->samples) {
        buffer_printf(text, "%" PRIu64 " %a %u %u", sample->time_ns, sample->weight, sample->metric,
                      sample->flags & SAMPLE_IN_WALL);
        buffer_printf(text, " x%" PRIu64, profile_sample_count(sample));
        describe_thread(text, profile, sample->thread);
        describe_shown_stack(text, view, sample->stack);
        struct profile_wait wait = profile->waits.items[sample->wait];
        describe_shown_stack(text, view, wait.waker_stack);
        wait.waker_stack = 0;
        describe_wait(text, profile, &wait);
        buffer_printf(text, "\n");
    }
}

static struct profile *random_profile(uint64_t seed)
{
    struct profile *profile = empty_profile();
    profile->info = (struct profile_info){.complete = true, .has_times = seed % 2, .duration_ns = seed};
    profile->info.start_unix_ns = seed % 3 * 800000000000000000;
    add_random_samples(profile, &seed, random_below(&seed, 60));
    VECTOR_EACH(sample, &profile->samples)
        sample->repeats = profile->info.has_times ? 0 : random_below(&seed, 1000);
    add_random_waits(profile, &seed, random_below(&seed, 30));
    return profile;
}

TEST(a_profile_comes_back_as_it_is_shown)
{
    for (uint64_t seed = 0; seed < 40; seed++) {
        CLEANUP(profile_destroy_pointer) struct profile *profile = random_profile(seed), *copy = NULL;
        CLEANUP(buffer_deinit) struct buffer bytes = {0}, expected = {0}, found = {0};
        size_t warning_count;
        write_jfr(profile, &bytes);
        assert_ok(read_jfr(buffer_text(&bytes), &warning_count, &copy));
        VECTOR_EACH(thread, &profile->threads)
            thread->labels = 0; /* they are lost */
        describe_shown(&expected, profile);
        describe_shown(&found, copy);
        assert_string_equal(buffer_string(&found), buffer_string(&expected));
        assert_true(warning_count == 0 && copy->info.complete && copy->info.has_times == profile->info.has_times);
        assert_int_equal(copy->info.start_unix_ns, profile->info.start_unix_ns);
        assert_int_equal(copy->info.duration_ns, profile->info.duration_ns);
    }
}

/* Renames the type by which the reader knows dwell's files, which leaves it what other tools read. */
static struct profile *read_as_others_do(const struct profile *profile)
{
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    write_jfr(profile, &bytes);
    char *name = memmem(bytes.bytes, bytes.length, "dwell.Sample", strlen("dwell.Sample"));
    assert_non_null(name);
    *name = 'x';
    struct profile *copy = NULL;
    size_t warning_count;
    assert_ok(read_jfr(buffer_text(&bytes), &warning_count, &copy));
    assert_true(bytes.length < 2 * MIB);
    return copy;
}

static double focused_total(const struct profile *profile, const char *metric, const char *focus)
{
    CLEANUP(view_destroy_pointer) struct view *view = NULL;
    assert_ok(view_create(profile, &(struct selection){.metric = metric, .focus = focus}, &view));
    return view->total;
}

static void add_weighed(struct profile *profile, struct profile_sample sample, const char *metric, uint64_t weight)
{
    sample.metric = metric_row(profile, string_row(profile, metric), *metric == 'c' ? UNIT_NANOSECONDS : UNIT_BYTES);
    sample.weight = (double)weight;
    assert_ok(profile_add_sample(profile, sample));
}

TEST(other_tools_see_the_same_totals_however_uneven_the_weights)
{
    for (uint64_t seed = 0; seed < 4; seed++) {
        CLEANUP(profile_destroy_pointer) struct profile *profile = empty_profile();
        for (uint64_t i = 0, random = seed; i < 200; i++) {
            struct profile_sample sample = random_sample(profile, &random);
            add_weighed(profile, sample, "alloc", 1000 + i);
            add_weighed(profile, sample, "live", random_below(&random, 2) * (1000 + i));
            sample.flags = SAMPLE_IN_WALL;
            add_weighed(profile, sample, "cpu", 1 + random_below(&random, (uint64_t)1 << (10 * seed + 4)));
            end_in_wait(profile, &sample, i % 2 ? CAUSE_LOCK : CAUSE_SLEEP);
            sample.weight = (double)random_below(&random, (uint64_t)1 << (10 * seed + 8));
            assert_ok(profile_add_wait(profile, sample, (struct profile_wait){.length_ns = (uint64_t)sample.weight}));
        }
        CLEANUP(profile_destroy_pointer) struct profile *copy = read_as_others_do(profile);
        const char *const focuses[] = {NULL, "^f1", "^f[23]", "truncated"};
        for (size_t i = 0; i < ARRAY_SIZE(focuses); i++) {
            const char *const metrics[] = {"cpu", "wall", "alloc", "live"};
            for (size_t j = 0; j < ARRAY_SIZE(metrics); j++) {
                double expected = focused_total(profile, metrics[j], focuses[i]);
                assert_true(expected > 0);
                assert_true(fabs(focused_total(copy, metrics[j], focuses[i]) - expected) <= (j < 2) * expected / 100);
            }
        }
        assert_true(focused_total(copy, "wait", NULL) == focused_total(profile, "wait", "wait:lock"));
    }
}

TEST(a_file_cut_anywhere_is_refused_or_gives_its_first_samples_with_a_warning)
{
    CLEANUP(profile_destroy_pointer) struct profile *profile = random_profile(7);
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    write_jfr(profile, &bytes);
    size_t most = 0;
    for (size_t size = 4; size < bytes.length; size += 1 + size / 40) {
        CLEANUP(profile_destroy_pointer) struct profile *part = NULL;
        size_t warning_count;
        struct error *error = read_jfr((struct text){bytes.bytes, size}, &warning_count, &part);
        if (error) {
            assert_int_equal(most, 0);
            assert_error(error, "offset 0: ");
            continue;
        }
        assert_true(warning_count > 0 && !part->info.complete && part->samples.count >= most);
        most = part->samples.count;
    }
    assert_true(most > 0);
}

TEST(numbers_and_events_of_every_size_come_back)
{
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    for (unsigned bits = 0; bits < 64; bits++) {
        buffer_clear(&bytes);
        JFR_PUT(&bytes, UINT64_C(1) << bits, UINT64_MAX >> bits);
        struct cursor cursor = cursor_of(bytes.bytes, bytes.length);
        assert_int_equal(jfr_get_number(&cursor), UINT64_C(1) << bits);
        assert_int_equal(jfr_get_number(&cursor), UINT64_MAX >> bits);
        assert_true(!cursor.failed && !cursor_left(&cursor));
    }
    const size_t sizes[] = {1, 126, 127, 128, 16381, 16382, 16383};
    for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
        buffer_clear(&bytes);
        memset(buffer_extend(&bytes, sizes[i]), 0, sizes[i]);
        jfr_end_event(&bytes, 0);
        struct cursor cursor = cursor_of(bytes.bytes, bytes.length);
        assert_int_equal(jfr_get_number(&cursor), bytes.length);
    }
}

static void assert_decodes(struct text bytes, const char *expected)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    struct cursor cursor = cursor_of(bytes.bytes, bytes.length);
    jfr_get_string(&cursor, &text);
    assert_true(!cursor.failed && !cursor_left(&cursor));
    assert_string_equal(buffer_string(&text), expected);
}

TEST(every_form_of_string_becomes_utf8)
{
    assert_decodes(LITERAL("\0"), "");
    assert_decodes(LITERAL("\5\2a\xe9"), "aé");
    assert_decodes(LITERAL("\4\3z\xbd\xb0\x03\x80\xbc\x03"), "z😀");
    assert_decodes(LITERAL("\4\2\xbd\xb0\x03z"), "\xef\xbf\xbdz");
    assert_decodes(LITERAL("\3\12z\xed\xa0\xbd\xed\xb8\x80\xed\x95\x9c"), "z😀한");
}

RUN_TESTS(cmocka_unit_test(a_profile_comes_back_as_it_is_shown),
          cmocka_unit_test(other_tools_see_the_same_totals_however_uneven_the_weights),
          cmocka_unit_test(a_file_cut_anywhere_is_refused_or_gives_its_first_samples_with_a_warning),
          cmocka_unit_test(numbers_and_events_of_every_size_come_back),
          cmocka_unit_test(every_form_of_string_becomes_utf8))
