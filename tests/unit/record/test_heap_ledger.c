/* The ledger of blocks, through a file and back, against a model that keeps every block. */
#include "record/heap_ledger.h"

#include <math.h>
#include <sys/mman.h>

#include "profile/heap.h"
#include "profile/reader.h"
#include "profile/writer.h"
#include "record/builder.h"
#include "unit.h"

#define START_NS (1000 * SECOND_NS)

enum {
    PROCESSES = 3,
    SITES = 4, /* in each process, told apart by their threads */
    ADDRESSES = 24,
    PAGES = 32,
    PAGE_BYTES = 4096,
    FIRST_PAGE = 1 << 20,
};

struct rig {
    struct heap_ledger *ledger;
    struct heap_sites sites;
    struct builder *builder;
    struct profile_writer *writer;
    int fd;
    uint64_t now_ns, interval_bytes;
};

static struct rig rig_create(uint64_t interval_bytes)
{
    struct rig rig = {.fd = memfd_create("heap", 0), .now_ns = START_NS, .interval_bytes = interval_bytes};
    assert_ok(heap_ledger_create(interval_bytes, &rig.ledger));
    heap_ledger_start(rig.ledger, START_NS);
    assert_ok(builder_create(&(struct builder_settings){.start_ns = START_NS, .blocks = true}, &rig.builder));
    assert_ok(profile_writer_create(rig.fd, "heap", &rig.writer));
    return rig;
}

static void flush(struct rig *rig, bool restarts)
{
    struct batch batch = {0};
    assert_ok(heap_ledger_flush(rig->ledger, &batch));
    assert_ok(builder_add(rig->builder, &batch));
    batch_deinit(&batch);
    heap_sites_sweep(&rig->sites, rig->now_ns);
    struct profile *profile = builder_profile(rig->builder);
    profile->info = (struct profile_info){
        .has_blocks = true, .alloc_interval_bytes = rig->interval_bytes, .duration_ns = rig->now_ns - START_NS + 100};
    assert_ok(profile_writer_flush(rig->writer, profile));
    profile_drop_samples(profile);
    if (restarts) {
        profile_writer_restart(rig->writer);
        assert_ok(builder_restart(rig->builder));
    }
}

/* The file has no end, as if the recorder had been killed. */
static struct profile *finish(struct rig *rig)
{
    flush(rig, false);
    size_t size = (size_t)lseek(rig->fd, 0, SEEK_CUR);
    AUTO_FREE char *bytes = malloc(size);
    assert_int_equal(pread(rig->fd, bytes, size, 0), size);
    struct profile *profile;
    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    assert_ok(profile_create(&profile));
    assert_ok(profile_read((struct text){.bytes = bytes, .length = size}, "heap", &warnings, profile));
    heap_ledger_destroy(rig->ledger);
    heap_sites_deinit(&rig->sites);
    builder_destroy(rig->builder);
    profile_writer_destroy(rig->writer);
    close(rig->fd);
    return profile;
}

static struct event event_of(struct rig *rig, uint32_t pid, struct raw_block block)
{
    return (struct event){.time_ns = rig->now_ns += 20, .pid = pid, .block = block};
}

static void allocate(struct rig *rig, uint32_t pid, uint32_t site_number, struct raw_block block)
{
    struct heap_site *site;
    struct batch_sample sample = {.pid = pid, .tid = site_number};
    assert_ok(heap_sites_intern(&rig->sites, &sample, &(struct batch_frame){0}, 0, &site));
    struct event event = event_of(rig, pid, block);
    assert_ok(heap_ledger_allocate(rig->ledger, &event, site));
}

static void release(struct rig *rig, uint32_t pid, struct raw_block block)
{
    struct event event = event_of(rig, pid, block);
    assert_ok(heap_ledger_free(rig->ledger, &event));
}

static double weight_of(const struct profile *profile, enum heap_metric metric, uint32_t site)
{
    double sum = 0;
    size_t row = profile_find_metric(profile, heap_metric_name(metric));
    VECTOR_EACH(sample, &profile->samples)
        sum += sample->metric == row && profile->threads.items[sample->thread].tid == site ? sample->weight : 0;
    return sum;
}

/* A block, or one page of a mapping. */
struct cell {
    uint64_t bytes;
    uint32_t site;
};

struct model {
    struct cell cells[PROCESSES][ADDRESSES + PAGES];
    uint64_t held[SITES], held_sum, peak_sum, unknown;
    uint64_t metrics[HEAP_METRIC_COUNT][SITES];
};

