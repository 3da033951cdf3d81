/* Samples of a PMU that this machine need not have, laid out as perf_event_open(2) and "abi/sample.h" say. */
#include "../unit.h"

#include "collect/bpf_record.h"
#include "collect/hit_record.h"

#define PRECISE_PC 0x401000
#define INTERRUPTED_PC 0x402000
#define DATA_ADDRESS 0x7000
#define FROM_L2 (PERF_MEM_S(OP, LOAD) | PERF_MEM_S(LVL, HIT) | PERF_MEM_S(LVL, L2))

struct words {
    uint64_t items[256];
    size_t count;
};

#define ADD(words, ...) add(words, (const uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}))

static void add(struct words *words, const void *bytes, size_t size)
{
    memcpy(&words->items[words->count], bytes, size);
    words->count += size / sizeof(uint64_t);
}

static struct cursor bytes_of(const struct words *words)
{
    return cursor_of(words->items, words->count * sizeof(uint64_t));
}

static const struct perf_event_attr loads = {
    .type = PERF_TYPE_RAW,
    .freq = true,
    .sample_freq = 999,
    .precise_ip = 2,
    .sample_type = PERF_SAMPLE_ADDR | PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_BRANCH_STACK,
    .branch_sample_type = PERF_SAMPLE_BRANCH_ANY,
};

static struct words load_sample(const struct perf_event_attr *attributes, uint16_t misc, uint64_t abi)
{
    struct words words = {0};
    add(&words, &(struct perf_event_header){PERF_RECORD_SAMPLE, misc}, sizeof(struct perf_event_header));
    ADD(&words, 77, PRECISE_PC, UINT64_C(12) << 32 | 11, 5000, DATA_ADDRESS, 31337);
    ADD(&words, 3, PERF_CONTEXT_USER, INTERRUPTED_PC, 0xbad);
    ADD(&words, 2, 0x10, 0x20, 1, 0x30, 0x40, 2);
    ADD(&words, abi);
    for (int i = 0; i < __builtin_popcountll(attributes->sample_regs_user); i++)
        ADD(&words, PRECISE_PC);
    ADD(&words, 16, 0xaa, 0xbb, 16);
    ADD(&words, 42, FROM_L2);
    return words;
}

static void assert_is_the_load(const struct event *event)
{
    assert_int_equal(event->kind, EVENT_HIT);
    assert_int_equal(event->hit.period, 31337);
    assert_int_equal(event->hit.precise_pc, PRECISE_PC);
    struct profile_access wanted = {DATA_ADDRESS, PRECISE_PC, FROM_L2, 42,
                                    ACCESS_HAS_ADDRESS | ACCESS_HAS_LATENCY | ACCESS_HAS_SOURCE | ACCESS_IS_EXACT};
    assert_memory_equal(&event->sample.access, &wanted, sizeof(wanted));
    assert_int_equal(event->sample.branches.count, 2);
    assert_int_equal(event->sample.branches.sample_type, PERF_SAMPLE_BRANCH_ANY);
    assert_memory_equal(event->sample.branches.entries, ((uint64_t[]){0x10, 0x20, 1, 0x30, 0x40, 2}), 48);
}

TEST(a_precise_load_is_walked_from_the_interrupt)
{
    struct perf_event_attr attributes = hit_record_attributes(&loads, 16, false);
    assert_false(attributes.exclude_callchain_user);
    struct words words = load_sample(&attributes, PERF_RECORD_MISC_EXACT_IP, PERF_SAMPLE_REGS_ABI_64);
    assert_int_equal(hit_record_id(bytes_of(&words)), 77);
    assert_int_equal(hit_record_time_ns(bytes_of(&words)), 5000);
    struct event event;
    assert_true(hit_record_decode(&attributes, bytes_of(&words), &event, &(bool){0}));
    assert_is_the_load(&event);
    assert_int_equal(event.tid, 12);
    assert_int_equal(event.sample.registers.values[REGISTER_PC], INTERRUPTED_PC);
    assert_true(event.hit.has_mixed_registers);
    assert_int_equal(event.sample.copies[0].size, 16);
}

TEST(only_the_pmu_can_call_an_access_exact)
{
    struct perf_event_attr attributes = hit_record_attributes(&loads, 16, false);
    struct words words = load_sample(&attributes, 0, PERF_SAMPLE_REGS_ABI_32);
    struct event event;
    assert_true(hit_record_decode(&attributes, bytes_of(&words), &event, &(bool){0}));
    assert_int_equal(event.sample.access.flags, ACCESS_HAS_ADDRESS | ACCESS_HAS_LATENCY | ACCESS_HAS_SOURCE);
    assert_int_equal(event.sample.access.latency, 42);
}

TEST(a_sample_that_is_cut_short_is_refused)
{
    struct perf_event_attr attributes = hit_record_attributes(&loads, 16, false);
    struct words words = load_sample(&attributes, 0, PERF_SAMPLE_REGS_ABI_64);
    struct event event;
    while (--words.count)
        assert_false(hit_record_decode(&attributes, bytes_of(&words), &event, &(bool){0}));
}

TEST(an_operation_that_is_no_access_has_none_but_a_fault_at_zero_has)
{
    struct event event = {0};
    struct overflow overflow = {.pc = PRECISE_PC, .source = PERF_MEM_S(OP, NA) | PERF_MEM_S(LVL, NA)};
    hit_take_overflow(HIT_HAS_DATA | HIT_IS_EXACT, &overflow, &event);
    assert_int_equal(event.sample.access.flags, 0);
    hit_take_overflow(HIT_HAS_DATA | HIT_IS_FAULT, &overflow, &event);
    assert_int_equal(event.sample.access.flags, ACCESS_HAS_ADDRESS | ACCESS_IS_EXACT);
}

TEST(the_bpf_program_says_the_same)
{
    struct hit_record hit = {
        .cookie = {.event = 3, .flags = hit_flags(&loads) | HIT_IS_EXACT, .branch_type = PERF_SAMPLE_BRANCH_ANY},
        .period = 31337,
        .overflow = {PRECISE_PC, DATA_ADDRESS, 42, FROM_L2},
        .branches = {{0x10, 0x20, 1}, {0x30, 0x40, 2}},
    };
    size_t size = offsetof(struct hit_record, branches[2]);
    struct sample_header header = {.kind = RECORD_HIT, .detail_words = size / sizeof(uint64_t), .user_count = 1};
    struct words words = {0};
    add(&words, &header, sizeof(header));
    add(&words, &hit, size);
    ADD(&words, INTERRUPTED_PC);
    struct event event;
    assert_true(bpf_record_decode(bytes_of(&words), &event));
    assert_is_the_load(&event);
    assert_int_equal(event.hit.event, 3);
    assert_int_equal(event.sample.user_frames[0], INTERRUPTED_PC);
    assert_false(event.hit.has_mixed_registers);
}

RUN_TESTS(cmocka_unit_test(a_precise_load_is_walked_from_the_interrupt),
          cmocka_unit_test(only_the_pmu_can_call_an_access_exact),
          cmocka_unit_test(a_sample_that_is_cut_short_is_refused),
          cmocka_unit_test(an_operation_that_is_no_access_has_none_but_a_fault_at_zero_has),
          cmocka_unit_test(the_bpf_program_says_the_same))
