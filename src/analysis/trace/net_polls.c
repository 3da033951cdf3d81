#include "analysis/trace/net_polls.h"

enum {
    NET_RX_SOFTIRQ = 3
};

struct polling_cpu {
    uint64_t handler_ns;
    struct net_poll next, present;
    bool is_in_handler, is_polling;
};

struct error *net_polls_init(struct net_polls *polls, const struct trace *trace)
{
    /* In a partial trace, the poll that an interrupt asked for may run unseen. */
    *polls = (struct net_polls){
        .trace = trace,
        .sees_polls = trace_find_type(trace, "softirq_exit"),
        .sees_handlers = trace_find_type(trace, "irq_handler_exit") && !trace->is_partial,
    };
    TRY_ALLOC(polls->cpus = calloc(UINT16_MAX + 1, sizeof(*polls->cpus)));
    return NULL;
}

void net_polls_deinit(struct net_polls *polls)
{
    free(polls->cpus);
}

void net_polls_note(struct net_polls *polls, const struct trace_event *event)
{
    const struct trace_type *type = &polls->trace->types.items[event->type];
    struct polling_cpu *cpu = &polls->cpus[event->cpu];
    if (string_starts_with(type->name, "irq_handler_")) {
        cpu->is_in_handler = polls->sees_handlers && strcmp(type->name, "irq_handler_entry") == 0;
        cpu->handler_ns = event->time_ns;
        return;
    }
    if (trace_field_number(trace_type_field(type, "vec"), trace_record(polls->trace, event)) != NET_RX_SOFTIRQ)
        return;
    if (strcmp(type->name, "softirq_entry") == 0) {
        cpu->next.start_ns = event->time_ns;
        *cpu = (struct polling_cpu){.present = cpu->next, .is_polling = polls->sees_polls};
    } else if (strcmp(type->name, "softirq_exit") == 0) {
        cpu->is_polling = false;
    } else if (cpu->is_in_handler && !cpu->next.has_interrupt) {
        cpu->next = (struct net_poll){.interrupt_ns = cpu->handler_ns, .has_interrupt = true};
    }
}

bool net_polls_find(const struct net_polls *polls, uint16_t cpu, struct net_poll *ret)
{
    *ret = polls->cpus[cpu].present;
    return polls->cpus[cpu].is_polling;
}
