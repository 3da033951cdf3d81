/* Fences, which end the jobs of any driver, and the waits for them. */
#include "analysis/trace/gpu_join.h"

enum {
    DRIVER,
    TIMELINE,
    CONTEXT,
    SEQNO,
};

static const char *const fields[] = {"driver", "timeline", "context", "seqno", NULL};

static bool driver_is(const struct gpu_event *event, const char *name)
{
    return text_equal(gpu_text(event, DRIVER), text_of(name));
}

static struct error *read_signal(struct gpu_join *join, const struct gpu_event *event)
{
    /* i915 signals a fence that nobody waits for only when it retires the request. */
    struct gpu_step step = {.stage = GPU_ENDED, .ring = NO_ROW, .is_loose = driver_is(event, "i915")};
    step.keys[GPU_KEY_FENCE] = gpu_fence_key(gpu_number(event, CONTEXT), gpu_number(event, SEQNO));
    if (gpu_join_find(join, GPU_KEY_FENCE, step.keys[GPU_KEY_FENCE]) != NO_ROW)
        return gpu_join_step(join, event->row, &step);

    /* Any other may end a job whose beginning was not seen, unless the scheduler's old events name jobs otherwise. */
    if (join->names_jobs_by_pointer || (!driver_is(event, "drm_sched") && !driver_is(event, "amd_sched")))
        return NULL;
    TRY(gpu_join_ring(join, gpu_text(event, TIMELINE), text_of(""), &step.ring));
    TRY(gpu_join_step(join, event->row, &step));
    join->trails.items[join->trails.count - 1].is_bare_signal = true;
    return NULL;
}

static struct error *close_wait(struct gpu_join *join, struct gpu_open_span *open, uint32_t event, uint32_t trail)
{
    struct gpu_span span = {.start_ns = gpu_time_ns(join, open->event),
                            .end_ns = gpu_time_ns(join, event),
                            .tid = open->owner,
                            .first_event = open->event,
                            .last_event = event,
                            .job = trail}; /* until the trails are settled */
    open->event = NO_EVENT;
    if (gpu_has_gap(join->activity, span.start_ns, span.end_ns))
        join->activity->broken_waits++;
    else
        TRY_ALLOC(VECTOR_PUSH(&join->activity->fence_waits, span));
    return NULL;
}

/* i915's pair of events lies inside dma_fence's, if the wait came that way. */
struct error *gpu_join_wait(struct gpu_join *join, const struct gpu_event *event, bool begins, enum gpu_key_space space,
                            struct gpu_key key)
{
    struct gpu_open_span *open;
    TRY(gpu_open_span(&join->waits, event->event->tid, &open));
    bool is_open = open->event != NO_EVENT, is_same = is_open && open->key.value == key.value;
    if (begins && is_same && !open->is_nested && join->trace->events.items[open->event].type != event->event->type) {
        open->is_nested = true;
    } else if (begins) {
        join->activity->broken_waits += is_open;
        *open = (struct gpu_open_span){.key = key, .event = event->row, .owner = open->owner};
    } else if (!is_same) {
        join->activity->broken_waits += 1 + is_open;
        open->event = NO_EVENT;
    } else if (open->is_nested) {
        open->is_nested = false;
    } else {
        return close_wait(join, open, event->row, gpu_join_find(join, space, key));
    }
    return NULL;
}

static struct error *read_wait(struct gpu_join *join, const struct gpu_event *event)
{
    struct gpu_key key = gpu_fence_key(gpu_number(event, CONTEXT), gpu_number(event, SEQNO));
    return gpu_join_wait(join, event, event->variant, GPU_KEY_FENCE, key);
}

const struct gpu_reader gpu_fence_readers[] = {
    {"dma_fence_signaled", read_signal, fields, 0},
    {"dma_fence_wait_start", read_wait, fields, true},
    {"dma_fence_wait_end", read_wait, fields, false},
    {"fence_signaled", read_signal, fields, 0}, /* these three until Linux 4.9 */
    {"fence_wait_start", read_wait, fields, true},
    {"fence_wait_end", read_wait, fields, false},
    {0},
};
