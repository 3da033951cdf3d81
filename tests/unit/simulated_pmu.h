/* Made-up machines for `stat`: a sysfs folder, and a perf_event_open() whose descriptors read as a test says. */
#pragma once

#include <errno.h>
#include <sys/mman.h>

#include "analysis/count_plan.h"
#include "base/clock.h"
#include "scratch_folder.h"

#define SIMULATED_NS 1000000000 /* how long every event is enabled, and the elapsed time */

enum {
    CORE_TYPE = PERF_TYPE_RAW,
    ATOM_TYPE = 10,
};

/* A generic event on one kind of a hybrid machine's cores. */
#define ON(type, config) ((uint64_t)(type) << PERF_PMU_TYPE_SHIFT | (config))

struct simulated_event {
    uint32_t type;
    uint64_t config, value;
    double absent; /* the share of the time in which its group, if it leads one, is not on the PMU */
    bool is_unreadable;
};

/* Software events that are not listed count 0, and others do not exist. */
static struct simulated_kernel {
    const struct simulated_event *events;
    size_t event_count;
    double share_on_first_cpu; /* of the thread's time; the rest is on the second */
    size_t most_in_group;      /* or 0 */
    bool is_unprivileged;
} kernel;

#define SIMULATE(...)                                                \
    const struct simulated_event simulated_events[] = {__VA_ARGS__}; \
    kernel = (struct simulated_kernel)                               \
    {                                                                \
        simulated_events, ARRAY_SIZE(simulated_events)               \
    }

static inline int simulated_refusal(int code)
{
    errno = code;
    return -1;
}

static inline int simulated_open(const struct perf_event_attr *attributes, struct pmu_place place)
{
    struct simulated_event event = {0};
    bool exists = attributes->type == PERF_TYPE_SOFTWARE;
    if (exists && attributes->config == PERF_COUNT_SW_DUMMY)
        event.absent = place.cpu == 0 ? 1 - kernel.share_on_first_cpu : place.cpu == 1 ? kernel.share_on_first_cpu : 1;
    for (size_t i = 0; i < kernel.event_count; i++) {
        if (kernel.events[i].type == attributes->type && kernel.events[i].config == attributes->config) {
            event = kernel.events[i];
            exists = true;
        }
    }
    if (kernel.is_unprivileged && !attributes->exclude_kernel)
        return simulated_refusal(EACCES);
    if (!exists)
        return simulated_refusal(ENOENT);

    uint64_t words[16] = {0, SIMULATED_NS, (uint64_t)((1 - event.absent) * SIMULATED_NS)};
    if (place.leader_fd >= 0)
        assert_true(pread(place.leader_fd, words, sizeof(words), 0) > 0);
    if (kernel.most_in_group && words[0] == kernel.most_in_group)
        return simulated_refusal(EINVAL);
    words[3 + words[0]++] = event.value;
    int fd = memfd_create("counter", MFD_CLOEXEC);
    size_t size = event.is_unreadable ? 0 : (3 + words[0]) * sizeof(*words);
    assert_int_equal(pwrite(place.leader_fd >= 0 ? place.leader_fd : fd, words, size, 0), size);
    return fd;
}

struct simulation {
    struct scratch sysfs;
    struct cpu_identity cpu;
    struct pmu_machine machine;
    struct count_plan plan;
    struct counts counts;
};

static inline void simulation_write(struct simulation *simulation, const char *pmu, const char *file, const char *text)
{
    char name[256];
    snprintf(name, sizeof(name), "bus/event_source/devices/%s/%s", pmu, file);
    scratch_write(&simulation->sysfs, name, text_of(text));
}

static inline void simulation_init(struct simulation *simulation, enum cpu_vendor vendor, unsigned family,
                                   unsigned model)
{
    *simulation = (struct simulation){.cpu = {vendor, family, model}};
    scratch_init(&simulation->sysfs);
    simulation->machine =
        (struct pmu_machine){.sysfs = simulation->sysfs.root, .cpu = &simulation->cpu, .open = simulated_open};
    simulation_write(simulation, "software", "type", "1\n");
}

