"""dwell recording on arm64. Times in an emulator are rough, so these judge the shapes of stacks and exact counts."""

import json
import re

import pytest

from support.expect import expect_complete, expect_share
from support.folded import Folded

each_collector = pytest.mark.parametrize("collector", ["bpf", "perf"])
COMPLETE = 0.995
LEAST_HOLD_NS = 100_000_000  # half of that in scenes.h
GETPPID = 173
UNNAMED_START = r"\[ld-linux.*|\[libc\.so[^;]*\+0x\w+\];\[libc\.so.*"
PATHS = {
    "in_handler": "...;raise;...;on_signal;crunch",
    "in_nested_handler": "...;raise;...;on_outer_signal;raise;...;on_signal;crunch",
    "after_fault": "trap_at_once;.*;on_signal;crunch",
    "variable_frame": "crunch",
    "realigned_frame": "crunch",
    "in_callback": "...;qsort.*;...;compare;crunch",
    "in_vfork_child": "crunch",
    "never_returning": "crunch_and_exit;crunch",
}


def test_doctor_finds_bpf(guest):
    assert "record will use BPF" in guest.log("doctor")


@each_collector
def test_callers_get_their_shares(guest, collector):
    info, stacks = guest.info(f"shares-{collector}"), guest.stacks(f"shares-{collector}")
    assert (info["collector"], info["architecture"]) == (collector, "aarch64")
    assert collector == "perf" or info["kernel_walked_samples"] > 0
    work = stacks.calling("crunch")
    expect_share(work.calling("_start;...;main;parse|plan|emit;crunch"), work, 1)
    for caller, share in {"parse": 0.5, "plan": 0.35, "emit": 0.15}.items():
        assert work.calling(caller).total / work.total == pytest.approx(share, abs=0.15)


@each_collector
@pytest.mark.parametrize("build", ["plain", "signed"])
def test_awkward_frames(guest, build, collector):
    stacks = guest.stacks(f"frames-{build}-{collector}")
    whole = [stacks.calling(f"_start;...;main;{scenario};{path}").total for scenario, path in PATHS.items()]
    assert all(whole), stacks
    assert sum(whole) >= COMPLETE * stacks.calling("crunch").total, stacks
    assert not stacks.calling("neighbour").total
    expect_complete(stacks.calling("main|crunch|clock_gettime|.*vdso.*|__kernel_.*"), COMPLETE)


@each_collector
def test_the_vdso_has_frames_and_callers(guest, collector):
    stacks = guest.stacks(f"frames-signed-{collector}").calling("in_vdso")
    expect_share(stacks.calling(r"_start;...;main;in_vdso;_*clock_gettime;.*(vdso|clock_gettime).*"), stacks, 0.3)


@each_collector
def test_the_lazy_resolver_is_walked(guest, collector):
    stacks = guest.stacks(f"resolver-{collector}").calling("in_resolver")
    expect_share(stacks.calling("_start;...;main;in_resolver"), stacks, 1)
    expect_share(stacks.calling(r"in_resolver;\[ld-linux.*"), stacks, 0.5)


def test_the_kernel_and_user_space_walk_alike(guest):
    info, stacks = guest.info("walks"), guest.stacks("walks")
    assert info["walks_compared"] > 50
    assert info["walks_differed"] == 0
    expect_complete(stacks.calling("crunch"), COMPLETE)
    assert stacks.calling("main;on_alternate_stack;...;on_signal;crunch").total
    assert stacks.calling("main;untouched_frame;crunch").total


def test_a_deep_stack_is_whole(guest):
    """Or marked, while an emulated recorder falls behind."""
    work = guest.stacks("deep").calling("crunch")
    whole = work.complete().select(lambda stack: stack.count("recurse") == 900)
    assert whole.total + work.truncated().total == work.total
    expect_share(whole, work, 0.8)


