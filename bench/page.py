"""How fast the page opens and answers on a large profile."""

import itertools
import json
import os
import random
import statistics
import subprocess
from collections.abc import Iterator
from pathlib import Path

from bench.bench import Bench
from bench.table import Row
from support.profile_file import END, Binary, Recording, file_of, function, section

SAMPLES, STACKS, FUNCTIONS, THREADS = 1_000_000, 100_000, 20_000, 8
PERIOD_NS = 1_000_000
LIMIT_MS = 120_000  # as in page.js
ROOT = "main_0"
NAMES = [ROOT, *(f"module{number % 97}::Class{number % 1013}::step_{number}" for number in range(1, FUNCTIONS))]


def make_stacks(chance: random.Random) -> list[tuple[int, ...]]:
    """Each leaves an earlier one within its last ten frames, and goes on for up to twelve."""
    stacks = [(0,)]
    while len(stacks) <= STACKS:
        earlier = chance.choice(stacks)
        callers = earlier[: max(1, len(earlier) - chance.randrange(10))]
        stacks.append(callers + tuple(chance.randrange(1, FUNCTIONS) for _ in range(chance.randint(1, 12))))
    return stacks[1:]


def write_profiles(folder: Path) -> None:
    """The same samples in each viewer's own format, and folded; and ten times as many, with ten times the stacks."""
    chance = random.Random(1)
    stacks = make_stacks(chance)
    odds = list(itertools.accumulate(1 / rank for rank in range(1, STACKS + 1)))
    samples = [*range(STACKS), *chance.choices(range(STACKS), cum_weights=odds, k=SAMPLES - STACKS)]
    chance.shuffle(samples)

    recording = Recording(duration_ns=SAMPLES // THREADS * PERIOD_NS)
    locations = [function(Binary("/usr/bin/app"), name) for name in NAMES]
    threads = [(10, 10 + number, "app", f"worker-{number}") for number in range(THREADS)]
    recording.add_many(
        [[locations[frame] for frame in stack] for stack in stacks],
        ((stack, index // THREADS * 1000, threads[index % THREADS]) for index, stack in enumerate(samples)),
        weight=PERIOD_NS,
    )
    payload, end = recording.payload(), section(END, [(0,)])
    (folder / "large.dwell").write_bytes(file_of(payload, end))
    for copy in range(10):
        (folder / f"part{copy}.dwell").write_bytes(file_of(payload.replace(ROOT.encode(), b"main_%d" % copy), end))

    sampled = {"type": "sampled", "name": "app", "unit": "milliseconds", "startValue": 0, "endValue": SAMPLES}
    sampled |= {"samples": [stacks[stack] for stack in samples], "weights": [1] * SAMPLES}
    document = {"shared": {"frames": [{"name": name} for name in NAMES]}, "profiles": [sampled]}
    (folder / "large.speedscope.json").write_text(json.dumps(document, separators=(",", ":")))


def time_viewer(bench: Bench, viewer: str, file: str, repeats: int) -> list[dict]:
    command = ["node", Path(__file__).with_suffix(".js"), viewer, bench.folder / file]
    environment = os.environ | {"DWELL": str(bench.dwell.binary)}
    return [json.loads(subprocess.check_output(command, env=environment, timeout=600)) for _ in bench.repeats(repeats)]


def opening_ms(runs: list[dict]) -> float:
    return statistics.median(run["serve"] + run["paint"] for run in runs)


def race(measure: str, ours: float, theirs: float) -> Row:
    return Row(measure + (", peer cut off" if theirs >= LIMIT_MS else ""), "ms", ours, theirs, ratio_at_most=0.333)


def page(bench: Bench) -> Iterator[Row]:
    """A million samples of 100,000 stacks in headless Chromium, with speedscope in perf's column."""
    write_profiles(bench.folder)
    runs = time_viewer(bench, "dwell", "large.dwell", 5)
    yield Row("first paint, from the request", "ms", statistics.median(run["paint"] for run in runs), at_most=1000)
    for name, key in (("zoom", "zooms"), ("search", "searches")):
        yield Row(f"slowest {name}", "ms", statistics.median(max(run[key]) for run in runs), at_most=50)
    theirs = opening_ms(time_viewer(bench, "speedscope", "large.speedscope.json", 1))
    yield race("from the command to first paint", opening_ms(runs), theirs)

    bench.dwell("export", "large.dwell", "-o", "large.folded")
    ours = opening_ms(time_viewer(bench, "dwell", "large.folded", 3))
    theirs = opening_ms(time_viewer(bench, "speedscope", "large.folded", 1))
    yield race("  both from folded stacks", ours, theirs)

    bench.dwell("export", *(f"part{copy}.dwell" for copy in range(10)), "-o", "huge.dwell", timeout=600)
    yield Row("  ten times the samples and stacks", "ms", opening_ms(time_viewer(bench, "dwell", "huge.dwell", 1)))
