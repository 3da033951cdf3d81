/* The kinds of perf event that dwell opens. "collect/perf_record.h" reads what they write. */
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/vector.h"

struct perf_target {
    pid_t pid; /* a thread; -1 for all; or the descriptor of a cgroup's folder */
    bool is_cgroup;
};

/* A descriptor, or -1 and errno. */
int perf_event_open(const struct perf_event_attr *attributes, struct perf_target target, int cpu);

/* The same in a group, or with -1 in none. It takes PERF_FORMAT_LOST out if the kernel is from before 6.0. */
int perf_event_open_fitting(struct perf_event_attr *attributes, struct perf_target target, int cpu, int leader_fd);

/* How many records of an event with PERF_FORMAT_LOST have found no room; 0 for any other. */
uint64_t perf_event_lost(int fd);

/* Disabled, and reports nothing. The others build on it, so all share one clock and one layout of record ids. */
struct perf_event_attr perf_event_dummy(void);

/* Reports executable mappings, forks, execs, renamings and exits. */
struct perf_event_attr perf_event_side_band(void);

/* Reports each time that a thread leaves a CPU or arrives on one. */
struct perf_event_attr perf_event_switches(void);

/* Ticks each `period_ns` on a CPU that is not idle. */
struct perf_event_attr perf_event_clock(uint64_t period_ns);

/* The same, writing samples with the kernel's frames, the user registers and `stack_bytes` of the user stack. */
struct perf_event_attr perf_event_sampler(uint64_t period_ns, uint32_t stack_bytes, bool user_only);

struct cpu_list {
    VECTOR(int) cpus;
};

/* Appends the CPUs of a list such as "0-3,8". */
MUST_CHECK struct error *cpu_list_parse(const char *text, struct cpu_list *list);

/* In ascending order. */
MUST_CHECK struct error *cpu_list_read_online(struct cpu_list *list);
