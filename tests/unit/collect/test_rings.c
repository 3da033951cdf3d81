#include "../unit.h"

#include <inttypes.h>
#include <linux/bpf.h>
#include <linux/perf_event.h>

#include "base/buffer.h"
#include "collect/bpf_record.h"
#include "collect/ring_set.h"

enum {
    DATA_BYTES = 8192
};

/* The kernel's side of a ring. */
struct producer {
    uint64_t head, tail;
    _Alignas(8) uint8_t data[2 * DATA_BYTES];
};

static void add_ring(struct ring_set *set, struct producer *producer, enum ring_kind kind, enum ring_role role)
{
    struct ring ring = {.kind = kind,
                        .fd = -1,
                        .head = &producer->head,
                        .tail = &producer->tail,
                        .data = producer->data,
                        .data_bytes = DATA_BYTES,
                        .unwrapped = malloc(UINT16_MAX)};
    assert_ok(ring_set_add(set, ring, role));
}

static void put(struct producer *producer, const void *bytes, size_t size, bool mirrored)
{
    for (size_t i = 0; i < size; i++, producer->head++) {
        uint8_t *place = &producer->data[producer->head % DATA_BYTES];
        memcpy(place, (const uint8_t *)bytes + i, 1);
        place[DATA_BYTES] = mirrored ? *place : 0;
    }
}

static void put_exec(struct producer *producer, uint64_t time_ns)
{
    struct {
        struct perf_event_header header;
        uint32_t pid, tid;
        char name[8];
        uint32_t ids[2];
        uint64_t time_ns;
    } record = {{PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, sizeof(record)}, 7, 7, "program", {7, 7}, time_ns};
    put(producer, &record, sizeof(record), false);
}

static void put_lost(struct producer *producer, uint64_t time_ns, uint64_t count)
{
    struct {
        struct perf_event_header header;
        uint64_t id, count, ids, time_ns;
    } record = {{PERF_RECORD_LOST, 0, sizeof(record)}, 1, count, 0, time_ns};
    put(producer, &record, sizeof(record), false);
}

static void put_switch(struct producer *producer, uint64_t time_ns, uint32_t tid)
{
    struct {
        struct perf_event_header header;
        uint32_t pid, tid;
        uint64_t time_ns;
    } record = {{PERF_RECORD_SWITCH, 0, sizeof(record)}, tid, tid, time_ns};
    put(producer, &record, sizeof(record), false);
}

static void put_sample(struct producer *producer, uint64_t time_ns, uint32_t flags)
{
    struct sample_header header = {.time_ns = time_ns, .pid = 7};
    put(producer, (uint32_t[]){sizeof(header) | flags, 0}, BPF_RINGBUF_HDR_SZ, true);
    put(producer, &header, sizeof(header), true);
}

static struct error *print_event(void *text, const struct event *event)
{
    static const char *const words[] = {
        [EVENT_SAMPLE] = "sample",       [EVENT_GAP_BEGINS] = "(",      [EVENT_GAP_ENDS] = ")",
        [EVENT_SWITCH_GAP_BEGINS] = "[", [EVENT_SWITCH_GAP_ENDS] = "]", [EVENT_SWITCH_IN] = "in"};
    const char *what = event->kind == EVENT_EXEC ? event->name : words[event->kind];
    buffer_printf(text, "%s@%" PRIu64 " ", what, event->time_ns);
    return NULL;
}

static void assert_drains(struct ring_set *set, uint64_t until_ns, const char *expected)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    assert_ok(ring_set_drain(set, until_ns, print_event, &text));
    assert_string_equal(buffer_string(&text), expected);
}

TEST(rings_merge_by_time_and_keep_what_is_newer_or_unfinished)
{
    struct producer side = {0}, samples = {0};
    CLEANUP(ring_set_destroy_pointer) struct ring_set *set = NULL;
    assert_ok(ring_set_create(&set));
    add_ring(set, &samples, RING_BPF, RING_OF_SAMPLES);
    add_ring(set, &side, RING_PERF, RING_OF_SIDE_BAND);
    put_sample(&samples, 30, 0);
    put_sample(&samples, 10, 0);
    put_sample(&samples, 60, 0);
    put_sample(&samples, 70, BPF_RINGBUF_BUSY_BIT);
    put_exec(&side, 20);
    put_exec(&side, 50);
    assert_drains(set, 40, "sample@10 program@20 sample@30 ");
    assert_drains(set, 100, "program@50 sample@60 ");
    assert_int_equal(side.tail, side.head);
    assert_true(samples.tail < samples.head);
}

