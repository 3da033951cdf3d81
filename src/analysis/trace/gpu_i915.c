/*
 * i915's requests. Only a kernel with CONFIG_DRM_I915_LOW_LEVEL_TRACEPOINTS tells when one is handed to an engine, so
 * with any other they are all fragments. A request's retirement is not its end: it can come a second later.
 */
#include <stdio.h>

#include "analysis/trace/gpu_join.h"

enum {
    DEVICE,
    RING, /* in old layouts; the others have a class and an instance */
    CLASS,
    INSTANCE,
    CONTEXT,
    SEQNO,
    GLOBAL_SEQNO,
    COMPLETED,
};

static const char *const fields[] = {"dev", "ring", "class", "instance", "ctx", "seqno", "global_seqno", "completed"};

static struct error *read_ring(struct gpu_join *join, const struct gpu_event *event, uint32_t *ret)
{
    static const char *const classes[] = {"rcs", "bcs", "vcs", "vecs", "ccs"};
    unsigned class = (unsigned)gpu_number(event, CLASS), instance = (unsigned)gpu_number(event, INSTANCE);
    char name[40], device[16];
    if (!event->fields[CLASS])
        snprintf(name, sizeof(name), "ring%u", (unsigned)gpu_number(event, RING));
    else if (class < ARRAY_SIZE(classes))
        snprintf(name, sizeof(name), "%s%u", classes[class], instance);
    else
        snprintf(name, sizeof(name), "engine%u:%u", class, instance);
    snprintf(device, sizeof(device), "card%u", (unsigned)gpu_number(event, DEVICE));
    return gpu_join_ring(join, text_of(name), text_of(device), ret);
}

/* In new layouts the engine is no part of the key, since a virtual engine's request moves to a real one. */
static struct error *read_request(struct gpu_join *join, const struct gpu_event *event, struct gpu_step *step,
                                  enum gpu_key_space *space_ret)
{
    TRY(read_ring(join, event, &step->ring));
    *space_ret = event->fields[CLASS] ? GPU_KEY_FENCE : GPU_KEY_REQUEST;
    step->keys[*space_ret] = gpu_fence_key(gpu_number(event, CONTEXT), gpu_number(event, SEQNO));
    step->keys[*space_ret].ring = *space_ret == GPU_KEY_REQUEST ? step->ring : 0;
    return NULL;
}

static struct error *note_preemption(struct gpu_join *join, uint32_t event, uint32_t trail, uint32_t ring)
{
    if (trail != NO_ROW)
        join->trails.items[trail].was_preempted = true;
    TRY_ALLOC(VECTOR_PUSH(&join->releases, (struct gpu_release){event, NO_ROW, ring}));
    return NULL;
}

static struct error *read_step(struct gpu_join *join, const struct gpu_event *event)
{
    if (!event->fields[CONTEXT] || !event->fields[SEQNO])
        return NULL;
    struct gpu_step step = {.stage = (enum gpu_stage)event->variant, .moves = event->variant == GPU_HANDED};
    enum gpu_key_space space;
    TRY(read_request(join, event, &step, &space));
    if (event->fields[COMPLETED] && !gpu_number(event, COMPLETED))
        return note_preemption(join, event->row, gpu_join_find(join, space, step.keys[space]), step.ring);
    uint64_t global = gpu_number(event, GLOBAL_SEQNO);
    step.keys[GPU_KEY_ID] = (struct gpu_key){global, step.ring, global != 0};

    /* A preempted request gets another global number. */
    uint32_t trail = global ? gpu_join_find(join, space, step.keys[space]) : NO_ROW;
    if (trail != NO_ROW)
        join->trails.items[trail].keys[GPU_KEY_ID].is_set = false;
    return gpu_join_step(join, event->row, &step);
}

/* An interrupt, with the global number of the last request that the engine has finished. */
static struct error *read_notice(struct gpu_join *join, const struct gpu_event *event)
{
    struct gpu_step step = {.stage = GPU_ENDED};
    TRY(read_ring(join, event, &step.ring));
    step.keys[GPU_KEY_ID] = (struct gpu_key){gpu_number(event, SEQNO), step.ring, true};
    if (gpu_join_find(join, GPU_KEY_ID, step.keys[GPU_KEY_ID]) == NO_ROW)
        return NULL;
    return gpu_join_step(join, event->row, &step);
}

static struct error *read_wait(struct gpu_join *join, const struct gpu_event *event)
{
    struct gpu_step step = {0};
    enum gpu_key_space space;
    TRY(read_request(join, event, &step, &space));
    return gpu_join_wait(join, event, event->variant, space, step.keys[space]);
}

const struct gpu_reader gpu_i915_readers[] = {
    {"i915_request_queue", read_step, fields, GPU_SUBMITTED},
    {"i915_request_add", read_step, fields, GPU_SUBMITTED},
    {"i915_request_execute", read_step, fields, GPU_HANDED},
    {"i915_request_in", read_step, fields, GPU_HANDED},
    {"i915_request_out", read_step, fields, GPU_ENDED},
    {"i915_request_wait_begin", read_wait, fields, true},
    {"i915_request_wait_end", read_wait, fields, false},
    {"i915_gem_request_queue", read_step, fields, GPU_SUBMITTED},
    {"i915_gem_request_add", read_step, fields, GPU_SUBMITTED},
    {"i915_gem_request_execute", read_step, fields, GPU_HANDED},
    {"i915_gem_request_in", read_step, fields, GPU_HANDED},
    {"i915_gem_request_out", read_step, fields, GPU_ENDED},
    {"i915_gem_request_wait_begin", read_wait, fields, true},
    {"i915_gem_request_wait_end", read_wait, fields, false},
    {"intel_engine_notify", read_notice, fields, 0},
    {0},
};
