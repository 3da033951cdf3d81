/* What completion offers for options that several commands have. These take other values too. */
#pragma once

#define COMMON_COUNTERS                                                                            \
    "cycles, instructions, branches, branch-misses, cache-references, cache-misses, page-faults, " \
    "context-switches, cpu-migrations, task-clock"
#define COMMON_EVENTS "wall, cpu, alloc, syscalls, " COMMON_COUNTERS
#define COMMON_METRICS "cpu, wall, wait, blame, alloc, allocations, live, peak"
