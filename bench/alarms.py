"""How often `dwell diff` raises an alarm on real recordings: of one program, and of one that has grown."""

import random
from collections.abc import Iterator

from bench.bench import WORKLOADS, Bench
from bench.table import Row

RECORDINGS = 20
GATE = ("--fail-above", "2%")
DIGESTS = {"same": 5, "grown": 12}


def alarm_percent(bench: Bench, runs: int, other: str, *options: str) -> float:
    """Over random draws of recordings. No draw has one recording twice."""
    dice = random.Random(1)
    alarms = []
    for _ in bench.repeats(100):
        drawn = dice.sample(range(RECORDINGS), 2 * runs)
        base, new = [f"same{n}" for n in drawn[:runs]], [f"{other}{n}" for n in drawn[runs:]]
        result = bench.dwell("diff", *base, "--versus", *new, *GATE, *options, status=None)
        assert result.returncode in (0, 1), result.stderr
        alarms.append(result.returncode)
    return 100 * sum(alarms) / len(alarms)


def alarms(bench: Bench) -> Iterator[Row]:
    """False alarms and findings of diff --fail-above, on repeated recordings of python3."""
    for n in range(RECORDINGS):
        for name, digests in DIGESTS.items():
            command = ("/usr/bin/python3", WORKLOADS / "fixed.py", digests)
            bench.run(*bench.dwell.command("record", "-o", f"{name}{n}", "--", *command))
    same, grown = ([f"{name}{n}" for n in range(RECORDINGS)] for name in DIGESTS)
    result = bench.dwell.json("diff", *same, "--versus", *grown, "--metric", "cpu")
    most = result["functions"][0]
    yield Row(
        "one function's growth, of the total", "%", 100 * (most["new_self"] - most["base_self"]) / result["base_total"]
    )
    for runs in (1, 3, 5):
        for what, *options in (("wall",), ("cpu", "--metric=cpu"), ("cpu shares", "--metric=cpu", "--normalize")):
            false_percent = alarm_percent(bench, runs, "same", *options)
            yield Row(f"{runs} a side, {what}: false alarms", "%", false_percent, at_most=5 if runs > 1 else None)
            yield Row("  growth found", "%", alarm_percent(bench, runs, "grown", *options))
