/*
 * A view's samples as stretches of time on a track for each thread, for the formats that draw timelines. A recorded
 * wait lies where it was. Any other sample begins at its time and lasts for what it stands for, or until the next.
 * Where there is no such time, a track has its stacks end to end in the order of a flame graph, as wide as they weigh.
 */
#pragma once

#include "analysis/view.h"
#include "render/json.h"

struct step {
    uint64_t start_ns, end_ns; /* never empty, and after the track's step before it */
    double weight;
    uint32_t sample; /* of the profile */
    uint32_t track;
};

struct track {
    uint32_t pid, tid;                  /* made up where the profile has none */
    uint32_t process_name, thread_name; /* strings of the profile: the last that it had */
    const struct step *steps;
    size_t step_count;
};

/* A zeroed set may be given to tracks_deinit(). */
struct tracks {
    const struct view *view;
    VECTOR(struct track) all;  /* by process, its main thread first. Some have no steps. */
    VECTOR(struct step) steps; /* by track, then by time */
    uint32_t *thread_tracks;   /* for each thread of the profile */
    bool has_clock;            /* false if the steps are laid end to end */
    double unit_ns;            /* if they are: how long a weight of 1 is */
    uint64_t interval_ns;      /* from one sample to the next in a busy thread */
};

MUST_CHECK struct error *tracks_init(struct tracks *tracks, const struct view *view);
void tracks_deinit(struct tracks *tracks);

/* Whether there is more between two times than the jitter of sampling explains. */
static inline bool tracks_have_gap(const struct tracks *tracks, uint64_t end_ns, uint64_t start_ns)
{
    return start_ns - end_ns > tracks->interval_ns;
}

/* A thread's name, or else its process's, or else the metric's. */
struct text track_name(const struct tracks *tracks, const struct track *track);

/* A recorded wait, clipped to the view. */
struct track_wait {
    struct profile_wait details;
    enum wait_cause cause;
    uint64_t start_ns, end_ns;
    bool is_sampled;           /* so its step weighs more than its length */
    const struct track *waker; /* NULL unless a thread that has steps ended it */
};

/* False for any other step, and for all of them without a clock. */
bool step_wait(const struct tracks *tracks, const struct step *step, struct track_wait *ret);

/* Writes what is known of "subject", "waker" and "remarks" as strings into the open object. */
void track_wait_write(const struct tracks *tracks, const struct track_wait *wait, struct json *json);
