#include "../random_profile.h"
#include "analysis/view.h"
#include "base/hash.h"
#include "format/pprof/pprof.h"

struct codec {
    const struct format *format;
    struct error *(*encode)(const struct view *view, struct buffer *message);
    struct error *(*decode)(struct text message, const char *name, struct warnings *warnings, struct profile *profile);
};

static const struct codec codecs[] = {{&pprof_format, pprof_encode, pprof_decode},
                                      {&otlp_format, otlp_encode, otlp_decode}};

/* Time is in whole nanoseconds here, since its fractions are rounded. Those of counts are not. */
static struct profile *random_profile(uint64_t seed)
{
    struct profile *profile = empty_profile();
    profile->info = (struct profile_info){.complete = true, .start_unix_ns = 1 + (seed << 40), .duration_ns = seed};
    add_random_samples(profile, &seed, 1 + random_below(&seed, 80));
    add_random_waits(profile, &seed, random_below(&seed, 20));
    VECTOR_EACH(sample, &profile->samples) {
        bool is_count = profile->metrics.items[sample->metric].unit == UNIT_COUNT;
        if (is_count ? sample->weight > 1e9 : sample->weight == 0.25)
            sample->weight = 5;
    }
    profile->samples.items[0].weight = 0x1p24;
    return profile;
}

/* Of what both formats keep of a sample: its thread, its labels, and each frame's name, binary, address and line. */
static uint64_t identify(const struct view *view, const struct profile_sample *sample)
{
    const struct profile *profile = view->profile;
    const struct profile_thread *thread = &profile->threads.items[sample->thread];
    CLEANUP(buffer_deinit) struct buffer text = {0};
    uint64_t labels = 0;
    LABEL_EACH(label, profile, thread->labels) {
        buffer_printf(&text, "%s=%s/%s/%u", profile_string(profile, label->key), profile_string(profile, label->value),
                      profile_string(profile, label->unit), label->is_number);
        labels += text_starts_with(buffer_text(&text), "wait_") ? 0 : hash_bytes(text.bytes, text.length);
        buffer_clear(&text);
    }
    buffer_printf(&text, "%u %u %s %s", thread->pid, thread->tid, profile_string(profile, thread->process_name),
                  profile_string(profile, thread->thread_name));
    for (uint32_t stack = sample->stack; stack; stack = profile->stacks.items[stack].caller) {
        size_t count;
        const uint32_t *frames = view_location_frames(view, profile->stacks.items[stack].location, &count);
        for (size_t i = 0; i < count; i++)
            buffer_printf(&text, ";%s", view->frames.items[frames[i]].name.bytes);
        const struct profile_location *location = &profile->locations.items[profile->stacks.items[stack].location];
        const struct profile_binary *binary = &profile->binaries.items[location->binary];
        if (profile_location_kind(profile, location) == LOCATION_CODE)
            buffer_printf(&text, " %s %s %" PRIx64, profile_string(profile, binary->path),
                          profile_string(profile, binary->build_id), location->address);
    }
    return hash_pair(labels, hash_bytes(text.bytes, text.length));
}

/* A sum that any change in a weight, or in what it is charged to, would change. */
static uint64_t checksum(const struct profile *profile, const char *metric)
{
    if (profile_find_metric(profile, metric) == profile->metrics.count)
        return 0;
    CLEANUP(view_destroy_pointer) struct view *view = NULL;
    assert_ok(view_create(profile, &(struct selection){.metric = metric, .lines = true}, &view));
    uint64_t sum = 0;
    for (size_t row = 0; row < profile->samples.count; row++) {
        if (view->selected[row])
            sum += identify(view, &profile->samples.items[row]) *
                   (uint64_t)(int64_t)(profile->samples.items[row].weight * 4);
    }
    return sum;
}

static void encode(const struct codec *codec, const struct profile *profile, struct buffer *message)
{
    CLEANUP(view_destroy_pointer) struct view *view = NULL;
    assert_ok(view_create(profile, &(struct selection){0}, &view));
    assert_ok(codec->encode(view, message));
    assert_true(codec->format->detect(buffer_text(message)));
}

static struct profile *copy_through(const struct codec *codec, const struct profile *profile)
{
    CLEANUP(buffer_deinit) struct buffer message = {0};
    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    struct profile *copy = empty_profile();
    encode(codec, profile, &message);
    assert_ok(codec->decode(buffer_text(&message), "copy", &warnings, copy));
    assert_int_equal(warnings.count, 0);
    return copy;
}

TEST(each_metric_survives_a_round_trip_and_then_another)
{
    static const char *const metrics[] = {"m0", "m1", METRIC_WALL, METRIC_WAIT, METRIC_BLAME};
    for (uint64_t seed = 0; seed < 200; seed++) {
        CLEANUP(profile_destroy_pointer) struct profile *profile = random_profile(seed);
        CLEANUP(profile_destroy_pointer) struct profile *once = copy_through(&codecs[seed % 2], profile);
        CLEANUP(profile_destroy_pointer) struct profile *twice = copy_through(&codecs[seed / 2 % 2], once);
        for (size_t i = 0; i < ARRAY_SIZE(metrics); i++) {
            assert_int_equal(checksum(once, metrics[i]), checksum(profile, metrics[i]));
            assert_int_equal(checksum(twice, metrics[i]), checksum(profile, metrics[i]));
        }
        assert_true(twice->info.complete);
        assert_int_equal(twice->info.start_unix_ns, profile->info.start_unix_ns);
        assert_int_equal(twice->info.duration_ns, seed);
    }
}

TEST(any_damage_gives_a_profile_that_can_be_viewed_or_an_error)
{
    uint64_t seed = 1;
    size_t read = 0;
    CLEANUP(profile_destroy_pointer) struct profile *profile = random_profile(3);
    for (size_t round = 0; round < 1000; round++) {
        CLEANUP(buffer_deinit) struct buffer message = {0};
        CLEANUP(warnings_deinit) struct warnings warnings = {0};
        CLEANUP(profile_destroy_pointer) struct profile *damaged = empty_profile();
        CLEANUP(view_destroy_pointer) struct view *view = NULL;
        encode(&codecs[round % 2], profile, &message);
        for (size_t i = 0; i < round % 5; i++)
            message.bytes[random_below(&seed, message.length)] = (char)random_next(&seed);
        message.length -= round % 5 ? 0 : random_below(&seed, message.length);
        CLEANUP(error_free_pointer)
        struct error *error = codecs[round % 2].decode(buffer_text(&message), "damaged", &warnings, damaged);
        if (error)
            continue;
        read++;
        assert_true(damaged->info.complete || warnings.count);
        assert_ok(view_create(damaged, &(struct selection){0}, &view));
    }
    assert_in_range(read, 300, 950);
}

TEST(text_is_not_taken_for_either_format)
{
    static const char *const texts[] = {"\n\n\nmain;f 1\n", "\n\tmain 1\n", "2 1\n",   "\"a\";b 2\n",   "*;x 3\n",
                                        "hP 1\n",           "\n",           "Z\n\n\n", "\n\r\nmain 4\n"};
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        assert_false(pprof_format.detect(text_of(texts[i])) || otlp_format.detect(text_of(texts[i])));
}

RUN_TESTS(cmocka_unit_test(each_metric_survives_a_round_trip_and_then_another),
          cmocka_unit_test(any_damage_gives_a_profile_that_can_be_viewed_or_an_error),
          cmocka_unit_test(text_is_not_taken_for_either_format))
