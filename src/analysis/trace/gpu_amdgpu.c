/*
 * amdgpu's own events. A job ends when its "finished" fence is signalled (gpu_fence.c), or with the scheduler's event.
 * The ring is named by the timeline, since old kernels give only the address of the ring's name.
 */
#include "analysis/trace/gpu_join.h"

enum {
    TIMELINE,
    CONTEXT,
    SEQNO,
    JOB_ID, /* only beside the scheduler's old events, whose id it is */
};

static const char *const fields[] = {"timeline", "context", "seqno", "sched_job_id", NULL};

static struct error *read_job(struct gpu_join *join, const struct gpu_event *event)
{
    if (!event->fields[CONTEXT] || !event->fields[SEQNO])
        return NULL;
    struct gpu_step step = {.stage = (enum gpu_stage)event->variant};
    TRY(gpu_join_ring(join, gpu_text(event, TIMELINE), text_of(""), &step.ring));
    step.keys[GPU_KEY_FENCE] = gpu_fence_key(gpu_number(event, CONTEXT), gpu_number(event, SEQNO));
    step.keys[GPU_KEY_ID] = (struct gpu_key){gpu_number(event, JOB_ID), step.ring, event->fields[JOB_ID] != NULL};
    return gpu_join_step(join, event->row, &step);
}

const struct gpu_reader gpu_amdgpu_readers[] = {
    {"amdgpu_cs_ioctl", read_job, fields, GPU_SUBMITTED},
    {"amdgpu_sched_run_job", read_job, fields, GPU_HANDED},
    {0},
};
