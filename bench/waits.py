"""What recording waits costs the target, and how true the result is."""

import contextlib
import re
import shutil
import signal
import socket
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median

from bench.bench import DWARF, WORKLOADS, Bench
from bench.footprint import peak_mib
from bench.kernel import bare_clocks
from bench.table import Row
from support.compiler import compile_workload
from support.pauses import parse_accounts
from support.processes import idle_redis, running

ATTACH_SECONDS = 0.8  # enough for each of the profilers to begin, and for dwell to read the binaries
WINDOW_SECONDS = 0.2
THREADS = 10_000

Progress = Callable[[], int]  # how much work a target has done so far


def profilers(bench: Bench, pid: int) -> dict[str, list]:
    """Each attaches to `pid` until it is interrupted."""
    offcputime = shutil.which("offcputime") or "/usr/sbin/offcputime"
    return {
        "dwell": bench.dwell.command("record", "-e", "wall", "-p", pid),
        "perf": bench.perf("record", "-o", "perf.data", "-e", "sched:sched_switch", *DWARF, "-p", pid),
        "offcputime": [offcputime, "-p", pid],
    }


@contextlib.contextmanager
def attached(bench: Bench, name: str, pid: int) -> Iterator[None]:
    command = profilers(bench, pid)[name]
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


def rate(progress: Progress) -> float:
    first, started = progress(), time.monotonic()
    time.sleep(WINDOW_SECONDS)
    return (progress() - first) / (time.monotonic() - started)


def kept_share(progress: Progress, burden: contextlib.AbstractContextManager) -> float:
    """The rate under a burden, against that just before and just after it, since the machine drifts."""
    before = rate(progress)
    with burden:
        during = rate(progress)
    return 2 * during / (before + rate(progress))


def compare(bench: Bench, pid: int, progress: Progress) -> dict[str, float]:
    """The median share of a running target's speed that is left under each profiler, and under bare clocks."""
    shares = defaultdict(list)
    for turn in bench.repeats(31):
        # The peers' losses are large enough to show in fewer turns.
        for name in ("dwell", "perf", "offcputime") if turn % 5 == 0 else ("dwell",):
            shares[name].append(kept_share(progress, attached(bench, name, pid)))
        shares["clocks"].append(kept_share(progress, bare_clocks()))
    return {name: median(figures) for name, figures in shares.items()}


def rows(measure: str, percents: dict[str, float], **target: float) -> Iterator[Row]:
    yield Row(f"{measure}; unprofiled is 100", "%", percents["dwell"], percents["perf"], **target)
    yield Row("  against offcputime", "%", percents["dwell"], percents["offcputime"])
    yield Row("  against sampling clocks that do nothing", "%", percents["dwell"], percents["clocks"])


def rounds_played(target: subprocess.Popen) -> int:
    target.stdin.write(b"?")
    return int(target.stdout.readline())


def pingpong(bench: Bench) -> Iterator[Row]:
    """The slowdown of two threads that do nothing but wake each other."""
    program = compile_workload(WORKLOADS / "switches.c", bench.folder / "switches")
    for means in ("pipe", "condition"):
        with running(program, means, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as target:
            shares = compare(bench, target.pid, partial(rounds_played, target))
        yield from rows(f"run time by {means}", {name: 100 / share for name, share in shares.items()}, at_most=120)


def commands_served(connection: socket.socket) -> int:
    connection.sendall(b"INFO stats\r\n")
    reply = b""
    while not reply.endswith(b"\r\n\r\n"):
        reply += connection.recv(65536)
    return int(re.search(rb"total_commands_processed:(\d+)", reply)[1])


def throughput(bench: Bench) -> Iterator[Row]:
    """What redis under a steady load loses while its waits are recorded."""
    path = str(bench.folder / "redis.sock")
    for state, options in (("saturated", ("-P", 16)), ("waiting for its client", ())):
        load = ("redis-benchmark", "-s", path, "-n", 2**31 - 1, *options, "set", "key", "value")
        with (
            idle_redis(bench.folder) as server,
            running(*load, stdout=subprocess.DEVNULL),
            socket.socket(socket.AF_UNIX) as connection,
        ):
            connection.connect(path)
            shares = compare(bench, server.pid, partial(commands_served, connection))
        yield from rows(f"redis {state}", {name: 100 * share for name, share in shares.items()}, at_least=97)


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
