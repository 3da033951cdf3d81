"""`record -e syscalls`, and the tables of system calls, files and migrations."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support import MILLISECOND
from support.processes import WITH_OWN_PROC, wait_for

root = pytest.mark.root


@pytest.fixture
def record(dwell, build):
    def run(*arguments, options=(), events="syscalls", wrapper=()):
        dwell.under(*wrapper)("record", "-e", events, *options, "--", build("calls.c"), *arguments)

    return run


def rows(dwell, table, *options):
    report = dwell.json("report", "--table", table, *options)
    assert report["lost"] == 0
    return report["rows"]


def calls(dwell, *options):
    return {row["name"]: row for row in rows(dwell, "syscalls", *options)}


def files(dwell):
    """Bytes read and written, with the test's folder left out of the names."""
    folder = f"{dwell.folder}/"
    return {row["path"].replace(folder, ""): (row["read_bytes"], row["written_bytes"]) for row in rows(dwell, "files")}


@root
@pytest.mark.parametrize("events", ["syscalls", "cpu,syscalls", "wall,syscalls"])
def test_counts_failures_and_times(dwell, record, events):
    record(5000, "counted", events=events)
    seen = calls(dwell)
    assert (seen["getppid"]["calls"], seen["getppid"]["errors"]) == (5000, 0)
    assert (seen["rmdir"]["errors"], seen["rmdir"]["errnos"]) == (5001, {"ENOENT": 5000, "ENOTDIR": 1})
    assert seen["syscall_9999"]["errnos"] == {"ENOSYS": 1}
    assert seen["clock_nanosleep"]["total_ns"] == seen["clock_nanosleep"]["longest_ns"] >= 50 * MILLISECOND
    assert seen["getppid"]["total_ns"] / 5000 <= seen["getppid"]["longest_ns"] < seen["getppid"]["total_ns"]
    assert (seen["execve"]["calls"], seen["exit_group"]["calls"]) == (1, 1)
    assert re.search(r"5,001 +5,001 .* rmdir +5,000 ENOENT, 1 ENOTDIR\n", dwell("report").stdout)


@root
@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_the_counts_are_those_of_strace(dwell, tmp_path):
    command = ("tar", "-cf", "/dev/zero", "-C", "/usr/include", "linux")
    subprocess.run(["strace", "-c", "-U", "name,calls,errors", "-o", tmp_path / "strace.txt", *command], check=True)
    table = re.findall(r"^(\w+) +(\d+) *(\d*)$", (tmp_path / "strace.txt").read_text(), re.MULTILINE)
    expected = {name: (int(count), int(errors or 0)) for name, count, errors in table if name != "total"}
    dwell("record", "-e", "syscalls", "--", *command)
    seen = {name: (row["calls"], row["errors"]) for name, row in calls(dwell).items()}
    assert seen == expected | {"exit_group": (1, 0)}


@root
def test_an_interrupted_call_has_not_failed(dwell, record):
    record(1, "interrupted")
    seen = calls(dwell)
    assert (seen["pause"]["calls"], seen["pause"]["interrupted"], seen["pause"]["errors"]) == (1, 1, 0)
    assert (seen["rt_sigreturn"]["calls"], seen["rt_sigreturn"]["errors"]) == (1, 0)


@root
def test_a_call_that_seccomp_refuses(dwell, record):
    record(40, "refused")
    assert calls(dwell)["getppid"]["errnos"] == {"EPERM": 40}


@root
def test_32_bit_calls_have_their_own_names(dwell, record, build):
    if subprocess.run([build("calls.c"), "1", "old_interface"]).returncode:
        pytest.skip("needs a kernel with 32-bit emulation")
    record(40, "old_interface")
    assert calls(dwell)["getpid (32-bit)"]["calls"] == 40
    assert "writev" not in calls(dwell)
    assert "32-bit calls have moved are not counted" in dwell("report", "--table", "files").stdout


@root
@pytest.mark.parametrize("wrapper", [(), WITH_OWN_PROC], ids=["here", "in-a-namespace"])
def test_by_process_and_by_thread(dwell, record, wrapper):
    record(7, "counted", "forked", "threads", wrapper=wrapper)
    by_process = [row for row in rows(dwell, "syscalls", "--by", "process") if row["name"] == "getppid"]
    assert [row["calls"] for row in by_process] == [7 + 3 * 7, 14]
    assert not wrapper or all(row["pid"] < 20 for row in by_process)
    assert calls(dwell, "--process", by_process[1]["pid"])["getppid"]["calls"] == 14
    workers = rows(dwell, "syscalls", "--by", "thread", "--thread", "worker")
    assert [row["calls"] for row in workers if row["name"] == "getppid"] == [3] * 7
    assert sum(row["calls"] for name, row in calls(dwell).items() if name.startswith("clone")) == 8


