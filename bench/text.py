"""Reading a gigabyte of text, beside awk."""

import random
import statistics
from collections.abc import Callable, Iterator
from pathlib import Path

from bench.bench import Bench
from bench.flame import branching_stacks
from bench.table import Row

FILE_BYTES = 10**9
STACKS = 20_000

# The text of a sample before and after its time.
Sample = tuple[str, str]


def perf_script_sample(stack: tuple[str, ...], dice: random.Random) -> Sample:
    tid = dice.randrange(4100, 4108)
    frames = []
    for name in reversed(stack[1:]):
        offset = dice.randrange(4) * 24
        address = random.Random(name).randrange(1 << 24) + offset
        frames.append(f"\t{address:16x} {name}+{offset:#x} (/usr/bin/server)\n")
    return f"worker {tid % 8}  4100/{tid}  [{tid % 8:03}] ", f":    1001001 cpu-clock: \n{''.join(frames)}\n"


def write_perf_script(path: Path, size: float) -> int:
    dice = random.Random(1)
    samples = [perf_script_sample(stack, dice) for stack in branching_stacks(dice, STACKS)]
    return write_samples(path, size, lambda n: f"{1000 + n / 8000:12.6f}".join(dice.choice(samples))) * 1001001


def write_folded(path: Path, size: float) -> int:
    dice = random.Random(1)
    lines = [f"{';'.join(stack)} 1\n" for stack in branching_stacks(dice, STACKS)]
    return write_samples(path, size, lambda _: dice.choice(lines))


def write_samples(path: Path, size: float, sample: Callable[[int], str]) -> int:
    count = written = 0
    with path.open("w") as file:
        while written < size:
            written += file.write(sample(count))
            count += 1
    return count


def text(bench: Bench) -> Iterator[Row]:
    """The readers of perf script text and of folded stacks, on 1 GB each. The peer is awk."""
    path = bench.folder / "large.txt"
    for name, write in (("perf script", write_perf_script), ("folded", write_folded)):
        total = write(path, FILE_BYTES * min(bench.scale, 1))
        megabytes = path.stat().st_size / 1e6
        command = ("/usr/bin/time", "-f%M", "-o", "peak.txt", *bench.dwell.command("export", path, "-f", "folded"))
        seconds = statistics.median(bench.run(*command, output="out").cpu_seconds for _ in bench.repeats(3))
        lines = (bench.folder / "out").read_text().splitlines()
        assert sum(int(line.rsplit(" ", 1)[1]) for line in lines) == total, f"samples of {name} were lost"
        peer = bench.run("awk", "{ seen[$0]++ }", path).cpu_seconds
        yield Row(f"{name}, read (peer: awk)", "MB/s", megabytes / seconds, megabytes / peer, at_least=300)
        yield Row(f"{name}, peak memory", "MB", int((bench.folder / "peak.txt").read_text()) / 1000, at_most=100)
