#include <libdeflate.h>

#include "base/protobuf.h"
#include "format/pprof/pprof.h"
#include "pushed_profile.h"
#include "service/push/parcel.h"

enum {
    MAX_PARTS = 32
};

/* The parts of a profile, read back. */
struct parts {
    enum endpoint_protocol protocol;
    struct profile *profiles[MAX_PARTS];
    char ids[MAX_PARTS][37];
    size_t count;
    uint64_t weight_ns, samples;
};

static void parts_deinit(struct parts *parts)
{
    for (size_t i = 0; i < parts->count; i++)
        profile_destroy(parts->profiles[i]);
}

static struct text field_of(struct text message, uint32_t number)
{
    struct cursor cursor = cursor_of(message.bytes, message.length);
    struct proto_field field = {0};
    while (field.number != number)
        assert_true(proto_next(&cursor, &field));
    return proto_text(&field);
}

/* There is room for no more than a part may have. */
static struct text expand(struct text compressed, char *room)
{
    size_t size = 0;
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    assert_int_equal(libdeflate_gzip_decompress(decompressor, compressed.bytes, compressed.length, room,
                                                PARCEL_MAX_PROFILE_BYTES, &size),
                     LIBDEFLATE_SUCCESS);
    libdeflate_free_decompressor(decompressor);
    return (struct text){room, size};
}

static struct error *read_part(void *context, struct text body)
{
    struct parts *parts = context;
    assert_true(parts->count < MAX_PARTS);
    bool is_otlp = parts->protocol == PROTOCOL_OTLP;
    AUTO_FREE char *room = malloc(PARCEL_MAX_PROFILE_BYTES);
    struct text sample = is_otlp ? body : field_of(field_of(body, 1), 2);
    struct text message = expand(is_otlp ? body : field_of(sample, 1), room);
    struct text id = is_otlp ? field_of(field_of(field_of(field_of(message, 1), 2), 2), 7) : field_of(sample, 2);
    assert_int_equal(id.length, is_otlp ? 16 : 36);
    memcpy(parts->ids[parts->count], id.bytes, id.length);

    struct profile *profile = parts->profiles[parts->count] = empty_profile();
    assert_ok((is_otlp ? otlp_decode : pprof_decode)(message, "part", NULL, profile));
    assert_true(profile->info.complete && profile->samples.count <= PARCEL_MAX_STACKS);
    VECTOR_EACH(record, &profile->samples) {
        parts->weight_ns += (uint64_t)record->weight;
        parts->samples += profile_sample_count(record);
        LABEL_EACH(label, profile, profile->threads.items[record->thread].labels)
            assert_string_equal(profile_string(profile, label->key), "service.name");
    }
    for (size_t i = 0; i < parts->count; i++) {
        assert_memory_not_equal(parts->ids[i], parts->ids[parts->count], id.length);
        assert_true(parts->profiles[i]->info.start_unix_ns + MILLISECOND_NS <= profile->info.start_unix_ns);
    }
    parts->count++;
    return NULL;
}

static struct parts pack(const struct profile *profile, enum endpoint_protocol protocol)
{
    struct parts parts = {protocol};
    CLEANUP(view_destroy_pointer) struct view *view = whole_view(profile);
    CLEANUP(label_set_deinit) struct label_set labels = {0};
    assert_ok(label_set_put(&labels, text_of(LABEL_SERVICE), text_of("shop")));
    assert_ok(parcel_pack(protocol, &labels, view, read_part, &parts));
    return parts;
}

static const char *name_at(const struct profile *profile, uint32_t stack)
{
    const struct profile_location *location = &profile->locations.items[profile->stacks.items[stack].location];
    return location->symbol_count ? profile_string(profile, profile->symbols.items[location->first_symbol].name) : "";
}

TEST(weights_and_counts_of_samples_arrive)
{
    static const struct {
        const char *metric;
        uint64_t weight_ns;
    } cases[] = {{METRIC_CPU, 7 * PUSHED_PERIOD_NS}, {METRIC_CPU, 1234567}, {METRIC_WAIT, 1234567}};
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        CLEANUP(profile_destroy_pointer) struct profile *profile = profile_of_metric(cases[i].metric);
        uint32_t root = call_of(profile, 0, "main");
        add_weight(profile, root, cases[i].weight_ns, 7);
        add_weight(profile, root, cases[i].weight_ns, 7);
        add_weight(profile, call_of(profile, root, NULL), PUSHED_PERIOD_NS, 1);
        for (enum endpoint_protocol protocol = PROTOCOL_CONNECT; protocol <= PROTOCOL_OTLP; protocol++) {
            CLEANUP(parts_deinit) struct parts parts = pack(profile, protocol);
            assert_int_equal(parts.count, 1);
            assert_string_equal(profile_default_metric(parts.profiles[0]), cases[i].metric);
            assert_int_equal(parts.profiles[0]->samples.count, 2);
            assert_int_equal(parts.profiles[0]->info.start_unix_ns, PUSHED_START_NS);
            assert_int_equal(parts.weight_ns, 2 * cases[i].weight_ns + PUSHED_PERIOD_NS);
            assert_int_equal(parts.samples, 15);
        }
    }
}

