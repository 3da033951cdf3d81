#include "memory_file.h"
#include "profile/merge.h"
#include "profile/reader.h"
#include "profile/trace.h"
#include "profile/writer.h"
#include "random_profile.h"

#define PROFILE CLEANUP(profile_destroy_pointer) struct profile *

enum {
    CPUS = 3,
    FLUSHES = 6,
    FLUSH_NS = 1000,
    EVENTS_A_FLUSH = 50
};

static struct profile *empty_trace(void)
{
    struct profile *profile = empty_profile();
    assert_ok(trace_begin(profile));
    assert_ok(trace_add_type(profile->trace, text_of("test"), text_of("name: tick\nID: 1\n"), &(uint16_t){0}));
    return profile;
}

static void add_event(struct profile *profile, uint16_t cpu, uint64_t time_ns, uint32_t tid)
{
    uint32_t record[] = {1, tid};
    assert_ok(trace_add_event(profile->trace, 0, cpu, time_ns, (struct text){(char *)record, sizeof(record)}));
}

static void sorting_keeps_every_event_and_the_order_of_ties(void **state)
{
    (void)state;
    for (uint64_t round = 0, seed = 1; round < 300; round++) {
        PROFILE profile = empty_trace();
        uint64_t count = random_below(&seed, 200), time_ns = 0, sum = 0;
        for (uint32_t i = 0; i < count; i++) {
            time_ns = random_below(&seed, 1 + round % 20) ? time_ns + random_below(&seed, 3) : random_below(&seed, 40);
            add_event(profile, 0, time_ns, i);
        }
        assert_ok(trace_finish(profile));
        VECTOR_EACH(event, &profile->trace->events) {
            sum += event->tid + 1;
            if (event > profile->trace->events.items)
                assert_true(event[-1].time_ns < event->time_ns ||
                            (event[-1].time_ns == event->time_ns && event[-1].tid < event->tid));
        }
        assert_int_equal(sum, count * (count + 1) / 2);
    }
}

static void a_gap_is_found_wherever_a_search_of_all_finds_one(void **state)
{
    (void)state;
    for (uint64_t round = 0, seed = 2; round < 300; round++) {
        PROFILE profile = empty_trace();
        bool missing[CPUS + 1][64] = {0};
        for (uint64_t i = random_below(&seed, 8); i > 0; i--) {
            uint64_t from_ns = random_below(&seed, 40), length_ns = random_below(&seed, 10);
            struct trace_gap gap = {{from_ns, from_ns + length_ns}, .cpu = (uint32_t)random_below(&seed, CPUS)};
            assert_true(VECTOR_PUSH(&profile->trace->gaps, gap));
            memset(&missing[gap.cpu][from_ns], true, MAX(length_ns, 1));
            memset(&missing[CPUS][from_ns], true, MAX(length_ns, 1));
        }
        assert_ok(trace_finish(profile));
        for (uint64_t from_ns = 0; from_ns < 55; from_ns++) {
            uint64_t length_ns = random_below(&seed, 5), cpu = random_below(&seed, CPUS + 1);
            struct time_range range = {from_ns, from_ns + length_ns};
            assert_int_equal(trace_has_gap(profile->trace, cpu < CPUS ? (uint32_t)cpu : TRACE_ANY_CPU, range),
                             memchr(&missing[cpu][from_ns], true, MAX(length_ns, 1)) != NULL);
        }
    }
}

/* As a recorder does it: a CPU at a time, with a restart half way. Each nanosecond that has an event has one on each.
 */
static void record(struct buffer *bytes)
{
    CLEANUP(memory_file_deinit) struct memory_file file = memory_file_of(text_of(""));
    CLEANUP(profile_writer_destroy_pointer) struct profile_writer *writer = NULL;
    PROFILE profile = empty_trace();
    assert_ok(profile_writer_create(file.fd, "test", &writer));
    assert_ok(trace_name_task(profile, 7, 5, text_of("before")));
    for (uint64_t flush = 0; flush < FLUSHES; flush++) {
        if (flush == FLUSHES / 2) {
            profile_writer_restart(writer);
            profile_destroy(profile);
            profile = empty_trace();
            assert_ok(trace_name_task(profile, 7, 0, text_of("after")));
        }
        for (unsigned cpu = 0; cpu < CPUS; cpu++) {
            for (uint64_t i = 0; i < EVENTS_A_FLUSH; i++)
                add_event(profile, (uint16_t)cpu, flush * FLUSH_NS + i * (FLUSH_NS / EVENTS_A_FLUSH), 7);
        }
        profile->info.duration_ns = (flush + 1) * FLUSH_NS;
        assert_ok(profile_writer_flush(writer, profile));
        profile_drop_samples(profile);
    }
    assert_ok(profile_writer_finish(writer));
    assert_ok(file_read(file.path, MIB, bytes));
}

static void flushes_and_restarts_read_as_one_trace(void **state)
{
    (void)state;
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    PROFILE profile = empty_profile();
    record(&bytes);
    assert_ok(profile_read(buffer_text(&bytes), "test", &warnings, profile));
    const struct trace *trace = profile->trace;
    assert_true(trace->types.count == 1 && trace->cpu_count == CPUS && !trace->gaps.count && !warnings.count);
    assert_int_equal(trace->events.count, FLUSHES * CPUS * EVENTS_A_FLUSH);
    for (size_t i = 0; i < trace->events.count; i++) {
        assert_int_equal(trace->events.items[i].time_ns, i / CPUS * (FLUSH_NS / EVENTS_A_FLUSH));
        assert_true(trace->events.items[i].cpu == i % CPUS && trace->events.items[i].tid == 7);
    }
    assert_int_equal(trace_find_task(trace, 7)->pid, 5);
    assert_string_equal(profile_string(profile, trace_find_task(trace, 7)->name), "after");
}

static void a_cut_file_keeps_its_flushes_and_ends_in_a_gap(void **state)
{
    (void)state;
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    record(&bytes);
    size_t most = 0;
    for (size_t length = 0; length < bytes.length; length += 7) {
        CLEANUP(warnings_deinit) struct warnings warnings = {0};
        PROFILE profile = empty_profile();
        CLEANUP(error_free_pointer)
        struct error *error = profile_read((struct text){bytes.bytes, length}, "test", &warnings, profile);
        assert_true(!error || !most);
        if (error)
            continue;
        uint64_t end_ns = profile->info.duration_ns;
        most = profile->trace->events.count;
        assert_int_equal(most, end_ns / FLUSH_NS * CPUS * EVENTS_A_FLUSH);
        assert_true(warnings.count == 1 && trace_has_gap(profile->trace, 1, (struct time_range){end_ns - 1, end_ns}));
        assert_false(trace_has_gap(profile->trace, TRACE_ANY_CPU, (struct time_range){0, end_ns - FLUSH_NS}));
    }
    assert_int_equal(most, FLUSHES * CPUS * EVENTS_A_FLUSH);
}

static void traces_do_not_merge(void **state)
{
    (void)state;
    PROFILE into = empty_profile();
    PROFILE from = empty_trace();
    CLEANUP(error_free_pointer) struct error *error = profile_merge(into, from);
    assert_true(error && strstr(error->message, "cannot be merged"));
}

RUN_TESTS(cmocka_unit_test(sorting_keeps_every_event_and_the_order_of_ties),
          cmocka_unit_test(a_gap_is_found_wherever_a_search_of_all_finds_one),
          cmocka_unit_test(flushes_and_restarts_read_as_one_trace),
          cmocka_unit_test(a_cut_file_keeps_its_flushes_and_ends_in_a_gap), cmocka_unit_test(traces_do_not_merge))
