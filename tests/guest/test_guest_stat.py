"""`stat` for the whole machine and for a cgroup. The workload runs twice: outside the cgroup, then below it."""

import json

import pytest


# The shell asks for its parent once, too.
@pytest.mark.parametrize(("step", "calls"), [("stat-all", 601), ("stat-cgroup", 300)])
def test_calls_are_counted_within_the_target(guest, step, calls):
    guest.log(step)
    [event] = json.loads((guest.dwell.folder / f"{step}.json").read_text())["events"]
    assert (event["count"], event["scaled"]) == (calls, False)


def test_an_ordinary_user_is_told_why_not(guest):
    assert "perf_event_paranoid" in guest.log("stat-user", status=125)
