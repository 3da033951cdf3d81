"""Traces of GPU jobs in the events of each family of drivers, whose true times are known."""

from dataclasses import dataclass

from support.trace_file import HARD_IRQ, TraceFile

MS, US = 10**6, 10**3
SCHEDULER_TID = 5

_FENCE = "string driver; string timeline; u32 context; u32 seqno"
_AMDGPU = "u64 sched_job_id; string timeline; u32 context; u32 seqno; string ring; u32 num_ibs"
_NEW_AMDGPU = "string timeline; u64 context; u64 seqno; string ring; u32 num_ibs"
_OLD_DRM = "void *entity; void *fence; string name; u64 id; u32 job_count; int hw_job_count"
_NEW_DRM = "string name; u32 job_count; int hw_job_count; string dev; u64 fence_context; u64 fence_seqno; u64 client_id"
_I915 = "u32 dev; u64 ctx; u16 class; u16 instance; u32 seqno"
_OLD_I915 = "u32 dev; u32 ring; u32 ctx; u32 seqno"
LAYOUTS = {
    **{f"dma_fence:dma_fence_{name}": _FENCE for name in ("signaled", "wait_start", "wait_end")},
    "fence:fence_signaled": _FENCE,
    "amdgpu:amdgpu_cs_ioctl": _AMDGPU,
    "amdgpu:amdgpu_sched_run_job": _AMDGPU,
    "gpu_scheduler:drm_sched_job": _OLD_DRM,
    "gpu_scheduler:drm_run_job": _OLD_DRM,
    "gpu_scheduler:drm_sched_process_job": "void *fence",
    "gpu_scheduler:drm_sched_job_queue": _NEW_DRM,
    "gpu_scheduler:drm_sched_job_run": _NEW_DRM,
    "gpu_scheduler:drm_sched_job_done": "u64 fence_context; u64 fence_seqno",
    **{f"i915:i915_request_{name}": _I915 for name in ("add", "in", "wait_begin", "wait_end")},
    "i915:i915_request_out": _I915 + "; u32 completed",
    "i915:i915_gem_request_add": _OLD_I915,
    "i915:i915_gem_request_in": _OLD_I915 + "; u32 global_seqno",
    "i915:intel_engine_notify": "u32 dev; u32 ring; u32 seqno; bool waiters",
    "i915:i915_flip_request": "int plane; void *obj",
    "i915:i915_flip_complete": "int plane; void *obj",
    "i915:intel_gpu_freq_change": "u32 freq",
    "drm:drm_vblank_event": "int crtc; u32 seq; s64 time; bool high_prec",
}

# The events of a job's submission, its hand-over and its end.
FAMILIES = {
    "amdgpu": ("amdgpu_cs_ioctl", "amdgpu_sched_run_job", "dma_fence_signaled"),
    "amdgpu 4.9": ("amdgpu_cs_ioctl", "amdgpu_sched_run_job", "fence_signaled"),
    "scheduler": ("drm_sched_job", "drm_run_job", "drm_sched_process_job dma_fence_signaled"),
    "scheduler 6.17": ("drm_sched_job_queue", "drm_sched_job_run", "drm_sched_job_done"),
    "both": (
        "amdgpu_cs_ioctl drm_sched_job",
        "drm_run_job amdgpu_sched_run_job",
        "drm_sched_process_job dma_fence_signaled",
    ),
    "both 6.17": (
        "amdgpu_cs_ioctl drm_sched_job_queue",
        "drm_sched_job_run amdgpu_sched_run_job",
        "drm_sched_job_done dma_fence_signaled",
    ),
    "i915": ("i915_request_add", "i915_request_in", "i915_request_out"),
    "i915 4.12": ("i915_gem_request_add", "i915_gem_request_in", "intel_engine_notify"),
}


