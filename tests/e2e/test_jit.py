"""Code from any JIT compiler, named through a perf map or a jitdump, as workloads/jit.c writes them."""

import contextlib
import shutil
import subprocess
from pathlib import Path

import pytest

from support.agent import configuration, namespace, started_agent
from support.expect import expect_complete, expect_share
from support.processes import wait_for
from support.receiver import receiver

FIRST, SECOND = r"first( \(toy\.src\))?", r"second( \(toy\.src\))?"
OUTER = r"outer( \(toy\.src\))?"
MAP = "/tmp/perf-$$.map"
LINES = r"70000000 8 outer\n70000040 8 first\n"


@pytest.fixture
def jit(build):
    return build("jit.c")


def record(dwell, *command):
    """The stacks in generated code, and dwell's messages. The command prints its pid."""
    result = dwell("record", "-e", "cpu", "--", *command)
    Path(f"/tmp/perf-{result.stdout.strip()}.map").unlink(missing_ok=True)
    return dwell.folded().calling(r"main;run_\w+;(?!.*clock_gettime).*;.*"), result.stderr


def expect_no_wrong_name(stacks):
    assert not stacks.calling(f"run_first;...;{SECOND}").total, stacks
    assert not stacks.calling(f"run_(second|moved);...;{FIRST}").total, stacks
    assert not stacks.calling(rf"run_\w+;({FIRST}|{SECOND})").total, "a caller was skipped"


@pytest.mark.parametrize("form", ["dump", "dump-buffered", "dump-ticks"])
def test_a_jitdump_names_code_as_of_each_sample(recorder, jit, form):
    stacks, messages = record(recorder, jit, form, 0.15)
    expect_no_wrong_name(stacks)
    expect_complete(stacks, 0.9)
    for caller, name in (("run_first", FIRST), ("run_second", SECOND), ("run_moved", SECOND)):
        expect_share(stacks.calling(f"{caller};{OUTER};{name}"), stacks.calling(caller), 0.5)
    assert "generated code" not in messages
    assert recorder.folded("--lines").calling(r"outer \(toy\.src:50\);second \(toy\.src:60\)").total


def test_a_map_names_replaced_code_by_when_its_lines_were_written(recorder, jit):
    stacks, _ = record(recorder, jit, "map", 0.6)
    expect_no_wrong_name(stacks)
    assert stacks.calling("run_first;outer;first").total and stacks.calling("run_second;outer;second").total, stacks


def test_two_lines_that_come_at_once_leave_the_name_open(dwell, jit):
    stacks, _ = record(dwell, jit, "map-buffered", 0.15)
    expect_share(stacks.calling(r"outer;\[replaced code\]"), stacks, 0.8)


@pytest.mark.parametrize("form", ["map-buffered-once", "map-at-exit-once"])
def test_lines_that_come_at_exit_name_earlier_samples(dwell, jit, form):
    stacks, messages = record(dwell, jit, form)
    expect_share(stacks.calling("run_first;outer;first"), stacks, 0.8)
    assert "generated code" not in messages


@pytest.mark.parametrize(
    ("setup", "advice"),
    [
        (":", "have the program write /tmp/perf-PID.map or a jitdump"),
        (f"printf '{LINES}' > real; ln -s $PWD/real {MAP}", "is a symbolic link"),
        (f"mkfifo {MAP}", "is not a regular file"),
        (f"printf '{LINES}' > {MAP}; touch -d '1 hour ago' {MAP}", "is older than the process"),
        (f"printf '{LINES}' > {MAP}; truncate -s 1T {MAP}", "has more than 256 MiB to read"),
        (f"echo nonsense > {MAP}", "does not have lines of START SIZE NAME"),
        pytest.param(f"printf '{LINES}' > {MAP}; chown 1234 {MAP}", "belongs to another user", marks=pytest.mark.root),
    ],
)
def test_a_map_that_cannot_be_used_gets_one_line_of_advice(dwell, jit, setup, advice):
    stacks, messages = record(dwell, "sh", "-c", f"rm -f {MAP}; {setup}; exec {jit} none 0.2")
    expect_share(stacks.calling(r"run_first;\[anon\];\[anon\]"), stacks, 0.8)
    assert messages.count("generated code") == 1 and advice in messages


def test_an_untidy_map_reads_like_a_clean_one(dwell, jit, tmp_path):
    lines = [b"\xef\xbb\xbf0x70000000\t0x8 outer", b"", b"10 8 " + b"x" * 100_000, b"?", b"70000040 8 first "]
    (tmp_path / "map").write_bytes(b"\r\n".join([*lines, b"70000040 8 half-writ"]))
    stacks, _ = record(dwell, "sh", "-c", f"cp map {MAP}; exec {jit} none 0.2")
    expect_share(stacks.calling("run_first;outer;first"), stacks, 0.8)


@pytest.mark.root
@pytest.mark.parametrize("form", ["map-once", "dump-once"])
def test_a_container_has_its_own_pid_files_and_clock(dwell, jit, form):
    script = "mount -t tmpfs none /tmp && cat > /tmp/jit && cd /tmp && chmod +x jit && exec ./jit " + form
    container = ("unshare", "--pid", "--time", "--monotonic", "100000", "--fork", "--mount-proc", "sh", "-c", script)
    dwell("record", "-e", "cpu", "--", *container, input=jit.read_bytes())
    stacks = dwell.folded().calling("run_first")
    expect_share(stacks.calling(f"run_first;{OUTER};{FIRST}"), stacks, 0.8)


@pytest.mark.parametrize("form", ["map-once", "dump-once"])
def test_a_running_process_is_named_and_keeps_its_file(recorder, jit, spawn, form):
    process = spawn(jit, form, 600, stdout=subprocess.PIPE)
    path = Path(f"/tmp/perf-{process.pid}.map") if "map" in form else recorder.folder / f"jit-{process.pid}.dump"
    with contextlib.ExitStack() as stack:
        stack.callback(path.unlink)
        process.stdout.readline()
        recorder("record", "-e", "cpu", "-p", process.pid, "-d", "300ms")
        assert path.exists()
    stacks = recorder.folded()
    expect_share(stacks.calling(f"run_first;{OUTER};{FIRST}"), stacks, 0.8)


@pytest.mark.root
def test_the_agent_names_generated_code(dwell, jit, spawn):
    shutil.copy(jit, dwell.folder / "jit")
    with namespace(dwell.folder) as enter, receiver() as mock:
        (dwell.folder / "config").write_text(configuration(mock.url, "jit"))
        spawn(*enter, "./jit", "dump-once", 600)
        with started_agent(dwell.under(*enter), "config"):
            wait_for(
                lambda: any("first" in stack[-1] and "outer" in stack[-2] for stack in mock.stacks("process_cpu")),
                "named frames",
            )
