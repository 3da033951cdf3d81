"""What recording costs in time: to the kernel, to the target, and to dwell itself."""

import contextlib
import os
import signal
import time
from collections.abc import Iterator
from statistics import median

from bench import kernel
from bench.bench import DWARF, WORKLOADS, Bench
from bench.table import Row
from support import ROOT, SECOND
from support.compiler import compile_workload
from support.processes import WITH_OWN_PROC, cpu_time_ns, only_child, running, wait_for

CHAIN_FRAMES = 35


def walk_time_us(bench: Bench, pid: int, frequency: int) -> float:
    seconds = bench.seconds(5)
    with kernel.run_time_statistics(), bench.start(*bench.attach(pid, seconds + 2, frequency)) as recorder:
        wait_for((bench.folder / "profile.dwell").exists, "the recording to begin")
        time.sleep(1)
        program = kernel.program_id(recorder.pid, "dwell_sample")

        def read() -> tuple[int, int]:
            return kernel.bpf_objects(recorder.pid, "prog")[program]["run_time_ns"], cpu_time_ns(pid)

        before = read()
        time.sleep(seconds)
        run_time_ns, target_ns = (end - start for start, end in zip(before, read(), strict=True))

    stacks, info = bench.dwell.folded("--user"), bench.dwell.json("info")
    (bench.folder / "profile.dwell").unlink()
    assert stacks.select(lambda stack: len(stack) == 1 + CHAIN_FRAMES).total > 0.99 * stacks.total, stacks
    assert info["kernel_walked_samples"] > 0.9 * info["samples"], "the kernel did not do the walking"
    return run_time_ns / 1000 / (target_ns * info["samples"] / stacks.total)


def walk(bench: Bench) -> Iterator[Row]:
    """The BPF program's time for a warm sample of 35 frames."""
    with running(bench.chain(), 10**12) as target:
        for frequency in (999, 9999):
            time_us = walk_time_us(bench, target.pid, frequency)
            yield Row(f"BPF time for a sample of 35 frames, {frequency:,} Hz", "us", time_us, at_most=1)


def slowdown(bench: Bench) -> Iterator[Row]:
    """The target's speed at 9,999 Hz, against perf record -g."""
    command = (bench.chain(), 3000)
    profilers = {
        "none": [],
        "dwell": bench.record("--", frequency=9999),
        "perf": bench.perf_record("-g", "--", frequency=9999),
    }
    seconds = {name: [] for name in profilers}
    for _ in bench.repeats(11):
        for name, profiler in profilers.items():
            bench.run(*profiler, *command, output="seconds.txt")
            seconds[name].append(float((bench.folder / "seconds.txt").read_text()))
    alone, ours, theirs = map(median, seconds.values())
    yield Row(
        "target's run time at 9,999 Hz; unprofiled is 100",
        "%",
        100 * ours / alone,
        100 * theirs / alone,
        ratio_at_most=1.02,
    )


@contextlib.contextmanager
def parallel_build(bench: Bench) -> Iterator[int]:
    """Builds dwell over and over in a new PID namespace. Yields the pid of the namespace's first process."""
    folder = bench.folder / "build"
    if not folder.exists():
        bench.run("meson", "setup", folder, ROOT)
    loop = "while ninja -t clean && ninja; do :; done >/dev/null"
    with running(*WITH_OWN_PROC, "sh", "-c", loop, cwd=folder) as unshare:
        time.sleep(0.5)
        yield only_child(unshare.pid)
        assert unshare.poll() is None, "the build failed"


def machine(bench: Bench) -> Iterator[Row]:
    """The share of the machine that -a takes during a parallel build."""
    seconds = bench.seconds(30)
    with parallel_build(bench) as init, kernel.run_time_statistics():
        enter = ("nsenter", "--target", init, "--pid", "--mount", f"--wd={bench.folder}")
        with bench.start(*enter, *bench.record("-a")) as ours:
            wait_for((bench.folder / "profile.dwell").exists, "the recording to begin")
            recorder = only_child(ours.pid)
            time.sleep(seconds)
            bpf_seconds = kernel.bpf_run_time_ns(recorder) / SECOND
            os.kill(recorder, signal.SIGINT)
    # perf's -a would not keep to the namespace, so it follows the build instead.
    with parallel_build(bench) as init:
        builders = ",".join(map(str, (init, only_child(init))))
        theirs = bench.run(*bench.perf_attach(builders, seconds, *DWARF))

    def percent(cpu_seconds: float) -> float:
        return 100 * cpu_seconds / (seconds * os.cpu_count())

    total = percent(ours.cpu_seconds + bpf_seconds)
    yield Row("share of the machine, -a during a build", "%", total, percent(theirs.cpu_seconds), at_most=1)
    yield Row("  of which BPF programs", "%", percent(bpf_seconds))


def cpu(bench: Bench) -> Iterator[Row]:
    """The profiler's own CPU time, from start to stacks as text, on 10 s of redis."""
    with bench.redis() as pid:
        ours = [bench.run(*bench.attach(pid, bench.seconds(10)))]
        theirs = [bench.run(*bench.perf_attach(pid, bench.seconds(10), *DWARF))]
    ours.append(bench.run(*bench.dwell.command("export", "-f", "folded")))
    theirs.append(bench.run(*bench.perf("script", "--no-inline")))
    totals_ms = (1000 * sum(run.cpu_seconds for run in runs) for runs in (ours, theirs))
    yield Row("own CPU time, redis, from start to text", "ms", *totals_ms, ratio_at_most=0.2)


def startup(bench: Bench) -> Iterator[Row]:
    """The time to record `true`."""
    commands = [bench.dwell.command("record", "--", "true")]
    commands += [bench.perf("record", *options, "true") for options in ([], ["--no-bpf-event"])]
    rounds = [[1000 * bench.run(*command).wall_seconds for command in commands] for _ in bench.repeats(21)]
    ours, theirs, their_best = map(median, zip(*rounds, strict=True))
    yield Row("wall time to record true", "ms", ours, theirs, ratio_at_most=0.5)
    yield Row("  against perf with --no-bpf-event", "ms", ours, their_best, ratio_at_most=0.5)


def syscalls(bench: Bench) -> Iterator[Row]:
    """What -e syscalls adds to each call, against perf trace -s."""
    command = (compile_workload(WORKLOADS / "calls.c", bench.folder / "calls"), 300_000)

    def time_ns(*tracer: object) -> list[float]:
        bench.run(*tracer, *command, output="times.txt")
        return [float(word) for word in (bench.folder / "times.txt").read_text().split()]

    tracers = ((), bench.dwell.command("record", "-e", "syscalls", "--"), bench.perf("trace", "-s", "--"))
    rounds = [[time_ns(*tracer) for tracer in tracers] for _ in bench.repeats(5)]
    for index, call in enumerate(("getppid", "a read of a file")):
        alone, ours, theirs = (median(run[index] for run in runs) for runs in zip(*rounds, strict=True))
        yield Row(f"time that -e syscalls adds to {call}", "ns", ours - alone, theirs - alone)
