"""How many stacks are complete, and where they were finished."""

import re
from collections.abc import Iterator

from bench.bench import DWARF, WORKLOADS, Bench
from bench.table import Row
from support.folded import ENTRY_POINT, TRUNCATED, Folded, Stack


def is_complete(stack: Stack) -> bool:
    """A stripped program's _start has no name, and perf may add a frame beyond it: so look at the outermost three."""
    first_frames = (
        ENTRY_POINT.fullmatch(frame) or re.match("__libc_start_main|start_thread", frame) for frame in stack[1:4]
    )
    return TRUNCATED not in stack and any(first_frames)


def complete_percent(stacks: Folded) -> float:
    walked = stacks.with_user_stack()
    return 100 * walked.select(is_complete).total / walked.total


def compare(bench: Bench, what: str, record: list, perf_record: list, target: float) -> Row:
    bench.run(*record)
    bench.run(*perf_record)
    ours, theirs = complete_percent(bench.dwell.folded()), complete_percent(bench.perf_stacks())
    return Row(f"complete stacks, {what}", "%", ours, theirs, at_least=target)


def complete(bench: Bench) -> Iterator[Row]:
    """Complete stacks on redis, g++, python3 and openssl."""
    with bench.redis() as pid:
        seconds = bench.seconds(10)
        yield compare(bench, "redis", bench.attach(pid, seconds), bench.perf_attach(pid, seconds, *DWARF), 99.9)
    programs = {
        "g++ -O2": ("g++", "-O2", "-std=c++17", "-c", WORKLOADS / "templates.cc"),
        "python3": ("/usr/bin/python3", WORKLOADS / "mixed.py", bench.seconds(5)),
        "openssl speed": (
            "openssl",
            "speed",
            "-seconds",
            1,
            "-bytes",
            4096,
            "sha256",
            "sha512",
            "aes-128-cbc",
            "rsa2048",
            "ecdsap256",
        ),
    }
    for what, command in programs.items():
        yield compare(bench, what, bench.record("--", *command), bench.perf_record(*DWARF, "--", *command), 99.5)


def warm(bench: Bench) -> Iterator[Row]:
    """The share of redis samples that the kernel finishes by itself."""
    with bench.redis() as pid:
        bench.run(*bench.attach(pid, 1 + bench.seconds(9)))
    for what, times, target in (("first second", "0s..1s", None), ("later", "1s..", 99)):
        info = bench.dwell.json("info", "--time", times)
        share = 100 * info["kernel_walked_samples"] / info["samples"]
        yield Row(f"redis samples walked in the kernel, {what}", "%", share, at_least=target)
