#include "record/trace_presets.h"

#define SCHEDULING                                                                              \
    "sched:sched_switch", "sched:sched_waking", "sched:sched_wakeup", "sched:sched_wakeup_new", \
        "sched:sched_migrate_task", "sched:sched_process_fork", "sched:sched_process_exec",     \
        "sched:sched_process_exit", "task:task_newtask", "task:task_rename"

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

static const struct trace_preset presets[] = {
    {
        .name = "gpu",
        .subjects =
            LIST("gpu_scheduler:*", "drm:drm_vblank_event*", "amdgpu:amdgpu_cs_ioctl", "amdgpu:amdgpu_sched_run_job",
                 "amdgpu:amdgpu_vm_flush", "i915:i915_request_*", "i915:i915_gem_request_*", "i915:i915_flip_*",
                 "i915:intel_engine_notify", "i915:intel_gpu_freq_change"),
        .subject_words = "of a GPU's driver, so there will be no jobs and no frames",
        .context = LIST("*fence:*fence_signaled", "*fence:*fence_wait_*", "power:gpu_frequency", SCHEDULING),
    },
    {
        .name = "sched",
        .subjects = LIST(SCHEDULING),
        .subject_words = "of the scheduler",
    },
    {
        .name = "net",
        .subjects = LIST("net:netif_rx", "net:netif_receive_skb", "net:napi_gro_receive_entry", "net:net_dev_queue",
                         "net:net_dev_start_xmit", "net:net_dev_xmit", "napi:napi_poll", "skb:kfree_skb",
                         "skb:consume_skb", "skb:skb_copy_datagram_iovec"),
        .subject_words = "of the network",
        .context = LIST("irq:irq_handler_*", "irq:softirq_*"),
    },
    {
        .name = "workqueue",
        .subjects = LIST("workqueue:*"),
        .subject_words = "of workqueues",
    },
};

const struct trace_preset *trace_preset_find(struct text name)
{
    for (size_t i = 0; i < ARRAY_SIZE(presets); i++) {
        if (text_equal(name, text_of(presets[i].name)))
            return &presets[i];
    }
    return NULL;
}