@each_collector
def test_threads_children_system_calls_and_libraries(guest, collector):
    stacks = guest.stacks(f"tasks-{collector}")
    assert stacks.calling("thread_main;crunch").total
    assert stacks.calling("main;forked;crunch").total
    assert stacks.calling(r"main;in_kernel;...;el0_svc_\[k\]").total
    for library in ("apple", "pear"):
        assert guest.stacks(f"loader-{collector}").calling(f"_start;...;main;library_run;{library}").total


@each_collector
def test_nearly_every_stack_is_complete(guest, collector):
    """By its frames: without its debug file, the C library does not name the start of a thread, nor does the loader."""
    steps = [f"{name}-{collector}" for name in ("frames-plain", "frames-signed", "shares", "tasks", "loader")]
    stacks = Folded({stack: weight for step in steps for stack, weight in guest.stacks(step).weights.items()})
    walked = stacks.with_user_stack()
    unnamed = walked.select(lambda stack: re.fullmatch(UNNAMED_START, ";".join(stack[1:4])))
    expect_share(Folded(walked.complete().weights | unnamed.weights), walked, COMPLETE)


def expect_causes(guest, step: str, cause_of) -> None:
    """Each scene that waited at all did so for its cause."""
    truth = {scene: int(ns) for scene, ns in re.findall(r"^(\w+) (\d+)$", guest.log(step), re.MULTILINE)}
    stacks = guest.dwell.folded(f"{step}.dwell", "--metric", "wait", "--threads")
    waited = [scene for scene, ns in truth.items() if ns > 1.5 * LEAST_HOLD_NS]
    assert len(waited) > 10
    own = {scene: stacks.select(lambda stack, scene=scene: stack[1] == scene) for scene in waited}
    caused = {scene: own[scene].calling(rf"\[wait:(?:{cause_of(scene)})\]").total for scene in waited}
    assert not {scene: own[scene] for scene in waited if caused[scene] < LEAST_HOLD_NS}


@each_collector
def test_system_calls_give_causes(guest, collector):
    unsure = {"pipe_fifo": "other"} if collector == "perf" else {}  # only the kernel's frames tell
    expect_causes(guest, f"causes-{collector}", lambda scene: unsure.get(scene, scene.split("_")[0]))


@each_collector
def test_a_futex_is_a_lock_a_condition_or_a_join(guest, collector):
    conditions = dict.fromkeys(["condition", "timed_condition", "semaphore", "barrier"], "condition")
    causes = {**conditions, "join": "child", "bare": "other"}
    unsure = "|other" if collector == "perf" else ""  # /proc does not give the link register
    expect_causes(guest, f"futexes-{collector}", lambda scene: causes.get(scene, "lock") + unsure)


@pytest.mark.parametrize("step", ["causes-bpf", "futexes-bpf"])
def test_waits_have_whole_stacks(guest, step):
    """But for those of a burst that an emulated recorder cannot keep up with."""
    reasons = {truncation["reason"] for truncation in guest.info(step)["truncations"]}
    assert reasons <= {"overload", "page_absent"}
    stacks = guest.dwell.folded(f"{step}.dwell", "--metric", "wait")
    expect_share(stacks.calling("play_waiter|play_partner|main"), stacks, 0.7)


def test_a_lock_has_its_name_and_its_holders(guest):
    truth = {name: int(ns) for name, ns in re.findall(r"^(hold_\w+) (\d+)$", guest.log("convoy"), re.MULTILINE)}
    assert "queue_lock" in [lock["name"] for lock in guest.dwell.json("waits", "convoy.dwell")["locks"]]
    blame = guest.dwell.folded("convoy.dwell", "--metric", "blame")
    for holder in ("hold_long", "hold_briefly"):
        assert blame.calling(holder).total == pytest.approx(truth[holder], rel=0.6)


