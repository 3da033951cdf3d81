/* All that events depend on outside their own text. Each part is read when it is first needed. For one thread. */
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/vector.h"
#include "pmu/cpu.h"

/* The other arguments of perf_event_open(2). */
struct pmu_place {
    pid_t pid;     /* a thread, 0 for the caller, -1 for all, or the descriptor of a cgroup's folder */
    int cpu;       /* -1 for any */
    int leader_fd; /* -1 for none */
    bool is_cgroup;
};

struct pmu_tracepoint {
    char name[256]; /* SYSTEM:EVENT */
    uint32_t id;
};

struct pmu_tracepoints {
    VECTOR(struct pmu_tracepoint) points;
};

/* A performance monitoring unit: a folder of /sys/bus/event_source/devices. */
struct pmu {
    char name[64];
    uint32_t type;
    bool is_core;         /* it has a CPU's own counters. A hybrid machine has one for each kind of core. */
    bool is_machine_wide; /* it cannot follow a thread, and is opened once on each of `cpus` */
    bool has_cpus;        /* otherwise it works on any */
    struct cpu_mask cpus;
};

/* Zeroed, it is this machine without tracepoints. Tests fill in the first members. */
struct pmu_machine {
    const char *sysfs;              /* NULL for $SYSFS_PATH, as in perf, or else /sys */
    const char *paranoid_path;      /* NULL for the sysctl's */
    const struct cpu_identity *cpu; /* NULL for this one */

    /* Stands in for the system call. A descriptor, or -1 and errno. */
    int (*open)(const struct perf_event_attr *attributes, struct pmu_place place);

    /* Appends those that match the globs SYSTEM:EVENT. Set it to tracepoints_find() of "collect/tracepoints.h". */
    struct error *(*find_tracepoints)(const char *pattern, struct pmu_tracepoints *found);

    bool has_read_pmus;
    VECTOR(struct pmu) pmus; /* cpu_core, the other cores, and the rest, each by name */
    struct vendor_names *vendor_names;
};

void pmu_machine_deinit(struct pmu_machine *machine);

/* Fills `pmus` in, once. Parsing does so. A machine without sysfs has none. */
MUST_CHECK struct error *pmu_machine_read(struct pmu_machine *machine);

/* These two see nothing before pmu_machine_read(). */
const struct pmu *pmu_machine_find(const struct pmu_machine *machine, struct text name);
size_t pmu_machine_count_cores(const struct pmu_machine *machine);

struct cpu_identity pmu_machine_cpu(const struct pmu_machine *machine);

/*
 * A small file of a PMU, such as "caps/branches" or "events/slots", without its final newline. False if there is none,
 * or it is unreadable or above a page.
 */
PRINTF_LIKE(4, 5)
bool pmu_read_file(const struct pmu_machine *machine, const char *pmu, struct buffer *contents, const char *format,
                   ...);

struct pmu_file_name {
    char text[256];
};

struct pmu_file_names {
    VECTOR(struct pmu_file_name) names;
};

/* Appends the names in a PMU's folder "events" or "format", sorted, without those that describe another (.unit). */
MUST_CHECK struct error *pmu_list_files(const struct pmu_machine *machine, const char *pmu, const char *folder,
                                        struct pmu_file_names *names);

/* Its name without the number of its box: uncore_imc for uncore_imc_3. */
struct text pmu_family(const struct pmu *pmu);
