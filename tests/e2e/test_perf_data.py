"""What this machine's perf records."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support import MILLISECOND
from support.binaries import build_id_of
from support.debuginfod import serving
from support.expect import expect_complete, expect_share, expect_shares
from support.processes import wait_for

DWARF = ("--call-graph", "dwarf")
RECORD = ("perf", "record", "--quiet", "--no-bpf-event", "--mmap-pages", "128", "-F", "999", "-e", "cpu-clock")


@pytest.fixture
def record(tmp_path, monkeypatch):
    if not shutil.which("perf"):
        pytest.skip("needs perf")
    if os.geteuid() != 0 and subprocess.run([*RECORD, "-o", "-", "true"], capture_output=True, check=False).returncode:
        pytest.skip("perf may not record as this user")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("DEBUGINFOD_URLS", raising=False)

    def run(*arguments):
        return subprocess.check_output([*RECORD, *map(str, arguments)], cwd=tmp_path)

    return run


@pytest.fixture
def program(build, tmp_path):
    return Path(shutil.copy(build("shares.c", "-g"), tmp_path / "app"))


def is_named(stacks):
    return stacks.calling("main;parse|plan|emit;crunch").total > 0.5 * stacks.total


def test_dwarf_stacks_are_complete_and_every_command_reads_them(dwell, record, program):
    record("-N", *DWARF, "-o", "perf.data", program, 300)
    stacks = dwell.folded("perf.data")
    expect_shares(stacks, 300)
    expect_complete(stacks)
    assert stacks.calling("crunch;burn").total
    assert "% complete" in dwell("info", "perf.data").stdout
    assert "burn.h" in dwell("annotate", "perf.data", "--function", "crunch").stdout
    dwell("diff", "perf.data", "perf.data", "--fail-above", "1%")
    dwell("export", "perf.data", "-o", "copy.dwell")
    assert dwell.folded("copy.dwell") == stacks


def test_a_compressed_pipe_on_standard_input(dwell, record, program):
    piped = record(*DWARF, "-z", "-o", "-", program, 200)
    dwell("export", "-", "-o", "copy.dwell", input=piped)
    expect_shares(dwell.folded("copy.dwell"), 200)


def test_a_chain_is_complete_only_if_it_reaches_an_entry_point(dwell, record, build):
    record("-N", "-g", "-o", "perf.data", build("shares.c", "-O0", "-fno-omit-frame-pointer"), 100)
    stacks = dwell.folded("perf.data")
    assert is_named(stacks)
    unmarked = stacks.with_user_stack().select(lambda stack: "[truncated]" not in stack)
    assert unmarked == unmarked.complete()


def test_a_stack_beyond_the_copy_is_marked(dwell, record, build):
    record("-N", "--call-graph", "dwarf,1024", "-o", "perf.data", build("recursion.c"), 50, 500)
    deep = dwell.folded("perf.data").calling("crunch")
    expect_share(deep.truncated(), deep, 1)
    assert "dwarf,65528" in dwell("info", "perf.data").stdout


def test_a_binary_is_found_by_its_build_id_and_another_build_is_never_used(dwell, record, program, build, tmp_path):
    record(*DWARF, "-o", "perf.data", program, 60)
    build_id, original = build_id_of(program), program.read_bytes()
    program.unlink()
    shutil.copy(build("shares.c", "-O1"), program)
    assert is_named(dwell.folded("perf.data"))

    shutil.rmtree(tmp_path / ".debug")
    assert "is not the build that was recorded" in dwell("report", "perf.data").stderr
    assert not dwell.folded("perf.data").calling("main|parse|crunch").total

    for option, copy in (("--sysroot", f"root/{program}"), ("--debug-dir", "root/app")):
        (tmp_path / copy).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / copy).write_bytes(original)
        assert is_named(dwell.folded("perf.data", option, "root"))
    with serving() as server:
        server.answers[f"{build_id}/executable"] = original
        settings = (f"DEBUGINFOD_URLS={server.url}", f"DEBUGINFOD_CACHE_PATH={tmp_path}/cache", "no_proxy=*")
        assert is_named(dwell.under("env", *settings).folded("perf.data"))


def test_without_build_ids_only_the_very_file_is_used(dwell, record, program, build):
    record(*DWARF, "--no-buildid", "-o", "perf.data", program, 60)
    assert is_named(dwell.folded("perf.data"))
    other = build("shares.c", "-O1").read_bytes()
    written_ns = (dwell.folder / "perf.data").stat().st_mtime_ns
    wait_for(lambda: program.write_bytes(other) and program.stat().st_mtime_ns > written_ns, "a later time")
    assert "nothing here is provably that file" in dwell("report", "perf.data").stderr
    assert not dwell.folded("perf.data").calling("main|parse|crunch").total
    assert "unless they are the very builds" in dwell("report", "perf.data", "--sysroot", "/").stderr


@pytest.mark.usefixtures("record")
@pytest.mark.parametrize("options", [(), ("-z",)])
def test_a_recording_that_was_killed_is_recovered(dwell, spawn, program, options):
    path = dwell.folder / "perf.data"
    perf = spawn(*RECORD, *DWARF, *options, "-o", path, program, 30_000)

    def has_samples():
        return "main;parse;crunch" in dwell("export", path, "-f", "folded", status=None).stdout

    wait_for(has_samples, "samples in the file")
    perf.kill()
    perf.wait()
    assert "perf was killed" in dwell("report", path).stderr
    assert not dwell.json("info", path)["complete"]
    expect_complete(dwell.folded(path).calling("crunch"), 1)


@pytest.mark.root
def test_switches_become_waits_with_their_stacks_and_the_kernel_is_named(dwell, record):
    record(*DWARF, "--switch-events", "-e", "context-switches/period=1/", "-z", "-o", "perf.data", "sleep", 0.2)
    sleeping = dwell.folded("perf.data").calling(r"\w*clock_nanosleep;...;hrtimer_nanosleep_\[k\];...;\[wait:sleep\]")
    assert sleeping.total > 150 * MILLISECOND
    assert "asleep" in dwell("waits", "perf.data").stdout
