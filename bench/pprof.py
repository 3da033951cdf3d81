"""From a pprof profile to a report, beside go tool pprof."""

import gzip
import random
import re
import statistics
import subprocess
from collections.abc import Iterator

from bench.bench import Bench
from bench.table import Row
from support.pprof_file import Pprof

RECORDS = 100_000
FUNCTIONS = 10_000
LOCATIONS = 40_000
PERIOD_NS = 10_000_000


def large_profile(seed: int) -> bytes:
    """As a busy Go service's: stacks that branch off one another, inlined calls, and a label on each record."""
    dice = random.Random(seed)
    profile = Pprof(("samples", "count"), ("cpu", "nanoseconds"))
    profile.period("cpu", "nanoseconds", PERIOD_NS)
    program = profile.mapping(0x400000, 0x4000000, 0, "/srv/shop")
    names = [f"shop/part{n % 40}.(*Handler{n % 300}).step{n}" for n in range(FUNCTIONS)]
    locations = [
        profile.location(*dice.choices(names, k=1 + (n % 5 == 0)), mapping=program, address=0x401000 + 16 * n, line=n)
        for n in range(LOCATIONS)
    ]
    stacks = [tuple(locations[:5])]
    while len(stacks) < RECORDS:
        older = dice.choice(stacks)
        stacks.append(
            (*older[: max(5, len(older) - dice.randrange(3))], *dice.choices(locations, k=dice.randint(1, 5)))
        )
    dice.shuffle(stacks)
    for rank, stack in enumerate(stacks, 1):
        count = 1 + RECORDS // rank
        profile.add(stack, count, count * PERIOD_NS, route=f"/api/{rank % 20}")
    return gzip.compress(bytes(profile), 1)


def pprof(bench: Bench) -> Iterator[Row]:
    """A pprof profile of 100,000 records to a report. The peer is go tool pprof -top."""
    (bench.folder / "large.pb.gz").write_bytes(large_profile(1))
    tool = subprocess.check_output(["go", "tool", "-n", "pprof"], text=True).strip()  # without go's own start-up
    commands = {
        "dwell.txt": bench.dwell.command("report", "large.pb.gz"),
        "peer.txt": (tool, "-top", "-symbolize=none", "large.pb.gz"),
    }
    rounds = [[bench.run(*command, output=name) for name, command in commands.items()] for _ in bench.repeats(5)]
    hottest = {re.search(r"shop/part\S+", (bench.folder / name).read_text())[0] for name in commands}
    assert len(hottest) == 1, f"they disagree on the hottest function: {hottest}"
    for clock in ("wall", "cpu"):
        ours, theirs = (statistics.median(getattr(runs[i], f"{clock}_seconds") for runs in rounds) for i in (0, 1))
        yield Row(
            f"pprof to a report, {clock} (peer: go tool pprof)", "ms", 1000 * ours, 1000 * theirs, ratio_at_most=0.2
        )
