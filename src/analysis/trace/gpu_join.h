/*
 * How the families of GPU events are joined into jobs. A family turns an event into a step, which names its job by
 * one or two keys. Steps that share a key lie on one trail, so a job that two families report is still one job.
 * Private to gpu*.c.
 */
#pragma once

#include "analysis/trace/gpu.h"

#define NO_ROW UINT32_MAX

enum gpu_key_space {
    GPU_KEY_FENCE,   /* context and sequence number; of the "finished" fence, for a scheduler's job */
    GPU_KEY_ID,      /* ring, and the job's number on it */
    GPU_KEY_POINTER, /* a fence's address, which is used again once the job has ended */
    GPU_KEY_REQUEST, /* ring, context and sequence number, where a context need not be a fence's */
    GPU_KEY_SPACES
};

/* A zeroed key is none. */
struct gpu_key {
    uint64_t value;
    uint32_t ring;
    bool is_set;
};

enum gpu_stage {
    GPU_SUBMITTED,
    GPU_HANDED,
    GPU_ENDED,
    GPU_STAGES
};

struct gpu_step {
    enum gpu_stage stage;
    struct gpu_key keys[GPU_KEY_SPACES];
    uint32_t ring; /* or NO_ROW */
    bool moves;    /* its ring overrides that of earlier steps */
    bool is_loose; /* an end that may come late, or be that of a later job with the same key */
};

struct gpu_trail {
    struct gpu_key keys[GPU_KEY_SPACES];
    uint32_t events[GPU_STAGES]; /* the first of each stage, or NO_EVENT */
    uint32_t ring;               /* or NO_ROW */
    uint32_t previous;           /* the trail that was handed to the ring before it, or NO_ROW */
    uint32_t job;                /* its row among the jobs once it is settled, or NO_EVENT */
    bool end_is_loose, was_preempted;
    bool is_bare_signal; /* of a scheduler's fence that no job had named, which may be a "scheduled" one */
};

/* A ring is done with a job: for good, or (without a trail) because it was preempted. */
struct gpu_release {
    uint32_t event, trail, ring;
};

struct gpu_alias {
    struct gpu_key key;
    uint32_t space, trail;
};

struct gpu_open_span {
    struct gpu_key key;
    uint32_t event;                 /* NO_EVENT once it is closed */
    uint32_t owner;                 /* a thread, or a plane */
    bool is_nested, follows_broken; /* of a wait, and of a flip */
};

struct gpu_open_spans {
    VECTOR(struct gpu_open_span) rows;
    struct index index;
};

struct gpu_join {
    const struct trace *trace;
    struct gpu_activity *activity;
    VECTOR(struct gpu_trail) trails;
    VECTOR(struct gpu_release) releases;
    VECTOR(struct gpu_alias) aliases;
    VECTOR(uint32_t) last_handed; /* for each ring, a trail or NO_ROW */
    struct index alias_index, ring_index;
    struct gpu_open_spans waits, flips;
    bool names_jobs_by_pointer; /* an event that does so has been seen */
    bool has_unseen_losses;     /* events may be missing outside the gaps */
    bool trace_is_monotonic;    /* as the times that drivers give are */
};

enum {
    GPU_MAX_FIELDS = 8,
};

/* An event, with the fields that its reader asked for. Those that this kernel's layout lacks are NULL. */
struct gpu_event {
    uint32_t row;
    const struct trace_event *event;
    struct text record;
    const struct trace_field *const *fields;
    int variant;
};

struct gpu_reader {
    const char *name;
    struct error *(*read)(struct gpu_join *join, const struct gpu_event *event);
    const char *const *fields; /* GPU_MAX_FIELDS names, or fewer and then NULL */
    int variant;
};

/* Each ends in a zeroed reader. */
extern const struct gpu_reader gpu_amdgpu_readers[], gpu_scheduler_readers[], gpu_i915_readers[], gpu_fence_readers[],
    gpu_display_readers[];

static inline uint64_t gpu_number(const struct gpu_event *event, size_t field)
{
    return trace_field_number(event->fields[field], event->record);
}

static inline struct text gpu_text(const struct gpu_event *event, size_t field)
{
    return trace_field_text(event->fields[field], event->record);
}

/* The events of dma_fence have only the low 32 bits of each. */
static inline struct gpu_key gpu_fence_key(uint64_t context, uint64_t seqno)
{
    return (struct gpu_key){.value = context << 32 | (uint32_t)seqno, .is_set = true};
}

static inline bool gpu_key_equal(struct gpu_key a, struct gpu_key b)
{
    return a.value == b.value && a.ring == b.ring;
}

static inline uint64_t gpu_time_ns(const struct gpu_join *join, uint32_t event)
{
    return join->trace->events.items[event].time_ns;
}

void gpu_join_deinit(struct gpu_join *join);

/* Without a device, this is the first ring of the name. */
MUST_CHECK struct error *gpu_join_ring(struct gpu_join *join, struct text name, struct text device, uint32_t *ret);

/* The latest trail with this key, or NO_ROW. */
uint32_t gpu_join_find(const struct gpu_join *join, enum gpu_key_space space, struct gpu_key key);

/* Adds the step to its trail, or begins one. */
MUST_CHECK struct error *gpu_join_step(struct gpu_join *join, uint32_t event, const struct gpu_step *step);

/* A thread begins or ends a wait for the job with this key. A wait inside another for the same fence is left out. */
MUST_CHECK struct error *gpu_join_wait(struct gpu_join *join, const struct gpu_event *event, bool begins,
                                       enum gpu_key_space space, struct gpu_key key);

/* The span that `owner` has open, or had last. Valid until the next call. */
MUST_CHECK struct error *gpu_open_span(struct gpu_open_spans *spans, uint32_t owner, struct gpu_open_span **ret);

/* Turns the trails into jobs and fragments. */
MUST_CHECK struct error *gpu_settle(struct gpu_join *join);