static void expect_split(size_t stacks, int name_bytes, size_t least_parts)
{
    CLEANUP(profile_destroy_pointer) struct profile *profile = profile_of_metric(METRIC_WAIT);
    uint32_t root = call_of(profile, 0, "main");
    for (size_t i = 1; i <= stacks; i++) {
        char name[4 * KIB];
        snprintf(name, sizeof(name), "f%0*zu", name_bytes, name_bytes ? i : 0);
        add_weight(profile, call_of(profile, root, name), i, 2);
    }
    for (enum endpoint_protocol protocol = PROTOCOL_CONNECT; protocol <= PROTOCOL_OTLP; protocol++) {
        CLEANUP(parts_deinit) struct parts parts = pack(profile, protocol);
        assert_in_range(parts.count, least_parts, least_parts + 1);
        assert_int_equal(parts.weight_ns, stacks * (stacks + 1) / 2);
        assert_int_equal(parts.samples, 2 * stacks);
    }
}

TEST(too_many_stacks_are_split)
{
    expect_split(PARCEL_MAX_STACKS + 1, 0, 2);
}

TEST(too_many_bytes_are_split)
{
    expect_split(600, 4000, 3);
}

TEST(a_deep_stack_keeps_its_innermost_frames_under_a_mark)
{
    for (size_t depth = PARCEL_MAX_DEPTH; depth <= PARCEL_MAX_DEPTH + 1; depth++) {
        CLEANUP(profile_destroy_pointer) struct profile *profile = profile_of_metric(METRIC_CPU);
        uint32_t stack = 0;
        for (size_t i = 1; i <= depth; i++)
            stack = call_of(profile, stack, i == 1 ? "main" : i == depth ? "leaf" : "descend");
        add_weight(profile, stack, PUSHED_PERIOD_NS, 1);
        for (enum endpoint_protocol protocol = PROTOCOL_CONNECT; protocol <= PROTOCOL_OTLP; protocol++) {
            CLEANUP(parts_deinit) struct parts parts = pack(profile, protocol);
            const struct profile *read = parts.profiles[0];
            assert_int_equal(read->stacks.count - 1, PARCEL_MAX_DEPTH);
            assert_string_equal(name_at(read, 1), depth == PARCEL_MAX_DEPTH ? "main" : "[truncated]");
            assert_string_equal(name_at(read, read->samples.items[0].stack), "leaf");
        }
    }
}

TEST(one_stack_of_huge_names_is_made_to_fit)
{
    CLEANUP(profile_destroy_pointer) struct profile *profile = profile_of_metric(METRIC_CPU);
    AUTO_FREE char *name = calloc(1, 70001);
    memset(name, 'x', 70000);
    uint32_t stack = 0;
    for (name[0] = 'a', name[1] = '\xff'; name[0] <= 't'; name[0]++)
        stack = call_of(profile, stack, name);
    add_weight(profile, stack, PUSHED_PERIOD_NS, 1);
    CLEANUP(parts_deinit) struct parts parts = pack(profile, PROTOCOL_CONNECT);
    const char *leaf = name_at(parts.profiles[0], parts.profiles[0]->samples.items[0].stack);
    assert_string_equal(name_at(parts.profiles[0], 1), "[truncated]");
    assert_true(string_starts_with(leaf, "t\\xffx") && text_ends_with(text_of(leaf), "x..."));
    assert_int_equal(strlen(leaf), 65535);
}

TEST(an_empty_profile_makes_no_request)
{
    CLEANUP(profile_destroy_pointer) struct profile *profile = profile_of_metric(METRIC_CPU);
    assert_int_equal(pack(profile, PROTOCOL_CONNECT).count, 0);
}

TEST(labels_are_fitted)
{
    CLEANUP(label_set_deinit) struct label_set labels = {0};
    CLEANUP(label_set_deinit) struct label_set fitted = {0};
    CLEANUP(buffer_deinit) struct buffer text = {0};
    static const char *const pairs[][2] = {{"__process_pid__", "1"}, {"9-x", "a\xff"}, {"a.b", "1"}, {"a_b", "2"}};
    for (size_t i = 0; i < ARRAY_SIZE(pairs); i++)
        assert_ok(label_set_put(&labels, text_of(pairs[i][0]), text_of(pairs[i][1])));
    for (int i = 0; i < PARCEL_MAX_VALUE_BYTES; i++)
        buffer_printf(&text, "é");
    for (char name[] = "ba"; name[1] <= 'z'; name[1]++)
        assert_ok(label_set_put(&labels, text_of(name), buffer_text(&text)));
    size_t surplus;
    assert_ok(parcel_fit_labels(&labels, &fitted, &surplus));
    assert_int_equal(fitted.pairs.count, PARCEL_MAX_LABELS);
    assert_int_equal(surplus, 3);
    assert_string_equal(label_set_get(&fitted, LABEL_SERVICE), "unknown_service");
    assert_string_equal(label_set_get(&fitted, "_9_x"), "a\\xff");
    assert_string_equal(label_set_get(&fitted, "a.b"), "1");
    assert_string_equal(label_set_get(&fitted, "a_b"), "");
    assert_string_equal(label_set_get(&fitted, "__process_pid__"), "");
    assert_string_equal(label_set_get(&fitted, "ba") + PARCEL_MAX_VALUE_BYTES - 6, "é...");
}

RUN_TESTS(cmocka_unit_test(weights_and_counts_of_samples_arrive), cmocka_unit_test(too_many_stacks_are_split),
          cmocka_unit_test(too_many_bytes_are_split),
          cmocka_unit_test(a_deep_stack_keeps_its_innermost_frames_under_a_mark),
          cmocka_unit_test(one_stack_of_huge_names_is_made_to_fit), cmocka_unit_test(an_empty_profile_makes_no_request),
          cmocka_unit_test(labels_are_fitted))
