/* The judging of a machine, apart from the system calls that find out about it. */
#pragma once

#include "analysis/diagnosis.h"
#include "collect/support.h"

struct machine_facts {
    const char *root;              /* goes before /proc and /sys; empty for this machine */
    const char *release, *version; /* from uname */
    enum perf_access perf_access;
    const char *bpf_refusal;     /* why the BPF sampler did not load although nothing known was in its way, or NULL */
    const char *waits_refusal;   /* likewise, with the programs for waits */
    const char *tracing_refusal; /* why tracefs cannot be had, with the fix, or NULL */
    bool is_root;
    uint64_t lockable_bytes; /* RLIMIT_MEMLOCK */
    size_t cpu_count;
};

MUST_CHECK struct error *diagnosis_judge_machine(struct diagnosis *diagnosis, const struct machine_facts *facts);
