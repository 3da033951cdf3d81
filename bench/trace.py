"""What recording tracepoints costs the target, beside trace-cmd."""

import os
from collections import defaultdict
from collections.abc import Iterator
from statistics import median

from bench.bench import Bench, Run
from bench.table import Row
from support.compiler import compile_workload

SWITCHES = 200_000
EVENTS = ("-e", "sched:sched_switch", "-e", "sched:sched_waking")


def tracers(bench: Bench) -> dict[str, list]:
    """Each keeps to the command, in an instance of its own. trace-cmd mounts tracefs wherever it runs."""
    instance = f"bench-{os.getpid()}"
    return {
        "alone": [],
        "dwell": bench.dwell.command("trace", *EVENTS, "-F"),
        "trace-cmd": ["unshare", "--mount", "trace-cmd", "record", "-q", "-B", instance, *EVENTS, "-c", "-F"],
    }


def tracing(bench: Bench) -> Iterator[Row]:
    """A ping-pong of 200,000 switches under `trace`, with trace-cmd in perf's column."""
    program = compile_workload("rally.c", bench.folder / "rally")
    own_ns: dict[str, list[int]] = defaultdict(list)
    runs: dict[str, list[Run]] = defaultdict(list)
    lost = 0
    for turn in bench.repeats(15):
        for name, command in list(tracers(bench).items())[:: -1 if turn % 2 else 1]:
            runs[name].append(bench.run(*command, program, SWITCHES // 2, output="time.txt"))
            own_ns[name].append(int((bench.folder / "time.txt").read_text().split()[0]))
        counts = {row["name"]: row["count"] for row in bench.dwell.json("report", "--table", "events")["rows"]}
        lost += max(bench.dwell.json("info")["lost_samples"], SWITCHES - counts["sched:sched_switch"])

    both = ("dwell", "trace-cmd")
    slowdowns = (100 * median(own_ns[name]) / median(own_ns["alone"]) for name in both)
    yield Row("run time; untraced is 100", "%", *slowdowns, ratio_at_most=1)
    yield Row("lost events", "", lost, at_most=0)
    yield Row("wall time, with the tracer's", "s", *(median(run.wall_seconds for run in runs[name]) for name in both))
    yield Row("CPU time, with the tracer's", "s", *(median(run.cpu_seconds for run in runs[name]) for name in both))
    yield Row("file size", "MB", *((bench.folder / name).stat().st_size / 1e6 for name in ("profile.dwell", "trace.dat")))
