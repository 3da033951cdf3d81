#include "analysis/trace/refresh.h"

#include "base/search.h"

enum {
    MAX_DISPLAYS = 32, /* a device has no more CRTCs */
    MIN_PERIODS = 3,
    PERIOD_TOLERANCE_PERCENT = 10,
};

/* The counter has 32 bits. */
static uint32_t refreshes_between(const struct gpu_mark *earlier, const struct gpu_mark *later)
{
    return (uint32_t)(later->value - earlier->value);
}

static struct error *add_display(struct displays *displays, const struct gpu_mark *blanks, size_t count)
{
    CLEANUP(vector_deinit) value_vector periods = {0};
    for (size_t i = 1; i < count; i++) {
        uint32_t refreshes = refreshes_between(&blanks[i - 1], &blanks[i]);
        if (refreshes)
            TRY_ALLOC(VECTOR_PUSH(&periods, (blanks[i].time_ns - blanks[i - 1].time_ns) / refreshes));
    }
    struct display display = {.crtc = blanks->unit, .blanks = blanks, .blank_count = count};
    TRY(values_percentile(&periods, 50, &display.period_ns));
    if (periods.count >= MIN_PERIODS && display.period_ns)
        TRY_ALLOC(VECTOR_PUSH(&displays->list, display));
    return NULL;
}

struct error *displays_init(struct displays *displays, const struct gpu_activity *activity)
{
    *displays = (struct displays){0};
    TRY_ALLOC(displays->blanks = malloc((activity->vblanks.count + 1) * sizeof(*displays->blanks)));
    struct gpu_mark *next = displays->blanks;
    for (uint32_t crtc = 0; crtc < MAX_DISPLAYS; crtc++) {
        const struct gpu_mark *first = next;
        VECTOR_EACH(blank, &activity->vblanks) {
            if (blank->unit == crtc)
                *next++ = *blank;
        }
        if (next > first)
            TRY(add_display(displays, first, (size_t)(next - first)));
    }
    return NULL;
}

void displays_deinit(struct displays *displays)
{
    vector_deinit(&displays->list);
    free(displays->blanks);
}

bool display_find_refresh(const struct display *display, uint64_t time_ns, struct refresh *ret)
{
    size_t next = search_count_up_to(display->blanks, display->blank_count, sizeof(*display->blanks),
                                     offsetof(struct gpu_mark, time_ns), time_ns);
    if (!next || next == display->blank_count)
        return false;
    const struct gpu_mark *before = &display->blanks[next - 1], *after = before + 1;
    uint32_t refreshes = refreshes_between(before, after);
    uint64_t period_ns = refreshes ? (after->time_ns - before->time_ns) / refreshes : 0;
    uint64_t error_ns = MAX(period_ns, display->period_ns) - MIN(period_ns, display->period_ns);

    /* With a variable rate, or a counter that was reset, nothing tells where the blanks between the two were. */
    if (!period_ns || (refreshes > 1 && error_ns > display->period_ns / 100 * PERIOD_TOLERANCE_PERCENT))
        return false;
    uint64_t passed = MIN((time_ns - before->time_ns) / period_ns, refreshes - 1);
    uint64_t from_ns = before->time_ns + passed * period_ns;
    *ret = (struct refresh){{from_ns, passed + 1 == refreshes ? after->time_ns : from_ns + period_ns},
                            (uint32_t)(before->value + passed + 1)};
    return true;
}
