"""How long the user waits for a report with inlined calls, once the program has ended."""

import statistics
import subprocess
import time
from collections.abc import Iterator

from bench.bench import DWARF, WORKLOADS, Bench
from bench.table import Row
from support.processes import running

PERF_LIMIT_SECONDS = 120

# Runs the rest of the command, then notes the time in a file's own.
NOTING_THE_END = ("sh", "-c", '"$@" && : >ended', "sh")


def seconds_since_the_end(bench: Bench) -> float:
    return time.time() - (bench.folder / "ended").stat().st_mtime


def wait_for_dwell(bench: Bench, command: tuple) -> float:
    bench.run(*bench.record("--", *NOTING_THE_END, *command))
    bench.run(*bench.dwell.command("report"))
    seconds = seconds_since_the_end(bench)
    functions = bench.dwell.json("report")["functions"]
    assert any(function["inlined"] for function in functions), "no inlined calls: needs libc6-dbg and python3.11-dbg"
    return seconds


def wait_for_perf(bench: Bench, command: tuple) -> tuple[float, bool]:
    """Also whether it was cut off."""
    bench.run(*bench.perf_record(*DWARF, "--no-bpf-event", "--", *NOTING_THE_END, *command))
    quiet = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
    with running(*bench.perf("script"), cwd=bench.folder, **quiet) as script:
        try:
            assert script.wait(bench.seconds(PERF_LIMIT_SECONDS)) == 0, "perf script failed"
        except subprocess.TimeoutExpired:
            return seconds_since_the_end(bench), True
    return seconds_since_the_end(bench), False


def latency(bench: Bench) -> Iterator[Row]:
    """From the end of g++ and of python3 to a report with inlined calls."""
    programs = {
        "g++ -O2": ("g++", "-O2", "-std=c++17", "-c", WORKLOADS / "templates.cc"),
        "python3": ("/usr/bin/python3.11", WORKLOADS / "mixed.py", bench.seconds(5)),
    }
    for what, command in programs.items():
        ours = statistics.median(wait_for_dwell(bench, command) for _ in bench.repeats(3))
        theirs, cut_off = wait_for_perf(bench, command)
        yield Row(f"from the end of {what} to a report", "s", ours, at_most=1)
        yield Row(f"  against perf script{', which was cut off' * cut_off}", "s", ours, theirs, ratio_at_most=0.05)
