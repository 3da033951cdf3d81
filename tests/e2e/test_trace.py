"""`dwell trace`, kept to the test's own processes. The guest suite has the whole machine."""

import json
import os
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from support.processes import WITH_OWN_PROC, only_child, wait_for

pytestmark = pytest.mark.root

SWITCH = ("-e", "sched:sched_switch")


@pytest.fixture(autouse=True, scope="module")
def _needs_tracefs():
    if "\ttracefs\n" not in Path("/proc/filesystems").read_text():
        pytest.skip("needs a kernel with tracefs")


def counts(dwell, *file: str) -> dict[str, int]:
    return {row["name"]: row["count"] for row in dwell.json("report", *file, "--table", "events")["rows"]}


def log(dwell, pattern: str) -> list[dict]:
    return dwell.json("report", "--table", "log", "--event", pattern, "--limit", 0)["rows"]


def instances_of(pid: int) -> list[str]:
    """Whether each is tracing: "1" or "0"."""
    script = f"""mountpoint -q /sys/kernel/tracing || mount -t tracefs none /sys/kernel/tracing
        cat /sys/kernel/tracing/instances/dwell-{pid}-*/tracing_on 2>/dev/null; true"""
    return subprocess.check_output(["unshare", "--mount", "sh", "-c", script], text=True).split()


def start(dwell, spawn, *arguments: object, output: str = "profile.dwell") -> subprocess.Popen:
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    tracer = spawn(*dwell.command("trace", "-o", output, *arguments), **pipes)
    wait_for((dwell.folder / output).exists, "tracing to begin")
    return tracer


def test_no_switch_is_lost_and_threads_that_have_exited_are_known(dwell, build):
    result = dwell("trace", "-F", *SWITCH, "-e", "sys_enter_write", build("rally.c"), 5000)
    assert "0 lost" in result.stderr
    assert 10_000 <= counts(dwell)["sched:sched_switch"] < 15_000
    info = dwell.json("info")
    assert (info["collector"], info["complete"], info["lost_samples"]) == ("ftrace", True, 0)
    assert (info["trace"]["clock"], info["trace"]["partial"]) == ("mono", True)
    rows = dwell.json("report", "--table", "events", "--by", "process")["rows"]
    writes = [(row["process"], row["count"]) for row in rows if row["name"].endswith("write")]
    assert writes == [("rally", 10_001)]  # the last prints the result


def test_names_need_no_event_of_the_scheduler(dwell, build):
    dwell("trace", "-F", "-e", "sys_enter_read", "sh", "-c", f"{build('rally.c')} 10; true")
    threads = Counter(event["thread"] for event in log(dwell, "read"))
    assert threads["partner"] == 10 <= threads["rally"]
    assert list(counts(dwell)) == ["syscalls:sys_enter_read"]


def test_an_event_from_before_the_exec_does_not_name_the_command(dwell):
    dwell("trace", "-F", "-e", "sched_process_fork", "-e", "sys_enter_exit_group", "sh", "-c", "/bin/true; exec echo")
    assert [event["thread"] for event in log(dwell, "exit_group")] == ["true", "echo"]


def test_a_filter_that_hides_renamings_leaves_no_stale_name(dwell):
    hidden = ("-e", "task_rename", "-f", 'newcomm == "absent"')
    assert "name threads" in dwell("trace", "-F", *hidden, "-e", "sys_enter_exit_group", "true").stderr
    assert [event["thread"] for event in log(dwell, "exit_group")] in ([""], [None])


def test_spellings_globs_and_exclusion(dwell):
    wanted = ("-e", "task", "-e", "sched/sched_process_e*", "-e", "*calls:sys_enter_exit_group", "-e", "signal:")
    unwanted = ("-v", "-e", "task_rename", "-e", "signal_deliver")
    result = dwell(
        "trace", "-F", "-i", "-e", "absent:one", *wanted, *unwanted, "sh", "-c", "/bin/true; exit 3", status=3
    )
    assert "absent:one" in result.stderr
    assert {name: count for name, count in counts(dwell).items() if count} == {
        "task:task_newtask": 1,
        "sched:sched_process_exec": 2,
        "sched:sched_process_exit": 2,
        "syscalls:sys_enter_exit_group": 2,
        "signal:signal_generate": 2,
    }


def test_filters_add_up(dwell):
    script = "echo a; echo bb; echo ccc; echo bb >&2"
    dwell(
        "trace", "-F", "-e", "sys_enter_write", "-f", "count == 3 || count == 4", "-f", "count < 4", "sh", "-c", script
    )
    assert [event["fields"]["count"] for event in log(dwell, "write")] == [3, 3]


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (("-e", "absent:one"), 125, "no tracepoint that matches 'absent:one'"),
        ((*SWITCH, "-f", "absent == 1"), 125, "Field not found. Its fields are common_pid, prev_comm"),
        ((*SWITCH, "-v", "-e", "sched"), 125, "no tracepoint is left"),
        (("-f", "pid == 1", *SWITCH), 2, "-f must follow an -e"),
        (("--preset", "sched,disk"), 2, "no preset 'disk'"),
        ((*SWITCH, "-b", "1"), 2, "-b takes from 8K"),
        ((*SWITCH, "-P", "1"), 2, "choose one of"),
        ((), 2, "nothing to trace"),
    ],
)
def test_a_refusal_runs_nothing_and_keeps_the_old_file(dwell, tmp_path, options, status, message):
    (tmp_path / "profile.dwell").write_text("old")
    assert message in dwell("trace", "-F", *options, "touch", "ran", status=status).stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"profile.dwell": "old"}


