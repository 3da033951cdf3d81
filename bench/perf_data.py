"""Reading perf's own recordings, against perf."""

import statistics
from collections.abc import Iterator

from bench.bench import DWARF, WORKLOADS, Bench
from bench.stacks import is_complete
from bench.table import Row
from support.folded import Stack


def reaches_first_frame(stack: Stack) -> bool:
    """As dwell judges its own: a copy of the stack that ends one frame short of the entry point is not enough."""
    return is_complete(stack) and not stack[1].startswith(("__libc_start_main", "start_thread"))


def compare(bench: Bench, what: str) -> Iterator[Row]:
    dwell = bench.dwell.under("env", f"PERF_BUILDID_DIR={bench.folder / 'build-ids'}")
    export = dwell.command("export", "perf.data", "-f", "folded")
    commands = ([*export, "--no-inline"], export, bench.perf("script", "--no-inline"))
    ours, inlined, theirs = zip(*([bench.run(*command) for command in commands] for _ in bench.repeats(3)), strict=True)
    info = dwell.json("info", "perf.data")
    for label, runs, clock, target in (
        (f"{what}: {info['samples']:,} samples to text", ours, "wall_seconds", 0.1),
        ("  CPU time", ours, "cpu_seconds", None),
        ("  with inlined calls, which perf leaves out", inlined, "wall_seconds", None),
    ):
        times = (statistics.median(getattr(run, clock) for run in side) * 1000 for side in (runs, theirs))
        yield Row(label, "ms", *times, ratio_at_most=target)
    complete = bench.perf_stacks().with_user_stack().select(reaches_first_frame).total
    yield Row("  complete stacks", "", info["complete_samples"], complete, at_least=complete)


def perfdata(bench: Bench) -> Iterator[Row]:
    """perf.data with DWARF stacks to folded, against perf script --no-inline."""
    frequency = 4000  # perf's default
    with bench.redis() as pid:
        bench.run(*bench.perf_record(*DWARF, "-p", pid, "--", "sleep", bench.seconds(20), frequency=frequency))
    yield from compare(bench, "redis")
    python = ("/usr/bin/python3", WORKLOADS / "mixed.py", bench.seconds(10))
    bench.run(*bench.perf_record(*DWARF, "-z", "--", *python, frequency=frequency))
    yield from compare(bench, "python3, with -z")
