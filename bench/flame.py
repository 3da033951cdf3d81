"""From folded stacks to a flame graph, beside flamegraph.pl."""

import itertools
import random
import statistics
from collections.abc import Iterator
from pathlib import Path

from bench.bench import Bench
from bench.table import Row

FLAMEGRAPH = Path("/usr/share/perl5/Devel/NYTProf/flamegraph.pl")
STACKS = 100_000
SAMPLES = 1_000_000
FUNCTIONS = 5_000


def branching_stacks(dice: random.Random, count: int) -> list[tuple[str, ...]]:
    """Each stack branches off an earlier one near its tip, as a program's do."""
    names = [f"engine::part{n % 40}::Handler{n % 300}::step_{n}" for n in range(FUNCTIONS)]
    stacks = [("server", "_start", "__libc_start_main", "main", "run")]
    seen = set(stacks)
    while len(stacks) < count:
        older = dice.choice(stacks)
        stack = (*older[: max(5, len(older) - dice.randrange(3))], *dice.choices(names, k=dice.randint(1, 5)))
        if stack not in seen:
            seen.add(stack)
            stacks.append(stack)
    dice.shuffle(stacks)
    return stacks


def large_profile(seed: int) -> str:
    """The counts follow Zipf's law."""
    stacks = branching_stacks(random.Random(seed), STACKS)
    scale = (SAMPLES - STACKS / 2) / sum(1 / rank for rank in range(1, STACKS + 1))
    lines = (f"{';'.join(stack)} {1 + int(scale / rank)}\n" for stack, rank in zip(stacks, itertools.count(1)))
    return "".join(sorted(lines))


def flame(bench: Bench) -> Iterator[Row]:
    """Folded stacks to SVG, on 100,000 distinct stacks. The peer is flamegraph.pl."""
    assert FLAMEGRAPH.exists(), f"needs {FLAMEGRAPH}, from libdevel-nytprof-perl"
    (bench.folder / "large.folded").write_text(large_profile(1))
    commands = {
        "dwell.svg": bench.dwell.command("export", "large.folded", "-f", "svg"),
        "peer.svg": ("perl", FLAMEGRAPH, "large.folded"),
    }
    rounds = [[bench.run(*command, output=name) for name, command in commands.items()] for _ in bench.repeats(5)]
    for name in commands:
        assert "__libc_start_main" in (bench.folder / name).read_text(), f"{name} is not a flame graph"
    for clock in ("wall", "cpu"):
        ours, theirs = (statistics.median(getattr(runs[i], f"{clock}_seconds") for runs in rounds) for i in (0, 1))
        yield Row(f"folded to SVG, {clock} (peer: flamegraph.pl)", "ms", 1000 * ours, 1000 * theirs, ratio_at_most=0.05)
