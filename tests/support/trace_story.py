"""A small trace with some of everything, and lines as kernels print them, for the readers of traces."""

import struct

from support.trace_file import BLOCKED, HARD_IRQ, TraceFile

GAME, WORKER = 4120, 97
FUNCTION = 0xC1000100


def story(**options) -> TraceFile:
    """Its times are whole microseconds, which any text can hold."""
    trace = TraceFile(cpus=3, **options)
    trace.task(GAME, "my game [x]-1", pid=4100)
    trace.task(WORKER, "kworker/u8:2")
    trace.symbol(FUNCTION, "tcp_drop")
    trace.symbol(FUNCTION + 0x400, "unused")
    trace.symbol(FUNCTION + 0x800, "_etext")
    trace.declare("drm:drm_vblank_event", "int crtc; unsigned int seq")
    trace.declare("irq:irq_handler_entry", "int irq; string name")
    trace.declare("skb:never_seen", "int value")
    trace.wake(0, cpu=0, tid=0, woken=GAME, target_cpu=1, event="sched_wakeup", flags=HARD_IRQ)
    trace.switch(2000, 1, 0, GAME)
    trace.add("print", 3000, 1, GAME, ip=FUNCTION + 4, buf="[Compositor] " + "long " * 40 + "line\n")
    trace.add("irq_handler_entry", 4000, 0, 0, HARD_IRQ, irq=-1, name="PS/2 mouse")
    trace.lose(5000, cpu=1, count=25)
    trace.switch(5 * 10**9, 1, GAME, WORKER, BLOCKED)
    trace.lose(6 * 10**9, cpu=1)
    trace.switch(7 * 10**9, 1, WORKER, 0)
    for seq in range(40):
        trace.add("drm_vblank_event", 10**6 + seq * 2 * 10**8, cpu=0, flags=HARD_IRQ, crtc=1, seq=seq)

    trace.declare(
        "ftrace:bprint", "unsigned long ip; const char *fmt; u32 buf[]", '"%ps: %s", (void *)REC->ip, REC->fmt'
    )
    trace.printk_formats[FUNCTION + 0x1000] = "cpu=%03d %s\\n  %llx%% %4u|\\n"
    arguments = struct.pack("<i4sQI", -2, b"ab", 1 << 40, 7)
    trace.add("bprint", 6000, 0, ip=FUNCTION, fmt=FUNCTION + 0x1000, buf=arguments)
    return trace


# What follows the time, and some of the fields that it gives.
PRINTED = [
    (
        "sched_switch: prev_comm=a next_pid=1 prev_pid=7 prev_prio=120 prev_state=D|K "
        "==> next_comm=b next_pid=8 next_prio=-1",
        {"prev_comm": "a next_pid=1", "prev_state": "D", "next_pid": 8, "next_prio": -1},
    ),
    (
        "sched_switch: cs:0:7 [120] W ==> x:1 [2] y:8 [98]",
        {"prev_comm": "cs:0", "prev_state": "I", "next_comm": "x:1 [2] y"},
    ),
    ("sched_wakeup: a b:8 [120] success=1 CPU:003", {"comm": "a b", "pid": 8, "target_cpu": 3}),
    ("sched_waking: comm=a pid=8 prio=120 target_cpu=010", {"target_cpu": 10}),
    ("sched_process_fork: comm=sh pid=7 child_comm=sh child_pid=9", {"parent_pid": 7, "child_pid": 9}),
    ("task_newtask: pid=9 comm=sh clone_flags=3d0f00 oom_score_adj=0", {"clone_flags": 0x3D0F00}),
    (
        "amdgpu_cs_ioctl: sched_job=5, timeline=gfx_0.0.0, context=3, seqno=4, ring_name=gfx_0.0.0, num_ibs=2",
        {"sched_job_id": 5, "timeline": "gfx_0.0.0", "context": 3, "seqno": 4, "ring": "gfx_0.0.0"},
    ),
    ("amdgpu_sched_run_job: timeline=sdma0, fence=3:4, ring_name=sdma0, num_ibs=1", {"context": 3, "seqno": 4}),
    ("dma_fence_signaled: driver=drm_sched timeline=0 context=3 seqno=4", {"timeline": "0", "seqno": 4}),
    (
        "drm_run_job: entity=00000000000000e0, id=5, fence=0000000000001234, ring=gfx, job count:0, hw job count:2",
        {"fence": "0x1234", "name": "gfx", "hw_job_count": 2},
    ),
    (
        "drm_sched_job_queue: dev=0000:03:00.0, fence=3:4, ring=gfx, job count:0, hw job count:1, client_id:2",
        {"dev": "0000:03:00.0", "fence_context": 3, "fence_seqno": 4, "client_id": 2},
    ),
    ("drm_sched_job_done: fence=3:4 signaled", {"fence_context": 3, "fence_seqno": 4}),
    ("drm_vblank_event: crtc=0, seq=6, time=5000, high-prec=true", {"seq": 6, "time": 5000, "high_prec": 1}),
    ("i915_request_out: dev=0, engine=1:2, ctx=3, seqno=4, completed?=1", {"class": 1, "instance": 2, "completed": 1}),
    ("i915_gem_request_in: dev=0, ring=1, ctx=3, seqno=4, global=9, port=0", {"ring": 1, "global_seqno": 9}),
    ("intel_gpu_freq_change: new_freq=950", {"freq": 950}),
    (
        "kfree_skb: skbaddr=00000000000000aa protocol=2048 location=udp_rcv+0x1a/0x90 [udp] reason: NO_SOCKET",
        {"skbaddr": "0xaa", "protocol": 2048, "location": "udp_rcv", "reason": "NO_SOCKET"},
    ),
    ("net_dev_xmit: dev=eth0 skbaddr=0xab len=60 rc=0", {"name": "eth0", "skbaddr": "0xab", "len": 60}),
    ("netif_rx: dev=lo skbaddr=00000000000000ab len=60 of_a_later_kernel=1", {"name": "lo", "len": 60}),
    ("napi_poll: napi poll on napi struct 00000000000000ac for device eth0 work 3 budget 64", {"work": 3}),
    ("softirq_entry: vec=3 [action=NET_RX]", {"vec": "NET_RX"}),
    ("workqueue_execute_start: work struct 00000000000000ad: function flush", {"work": "0xad", "function": "flush"}),
    ("tracing_mark_write: B|7|draw", {"buf": "B|7|draw"}),
    (
        "other: count=3, delta=-4, mask=0x10, mode=0644, who=two words",
        {"count": 3, "delta": -4, "mask": 16, "mode": "0644", "who": "two words"},
    ),
    ("sys_exit: NR 0 = 1", {"text": "NR 0 = 1"}),
    ("vfs_read <-ksys_read", {"text": "vfs_read <-ksys_read"}),
]