TEST(records_survive_wrapping_around)
{
    struct producer side = {0}, samples = {0};
    CLEANUP(ring_set_destroy_pointer) struct ring_set *set = NULL;
    assert_ok(ring_set_create(&set));
    add_ring(set, &side, RING_PERF, RING_OF_SIDE_BAND);
    add_ring(set, &samples, RING_BPF, RING_OF_SAMPLES);
    for (int round = 0; round < 1000; round++) {
        put_exec(&side, 1);
        put_sample(&samples, 2, 0);
        put_exec(&side, 3);
        assert_drains(set, 3, "program@1 sample@2 program@3 ");
    }
}

TEST(lost_samples_are_counted_and_lost_announcements_are_a_gap)
{
    struct producer side = {0}, samples = {0};
    CLEANUP(ring_set_destroy_pointer) struct ring_set *set = NULL;
    assert_ok(ring_set_create(&set));
    add_ring(set, &side, RING_PERF, RING_OF_SIDE_BAND);
    add_ring(set, &samples, RING_PERF, RING_OF_SAMPLES);
    put_lost(&samples, 1, 40);
    put_lost(&side, 2, 3);
    assert_drains(set, 9, ")@2 ");
    assert_int_equal(ring_set_losses(set).samples, 40);
    assert_int_equal(ring_set_losses(set).events, 3);
}

TEST(lost_switches_are_one_gap_however_late_the_kernel_says_so)
{
    struct producer switches = {0};
    CLEANUP(ring_set_destroy_pointer) struct ring_set *set = NULL;
    assert_ok(ring_set_create(&set));
    add_ring(set, &switches, RING_PERF, RING_OF_SWITCHES);
    put_switch(&switches, 1, 7);
    put_lost(&switches, 5, 9);
    assert_drains(set, 3, "in@1 [@1 ");
    assert_drains(set, 6, "]@5 ");

    while (switches.head - switches.tail < DATA_BYTES - 32)
        put_switch(&switches, 10, 0); /* of a thread that dwell cannot see */
    assert_drains(set, 20, "[@10 ");
    assert_drains(set, 30, "");
    assert_drains(set, 40, "]@40 ");
    put_lost(&switches, 50, 9);
    put_switch(&switches, 50, 7);
    assert_drains(set, 60, "in@50 ");
    assert_int_equal(ring_set_losses(set).events, 0);
}

TEST(a_full_side_band_is_a_gap_before_the_kernel_says_so)
{
    struct producer side = {0}, samples = {0};
    CLEANUP(ring_set_destroy_pointer) struct ring_set *set = NULL;
    assert_ok(ring_set_create(&set));
    add_ring(set, &side, RING_PERF, RING_OF_SIDE_BAND);
    add_ring(set, &samples, RING_BPF, RING_OF_SAMPLES);
    while (side.head < DATA_BYTES - 100)
        put_lost(&side, 1, 0);
    put_exec(&side, 20);
    put_sample(&samples, 15, 0);
    put_sample(&samples, 30, 0);
    assert_drains(set, 10, "");
    assert_drains(set, 40, "sample@15 program@20 (@20 sample@30 )@40 ");
    assert_drains(set, 50, "");
    assert_int_equal(ring_set_losses(set).events, 1);
}

TEST(a_sample_with_a_stack_decodes_whole_or_not_at_all)
{
    static const struct {
        struct sample_header header;
        uint64_t frames[3];
        struct handoff handoff;
        uint8_t pages[3][COPY_PAGE_BYTES];
    } record = {
        .header = {.pid = 7, .kernel_count = 1, .user_count = 2, .outcome = WALK_MISSED, .copied = true},
        .frames = {1, 2, 3},
        .handoff = {.frame_index = 1, .copies = {{0x1000, 2, 1}, {0x9000, 1, 0}}},
    };
    struct event event;
    for (size_t size = 0; size < sizeof(record); size += 8)
        assert_false(bpf_record_decode(cursor_of(&record, size), &event));
    assert_true(bpf_record_decode(cursor_of(&record, sizeof(record)), &event));
    assert_int_equal(event.sample.user_frames[1], 3);
    assert_int_equal(event.sample.copies[0].absent_pages, 1);
    assert_ptr_equal(event.sample.copies[1].bytes, record.pages[2]);
}

RUN_TESTS(cmocka_unit_test(lost_switches_are_one_gap_however_late_the_kernel_says_so),
          cmocka_unit_test(rings_merge_by_time_and_keep_what_is_newer_or_unfinished),
          cmocka_unit_test(a_full_side_band_is_a_gap_before_the_kernel_says_so),
          cmocka_unit_test(records_survive_wrapping_around),
          cmocka_unit_test(lost_samples_are_counted_and_lost_announcements_are_a_gap),
          cmocka_unit_test(a_sample_with_a_stack_decodes_whole_or_not_at_all))
