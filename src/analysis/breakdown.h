/* A view's cost by binary, by process and by thread. */
#pragma once

#include "analysis/functions.h"

struct binary_cost {
    uint32_t binary;    /* a row of the profile; 0 for frames, and empty stacks, that are in none */
    double self, total; /* a sample counts once in the total, however many of its frames are in the binary */
    double unnamed;     /* the part of `self` in functions without a name */
    double sourceless;  /* the part with neither a line nor an inlined call, named or not */
    uint64_t self_samples;
};

/* A zeroed table may be given to binary_table_deinit(). */
struct binary_table {
    VECTOR(struct binary_cost) binaries;
};

MUST_CHECK struct error *binary_table_init(struct binary_table *table, const struct view *view,
                                           enum function_order order);
void binary_table_deinit(struct binary_table *table);

/* A process or thread under one name: after an exec or a renaming it has another row. */
struct task_cost {
    struct profile_thread task; /* for a process, `tid` and `thread_name` are 0 */
    double total;
    double cpu, runnable, blocked; /* its parts, in a view that has waits */
    uint64_t samples;
};

/* Largest first; where there are waits, by CPU time before all else. A zeroed table may be given to
 * task_table_deinit(). */
struct task_table {
    VECTOR(struct task_cost) tasks;
    bool by_thread;
};

MUST_CHECK struct error *task_table_init(struct task_table *table, const struct view *view, bool by_thread);
void task_table_deinit(struct task_table *table);
