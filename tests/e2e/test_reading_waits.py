"""Waits in files, selections, report, info and the flame graph, on profiles whose contents are known exactly."""

import re
from xml.etree import ElementTree

import pytest

from support.profile_file import (
    BEGAN_EARLIER,
    END,
    KERNEL,
    RESTART,
    UNFINISHED,
    Binary,
    Recording,
    WallRecording,
    file_of,
    function,
    section,
    tagged,
)

MS = 1_000_000
APP, LIBC, LINUX = Binary("/opt/app", "aa11"), Binary("/lib/libc.so.6", "bb22"), Binary("[kernel]", flags=KERNEL)
MAIN, WORK, UPDATE, PARK = (function(APP, name) for name in ("main", "work", "update", "park"))
LOCK, UNLOCK, COND = (function(LIBC, f"pthread_{name}") for name in ("mutex_lock", "mutex_unlock", "cond_wait"))
FUTEX = function(LINUX, "futex_wait")
POOL = [(10, 100 + n, "app", "pool") for n in range(50)]


def server() -> WallRecording:
    """One busy thread and fifty parked ones, for a second. Nothing accounts for 100 ms of the busy one."""
    recording = WallRecording(duration_ns=1000 * MS).live(1000 * MS)
    recording.run(MAIN, WORK, count=450).run(MAIN, UPDATE, count=150)
    recording.wait(MAIN, UPDATE, LOCK, FUTEX, cause="lock", time_us=600_000, length=200 * MS)
    recording.wait(MAIN, UPDATE, LOCK, FUTEX, cause="cpu", time_us=800_000, length=100 * MS)
    recording.blame(MAIN, WORK, UNLOCK, time_us=800_000, weight=200 * MS)
    for thread in POOL:
        parked = {"thread": thread, "length": 500 * MS}
        recording.wait(PARK, COND, FUTEX, cause="condition", flags=BEGAN_EARLIER | UNFINISHED, **parked)
        recording.extend(flags=UNFINISHED, **parked).live(1000 * MS, thread)
    return recording


@pytest.fixture(autouse=True)
def save(tmp_path, monkeypatch):
    monkeypatch.delenv("COLUMNS", raising=False)
    monkeypatch.setenv("LC_ALL", "C")

    def save_as_default(recording):
        (tmp_path / "profile.dwell").write_bytes(bytes(recording))

    save_as_default(server())
    return save_as_default


def stacks(dwell, *options) -> dict[str, float]:
    lines = dwell("export", "-f", "folded", "--user", *options).stdout.splitlines()
    return {stack: int(weight) / MS for stack, weight in (line.rsplit(" ", 1) for line in lines)}


def words(text: str) -> list[str]:
    return [" ".join(line.split()) for line in text.splitlines()]


RUNNING = {"app;main;work": 450, "app;main;update": 150}
LOCKED, RUNNABLE = (f"app;main;update;pthread_mutex_lock;[wait:{cause}]" for cause in ("lock", "cpu"))
PARKED = "app;park;pthread_cond_wait;[wait:condition]"
WAITING = {LOCKED: 200, RUNNABLE: 100, PARKED: 50_000}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", RUNNING | WAITING),
        ("--metric wall", RUNNING | WAITING),
        ("--metric cpu", RUNNING),
        ("--metric wait", WAITING),
        ("--metric blame", {"app;main;work;pthread_mutex_unlock": 200}),
        ("--metric wait --no-idle", {LOCKED: 200, RUNNABLE: 100}),
        ("--focus wait:lock", {LOCKED: 200}),
        ("--time 700ms..850ms", {LOCKED: 100, RUNNABLE: 50, PARKED: 50 * 150}),
        ("--time 800ms..", {RUNNABLE: 100, PARKED: 50 * 200}),
        ("--time 1s..", {}),
    ],
)
def test_a_selection_is_the_same_viewed_or_saved(dwell, options, expected):
    assert stacks(dwell, *options.split()) == expected
    dwell("export", *options.split(), "-o", "part.dwell")
    assert stacks(dwell, "part.dwell") == expected


