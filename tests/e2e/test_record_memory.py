"""`record -e alloc`, on a program whose heap is known."""

import signal
import subprocess
import time

import pytest

MIB = 1 << 20
KNOWN = {
    "alloc": {"churn": 256 * MIB, "spike": 128 * MIB, "leak": 16 * MIB, "trim": 32 * MIB, "in_child": 192 * MIB},
    "allocations": {"churn": 1 << 18, "spike": 8, "leak": 1, "trim": 1, "in_child": 3},
    "live": {"leak": 16 * MIB, "trim": 8 * MIB, "in_child": 128 * MIB},
    "peak": {"spike": 128 * MIB},
}


def by_site(dwell, metric):
    weights = dwell.folded("--metric", metric).weights
    return {stack[-1]: weight for stack, weight in weights.items() if stack[-2] == "main"}


def test_every_call_gives_exact_figures_even_if_the_program_is_killed(recorder, build):
    command = ("record", "-e", "alloc", "--alloc-interval", 0, build("known_heap.c"), "crash")
    assert "128 MiB at the peak, 152 MiB live" in recorder(*command, status=128 + signal.SIGKILL).stderr
    for metric, expected in KNOWN.items():
        assert by_site(recorder, metric) == expected
    assert (recorder.folder / "profile.dwell").stat().st_size < 100_000


def test_sampling_estimates_them_for_an_ordinary_user(ordinary, build):
    ordinary("record", "-e", "cpu,alloc", "--alloc-interval", "64K", build("known_heap.c"))
    for metric, expected in KNOWN.items():
        assert by_site(ordinary, metric) == pytest.approx(expected, rel=0.1)
    assert ordinary.folded() == ordinary.folded("--metric", "alloc")
    assert ordinary.json("info")["heap"]["interval_bytes"] == 64 << 10


@pytest.mark.parametrize(
    ("options", "has_cpu"),
    [
        (("-e", "alloc"), False),
        (("-e", "alloc,cpu"), True),
        (("--asprof", "nativemem"), False),
        (("--asprof", "nativemem,cpu"), True),
        (("--asprof", "nativemem", "-e", "cpu"), True),
        (("--asprof", "event=itimer", "-e", "alloc"), True),
    ],
)
def test_cpu_time_is_sampled_only_if_it_is_named(ordinary, build, options, has_cpu):
    messages = ordinary("record", *options, build("known_heap.c")).stderr
    assert bool(ordinary.json("info")["frequency_hz"]) == has_cpu
    assert ("no metric 'cpu'" not in ordinary("report", "--metric", "cpu", status=None).stderr) == has_cpu
    assert has_cpu or ("of stacks complete" in messages and "kernel" not in messages)
    assert by_site(ordinary, "peak")["spike"] == pytest.approx(128 * MIB, rel=1e-3)


def test_a_recorder_that_is_killed_leaves_right_figures(dwell, build, spawn):
    command = dwell.command("record", "-e", "wall,alloc", build("known_heap.c"), "wait")
    recording = spawn(*command, cwd=dwell.folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert recording.stdout.readline()
    ready_ns, deadline = time.time_ns(), time.monotonic() + 30
    while time.monotonic() < deadline:
        time.sleep(0.2)
        if dwell("info", status=None).returncode == 0:
            info = dwell.json("info")
            if info["start_unix_ns"] + info["duration_ns"] > ready_ns + 500_000_000:
                break
    recording.kill()
    recording.stdin.close()
    assert by_site(dwell, "live") == pytest.approx(KNOWN["live"], rel=1e-3)
    assert dwell.json("info")["heap"]["largest_resident_bytes"] > 0
    assert dwell.folded() == dwell.folded("--metric", "wall")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--alloc-interval", "1M"), "needs -e alloc"),
        (("-e", "alloc", "-F", "99"), "-e cpu,alloc records both"),
        (("-e", "alloc", "--alloc-interval", "2G"), "at most 1G"),
        *((("-e", "alloc", "--alloc-interval", size), "is not a size") for size in ("", "-1", "1e3", "5X", "0.1")),
    ],
)
def test_a_bad_interval_is_refused(dwell, options, message):
    assert message in dwell("record", *options, "true", status=2).stderr


def test_top_sends_the_user_to_record(dwell):
    assert "dwell record -e alloc" in dwell("top", "-e", "cpu,alloc", "true", status=2).stderr
