/* Vertical blanks, flips and changes of frequency. */
#include "analysis/trace/gpu_join.h"
#include "base/clock.h"

/* The interrupt comes within the blank, and the driver's time is that of the blank's end. */
#define MAX_VBLANK_SKEW_NS (2 * MILLISECOND_NS)

enum {
    CRTC,
    SEQUENCE,
    TIME,
    IS_PRECISE,
};

enum {
    PLANE,
    OBJECT,
};

enum {
    KILOHERTZ,
    CLOCK_DOMAIN,
};

static const char *const vblank_fields[] = {"crtc", "seq", "time", "high_prec", NULL};
static const char *const flip_fields[] = {"plane", "obj", NULL};
static const char *const frequency_fields[] = {"freq", NULL};
static const char *const clock_fields[] = {"state", "gpu_id", NULL};

static struct error *read_vblank(struct gpu_join *join, const struct gpu_event *event)
{
    struct gpu_mark mark = {event->event->time_ns, gpu_number(event, SEQUENCE), (uint32_t)gpu_number(event, CRTC),
                            event->row};
    uint64_t precise_ns = gpu_number(event, TIME) - join->trace->origin_ns;
    bool is_near = precise_ns - mark.time_ns + MAX_VBLANK_SKEW_NS <= 2 * MAX_VBLANK_SKEW_NS && precise_ns <= INT64_MAX;
    if (join->trace_is_monotonic && gpu_number(event, IS_PRECISE) && is_near)
        mark.time_ns = precise_ns;
    TRY_ALLOC(VECTOR_PUSH(&join->activity->vblanks, mark));
    return NULL;
}

static struct error *read_flip(struct gpu_join *join, const struct gpu_event *event)
{
    struct gpu_activity *activity = join->activity;
    struct gpu_open_span *open;
    TRY(gpu_open_span(&join->flips, (uint32_t)gpu_number(event, PLANE), &open));
    uint32_t request = open->event;
    if (event->variant) {
        activity->broken_flips += request != NO_EVENT;
        open->follows_broken |= request != NO_EVENT;
        open->event = event->row;
        open->key.value = gpu_number(event, OBJECT);
        return NULL;
    }
    open->event = NO_EVENT;
    if (request == NO_EVENT || open->key.value != gpu_number(event, OBJECT) ||
        gpu_has_gap(activity, gpu_time_ns(join, request), event->event->time_ns)) {
        activity->broken_flips++;
        open->follows_broken = true;
        return NULL;
    }
    struct gpu_span flip = {.start_ns = gpu_time_ns(join, request),
                            .end_ns = event->event->time_ns,
                            .tid = join->trace->events.items[request].tid,
                            .first_event = request,
                            .last_event = event->row,
                            .job = NO_EVENT,
                            .unit = open->owner,
                            .follows_broken = open->follows_broken};
    open->follows_broken = false;
    TRY_ALLOC(VECTOR_PUSH(&activity->flips, flip));
    return NULL;
}

static struct error *read_frequency(struct gpu_join *join, const struct gpu_event *event)
{
    struct gpu_mark mark = {.time_ns = event->event->time_ns, .value = gpu_number(event, 0), .event = event->row};
    TRY_ALLOC(VECTOR_PUSH(&join->activity->frequencies, mark));
    return NULL;
}

/* Android's drivers report each clock, of which the first is the GPU's own. */
static struct error *read_clock(struct gpu_join *join, const struct gpu_event *event)
{
    struct gpu_mark mark = {event->event->time_ns, gpu_number(event, KILOHERTZ) / 1000, .event = event->row};
    if (gpu_number(event, CLOCK_DOMAIN) == 0)
        TRY_ALLOC(VECTOR_PUSH(&join->activity->frequencies, mark));
    return NULL;
}

const struct gpu_reader gpu_display_readers[] = {
    {"drm_vblank_event", read_vblank, vblank_fields, 0},
    {"i915_flip_request", read_flip, flip_fields, true},
    {"i915_flip_complete", read_flip, flip_fields, false},
    {"intel_gpu_freq_change", read_frequency, frequency_fields, 0},
    {"gpu_frequency", read_clock, clock_fields, 0},
    {0},
};