def test_pieces_join_across_a_restart_and_a_renaming(dwell, save):
    first = WallRecording().wait(MAIN, cause="sleep", length=3 * MS, flags=UNFINISHED)
    second = WallRecording().extend(length=50 * MS, thread=POOL[0])  # of no wait
    second.extend(length=4 * MS, thread=(10, 10, "app", "renamed")).extend(length=600 * MS)  # of one that has ended
    save(file_of(first.payload(), tagged(RESTART, b"\0") + second.payload(), section(END, [(0,)]), version=(1, 1)))
    assert stacks(dwell) == {"app;main;[wait:sleep]": 7}
    assert dwell.json("info")["samples"] == 1


def test_a_wait_in_the_kernel_alone_keeps_a_frame(dwell, save):
    save(WallRecording().wait(FUTEX, cause="other", length=MS))
    assert stacks(dwell) == {"app;[kernel];[wait:other]": 1}


def test_parked_threads_do_not_bury_the_busy_one(dwell):
    page = words(dwell("report").stdout)
    assert "On the CPU: 600 ms, 600 samples at 999 Hz" in page
    assert "75.0% 450 ms 75.0% app work" in page
    waiting = page[page.index("Waiting: 50.3 s, summed over threads") :]
    assert waiting[3:9] == [
        "99.4% 50.0 s condition",
        "99.4% 50.0 s park > pthread_cond_wait",
        "0.4% 200 ms lock",
        "0.4% 200 ms update > pthread_mutex_lock",
        "0.2% 100 ms cpu (runnable)",
        "0.2% 100 ms update > pthread_mutex_lock",
    ]
    assert "dwell waits" in waiting[-1]
    assert "100.0% 200 ms work > pthread_mutex_unlock" in words(dwell("report", "--metric", "blame").stdout)


def test_a_program_that_only_sleeps_is_a_short_page(dwell, save):
    sleep = (MAIN, function(LIBC, "sleep"), function(LIBC, "clock_nanosleep"), FUTEX)
    save(WallRecording(duration_ns=1001 * MS).run(MAIN, WORK).wait(*sleep, cause="sleep", length=1000 * MS))
    page = dwell("report").stdout
    assert "100.0% 1.00 s main > sleep" in words(page)
    assert "work" not in page
    assert "work" in dwell("report", "--limit", 0).stdout


def test_folded_stacks_split_as_their_recording_does(dwell):
    dwell("export", "-o", "wall.folded")
    recorded, folded = dwell.json("report"), dwell.json("report", "wall.folded")
    assert (recorded["metric"], recorded["total"], recorded["waiting"]) == ("wall", 50_900 * MS, 50_300 * MS)
    assert folded["waits"] == recorded["waits"]
    places = [{"function": "update", "call": "pthread_mutex_lock", "total": 200 * MS}]
    assert recorded["waits"][1] == {"cause": "lock", "total": 200 * MS, "places": places}
    assert "On the CPU" in dwell("report", "wall.folded").stdout