static void model_end(struct model *model, struct cell *cells, size_t count, enum block_fate fate)
{
    for (struct cell *cell = cells; cell < cells + count; cell++) {
        model->held[cell->site] -= cell->bytes;
        model->held_sum -= cell->bytes;
        model->metrics[HEAP_LIVE][cell->site] -= fate == FATE_ORPHANED ? 0 : cell->bytes;
        model->unknown += fate == FATE_UNKNOWN ? cell->bytes : 0;
        cell->bytes = 0;
    }
}

static void model_allocate(struct model *model, struct cell *cells, size_t count, uint32_t site, struct raw_block block)
{
    model_end(model, cells, count, block.mapped ? FATE_FREED : FATE_UNKNOWN);
    model->metrics[HEAP_ALLOC][site] += block.size_bytes;
    model->metrics[HEAP_ALLOCATIONS][site]++;
    model->unknown += block.untracked ? block.size_bytes : 0;
    if (block.untracked)
        return;
    for (size_t i = 0; i < count; i++)
        cells[i] = (struct cell){.bytes = block.size_bytes / count, .site = site};
    model->metrics[HEAP_LIVE][site] += block.size_bytes;
    model->held[site] += block.size_bytes;
    model->held_sum += block.size_bytes;
    if (model->held_sum > model->peak_sum) {
        model->peak_sum = model->held_sum;
        memcpy(model->metrics[HEAP_PEAK], model->held, sizeof(model->held));
    }
}

static void take_step(struct rig *rig, struct model *model, uint64_t *seed)
{
    uint32_t pid = (uint32_t)random_below(seed, PROCESSES) + 1, site = (uint32_t)random_below(seed, SITES);
    uint64_t choice = random_below(seed, 200), address = random_below(seed, ADDRESSES);
    uint64_t page = random_below(seed, PAGES), pages = 1 + random_below(seed, MIN(PAGES - page, UINT64_C(6)));
    struct cell *cells = model->cells[pid - 1];
    struct raw_block block = {.address = address, .size_bytes = random_below(seed, 20000), .untracked = choice == 0};
    struct raw_block mapping = {
        .address = (FIRST_PAGE + page) * PAGE_BYTES, .size_bytes = pages * PAGE_BYTES, .mapped = true};
    if (choice < 70) {
        allocate(rig, pid, site, block);
        model_allocate(model, &cells[address], 1, site, block);
    } else if (choice < 150) {
        release(rig, pid, (struct raw_block){.address = address});
        model_end(model, &cells[address], 1, FATE_FREED);
    } else if (choice < 165) {
        allocate(rig, pid, site, mapping);
        model_allocate(model, &cells[ADDRESSES + page], pages, site, mapping);
    } else if (choice < 185) {
        mapping.size_bytes -= random_below(seed, PAGE_BYTES);
        release(rig, pid, mapping);
        model_end(model, &cells[ADDRESSES + page], pages, FATE_FREED);
    } else if (choice < 187) {
        enum block_fate fate = FATE_FREED + random_below(seed, 3);
        assert_ok(heap_ledger_end(rig->ledger, site ? pid : 0, rig->now_ns += 20, fate));
        for (size_t i = 0; i < PROCESSES; i++)
            model_end(model, model->cells[i], !site || i == pid - 1 ? ADDRESSES + PAGES : 0, fate);
    } else if (choice < 189) {
        flush(rig, site == 0);
    } else {
        rig->now_ns += random_below(seed, 60 * MILLISECOND_NS);
    }
}

TEST(every_call_gives_exact_metrics_whatever_happens)
{
    for (uint64_t round = 0; round < 150; round++) {
        uint64_t seed = round;
        struct rig rig = rig_create(0);
        struct model model = {0};
        for (size_t step = 0; step < 10 * round; step++)
            take_step(&rig, &model, &seed);
        struct heap_totals totals = heap_ledger_totals(rig.ledger);
        CLEANUP(profile_destroy_pointer) struct profile *profile = finish(&rig);
        for (enum heap_metric metric = 0; metric < HEAP_METRIC_COUNT; metric++) {
            for (uint32_t site = 0; site < SITES; site++)
                assert_int_equal(weight_of(profile, metric, site), model.metrics[metric][site]);
            assert_true(heap_total(profile, NULL, metric).variance == 0);
        }
        assert_int_equal(heap_unknown_bytes(profile, NULL), model.unknown);
        assert_int_equal(totals.unknown_bytes, model.unknown);
        assert_int_equal(totals.peak_bytes, model.peak_sum);
        assert_int_equal(totals.live_bytes, heap_total(profile, NULL, HEAP_LIVE).value);
    }
}

TEST(the_file_has_the_highest_moment_of_a_sampled_heap)
{
    for (uint64_t round = 0; round < 40; round++) {
        uint64_t seed = round;
        struct rig rig = rig_create(64 * KIB);
        struct model model = {0};
        for (size_t step = 0; step < 1000; step++)
            take_step(&rig, &model, &seed);
        struct heap_totals totals = heap_ledger_totals(rig.ledger);
        CLEANUP(profile_destroy_pointer) struct profile *profile = finish(&rig);
        assert_int_equal(heap_total(profile, NULL, HEAP_PEAK).value, totals.peak_bytes);
    }
}

