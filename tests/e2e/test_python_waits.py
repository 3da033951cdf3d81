"""Python's waits and allocations: the GIL and its holders, threads that stay blocked, and the hook's frames."""

import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from support.expect import expect_share
from support.folded import Folded
from support.processes import wait_for
from support.runtimes import PYTHONS, SYSTEM, program_of

WORKLOAD = Path(__file__).parent / "workloads/python_waits.py"
STRIPPED = "stripped"
CAUSES = {
    "sleep_long": "sleep",
    "read_pipe": "pipe",
    "get_from_queue": "condition",
    "get_from_simple_queue": "condition",
    "await_event": "condition",
    "take_lock": "lock",
    "join_sleeper": "child",
}


@pytest.fixture
def python(request, tmp_path):
    if request.param != STRIPPED:
        return program_of(request.param, "python3")
    # No debug file can be found for this copy.
    sections = ("-R", ".note.gnu.build-id", "-R", ".gnu_debuglink")
    subprocess.run(["strip", *sections, "-o", tmp_path / "python3", program_of(SYSTEM, "python3")], check=True)
    return tmp_path / "python3"


def on(*versions):
    return pytest.mark.parametrize("python", versions, indirect=True)


def stacks_of(dwell, metric):
    """Without the files that follow the names of Python's functions."""
    text = dwell("export", "-f", "folded", "--metric", metric, "--user").stdout
    return Folded.parse(re.sub(r" \([^;]*\.py\)| \(<\w+>\)", "", text))


def waits(dwell):
    return stacks_of(dwell, "wait")


def gil_of(dwell):
    (gil,) = dwell.json("waits", "--lock", "^GIL$")["locks"]
    return gil


def expect_idlers(stacks):
    for function, cause in CAUSES.items():
        idle = stacks.calling(rf"(Thread\.)?run;...;{function}")
        assert idle.total, f"{function} is missing"
        expect_share(idle.calling(rf"\[wait:{cause}\]"), idle, 0.5)


def await_stillness(pid):
    """Every thread is asleep, and none has switched since the last look."""
    last = []

    def is_still():
        now = [status.read_text() for status in Path(f"/proc/{pid}/task").glob("*/status")]
        still = now == last and all("State:\tS" in status for status in now)
        last[:] = now
        return still

    wait_for(is_still, "the threads to block")


def start(spawn, *command):
    process = spawn(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert process.stdout.readline() == b"ready\n"
    return process


@pytest.mark.root
@on(STRIPPED, *PYTHONS[1:])
def test_the_gil_is_blamed_on_the_code_that_holds_it(dwell, python):
    replace(dwell, collector="bpf")("record", "--", python, WORKLOAD, "hog")
    gil, blame, waited = gil_of(dwell), stacks_of(dwell, "blame"), waits(dwell)
    assert 0.8 * gil["wait_ns"] < blame.total < 1.05 * gil["wait_ns"]
    assert waited.calling(r"poll_often;...;\[wait:lock\]").total > 0.5 * gil["wait_ns"]
    expect_share(blame.calling("main;...;hog"), blame, 0.6)
    for function in ("hog_in_python", "hog_in_c"):
        expect_share(blame.calling(function), blame, 0.03)
    assert blame.calling("sleep_with_gil").total  # only the others take longer on a busy machine
    assert blame.calling("|".join(CAUSES)).total < 0.1 * blame.total
    expect_idlers(waited)


@pytest.mark.root
@on(SYSTEM)
def test_a_thread_that_was_already_stuck_with_the_gil_is_blamed(dwell, spawn, python):
    process = start(spawn, python, WORKLOAD, "hang_with_gil")
    wait_for(lambda: Path(f"/proc/{process.pid}/syscall").read_text().startswith("34 "), "pause()")
    replace(dwell, collector="bpf")("record", "-p", process.pid, "-d", "600ms")
    blame = stacks_of(dwell, "blame")
    assert blame.calling("main;...;hang_with_gil;...;.*pause").total == blame.total > 0.7 * gil_of(dwell)["wait_ns"]


@pytest.mark.root
@on("python3.12", "python3.14")
def test_each_interpreter_s_gil_is_blamed_on_its_own_holder(dwell, python):
    replace(dwell, collector="bpf")("record", "--", python, WORKLOAD, "interpreters")
    blame = stacks_of(dwell, "blame")
    expect_share(blame.calling("spin_with_rivals"), blame, 0.5)
    assert not blame.calling("spin_alone").total


@on(SYSTEM, "python3.9", "python3.14")
def test_a_hung_process_has_the_python_stack_of_every_thread(recorder, spawn, python):
    process = start(spawn, python, WORKLOAD, "hang", 160)
    await_stillness(process.pid)
    recorder("record", "-p", process.pid, "-d", "500ms")
    stacks = waits(recorder)
    assert not stacks.truncated().total
    expect_idlers(stacks)
    assert stacks.calling("<module>;...;main;...;hang").total
    assert {stack.count("descend") for stack in stacks.calling("descend;...;await_event").weights} == set(range(1, 41))
    assert "GIL" not in [lock["name"] for lock in recorder.json("waits")["locks"]]


@on(SYSTEM)
def test_an_ordinary_user_gets_the_gil_and_blocked_threads_and_is_told_the_rest(ordinary, python):
    script = shutil.copy(WORKLOAD, ordinary.folder)
    message = replace(ordinary, collector="perf")("record", "--", python, script, "hog").stderr
    assert message.count("only blocked threads and allocations have Python frames") == 1
    assert gil_of(ordinary)["wait_ns"] > 0
    expect_idlers(waits(ordinary))
    assert not stacks_of(ordinary, "cpu").calling("hog").total


@on(*PYTHONS)
def test_allocations_with_one_native_stack_have_their_own_python_frames(dwell, python):
    options = ("-e", "alloc", "--alloc-interval", 0)
    message = dwell("record", *options, "--", python, WORKLOAD, "allocate", 50).stderr
    assert "BPF" not in message
    stacks = stacks_of(dwell, "alloc")
    for function, size in (("make_small", 100_000), ("make_large", 300_000)):
        in_processes = stacks.calling(f"allocate_everywhere;...;allocate;...;{function}")
        in_thread = stacks.calling(rf"(Thread\.)?run;...;allocate;...;{function}")
        assert (in_processes.total, in_thread.total) == pytest.approx((100 * size, 50 * size), rel=0.005)


@on(SYSTEM)
def test_the_hook_survives_memory_that_goes_away_under_another_library_s_key(dwell, build, python):
    script = f"import ctypes; ctypes.CDLL('{build('flicker.c', '-shared', '-fPIC')}').flicker()"
    dwell("record", "-e", "alloc", "--alloc-interval", 0, "--", python, "-c", script)
    assert stacks_of(dwell, "alloc").calling("start_thread;allocate").total
