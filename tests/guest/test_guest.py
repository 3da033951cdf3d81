"""dwell on the oldest kernel that its BPF programs support, and the modes that watch a whole machine."""

import re

import pytest

from support.expect import expect_complete, expect_share

each_collector = pytest.mark.parametrize("collector", ["bpf", "perf"])


def expect_rough_shares(stacks):
    """Timers in an emulator are too uneven for more."""
    work = stacks.calling("_start;...;main;parse|plan|emit;crunch")
    expect_share(work, stacks, 0.8)
    for caller, share in {"parse": 0.5, "plan": 0.35, "emit": 0.15}.items():
        assert work.calling(caller).total / work.total == pytest.approx(share, abs=0.15)


def test_the_guest_runs_linux_6_1(guest):
    assert guest.log("release").startswith("6.1.")


def test_the_verifier_accepts_the_bpf_programs(guest):
    guest.log("verifier", status=0)
    guest.log("verifier-rings", status=0)


def test_the_bpf_programs_load_and_walk(guest):
    info = guest.info("default")
    assert info["collector"] == "bpf"
    assert info["kernel_walked_samples"] > 0.5 * info["samples"]
    stacks = guest.stacks("default")
    expect_rough_shares(stacks)
    expect_complete(stacks.calling("crunch"), 1)


def test_python_frames_are_read(guest):
    stacks = guest.stacks("python")
    expect_share(stacks.calling(r"sound;_PyEval_EvalFrameDefault;outer\b.*;inner\b.*"), stacks.calling("sound"), 0.5)
    expect_share(stacks.calling("circle").truncated(), stacks.calling("circle"), 0.9)


def test_the_kernel_and_user_space_walk_alike(guest):
    info = guest.info("walks")
    assert info["walks_compared"] > 50
    assert info["walks_differed"] == 0
    expect_complete(guest.stacks("walks").calling("crunch"))


def test_system_calls_bytes_and_migrations_are_counted(guest):
    guest.log("calls")

    def table(name):
        return guest.dwell.json("report", "calls.dwell", "--process", "calls", "--table", name)

    calls = {row["name"]: row for row in table("syscalls")["rows"]}
    assert calls["getppid"]["calls"] == 100
    assert calls["rmdir"]["errnos"] == {"ENOENT": 100, "ENOTDIR": 1}
    files = {row["path"]: (row["read_bytes"], row["written_bytes"]) for row in table("files")["rows"]}
    assert files["/tmp/source"] == (4500, 5000)
    assert files["unix /tmp/door"] == (30, 30)
    assert table("migrations")["count"] >= 200


def test_a_deep_stack_is_whole(guest):
    work = guest.stacks("deep").calling("crunch")
    expect_share(work.complete().select(lambda stack: stack.count("recurse") == 1100), work, 0.98)


@each_collector
def test_all_processes(guest, collector):
    assert guest.info(f"all-{collector}")["collector"] == collector
    stacks = guest.stacks(f"all-{collector}")
    expect_rough_shares(stacks.of("shares"))
    for earlier in ("outsider", "resident"):
        expect_share(stacks.of(earlier).calling("_start;...;main;recurse;crunch"), stacks.of(earlier), 0.98)


@each_collector
def test_a_cgroup_takes_in_its_descendants_and_newcomers_and_no_others(guest, collector):
    assert guest.info(f"cgroup-{collector}")["collector"] == collector
    stacks = guest.stacks(f"cgroup-{collector}")
    assert stacks.processes - {"sh"} == {"resident", "shares"}
    expect_rough_shares(stacks.of("shares"))
    expect_share(stacks.of("resident").calling("_start;...;main;recurse;crunch"), stacks.of("resident"), 0.98)


def test_a_missing_cgroup_is_named(guest):
    assert "/sys/fs/cgroup/absent" in guest.log("no-cgroup", status=2)


@each_collector
def test_frames_in_a_module_are_named(guest, collector):
    stacks = guest.stacks(f"kernel-{collector}").calling("main;in_module")
    expect_share(stacks.calling(r"write;...;hash_sendmsg_\[k\];...;wp512_process_buffer_\[k\]"), stacks, 0.5)


@each_collector
@pytest.mark.parametrize("step", ["filter", "kernel"], ids=["loaded-before", "loaded-meanwhile"])
def test_frames_in_a_bpf_program_are_named(guest, step, collector):
    stacks = guest.stacks(f"{step}-{collector}").calling("main;in_bpf_program")
    expect_share(stacks.calling(r"__sys_bpf_\[k\];...;bpf_prog_\w+_count_down_\[k\]"), stacks, 0.5)


def test_paranoid_level_3_gives_an_ordinary_user_the_cause_and_the_fix(guest):
    assert guest.log("paranoid") == "3\n"
    message = guest.log("user-record", status=125)
    assert "perf_event_paranoid" in message
    assert "sudo" in message


def test_doctor_finds_root_able_and_tells_an_ordinary_user_the_fix(guest):
    assert "record will use BPF" in guest.log("doctor")
    assert re.search(r"sysctl .*perf_event_paranoid", guest.log("user-doctor", status=1))


def test_the_kernel_had_no_complaint(guest):
    assert not re.findall(r".*(?:BUG:|Oops|WARNING: CPU|soft lockup).*", guest.log("dmesg"))
