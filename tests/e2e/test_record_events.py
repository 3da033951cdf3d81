"""`record -e` with perf's events. The kernel's own stand in for the CPU's, but for the last tests."""

import os
import subprocess

import pytest

from support.processes import wait_for

root = pytest.mark.root  # for buffers that hold every hit


@pytest.fixture
def faults(build):
    return build("faults.c", "-no-pie")


def family_counts(stacks) -> list[int]:
    return [stacks.complete().calling(f"{name};touch;poke").total for name in ("once", "twice", "thrice")]


@root
def test_each_fault_has_its_stack_in_each_event_of_a_group(recorder, faults):
    recorder("record", "-e", "{page-faults,minor-faults:u},cpu", "--", faults, 30, "family", "receive")
    assert list(recorder.json("info")["metrics"]) == ["cpu", "page-faults", "minor-faults:u"]
    for metric, in_kernel in (("page-faults", 30), ("minor-faults", 0)):
        stacks = recorder.folded("--metric", metric)
        assert family_counts(stacks) == [30, 60, 90]
        assert stacks.calling(r"main;receive;...;vfs_read_\[k\]").total == in_kernel


@root
def test_a_running_process(recorder, faults, spawn):
    target = spawn(faults, 20, "await", "family", stdin=subprocess.PIPE)
    recording = spawn(*recorder.command("record", "-e", "page-faults", "-p", target.pid))
    wait_for((recorder.folder / "profile.dwell").exists, "the recording to begin")
    target.stdin.close()
    assert recording.wait(60) == 0
    assert family_counts(recorder.folded()) == [20, 40, 60]


@root
def test_a_breakpoint(recorder, faults):
    symbols = subprocess.run(["nm", faults], capture_output=True, text=True, check=True).stdout.splitlines()
    address = next(line.split()[0] for line in symbols if line.endswith(" watched"))
    done = recorder("record", "-e", f"mem:0x{address}:w", "--", faults, 25, "scribble", status=None)
    if "debug registers" in done.stderr or "breakpoint PMU" in done.stderr:
        pytest.skip(done.stderr)
    assert recorder.folded().complete().calling("main;scribble").total == 25


@root
def test_a_sample_weighs_its_period(recorder, faults):
    """With BPF, other processes' faults move the period on, and so a total is an estimate."""
    recorder("record", "-e", "page-faults,minor-faults/freq=4999,name=steady/", "-c", 20, "--", faults, 200, "often")
    fixed, steady = recorder.json("info")["metrics"].values()
    assert fixed["total"] == 20 * fixed["samples"] == pytest.approx(20_000, rel=0.2)
    assert steady["total"] == pytest.approx(20_000, rel=0.6)
    assert steady["total"] > steady["samples"]


@root
def test_each_kind_of_core_is_sampled_on_its_own_cpus(recorder, faults, tmp_path):
    """Two made-up PMUs, whose events are the kernel's page faults."""
    cpus = sorted(os.sched_getaffinity(0))[:2]
    if len(cpus) < 2:
        pytest.skip("needs two CPUs")
    for name, cpu, events in (("cpu_core", cpus[0], ("both", "big")), ("cpu_atom", cpus[1], ("both",))):
        files = {"type": 1, "cpus": cpu, "format/event": "config:0-7"} | {f"events/{e}": "event=2" for e in events}
        for file, text in files.items():
            path = tmp_path / "sys/bus/event_source/devices" / name / file
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{text}\n")
    hybrid = recorder.under("env", f"SYSFS_PATH={tmp_path}/sys")
    hybrid("record", "-e", "both", "--", faults, 10, "roam")
    assert family_counts(recorder.folded()) == [10, 0, 30]
    hybrid("record", "-e", "big", "--", faults, 10, "roam")
    assert family_counts(recorder.folded()) == [10, 0, 0]
    assert "big is not counted on every kind of core" in recorder("report").stdout


def test_without_privileges_the_kernel_is_left_out_and_the_profile_says_so(ordinary, faults):
    done = ordinary("record", "-e", "wall,page-faults", "-c", 1, "--", faults, 5, "once", "receive")
    if "page-faults leaves out the kernel" not in done.stderr:
        pytest.skip("an ordinary user may sample the kernel here")
    stacks = ordinary.folded("--metric", "page-faults")
    assert stacks.total > 0
    assert not stacks.calling(r".*_\[k\]").total
    assert "page-faults leaves out the kernel" in ordinary("info").stdout


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (("-e", "cpu,page-fault"), "did you mean 'page-faults'"),
        (("-e", "wal"), "did you mean 'wall'"),
        (("-e", "page-faults,task-clock", "-c", 1), "task-clock: a clock's period is in nanoseconds, and at least"),
        (("-e", "page-faults", "-b"), "only the CPU's own events come with branch records"),
        (("-j", "calls"), "-j: 'calls' is not one of any, "),
        (("-e", "cpu", "--data"), "--data needs an event that has an address"),
        (("-e", "page-faults/name=cpu/"), "one of dwell's own metrics"),
        (("-e", "page-faults/name=x/,major-faults/name=x/"), "two events are called 'x'"),
        (("-e", "page-faults", "-c", 5, "-F", 99), "each event has a period"),
    ],
)
def test_mistakes(dwell, options, complaint):
    assert complaint in dwell("record", *options, "--", "true", status=2).stderr


def record_or_skip(recorder, *arguments):
    done = recorder("record", *arguments, status=None)
    if done.returncode == 2:
        pytest.skip(done.stderr.strip())
    assert done.returncode == 0, done.stderr


@root
def test_the_cpus_counters(recorder, faults):
    record_or_skip(recorder, "-e", "{cycles:u,instructions:u}", "-c", 3_000_017, "--", faults, 10**9, "scribble")
    row = recorder.json("report", "--table", "ratios")["rows"][0]
    assert row["name"] == "scribble"
    assert 0.1 < row["values"][0] < 10
    assert recorder.folded("--metric", "instructions").complete().calling("main;scribble").total > 10**9


@root
def test_the_cpus_precise_samples_and_branches(recorder, faults):
    record_or_skip(recorder, "-e", "cycles:uP", "-b", "--", faults, 10**8, "scribble")
    stacks = recorder.folded()
    assert stacks.complete().calling("main;scribble").total > stacks.total / 2
    assert "scribble" in recorder("report", "--table", "branches").stdout
