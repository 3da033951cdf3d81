"""The lengths of waits with the BPF collector, against what the program measures itself."""

import os
import signal
import subprocess
import time
from dataclasses import replace

import pytest

from support import MILLISECOND, SECOND
from support.expect import expect_complete
from support.pauses import parse_accounts
from support.processes import WITH_OWN_PROC, wait_for

pytestmark = [pytest.mark.root, pytest.mark.alone]


@pytest.fixture
def dwell(dwell):
    return replace(dwell, collector="bpf")


@pytest.fixture
def pauses(build):
    return build("pauses.c")


@pytest.fixture
def hung(spawn, pauses):
    process = spawn(pauses, 3, "hang", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert process.stdout.readline() == b"ready\n"
    time.sleep(0.1)
    return process


def record(dwell, *command):
    return parse_accounts(dwell("record", "--", *command).stdout)


def waits(dwell, *options):
    return dwell.folded("--metric", "wait", "--user", *options)


def expect_whole_lives(dwell):
    """No thread's time is counted twice, and none is missing but what a hypervisor may have taken."""
    info = dwell.json("info")
    lives = info["lifetimes"]
    assert (info["lost_samples"], info["lost_wait_ns"], info["lost_threads"]) == (0, 0, 0)
    assert abs(lives["remainder_ns"]) <= 2 * lives["noise_ns"] + 0.02 * lives["lifetime_ns"]


def test_wall_time_is_the_default_and_is_cpu_time_plus_waits(dwell, pauses):
    record(dwell, pauses, 10, "long_naps", "share_one_cpu")
    totals = {name: metric["total"] for name, metric in dwell.json("info")["metrics"].items()}
    assert totals["wall"] == totals["cpu"] + totals["wait"] == dwell.folded().total
    assert min(totals["cpu"], totals["wait"]) > 0


def test_cpu_alone_records_no_waits(dwell, pauses):
    dwell("record", "-e", "cpu", "--", pauses, 2, "long_naps")
    assert list(dwell.json("info")["metrics"]) == ["cpu"]


@pytest.mark.parametrize("wrapper", [(), WITH_OWN_PROC], ids=["host", "namespace"])
def test_long_waits_are_exact(dwell, pauses, wrapper):
    truth = record(dwell.under(*wrapper), pauses, 25, "long_naps")["nap_long"]
    naps = waits(dwell).calling("main;...;nap_long")
    assert naps.total == pytest.approx(truth.off_cpu_ns, rel=0.02)
    assert naps.calling(r"\[wait:sleep\]").total >= 0.99 * 25 * 20 * MILLISECOND
    expect_complete(naps, 1)
    expect_whole_lives(dwell)


def test_short_waits_are_sampled_without_bias(dwell, pauses):
    truth = record(dwell, pauses, 4000, "short_naps")
    # The kernel charges the waking of an idle CPU to the thread's clock, though the thread is only runnable meanwhile.
    waking_ns = 25_000
    for function, account in truth.items():
        total = waits(dwell).calling(function).total
        assert 0.85 * account.off_cpu_ns < total < 1.15 * account.off_cpu_ns + account.calls * waking_ns
    assert dwell.json("info")["wait_samples"] < 2 * 2 * 4000 * 0.6
    expect_whole_lives(dwell)


def test_time_without_a_cpu_is_runnable(dwell, pauses):
    truth = record(dwell, pauses, 300, "share_one_cpu")["compete"]
    assert waits(dwell).calling(r"compete;...;\[wait:cpu\]").total == pytest.approx(truth.off_cpu_ns, rel=0.1)
    expect_whole_lives(dwell)


def test_thousands_of_threads_wake_at_once(dwell, pauses):
    truth = record(dwell, pauses, 3000, "crowd")["park"]
    parked = waits(dwell).calling("worker;park")
    assert parked.total == pytest.approx(truth.off_cpu_ns, rel=0.02)
    expect_complete(parked)
    assert dwell.json("info")["threads"] == 3001
    expect_whole_lives(dwell)


def test_the_first_wait_of_a_thread_takes_no_copy_of_its_stack(dwell, pauses):
    record(dwell, pauses, 1000, "crowd")
    info = dwell.json("info", "--metric", "wait", "--focus", r"^\[wait:cpu\]$", "--ignore", "^(main|start_thread)$")
    assert info["samples"] >= 1000
    assert info["kernel_walked_samples"] > 0.9 * info["samples"]
    assert info["truncated_samples"] == 0


def test_threads_that_exit_in_mid_wait_stop_waiting(dwell, pauses):
    record(dwell, pauses, 100, "abandon_threads")
    duration_ns = dwell.json("info")["duration_ns"]
    assert 0 < waits(dwell).calling("never_woken").total < 2 * duration_ns
    expect_whole_lives(dwell)


def test_reused_ids_do_not_share_their_waits(dwell, pauses):
    again = f"for i in 1 2 3 4 5; do echo 100 >/proc/sys/kernel/ns_last_pid; {pauses} 2 long_naps; sleep 0.1; done"
    lines = dwell.under(*WITH_OWN_PROC)("record", "--", "sh", "-c", again).stdout.splitlines()
    true_ns = sum(parse_accounts(line)["nap_long"].off_cpu_ns for line in lines)
    assert waits(dwell, "--process", "101").calling("nap_long").total == pytest.approx(true_ns, rel=0.05)
    expect_whole_lives(dwell)


def test_an_exec_from_a_second_thread_keeps_the_account(dwell, pauses):
    truth = record(dwell, pauses, 40, "exec_from_thread")["nap_long"]
    assert waits(dwell).calling("long_naps;nap_long").total == pytest.approx(truth.off_cpu_ns, rel=0.02)
    expect_whole_lives(dwell)


def test_a_hung_process_is_explained_and_left_undisturbed(dwell, hung):
    dwell("record", "-p", hung.pid, "-d", "700ms")
    stacks, duration_ns = waits(dwell), dwell.json("info")["duration_ns"]
    reading = stacks.calling(r"_start;...;hang;await_input;...;\[wait:pipe\]")
    assert reading.total == pytest.approx(duration_ns, rel=0.1)
    assert stacks.calling(r"interruptible;...;\[wait:poll\]").total == pytest.approx(3 * duration_ns, rel=0.1)
    assert dwell.json("info")["wait_samples"] == 4
    hung.stdin.close()
    assert hung.wait() == 0


def test_a_delay_leaves_out_the_start_of_a_wait(dwell, hung):
    dwell("record", "-p", hung.pid, "--delay", "500ms", "-d", "300ms")
    assert 200 * MILLISECOND < waits(dwell).calling("await_input").total <= dwell.json("info")["duration_ns"]


def test_a_stopped_process_is_stopped_for_that_long(dwell, spawn, build):
    target = spawn(build("shares.c"), 600000)
    recorder = spawn(*dwell.command("record", "-p", target.pid))
    wait_for((dwell.folder / "profile.dwell").exists, "the recording to begin")
    before = time.monotonic_ns()
    os.kill(target.pid, signal.SIGSTOP)
    os.waitpid(target.pid, os.WUNTRACED)
    time.sleep(0.4)
    os.kill(target.pid, signal.SIGCONT)
    at_most_ns = time.monotonic_ns() - before
    recorder.terminate()
    assert recorder.wait() == 0
    assert 400 * MILLISECOND * 0.95 < waits(dwell).calling(r"\[wait:stopped\]").total < at_most_ns
    expect_whole_lives(dwell)


def test_a_killed_recorder_leaves_the_waits_that_were_going_on(dwell, spawn, hung):
    recorder = spawn(*dwell.command("record", "-p", hung.pid))
    wait_for((dwell.folder / "profile.dwell").exists, "the recording to begin")
    time.sleep(3)
    recorder.kill()
    recorder.wait()
    assert waits(dwell).calling("await_input").total > 1.5 * SECOND


def test_waits_that_find_no_room_are_counted_and_not_made_up(dwell, spawn, pauses):
    recorder = spawn(*dwell.command("record", "-F", 20000, "--", pauses, 14000, "short_naps"), stdout=subprocess.PIPE)
    wait_for((dwell.folder / "profile.dwell").exists, "the recording to begin")
    os.kill(recorder.pid, signal.SIGSTOP)
    accounts = parse_accounts((recorder.stdout.readline() + recorder.stdout.readline()).decode())
    os.kill(recorder.pid, signal.SIGCONT)
    assert recorder.wait() == 0
    info = dwell.json("info")
    assert info["lost_wait_ns"] > 0
    true_ns = sum(account.off_cpu_ns for account in accounts.values())
    assert info["metrics"]["wait"]["total"] + info["lost_wait_ns"] == pytest.approx(true_ns, rel=0.15)
