#include "../unit.h"
#include "service/profile_type.h"

TEST(an_id_has_five_parts_or_six)
{
    struct profile_type type;
    assert_ok(profile_type_parse(text_of("a:b:c:d:e:delta"), &type));
    assert_true(text_equal(type.kind, text_of("a")) && text_equal(type.period_unit, text_of("e")));
    const char *const bad[] = {"", "cpu", "a:b:c:d", "a:b:c:d:e:f:g", ":b:c:d:e", "a::c:d:e"};
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
        assert_error(profile_type_parse(text_of(bad[i]), &type), "is no profile type");
}

TEST(types_have_metrics_and_units)
{
    static const struct {
        const char *id, *metric;
        double factor;
        enum metric_unit unit;
        bool is_level;
    } cases[] = {
        {PROFILE_TYPE_CPU, "cpu", 1, UNIT_NANOSECONDS},
        {"process_cpu:samples:count:cpu:nanoseconds", "samples", 1, UNIT_COUNT},
        {"offcpu:offcpu:nanoseconds::", "wait", 1, UNIT_NANOSECONDS},
        {"off_cpu:off_cpu:nanoseconds::", "wait", 1, UNIT_NANOSECONDS},
        {"wall:wall:microseconds:wall:microseconds", "wall", 1000, UNIT_NANOSECONDS},
        {"memory:alloc_space:bytes:space:bytes", "alloc", 1, UNIT_BYTES},
        {"memory:inuse_space:bytes:space:bytes", "live", 1, UNIT_BYTES, true},
        {"goroutine:goroutine:count:goroutine:count", "goroutine", 1, UNIT_COUNT, true},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct profile_type type;
        double factor;
        assert_ok(profile_type_parse(text_of(cases[i].id), &type));
        assert_true(text_equal(profile_type_metric(&type), text_of(cases[i].metric)));
        assert_int_equal(profile_type_unit(&type, &factor), cases[i].unit);
        assert_true(factor == cases[i].factor && profile_type_is_level(&type) == cases[i].is_level);
    }
}

RUN_TESTS(cmocka_unit_test(an_id_has_five_parts_or_six), cmocka_unit_test(types_have_metrics_and_units))
