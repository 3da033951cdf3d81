"""The tables of leaks and of short-lived blocks, and sampling errors, from files whose blocks are known."""

import math
import random
from collections import Counter
from itertools import accumulate

import pytest

from support.profile_file import CARRIED, HELD, ORPHANED, UNKNOWN, Binary, HeapRecording, Location, Recording, function

APP = Binary("/usr/bin/app")
MS = 10**6
SECOND = 10**9
END = 10 * SECOND
INTERVAL = 512 * 1024


def at(*names):
    return [function(APP, name) for name in ("main", *names)]


def allocate(recording, name, times, *, size=1000, lasts=None, **more):
    """A block at each of the times, which is freed after `lasts` if that is before the end."""
    for time in times:
        is_freed = lasts and time + lasts < END
        recording.block(*at(*name.split(";")), size=size, time=time, lifetime=lasts if is_freed else 0, **more)
    return recording


def every(step, start=0, end=END):
    return range(start + step // 2, end, step)


@pytest.fixture
def report(dwell, tmp_path):
    def run(recording, table, *options, as_text=False):
        (tmp_path / "profile.dwell").write_bytes(bytes(recording))
        arguments = ("report", "--table", table, *options)
        return dwell(*arguments).stdout if as_text else dwell.json(*arguments)

    return run


def verdicts(table):
    return {row["stack"][-1]: row["verdict"] for row in table["rows"]}


def server():
    recording = allocate(HeapRecording(), "start_up", [0] * 50)
    allocate(recording, "leak", every(100 * MS))
    allocate(recording, "cache", every(20 * MS, end=7 * SECOND))
    allocate(recording, "churn", every(10 * MS), lasts=2 * SECOND)
    allocate(recording, "one_load", every(10 * MS, 7 * SECOND, 8 * SECOND))
    for start in range(0, END, SECOND):
        allocate(recording, "batch", [start + 900 * MS] * 100, lasts=200 * MS)
    for power, time in enumerate((1, 2, 4, 8)):
        allocate(recording, "array", [time * SECOND], size=1024 << power, lasts=time * SECOND)
    return allocate(recording, "freed", every(100 * MS, end=9 * SECOND), lasts=MS)


def test_a_leak_is_told_from_what_is_kept_and_from_churn(report):
    table = report(server(), "leaks")
    assert verdicts(table) == {
        "leak": "growing",
        "array": "unsure",
        "one_load": "unsure",
        "start_up": "kept",
        "cache": "kept",
        "churn": "churn",
        "batch": "churn",
    }
    leak = table["rows"][0]
    assert (leak["bytes"], leak["blocks"], leak["bytes_per_second"]) == (100_000, 100, 10_000)
    assert (leak["mean_age_ns"], leak["sigmas"]) == (5 * SECOND, round(math.sqrt(50), 1))
    text = report(server(), "leaks", as_text=True)
    assert "keeps growing in 1 place, by 9.77 KiB/s." in text and "+/-" not in text
    assert text.index("Growing") < text.index("leak ") < text.index("Allocated and kept") < text.index("start_up ")


def test_the_selection_applies(report):
    assert verdicts(report(server(), "leaks", "--focus", "cache")) == {"cache": "kept"}
    assert verdicts(report(server(), "leaks", "--focus", "cache", "--time", "0..6s")) == {"cache": "growing"}
    assert "leaves no blocks" in report(server(), "leaks", "--focus", "nothing", as_text=True)
    brief = report(server(), "leaks", "--time", "2s..2500ms")
    assert brief["too_short"] and set(verdicts(brief).values()) == {"too_brief"}
    assert "Too short to tell" in report(server(), "leaks", "--time", "2s..2500ms", as_text=True)


def test_sampling_noise_is_seldom_taken_for_a_leak_and_errors_cover_the_truth(report):
    chance, recording = random.Random(7), HeapRecording(interval=INTERVAL)

    def sampled_times(per_second):
        time = 0
        while (time := time + round(chance.expovariate(per_second) * SECOND)) < END:
            yield time

    for n in range(300):
        for time in sampled_times(chance.choice((1, 4, 16))):
            allocate(recording, f"steady{n}", [time], lasts=round(chance.expovariate(1) * SECOND) + 1)
    for n in range(100):
        allocate(recording, f"leak{n}", sampled_times(6))
    rows = report(recording, "leaks")["rows"]
    growing = [row for row in rows if row["verdict"] == "growing"]
    leaks = [row for row in rows if row["stack"][-1].startswith("leak")]
    assert sum(row not in leaks for row in growing) <= 1
    assert sum(row in growing for row in leaks) >= 95
    covered = [abs(r["bytes_per_second"] - 6 * INTERVAL) < 2 * r["bytes_per_second_standard_error"] for r in leaks]
    assert 88 <= sum(covered) < 100


def test_a_leak_with_many_stacks_is_found_by_its_last_frame(report):
    recording = allocate(HeapRecording(), "start_up;new_node", [0] * 5)
    allocate(recording, "cache;new_node", every(100 * MS), lasts=2 * SECOND)
    for n, time in enumerate(every(250 * MS)):
        allocate(recording, f"rule{n};new_node", [time], size=1000 + (n == 30))
    leak, kept, *_ = report(recording, "leaks")["rows"]
    assert (leak["verdict"], leak["stack"], leak["stacks"]) == ("growing", ["main", "rule30", "new_node"], 35)
    assert (kept["verdict"], kept["bytes"]) == ("kept", 5000)


def test_unknown_fates_and_earlier_periods_are_no_growth(report):
    recording = allocate(HeapRecording(), "carried", range(-END, 0, 100 * MS), flags=CARRIED)
    allocate(recording, "lost", every(100 * MS), fate=UNKNOWN)
    table = report(recording, "leaks")
    assert (verdicts(table), table["unknown_bytes"]) == ({"carried": "kept"}, 100_000)
    assert table["rows"][0]["oldest_ns"] == 2 * END
    assert "whether it was freed is not known" in report(recording, "leaks", as_text=True)


def test_what_short_processes_leave_at_exit_is_no_growth(report):
    recording = allocate(HeapRecording(), "make", [0])
    for pid, start in enumerate(range(0, END, 2 * SECOND), 100):
        for age in every(50 * MS, end=2 * SECOND):
            where = {"time": start + age, "lifetime": 2 * SECOND - age, "thread": (pid, pid, "cc", "cc")}
            recording.block(*at("compile"), size=1000, fate=ORPHANED, **where)
    assert verdicts(report(recording, "leaks")) == {"make": "kept", "compile": "too_brief"}
    assert verdicts(report(recording, "leaks", "--process", "101")) == {"compile": "growing"}


def interpreter(last_fate=ORPHANED, freed_at=END - 200 * MS):
    """`items` grows until it is freed, over 100 ms. `lost` grows too, and `request` comes and goes until then."""
    recording = HeapRecording()
    for time in every(100 * MS, end=freed_at):
        recording.block(*at("items"), size=1000, time=time, lifetime=freed_at + time // 100 - time)
        recording.block(*at("request"), size=100, time=time, lifetime=40 * MS)
        if last_fate == ORPHANED:
            recording.block(*at("lost"), size=100, time=time, lifetime=END - time, fate=ORPHANED)
    return recording.block(*at("start_up"), size=10) if last_fate == HELD else recording


def test_growth_is_judged_before_the_teardown(report):
    table = report(interpreter(), "leaks")
    assert verdicts(table) == {"items": "growing", "lost": "growing"}
    assert [(row["bytes"], row["teardown_bytes"]) for row in table["rows"]] == [(98_000, 98_000), (9800, 0)]
    assert table["rows"][0]["bytes_per_second"] == pytest.approx(10_000, rel=0.02)
    assert table["teardown_ns"] == pytest.approx(200 * MS, abs=MS)
    text = " ".join(report(interpreter(), "leaks", as_text=True).split())
    assert "before the teardown: 95.7 KiB of it was freed in the last 200 ms" in text and "not freed" in text
    assert verdicts(report(interpreter(last_fate=None), "leaks")) == {"items": "growing"}


def test_a_fall_is_no_teardown_unless_the_process_ends_with_it(report):
    still_at_work = interpreter(freed_at=8 * SECOND)
    for time in every(10 * MS, 8 * SECOND):
        still_at_work.block(*at("request"), size=500, time=time, lifetime=2 * MS)
    for recording, options in (
        (interpreter(last_fate=HELD), ()),
        (interpreter(freed_at=6 * SECOND), ()),
        (interpreter(last_fate=None, freed_at=6 * SECOND).footprint(END, 4096), ()),
        (interpreter(last_fate=None).footprint(END, 4096), ("--time", "0..9950ms")),
        (still_at_work, ()),
    ):
        table = report(recording, "leaks", *options)
        assert table["teardown_ns"] < 10 * MS and "items" not in verdicts(table)


def test_jfr_keeps_the_blocks(dwell, report):
    recording = allocate(interpreter(), "carried", [-SECOND], flags=CARRIED, lasts=3 * SECOND)
    recording.block(*at("temporary"), size=64, lifetime=200, sharers=900).block(*at("odd"), size=7, fate=UNKNOWN)
    for table in ("leaks", "short-lived"):
        expected = report(recording, table)
        dwell("export", "-o", "profile.jfr")
        assert dwell.json("report", "--table", table, "profile.jfr") == expected
    for metric in ("alloc", "allocations", "live", "peak"):
        assert dwell.folded("--metric", metric, "profile.jfr") == dwell.folded("--metric", metric, "profile.dwell")


def test_stacks_without_names_can_be_told_apart(report):
    recording = HeapRecording().block(*at(), Location(APP, address=0x1230), Location(APP, address=0x9000), size=8)
    assert "app+0x1230" in report(recording, "leaks", as_text=True)


def test_the_peak_is_that_of_a_plain_search(dwell, tmp_path):
    chance = random.Random(3)
    for grid, longest in ((1, END), (MS, 50 * MS), (SECOND, 2 * SECOND)):
        recording, changes = HeapRecording(), Counter()
        for _ in range(2000):
            time, size = chance.randrange(0, END, grid), chance.choice((8, 100, 5000))
            lifetime = chance.randrange(grid, longest + 1, grid)
            recording.block(*at("work"), size=size, time=time, lifetime=lifetime)
            changes.update({time: size, time + lifetime: -size})
        (tmp_path / "profile.dwell").write_bytes(bytes(recording))
        peak = max(accumulate(changes[time] for time in sorted(changes)))
        assert dwell.folded("--metric", "peak", "profile.dwell").total == peak


@pytest.mark.parametrize("table", ["leaks", "short-lived"])
def test_a_profile_without_blocks_says_what_is_missing(dwell, tmp_path, table):
    (tmp_path / "heap.dwell").write_bytes(bytes(server()))
    (tmp_path / "cpu.dwell").write_bytes(bytes(Recording().add(*at("work"))))
    dwell("export", "heap.dwell", "-f", "pprof", "-o", "heap.pb.gz")
    assert "not when each block was allocated" in dwell("report", "heap.pb.gz", "--table", table, status=2).stderr
    assert "record -e alloc" in dwell("report", "cpu.dwell", "--table", table, status=2).stderr


def test_short_lived_blocks(report):
    recording = HeapRecording().block(*at("temporary"), size=64, lifetime=200, sharers=900)
    recording.block(*at("temporary"), size=4000, lifetime=9000, sharers=60)
    allocate(recording, "temporary", [SECOND] * 40, lasts=5 * MS)
    allocate(recording, "buffer", [SECOND], size=10**6, lasts=MS // 2)
    first, second = report(allocate(recording, "kept", [0]), "short-lived")["rows"]
    assert (first["calls"], first["all_calls"], first["bytes"]) == (960, 1000, 900 * 64 + 60 * 4000)
    assert (first["median_size_bytes"], first["median_lifetime_ns"], second["stack"][-1]) == (64, 200, "buffer")
    assert report(recording, "short-lived", "--metric", "alloc")["rows"][0]["stack"][-1] == "buffer"
    assert "960 291 KiB 96.0% 64 B 200 ns temporary" in " ".join(report(recording, "short-lived", as_text=True).split())


@pytest.mark.parametrize("metric", ["alloc", "allocations", "live", "peak"])
def test_functions_show_their_sampling_error(report, metric):
    def recording(interval):
        small = allocate(HeapRecording(interval=interval), "walk;walk;small", [0] * 100, size=8)
        return allocate(small, "huge", [0], size=100 * INTERVAL)

    functions = {row["name"]: row for row in report(recording(INTERVAL), "functions", "--metric", metric)["functions"]}
    assert functions["small"]["self_standard_error"] == pytest.approx(functions["small"]["self"] / 10, rel=0.001)
    assert functions["walk"]["total_standard_error"] == functions["small"]["self_standard_error"]
    assert functions["walk"]["self_standard_error"] == functions["huge"]["self_standard_error"] == 0
    lines = report(recording(INTERVAL), "functions", "--metric", metric, as_text=True).splitlines()
    assert [line.split()[-1] for line in lines[2:] if "+/-20%" in line] == ["small"]
    assert "standard_error" not in str(report(recording(0), "functions", "--metric", metric))
