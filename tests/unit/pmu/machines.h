/* Constructed machines: files of sysfs, each as PATH=TEXT. */
#pragma once

#include <errno.h>

#include "../scratch_folder.h"
#include "pmu/event.h"

#define X86_FORMATS(pmu)                                                                                 \
    pmu "/format/event=config:0-7,32-35", pmu "/format/umask=config:8-15", pmu "/format/edge=config:18", \
        pmu "/format/ldlat=config1:0-15"

#define MEMORY_BOX(pmu, type)                                                                      \
    pmu "/type=" type, pmu "/cpumask=0,28", X86_FORMATS(pmu), pmu "/events/reads=event=4,umask=3", \
        pmu "/events/reads.scale=6.103515625e-5", pmu "/events/reads.unit=MiB", pmu "/events/ticks=event=0xff"

#define VIRTUAL "software/type=1", "msr/type=9", "msr/format/event=config:0-63", "msr/events/tsc=event=0x00"

#define SERVER                                                                                      \
    VIRTUAL, "cpu/type=4", X86_FORMATS("cpu"), "cpu/events/mem-loads=event=0xcd,umask=0x1,ldlat=3", \
        "cpu/events/slots=event=0,umask=4", "cpu/events/topdown-retiring=event=0,umask=0x80",       \
        MEMORY_BOX("uncore_imc_10", "21"), MEMORY_BOX("uncore_imc_2", "20"), MEMORY_BOX("uncore_imc_free_0", "22")

#define HYBRID                                                                                                         \
    VIRTUAL, "cpu_core/type=4", "cpu_core/cpus=0-7", X86_FORMATS("cpu_core"), "cpu_core/events/slots=event=0,umask=4", \
        "cpu_atom/type=10", "cpu_atom/cpus=8-15", X86_FORMATS("cpu_atom")

#define BIG_LITTLE                                                                                                   \
    "armv8_cortex_a55/type=8", "armv8_cortex_a55/cpus=0-3", "armv8_cortex_a55/format/event=config:0-15",             \
        "armv8_cortex_a55/events/inst_retired=event=0x0008", "armv8_cortex_a76/type=9", "armv8_cortex_a76/cpus=4-7", \
        "armv8_cortex_a76/format/event=config:0-15", "armv8_cortex_a76/events/inst_retired=event=0x0008"

struct bench {
    struct scratch scratch;
    struct cpu_identity cpu;
    struct pmu_machine machine;
    struct pmu_events events;
};

static inline int open_nothing(__attribute__((unused)) const struct perf_event_attr *attributes,
                               __attribute__((unused)) struct pmu_place place)
{
    errno = ENOENT;
    return -1;
}

static inline void bench_init(struct bench *bench, const char *const *files)
{
    *bench = (struct bench){.cpu = {.vendor = CPU_INTEL, .name = "Xeon"}};
    scratch_init(&bench->scratch);
    for (; *files; files++) {
        char path[256], text[256];
        int length = (int)strcspn(*files, "=");
        snprintf(path, sizeof(path), "bus/event_source/devices/%.*s", length, *files);
        snprintf(text, sizeof(text), "%s\n", *files + length + 1);
        scratch_write(&bench->scratch, path, text_of(text));
    }
    bench->machine = (struct pmu_machine){.sysfs = bench->scratch.root, .cpu = &bench->cpu, .open = open_nothing};
}

static inline void bench_deinit(struct bench *bench)
{
    pmu_events_deinit(&bench->events);
    pmu_machine_deinit(&bench->machine);
    scratch_deinit(&bench->scratch);
}

#define BENCH(name, ...)                     \
    CLEANUP(bench_deinit) struct bench name; \
    bench_init(&(name), (const char *const[]){__VA_ARGS__, NULL})

static inline struct error *try_parsing(struct bench *bench, const char *text)
{
    pmu_events_deinit(&bench->events);
    return pmu_events_parse(&bench->events, &bench->machine, text_of(text));
}

/* The events of the first group, valid until the next call. */
static inline const struct pmu_event *parse(struct bench *bench, const char *text)
{
    assert_ok(try_parsing(bench, text));
    return bench->events.groups.items[0].events.items;
}
