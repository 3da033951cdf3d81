"""Allocations through uprobes on Linux 6.1, which attaches them one by one."""

import pytest

from support.expect import expect_complete


@pytest.mark.parametrize("step", ["probed-pid", "probed-cgroup"])
def test_uprobes_see_each_call_once(guest, step):
    guest.log(step)
    guest.log(f"{step}-survived")
    calls, live = (guest.dwell.folded(f"{step}.dwell", "--metric", metric) for metric in ("allocations", "live"))
    assert calls.calling("family").total == 800
    expect_complete(calls.calling("family"), 1)
    assert live.calling("in_thread").total == 7000
    assert live.select(lambda stack: stack[-1] == "thread").total == 0
    assert live.calling("child").total > 0
