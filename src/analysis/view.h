/*
 * A profile as the user asked to see it: one metric, the selected samples, and frames under the names that are shown.
 * Every table, flame graph and folded file is made from a view.
 */
#pragma once

#include "object/demangle.h"
#include "profile/folding.h"
#include "profile/heap.h"

/* What to keep and how to shape it. A zeroed selection keeps all of the default metric. */
struct selection {
    const char *metric;
    bool user;      /* hide kernel frames */
    bool threads;   /* a frame for the thread, under that for the process */
    bool no_idle;   /* leave out threads that have no CPU time */
    bool no_waits;  /* leave out time off the CPU */
    bool no_inline; /* physical frames only */
    bool native;    /* keep an interpreter's own frames between interpreted ones */
    bool lines;     /* frames read "function (file:line)" where that is known */
    enum demangle_style demangle;
    const char *focus, *ignore, *process, *thread; /* regular expressions, or NULL */
    const char *const *labels;                     /* each is "KEY=RE", and all must hold */
    size_t label_count;
    bool by_time; /* keep what has from_ns <= time < until_ns, and clip waits to that */
    uint64_t from_ns, until_ns;
    const bool *thread_rows; /* for each of the profile's threads, whether to keep it; or NULL */
};

enum frame_kind {
    FRAME_PROCESS,
    FRAME_THREAD,
    FRAME_USER,
    FRAME_KERNEL,  /* named or not; the name ends in "_[k]" */
    FRAME_MARKER,  /* "[truncated]", "[exec]", "[exit]"; "[kernel]" for a stack that --user hides whole */
    FRAME_UNNAMED, /* user code without a symbol: "[libfoo.so+0x1230]" */
    FRAME_WAIT,    /* "[wait:lock]", below the code that waited */
};

/* Functions with one name are one frame, wherever they are. Its strings are untrusted bytes: escape them for output. */
struct view_frame {
    struct text name; /* followed by a NUL; it may hold ';' and line ends */
    enum frame_kind kind;
    enum wait_cause cause; /* of a FRAME_WAIT */
    const char *binary;    /* its path; "" if there is none, or if there are several */
    bool several_binaries;
    bool several_functions; /* one binary has more than one of this name: static ones, or overloads */
    bool inlined;           /* wherever the profile has it, it is inlined: it has no code of its own there */
    enum fold_role role;    /* an interpreted function's name ends in " (file)", if it has one */
    uint32_t place_bytes;   /* the length of that ending, if it has no line */
};

/* For formats that have a field for the file. It is not followed by a NUL. */
static inline struct text frame_bare_name(const struct view_frame *frame)
{
    return (struct text){frame->name.bytes, frame->name.length - frame->place_bytes};
}

/* Stacks form a tree. Row 0 is the empty stack, which has no frame; any other's caller is an earlier row. */
struct view_stack {
    uint32_t caller, frame;
    uint64_t samples; /* that end exactly here; 0 for a stack that only leads to others */
    double weight;    /* theirs; imported weights may be fractional, zero or negative */
};

/* Refers to its profile, which must outlive it. */
struct view {
    const struct profile *profile;  /* or `folded`; or `window`, for a metric of memory in a range of time */
    const struct profile *unfolded; /* as it was given */
    struct selection selection;     /* whose strings must outlive the view too */
    const char *metric;             /* its name */
    enum metric_unit unit;
    uint64_t samples, truncated_samples;
    uint64_t stackless_samples;       /* inside exec or exit, or unseen waits, so neither complete nor truncated */
    double unseen_waiting;            /* the weight of the waits that, without BPF, never had a stack */
    double total;                     /* the weight of the selected samples */
    uint64_t wait_samples;            /* those that end in a FRAME_WAIT */
    double waiting;                   /* their weight */
    double unselected_total;          /* the metric's weight before any sample was left out */
    VECTOR(struct view_frame) frames; /* some may be on no stack */
    VECTOR(struct view_stack) stacks;
    bool *selected;          /* for each of the profile's samples, whether it is in the view */
    uint32_t *sample_stacks; /* and if so, its stack here */
    struct time_range range; /* to which waits are clipped: see view_weight() */
    bool hides_kernel, shows_lines;
    size_t *first_frames; /* these two are for view_location_frames() */
    uint32_t *location_frames;
    struct profile *names; /* owns the frames' names */
    struct heap_window window;
    struct folded_profile folded;
    bool *selected_blocks; /* for each of the profile's blocks, whether its stack and thread pass; NULL for other
                              metrics */
};

enum {
    VIEW_MAX_STACKS = 1 << 24,
    VIEW_MAX_STEPS = 1 << 27,
};

/* Fails on an unknown metric, a bad expression, or a selection by something that the profile does not have. */
MUST_CHECK struct error *view_create(const struct profile *profile, const struct selection *selection,
                                     struct view **ret);
void view_destroy(struct view *view);
DEFINE_CLEANUP(struct view, view_destroy)

/* For a view that is put together by hand: replaces its profile by the one that its selection asks for. */
MUST_CHECK struct error *view_fold(struct view *view);

/*
 * The selected part as a profile of its own. It has every metric unless the selection names one, and keeps its threads
 * and lines whether or not the selection shows them. Tallies follow a selection of threads, and are dropped by one of
 * times or frames.
 */
MUST_CHECK struct error *selection_copy(const struct profile *profile, const struct selection *selection,
                                        struct profile **ret);

/*
 * The frames that a location of the profile is shown as, outermost first: one for each of its symbols (only the first
 * under `no_inline`), or a single one if it has none or is not code. Kernel frames are here even if they are hidden.
 */
static inline const uint32_t *view_location_frames(const struct view *view, uint32_t location, size_t *count_ret)
{
    *count_ret = view->first_frames[location + 1] - view->first_frames[location];
    return view->location_frames + view->first_frames[location];
}

/* What a sample of the profile weighs in the view, if it is selected. A wait may lie partly outside. */
static inline double view_weight(const struct view *view, const struct profile_sample *sample)
{
    if (!sample->wait)
        return sample->weight;
    struct profile_wait wait = view->profile->waits.items[sample->wait];
    struct profile_sample part = *sample;
    return wait_clip(&wait, &part.time_ns, &part.weight, view->range) ? part.weight : 0;
}

static inline bool view_is_blame(const struct view *view)
{
    return strcmp(view->metric, METRIC_BLAME) == 0;
}

/* Whether it is of memory, and from a sample of the blocks. */
static inline bool view_is_estimated(const struct view *view)
{
    return view->selected_blocks && view->profile->info.alloc_interval_bytes;
}

/* The rate at which CPU time was sampled; 0 if it is not known, or if the metric is of some other event. */
uint32_t view_frequency_hz(const struct view *view);

static inline bool frame_is_function(const struct view_frame *frame)
{
    return frame->kind != FRAME_PROCESS && frame->kind != FRAME_THREAD;
}
