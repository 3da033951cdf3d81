"""`dwell trace` on Linux 6.1, where it may take the whole machine."""

import shutil
import subprocess

import pytest


def events(guest, step: str, pattern: str) -> list[dict]:
    guest.log(step)
    return guest.dwell.json("report", f"{step}.dwell", "--table", "log", "--event", pattern, "--limit", 0)["rows"]


def test_each_fence_of_vgem_is_made_then_signalled(guest):
    fences = events(guest, "trace-presets", "dma_fence")
    assert {event["fields"]["driver"] for event in fences} == {"vgem"}
    stages = [event["name"].removeprefix("dma_fence:dma_fence_") for event in fences]
    assert [stage for stage in stages if not stage.startswith("wait")] == ["init", "signaled"] * 5
    assert stages.count("wait_start") == stages.count("wait_end") > 0
    assert {event["thread"] for event in fences} == {"fences"}  # though all have exited


def test_presets_take_the_whole_machine(guest):
    trace = guest.info("trace-presets")["trace"]
    assert (trace["partial"], trace["gaps"], trace["scheduler"]) == (False, 0, "default")
    assert "no tracepoint" not in guest.log("trace-presets")
    assert any(event["tid"] == 0 for event in events(guest, "trace-presets", "sched_switch"))
    assert "tcp_v4_rcv" in {event["fields"]["location"] for event in events(guest, "trace-presets", "kfree_skb")}
    work = events(guest, "trace-presets", "workqueue_execute_start")
    assert work and not any(event["fields"]["function"].startswith("0x") for event in work)


def test_tracefs_is_not_left_mounted(guest):
    assert "tracefs" not in guest.log("trace-mounts")


@pytest.mark.parametrize("step", ["trace-own", "trace-namespace"])
def test_dwell_leaves_its_own_calls_out(guest, step):
    threads = {event["thread"] for event in events(guest, step, "sys_enter")}
    assert "sleep" in threads
    assert not any(name.startswith("dwell") for name in threads)


def test_sigkill_stops_tracing_and_the_next_run_clears_up(guest):
    assert (guest.log("trace-begun"), guest.log("trace-killed")) == ("1\n", "0\n")
    assert "removed 1 tracing instance" in guest.log("trace-namespace")
    assert guest.log("trace-left") == ""


def test_trace_cmd_reads_what_dwell_wrote(guest):
    if not shutil.which("trace-cmd"):
        pytest.skip("needs trace-cmd")
    guest.dwell("export", "trace-presets.dwell", "-o", "presets.dat")
    report = subprocess.check_output(["trace-cmd", "report", "presets.dat"], cwd=guest.dwell.folder, text=True)
    signals = [line for line in report.splitlines() if "dma_fence_signaled:" in line]
    assert len(signals) == 5
    assert all("fences-" in line and "driver=vgem" in line for line in signals)
    assert "reason: NO_SOCKET" in report
