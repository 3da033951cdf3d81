/* Whose frames are shown: the busiest on the GPU that has a rhythm, unless one nearly as busy follows a display. */
#include "analysis/trace/pacing_steps.h"
#include "base/radix.h"

enum {
    MAX_CANDIDATES = 8,
    MINOR_DIVISOR = 4, /* a compositor follows the display too, but has so many times less work than a game */
};

struct owned_submission {
    uint64_t owner;
    struct submission submission;
};

typedef VECTOR(struct owned_submission) owned_vector;

static struct error *keep(owned_vector *all, const struct trace_scope *scope, struct submission submission)
{
    if (trace_scope_keeps(scope, submission.tid))
        TRY_ALLOC(
            VECTOR_PUSH(all, (struct owned_submission){gpu_owner_of(scope->profile, submission.tid).id, submission}));
    return NULL;
}

/* Fragments serve only where no job at all is whole, as with i915 on most kernels. */
static struct error *gather(owned_vector *all, const struct pacing *pacing, const struct trace_scope *scope)
{
    const struct gpu_activity *activity = &pacing->activity;
    VECTOR_EACH(job, &activity->jobs)
        TRY(keep(all, scope, (struct submission){job->submitted_ns, job->ended_ns - job->started_ns, job, job->tid}));
    VECTOR_EACH(fragment, &activity->fragments) {
        const struct trace_event *event = &pacing->profile->trace->events.items[fragment->event];
        if (!activity->jobs.count && fragment->was_submitted && !gpu_has_gap(activity, event->time_ns, event->time_ns))
            TRY(keep(all, scope, (struct submission){.time_ns = event->time_ns, .weight = 1, .tid = event->tid}));
    }
    TRY_ALLOC(VECTOR_RADIX_SORT(all));
    return NULL;
}

static int compare_processes(const void *first, const void *second)
{
    const struct pacing_process *a = first, *b = second;
    if (a->gpu_ns != b->gpu_ns)
        return COMPARE(b->gpu_ns, a->gpu_ns);
    return a->submissions != b->submissions ? COMPARE(b->submissions, a->submissions)
                                            : COMPARE(a->owner.id, b->owner.id);
}

static struct error *rank(struct pacing *pacing, const owned_vector *all)
{
    VECTOR_EACH(each, all) {
        if (each == all->items || each->owner != each[-1].owner)
            TRY_ALLOC(VECTOR_PUSH(&pacing->processes,
                                  (struct pacing_process){gpu_owner_of(pacing->profile, each->submission.tid)}));
        struct pacing_process *process = &pacing->processes.items[pacing->processes.count - 1];
        process->gpu_ns += each->submission.job ? each->submission.weight : 0;
        process->submissions++;
    }
    VECTOR_SORT(&pacing->processes, compare_processes);
    return NULL;
}

/* Takes the process in place of the one that was chosen so far, if it is likelier. */
static struct error *consider(struct pacing *pacing, const owned_vector *all, struct gpu_owner owner)
{
    CLEANUP(vector_deinit) submission_vector submissions = {0};
    CLEANUP(cadence_deinit) struct cadence cadence = {0};
    VECTOR_EACH(each, all) {
        if (each->owner == owner.id)
            TRY_ALLOC(VECTOR_PUSH(&submissions, each->submission));
    }
    TRY_ALLOC(VECTOR_RADIX_SORT(&submissions));
    TRY(cadence_init(&cadence, &submissions, &pacing->activity, &pacing->displays));
    if (pacing->owner.name && !cadence.display && (pacing->cadence.bursts.count || !cadence.bursts.count))
        return NULL;
    vector_deinit(&pacing->submissions);
    cadence_deinit(&pacing->cadence);
    pacing->owner = owner;
    pacing->submissions = submissions;
    pacing->cadence = cadence;
    submissions.items = NULL;
    cadence.bursts.items = NULL;
    return NULL;
}

struct error *pacing_choose_process(struct pacing *pacing, const struct trace_scope *scope)
{
    CLEANUP(vector_deinit) owned_vector all = {0};
    TRY(gather(&all, pacing, scope));
    TRY(rank(pacing, &all));
    const struct pacing_process *processes = pacing->processes.items;
    for (size_t i = 0; i < MIN(pacing->processes.count, MAX_CANDIDATES) && !pacing->cadence.display; i++) {
        bool is_minor = processes->gpu_ns ? processes[i].gpu_ns < processes->gpu_ns / MINOR_DIVISOR
                                          : processes[i].submissions < processes->submissions / MINOR_DIVISOR;
        if (is_minor && pacing->cadence.bursts.count)
            break;
        TRY(consider(pacing, &all, processes[i].owner));
    }
    return NULL;
}