def test_threads_are_split_by_state_with_the_busy_first(dwell):
    rows = dwell.json("report", "--table", "threads")["rows"]
    parts = [[row[key] // MS for key in ("cpu", "runnable", "blocked")] for row in rows]
    assert parts == [[600, 100, 200]] + [[0, 0, 1000]] * len(POOL)
    page = words(dwell("report", "--table", "processes").stdout)
    assert page[-2:] == ["total wall cpu runnable blocked pid process", "100.0% 50.9 s 600 ms 100 ms 50.2 s 10 app"]


def test_a_wait_lies_in_the_binary_that_waited(dwell):
    rows = dwell.json("report", "--table", "binaries", "--user", "--time", "700ms..")["rows"]
    assert {row["path"]: row["self"] // MS for row in rows} == {LIBC.path: 200 + 50 * 300, APP.path: 0}
    counts = {binary["path"]: binary["self_samples"] for binary in dwell.json("info")["binaries"]}
    assert counts == {APP.path: 600, LIBC.path: 0, LINUX.path: 52}


def test_info_counts_waits_but_not_blame(dwell):
    info = dwell.json("info")
    assert (info["samples"], info["complete_samples"], info["wait_samples"]) == (652, 652, 52)
    totals = {name: (metric["total"] // MS, metric["samples"]) for name, metric in info["metrics"].items()}
    assert totals == {"wall": (50_900, 652), "cpu": (600, 600), "wait": (50_300, 52), "blame": (200, 1)}


def test_info_finds_the_thread_whose_time_is_missing(dwell):
    lifetimes = dwell.json("info")["lifetimes"]
    assert (lifetimes["threads"], lifetimes["lifetime_ns"], lifetimes["remainder_ns"]) == (51, 51_000 * MS, 100 * MS)
    worst = lifetimes["largest_remainders"][0]
    assert (worst["tid"], worst["remainder_ns"]) == (10, 100 * MS)
    assert 1 * MS < worst["noise_ns"] < 5 * MS
    page = dwell("info").stdout
    assert re.search(r"remainder +100 ms \(0\.2%\) unaccounted for, beyond", page)
    assert re.findall(r"\(tid (\d+)\)", page) == ["10"]


def test_tallies_follow_threads_and_nothing_else(dwell):
    assert dwell.json("info", "--thread", "pool")["lifetimes"]["lifetime_ns"] == 50_000 * MS
    assert dwell.json("info", "profile.dwell", "profile.dwell")["lifetimes"]["remainder_ns"] == 200 * MS
    for option in ("--time=..1s", "--focus=main", "--ignore=main", "--metric=wait"):
        assert "lifetimes" not in dwell.json("info", option)


def test_merging_with_cpu_time_alone_is_noted(dwell, tmp_path):
    (tmp_path / "cpu.dwell").write_bytes(bytes(Recording().add(MAIN, weight=MS)))
    for files in (("cpu.dwell", "profile.dwell"), ("profile.dwell", "cpu.dwell")):
        assert "--metric chooses" in dwell("report", *files).stderr
        assert dwell.json("report", "--metric", "cpu", *files)["total"] == 601 * MS


def test_info_says_what_is_missing(dwell, save):
    assert "without BPF" not in dwell("info").stdout
    recording = server()
    recording.collector, recording.counters = 2, {5: 7 * MS, 6: 3, 7: 9}
    save(recording)
    page = " ".join(dwell("info").stdout.split())
    for phrase in ("7.00 ms of waits", "the waits of 3 threads", "9 of the system calls", "no wakers and no blame"):
        assert phrase in page
    assert dwell.json("info")["has_wakers"] is False
    assert "The waits of 3 threads are missing" in dwell("report").stdout


def test_the_flame_graph_tells_waiting_from_running(dwell, save):
    save(server().run(MAIN, UPDATE, LOCK, FUTEX))
    picture = ElementTree.fromstring(dwell("export", "-f", "svg", "--no-idle", input=b"").stdout)
    groups = [(group.get("class", "").split(), "".join(group.itertext())) for group in picture.iterfind(".//{*}g")]
    kinds = {text.split()[0]: classes[1] for classes, text in groups if classes[:1] == ["box"]}
    assert kinds["update"] == "user"
    assert (kinds["pthread_mutex_lock"], kinds["futex_wait_[k]"]) == ("waiting", "waiting-kernel")
    assert (kinds["[wait:lock]"], kinds["[wait:cpu]"]) == ("lock", "cpu")
    key = [text for classes, text in groups if classes[:1] == ["key"]]
    assert key[-2:] == ["cpu (runnable)", "lock"]
