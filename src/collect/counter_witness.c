#include "collect/counter_witness.h"

struct error *counter_witness_open(struct counter_witness *witness, struct pmu_machine *machine, pid_t pid)
{
    struct counter_target target = {.has_thread = true, .thread = pid, .starts_at_exec = true};
    TRY(pmu_events_parse(&witness->events, machine, text_of("page-faults:u")));
    return counter_set_open(&witness->set, machine, &witness->events, &target);
}

void counter_witness_deinit(struct counter_witness *witness)
{
    counter_set_deinit(&witness->set);
    pmu_events_deinit(&witness->events);
}

struct error *counter_witness_ask(struct counter_witness *witness)
{
    if (!counter_witness_missed(witness))
        return NULL;
    TRY(counter_set_read(&witness->set));
    if (!counter_witness_missed(witness))
        counter_set_stop(&witness->set);
    return NULL;
}

bool counter_witness_missed(const struct counter_witness *witness)
{
    const struct counter *faults = witness->set.counters.items;
    return witness->set.counters.count && !faults->reading.value && !faults->reading.failed;
}
