"""The metrics of memory, from files whose blocks are known."""

import pytest

from support.profile_file import (
    CARRIED,
    END,
    ORPHANED,
    RESTART,
    UNKNOWN,
    Binary,
    HeapRecording,
    file_of,
    function,
    section,
    tagged,
)

APP = Binary("/usr/bin/app")
SECOND = 10**9
OTHER = (20, 20, "other", "other")
EXPECTED = {
    "alloc": {"keep": 100, "spike": 5000, "late": 700, "churn": 64_000, "unsure": 30, "orphan": 9},
    "allocations": {"keep": 1, "spike": 1, "late": 1, "churn": 1000, "unsure": 1, "orphan": 1},
    "live": {"keep": 100, "orphan": 9},
    "peak": {"keep": 100, "spike": 5000},
}


def at(name):
    return function(APP, "main"), function(APP, name)


def known_heap():
    recording = HeapRecording()
    recording.block(*at("orphan"), size=9, lifetime=SECOND, fate=ORPHANED, thread=OTHER)
    recording.block(*at("keep"), size=100, time=SECOND)
    recording.block(*at("spike"), size=5000, time=2 * SECOND, block_id=77).end(77, 3 * SECOND)
    recording.block(*at("churn"), size=64, time=4 * SECOND, lifetime=100, sharers=1000)
    recording.block(*at("late"), size=700, time=5 * SECOND, lifetime=2 * SECOND)
    return recording.block(*at("unsure"), size=30, time=8 * SECOND, block_id=78).end(78, 9 * SECOND, UNKNOWN)


@pytest.fixture
def save(tmp_path):
    def save_as(content, name="heap.dwell"):
        (tmp_path / name).write_bytes(bytes(content))
        return tmp_path / name

    return save_as


def by_function(dwell, metric, *arguments):
    return {stack[-1]: weight for stack, weight in dwell.folded("--metric", metric, *arguments).weights.items()}


@pytest.mark.parametrize("format_name", ["dwell", "pprof", "jfr"])
def test_the_metrics_come_from_blocks_and_survive_export(dwell, save, tmp_path, format_name):
    path, copy = save(known_heap()), tmp_path / "copy"
    dwell("export", path, "-f", format_name, "-o", copy)
    for metric, expected in EXPECTED.items():
        assert by_function(dwell, metric, path) == by_function(dwell, metric, copy) == expected


def test_a_fate_may_come_after_a_restart_or_never(dwell, save):
    first = HeapRecording().block(*at("a"), size=10, block_id=5).block(*at("b"), size=20, block_id=6)
    second = HeapRecording().end(5, SECOND).end(99, SECOND)
    chunks = first.payload(), tagged(RESTART, b"\0") + second.payload(), section(END, [(0,)])
    assert by_function(dwell, "live", save(file_of(*chunks))) == {"b": 20}
    assert by_function(dwell, "live", save(file_of(chunks[0]))) == {"a": 10, "b": 20}


@pytest.mark.parametrize(
    ("selection", "metric", "expected"),
    [
        (("--time", "1500ms..2500ms"), "live", {"keep": 100, "spike": 5000}),
        (("--time", "4s..6s"), "live", {"keep": 100, "late": 700}),
        (("--time", "4s..6s"), "alloc", {"churn": 64_000, "late": 700}),
        (("--time", "4s.."), "peak", {"keep": 100, "late": 700}),
        (("--time", "8s..8500ms"), "live", {"keep": 100}),
        (("--time", "0.."), "live", EXPECTED["live"]),
        (("--process", "other"), "live", {"orphan": 9}),
        (("--ignore", "spike"), "peak", {"keep": 100}),
    ],
)
def test_a_selection_and_its_copy_agree(dwell, save, tmp_path, selection, metric, expected):
    path = save(known_heap())
    assert by_function(dwell, metric, path, *selection) == expected
    dwell("export", path, *selection, "-o", tmp_path / "part.dwell")
    assert by_function(dwell, metric, tmp_path / "part.dwell") == expected


def periods(save):
    first, second, third = (HeapRecording(start_unix_ns=(1_700_000_000 + 10 * n) * SECOND) for n in range(3))
    for number, name in enumerate(("keep", "brief", "long"), 1):
        first.block(*at(name), size=100 * number, time=SECOND, block_id=number)
        second.block(*at(name), size=100 * number, time=-9 * SECOND, block_id=number, flags=CARRIED)
        if name != "brief":
            third.block(*at(name), size=100 * number, time=-19 * SECOND, block_id=number, flags=CARRIED)
    second.end(2, SECOND)
    third.end(3, SECOND).block(*at("new"), size=7, time=2 * SECOND, block_id=4)
    return [save(period, f"{n}.dwell") for n, period in enumerate((first, second, third))]


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1), (0, 2)])
def test_the_periods_of_a_loop_join_their_blocks(dwell, save, order):
    files = [periods(save)[n] for n in order]
    assert by_function(dwell, "live", *files) == {"keep": 100, "new": 7}
    assert by_function(dwell, "alloc", *files) == {"keep": 100, "brief": 200, "long": 300, "new": 7}
    assert by_function(dwell, "peak", *files) == {"keep": 100, "brief": 200, "long": 300}


def test_one_period_holds_what_it_did_not_allocate(dwell, save):
    last = periods(save)[2]
    assert by_function(dwell, "alloc", last) == {"new": 7}
    assert by_function(dwell, "live", last) == {"keep": 100, "new": 7}


def test_what_is_unsure_is_said(dwell, save):
    recording = HeapRecording(interval=1 << 20, counters={8: 3, 9: 1}).footprint(SECOND, 5 << 20)
    for _ in range(400):
        recording.block(*at("leak"), size=1)
    path = save(recording.block(*at("unsure"), size=1 << 30, lifetime=1, fate=UNKNOWN))
    info = dwell.json("info", path)
    assert info["metrics"]["live"]["standard_error"] == pytest.approx(20 << 20, rel=1e-3)
    assert (info["lost_allocations"], info["lost_frees"]) == (3, 1)
    assert info["heap"] == {
        "interval_bytes": 1 << 20,
        "samples": 401,
        "unknown_fate_bytes": 1 << 30,
        "largest_resident_bytes": 5 << 20,
    }
    assert "live: 400 MiB +/-9.8%" in dwell("info", path).stdout
    for command in (("report",), ("export", "-f", "svg")):
        text = " ".join(dwell(*command, "--metric", "live", path).stdout.split())
        assert "400 samples at one in 1.00 MiB (total +/-9.8%)" in text
        assert "3 sampled allocations were lost" in text
        assert "Another 1.00 GiB may be live" in text


@pytest.mark.parametrize(("size", "significant"), [(64, False), (64 << 20, True)])
def test_diff_knows_that_only_small_blocks_are_seen_by_chance(dwell, save, size, significant):
    files = []
    for count in (20, 22):
        recording = HeapRecording(interval=512 << 10)
        for _ in range(count):
            recording.block(*at("site"), size=size)
        files.append(save(recording, f"{count}.dwell"))
    assert ("within noise" not in dwell("diff", *files).stdout) == significant


def test_two_open_blocks_cannot_have_one_id(dwell, save):
    twins = HeapRecording().block(*at("a"), size=1, block_id=5).block(*at("b"), size=1, block_id=5)
    assert "blocks section is out of range" in dwell("report", save(twins), status=2).stderr
