"""What recording tracepoints costs the target, beside trace-cmd."""

import os
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from statistics import median

from bench.bench import Bench
from bench.table import Row
from support.compiler import compile_workload
from support.processes import running

SWITCHES = 200_000
EVENTS = ("-e", "sched:sched_switch", "-e", "sched:sched_waking")
INSTANCE = f"bench-{os.getpid()}"
PLAY = ("sh", "-c", "echo >go; read -r _ <done")

# Runs its first argument in a new tracing instance, and then the rest.
IN_INSTANCE = f"""set -e; mountpoint -q /sys/kernel/tracing || mount -t tracefs none /sys/kernel/tracing
instance=/sys/kernel/tracing/instances/{INSTANCE}; mkdir $instance; trap 'rmdir $instance' EXIT
(cd $instance && eval "$1"); shift; "$@"
"""


def in_instance(script: str) -> list:
    return ["unshare", "--mount", "sh", "-c", IN_INSTANCE, "sh", script]


def unread(pid: int) -> list:
    """The kernel fills its buffer and no one reads it: no tracer can cost less."""
    files = ("options/event-fork", *(f"events/{event.replace(':', '/')}/enable" for event in EVENTS[1::2]))
    return in_instance("; ".join([f"echo {pid} >set_event_pid", *(f"echo 1 >{file}" for file in files)]))


def trace_cmd(pid: int) -> list:
    """With -F it would take over the machine's own buffer, and without -d it would set kernel.ftrace_enabled."""
    return ["unshare", "--mount", "trace-cmd", "record", "-q", "-d", "-B", INSTANCE, *EVENTS, "-c", "-P", pid]


def trace_cmd_can_record() -> bool:
    """It always clears the function tracer's filter, which some kernels do not allow."""
    check = subprocess.run(in_instance("! [ -e set_ftrace_filter ] || : >set_ftrace_filter"), capture_output=True)
    if check.returncode:
        print(f"tracing: trace-cmd cannot record here: {check.stderr.decode().strip()}", file=sys.stderr)
    return check.returncode == 0


def play(bench: Bench, tracer: Callable[[int], list]) -> tuple[int, float]:
    """The ping-pong's own timing, and the tracer's CPU time."""
    script = f"read -r _ <go; ./rally {SWITCHES // 2} >time.txt; echo >done; exec sleep infinity"
    with running("sh", "-c", script, cwd=bench.folder) as target:
        run = bench.run(*tracer(target.pid), *PLAY)
    return int((bench.folder / "time.txt").read_text()), run.cpu_seconds


def tracing(bench: Bench) -> Iterator[Row]:
    """A ping-pong of 200,000 switches under `trace`, with trace-cmd in perf's column."""
    compile_workload("rally.c", bench.folder / "rally")
    for fifo in ("go", "done"):
        os.mkfifo(bench.folder / fifo)
    tracers = {"alone": lambda _: [], "dwell": lambda pid: bench.dwell.command("trace", *EVENTS, "-P", pid)}
    tracers |= {"unread": unread} | ({"trace-cmd": trace_cmd} if trace_cmd_can_record() else {})

    runs, lost = defaultdict(list), 0
    for turn in bench.repeats(15):
        for name in list(tracers)[:: -1 if turn % 2 else 1]:
            runs[name].append(play(bench, tracers[name]))
        counts = {row["name"]: row["count"] for row in bench.dwell.json("report", "--table", "events")["rows"]}
        lost += max(bench.dwell.json("info")["lost_samples"], SWITCHES - counts["sched:sched_switch"])

    own_ns = {name: median(ns for ns, _ in figures) for name, figures in runs.items()}
    percent = {name: 100 * ns / own_ns["alone"] for name, ns in own_ns.items()}
    cpu = {name: median(seconds for _, seconds in figures) for name, figures in runs.items()}
    megabytes = {path.suffix: path.stat().st_size / 1e6 for path in bench.folder.iterdir()}
    target = {"ratio_at_most": 1} if "trace-cmd" in runs else {}
    yield Row("run time; untraced is 100", "%", percent["dwell"], percent.get("trace-cmd"), **target)
    yield Row("  against a buffer that no one reads", "%", percent["dwell"], percent["unread"])
    yield Row("lost events", "", lost, at_most=0)
    yield Row("the tracer's CPU time", "s", cpu["dwell"], cpu.get("trace-cmd"))
    yield Row("file size", "MB", megabytes[".dwell"], megabytes.get(".dat"))
