"""What a fleet pushes: profiles of services whose hot stacks recur, and whose rare ones keep changing."""

import gzip
import itertools
import random
from collections import Counter

from support.pprof_file import Pprof

STACKS_PER_PROFILE = 300
KNOWN_STACKS = 20_000  # of one service, drawn by Zipf's law
FUNCTIONS = 3_000
LINES_PER_FUNCTION = 4
PERIOD_NS = 10_000_000
INTERVAL_NS = 15 * 10**9


class Service:
    """As a Go program's: stacks of about 20 frames that branch off one another, with lines and inlined calls."""

    def __init__(self, name: str, seed: int = 1) -> None:
        self.name = name
        self.dice = dice = random.Random(f"{name} {seed}")
        self.names = [f"example.org/{name}/part{n % 40}.(*Handler{n % 300}).step{n}" for n in range(FUNCTIONS)]
        sites = range(FUNCTIONS * LINES_PER_FUNCTION)
        self.stacks = [tuple(dice.choices(sites, k=10))]
        while len(self.stacks) < KNOWN_STACKS:
            older = self.stacks[int(len(self.stacks) * dice.random() ** 2)]
            kept = max(6, len(older) - dice.randrange(3))
            self.stacks.append((*older[:kept], *dice.choices(sites, k=dice.randint(1, 4))))
        self.weights = list(itertools.accumulate(1 / rank for rank in range(1, KNOWN_STACKS + 1)))

    def draw(self) -> Counter[tuple[int, ...]]:
        """One interval's count of samples for each stack."""
        counts: Counter[tuple[int, ...]] = Counter()
        while missing := STACKS_PER_PROFILE - len(counts):
            counts.update(self.dice.choices(self.stacks, cum_weights=self.weights, k=missing))
        return counts

    def pprof(self, time_ns: int = 0) -> bytes:
        """The next interval, uncompressed, as cpu/nanoseconds. With a `time_ns` of 0 it has no time."""
        profile = Pprof(("cpu", "nanoseconds"))
        profile.period("cpu", "nanoseconds", PERIOD_NS)
        profile.set(9, time_ns)
        profile.set(10, INTERVAL_NS)
        program = profile.mapping(0x400000, 0x4000000, 0, f"/srv/{self.name}")
        counts = self.draw()
        locations = {}
        for site in dict.fromkeys(itertools.chain(*counts)):
            functions = [site // LINES_PER_FUNCTION, *([site * 7 % FUNCTIONS] if site % 5 == 0 else [])]
            names = (self.names[function] for function in functions)
            locations[site] = profile.location(*names, mapping=program, address=0x401000 + 48 * site, line=site % 900)
        for stack, count in counts.items():
            profile.add([locations[site] for site in stack], count * PERIOD_NS)
        return bytes(profile)

    def gzipped(self, time_ns: int = 0) -> bytes:
        return gzip.compress(self.pprof(time_ns), 6, mtime=0)
