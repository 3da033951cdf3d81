"""Waits from switch records and /proc. A busy machine lengthens any wait, so only measured ones have an upper bound."""

import dataclasses
import re
import resource
import subprocess

import pytest

from support import MILLISECOND
from support.processes import WITH_OWN_PROC

pytestmark = pytest.mark.alone


@pytest.fixture(params=["ordinary", pytest.param("root", marks=pytest.mark.root)])
def perf(request, dwell):
    if request.param == "ordinary":
        dwell = request.getfixturevalue("ordinary")
    return dataclasses.replace(dwell, collector="perf")


def record(dwell, *command):
    """The stacks of the waits, and what was printed."""
    result = dwell("record", "-e", "wall", "--", *command)
    return dwell.folded("--metric", "wait"), result


@pytest.mark.parametrize("flag", ["-O2", "-O0", "-fno-omit-frame-pointer"])
def test_a_long_wait_has_its_length_stack_and_cause(perf, build, flag):
    waits, result = record(perf, build("blockers.c", flag), 400, "nap")
    asleep = waits.calling(r"_start;...;main;...;nap;...;\[wait:sleep\]")
    assert asleep.total == pytest.approx(int(result.stdout), rel=0.05)
    assert "no wakers or blame" in result.stderr


def test_a_frame_of_unknown_size_is_truncated(ordinary, build):
    waits, _ = record(ordinary, build("blockers.c"), 300, "under_alloca")
    asleep = waits.calling(r"under_alloca;...;\[wait:sleep\]")
    assert asleep.total >= 290 * MILLISECOND
    assert all(stack[1:3] == ("[truncated]", "under_alloca") for stack in asleep.weights)


def test_causes_and_files(perf, build):
    waits, _ = record(perf, build("blockers.c"), 300, "on_pipe", "on_event", "on_socket", "stopped")
    causes = {"on_pipe": "pipe", "on_event": "condition", "on_socket": "network", "stopped": "stopped"}
    for function, cause in causes.items():
        assert waits.calling(rf"main;...;{function};...;\[wait:{cause}\]").total > 200 * MILLISECOND, waits
    names = perf("waits", "--json").stdout
    assert re.search(r"tcp 127\.0\.0\.1:\d+ <- 127\.0\.0\.1:\d+", names)
    assert re.search(r"pipe \d+", names)


def test_short_waits_have_their_weight_and_say_that_they_have_no_stack(ordinary, build):
    waits, result = record(ordinary, build("blockers.c"), 500, "catnaps")
    assert waits.total == pytest.approx(int(result.stdout), rel=0.15)
    info = ordinary.json("info")
    assert info["unseen_waits"] > 100
    assert info["truncated_samples"] <= info["metrics"].get("cpu", {"samples": 0})["samples"] / 10
    assert ordinary.json("report")["truncated_samples"] == info["truncated_samples"]
    assert "cannot be read without BPF" in ordinary("report").stdout
    assert "only BPF could read" in ordinary("info").stdout


def test_a_process_that_forbids_reading_keeps_its_lengths(ordinary, build):
    waits, result = record(ordinary, build("blockers.c"), 700, "undumpable", "nap")
    assert waits.calling(r"\[truncated\];\[wait:other\]").total == pytest.approx(int(result.stdout), rel=0.1)


def test_threads_that_are_blocked_until_the_exit(ordinary, build):
    waits, _ = record(ordinary, build("blockers.c"), 1500, "crowd", "nap")
    assert waits.calling(r"start_thread;stay;...;\[wait:sleep\]").total > 500 * 1000 * MILLISECOND


def test_exec_by_a_thread(ordinary, build):
    waits, result = record(ordinary, build("blockers.c"), 0, "exec_by_thread")
    assert waits.calling("main;...;nap").total == pytest.approx(int(result.stdout), rel=0.1)


def test_lost_switches_are_counted_and_invent_nothing(ordinary, build):
    waits, result = record(ordinary, build("blockers.c"), 600, "behind_recorders_back", "nap")
    info = ordinary.json("info")
    assert info["lost_wait_ns"] > 0
    assert waits.total < 2 * info["duration_ns"] - 600 * MILLISECOND
    assert 0.7 < waits.calling("main;...;nap").total / int(result.stdout) < 1.01


def test_a_deadlock_from_before_the_recording(perf, build, spawn):
    target = spawn(*perf.wrapper, build("holdups.c"), 0, "two", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    threads = sorted(int(target.stdout.readline()) for _ in range(2))
    if "ptrace_scope" in perf("record", "-e", "wall", "-p", target.pid, "-d", "1s").stderr:
        pytest.skip("Yama keeps an ordinary user from reading the process")
    assert [sorted(cycle["threads"]) for cycle in perf.json("waits")["deadlocks"]] == [threads]


@pytest.mark.root
def test_all_processes(dwell, build):
    script = f'{build("blockers.c")} 60000 nap & sleep 0.3; exec "$0" "$@"'
    dwell.under(*WITH_OWN_PROC, "sh", "-c", script)("record", "--collector", "perf", "-e", "wall", "-a", "-d", "1s")
    waits = dwell.folded("--metric", "wait")
    assert waits.processes == {"blockers"}
    assert waits.calling(r"main;...;nap;...;\[wait:sleep\]").total > 700 * MILLISECOND


def test_a_shortage_of_descriptors_says_what_to_do(perf, build, spawn):
    target = spawn(*perf.wrapper, build("pauses.c"), 100, "hang", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    target.stdout.readline()

    def attach(soft, hard, **options):
        limited = perf.under(*perf.wrapper, "prlimit", f"--nofile={soft}:{hard}")
        return limited("record", "-p", target.pid, "-d", "100ms", **options).stderr

    refusal = attach(150, 150, status=2)
    needed = int(re.search(r"its 101 threads .* raise `ulimit -Hn` well above (\d+), or record as root", refusal)[1])
    if needed + 200 > resource.getrlimit(resource.RLIMIT_NOFILE)[1]:
        pytest.skip("the hard limit on descriptors is too low for this many CPUs")
    assert "waits of them all; raise `ulimit -Hn`" in attach(150, needed)
    assert "ulimit" not in attach(150, needed + 200)
