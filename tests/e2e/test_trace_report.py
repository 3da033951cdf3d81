"""What every command makes of a file with a trace: the overview, the events counted and listed, gaps and copies."""

from pathlib import Path

import pytest

from support import profile_file as dwell_file
from support.profile_file import Binary, TraceRecording, function
from support.trace_file import HARD_IRQ, PREEMPTED, TraceFile

MS = 10**6
KFREE = 0xFFFFFFFF81000000


def game() -> TraceRecording:
    trace = TraceFile(cpus=2)
    trace.task(10, "game", pid=10)
    trace.task(11, "render", pid=10)
    trace.task(20, "backup", pid=20)
    trace.symbol(KFREE, "tcp_drop")
    names = '"%pS %s", REC->location, __print_symbolic(REC->reason, { 2, "NO_SOCKET" })'
    trace.declare("test:drop", "void *location; int reason; int delta; string device", names)
    trace.switch(100 * MS, cpu=1, previous=20, following=11, state=PREEMPTED)
    trace.switch(600 * MS, cpu=1, previous=11, following=20)
    trace.wake(90 * MS, cpu=0, tid=0, woken=11, flags=HARD_IRQ)
    trace.switch(200 * MS, cpu=0, previous=0, following=10)
    trace.add("drop", 700 * MS, cpu=0, tid=10, location=KFREE + 9, reason=2, delta=-5, device="eth\033[2J")
    recording = TraceRecording(source=trace, duration_ns=1000 * MS, scheduler="scx_lavd", unknown_events=4)
    return recording.gap(300 * MS, 100 * MS, cpu=0, lost=25).gap(350 * MS, 100 * MS, cpu=1)


def sampled_game() -> TraceRecording:
    return game().add(function(Binary("/game"), "draw"), count=3, time_us=250_000, thread=(10, 10, "game", "game"))


@pytest.fixture
def profile(tmp_path):
    path = tmp_path / "profile.dwell"
    path.write_bytes(bytes(game()))
    return path


def counts(dwell, *arguments, by=()):
    rows = dwell.json("report", "--table", "events", *arguments)["rows"]
    return {(row["name"].split(":")[1], *(row[key] for key in by)): row["count"] for row in rows}


def log(dwell, *arguments):
    return dwell.json("report", "--table", "log", *arguments)["rows"]


def test_info_counts_what_is_missing(dwell, profile):
    info = dwell.json("info")
    expected = {"events": 5, "cpus": 2, "clock": "mono", "scheduler": "scx_lavd", "unknown_events": 4, "gaps": 2}
    assert info["trace"].items() >= (expected | {"gap_ns": 150 * MS, "lost_events": 25}).items()
    assert (info["lost_samples"], [gap["lost_events"] for gap in info["trace"]["first_gaps"]]) == (25, [25, None])
    assert dwell.json("info", "--time", "500ms..")["trace"].items() >= {"events": 2, "gaps": 0}.items()
    text = dwell("info").stdout
    assert "at least 25 events lost" in text and "scx_lavd" in text and "CPU 0, for 100 ms from 300 ms" in text


def test_the_overview_offers_only_tables_that_work(dwell, profile):
    tables = dwell.json("report")["tables"]
    text = dwell("report").stdout
    assert "sched:sched_switch" in text and "2 gaps" in text and "gpu" not in tables and "log" in tables
    for table in tables:
        assert f"--table {table}" in text
        dwell("report", "--table", table)


def test_events_are_counted_by_cpu_process_and_thread(dwell, profile):
    first = dwell.json("report", "--table", "events", "--time", "..500ms")["rows"][0]
    assert first == {"name": "sched:sched_switch", "count": 2, "per_second": 4}
    assert counts(dwell, "--by", "cpu", by=["cpu"]).items() >= {("sched_switch", 0): 1, ("sched_switch", 1): 2}.items()
    by_process = counts(dwell, "--by", "process", "--process", "game", by=["pid", "process"])
    assert by_process == {("sched_switch", 10, "game"): 1, ("drop", 10, "game"): 1}
    assert counts(dwell, "--by", "thread", "--thread", "11", by=["thread"]) == {("sched_switch", "render"): 1}
    assert "leaves no events" in dwell("report", "--table", "events", "--process", "absent").stdout


