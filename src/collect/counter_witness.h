/*
 * The kernel takes a process's counters away when it runs a set-user-ID or unreadable program, and they then read as if
 * nothing had happened. But every program begins with a page fault, so a counter that sees none has been taken away.
 */
#pragma once

#include "collect/counter_set.h"

/* Zeroed, it watches nothing and misses nothing. */
struct counter_witness {
    struct pmu_events events;
    struct counter_set set;
};

/* For a process that has yet to exec. The witness must be deinitialised even on failure. */
MUST_CHECK struct error *counter_witness_open(struct counter_witness *witness, struct pmu_machine *machine, pid_t pid);
void counter_witness_deinit(struct counter_witness *witness);

/* Once it has seen the program, it stops counting. */
MUST_CHECK struct error *counter_witness_ask(struct counter_witness *witness);

/* Whether it had seen nothing of the program when it was last asked. */
bool counter_witness_missed(const struct counter_witness *witness);
