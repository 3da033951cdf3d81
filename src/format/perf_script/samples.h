/* Makes a profile's threads, metrics, samples and waits from headings and their stacks. */
#pragma once

#include "base/input.h"
#include "format/perf_script/heading.h"
#include "format/sample_sums.h"
#include "format/switch_waits.h"

struct script_event {
    uint32_t name; /* string, as perf has it */
    bool has_period;
    uint16_t metric;
    bool marks_switch; /* its stack is where the thread leaves its CPU */
    bool has_chains;   /* for the reader: some sample of it had a call chain */
};

/* Until the end, samples have perf's own times, and each thread goes for a process of its own name. */
struct script_samples {
    struct profile *profile;
    struct sample_sums sums;
    VECTOR(struct script_event) events;
    struct index event_index;

    uint64_t count, untimed, backward_steps;
    uint64_t first_ns, last_ns, previous_ns;

    struct switch_waits waits;
    uint64_t switch_count;
    bool saw_exit, saw_whole_cpu;
};

void script_samples_init(struct script_samples *samples, struct profile *profile);
void script_samples_deinit(struct script_samples *samples);

/* Fills in all but the stack. `*event_ret` is valid until the next call. */
MUST_CHECK struct error *script_samples_begin(struct script_samples *samples, const struct heading *heading,
                                              struct profile_sample *ret, struct script_event **event_ret);
MUST_CHECK struct error *script_samples_add(struct script_samples *samples, const struct script_event *event,
                                            struct profile_sample sample);

/* Takes a line that has a record in place of a sample. */
MUST_CHECK struct error *script_samples_take_record(struct script_samples *samples, const struct heading *heading);

MUST_CHECK struct error *script_samples_finish(struct script_samples *samples, struct input *input);
