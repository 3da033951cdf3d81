"""`record -e SYSTEM:EVENT`, kept to the test's own processes. The guest suite has the whole machine."""

import signal
import subprocess
from pathlib import Path

import pytest

from support.processes import WITH_OWN_PROC, wait_for

root = pytest.mark.root

GETPPID = "syscalls:sys_enter_getppid"
GETPGID = "syscalls:sys_enter_getpgid"


@pytest.fixture
def hits(build):
    if "\ttracefs\n" not in Path("/proc/filesystems").read_text():
        pytest.skip("needs a kernel with tracefs")
    return build("hits.c")


def family_counts(stacks) -> list[int]:
    return [stacks.complete().calling(f"{name};ask;syscall").total for name in ("once", "twice", "thrice")]


def metrics(dwell, *files) -> list[str]:
    return list(dwell.json("info", *files)["metrics"])


@root
def test_each_hit_has_its_stack_and_its_events_metric(recorder, hits):
    recorder("record", "-e", GETPPID, "-e", f"{GETPGID},{GETPPID}", "--", hits, 50, "family")
    assert metrics(recorder) == [GETPPID, GETPGID]
    stacks = recorder.folded()
    assert (family_counts(stacks), stacks.total) == ([50, 100, 150], 300)
    assert recorder.folded("--metric", GETPGID).calling("main;family;once;ask").total == 7
    assert f"300 {GETPPID} in " in recorder("report").stdout
    assert f"{GETPPID}: 300" in recorder("export", "-f", "svg").stdout


@root
def test_beside_time_with_kernel_frames_and_without_those_of_tracing(recorder, hits):
    recorder("record", "-e", "skb:kfree_skb,wall", "--", hits, 40, "drops", "spin")
    assert metrics(recorder)[0] == "wall"
    assert recorder.folded().calling("main;spin").total > 50_000_000
    drops = recorder.folded("--metric", "skb:kfree_skb").calling(r"main;drops;...;udp_sendmsg_\[k\]")
    assert drops.total == 40
    assert all("skb" in stack[-1] and "trace" not in stack[-1] and stack[-1] != stack[-2] for stack in drops.weights)


@root
def test_a_glob_counts_a_waking_once_though_both_sides_are_targets(recorder, hits):
    recorder("record", "-e", "sched:sched_[pw]*", "--", hits, 30, "forks")
    assert {"sched:sched_process_fork", "sched:sched_waking"} < set(metrics(recorder))
    wakings = recorder.folded("--metric", "sched:sched_wakeup_new")
    assert wakings.calling("main;forks").total == wakings.total == 30


@root
def test_a_new_program_is_not_the_caller_of_its_own_exec(recorder, hits):
    recorder("record", "-e", "sched:sched_process_exec", "--", "sh", "-c", f"{hits} 1; {hits} 1")
    stacks = recorder.folded()
    assert stacks.total >= 2
    assert {stack[1] for stack in stacks.weights} == {"[exec]"}


@root
def test_an_interrupt_is_not_the_threads_doing(recorder, hits):
    recorder("record", "-e", "timer:hrtimer_expire_entry", "--", hits, 0, "spin")
    stacks = recorder.folded()
    assert stacks.processes == {"[interrupt]"}
    assert all(frame.endswith("_[k]") for stack in stacks.weights for frame in stack[1:])


@root
def test_a_running_process(recorder, hits, spawn):
    target = spawn(hits, 20, "await", "family", stdin=subprocess.PIPE)
    recording = spawn(*recorder.command("record", "-e", GETPPID, "-p", target.pid))
    wait_for((recorder.folder / "profile.dwell").exists, "the recording to begin")
    target.stdin.close()
    assert recording.wait(60) == 0
    assert family_counts(recorder.folded()) == [20, 40, 60]


@root
def test_dwell_leaves_its_own_hits_out(dwell, hits):
    dwell.under(*WITH_OWN_PROC)(
        "record", "--collector", "bpf", "-a", "-e", "raw_syscalls:sys_enter", "--", hits, 5, "slowly"
    )
    stacks = dwell.folded()
    assert stacks.calling("slowly;ask").total == 5
    assert not stacks.calling("recorder_advance|write_batch").total


@root
def test_the_files_of_a_loop_add_up(recorder, hits):
    recorder("record", "-e", f"{GETPPID},{GETPGID}", "--loop", "100ms", "-o", "%n.dwell", "--", hits, 30, "slowly")
    files = sorted(recorder.folder.glob("*.dwell"))
    assert len(files) >= 3
    assert all(metrics(recorder, file) == [GETPPID, GETPGID] for file in files)
    assert recorder.folded(*files).calling("slowly;ask").total == 30


@root
def test_what_finds_no_room_is_counted_as_lost(recorder, hits, spawn):
    target = spawn(hits, 200_000, "await", "once", stdin=subprocess.PIPE)
    recording = spawn(*recorder.command("record", "-e", GETPPID, "-p", target.pid), stderr=subprocess.PIPE, text=True)
    wait_for((recorder.folder / "profile.dwell").exists, "the recording to begin")
    recording.send_signal(signal.SIGSTOP)
    target.communicate(timeout=60)
    recording.send_signal(signal.SIGCONT)
    assert "the totals are too low" in recording.communicate(timeout=60)[1]
    lost = recorder.json("info")["lost_samples"]
    assert lost > 0
    assert 200_000 <= recorder.folded().total + lost <= 200_100  # what the kernel skips may be any process's


@root
def test_a_period_weighs_each_sample(recorder, hits):
    recorder("record", "-e", GETPPID, "-c", 200, "--", hits, 200_000, "once")
    assert recorder.folded().total == pytest.approx(200_000, rel=0.2)  # six standard deviations
    assert recorder.json("info")["samples"] * 200 == recorder.folded().total
    assert "estimated from" in recorder("report").stdout


@root
@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (("-e", "cpu,sched:absent"), "sched:absent: there is no such event"),
        (("-e", f"{GETPPID}:u"), "takes no u, k or h"),
        (("-e", f"{GETPPID}/name=x/"), "recorded under its own name"),
        (("-e", GETPPID, "-F", 99), "-F is for CPU time"),
        (("-e", GETPPID, "-c", 0), "-c takes a number from 1"),
        (("-c", 10), "-c is for tracepoints"),
    ],
)
def test_mistakes(dwell, hits, options, complaint):
    assert complaint in dwell("record", *options, "--", hits, 0, status=2).stderr


def test_without_privileges(ordinary, hits):
    done = ordinary("record", "-e", GETPPID, "--", hits, 0, status=2)
    assert GETPPID in done.stderr and "sudo" in done.stderr