TEST(brief_blocks_share_rows)
{
    struct rig rig = rig_create(0);
    for (size_t i = 0; i < 100000; i++) {
        allocate(&rig, 1, 0, (struct raw_block){.address = 16, .size_bytes = 64 + i % 2});
        release(&rig, 1, (struct raw_block){.address = 16});
    }
    CLEANUP(profile_destroy_pointer) struct profile *profile = finish(&rig);
    assert_in_range(profile->blocks.count, 2, 3);
    assert_int_equal(weight_of(profile, HEAP_ALLOC, 0), 6450000);
    assert_int_equal(weight_of(profile, HEAP_PEAK, 0), 65);
}

TEST(what_precedes_the_start_is_ignored_and_a_vanished_process_leaves_orphans)
{
    struct rig rig = rig_create(0);
    rig.now_ns -= SECOND_NS;
    allocate(&rig, 1, 0, (struct raw_block){.address = 16, .size_bytes = 1});
    rig.now_ns += SECOND_NS;
    allocate(&rig, 1, 0, (struct raw_block){.address = 32, .size_bytes = 20});
    allocate(&rig, 1, 0, (struct raw_block){.address = 48, .size_bytes = UINT64_MAX});
    assert_ok(heap_ledger_sweep(rig.ledger, &(struct process_table){0}));
    release(&rig, 1, (struct raw_block){.address = 32});
    CLEANUP(profile_destroy_pointer) struct profile *profile = finish(&rig);
    assert_int_equal(profile->blocks.count, 1);
    assert_int_equal(profile->blocks.items[0].fate, FATE_ORPHANED);
    assert_int_equal(weight_of(profile, HEAP_LIVE, 0), 20);
}

static double draw_gap(uint64_t *seed, uint64_t interval_bytes)
{
    return -log1p(-(double)(random_next(seed) >> 11) * 0x1p-53) * (double)interval_bytes;
}

/* In standard errors, as the profile states them. */
static void sample_once(uint64_t *seed, uint64_t interval_bytes, uint64_t size_bytes, double errors[2])
{
    struct rig rig = rig_create(interval_bytes);
    uint64_t calls = 200 * MAX(interval_bytes / size_bytes, UINT64_C(1));
    double gap = draw_gap(seed, interval_bytes);
    for (uint64_t call = 0; call < calls; call++) {
        if ((gap -= (double)size_bytes) > 0)
            continue;
        gap = draw_gap(seed, interval_bytes);
        allocate(&rig, 1, 0, (struct raw_block){.address = 16, .size_bytes = size_bytes});
        release(&rig, 1, (struct raw_block){.address = 16});
    }
    CLEANUP(profile_destroy_pointer) struct profile *profile = finish(&rig);
    errors[0] = (weight_of(profile, HEAP_ALLOC, 0) - (double)(calls * size_bytes)) /
                sqrt(heap_total(profile, NULL, HEAP_ALLOC).variance);
    errors[1] = (weight_of(profile, HEAP_ALLOCATIONS, 0) - (double)calls) /
                sqrt(heap_total(profile, NULL, HEAP_ALLOCATIONS).variance);
}

TEST(estimates_are_unbiased_and_vary_as_much_as_they_say)
{
    static const uint64_t cases[][2] = {{2, 1}, {4096, 24}, {512 * KIB, 100000}, {512 * KIB, 512 * KIB}};
    const int runs = 200;
    uint64_t seed = 1;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        double sums[2] = {0}, squares[2] = {0}, errors[2];
        for (int run = 0; run < runs; run++) {
            sample_once(&seed, cases[i][0], cases[i][1], errors);
            for (size_t j = 0; j < 2; j++) {
                sums[j] += errors[j];
                squares[j] += errors[j] * errors[j];
            }
        }
        for (size_t j = 0; j < 2; j++) {
            assert_true(fabs(sums[j] / runs) < 0.25);
            assert_in_range(100 * squares[j] / runs, 70, 135);
        }
    }
}

RUN_TESTS(cmocka_unit_test(every_call_gives_exact_metrics_whatever_happens),
          cmocka_unit_test(the_file_has_the_highest_moment_of_a_sampled_heap),
          cmocka_unit_test(brief_blocks_share_rows),
          cmocka_unit_test(what_precedes_the_start_is_ignored_and_a_vanished_process_leaves_orphans),
          cmocka_unit_test(estimates_are_unbiased_and_vary_as_much_as_they_say))
