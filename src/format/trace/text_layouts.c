/* An event whose text is "field=value" under the fields' own names, as is all of `trace-cmd report -R`, needs no row.
 */
#include "format/trace/text_layouts.h"

#include "format/trace/scan.h"

#define PRINT_SWITCH                                                                                                 \
    "\"prev_comm=%s prev_pid=%d prev_prio=%d prev_state=%s%s ==> next_comm=%s next_pid=%d next_prio=%d\", "          \
    "REC->prev_comm, REC->prev_pid, REC->prev_prio, (REC->prev_state & 255) ? __print_flags(REC->prev_state & 255, " \
    "\"|\", { 1, \"S\" }, { 2, \"D\" }, { 4, \"T\" }, { 8, \"t\" }, { 16, \"X\" }, { 32, \"Z\" }, { 64, \"P\" }, "   \
    "{ 128, \"I\" }) : \"R\", REC->prev_state & 256 ? \"+\" : \"\", REC->next_comm, REC->next_pid, REC->next_prio"
#define PRINT_WAKEUP "\"comm=%s pid=%d prio=%d target_cpu=%03d\", REC->comm, REC->pid, REC->prio, REC->target_cpu"
#define PRINT_SOFTIRQ                                                                                                \
    "\"vec=%u [action=%s]\", REC->vec, __print_symbolic(REC->vec, { 0, \"HI\" }, { 1, \"TIMER\" }, { 2, \"NET_TX\" " \
    "}, "                                                                                                            \
    "{ 3, \"NET_RX\" }, { 4, \"BLOCK\" }, { 5, \"IRQ_POLL\" }, { 6, \"TASKLET\" }, { 7, \"SCHED\" }, "               \
    "{ 8, \"HRTIMER\" }, { 9, \"RCU\" })"

#define SWITCH_FROM "prev_comm={prev_comm:c} prev_pid={prev_pid:d} prev_prio={prev_prio:d} prev_state={prev_state:t}"
#define SWITCH_TO "next_comm={next_comm:c} next_pid={next_pid:d} next_prio={next_prio:d}"
#define TASK "comm={comm:c} pid={pid:d} prio={prio:d}"
#define WAKEUPS "sched_waking sched_wakeup sched_wakeup_new"
#define AMDGPU_JOBS "amdgpu_cs_ioctl amdgpu_sched_run_job"
#define AMDGPU_JOB "sched_job={sched_job_id:U}, timeline={timeline:s}, context={context:u}, seqno={seqno:u}, "
#define DRM_COUNTS "ring={name:s}, job count:{job_count:u}, hw job count:{hw_job_count:d}"
#define DRM_FENCE "fence={fence_context:U}:{fence_seqno:U}"
#define I915_REQUESTS "i915_request_* i915_gem_request_*"
#define I915_ENGINE "dev={dev:u}, engine={class:h}:{instance:h}, "
#define I915_NEW I915_ENGINE "ctx={ctx:U}, seqno={seqno:u}"
#define I915_BETWEEN I915_ENGINE "hw_id={hw_id:u}, ctx={ctx:U}, seqno={seqno:u}"
#define I915_OLD "dev={dev:u}, ring={ring:u}, ctx={ctx:u}, seqno={seqno:u}"
#define SKB_DROP "protocol={protocol:h} location={location:f}"
#define SKB_QUEUE "dev={name:s} skbaddr={skbaddr:p} len={len:u}"
#define NAPI_POLL "napi poll on napi struct {napi:p} for device {dev_name:s}"
#define WORK "work struct={work:p} function={function:f} workqueue={workqueue:s} req_cpu={req_cpu:d} cpu={cpu:d}"

