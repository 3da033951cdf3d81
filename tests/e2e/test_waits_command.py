"""`dwell waits` and the table of wake-ups, on programs that hold themselves up in known ways."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support.processes import wait_for

pytestmark = pytest.mark.alone

MS = 1_000_000


@pytest.fixture
def holdups(build):
    return build("holdups.c", "-g")


def wait_until_asleep(process):
    def states():
        return {path.read_text().split()[2] for path in Path(f"/proc/{process.pid}/task").glob("*/stat")}

    wait_for(lambda: states() == {"S"}, "the hang")


@pytest.fixture
def hang(dwell, holdups, spawn):
    """hang(scenario, count) attaches to the scenario once it has hung, and returns the ids that it printed."""

    def record(scenario, count):
        process = spawn(holdups, 0, scenario, stdout=subprocess.PIPE, text=True)
        tids = [int(process.stdout.readline()) for _ in range(count)]
        wait_until_asleep(process)
        dwell("record", "-e", "wall", "-p", process.pid, "-d", "1200ms")
        return tids

    return record


def screen(dwell, *arguments, columns=80):
    text = dwell(*arguments, env={**os.environ, "COLUMNS": str(columns), "LC_ALL": "C"}).stdout
    assert max(map(len, text.splitlines())) <= columns, text
    return text


@pytest.mark.root
def test_a_chain_is_traced_to_its_end_past_an_idle_pool(dwell, holdups):
    dwell("record", "-e", "wall", "--", holdups, 1000, "chain")
    result = dwell.json("waits")
    root = next(root for root in result["roots"] if root["state"] != "running")  # a busy machine adds to the others
    assert (root["role"], root["state"]) == ("storage", "sleep")
    assert "write_block" in root["places"][0]["stack"]
    victims = {victim["role"]: victim for victim in root["victims"]}
    assert victims["client"]["through"] == "worker"
    assert victims["client"]["held_up_ns"] > 500 * MS
    assert not {victim["role"] for root in result["roots"] for victim in root["victims"]} & {"idle_pool"}
    assert (result["other_waits"][0]["role"], result["other_waits"][0]["threads"]) == ("idle_pool", 8)
    text = screen(dwell, "waits")
    assert text.index("write_block (holdups.c:") < text.index("idle_pool x8")


@pytest.mark.root
def test_an_idle_producer_holds_up_nobody(dwell, holdups):
    dwell("record", "-e", "wall", "--", holdups, 600, "trickle")
    result = dwell.json("waits")
    assert "sleep" not in [root["state"] for root in result["roots"]]
    consumers = result["other_waits"][0]
    assert consumers["role"] == "consumer"
    assert ("main", "sleep") in [(reason["role"], reason["state"]) for reason in consumers["reasons"]]


@pytest.mark.root
def test_heap_locks_are_grouped_and_blamed(dwell, holdups):
    dwell("record", "-e", "wall", "--", holdups, 1600, "accounts")
    locks = {lock["name"]: lock for lock in dwell.json("waits")["locks"]}
    heap = locks["any mutex in audit"]
    assert 20 <= len(heap["instances"]) <= 40
    assert sum(bucket["waits"] for bucket in heap["histogram"]) == heap["waits"]
    assert "transfer" in heap["holders"][0]["stack"]
    assert heap["holders"][0]["blame_ns"] == pytest.approx(heap["wait_ns"], rel=0.05)
    assert locks["first_lock"]["waits"] == 1

    address = heap["instances"][0]["name"].split()[1]
    text = screen(dwell, "waits", "--lock", address)
    assert address in text
    assert "first_lock" not in text
    assert "No contended lock matches" in screen(dwell, "waits", "--lock", "nothing")
    for options in ((), ("--limit", "0"), ("--threads", "--lines", "--no-inline")):
        screen(dwell, "waits", *options, columns=60)


@pytest.mark.root
@pytest.mark.parametrize(("scenario", "count"), [("self", 1), ("two", 2), ("three", 3), ("join", 2)])
def test_a_deadlock_is_found_after_the_hang(dwell, hang, scenario, count):
    tids = hang(scenario, count)
    (deadlock,) = dwell.json("waits")["deadlocks"]
    assert sorted(deadlock["threads"]) == sorted(tids)
    assert [link["owner_tid"] for link in deadlock["cycle"]] == deadlock["threads"][1:] + deadlock["threads"][:1]
    assert [group["role"] for group in deadlock["behind"]] == ([] if scenario == "join" else ["main"])
    assert dwell.json("waits", "--thread", tids[0])["deadlocks"][0]["threads"] == deadlock["threads"]
    assert len(dwell.json("waits", "profile.dwell", "profile.dwell")["deadlocks"]) == 1
    text = screen(dwell, "waits")
    assert f"Deadlock of {count} thread" in text
    assert "waits for first_lock" in text


def press_ctrl_c_on(recorder, spawn, holdups, scenario, count):
    """Returns the ids that the scenario printed."""
    process = spawn(*recorder.command("record", "-e", "wall", "--", holdups, 0, scenario), stdout=subprocess.PIPE)
    tids = [int(process.stdout.readline()) for _ in range(count)]
    time.sleep(2.5)  # an owner is believed once it has been seen two or three times, half a second apart
    os.killpg(process.pid, signal.SIGINT)
    process.wait(30)
    return tids


@pytest.mark.parametrize("scenario", ["two", "join"])
def test_a_deadlock_that_ctrl_c_ends(recorder, holdups, spawn, scenario):
    tids = press_ctrl_c_on(recorder, spawn, holdups, scenario, 2)
    assert [sorted(deadlock["threads"]) for deadlock in recorder.json("waits")["deadlocks"]] == [sorted(tids)]


def test_a_wait_for_an_abandoned_lock_that_ctrl_c_ends(recorder, holdups, spawn):
    owners = press_ctrl_c_on(recorder, spawn, holdups, "abandoned", 1)
    assert [lock["owner_tid"] for lock in recorder.json("waits")["abandoned_locks"]] == owners


def test_a_mutex_that_another_thread_unlocks_is_no_deadlock(recorder, holdups):
    recorder("record", "-e", "wall", "--", holdups, 1500, "as_semaphore")
    result = recorder.json("waits")
    assert result["locks"][0]["name"] == "first_lock"
    assert not result["deadlocks"]


@pytest.mark.root
def test_waits_from_before_the_recording_are_blamed_on_the_holder(dwell, holdups, spawn):
    target = spawn(holdups, 0, "queue", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    target.stdout.readline()
    wait_until_asleep(target)
    recorder = spawn(*dwell.command("record", "-e", "wall", "-p", target.pid))

    def is_surveying_promptly():
        threads = [path.read_text() for path in Path(f"/proc/{recorder.pid}/task").glob("*/stat")]
        return any("(dwell survey)" in stat and int(stat.rpartition(")")[2].split()[16]) < 0 for stat in threads)

    wait_for(is_surveying_promptly, "a survey at the recorder's priority")
    time.sleep(0.3)
    target.stdin.close()
    recorder.wait(30)
    (lock,) = [lock for lock in dwell.json("waits")["locks"] if lock["name"] == "first_lock"]
    assert lock["wait_ns"] > 900 * MS
    blamed = dwell.folded("--metric", "blame").calling("queue;hold_until_told").total
    assert blamed == pytest.approx(lock["wait_ns"], rel=0.1)


@pytest.mark.root
def test_a_convoy_of_processes_is_blamed_on_the_long_holder(dwell, holdups):
    dwell("record", "-e", "wall", "--", holdups, 1500, "forked")
    lock = dwell.json("waits")["locks"][0]
    assert lock["threads"] > 50
    blame = dwell.folded("--metric", "blame")
    assert blame.calling("visit_briefly").total < 0.25 * blame.total
    assert blame.total == pytest.approx(lock["wait_ns"], rel=0.1)


def test_a_recording_without_bpf_says_what_it_lacks(recorder, holdups):
    recorder("record", "-e", "wall", "--", holdups, 400, "trickle")
    assert ("Recorded without BPF" in screen(recorder, "waits")) == (recorder.collector == "perf")
    assert recorder.json("waits")["waiting_ns"]["condition"] > 1000 * MS


@pytest.mark.root
def test_a_lock_whose_owner_ended(dwell, hang):
    (owner,) = hang("abandoned", 1)
    result = dwell.json("waits")
    assert [(lock["lock"], lock["owner_tid"]) for lock in result["abandoned_locks"]] == [("first_lock", owner)]
    assert not result["deadlocks"]
    assert "ended without releasing it" in screen(dwell, "waits")


@pytest.mark.root
def test_a_hang_without_a_deadlock_is_explained(dwell, hang):
    hang("held", 1)
    result = dwell.json("waits")
    (lock,) = result["held_locks"]
    assert (lock["lock"], lock["owner_state"]) == ("first_lock", "pipe")
    assert "read_forever" in lock["stack"]
    assert [(group["role"], group["threads"]) for group in result["still_waiting"]] == [("idle_pool", 2), ("main", 1)]
    assert not result["deadlocks"]


@pytest.mark.root
def test_a_cycle_with_a_timeout_is_no_deadlock(dwell, hang):
    hang("timed", 1)
    result = dwell.json("waits")
    assert not result["deadlocks"]
    assert result["held_locks"]


@pytest.mark.root
def test_wakeups_by_thread_and_by_process(dwell, holdups):
    dwell("record", "-e", "wall", "--", holdups, 200, "chain")
    table = dwell.json("report", "--table", "wakeups")
    woken = table["woken"]
    assert woken["count"] >= 40
    assert 0 < woken["p50_ns"] <= woken["p99_ns"] <= woken["longest_ns"] == table["worst"][0]["latency_ns"]
    assert len(table["rows"]) >= 12
    (process,) = dwell.json("report", "--table", "wakeups", "--by", "process")["rows"]
    assert process["woken"] == woken
    assert "Slowest wake-ups" in screen(dwell, "report", "--table", "wakeups")


def test_a_profile_without_waits_names_the_flag(dwell):
    for command in (["waits"], ["report", "--table", "wakeups"]):
        assert "record -e wall" in dwell(*command, "-", input="main;work 5\n", status=2).stderr


def test_folded_stacks_give_what_they_have(dwell):
    (dwell.folder / "in.folded").write_text(
        "app;main;work 10\napp;main;get\x1b[2J;pthread_mutex_lock;[wait:lock] 60\napp;main;sleep;[wait:sleep] 30\n"
    )
    result = dwell.json("waits", "in.folded")
    assert (result["running_ns"], result["waiting_ns"]["sleep"]) == (10, 30)
    assert [(lock["wait_ns"], lock["waits"]) for lock in result["locks"]] == [(60, None)]
    text = screen(dwell, "waits", "in.folded")
    assert "only totals by stack" in text
    assert "lock 60.0%" in text
    assert "\x1b" not in text
