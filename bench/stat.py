"""`dwell stat` beside `perf stat`."""

import json
import statistics
from collections.abc import Iterator

from bench.bench import Bench
from bench.table import Row
from support.compiler import compile_workload

SOFTWARE_EVENTS = ("page-faults", "raw_syscalls:sys_enter", "task-clock")
HARDWARE_EVENTS = ("instructions:u", "branches:u")


def dwell_command(bench: Bench, event: str) -> list:
    return bench.dwell.command("stat", "--json", "-o", "dwell.json", "-e", event, "--")


def perf_command(bench: Bench, event: str) -> list:
    """In a mount namespace, since perf mounts tracefs and leaves it."""
    return ["unshare", "--mount", *bench.perf("stat", "-x,", "-o", "perf.csv", "-e", event, "--")]


def dwell_count(bench: Bench) -> float:
    return json.loads((bench.folder / "dwell.json").read_text())["events"][0]["count"]


def perf_count(bench: Bench) -> float:
    count, unit, *_ = (bench.folder / "perf.csv").read_text().splitlines()[-1].split(",")
    return float(count) * (1e6 if unit == "msec" else 1)


def count_with_both(bench: Bench, event: str, workload: tuple) -> tuple[float, float]:
    """One event at a time, so that neither tool has to scale it."""
    bench.run(*dwell_command(bench, event), *workload)
    bench.run(*perf_command(bench, event), *workload)
    return dwell_count(bench), perf_count(bench)


def stat(bench: Bench) -> Iterator[Row]:
    """Counts against those of perf stat, and the time to count `true`."""
    countable = compile_workload("countable.c", bench.folder / "countable"), 20_000
    # CPU time varies from run to run, but this spins until it has had a given amount.
    spinner = compile_workload("shares.c", bench.folder / "shares"), 1000
    has_counters = bench.dwell("stat", "-e", "instructions:u", "true", status=None).returncode == 0
    for event in SOFTWARE_EVENTS + HARDWARE_EVENTS * has_counters:
        workload, divisor, unit = (spinner, 1e6, "ms") if event == "task-clock" else (countable, 1, "")
        pairs = [count_with_both(bench, event, workload) for _ in bench.repeats(5)]
        ours, theirs = (statistics.median(counts) / divisor for counts in zip(*pairs, strict=True))
        yield Row(event, unit, ours, theirs)
        yield Row("  difference", "%", 100 * abs(ours / theirs - 1), at_most=1)
    ours, theirs = (
        statistics.median(bench.run(*command, "stat", "true").cpu_seconds for _ in bench.repeats(21))
        for command in (bench.dwell.command(), bench.perf())
    )
    yield Row("CPU time of stat true", "ms", 1000 * ours, 1000 * theirs)