static const struct text_layout layouts[] = {
    {"print bprint bputs", "{ip:f}: {buf:m}"},
    {"print", "{ip:f}:{buf:m}"},

    {"sched_switch", SWITCH_FROM " ==> " SWITCH_TO, PRINT_SWITCH},
    {"sched_switch", SWITCH_FROM " " SWITCH_TO, PRINT_SWITCH},
    {"sched_switch",
     "{prev_comm:c}:{prev_pid:d} [{prev_prio:d}] {prev_state:t} ==> {next_comm:c}:{next_pid:d} [{next_prio:d}]",
     PRINT_SWITCH},
    {WAKEUPS, TASK " target_cpu={target_cpu:d}", PRINT_WAKEUP},
    {WAKEUPS, TASK " success={success:d} target_cpu={target_cpu:d}", PRINT_WAKEUP},
    {WAKEUPS, "{comm:c}:{pid:d} [{prio:d}] CPU:{target_cpu:d}", PRINT_WAKEUP},
    {WAKEUPS, "{comm:c}:{pid:d} [{prio:d}] success={success:d} CPU:{target_cpu:d}", PRINT_WAKEUP},
    {WAKEUPS, "{comm:c}:{pid:d} [{prio:d}]<CANT FIND FIELD success> CPU:{target_cpu:d}", PRINT_WAKEUP},
    {"sched_migrate_task", TASK " orig_cpu={orig_cpu:d} dest_cpu={dest_cpu:d}"},
    {"sched_process_fork", "comm={parent_comm:c} pid={parent_pid:d} child_comm={child_comm:c} child_pid={child_pid:d}"},
    {"sched_process_exec", "filename={filename:s} pid={pid:d} old_pid={old_pid:d}"},
    {"sched_process_exit", TASK " group_dead={group_dead:b}"},
    {"sched_process_exit sched_process_free sched_process_wait sched_wait_task", TASK},
    {"sched_stat_runtime", "comm={comm:c} pid={pid:d} runtime={runtime:U} [ns] vruntime={vruntime:U} [ns]"},
    {"sched_stat_runtime", "comm={comm:c} pid={pid:d} runtime={runtime:U} [ns]"},
    {"sched_stat_*", "comm={comm:c} pid={pid:d} delay={delay:U} [ns]"},
    {"task_newtask", "pid={pid:d} comm={comm:c} clone_flags={clone_flags:X} oom_score_adj={oom_score_adj:d}"},
    {"task_rename", "pid={pid:d} oldcomm={oldcomm:c} newcomm={newcomm:c} oom_score_adj={oom_score_adj:d}"},

    {AMDGPU_JOBS, AMDGPU_JOB "ring_name={ring_name:p}, num_ibs={num_ibs:u}"},
    {AMDGPU_JOBS, AMDGPU_JOB "ring_name={ring:s}, num_ibs={num_ibs:u}"},
    {AMDGPU_JOBS, "timeline={timeline:s}, fence={context:U}:{seqno:U}, ring_name={ring:s}, num_ibs={num_ibs:u}"},
    {"amdgpu_vm_flush", "ring={ring:s}, id={vmid:u}, hub={vm_hub:u}, pd_addr={pd_addr:X}"},
    {"amdgpu_vm_flush", "ring={ring:u}, id={id:u}, pd_addr={pd_addr:X}"},
    {"dma_fence_* fence_*", "driver={driver:s} timeline={timeline:s} context={context:U} seqno={seqno:U}"},
    {"drm_sched_job drm_run_job", "entity={entity:p}, id={id:U}, fence={fence:p}, " DRM_COUNTS},
    {"drm_sched_process_job", "fence={fence:p} signaled"},
    {"drm_sched_job_wait_dep", "job ring={name:s}, id={id:U}, depends fence={fence:p}, context={ctx:U}, seq={seqno:u}"},
    {"drm_sched_job_*", "dev={dev:s}, " DRM_FENCE ", " DRM_COUNTS ", client_id:{client_id:U}"},
    {"drm_sched_job_done", DRM_FENCE " signaled"},
    {"drm_sched_job_add_dep", DRM_FENCE " depends on fence={ctx:U}:{seqno:U}"},
    {"drm_sched_job_unschedulable", DRM_FENCE " depends on unsignalled fence={ctx:U}:{seqno:U}"},
    {"drm_vblank_event", "crtc={crtc:d}, seq={seq:u}, time={time:D}, high-prec={high_prec:b}"},
    {"drm_vblank_event_*", "file={file:p}, crtc={crtc:d}, seq={seq:u}"},

    {I915_REQUESTS, I915_NEW},
    {I915_REQUESTS, I915_NEW ", tail={tail:u}"},
    {I915_REQUESTS, I915_NEW ", flags={flags:x}"},
    {I915_REQUESTS, I915_NEW ", prio={prio:d}, port={port:u}"},
    {I915_REQUESTS, I915_NEW ", completed?={completed:u}"},
    {I915_REQUESTS, I915_NEW ", blocking={:_}, flags={flags:x}"},
    {I915_REQUESTS, I915_BETWEEN},
    {I915_REQUESTS, I915_BETWEEN ", flags={flags:x}"},
    {I915_REQUESTS, I915_BETWEEN ", global={global:u}"},
    {I915_REQUESTS, I915_BETWEEN ", prio={prio:d}, global={global_seqno:u}, port={port:u}"},
    {I915_REQUESTS, I915_BETWEEN ", global={global_seqno:u}, completed?={completed:u}"},
    {I915_REQUESTS, I915_BETWEEN ", global={global:u}, blocking={:_}, flags={flags:x}"},
    {I915_REQUESTS, I915_OLD ", global={global_seqno:u}, port={port:u}"},
    {I915_REQUESTS, I915_OLD ", prio={prio:d}, global={global_seqno:u}, port={port:u}"},
    {I915_REQUESTS, I915_OLD ", global={global_seqno:u}, completed?={completed:u}"},
    {"intel_engine_notify", I915_ENGINE "seqno={seqno:u}, waiters={waiters:u}"},
    {"i915_flip_*", "plane={plane:d}, obj={obj:p}"},
    {"intel_gpu_freq_change", "new_freq={freq:u}"},

    {"kfree_skb", "skbaddr={skbaddr:p} rx_sk={rx_sk:p} " SKB_DROP " reason: {reason:e}"},
    {"kfree_skb", "skbaddr={skbaddr:p} " SKB_DROP " reason: {reason:e}"},
    {"kfree_skb", "skbaddr={skbaddr:p} " SKB_DROP},
    {"consume_skb", "skbaddr={skbaddr:p} location={location:f}"},
    {"consume_skb", "skbaddr={skbaddr:p}"},
    {"skb_copy_datagram_iovec", "skbaddr={skbaddr:p} len={len:d}"},
    {"net_dev_queue netif_receive_skb netif_rx", SKB_QUEUE},
    {"net_dev_xmit", SKB_QUEUE " rc={rc:d}"},
    {"net_dev_start_xmit", "dev={name:s} queue_mapping={queue_mapping:h} skbaddr={skbaddr:p} vlan_tagged={:_} "
                           "protocol={protocol:x} ip_summed={:_} len={len:u} data_len={:_}"},
    {"napi_gro_* netif_rx_* netif_receive_skb_*",
     "dev={name:s} napi_id={napi_id:x} queue_mapping={queue_mapping:h} skbaddr={skbaddr:p} vlan_tagged={:_} "
     "protocol={protocol:x} ip_summed={:_} len={len:u} data_len={:_}"},
    {"napi_poll", NAPI_POLL " work {work:d} budget {budget:d}"},
    {"napi_poll", NAPI_POLL},

    {"irq_handler_entry", "irq={irq:d} name={name:s}"},
    {"softirq_*", "vec={vec:u} [action={:_}]", PRINT_SOFTIRQ},
    {"workqueue_queue_work", WORK},
    {"workqueue_*", "work struct {work:p}: function {function:f}"},
    {"workqueue_*", "work struct {work:p} function={function:f}"},
    {"workqueue_*", "work struct {work:p}"},
};