@root
def test_a_program_is_not_charged_for_the_one_that_ran_it(dwell, record):
    record(7, "counted", "exec_from_thread")
    assert "getppid" not in calls(dwell, "--process", "true")
    (thread,) = dwell.json("report", "--table", "syscalls", "--by", "thread", "--process", "true")["threads"]
    assert thread["tid"] == thread["pid"]
    assert calls(dwell, "--process", "true")["execve"]["calls"] == 1


@root
def test_a_delay_leaves_out_the_start(dwell, record):
    record(7, "counted", "doze", "forked", options=("--delay", "600ms"))
    assert calls(dwell)["getppid"]["calls"] == 14
    assert "execve" not in calls(dwell)


@root
def test_a_running_process_and_a_killed_recorder(dwell, build, spawn, tmp_path):
    target = spawn(build("calls.c"), 70, "await_line", "counted", "await_line", stdin=subprocess.PIPE, bufsize=0)
    wait_for(lambda: Path(f"/proc/{target.pid}/syscall").read_text().startswith("0 0x0 "), "the target to wait")
    recorder = spawn(*dwell.command("record", "-e", "syscalls", "-p", target.pid))
    wait_for((tmp_path / "profile.dwell").exists, "the recording to begin")
    target.stdin.write(b"\n")
    wait_for(lambda: "clock_nanosleep" in dwell("report", status=None).stdout, "the counts to be written")
    recorder.kill()
    counts = {name: row["calls"] for name, row in calls(dwell).items()}
    assert counts == {"getppid": 70, "rmdir": 71, "syscall_9999": 1, "clock_nanosleep": 1}


@root
def test_bytes_of_the_whole_family(dwell, record):
    record(1, "transfers")
    seen = files(dwell)
    assert (seen["source"], seen["sink"]) == ((4500, 5000), (0, 3300))
    assert [sizes for name, sizes in seen.items() if re.fullmatch(r"pipe \d+", name)] == [(900, 900)]


@root
def test_sockets_are_named_by_their_ends(dwell, record):
    record(1, "sockets")
    seen = {re.sub(r"127\.0\.0\.1:\d+", "END", name): sizes for name, sizes in files(dwell).items()}
    assert (seen["tcp END -> END"], seen["tcp END <- END"]) == ((0, 10), (10, 0))
    assert (seen["udp END -> END"], seen["unix door"]) == ((20, 20), (30, 30))


@root
def test_files_without_a_plain_path(dwell, record):
    record(1, "odd_files")
    assert {name: written for name, (_, written) in files(dwell).items() if written} == {
        "before": 1,
        "after": 2,
        "after (deleted)": 3,
        "memfd:scratch": 4,
        "new\nline\033[2J": 5,
        f".../{'d' * 200}/{'d' * 200}/deep": 6,
        "/inside": 7,
        "[eventfd]": 8,
        "outside (unreachable)": 9,
    }
    assert "\033" not in dwell("report", "--table", "files").stdout


@root
def test_a_descriptor_that_is_replaced_during_a_call(dwell, record):
    record(1, "replaced")
    assert files(dwell)["(closed during the call)"] == (11, 0)
    assert "usurper" not in files(dwell)


@root
def test_files_that_reuse_a_descriptor_and_an_inode_keep_their_own_names(dwell, record):
    record(20_000, "churn")
    written = {name: size for name, (_, size) in files(dwell).items() if name.startswith("file")}
    assert written == {f"file{i}": i % 100 for i in range(20_000)}


@root
@pytest.mark.alone
@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
@pytest.mark.parametrize("events", ["wall", "syscalls"])
def test_migrations(dwell, record, events):
    record(100, "hop", events=events)
    first, second = sorted(os.sched_getaffinity(0))[:2]
    moves = {(row["from_cpu"], row["to_cpu"]): row["count"] for row in rows(dwell, "migrations", "--by", "cpu")}
    assert 100 <= moves[first, second] <= 110
    assert 100 <= moves[second, first] <= 110
    assert re.search(r" 2\d\d +calls \(pid \d+\)\n", dwell("report", "--table", "migrations").stdout)


@root
def test_selections_that_cannot_apply(dwell, record):
    record(1, "counted")
    for option, value in (("--time", "1s.."), ("--focus", "main"), ("--ignore", "main"), ("--metric", "cpu")):
        assert re.search(
            f"{option}.* cannot apply", dwell("report", "--table", "files", option, value, status=2).stderr
        )
    assert "--by goes with" in dwell("report", "--by", "process", status=2).stderr
    assert "'cpu' is not one of" in dwell("report", "--table", "files", "--by", "cpu", status=2).stderr


def test_a_profile_without_them_says_how_to_record_them(dwell):
    for table, event in (("syscalls", "syscalls"), ("files", "syscalls"), ("migrations", "wall")):
        assert f"-e {event}" in dwell("report", "-", "--table", table, input="main;work 1\n", status=2).stderr


def test_system_calls_need_bpf(dwell):
    assert "needs BPF" in dwell("record", "-e", "syscalls", "--collector", "perf", "--", "true", status=125).stderr
