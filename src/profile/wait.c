#include "profile/wait.h"

#include <math.h>

#define CAUSE(name)             \
    {                           \
        name, "[wait:" name "]" \
    }

static const struct {
    const char *name, *frame;
} causes[CAUSE_COUNT] = {
    [CAUSE_OTHER] = CAUSE("other"),         [CAUSE_CPU] = CAUSE("cpu"),
    [CAUSE_SLEEP] = CAUSE("sleep"),         [CAUSE_LOCK] = CAUSE("lock"),
    [CAUSE_CONDITION] = CAUSE("condition"), [CAUSE_CHILD] = CAUSE("child"),
    [CAUSE_DISK] = CAUSE("disk"),           [CAUSE_NETWORK] = CAUSE("network"),
    [CAUSE_PIPE] = CAUSE("pipe"),           [CAUSE_POLL] = CAUSE("poll"),
    [CAUSE_FAULT] = CAUSE("fault"),         [CAUSE_STOPPED] = CAUSE("stopped"),
};

const char *wait_cause_name(enum wait_cause cause)
{
    return causes[(size_t)cause < CAUSE_COUNT ? cause : CAUSE_OTHER].name;
}

const char *wait_cause_frame(enum wait_cause cause)
{
    return causes[(size_t)cause < CAUSE_COUNT ? cause : CAUSE_OTHER].frame;
}

bool wait_clip(struct profile_wait *wait, uint64_t *start_ns, double *weight, struct time_range range)
{
    if (*start_ns >= range.until_ns)
        return false;
    if (!wait->length_ns)
        return *start_ns >= range.from_ns;
    uint64_t before_ns = range.from_ns - MIN(range.from_ns, *start_ns);
    uint64_t end_ns = MIN(wait->length_ns, range.until_ns - *start_ns); /* from its start */
    if (before_ns >= end_ns)
        return false;
    if (end_ns - before_ns == wait->length_ns)
        return true;

    *weight = round(wait_count(wait, *weight) * (double)(end_ns - before_ns));
    *start_ns += before_ns;
    if (before_ns)
        wait->flags |= WAIT_BEGAN_EARLIER;
    if (end_ns < wait->length_ns) {
        wait->waker_thread = wait->waker_stack = wait->owner_tid = 0;
        wait->flags = (wait->flags | WAIT_UNFINISHED) & ~(uint32_t)(WAIT_INTERRUPT_WOKE | WAIT_OWNER_DEAD);
    }
    wait->length_ns = end_ns - before_ns;
    return true;
}