@dataclass
class Job:
    tid: int  # 0 for one of the kernel's, which has no submission
    ring: int
    number: int
    submitted: int
    handed: int
    started: int
    ended: int
    pointer: int

    @property
    def context(self):
        return 2 * (4 * self.tid + self.ring) + 1


class GpuTrace(TraceFile):
    """Each ring runs its jobs in the order in which they are added. `keeps(time, cpu)` can leave events out."""

    def __init__(self, family="both 6.17", keeps=lambda time, cpu: True, **options):
        super().__init__(cpus=3, **options)
        self.family, self.keeps, self.jobs, self.last = family, keeps, [], {}
        self.stages = [names.split() for names in FAMILIES[family]]
        self.pointer_holders = []
        for name, fields in LAYOUTS.items():
            self.declare(name, _NEW_AMDGPU if fields == _AMDGPU and "6.17" in family else fields)
        self.mark(0)

    def mark(self, time):
        for cpu in range(self.cpus):
            self.add("print", time, cpu, buf="mark")

    def _take_pointer(self, job):
        """As an allocator does, it gives out again what has been freed."""
        free = [row for row, holder in enumerate(self.pointer_holders) if holder.ended < job.submitted]
        row = free[0] if free else len(self.pointer_holders)
        self.pointer_holders[row : row + 1] = [job]
        job.pointer = 0xFFFF888000001000 + 256 * row

    def event(self, name, time, job, /, cpu=0, tid=0, **changes):
        """Adds an event of a job, with those of the job's values that its layout has."""
        ring, seqno = f"ring{job.ring}", job.number + (1 << 32)
        values = {
            "sched_job_id": job.number,
            "id": job.number,
            "timeline": ring,
            "name": ring,
            "fence": job.pointer,
            "context": job.context,
            "fence_context": job.context,
            "ctx": job.context,
            "seqno": seqno,
            "fence_seqno": seqno,
            "instance": job.ring,
            "global_seqno": job.number + 7000,
            "completed": 1,
            "driver": "amd_sched" if name == "fence_signaled" else "drm_sched",
        }
        if name.startswith(("i915", "intel")):
            values["ring"] = job.ring
        else:
            values["dev"] = "0000:03:00.0"
        if name == "intel_engine_notify":
            values["seqno"] = values["global_seqno"]
        names = {field.name for field in self.types[name][2]}
        if self.keeps(time, cpu):
            self.add(name, time, cpu, tid, fields={k: v for k, v in {**values, **changes}.items() if k in names})

    def job(self, tid, submitted, length, ring=0, delay=20 * US, stages=(0, 1, 2)):
        last = self.last.get(ring)
        handed = max(submitted + delay, last.handed + US if last else 0)
        started = max(handed, last.ended if last else 0)
        job = self.last[ring] = Job(tid, ring, len(self.jobs) + 1, submitted, handed, started, started + length, 0)
        self.jobs.append(job)
        self._take_pointer(job)
        places = [(submitted, 0, tid), (handed, 1, SCHEDULER_TID), (job.ended, 2, 0)]
        for stage in stages if tid else stages[1:]:
            for name in self.stages[stage]:
                self.event(name, places[stage][0], job, *places[stage][1:])
        signals = [name for name in self.stages[2] if name.endswith("signaled")]
        for name in signals if 1 in stages else []:  # of the "scheduled" fence
            self.event(name, handed + 1, job, 1, SCHEDULER_TID, context=job.context - 1)
        return job

    def vblank(self, time, number, crtc=0, precise=None):
        self.add(
            "drm_vblank_event",
            time,
            2,
            0,
            HARD_IRQ,
            crtc=crtc,
            seq=number,
            high_prec=precise is not None,
            time=self.origin_ns + (precise or 0),
        )

    def flip(self, tid, requested, completed):
        self.add("i915_flip_request", requested, 0, tid, obj=requested)
        if completed:
            self.add("i915_flip_complete", completed, 2, 0, HARD_IRQ, obj=requested)
