/* What this kernel and these privileges allow. Nothing here changes a setting. */
#pragma once

#include <sys/utsname.h>

#include "base/error.h"

enum bpf_obstacle {
    BPF_USABLE,
    BPF_KERNEL_TOO_OLD, /* before 6.1 */
    BPF_KERNEL_UNSAFE,  /* reading user memory from BPF can freeze this release */
    BPF_NO_BTF,
    BPF_NO_PRIVILEGES, /* neither CAP_BPF with CAP_PERFMON, nor CAP_SYS_ADMIN */
};

/* Judges a kernel by uname's `release` and `version`; Debian and Ubuntu keep the true patch level out of the first. */
enum bpf_obstacle support_judge_kernel(const char *release, const char *version);

/* Whether a thread may never get past a breakpoint that has a BPF program, because the kernel does not step over it. */
bool support_breakpoints_can_hang(const struct utsname *kernel);

/* The first thing known to stand in the way of the BPF collector here. Loading it may still fail. */
enum bpf_obstacle support_bpf_obstacle(void);

/* Where there is no such obstacle, whether the kernel takes the programs. Nothing is sampled. */
MUST_CHECK struct error *support_try_loading_bpf(bool waits);

/* The obstacle in a few words, such as "it needs root, or CAP_BPF and CAP_PERFMON". */
const char *support_describe(enum bpf_obstacle obstacle);

/* What perf_event_open allows, found by trying. Each level includes those before it. */
enum perf_access {
    PERF_ACCESS_NONE,
    PERF_ACCESS_USER,
    PERF_ACCESS_KERNEL,
    PERF_ACCESS_MACHINE
};

enum perf_access support_perf_access(void);
