/* Which CPUs are polling network devices, and for which interrupt. Private to this folder. */
#pragma once

#include "profile/trace.h"

/* One run of the soft interrupt NET_RX. */
struct net_poll {
    uint64_t start_ns;
    uint64_t interrupt_ns; /* when the first handler that asked for it began */
    bool has_interrupt;
};

/* Refers to its trace. A zeroed one may be given to net_polls_deinit(). */
struct net_polls {
    const struct trace *trace;
    struct polling_cpu *cpus;
    bool sees_polls, sees_handlers;
};

MUST_CHECK struct error *net_polls_init(struct net_polls *polls, const struct trace *trace);
void net_polls_deinit(struct net_polls *polls);

/* Takes the events irq_handler_* and softirq_*, in order. */
void net_polls_note(struct net_polls *polls, const struct trace_event *event);

/* False unless the CPU is known to be in one. */
bool net_polls_find(const struct net_polls *polls, uint16_t cpu, struct net_poll *ret);
