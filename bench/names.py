"""How fast addresses get their lines and inlined calls."""

import statistics
import subprocess
import time
from collections.abc import Iterator

from bench.bench import Bench
from bench.table import Row
from support.addresses import code_addresses, system_libc


def measure(bench: Bench, command: list, addresses: str) -> tuple[float, float]:
    """Milliseconds and MiB. GNU time reads the peak, because a child of Python's starts with Python's own."""
    questions, peak = bench.folder / "addresses.txt", bench.folder / "peak.txt"
    questions.write_text(addresses)
    with questions.open() as stdin:
        started = time.monotonic()
        command = ["time", "-f", "%M", "-o", peak, *command, "-afi", "-e", system_libc()]
        subprocess.run(command, stdin=stdin, stdout=subprocess.DEVNULL, check=True)
    return (time.monotonic() - started) * 1000, int(peak.read_text()) / 1024


def medians(bench: Bench, addresses: str) -> list[tuple[float, ...]]:
    """For dwell, GNU and LLVM, which run in turn."""
    commands = (bench.dwell.command("symbolize"), ["addr2line"], ["llvm-addr2line-16"])
    rounds = [[measure(bench, command, addresses) for command in commands] for _ in bench.repeats(7)]
    return [tuple(map(statistics.median, zip(*runs, strict=True))) for runs in zip(*rounds, strict=True)]


def symbolize(bench: Bench) -> Iterator[Row]:
    """Addresses in libc, with GNU addr2line and llvm-symbolizer in perf's column."""
    one = code_addresses(system_libc(), 1)
    assert not bench.dwell("symbolize", "-e", system_libc(), input=one).stderr, "needs libc6-dbg"
    ours, *rivals = medians(bench, code_addresses(system_libc(), 100_000))
    for name, theirs in zip(("GNU", "LLVM"), rivals, strict=True):
        yield Row(f"100,000 addresses, against {name}", "ms", ours[0], theirs[0], ratio_at_most=0.2)
        yield Row("  peak memory", "MiB", ours[1], theirs[1], ratio_at_most=0.5)
    ours, *rivals = medians(bench, one)
    for name, theirs in zip(("GNU", "LLVM"), rivals, strict=True):
        yield Row(f"one address, against {name}", "ms", ours[0], theirs[0], ratio_at_most=1)