static const struct {
    const char *names, *system;
} systems[] = {
    {"print bprint bputs", "ftrace"},
    {"sched_*", "sched"},
    {"task_newtask task_rename", "task"},
    {"amdgpu_*", "amdgpu"},
    {"dma_fence_*", "dma_fence"},
    {"fence_*", "fence"},
    {"drm_sched_* drm_run_job", "gpu_scheduler"},
    {"drm_vblank_*", "drm"},
    {"i915_* intel_engine_notify intel_gpu_freq_change", "i915"},
    {"kfree_skb consume_skb skb_copy_datagram_iovec", "skb"},
    {"net_dev_* netif_* napi_gro_*", "net"},
    {"napi_poll", "napi"},
    {"irq_handler_* softirq_* tasklet_*", "irq"},
    {"workqueue_*", "workqueue"},
    {"cpu_idle cpu_frequency cpu_frequency_limits", "power"},
    {"sys_enter sys_exit", "raw_syscalls"},
    {"sys_enter_* sys_exit_*", "syscalls"},
};

static bool is_among(struct text name, const char *names)
{
    for (struct text rest = text_of(names); rest.length;) {
        struct text listed = scan_until(&rest, ' '), compared = name;
        if (text_ends_with(listed, "*")) {
            listed.length--;
            compared.length = MIN(name.length, listed.length);
        }
        if (text_equal(compared, listed))
            return true;
    }
    return false;
}

const struct text_layout *text_layout_next(struct text name, const struct text_layout *previous)
{
    for (const struct text_layout *layout = previous ? previous + 1 : layouts; layout < layouts + ARRAY_SIZE(layouts);
         layout++) {
        if (is_among(name, layout->names))
            return layout;
    }
    return NULL;
}

const char *text_system_of(struct text name)
{
    for (size_t i = 0; i < ARRAY_SIZE(systems); i++) {
        if (is_among(name, systems[i].names))
            return systems[i].system;
    }
    return "";
}
