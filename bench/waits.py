"""What recording waits costs the target, and how true the result is."""

import contextlib
import csv
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from statistics import median

from bench.bench import DWARF, WORKLOADS, Bench
from bench.footprint import peak_mib
from bench.table import Row
from support.compiler import compile_workload
from support.pauses import parse_accounts
from support.processes import idle_redis, running

ATTACH_SECONDS = 1  # enough for each of the profilers to begin
THREADS = 10_000


def profilers(bench: Bench, pid: int) -> dict[str, list]:
    """Each attaches to `pid` until it is interrupted."""
    offcputime = shutil.which("offcputime") or "/usr/sbin/offcputime"
    return {
        "none": [],
        "dwell": bench.dwell.command("record", "-e", "wall", "-p", pid),
        "perf": bench.perf("record", "-o", "perf.data", "-e", "sched:sched_switch", *DWARF, "-p", pid),
        "offcputime": [offcputime, "-p", pid],
    }


@contextlib.contextmanager
def attached(bench: Bench, name: str, pid: int) -> Iterator[None]:
    command = profilers(bench, pid)[name]
    if not command:
        yield
        return
    if name != "dwell":
        # The peers need tracefs, which need not be mounted on this machine.
        script = 'mountpoint -q /sys/kernel/tracing || mount -t tracefs none /sys/kernel/tracing; exec "$@"'
        command = ["unshare", "--mount", "sh", "-c", script, "sh", *command]
    with running(*command, cwd=bench.folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as profiler:
        time.sleep(ATTACH_SECONDS)
        assert profiler.poll() is None, f"{name} did not attach: {profiler.stderr.read()[-500:]!r}"
        yield
        profiler.send_signal(signal.SIGINT)
        profiler.communicate()
    (bench.folder / "perf.data").unlink(missing_ok=True)


def compare(bench: Bench, repeats: int, measure: Callable[[str], float]) -> dict[str, float]:
    """Each profiler's median ratio to no profiler, as a percentage. They take turns, since the machine drifts."""
    names = list(profilers(bench, 0))
    rounds = [{name: measure(name) for name in names} for _ in bench.repeats(repeats)]
    return {name: 100 * median(figures[name] / figures["none"] for figures in rounds) for name in names[1:]}


def pingpong(bench: Bench) -> Iterator[Row]:
    """The slowdown of two threads that do nothing but wake each other."""
    program = compile_workload(WORKLOADS / "switches.c", bench.folder / "switches")
    for means in ("pipe", "condition"):

        def turn_ns(name: str, means: str = means) -> float:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            with running(program, means, 100_000, **pipes) as target, attached(bench, name, target.pid):
                target.stdin.close()
                return float(target.stdout.readline())

        percents = compare(bench, 9, turn_ns)
        yield Row(f"run time by {means}; unprofiled is 100", "%", percents["dwell"], percents["perf"], at_most=120)
        yield Row("  against offcputime", "%", percents["dwell"], percents["offcputime"])


def throughput(bench: Bench) -> Iterator[Row]:
    """What redis under load loses while its waits are recorded."""
    with idle_redis(bench.folder) as server:

        def requests_a_second(name: str) -> float:
            load = ("redis-benchmark", "-s", "redis.sock", "-t", "set,get", "-n", 150_000, "--csv")
            with attached(bench, name, server.pid):
                bench.run(*load, output="rates.csv")
            with open(bench.folder / "rates.csv") as rates:
                return sum(float(row["rps"]) for row in csv.DictReader(rates))

        percents = compare(bench, 11, requests_a_second)
    yield Row("redis's throughput; unprofiled is 100", "%", percents["dwell"], percents["perf"], at_least=97)
    yield Row("  against offcputime", "%", percents["dwell"], percents["offcputime"])


def record_pauses(bench: Bench, *arguments: object) -> list:
    program = bench.folder / "pauses"
    if not program.exists():
        compile_workload("pauses.c", program)
    return bench.dwell.command("record", "-e", "wall", "--", program, *arguments)


def accuracy(bench: Bench) -> Iterator[Row]:
    """Wait totals against the program's own clocks."""
    for count, scenario, limit in ((100, "long_naps", 2), (1000, "share_one_cpu", 2), (10_000, "short_naps", 10)):
        bench.run(*record_pauses(bench, count, scenario), output="truth.txt")
        waits = bench.dwell.folded("--metric", "wait")
        for function, truth in parse_accounts((bench.folder / "truth.txt").read_text()).items():
            error = 100 * abs(waits.calling(function).total / truth.off_cpu_ns - 1)
            yield Row(f"error in the waits of {function}", "%", error, at_most=limit)


def threads(bench: Bench) -> Iterator[Row]:
    """Losses and memory with 10,000 threads."""
    few, many = (peak_mib(bench, record_pauses(bench, count, "crowd")) for count in (1, THREADS))
    info = bench.dwell.json("info")
    assert info["threads"] == THREADS + 1, info["threads"]
    yield Row("lost samples and threads, 10,000 threads", "", info["lost_samples"] + info["lost_threads"], at_most=0)
    yield Row("memory for each thread", "KiB", 1024 * (many - few) / THREADS, at_most=4)
