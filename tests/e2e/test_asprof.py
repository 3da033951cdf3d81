"""async-profiler's command string, through libdwell.so and `record --asprof`."""

import os
import signal
import subprocess
import sys

import pytest

from support.expect import expect_cpu_ms
from support.processes import cpu_time_ns, wait_for

BLOCK_BYTES = 32 << 20


@pytest.fixture
def periods(build):
    return build("periods.c", "-O2", "-g", "-pthread")


def preloaded(dwell, words, *command):
    library = dwell.binary.with_name("libdwell.so")
    return [str(word) for word in (*dwell.wrapper, "env", f"LD_PRELOAD={library}", f"ASPROF_COMMAND={words}", *command)]


def run(dwell, words, *command, status=0):
    """Standard error. No pipe is waited for, so the program's exit is all that has happened."""
    log = dwell.folder / "stderr"
    with log.open("w") as stream:
        code = subprocess.call(preloaded(dwell, words, *command), cwd=dwell.folder, stderr=stream, timeout=90)
    assert code == status, log.read_text()
    return log.read_text()


def test_the_file_is_whole_when_the_program_has_exited(ordinary, periods):
    run(ordinary, "start,nativemem,total,event=cpu,wall,loop=10m,cstack=dwarf,file=profile-%t.jfr", periods, "brief")
    (file,) = ordinary.folder.glob("profile-????????-??????.jfr")
    assert ordinary.folded("--metric", "live", file).calling("main;leak").total == BLOCK_BYTES
    assert ordinary.folded("--metric", "cpu", file).calling("main").total > 0


def test_a_leak_that_python_frees_as_it_exits_is_found(dwell):
    script = "import time\nkept = []\nfor _ in range(130): kept.append(bytearray(1 << 18)); time.sleep(0.01)"
    run(dwell, "start,nativemem=16k,file=p.jfr", sys.executable, "-S", "-c", script)
    leak = dwell.json("report", "--table", "leaks", "p.jfr")["rows"][0]
    assert leak["verdict"] in ("growing", "unsure")  # on a busy machine it may stand still for a while
    assert leak["teardown_bytes"] == pytest.approx(130 << 18, rel=0.01)


def test_a_round_interval_does_not_keep_step_with_timers(dwell):
    dwell("record", "--asprof", "interval=10ms,file=p.dwell", "true")
    assert dwell.json("info", "p.dwell")["frequency_hz"] == 99


def test_what_the_program_runs_joins_the_one_recording(dwell, periods):
    script = f"{periods} brief; {periods} brief; exec sh -c 'exit 7'"
    run(dwell, "START,NativeMem=1m,cpu,interval=1ms,file=p-%p.dwell", "sh", "-c", script, status=7)
    (file,) = dwell.folder.glob("p-*")
    assert dwell.json("info", file)["complete"]
    assert dwell.folded("--metric", "alloc", file).calling("leak").total == 2 * BLOCK_BYTES
    expect_cpu_ms(dwell.folded("--metric", "cpu", file), "main", 400)


@pytest.mark.parametrize("adopts", [False, True])
def test_the_program_sees_no_child_and_no_descriptor(dwell, periods, adopts):
    command = preloaded(dwell, "start,timeout=1,file=p.dwell", periods, "alone")
    subprocess.run([periods, "adopt", *command] if adopts else command, cwd=dwell.folder, check=True, timeout=90)
    assert dwell.json("info", "p.dwell")["complete"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_no_pipe_is_held_and_a_signal_to_the_group_leaves_a_profile(dwell, periods, spawn, number):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    command = preloaded(dwell, "start,collapsed,file=out", periods, "linger")
    program = spawn("env", "--default-signal=INT", *command, **pipes)  # a shell's background jobs ignore it
    program.stdout.read()
    assert cpu_time_ns(program.pid) > 0
    os.killpg(program.pid, number)
    wait_for((dwell.folder / "out").exists, "the profile")
    assert ";main" in (dwell.folder / "out").read_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("start,loop=soon", "loop takes a whole number"),
        ("nativemem", "lacks the word start"),
        ("start,event=cycles", "cannot record 'cycles'"),
        ("start,file=missing/p.jfr", "cannot write missing/p.jfr"),
    ],
)
def test_after_a_bad_command_the_program_runs_unprofiled(dwell, words, message):
    messages = run(dwell, words, "sh", "-c", "/bin/true; exit 3", status=3)
    assert messages.count(message) == 1
    assert "unprofiled" in messages
    assert [path.name for path in dwell.folder.iterdir()] == ["stderr"]


def test_record_takes_the_same_words(dwell, periods):
    messages = dwell("record", "--asprof", "nativemem=0,alloc,colour,jfr,file=out", periods, "brief").stderr
    assert "unknown word 'colour'" in messages
    assert "alloc is for Java's heap" in messages
    assert (dwell.folder / "out").read_bytes().startswith(b"FLR\0")
    assert dwell.folded("--metric", "live", "out").calling("leak").total == BLOCK_BYTES
