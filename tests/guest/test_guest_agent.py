"""The agent and the server on Linux 6.1, with real cgroups. The clock is put forward two hours between the programs."""

from support import MILLISECOND
from support.expect import expect_complete


def test_the_agent_runs_and_stops_without_complaint(guest):
    guest.log("agent-period")
    assert "failed" not in guest.log("agent")


def test_a_service_has_the_labels_of_its_cgroup_and_the_time_before_the_step(guest):
    work = guest.stacks("agent-unit").calling("main;parse|plan|emit;crunch")
    assert 200 * MILLISECOND < work.total < 1400 * MILLISECOND  # an emulator's timers are uneven
    expect_complete(work, 1)


def test_a_container_has_its_id_its_waits_and_the_time_after_the_step(guest):
    naps = guest.stacks("agent-container").calling(r"nap_long;...;\[wait:sleep\]")
    assert 450 * MILLISECOND < naps.total < 1500 * MILLISECOND
