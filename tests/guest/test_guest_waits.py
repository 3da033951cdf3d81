"""Waits on a kernel without sched_exit_tp, and in the modes that watch a whole machine."""

import pytest

from support.pauses import parse_accounts


def waits(guest, step):
    guest.log(step)
    return guest.dwell.folded(f"{step}.dwell", "--metric", "wait", "--user")


@pytest.mark.parametrize(
    ("step", "function", "cause", "tolerance"),
    [
        ("naps", "nap_long", "sleep", 0.05),
        ("short-naps", "nap_short", "sleep", 0.4),  # an emulator's clocks differ by much of so short a wait
        ("rivals", "compete", "cpu", 0.1),
        ("crowd", "park", "condition", 0.05),
    ],
)
def test_waits_match_the_program_s_own_clock(guest, step, function, cause, tolerance):
    stacks = waits(guest, step).calling(function)
    truth = parse_accounts(guest.log(step))[function]
    assert stacks.total == pytest.approx(truth.off_cpu_ns, rel=tolerance)
    assert stacks.calling(rf"\[wait:{cause}\]").total > 0.5 * stacks.total
    assert not stacks.truncated().total


def test_a_broadcast_s_waker_is_known(guest):
    assert guest.info("crowd")["lost_samples"] == 0
    slowest = guest.dwell.json("report", "crowd.dwell", "--table", "wakeups", "--focus", "^park$")["worst"]
    wakers = {wakeup["waker_tid"] for wakeup in slowest if wakeup["cause"] == "condition"}
    assert len(wakers) == 1
    assert None not in wakers


@pytest.mark.parametrize("step", ["hung", "wall-cgroup", "wall-all", "wall-cgroup-perf", "wall-all-perf"])
def test_threads_that_never_wake_have_their_stacks(guest, step):
    duration_ns = guest.info(step)["duration_ns"]
    stacks = waits(guest, step)
    assert stacks.calling(r"_start;...;hang;await_input;...;\[wait:pipe\]").total == pytest.approx(duration_ns, rel=0.2)
    assert stacks.calling(r"interruptible;...;\[wait:poll\]").total == pytest.approx(3 * duration_ns, rel=0.2)


@pytest.mark.parametrize("step", ["wall-cgroup", "wall-cgroup-perf"])
def test_a_cgroup_has_only_its_own_waits(guest, step):
    assert waits(guest, step).processes == {"pauses"}


@pytest.mark.parametrize("step", ["wall-all", "wall-all-perf"])
def test_the_whole_machine_has_neither_the_kernel_s_idle_threads_nor_dwell(guest, step):
    # The last step's timeout may exit just as this one begins, before its name has been read.
    assert waits(guest, step).processes <= {"init", "timeout", "[unknown]", "sleep", "pauses"}