def test_the_log_is_in_order_with_its_fields_and_gaps(dwell, profile):
    rows = log(dwell)
    assert [row["time_ns"] // MS for row in rows] == [90, 100, 200, 600, 700]
    assert [row["in_interrupt"] for row in rows[:2]] == [True, False]
    assert rows[-1]["fields"] == {"location": "tcp_drop", "reason": "NO_SOCKET", "delta": -5, "device": "eth\033[2J"}
    lines = dwell("report", "--table", "log").stdout.splitlines()[-7:]
    assert "prev_state=R+" in lines[1] and "25 events lost" in lines[3] and "prev_state=S" in lines[5]
    assert "drop location=tcp_drop reason=NO_SOCKET delta=-5" in lines[6] and "\033" not in lines[6]


def test_only_an_event_that_points_to_code_gets_names_of_functions(dwell, profile):
    trace = TraceFile()
    trace.symbol(KFREE, "tcp_drop")
    trace.declare("test:code", "unsigned long site", '"%pS", (void *)REC->site')
    trace.declare("test:data", "unsigned long site")
    trace.add("code", 1, site=KFREE + 8)
    trace.add("data", 2, site=KFREE + 8)
    profile.write_bytes(bytes(TraceRecording(source=trace)))
    assert [row["fields"]["site"] for row in log(dwell)] == ["tcp_drop", hex(KFREE + 8)]


def test_a_sample_from_before_an_exec_does_not_rename_a_thread(dwell, profile):
    trace = TraceFile()
    trace.task(10, "game")
    trace.add("print", 1, tid=10)
    recording = TraceRecording(source=trace).add(function(Binary("/bin/sh"), "main"), thread=(9, 10, "sh", "sh"))
    profile.write_bytes(bytes(recording))
    assert counts(dwell, "--by", "process", by=["pid", "process"]) == {("print", 9, "game"): 1}


def test_the_log_of_a_thread_has_what_woke_it(dwell, profile):
    assert [row["time_ns"] // MS for row in log(dwell, "--thread", "render")] == [90, 100, 600]
    limited = dwell.json("report", "--table", "log", "--event", "^sched_switch$", "--time", "200ms..", "--limit", 1)
    assert ([row["time_ns"] for row in limited["rows"]], limited["has_more"]) == ([200 * MS], True)


def test_a_long_log_is_whole(dwell, profile):
    trace = TraceFile()
    for time in range(2000):
        trace.wake(time, cpu=0, tid=1, woken=2)
    profile.write_bytes(bytes(TraceRecording(source=trace)))
    assert [row["time_ns"] for row in log(dwell)] == list(range(2000))
    assert dwell("report", "--table", "log").stdout.count("sched_waking") == 2000


def test_a_copy_keeps_the_trace_and_a_part_makes_the_rest_a_gap(dwell, profile):
    assert dwell("export", "-o", "copy.dwell").stderr == ""
    assert dwell.json("report", "--table", "log", "copy.dwell") == dwell.json("report", "--table", "log")
    done = dwell("export", "-o", "part.dwell", "--time", "500ms..800ms", "--process", "backup")
    assert "other threads are kept too" in done.stderr
    assert log(dwell, "part.dwell") == log(dwell)[-2:]
    assert dwell.json("info", "part.dwell")["trace"].items() >= {"gap_ns": 700 * MS, "lost_events": 0}.items()


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("report --table functions", "events but no stacks"),
        ("waits", "events but no stacks"),
        ("annotate", "events but no stacks"),
        ("diff profile.dwell profile.dwell", "events but no stacks"),
        ("export -f folded", "holds only stacks"),
        ("report profile.dwell profile.dwell", "cannot be merged"),
        ("report --table events --focus main", "no stacks or labels"),
        ("report --table log --event absent", "none matches"),
        ("report --table log --by cpu", "does not go with"),
        ("report --event drop", "goes with --table log"),
    ],
)
def test_what_a_trace_cannot_answer_is_refused_with_the_reason(dwell, profile, command, words):
    assert words in dwell(*command.split(), status=2).stderr


def test_samples_and_events_share_a_file(dwell, profile):
    profile.write_bytes(bytes(sampled_game()))
    text = dwell("report").stdout
    assert "draw" in text and "--table events" in text
    done = dwell("export", "-f", "folded")
    assert (done.stdout, "leaves out the trace's events" in done.stderr) == ("game;draw 3\n", True)
    done = dwell("export", "-f", "folded", profile, profile)
    assert (done.stdout, "leaving out its trace" in done.stderr) == ("game;draw 6\n", True)
    assert "'dwell trace' records one" in dwell("report", "--table", "events", profile, profile, status=2).stderr


def test_an_event_without_a_type_is_an_error(dwell, profile):
    stray = dwell_file.section(dwell_file.EVENTS, [(0, 0, 9, 0)])
    profile.write_bytes(dwell_file.file_of(game().payload() + stray, version=(1, 3)))
    assert "events section is out of range" in dwell("info", status=2).stderr


def test_a_trace_of_version_1_3_reads_as_it_did(dwell, profile):
    old = Path(__file__).parent / "data/version1.3.dwell"
    assert dwell.json("report", "--table", "log", old) == dwell.json("report", "--table", "log")
    assert dwell("export", old, "-f", "folded").stdout == "game;draw 3\n"
