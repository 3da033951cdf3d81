"""A trace of a game at 60 Hz. Frame 20 runs long on the GPU, and in frame 40 a backup keeps the game off its CPU.

As a program, it writes the trace to standard output; the argument, if any, names the game's second thread.
"""

import sys

from support.trace_file import BLOCKED, HARD_IRQ, PREEMPTED, TraceFile

US, MS, REFRESH = 1000, 1_000_000, 16_666_000
GAME, RENDER, AUDIO, COMPOSITOR, BACKUP = 100, 101, 102, 200, 300
FRAMES, LONG_FRAME, STARVED_FRAME, LOST_EVENTS = 60, 20, 40, 25
_JOB = "string name; string dev; u64 fence_context; u64 fence_seqno"


def _run(trace, cpu, tid, start, length, waker=0, waker_cpu=None, delay=20 * US, **state):
    trace.wake(start - delay, cpu if waker_cpu is None else waker_cpu, waker, tid, cpu, flags=0 if waker else HARD_IRQ)
    trace.switch(start, cpu, 0, tid)
    trace.switch(start + length, cpu, tid, 0, **state)


def _job(trace, cpu, tid, number, submitted, ended):
    fence = {"fence_context": tid, "fence_seqno": number + 1}
    trace.add("drm_sched_job_queue", submitted, cpu, tid, name="gfx", dev="card0", **fence)
    trace.add("drm_sched_job_run", submitted + 300 * US, 3, 0, HARD_IRQ, name="gfx", dev="card0", **fence)
    trace.add("drm_sched_job_done", ended, 3, 0, HARD_IRQ, **fence)


def _starve(trace, start):
    trace.wake(start - 20 * US, 0, GAME, RENDER, 1)
    trace.switch(start, 1, 0, RENDER)
    trace.wake(start + 400 * US, 1, RENDER, BACKUP, 1, flags=HARD_IRQ)
    trace.switch(start + 500 * US, 1, RENDER, BACKUP, PREEMPTED)
    trace.switch(start + 15_500 * US, 1, BACKUP, RENDER, BLOCKED)
    trace.switch(start + 17 * MS, 1, RENDER, 0)


def _frame(trace, number, start):
    """Returns how many refreshes it takes."""
    _run(trace, 0, GAME, start + 100 * US, 3 * MS)
    if number == STARVED_FRAME:
        _starve(trace, start + 2 * MS)
    else:
        _run(trace, 1, RENDER, start + 2 * MS, 2 * MS, GAME, 0)
    submitted = start + (18_500 if number == STARVED_FRAME else 3500) * US
    ended = submitted + 300 * US + (20 if number == LONG_FRAME else 6) * MS
    _job(trace, 1, RENDER, number, submitted, ended)
    _run(trace, 2, COMPOSITOR, submitted + MS, 600 * US)
    _job(trace, 2, COMPOSITOR, number, submitted + 1400 * US, ended + MS)
    return (ended - start) // REFRESH + 1


def game_trace(name="render"):
    trace = TraceFile(cpus=4)
    for tid, task, pid in (
        (GAME, "game", GAME),
        (RENDER, name, GAME),
        (AUDIO, "audio", GAME),
        (COMPOSITOR, "compositor", COMPOSITOR),
        (BACKUP, "backup", BACKUP),
    ):
        trace.task(tid, task, pid)
    for event in ("queue", "run"):
        trace.declare(f"gpu_scheduler:drm_sched_job_{event}", _JOB)
    trace.declare("gpu_scheduler:drm_sched_job_done", "u64 fence_context; u64 fence_seqno")
    trace.declare("drm:drm_vblank_event", "int crtc; unsigned int seq")
    trace.declare("i915:intel_gpu_freq_change", "u32 freq")
    trace.declare("demo:note", "string text; int level; u64 big; void *place", '"%ps", REC->place')
    trace.symbol(0xFFFFFFFF81000000, "start_here")

    refreshes = 0
    for number in range(FRAMES):
        refreshes += _frame(trace, number, refreshes * REFRESH)
    for refresh in range(refreshes + 1):
        trace.add("drm_vblank_event", refresh * REFRESH, 0, 0, HARD_IRQ, seq=refresh)
    for start in range(2 * MS, refreshes * REFRESH, 5 * MS):
        _run(trace, 3, AUDIO, start, 400 * US)
    for time, mhz in ((MS, 600), (345 * MS, 1400), (500 * MS, 900)):
        trace.add("intel_gpu_freq_change", time, 0, 0, HARD_IRQ, freq=mhz)
    trace.add("note", 2500 * US, 1, RENDER, text=name, level=-3, big=2**63 + 1, place=0xFFFFFFFF81000010)

    end = refreshes * REFRESH
    trace.add("note", end + MS, 2)
    trace.lose(end + 2 * MS, 2, LOST_EVENTS)
    trace.add("note", end + 40 * MS, 2)
    return trace


if __name__ == "__main__":
    sys.stdout.buffer.write(game_trace(*sys.argv[1:]).encode())
