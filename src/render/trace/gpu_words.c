#include "render/trace/gpu_words.h"

#include "render/info_cells.h"

const char *const gpu_table_needs[] = {"amdgpu_cs_ioctl", "drm_*", "i915_*", "*fence_*", "intel_gpu_freq_change", NULL};

struct term {
    const char *name, *words;
};

static const struct term causes[LATE_CAUSE_COUNT] = {
    [LATE_FOR_UNKNOWN] = {"unknown", "cause unknown"},
    [LATE_RAN_LONG] = {"ran_long", "ran long"},
    [LATE_QUEUED] = {"queued", "queued"},
    [LATE_SUBMITTED] = {"submitted_late", "submitted late"},
    [LATE_NOT_SCHEDULED] = {"not_scheduled", "not scheduled"},
    [LATE_FLIP] = {"slow_flip", "slow flip"},
};

static const struct term parts[PART_COUNT] = {
    [PART_RUNNING] = {"running", "running on the GPU"},
    [PART_UNSPLIT] = {"unsplit", "queued or running"},
    [PART_QUEUED_BEHIND] = {"queued_behind", "queued behind others"},
    [PART_QUEUED_ALONE] = {"queued_alone", "queued alone"},
    [PART_THREAD_IN_FENCE] = {"thread_in_fence", "thread in a fence wait"},
    [PART_THREAD_RUNNING] = {"thread_running", "thread on a CPU"},
    [PART_THREAD_RUNNABLE] = {"thread_runnable", "thread runnable"},
    [PART_THREAD_BLOCKED] = {"thread_blocked", "thread blocked"},
    [PART_THREAD_UNKNOWN] = {"thread_unknown", "not yet submitted"},
    [PART_DISPLAY] = {"display", "waiting for the display"},
};

const char *pacing_cause_name(enum pacing_cause cause)
{
    return causes[cause].name;
}

const char *pacing_cause_words(enum pacing_cause cause)
{
    return causes[cause].words;
}

const char *pacing_part_name(enum pacing_part part)
{
    return parts[part].name;
}

const char *pacing_part_words(enum pacing_part part)
{
    return parts[part].words;
}

static bool has_any(const struct trace *trace, const char *name, const char *old_name)
{
    return trace_find_type(trace, name) || trace_find_type(trace, old_name);
}

const char *gpu_no_jobs_words(const struct gpu_activity *activity, const struct trace *trace)
{
    if (!activity->fragments.count)
        return "No GPU job was seen. dwell knows those of amdgpu, i915 and the drivers that use the DRM scheduler.";
    if (has_any(trace, "i915_request_add", "i915_gem_request_add") &&
        !has_any(trace, "i915_request_in", "i915_gem_request_in"))
        return "i915 tells when a request reaches an engine only in a kernel built with "
               "CONFIG_DRM_I915_LOW_LEVEL_TRACEPOINTS, so no job's time is known.";
    if (trace->is_partial)
        return "No job was seen whole. The kernel's threads and interrupts run and end them, so trace without -F.";
    if (activity->gaps.count)
        return "No job was seen whole and clear of the gaps.";
    return "No job was seen whole. 'dwell trace --preset gpu' records all that is needed.";
}

void gpu_owner_write(struct json *json, struct gpu_owner owner)
{
    json_string(json, "process", owner.name);
    if (owner.is_thread || !owner.name)
        json_string(json, "pid", NULL);
    if (owner.name)
        json_integer(json, owner.is_thread ? "tid" : "pid", owner.id);
}

void spread_write(struct json *json, const char *key, const struct spread *spread)
{
    if (!spread->count) {
        json_string(json, key, NULL);
        return;
    }
    json_open_object(json, key);
    json_integer(json, "p50_ns", spread->p50);
    json_integer(json, "p90_ns", spread->p90);
    json_integer(json, "p99_ns", spread->p99);
    json_integer(json, "longest_ns", spread->most);
    json_close_object(json);
}

static void describe_subject(struct buffer *buffer, const struct pacing *pacing, const struct late_frame *late)
{
    static const char *const predicates[PART_COUNT] = {
        [PART_RUNNING] = "its jobs ran",
        [PART_UNSPLIT] = "jobs whose start is not known were in flight",
        [PART_QUEUED_BEHIND] = "its jobs waited",
        [PART_QUEUED_ALONE] = "its jobs waited, with no other seen on their ring,",
        [PART_THREAD_IN_FENCE] = "waited on a fence",
        [PART_THREAD_RUNNING] = "was on a CPU",
        [PART_THREAD_RUNNABLE] = "waited for a CPU",
        [PART_THREAD_BLOCKED] = "was blocked",
        [PART_THREAD_UNKNOWN] = "submitted nothing",
        [PART_DISPLAY] = "the flip was pending",
    };
    if (late->part >= PART_THREAD_IN_FENCE && late->part <= PART_THREAD_UNKNOWN)
        buffer_printf(buffer, "%s (%u) ", gpu_thread_name(pacing->profile, late->frame->tid), late->frame->tid);
    buffer_printf(buffer, "%s", predicates[late->part]);
}

static void describe_culprit(struct buffer *buffer, const struct pacing *pacing, const struct late_frame *late)
{
    uint32_t tid = late->culprit_tid;
    struct gpu_owner owner = gpu_owner_of(pacing->profile, tid);
    bool is_all = strcmp(DURATION(late->culprit_ns), DURATION(late->frame->parts_ns[late->part])) == 0;
    buffer_printf(buffer, ", %s ", is_all ? "all of it" : DURATION(late->culprit_ns));
    if (late->part == PART_THREAD_BLOCKED && !tid)
        buffer_printf(buffer, "until an interrupt or a timer woke it");
    else if (late->part == PART_THREAD_BLOCKED)
        buffer_printf(buffer, "until %s (%u) woke it", gpu_thread_name(pacing->profile, tid), tid);
    else if (late->part == PART_THREAD_RUNNABLE)
        buffer_printf(buffer, "behind %s (%u)", gpu_thread_name(pacing->profile, tid), tid);
    else if (!tid)
        buffer_printf(buffer, "behind jobs without a submitter, as the kernel's are");
    else
        buffer_printf(buffer, "%s %s (%u)", late->part == PART_THREAD_IN_FENCE ? "for a job of" : "behind", owner.name,
                      owner.id);
}

void late_frame_describe(struct buffer *buffer, const struct pacing *pacing, const struct late_frame *late)
{
    buffer_printf(buffer, "%s: ", pacing_cause_words(late->cause));
    if (late->part == PART_COUNT) {
        buffer_printf(buffer, "nothing that was seen took longer than usual");
        return;
    }
    uint64_t usual_ns = pacing->usual_parts_ns[late->part];
    describe_subject(buffer, pacing, late);
    buffer_printf(buffer, " for %s (usually %s)", DURATION(late->frame->parts_ns[late->part]),
                  usual_ns ? DURATION(usual_ns) : "0");
    if (late->has_culprit)
        describe_culprit(buffer, pacing, late);
    if (late->part == PART_THREAD_UNKNOWN)
        buffer_printf(buffer, "; what it did is unknown");
}
