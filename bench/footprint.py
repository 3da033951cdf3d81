"""What recording takes on disk and in memory."""

import contextlib
import time
from collections.abc import Iterator

from bench import kernel
from bench.bench import DWARF, Bench
from bench.table import Row
from support.processes import running

MIB = 1 << 20
GROWTH_PERCENT = 5  # "does not grow" allows for this much noise

# 300,000 functions of ten CFI rows: one at the entry, and one after each push and pop. They are never called.
FILLER = """
.rept 300000
    .cfi_startproc
    .rept 5
        push %rax; .cfi_adjust_cfa_offset 8
    .endr
    .rept 4
        pop %rax; .cfi_adjust_cfa_offset -8
    .endr
    ud2
    .cfi_endproc
.endr
.section .note.GNU-stack, ""
"""


def size(bench: Bench) -> Iterator[Row]:
    """Bytes a sample in the file, on 60 s of redis."""
    with bench.redis() as pid:
        bench.run(*bench.attach(pid, bench.seconds(60)))
        bench.run(*bench.perf_attach(pid, bench.seconds(60), *DWARF, "-z"))
    bench.run(*bench.perf("script", "--hide-call-graph", "-F", "tid"), output="samples.txt")
    ours = (bench.folder / "profile.dwell").stat().st_size / bench.dwell.json("info")["samples"]
    theirs = (bench.folder / "perf.data").stat().st_size / len((bench.folder / "samples.txt").read_text().split())
    yield Row("bytes a sample, redis (perf with -z)", "B", ours, theirs, at_most=16)


def peak_mib(bench: Bench, command: list) -> float:
    peak = 0
    with bench.start(*command) as recorder:
        while recorder.is_running():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                peak = max(peak, kernel.memory_bytes(recorder.pid))
            time.sleep(0.01)
    return peak / MIB


def peaks_mib(bench: Bench, pid: int, seconds: float) -> tuple[float, float]:
    return peak_mib(bench, bench.attach(pid, seconds)), peak_mib(bench, bench.perf_attach(pid, seconds, *DWARF))


def growth(measure: str, before: tuple[float, float], after: tuple[float, float]) -> Row:
    percents = (100 * new / old for old, new in zip(before, after, strict=True))
    return Row(measure, "%", *percents, at_most=100 + GROWTH_PERCENT)


def memory(bench: Bench) -> Iterator[Row]:
    """Peak memory on redis, kernel maps included, and whether it grows with time."""
    with bench.redis() as pid:
        short, long = (peaks_mib(bench, pid, bench.seconds(seconds)) for seconds in (15, 60))
    yield Row("peak memory, redis", "MiB", *long, at_most=64)
    yield growth("  as a share of that in a quarter of the time", short, long)


def tables(bench: Bench) -> Iterator[Row]:
    """Whether memory grows with a binary of three million CFI rows."""
    filler = bench.folder / "filler.s"
    filler.write_text(FILLER)
    peaks = []
    for program in (bench.chain(), bench.chain(filler, name="large")):
        with running(program, 10**12) as target:
            peaks.append(peaks_mib(bench, target.pid, bench.seconds(3)))
        stacks = bench.dwell.folded()
        assert stacks.complete().total > 0.99 * stacks.total, stacks
    yield Row("peak memory, 3,000,000 CFI rows", "MiB", *peaks[1], at_most=64)
    yield growth("  as a share of that without them", *peaks)