def test_system_calls_and_their_bytes_are_counted(guest):
    guest.log("calls")

    def rows(table):
        return guest.dwell.json("report", "calls.dwell", "--process", "calls", "--table", table)["rows"]

    calls = {row["name"]: row for row in rows("syscalls")}
    assert calls["getppid"]["calls"] == 100
    assert calls["unlinkat"]["errnos"] == {"ENOENT": 100, "ENOTDIR": 1}
    assert {row["path"]: (row["read_bytes"], row["written_bytes"]) for row in rows("files")}["/tmp/source"] == (
        4500,
        5000,
    )


@pytest.mark.parametrize("step", ["hook", "uprobes", "attached"])
def test_each_allocation_is_seen_once(guest, step):
    assert guest.info(step)["lost_allocations"] == 0
    calls, live = (guest.dwell.folded(f"{step}.dwell", "--metric", metric) for metric in ("allocations", "live"))
    assert calls.calling("_start;...;main;family").total == 800
    assert live.calling("main;map").total == 1 << 20
    assert live.calling("in_thread").total == 7000
    assert not calls.calling("family|map|in_thread").truncated().total


def test_a_process_outlives_its_probes(guest):
    guest.log("attached-survived", status=0)


@pytest.mark.parametrize("step", ["hook-throws", "uprobes-throws"])
def test_exceptions_pass_through_the_allocator(guest, step):
    guest.log(step)
    assert guest.dwell.folded(f"{step}.dwell", "--metric", "live").calling("main;survive").total == 100 * 2000


def test_python_functions_stand_among_native_ones(guest):
    guest.log("python-bpf")
    stacks = guest.dwell.folded("python-bpf.dwell", "--metric", "cpu")
    expect_share(stacks.calling(r"compute\b.*"), stacks, 0.3)
    work = stacks.calling(r"square\b.*")
    expect_share(work.calling(r"_start;...;<module>.*;...;compute\b.*;...;square\b.*"), work, 0.9)
    guest.log("python-heap")
    assert guest.dwell.folded("python-heap.dwell", "--metric", "alloc").calling(r"hoard\b.*").total >= 6 << 20
    assert "GIL" in [lock["name"] for lock in guest.dwell.json("waits", "python-bpf.dwell")["locks"]]


@each_collector
def test_a_python_wait_has_its_function(guest, collector):
    guest.log(f"python-{collector}")
    waits = guest.dwell.folded(f"python-{collector}.dwell", "--metric", "wait")
    assert waits.calling(r"nap\b.*;...;\[wait:sleep\]").total > 1_500_000_000


def test_the_emulated_pmu_counts_cycles(guest):
    guest.log("stat")
    cycles, instructions = json.loads((guest.dwell.folder / "stat.json").read_text())["events"]
    assert cycles["count"] == pytest.approx(cycles["running_ns"], rel=0.02)  # QEMU's counter runs at 1 GHz
    assert instructions["count"] == pytest.approx(cycles["count"] / 4, rel=0.02)  # by its shift of 2


@each_collector
def test_cycles_have_stacks(guest, collector):
    guest.log(f"cycles-{collector}")
    stacks = guest.dwell.folded(f"cycles-{collector}.dwell", "--metric", "cycles")
    expect_share(stacks.calling("_start;...;main;parse|plan|emit;crunch"), stacks, 0.5)


def test_a_trace_has_every_event(guest):
    guest.log("trace")
    log = guest.dwell.json("report", "trace.dwell", "--table", "log", "--event", "sys_enter", "--limit", 0)["rows"]
    assert sum(event["thread"] == "calls" and event["fields"]["id"] == GETPPID for event in log) == 1000


def test_profiles_read_alike_on_both_architectures(guest):
    assert Folded.parse(guest.log("report")) == guest.stacks("shares-bpf")
    assert Folded.parse(guest.log("foreign")) == guest.dwell.folded("root/x86-64.dwell")


def test_the_kernel_had_no_complaint(guest):
    assert not re.findall(r".*(?:BUG:|Oops|WARNING: CPU).*", guest.log("dmesg"))
