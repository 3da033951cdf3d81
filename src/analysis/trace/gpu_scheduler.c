/* The common DRM scheduler, which amdgpu, xe, nouveau, msm, panfrost, v3d and others use. */
#include "analysis/trace/gpu_join.h"

enum {
    NAME,
    DEVICE,
    CONTEXT,
    SEQNO,
    FENCE,
    JOB_ID,
};

static const char *const fields[] = {"name", "dev", "fence_context", "fence_seqno", "fence", "id", NULL};

static struct error *read_ring(struct gpu_join *join, const struct gpu_event *event, uint32_t *ret)
{
    *ret = NO_ROW;
    if (event->variant == GPU_ENDED)
        return NULL;
    /* Some kernels have only the address of the name. It still tells the rings apart. */
    CLEANUP(buffer_deinit) struct buffer address = {0};
    if (event->fields[NAME] && event->fields[NAME]->kind != TRACE_FIELD_STRING) {
        buffer_printf(&address, "ring %llx", (unsigned long long)gpu_number(event, NAME));
        TRY_ALLOC(!address.failed);
    }
    struct text name = address.length ? buffer_text(&address) : gpu_text(event, NAME);
    return gpu_join_ring(join, name, gpu_text(event, DEVICE), ret);
}

/* Before Linux 6.17, a job's end gives nothing but the address of its fence. */
static struct error *read_by_pointer(struct gpu_join *join, const struct gpu_event *event)
{
    if (!gpu_number(event, FENCE))
        return NULL;
    join->names_jobs_by_pointer = true;
    struct gpu_step step = {.stage = (enum gpu_stage)event->variant, .moves = true, .is_loose = true};
    TRY(read_ring(join, event, &step.ring));
    step.keys[GPU_KEY_POINTER] = (struct gpu_key){.value = gpu_number(event, FENCE), .is_set = true};
    step.keys[GPU_KEY_ID] = (struct gpu_key){gpu_number(event, JOB_ID), step.ring, event->fields[JOB_ID] != NULL};
    return gpu_join_step(join, event->row, &step);
}

static struct error *read_by_fence(struct gpu_join *join, const struct gpu_event *event)
{
    if (!event->fields[CONTEXT] || !event->fields[SEQNO])
        return NULL;
    struct gpu_step step = {.stage = (enum gpu_stage)event->variant, .moves = true};
    TRY(read_ring(join, event, &step.ring));
    step.keys[GPU_KEY_FENCE] = gpu_fence_key(gpu_number(event, CONTEXT), gpu_number(event, SEQNO));
    return gpu_join_step(join, event->row, &step);
}

const struct gpu_reader gpu_scheduler_readers[] = {
    {"drm_sched_job", read_by_pointer, fields, GPU_SUBMITTED},
    {"drm_run_job", read_by_pointer, fields, GPU_HANDED},
    {"drm_sched_process_job", read_by_pointer, fields, GPU_ENDED},
    {"drm_sched_job_queue", read_by_fence, fields, GPU_SUBMITTED},
    {"drm_sched_job_run", read_by_fence, fields, GPU_HANDED},
    {"drm_sched_job_done", read_by_fence, fields, GPU_ENDED},
    {0},
};
