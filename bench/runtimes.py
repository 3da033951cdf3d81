"""What profiling costs a Python program, and how far the stacks of each runtime can be trusted."""

import collections
import contextlib
import re
import statistics
import subprocess
from collections.abc import Iterator

from bench.bench import WORKLOADS, Bench
from bench.table import Row
from support import ROOT
from support.folded import Folded

PYTHON = "/usr/bin/python3"
PY_SPY = ROOT / "build-runtimes/py-spy/bin/py-spy"
STAGES = WORKLOADS / "stages"
STAGE = re.compile(r"\bstage[_A-Z]\w+")
STAGE_COUNT = 4
JFR = "-XX:StartFlightRecording=filename=own.jfr,settings=profile"


def rate_and_stops(bench: Bench, profiler: list, idle_threads: int) -> tuple[float, int]:
    # py-spy may fail once its program has ended. The program's own line tells whether that ran.
    with contextlib.suppress(*[subprocess.SubprocessError] * (PY_SPY in profiler)):
        bench.run(*profiler, PYTHON, WORKLOADS / "idle_threads.py", idle_threads, output="result.txt")
    result = re.search(r"^result (\S+) (\d+)$", (bench.folder / "result.txt").read_text(), re.MULTILINE)
    assert result, f"the program did not finish under {profiler[:1]}"
    return float(result[1]), int(result[2])


def python(bench: Bench) -> Iterator[Row]:
    """Python's slowdown at 999 Hz, beside py-spy --native."""
    profilers = [bench.dwell.command("record", "-F", 999, "--")]
    if PY_SPY.exists():
        profilers.append([PY_SPY, "record", "--native", "-r", 999, "-f", "raw", "-o", "py-spy.txt", "--"])
    for idle_threads, what in ((0, "1 thread"), (160, "160 idle threads")):
        slowdowns, stops = [[] for _ in profilers], [[] for _ in profilers]
        for _ in bench.repeats(9):
            alone, _ = rate_and_stops(bench, [], idle_threads)
            for index, profiler in enumerate(profilers):
                rate, stopped = rate_and_stops(bench, profiler, idle_threads)
                slowdowns[index].append(100 * (alone / rate - 1))
                stops[index].append(stopped)
        yield Row(f"python3 slower, {what} (py-spy)", "%", *map(statistics.median, slowdowns), at_most=2)
        yield Row(f"python3 stopped, {what} (py-spy)", "/s", *map(statistics.median, stops), at_most=0)


def stage_percents(stacks: Folded) -> dict[str, float]:
    totals: dict[str, int] = collections.Counter()
    for stack, weight in stacks.weights.items():
        if stage := STAGE.search(";".join(stack)):
            totals[stage[0]] += weight
    assert len(totals) == STAGE_COUNT, f"the stages were not all seen: {stacks}"
    return {stage: 100 * total / sum(totals.values()) for stage, total in totals.items()}


def largest_difference(bench: Bench, *profiles: str) -> float:
    one, other = (stage_percents(Folded.parse(bench.dwell("export", "-f", "folded", file).stdout)) for file in profiles)
    return max(abs(one[stage] - other[stage]) for stage in one)


def compare(bench: Bench, what: str, command: list, own_profile: str, target: float) -> Iterator[Row]:
    bench.run(*bench.record("--", *command, bench.seconds(25)))
    walked = bench.dwell.folded().with_user_stack()
    yield Row(f"complete stacks, {what}", "%", 100 - 100 * walked.truncated().total / walked.total, at_least=target)
    difference = largest_difference(bench, "profile.dwell", own_profile)
    yield Row(f"shares against its own profiler, {what}", "pt", difference, at_most=3)


def runtimes(bench: Bench) -> Iterator[Row]:
    """Complete stacks in Python, Go, Java and Node, and shares against each one's own profiler."""
    yield from compare(bench, "Python", [PYTHON, STAGES / "stages.py"], "own.folded", 99)
    bench.run("env", "CGO_ENABLED=0", "go", "build", "-ldflags=-s -w", "-o", "stages", STAGES / "stages.go")
    yield from compare(bench, "Go", ["./stages"], "own.pprof", 99)
    bench.run("javac", "-d", ".", STAGES / "Stages.java")
    yield from compare(bench, "Java", ["java", JFR, "-cp", ".", "Stages"], "own.jfr", 95)
    differences = (largest_difference(bench, file, "clock.folded") for file in ("profile.dwell", "own.jfr"))
    yield Row("shares against the thread's clock, Java (JFR)", "pt", *differences, at_most=3)
    node = ["node", "--cpu-prof", "--cpu-prof-name=own.cpuprofile", STAGES / "stages.js"]
    yield from compare(bench, "Node", node, "own.cpuprofile", 95)
