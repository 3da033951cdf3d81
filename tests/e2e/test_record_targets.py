"""Attaching: -p, --name and -a, and PID namespaces on either side."""

import os
import secrets
import shutil
import subprocess
from pathlib import Path

import pytest

from support import MILLISECOND
from support.expect import expect_complete, expect_cpu_ms, expect_shares
from support.processes import NEW_PID_NAMESPACE, WITH_OWN_PROC, only_child, wait_for


@pytest.fixture
def waiting(spawn):
    """Starts a command, and returns when workloads/tasks.c has reached its first meeting."""

    def start(*command):
        process = spawn(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert process.stdout.readline() == b"\n"
        return process

    return start


def record_until_next_meeting(recorder, target, *processes):
    """Lets the waiting processes go once the recording has begun, and records until they all wait again."""
    pipes = [(process.stdin.fileno(), process.stdout.fileno()) for process in processes]
    script = [f"echo >&{go}" for go, _ in pipes] + [f"read -u {done}" for _, done in pipes]
    recorder("record", "-e", "cpu", *target, "--", "bash", "-c", ";".join(script), pass_fds=sum(pipes, ()))
    return recorder.folded()


def test_a_pid_with_its_new_threads_and_children(recorder, build, waiting):
    target = waiting(build("tasks.c"), 150, "meet", "alone", "named_threads", "forked", "meet")
    stacks = record_until_next_meeting(recorder, ("-p", target.pid), target)
    expect_cpu_ms(stacks, "_start;...;main;alone;crunch", 150)
    expect_cpu_ms(stacks, "clone3?;start_thread;thread_main;crunch", 300)
    expect_cpu_ms(stacks, "_start;...;main;forked;crunch", 150)
    assert target.poll() is None


def test_several_pids_and_no_others(recorder, build, waiting):
    names = ("first", "second", "bystander")
    processes = [waiting(build("tasks.c", name=name), 200, "meet", "alone", "meet") for name in names]
    stacks = record_until_next_meeting(recorder, ("-p", f"{processes[0].pid},{processes[1].pid}"), *processes)
    assert stacks.processes == {"first", "second"}
    for name in stacks.processes:
        expect_cpu_ms(stacks.of(name), "main;alone;crunch", 200)


def test_a_pid_whose_main_thread_has_gone(recorder, build, waiting):
    target = waiting(build("tasks.c"), 200, "leader_exits")
    stacks = record_until_next_meeting(recorder, ("-p", target.pid), target)
    expect_cpu_ms(stacks, "clone3?;start_thread;survivor;crunch", 200)


def test_a_name_selects_processes_and_their_children(recorder, build, waiting, tmp_path):
    name = "t" + secrets.token_hex(6)
    programs = [shutil.copy(build("tasks.c"), tmp_path / file) for file in (f"{name}a", f"{name}b", "bystander")]
    processes = [waiting(program, 150, "meet", "alone", "forked", "meet") for program in programs]
    stacks = record_until_next_meeting(recorder, ("--name", f"^{name}[ab]$"), *processes)
    assert stacks.processes == {f"{name}a", f"{name}b"}
    expect_cpu_ms(stacks, "main;alone;crunch", 300)
    expect_cpu_ms(stacks, "main;forked;crunch", 300)


@pytest.mark.root
@pytest.mark.parametrize("fate", ["deleted", "replaced"])
def test_a_program_whose_file_has_gone(recorder, build, waiting, tmp_path, fate):
    program = Path(shutil.copy(build("tasks.c"), tmp_path))
    target = waiting(program, 200, "meet", "alone", "meet")
    program.unlink()
    if fate == "replaced":
        shutil.copy(build("frames.c"), program)
    stacks = record_until_next_meeting(recorder, ("-p", target.pid), target)
    expect_cpu_ms(stacks, "_start;...;main;alone;crunch", 200)


def test_the_recording_ends_when_its_last_pid_exits(recorder, build, spawn):
    target = spawn(build("shares.c"), 1500)
    recorder("record", "-e", "cpu", "-p", target.pid, timeout=60)
    assert target.wait(1) == 0
    assert recorder.json("info")["complete"]
    expect_cpu_ms(recorder.folded(), "main;emit;crunch", 225)


@pytest.mark.parametrize("state", ["reaped", "zombie"])
def test_a_pid_that_has_exited_is_an_error(recorder, spawn, tmp_path, state):
    process = spawn("true")
    os.waitid(os.P_PID, process.pid, os.WEXITED | (os.WNOWAIT if state == "zombie" else 0))
    assert str(process.pid) in recorder("record", "-p", process.pid, status=2, timeout=20).stderr
    assert not (tmp_path / "profile.dwell").exists()


@pytest.mark.root
def test_a_process_that_takes_the_name_later_joins_with_its_children(dwell, build, waiting, tmp_path):
    name = "t" + secrets.token_hex(6)
    program = shutil.copy(build("tasks.c"), tmp_path / name)
    waiting(program, 0, "meet")
    dwell("record", "--name", name, "--", "sh", "-c", f"for i in 1 2 3; do {program} 300 forked; done")
    assert dwell.folded().calling("main;forked;crunch").total > 700 * MILLISECOND


def test_a_name_that_matches_nothing_is_mentioned(recorder):
    name = "t" + secrets.token_hex(6)
    assert name in recorder("record", "--name", name, "-d", "200ms", status=None).stderr


@pytest.mark.root
def test_a_command_that_enters_nested_pid_namespaces(recorder, build):
    stacks = recorder.profile(*WITH_OWN_PROC, *WITH_OWN_PROC, build("tasks.c"), 150, "named_threads", "forked")
    expect_cpu_ms(stacks, "clone3?;start_thread;thread_main;crunch", 300)
    expect_cpu_ms(stacks, "_start;...;main;forked;crunch", 150)


@pytest.mark.root
def test_a_pid_in_a_container(recorder, build, waiting, tmp_path):
    (tmp_path / "private").mkdir()
    script = f"mount -t tmpfs none private && cp {build('tasks.c')} private && exec private/tasks 200 meet forked meet"
    parent = waiting(*WITH_OWN_PROC, "sh", "-c", script)
    stacks = record_until_next_meeting(recorder, ("-p", only_child(parent.pid)), parent)
    expect_cpu_ms(stacks, "_start;...;main;forked;crunch", 200)


inside_a_namespace = pytest.mark.parametrize("unshare", [WITH_OWN_PROC, NEW_PID_NAMESPACE], ids=["own", "outer-proc"])


@pytest.mark.root
@inside_a_namespace
def test_dwell_inside_a_pid_namespace_launches(recorder, build, unshare):
    stacks = recorder.under(*unshare).profile(build("tasks.c"), 150, "named_threads", "forked")
    expect_cpu_ms(stacks.of("tasks"), "clone3?;start_thread;thread_main;crunch", 300)
    expect_cpu_ms(stacks.of("tasks"), "_start;...;main;forked;crunch", 150)


@pytest.mark.root
@inside_a_namespace
def test_dwell_inside_a_pid_namespace_attaches(recorder, build, unshare):
    script = f'{build("recursion.c")} 60000 1 & sleep 0.2; "$@" -p $!'
    recorder.under(*unshare, "sh", "-c", script, "sh")("record", "-e", "cpu", "-d", "500ms")
    stacks = recorder.folded()
    assert stacks.processes == {"recursion"}
    expect_complete(stacks.calling("main;recurse;crunch"))


@pytest.mark.root
def test_all_processes_means_those_of_the_pid_namespace(recorder, build, spawn):
    spawn(build("recursion.c", name="outsider"), 60_000, 1)
    script = f'{build("recursion.c", name="earlier")} 60000 1 & sleep 0.2; "$@"'
    inside = recorder.under(*WITH_OWN_PROC, "sh", "-c", script, "sh")
    inside("record", "-e", "cpu", "-a", "--", build("shares.c"), 400)
    stacks = recorder.folded()
    assert {"earlier", "shares"} <= stacks.processes <= {"earlier", "shares", "dwell", "sh"}
    expect_shares(stacks.of("shares"), 400)
    expect_complete(stacks.of("earlier"))


def test_an_ordinary_user_gets_the_perf_collector_without_asking(ordinary, build):
    ordinary("record", "--", build("shares.c"), 400)
    assert ordinary.json("info")["collector"] == "perf"
    stacks = ordinary.folded("--metric", "cpu")
    expect_shares(stacks, 400)
    expect_complete(stacks)


def test_an_ordinary_user_is_told_that_bpf_needs_privileges(ordinary):
    message = ordinary("record", "--collector", "bpf", "--", "true", status=125).stderr
    assert any(word in message for word in ("root", "sudo", "CAP_"))


@pytest.mark.root
def test_an_ordinary_user_is_told_why_not_the_process_of_another(ordinary, spawn):
    target = spawn("sleep", 60)
    wait_for(lambda: Path(f"/proc/{target.pid}/comm").read_text() == "sleep\n", "sleep to start")
    message = ordinary("record", "-p", target.pid, "-d", "200ms", status=2).stderr
    assert str(target.pid) in message
    assert any(word in message for word in ("root", "sudo", "CAP_"))


@pytest.mark.root
def test_root_gets_the_bpf_collector_without_asking(dwell):
    dwell("record", "--", "true")
    assert dwell.json("info")["collector"] == "bpf"