static inline void simulation_deinit(struct simulation *simulation)
{
    counts_deinit(&simulation->counts);
    count_plan_deinit(&simulation->plan);
    pmu_machine_deinit(&simulation->machine);
    scratch_deinit(&simulation->sysfs);
}

static inline void simulation_add_core(struct simulation *simulation, const char *pmu, const char *type)
{
    simulation_write(simulation, pmu, "type", type);
    simulation_write(simulation, pmu, "format/event",
                     simulation->cpu.vendor == CPU_AMD ? "config:0-7,32-35\n" : "config:0-7\n");
    simulation_write(simulation, pmu, "format/umask", "config:8-15\n");
    simulation_write(simulation, pmu, "format/any", "config:21\n");
    simulation_write(simulation, pmu, "format/cmask", "config:24-31\n");
}

/* `slots` and the first `count` categories. */
static inline void simulation_add_metrics(struct simulation *simulation, const char *pmu, size_t count)
{
    static const char *const names[] = {"retiring",  "bad-spec",      "fe-bound",  "be-bound",
                                        "heavy-ops", "br-mispredict", "fetch-lat", "mem-bound"};
    simulation_write(simulation, pmu, "events/slots", "event=0x00,umask=0x4\n");
    for (size_t i = 0; i < count; i++) {
        char file[64], terms[64];
        snprintf(file, sizeof(file), "events/topdown-%s", names[i]);
        snprintf(terms, sizeof(terms), "event=0x00,umask=0x8%zu\n", i);
        simulation_write(simulation, pmu, file, terms);
    }
}

/* Alder Lake, with one core of each kind. */
static inline void simulation_init_hybrid(struct simulation *simulation)
{
    if (sysconf(_SC_NPROCESSORS_ONLN) < 2) {
        print_message("needs two CPUs\n");
        skip();
    }
    simulation_init(simulation, CPU_INTEL, 6, 0x97);
    simulation_add_core(simulation, "cpu_core", "4\n");
    simulation_write(simulation, "cpu_core", "cpus", "0\n");
    simulation_add_metrics(simulation, "cpu_core", 8);
    simulation_add_core(simulation, "cpu_atom", "10\n");
    simulation_write(simulation, "cpu_atom", "cpus", "1\n");
    simulation_write(simulation, "cpu_atom", "events/topdown-retiring", "event=0xc2,umask=0x0\n");
    simulation_write(simulation, "cpu_atom", "events/topdown-bad-spec", "event=0x73,umask=0x0\n");
    simulation_write(simulation, "cpu_atom", "events/topdown-fe-bound", "event=0x71,umask=0x0\n");
    simulation_write(simulation, "cpu_atom", "events/topdown-be-bound", "event=0x74,umask=0x0\n");
}

/* `events` is NULL for the usual ones. */
static inline struct error *simulation_plan(struct simulation *simulation, const char *events, bool needs_topdown)
{
    struct count_request request = {&events, events ? 1 : 0, needs_topdown};
    return count_plan_init(&simulation->plan, &simulation->machine, &request);
}

static inline struct error *simulation_run_on(struct simulation *simulation, struct counter_target target)
{
    CLEANUP(counter_set_deinit) struct counter_set set = {0};
    TRY(counter_set_open(&set, &simulation->machine, &simulation->plan.events, &target));
    TRY(counter_set_read(&set));
    return counts_add_run(&simulation->counts, &simulation->plan.events, &set, (struct counted_period){SIMULATED_NS});
}

static inline struct error *simulation_run(struct simulation *simulation)
{
    return simulation_run_on(simulation, (struct counter_target){.has_thread = true, .thread = 1});
}

static inline void simulation_count(struct simulation *simulation, const char *events)
{
    assert_ok(simulation_plan(simulation, events, false));
    assert_ok(simulation_run(simulation));
}

/* cmocka's own takes NAN as equal to anything. */
#define assert_near(actual, expected)                                      \
    do {                                                                   \
        double actual_ = (actual), expected_ = (expected);                 \
        if (!(actual_ - expected_ < 1e-6 && expected_ - actual_ < 1e-6))   \
            fail_msg("%s is %.9g, not %.9g", #actual, actual_, expected_); \
    } while (0)
