"""How fast addresses get their lines and inlined calls."""

import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from bench.bench import Bench
from bench.table import Row
from support.addresses import code_addresses, system_libc
from support.debian import CACHE, unpacked


def large_cxx_library() -> Path:
    """The debug file of Ceph's libceph-common, which is the largest in its package."""
    path = CACHE / "libceph-common.debug"
    if not path.exists():
        with unpacked("librados2-dbg", "*.debug") as folder:
            max(folder.rglob("*.debug"), key=lambda file: file.stat().st_size).rename(path)
    return path


def measure(bench: Bench, command: list, addresses: str) -> tuple[float, float]:
    """Milliseconds and MiB. GNU time reads the peak, because a child of Python's starts with Python's own."""
    questions, peak = bench.folder / "addresses.txt", bench.folder / "peak.txt"
    questions.write_text(addresses)
    with questions.open() as stdin:
        started = time.monotonic()
        subprocess.run(["time", "-f", "%M", "-o", peak, *command], stdin=stdin, stdout=subprocess.DEVNULL, check=True)
    return (time.monotonic() - started) * 1000, int(peak.read_text()) / 1024


def against_the_faster(bench: Bench, binary: Path, addresses: str, repeats: int) -> tuple[str, tuple, tuple]:
    """The name of the faster rival, then dwell's medians and that rival's. The three run in turn."""
    commands = {"dwell": bench.dwell.command("symbolize"), "GNU": ["addr2line"], "LLVM": ["llvm-addr2line-16"]}
    runs = {name: [] for name in commands}
    for _ in bench.repeats(repeats):
        for name, command in commands.items():
            runs[name].append(measure(bench, [*command, "-afi", "-e", binary], addresses))
    medians = {name: tuple(map(statistics.median, zip(*runs[name], strict=True))) for name in commands}
    rival = min(("GNU", "LLVM"), key=medians.get)
    return rival, medians["dwell"], medians[rival]


def symbolize(bench: Bench) -> Iterator[Row]:
    """Addresses in three binaries, with the faster of GNU addr2line and llvm-symbolizer in perf's column."""
    for name, binary, repeats in (
        ("libc", system_libc(), 7),
        ("python3.11", Path("/usr/bin/python3.11"), 7),
        ("libceph-common", large_cxx_library(), 3),
    ):
        one = code_addresses(binary, 1)
        problem = bench.dwell("symbolize", "-e", binary, input=one).stderr
        assert not problem, problem
        rival, ours, theirs = against_the_faster(bench, binary, code_addresses(binary, 100_000), repeats)
        yield Row(f"{name}: 100,000 addresses, against {rival}", "ms", ours[0], theirs[0], ratio_at_most=0.2)
        yield Row("  peak memory", "MiB", ours[1], theirs[1], ratio_at_most=0.5)
        rival, ours, theirs = against_the_faster(bench, binary, one, repeats)
        yield Row(f"  one address, against {rival}", "ms", ours[0], theirs[0], ratio_at_most=1)
