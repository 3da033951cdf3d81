"""-e alloc where no hook can be preloaded, and what dwell says of heaps that it cannot see."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support.expect import expect_complete

MIB = 1 << 20
FAMILY_BYTES = 100 * (6 * 1000 + 1024 + 4096)
EVERY_CALL = ("-e", "alloc", "--alloc-interval", "0")
SCENES = ("family", "grow", "map", "thread")


def waiting(spawn, folder, program, *scenes, **options):
    for name in ("go", "done"):
        if not (folder / name).exists():
            os.mkfifo(folder / name)
    target = spawn(program, "wait", *scenes, stdout=subprocess.PIPE, **options)
    target.stdout.readline()
    return target


def attach(dwell, target, *options):
    messages = dwell("record", *options, "-p", target.pid, "--", "sh", "-c", "echo >go; cat done").stderr
    assert target.poll() is None
    return messages


def own(stacks, function):
    """What the function itself allocated: its stacks must end in it."""
    return stacks.select(lambda stack: stack[-1] == function).total


def expect_scenes(dwell):
    allocated, calls, live = (dwell.folded("--metric", metric) for metric in ("alloc", "allocations", "live"))
    assert (own(calls, "family"), own(allocated, "family"), own(live, "family")) == (800, FAMILY_BYTES, FAMILY_BYTES)
    assert (calls.calling("grow").total, allocated.calling("grow").total) == (200, 100 * (100 + 40 * MIB))
    assert live.calling("grow").total == 0
    assert (own(allocated, "map"), own(live, "map")) == (3 * MIB, MIB)
    assert (own(allocated, "thread"), own(live, "thread"), own(live, "in_thread")) == (5000, 0, 7000)
    expect_complete(allocated.calling("family"), 1)
    assert dwell.json("info")["lost_allocations"] == 0


@pytest.mark.root
@pytest.mark.parametrize("library", ["libc.so.6", "libjemalloc.so.2", "libtcmalloc_minimal.so.4"])
def test_each_call_of_a_running_process_counts_once(dwell, build, spawn, library):
    if not Path("/usr/lib/x86_64-linux-gnu", library).exists():
        pytest.skip(f"needs {library}")
    target = waiting(spawn, dwell.folder, build("probed.c"), *SCENES, env={"LD_PRELOAD": library})
    messages = attach(dwell, target, *EVERY_CALL)
    assert "µs longer" in messages
    assert "only the blocks that are allocated from now on" in messages
    expect_scenes(dwell)


@pytest.mark.root
@pytest.mark.parametrize(
    ("compiler", "flag", "reason"),
    [("gcc", "-static", "statically"), ("gcc", "-static-pie", "statically"), ("musl-gcc", "-pie", "musl")],
)
def test_a_command_that_cannot_take_the_hook(dwell, build, compiler, flag, reason):
    assert reason in dwell("record", *EVERY_CALL, "--", build("probed.c", flag, compiler=compiler), *SCENES).stderr
    expect_scenes(dwell)


@pytest.mark.root
def test_a_command_that_is_setuid(dwell, build):
    program = Path(shutil.copy(build("probed.c"), dwell.folder))
    os.chown(program, 65534, 65534)
    program.chmod(0o4755)
    assert "using uprobes" in dwell("record", *EVERY_CALL, "--", program, *SCENES).stderr
    expect_scenes(dwell)


@pytest.mark.root
def test_a_process_by_name_in_namespaces_of_its_own(dwell, build, spawn):
    """As in a container, its program and its allocator are files that dwell has no path to."""
    name = f"boxed{os.getpid()}"
    (dwell.folder / "box").mkdir()
    script = f"""mount -t tmpfs none box; cp {build("probed.c")} box/{name}; cp /lib/x86_64-linux-gnu/libc.so.6 box
                 LD_LIBRARY_PATH=box exec box/{name} "$0" "$@" """
    box = ("unshare", "--mount-proc", "--pid", "--kill-child", "sh", "-ec", script)
    waiting(lambda _, *words, **options: spawn(*box, *words, **options), dwell.folder, None, *SCENES, cwd=dwell.folder)
    dwell("record", *EVERY_CALL, "--name", f"^{name}$", "--", "sh", "-c", "echo >go; cat done")
    expect_scenes(dwell)


@pytest.mark.root
def test_sampled_bytes_add_up(dwell, build):
    dwell("record", "-e", "alloc", "--alloc-interval", "4K", "--", build("probed.c", "-static"), "churn")
    assert own(dwell.folded("--metric", "alloc"), "churn") == pytest.approx(2e7, rel=0.07)
    assert own(dwell.folded("--metric", "live"), "churn") == 0


@pytest.mark.root
def test_exceptions_pass_through_probed_functions(dwell, build):
    dwell("record", *EVERY_CALL, "--", build("probed.cc", "-static", compiler="g++"))
    assert own(dwell.folded("--metric", "alloc"), "survive") == 100 * 2000 + 200 * 50
    assert dwell.folded("--metric", "live").calling("survive").total == 100 * 2000
    assert dwell.json("info")["lost_allocations"] == 0


@pytest.mark.root
def test_children_are_followed_and_bystanders_left_alone(dwell, build, spawn, tmp_path):
    (tmp_path / "other").mkdir()
    bystander = waiting(spawn, tmp_path / "other", build("probed.c"), "churn", cwd=tmp_path / "other")
    target = waiting(spawn, tmp_path, build("probed.c"), "child")
    script = "echo >other/go; cat other/done; echo >go; cat done"
    dwell("record", *EVERY_CALL, "-p", target.pid, "--", "sh", "-c", script)
    assert own(dwell.folded("--metric", "live"), "child") > 0
    assert "[uprobes]" not in Path(f"/proc/{bystander.pid}/maps").read_text()


@pytest.mark.root
def test_a_full_ring_makes_no_leak(dwell, build, spawn):
    target = waiting(spawn, dwell.folder, build("probed.c"), "hoard", "churn", "churn", "give_back")
    script = "kill -STOP $PPID; echo >go; cat done; kill -CONT $PPID"
    dwell("record", *EVERY_CALL, "--check-walks", "-p", target.pid, "--", "sh", "-c", script)
    allocated = dwell.folded("--metric", "alloc")
    assert own(allocated, "hoard") == 9000
    assert own(allocated, "churn") < 4e7
    assert dwell.folded("--metric", "live").total == 0


def test_refusals_name_the_way_out(ordinary, build):
    assert "--name or --cgroup" in ordinary("record", "-e", "alloc", "-a", status=2).stderr
    refusal = ordinary("record", "-e", "alloc", "-p", os.getpid(), status=2).stderr
    assert "dwell record -e alloc -- COMMAND" in refusal
    note = ordinary("record", "-e", "alloc", "--", build("probed.c", "-static")).stderr
    assert "will not be seen: it is linked statically" in note


def heap_checks(dwell, subject, **options):
    checks = dwell("doctor", subject, status=None, **options).stdout
    return " ".join(checks.split())


def test_a_static_program_without_symbols(dwell, build):
    program = build("probed.c", "-static", "-s")
    assert "no symbols name its malloc" in dwell("record", "-e", "alloc", "--", program).stderr
    assert "no symbols name its malloc" in heap_checks(dwell, program)


def test_pythons_small_objects(dwell, spawn):
    python, fix, told = "/usr/bin/python3", "PYTHONMALLOC=malloc", {"PYTHONMALLOC": "malloc"}
    assert fix in dwell("record", "-e", "alloc", "--", python, "-c", "", env={}).stderr
    assert fix not in dwell("record", "-e", "alloc", "--", python, "-c", "", env=told).stderr
    for environment in ({}, told):
        target = spawn(python, "-uc", "import time; print(); time.sleep(99)", env=environment, stdout=subprocess.PIPE)
        target.stdout.readline()
        assert (fix in heap_checks(dwell, target.pid)) == (not environment)


@pytest.mark.parametrize(("program", "remark"), [("go", "Go's own heap"), ("java", "Java's"), ("node", "JavaScript's")])
def test_doctor_knows_managed_heaps(dwell, program, remark):
    if not shutil.which(program):
        pytest.skip(f"needs {program}")
    assert remark in heap_checks(dwell, program)