def test_without_privileges_the_fix_is_named(dwell, ordinary):
    assert "run dwell with sudo" in ordinary("trace", "-F", *SWITCH, "true", status=125).stderr
    for user, verdict in ((ordinary, "note"), (dwell, "ok")):
        checks = json.loads(user("doctor", "--json", status=None).stdout)["checks"]
        assert [check["verdict"] for check in checks if check["name"] == "tracing"] == [verdict]


def test_the_command_sees_the_same_mounts_and_descriptors(dwell):
    script = "readlink /proc/self/ns/mnt; grep -c tracefs /proc/self/mounts; ls /proc/self/fd"
    plain = subprocess.check_output(["sh", "-c", script], text=True)
    assert dwell("trace", "-F", *SWITCH, "sh", "-c", script).stdout == plain


def test_lost_events_are_gaps_and_are_counted(dwell, spawn, build):
    script = f"read _; {build('rally.c')} 3000"
    tracer = start(dwell, spawn, "-F", "-b", "8K", "-e", "sys_enter_write", "sh", "-c", script)
    tracer.send_signal(signal.SIGSTOP)
    tracer.stdin.write("\n")
    tracer.stdin.flush()
    tracer.stdout.readline()
    tracer.send_signal(signal.SIGCONT)
    assert "raise -b" in tracer.communicate()[1]
    trace = dwell.json("info")["trace"]
    assert trace["lost_events"] > 5000
    # The kernel's count may include the births, renamings and exits that dwell asks for.
    assert 6001 <= trace["events"] + trace["lost_events"] <= 6020
    assert all(gap["from_ns"] < gap["until_ns"] for gap in trace["first_gaps"])


def test_a_running_process_is_followed_until_a_signal_and_left_alone(dwell, spawn):
    target = spawn("sh", "-c", "read _; /bin/echo; read _", stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
    tracer = start(dwell, spawn, "-P", target.pid, "-e", "sched_process_exec")
    target.stdin.write(b"\n")
    target.stdout.readline()
    assert instances_of(tracer.pid) == ["1"]
    tracer.send_signal(signal.SIGINT)
    assert tracer.wait() == 0
    assert [event["fields"]["filename"] for event in log(dwell, "exec")] == ["/bin/echo"]
    assert instances_of(tracer.pid) == []
    assert target.poll() is None


def test_a_duration_ends_the_command_and_the_old_file_is_kept(dwell, tmp_path):
    (tmp_path / "profile.dwell").write_text("old")
    dwell("trace", "-F", "-d", "50ms", *SWITCH, "sleep", 600)
    assert dwell.json("info")["duration_ns"] >= 50e6
    assert (tmp_path / "profile.dwell.old").read_text() == "old"


def test_sigkill_leaves_a_file_and_only_a_dead_owner_loses_its_instance(dwell, spawn):
    survivor = start(dwell, spawn, "-F", "-e", "sched_process_exec", "cat", output="survivor.dwell")
    victim = start(dwell, spawn, "-F", "-e", "sched_process_exec", "cat")
    wait_for(lambda: "sched_process_exec" in dwell("report", "--table", "log", status=None).stdout, "a flush")
    victim.kill()
    victim.wait()
    assert instances_of(victim.pid) in (["0"], [])  # another test's dwell may have come first
    assert not dwell.json("info")["complete"]
    assert counts(dwell) == {"sched:sched_process_exec": 1}

    # From where neither pid can be seen.
    dwell.under(*WITH_OWN_PROC)("trace", "-F", *SWITCH, "true")
    assert (instances_of(victim.pid), instances_of(survivor.pid)) == ([], ["1"])


@pytest.mark.host_pids
def test_inside_a_pid_namespace_the_right_process_is_followed(dwell, spawn, build):
    inside = dwell.under(*WITH_OWN_PROC)
    unshare = start(inside, spawn, "-F", "-e", "sys_enter_read", "sh", "-c", f"read _; exec {build('rally.c')} 10")
    outer_pid = only_child(only_child(unshare.pid))
    assert "outside this PID namespace" in unshare.communicate("\n")[1]
    threads = {event["thread"]: event["tid"] for event in log(dwell, "read")}
    assert threads.keys() == {"rally", "partner"}
    assert threads["rally"] == outer_pid
    assert "inside a PID namespace" in inside("trace", "-F", "--profile", *SWITCH, "true", status=125).stderr


@pytest.mark.host_pids
def test_samples_and_events_are_on_one_clock(dwell, build):
    script = f"{build('shares.c')} 150; exec {build('recursion.c')} 150 3"
    dwell("trace", "-F", "--profile", "-e", "sched_process_exec", "sh", "-c", script)
    second_ns = log(dwell, "exec")[-1]["time_ns"]

    def processes(times: str) -> set[str]:
        stacks = dwell("export", "-f", "folded", "--metric", "cpu", "--time", times).stdout
        return {line.partition(";")[0] for line in stacks.splitlines() if ";main;" in line}

    assert processes(f"..{second_ns}ns") - {"sh"} == {"shares"}
    assert processes(f"{second_ns}ns..") == {"recursion"}
    assert dwell.json("info")["has_waits"]


def test_trace_dat_has_the_names_of_the_kernels_functions(dwell, tmp_path):
    dwell("trace", "-F", "-e", "kmem:kmalloc", "-o", "trace.dat", "true")
    assert os.listdir(tmp_path) == ["trace.dat"]
    assert (tmp_path / "trace.dat").read_bytes().startswith(b"\x17\x08\x44tracing")
    assert "call_site=load_elf" in dwell("report", "trace.dat", "--table", "log", "--limit", 0).stdout
