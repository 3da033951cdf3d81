"""What recording allocations costs the target, beside heaptrack, and how true the totals are."""

import re
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median

from bench.bench import WORKLOADS, Bench
from bench.table import Row
from support.compiler import compile_workload
from support.processes import wait_for

ROUNDS = 24
SITE_BYTES = 4 << 30
SITE_BLOCK_BYTES = (16, 1024, 65536, 524288, 4194304)
HEAPTRACK = ("heaptrack", "-o", "heaptrack")

Timing = Callable[[tuple], float]  # the seconds that some fixed work takes, when launched by a profiler's command


def recording(bench: Bench, events: str, *options: object) -> tuple:
    return tuple(bench.dwell.command("record", "-e", events, *options, "--"))


def own_seconds(bench: Bench, command: tuple, profiler: tuple, environment: tuple = ()) -> float:
    bench.run("env", *environment, *profiler, *command, output="seconds.txt")
    return float(re.search(r"seconds: (\S+)", (bench.folder / "seconds.txt").read_text())[1])


def redis_seconds(bench: Bench, profiler: tuple) -> float:
    server, socket = bench.folder / "redis-server", bench.folder / "redis.sock"
    if not server.exists():
        server.symlink_to(shutil.which("redis-check-rdb"))
    load = ("redis-benchmark", "-s", socket, "-P", "16", "-n", "150000", "-r", "100000", "-t", "set,get,lpush,lpop")
    with bench.start(*profiler, server, "--port", 0, "--unixsocket", socket, "--save", ""):
        wait_for(socket.exists, "redis-server to listen")
        started = time.monotonic()
        subprocess.run(load, stdout=subprocess.DEVNULL, check=True)
        seconds = time.monotonic() - started
        subprocess.run(["redis-cli", "-s", socket, "shutdown"], check=True)
    return seconds


def slowdown(bench: Bench, name: str, timing: Timing, at_most: float, peer_timing: Timing | None = None) -> list[Row]:
    """Each run is set against the unprofiled one beside it, since the machine drifts. Which comes first alternates."""
    profilers = [recording(bench, "alloc"), (), recording(bench, "cpu,alloc")]
    timing(profilers[0])  # to warm the caches
    rounds = []
    for turn in bench.repeats(ROUNDS):
        seconds = {profiler: timing(profiler) for profiler in (reversed(profilers) if turn % 2 else profilers)}
        rounds.append([100 * seconds[profiler] / seconds[()] for profiler in profilers if profiler])
    ours, with_cpu = map(median, zip(*rounds, strict=True))
    theirs = 100 * (peer_timing or timing)(HEAPTRACK) / (peer_timing or timing)(())
    return [
        Row(f"run time of {name}; unprofiled is 100", "%", ours, theirs, at_most=at_most),
        Row("  with -e cpu,alloc", "%", with_cpu),
    ]


def hook(bench: Bench) -> Iterator[Row]:
    """The slowdown under -e alloc, beside heaptrack."""
    program = compile_workload(WORKLOADS / "allocate.c", bench.folder / "allocate")
    long_loop, short_loop = (partial(own_seconds, bench, (program, "loop", pairs)) for pairs in (10**8, 5 * 10**6))
    yield from slowdown(bench, "malloc and free", long_loop, 130, peer_timing=short_loop)
    python = ("/usr/bin/python3", WORKLOADS / "objects.py", 25)
    yield from slowdown(
        bench, "python3", partial(own_seconds, bench, python, environment=("PYTHONMALLOC=malloc",)), 103
    )
    yield from slowdown(bench, "redis", partial(redis_seconds, bench), 103)


def totals(bench: Bench) -> Iterator[Row]:
    """The error of sampled totals; with every call recorded, the error and the time beside heaptrack."""
    program = compile_workload(WORKLOADS / "allocate.c", bench.folder / "allocate")
    bench.run(*recording(bench, "alloc"), program, "sites", SITE_BYTES)
    stacks = bench.dwell.folded("--metric", "alloc")
    for size in SITE_BLOCK_BYTES:
        error = 100 * abs(stacks.calling(f"site_{size}").total / SITE_BYTES - 1)
        yield Row(f"error in 4 GiB of {size:,}-byte blocks", "%", error, at_most=5)

    pairs = 5 * 10**6
    profilers = (recording(bench, "alloc", "--alloc-interval", 0), HEAPTRACK, (*HEAPTRACK, "--raw"))
    rounds = [[bench.run(*each, program, "loop", pairs).wall_seconds for each in profilers] for _ in bench.repeats(3)]
    ours, theirs, their_best = map(median, zip(*rounds, strict=True))
    yield Row("every call: time for 5 million pairs", "s", ours, theirs, ratio_at_most=1)
    yield Row("  against --raw, which leaves names for later", "s", ours, their_best)
    counted = bench.dwell.folded("--metric", "allocations").calling("loop").total
    yield Row("  calls miscounted", "", abs(counted - pairs), at_most=0)
    yield Row("  bytes taken for live", "", bench.dwell.folded("--metric", "live").calling("loop").total, at_most=0)
