"""Ratios between events, from perf.data files with known counts."""

import pytest

from support import perf_data as perf

FAST, SLOW, RARE = "[app+0x100]", "[app+0x200]", "[app+0x300]"


@pytest.fixture
def save(tmp_path):
    def write(events: dict) -> str:
        """Each event has, for each function, the periods of its samples."""
        data = perf.PerfData([perf.Event(name, perf.PLAIN, config=number) for number, name in enumerate(events)])
        data.name("app")
        data.map("/absent/app", 0x400000)
        for number, functions in enumerate(events.values()):
            for name, periods in functions.items():
                for period in periods:
                    data.sample(len(data.records), 0x400000 + int(name[5:-1], 16), event=number, period=period)
        (tmp_path / "perf.data").write_bytes(data.file())
        return "perf.data"

    return write


def ratios(dwell, *arguments) -> tuple[list, dict]:
    table = dwell.json("report", "--table", "ratios", *arguments)
    pairs = [(ratio["numerator"], ratio["denominator"]) for ratio in table["ratios"]]
    return pairs, {row["name"]: row["values"] for row in table["rows"]} | {"all": table["all"]["values"]}


def test_ratios_go_by_weight_and_are_withheld_without_enough_samples(dwell, save):
    file = save(
        {
            "cycles": {FAST: [1000] * 400, SLOW: [1000] * 800, RARE: [1000] * 19},
            "instructions": {FAST: [3000] * 400, SLOW: [1000] * 200, RARE: [1000] * 100},
            "LLC-loads": {SLOW: [100] * 80},
            "LLC-load-misses": {SLOW: [50] * 40, FAST: [1] * 50 + [10_000]},
        }
    )
    pairs, rows = ratios(dwell, file)
    assert pairs == [("instructions", "cycles"), ("LLC-load-misses", "instructions"), ("LLC-load-misses", "LLC-loads")]
    assert list(rows)[:3] == [SLOW, FAST, RARE]
    assert (rows[SLOW], rows[FAST], rows[RARE]) == ([0.25, 10, 0.25], [3, None, None], [None] * 3)
    assert rows["all"][0] == pytest.approx(1500 / 1219)
    assert ratios(dwell, file, "--focus", "0x200")[1]["all"] == rows[SLOW]

    lines = [line.split() for line in dwell("report", file).stdout.splitlines()]
    assert ["65.6%", "0.25", "~10.0", "~25.0%", SLOW] in lines
    assert ["32.8%", "3.00", "-", "-", FAST] in lines
    assert "1.6% in 1 more function with too few samples".split() in lines


def test_only_events_of_the_same_cores_and_levels_are_compared(dwell, save):
    def counts(period):
        return {FAST: [period] * 20}

    file = save({"cycles:u": counts(10), "instructions": counts(50)})
    assert "no two of its events make a ratio" in dwell("report", file, "--table", "ratios", status=2).stderr
    assert "IPC" not in dwell("report", file).stdout

    file = save(
        {
            "cpu_core/cycles/uP": counts(10),
            "cpu_atom/cycles/uP": counts(30),
            "cpu_core/instructions/u": counts(50),
            "cpu_atom/instructions/u": counts(30),
        }
    )
    assert ratios(dwell, file)[1][FAST] == [2]
    assert ratios(dwell, file, "--metric", "cpu_core/cycles/uP")[1][FAST] == [5]
