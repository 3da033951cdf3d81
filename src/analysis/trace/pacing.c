#include "analysis/trace/pacing.h"

#include <math.h>

#include "analysis/trace/pacing_steps.h"

/* Of the usual interval. It is short of a half, so that three refreshes are late against two in spite of jitter. */
#define LATE_FACTOR 1.4

#define SURE_SHARE 0.75 /* of the bursts, that must behave like frames */

static const enum pacing_cause part_causes[PART_COUNT] = {
    [PART_RUNNING] = LATE_RAN_LONG,          [PART_UNSPLIT] = LATE_FOR_UNKNOWN,
    [PART_QUEUED_BEHIND] = LATE_QUEUED,      [PART_QUEUED_ALONE] = LATE_QUEUED,
    [PART_THREAD_IN_FENCE] = LATE_SUBMITTED, [PART_THREAD_RUNNING] = LATE_SUBMITTED,
    [PART_THREAD_RUNNABLE] = LATE_SUBMITTED, [PART_THREAD_BLOCKED] = LATE_SUBMITTED,
    [PART_THREAD_UNKNOWN] = LATE_SUBMITTED,  [PART_DISPLAY] = LATE_FLIP,
};

static struct error *mark_late_frames(struct pacing *pacing)
{
    CLEANUP(vector_deinit) value_vector lengths = {0}, refreshes = {0};
    VECTOR_EACH(frame, &pacing->frames)
        TRY_ALLOC(VECTOR_PUSH(&lengths, paced_frame_ns(frame)) && VECTOR_PUSH(&refreshes, frame->refreshes));
    uint64_t usual_refreshes;
    TRY(values_percentile(&lengths, 50, &pacing->usual_ns));
    TRY(values_percentile(&refreshes, 50, &usual_refreshes));
    pacing->usual_refreshes = (uint32_t)usual_refreshes;
    VECTOR_EACH(frame, &pacing->frames) {
        frame->is_late = frame->refreshes > usual_refreshes ||
                         (double)paced_frame_ns(frame) > LATE_FACTOR * (double)pacing->usual_ns;
    }
    return NULL;
}

static struct error *find_usual_parts(struct pacing *pacing)
{
    for (size_t part = 0; part < PART_COUNT; part++) {
        CLEANUP(vector_deinit) value_vector lengths = {0};
        VECTOR_EACH(frame, &pacing->frames) {
            if (!frame->is_late)
                TRY_ALLOC(VECTOR_PUSH(&lengths, frame->parts_ns[part]));
        }
        TRY(values_percentile(&lengths, 50, &pacing->usual_parts_ns[part]));
    }
    return NULL;
}

/* A frame that has missed a refresh waits for the display, so that is no cause unless it outlasts a usual frame. */
static struct late_frame find_cause(const struct pacing *pacing, const struct paced_frame *frame)
{
    double growths[PART_COUNT], cause_growths[LATE_CAUSE_COUNT] = {0};
    for (size_t part = 0; part < PART_COUNT; part++) {
        growths[part] = (double)frame->parts_ns[part] - (double)pacing->usual_parts_ns[part];
        if (part != PART_DISPLAY || frame->parts_ns[part] > pacing->usual_ns + pacing->usual_ns / 4)
            cause_growths[part_causes[part]] += growths[part];
    }
    /* The GPU is also idle for longer if the frame before ended early, though this one was submitted on time. */
    if (frame->submission_interval_ns)
        cause_growths[LATE_SUBMITTED] = MIN(cause_growths[LATE_SUBMITTED],
                                            (double)frame->submission_interval_ns - (double)pacing->cadence.usual_ns);

    struct late_frame late = {frame, LATE_FOR_UNKNOWN, PART_COUNT};
    for (enum pacing_cause cause = 0; cause < LATE_CAUSE_COUNT; cause++)
        if (cause_growths[cause] > MAX(0, cause_growths[late.cause]))
            late.cause = cause;
    for (enum pacing_part part = 0; part < PART_COUNT; part++)
        if (part_causes[part] == late.cause && growths[part] > (late.part == PART_COUNT ? 0 : growths[late.part]))
            late.part = part;
    if (late.part == PART_THREAD_RUNNABLE)
        late.cause = LATE_NOT_SCHEDULED;
    return late;
}

static int compare_late(const void *first, const void *second)
{
    const struct paced_frame *a = ((const struct late_frame *)first)->frame,
                             *b = ((const struct late_frame *)second)->frame;
    return paced_frame_ns(a) != paced_frame_ns(b) ? COMPARE(paced_frame_ns(b), paced_frame_ns(a)) : COMPARE(a, b);
}

static struct error *explain(struct pacing *pacing, const struct trace_scope *scope)
{
    CLEANUP(divider_deinit) struct divider divider = {0};
    CLEANUP(vector_deinit) value_vector intervals = {0};
    TRY(scheduling_init(&pacing->scheduling, pacing->profile->trace));
    TRY(divider_init(&divider, pacing));
    VECTOR_EACH(frame, &pacing->frames)
        divider_divide(&divider, frame);
    TRY(mark_late_frames(pacing));
    TRY(find_usual_parts(pacing));
    VECTOR_EACH(frame, &pacing->frames) {
        if (!overlap_ns(scope->range, frame->from_ns, frame->until_ns))
            continue;
        TRY_ALLOC(VECTOR_PUSH(&intervals, paced_frame_ns(frame)));
        if (frame->is_late)
            TRY_ALLOC(VECTOR_PUSH(&pacing->late, find_cause(pacing, frame)));
    }
    VECTOR_EACH(late, &pacing->late)
        divider_blame(&divider, late);
    TRY(pacing_find_sites(pacing, &divider));
    VECTOR_SORT(&pacing->late, compare_late);
    return values_spread(&intervals, &pacing->intervals);
}

struct error *pacing_init(struct pacing *pacing, const struct trace_scope *scope)
{
    *pacing = (struct pacing){.profile = scope->profile};
    TRY(gpu_activity_init(&pacing->activity, scope->profile));
    TRY(displays_init(&pacing->displays, &pacing->activity));
    TRY(pacing_choose_process(pacing, scope));
    TRY(pacing_find_frames(pacing, scope));
    return pacing->frames.count ? explain(pacing, scope) : NULL;
}

bool pacing_is_doubtful(const struct pacing *pacing)
{
    const struct cadence *cadence = &pacing->cadence;
    if (pacing->basis == PACING_UNKNOWN || pacing->basis == PACING_FLIPS)
        return false;

    /* A process that keeps step with a display makes no more frames than that shows. */
    uint64_t span_ns = cadence->bursts.items[cadence->bursts.count - 1].first_ns - cadence->bursts.items->first_ns;
    double refreshes = cadence->display ? (double)span_ns / (double)cadence->display->period_ns : INFINITY;
    return cadence->cycle || cadence->regularity < SURE_SHARE || refreshes < SURE_SHARE * (double)cadence->bursts.count;
}

void pacing_deinit(struct pacing *pacing)
{
    sites_deinit(&pacing->sites);
    view_destroy_pointer(&pacing->view);
    vector_deinit(&pacing->late);
    vector_deinit(&pacing->frames);
    cadence_deinit(&pacing->cadence);
    vector_deinit(&pacing->submissions);
    vector_deinit(&pacing->processes);
    displays_deinit(&pacing->displays);
    scheduling_deinit(&pacing->scheduling);
    gpu_activity_deinit(&pacing->activity);
}
