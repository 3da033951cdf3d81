"""Reading trace.dat, against trace-cmd."""

import struct
from collections.abc import Iterator
from statistics import median

from bench.bench import Bench
from bench.table import Row
from support.gpu_trace import GpuTrace
from support.trace_file import TRACE_CMD, TraceFile

EVENTS = 3_000_000
CPUS, THREADS_PER_CPU = 4, 16
CODE = 0xFFFFFFFF81000000
TURNS, TURN_NS = 5000, 20_000  # of each CPU in a round, with three events in each


class RepeatedTrace(TraceFile):
    """Its pages come again and again, each time a round later, since Python would take minutes to make them all."""

    rounds = 1

    def pages(self, instance: str, cpu: int) -> bytes:
        once = super().pages(instance, cpu)
        pages = bytearray(once * self.rounds)
        for at in range(len(once), len(pages), self.page_bytes):
            (time,) = struct.unpack_from("<Q", pages, at)
            struct.pack_into("<Q", pages, at, time + at // len(once) * TURNS * TURN_NS)
        return bytes(pages)


def generate(events: int) -> RepeatedTrace:
    trace = RepeatedTrace(cpus=CPUS)
    trace.rounds = max(events // (3 * TURNS * CPUS), 1)
    trace.statistics = None
    for cpu in range(CPUS):
        tids = [1000 + cpu * THREADS_PER_CPU + i for i in range(THREADS_PER_CPU)]
        for tid in tids:
            trace.task(tid, f"worker-{tid}")
        turns = [tids[turn % THREADS_PER_CPU] for turn in range(TURNS)]
        for turn, following in enumerate(turns):
            time_ns, running = turn * TURN_NS + cpu * 1000, turns[turn - 1]
            trace.wake(time_ns, cpu, running, following, cpu)
            trace.wake(time_ns + 2000, cpu, running, following, cpu, event="sched_wakeup")
            trace.switch(time_ns + 5000 + turn % 97 * 100, cpu, running, following)
    return trace


class RepeatedGpuTrace(RepeatedTrace, GpuTrace):
    pass


def generate_jobs(events: int) -> RepeatedTrace:
    """Frames of 10 ms, each of 20 jobs with three events."""
    trace = RepeatedGpuTrace("scheduler 6.17")
    frames, jobs = 10, 20
    trace.rounds = max(events // (3 * frames * jobs), 1)
    trace.statistics = None
    for frame in range(frames):
        for job in range(jobs):
            trace.job(1000, frame * TURNS * TURN_NS // frames + (job + 1) * TURN_NS, 200_000 + frame * 1000)
    return trace


def generate_kernel(events: int) -> RepeatedTrace:
    """Packets that are received and dropped, and work items."""
    trace = RepeatedTrace(cpus=CPUS)
    trace.statistics = None
    packet, work = {"skbaddr": 0x1000}, {"work": 0x2000, "function": CODE}
    steps: list[tuple[str, str, dict[str, int | str]]] = [
        ("net:netif_receive_skb", "void *skbaddr; u32 len; string name", {**packet, "name": "eth0"}),
        ("skb:kfree_skb", "void *skbaddr; void *location; u16 protocol", {**packet, "location": CODE, "protocol": 8}),
        ("workqueue:workqueue_queue_work", "void *work; void *function; string workqueue", {**work, "workqueue": "a"}),
        ("workqueue:workqueue_execute_start", "void *work; void *function", {**work}),
        ("workqueue:workqueue_execute_end", "void *work; void *function", {**work}),
    ]
    trace.rounds = max(events // (len(steps) * TURNS * CPUS), 1)
    trace.symbol(CODE, "function")
    for step, (name, layout, fields) in enumerate(steps):
        trace.declare(name, layout)
        for turn in range(TURNS):
            for cpu in range(CPUS):
                time_ns = turn * TURN_NS + cpu * TURN_NS // CPUS + step * (500 + turn % 97)
                trace.add(name.partition(":")[2], time_ns, cpu, 1000 + cpu, fields=fields)
    return trace


def compare(bench: Bench, what: str, file: str, *tables: str) -> Iterator[Row]:
    """Gives the row of the slowest table."""
    commands = [bench.dwell.command("report", file, "--table", table) for table in tables]
    commands.append([*TRACE_CMD, "report", file])
    rounds = [[bench.run(*command).wall_seconds * 1000 for command in commands] for _ in bench.repeats(3)]
    *ours, theirs = (median(times) for times in zip(*rounds, strict=True))
    events = bench.dwell.json("info", file)["trace"]["events"]
    time_ms, table = max(zip(ours, tables, strict=True))
    yield Row(f"{what}: {events:,} events to --table {table}", "ms", time_ms, theirs, ratio_at_most=0.2)


def tracedat(bench: Bench) -> Iterator[Row]:
    """trace.dat to a table, against trace-cmd report, which is in perf's column."""
    generate(int(EVENTS * bench.scale)).save(bench.folder / "6.dat")
    yield from compare(bench, "version 6", "6.dat", "events", "wakeups", "migrations")
    bench.run(*TRACE_CMD, "convert", "-i", "6.dat", "-o", "7.dat", "--file-version", 7, "--compression", "zstd")
    yield from compare(bench, "version 7", "7.dat", "events", "wakeups", "migrations")
    generate_jobs(int(EVENTS * bench.scale) // 3).save(bench.folder / "gpu.dat")
    yield from compare(bench, "GPU jobs", "gpu.dat", "gpu", "frames")
    generate_kernel(int(EVENTS * bench.scale) // 3).save(bench.folder / "kernel.dat")
    yield from compare(bench, "packets and work", "kernel.dat", "drops", "netdev", "workqueues")
