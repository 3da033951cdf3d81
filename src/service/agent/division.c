#include "service/agent/division.h"

#include <stdio.h>

#include "base/hash.h"

void division_deinit(struct division *division)
{
    vector_deinit(&division->series);
    index_deinit(&division->index);
    vector_deinit(&division->shares);
    free(division->stacks);
    free(division->locations);
}

static struct error *find_series(struct division *division, struct series wanted, struct series **ret)
{
    uint64_t hash = hash_pair((uintptr_t)wanted.labels + wanted.is_of_waits, (uint64_t)wanted.pid << 32 | wanted.comm);
    struct index_probe probe = index_probe(&division->index, hash);
    for (uint32_t row; index_next(&division->index, &probe, &row);) {
        struct series *series = *ret = &division->series.items[row];
        if (series->labels == wanted.labels && series->is_of_waits == wanted.is_of_waits && series->pid == wanted.pid &&
            series->comm == wanted.comm)
            return NULL;
    }
    TRY_ALLOC(VECTOR_PUSH(&division->series, wanted) && index_add(&division->index, hash, division->series.count - 1));
    *ret = &division->series.items[division->series.count - 1];
    return NULL;
}

/* A long wait may lie in several stints. */
static struct error *assign_sample(struct division *division, const struct roster *roster, uint32_t row,
                                   bool is_of_waits)
{
    const struct profile_sample *sample = &division->period->samples.items[row];
    const struct profile_thread *thread = &division->period->threads.items[sample->thread];
    const struct profile_wait whole = division->period->waits.items[sample->wait];
    uint64_t time_ns = division->from_ns + sample->time_ns;
    size_t count;
    const struct stint *stints = roster_find(roster, thread->pid, time_ns, &count);
    for (size_t i = 0; i < count && stints[i].range.from_ns <= time_ns + whole.length_ns; i++) {
        double weight = sample->weight;
        struct profile_wait wait = whole;
        if (!wait_clip(&wait, &(uint64_t){time_ns}, &weight, stints[i].range) || weight <= 0)
            continue;
        struct series *series;
        struct series wanted = {
            .labels = stints[i].labels,
            .pid = division->profiler->pid_label ? thread->pid : 0,
            .comm = division->profiler->comm & COMM_AS_LABEL ? thread->thread_name : 0,
            .is_of_waits = is_of_waits,
            .first_share = NO_SHARE,
        };
        TRY(find_series(division, wanted, &series));
        TRY_ALLOC(VECTOR_PUSH(&division->shares, (struct share){row, series->first_share, weight}));
        series->first_share = (uint32_t)division->shares.count - 1;
    }
    return NULL;
}

struct error *division_assign(struct division *division, const struct roster *roster)
{
    const struct profile *period = division->period;
    TRY_ALLOC(division->stacks = calloc(period->stacks.count, sizeof(*division->stacks)));
    TRY_ALLOC(division->locations = calloc(period->locations.count + 1, sizeof(*division->locations)));
    size_t cpu = profile_find_metric(period, METRIC_CPU), wait = profile_find_metric(period, METRIC_WAIT);
    for (uint32_t row = 0; row < period->samples.count; row++) {
        size_t metric = period->samples.items[row].metric;
        if (metric == cpu || (metric == wait && division->profiler->waits))
            TRY(assign_sample(division, roster, row, metric != cpu));
    }
    return NULL;
}

struct error *division_labels(const struct division *division, size_t series, struct label_set *labels)
{
    const struct series *own = &division->series.items[series];
    TRY(label_set_put_all(labels, own->labels));
    if (own->pid) {
        char pid[sizeof("4294967295")];
        snprintf(pid, sizeof(pid), "%u", own->pid);
        TRY(label_set_put(labels, text_of(LABEL_OF_PID), text_of(pid)));
    }
    return own->comm ? label_set_put(labels, text_of(LABEL_OF_COMM), division->period->strings.items[own->comm]) : NULL;
}
