"""Node: JavaScript between native frames, the options that dwell adds, and the files that they cause."""

import itertools
import os
import subprocess
from pathlib import Path

import pytest

from support.compiler import WORKLOADS
from support.expect import expect_complete, expect_share
from support.runtimes import NODES, SYSTEM, program_of

CALLS = WORKLOADS / "calls.cjs"
OPTIONS = "--perf-basic-prof --interpreted-frames-native-stack"
CALLERS = {"leaf": "middle", "middle": "compute"} | dict.fromkeys(("compute", "search", "squeeze", "assemble"), "serve")
SHOW_OPTIONS = "echo [$NODE_OPTIONS]"


def js(name):
    return rf"{name} \(.*calls\.cjs\)"


@pytest.fixture
def node():
    return program_of(SYSTEM, "node")


def litter(dwell, pid):
    return [*dwell.folder.rglob("isolate-*"), *Path("/tmp").glob(f"perf-{int(pid)}.map")]


@pytest.mark.parametrize("version", NODES)
def test_javascript_stands_between_native_frames(recorder, version):
    result = recorder("record", "-e", "cpu", "--", program_of(version, "node"), CALLS, 0.7)
    assert result.stderr.count(f"added {OPTIONS} to NODE_OPTIONS") == 1 and "no names" not in result.stderr
    assert not litter(recorder, result.stdout)
    stacks = recorder.folded()
    expect_complete(stacks.with_user_stack(), 0.9)
    served = stacks.calling(js("serve"))
    expect_share(served.calling("main|_start;...;node::Start;...;" + js("serve")), served, 0.9)
    assert served.calling(r"deflate\w*").total and served.calling(r"RegExp /\(\\w\+\) cat/").total, served
    assert recorder.folded("--lines").calling(r"serve \(.*calls\.cjs:34\)").total


@pytest.mark.parametrize("tier", [("--no-sparkplug",), ("--always-sparkplug",)])
@pytest.mark.parametrize("version", [NODES[0], NODES[-1]])
def test_no_caller_is_skipped_in_code_without_a_frame(dwell, version, tier):
    command = (program_of(version, "node"), "--no-opt", "--no-maglev", *tier, CALLS, 0.5)
    stacks = dwell.profile(*command, options=("-F", 4999))

    def skips(stack):
        names = [frame.split(" (")[0] for frame in stack if not frame.startswith("Builtins_")]
        return any(CALLERS.get(callee, caller) != caller for caller, callee in itertools.pairwise(names[2:]))

    inner = stacks.calling(js("leaf"))
    assert inner.total and stacks.select(skips).total <= 0.02 * inner.total, stacks.select(skips)
    expect_complete(stacks.with_user_stack(), 0.9)


def test_a_script_and_its_workers_get_the_options_and_leave_nothing(dwell, node):
    (dwell.folder / "inner").mkdir()
    (dwell.folder / "main.cjs").write_text(
        f"""const {{ Worker }} = require("worker_threads");
        console.error(process.env.NODE_OPTIONS);
        new Worker({str(CALLS)!r}, {{ argv: [0.3], env: {{ ...process.env }} }});"""
    )
    (dwell.folder / "run.sh").write_text(f"cd inner\n{node} ../main.cjs\n")
    result = dwell("record", "-e", "cpu", "--", "sh", "run.sh", env={**os.environ, "NODE_OPTIONS": "--no-warnings"})
    assert f"{OPTIONS} --no-warnings\n" in result.stderr
    assert dwell.folded().calling(r"node::worker::Worker::Run;...;" + js("serve")).total
    assert not litter(dwell, result.stdout)


def test_files_that_the_user_asked_for_are_kept(dwell, node):
    result = dwell("record", "-e", "cpu", "--", node, "--perf-basic-prof", "-p", "process.pid")
    Path(f"/tmp/perf-{int(result.stdout)}.map").unlink()
    assert litter(dwell, result.stdout)


@pytest.mark.parametrize(
    ("options", "script", "is_added"),
    [
        ((), SHOW_OPTIONS, False),
        ((), f"{SHOW_OPTIONS} || npm test", True),
        (("--runtime-options", "never"), f"{SHOW_OPTIONS} || npm test", False),
        (("--runtime-options", "always"), SHOW_OPTIONS, True),
    ],
)
def test_only_commands_that_lead_to_node_get_its_options(dwell, options, script, is_added):
    environment = {name: value for name, value in os.environ.items() if name != "NODE_OPTIONS"}
    result = dwell("record", "-e", "cpu", *options, "--", "sh", "-c", script, env=environment)
    assert result.stdout == (f"[{OPTIONS}]\n" if is_added else "[]\n")
    assert ("NODE_OPTIONS" in result.stderr) == is_added


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("chroot / node a.js", "in a sandbox"),
        ("setpriv --reuid 1 node a.js", "as another user"),
        ("node --snapshot-blob a.blob", "a snapshot"),
    ],
)
def test_options_that_could_stop_node_are_added_only_on_request(dwell, command, reason):
    dwell.folder.chmod(0o755)
    environment = {name: value for name, value in os.environ.items() if name != "NODE_OPTIONS"}
    launch = ("--", "sh", "-c", f"{SHOW_OPTIONS} || {command}")
    result = dwell("record", "-e", "cpu", *launch, env=environment)
    assert result.stdout == "[]\n"
    assert reason in " ".join(result.stderr.split())
    assert dwell("record", "-e", "cpu", "--runtime-options", "always", *launch, env=environment).stdout != "[]\n"


@pytest.mark.parametrize("options", [(), OPTIONS.split()])
def test_a_running_process_gives_what_it_has_or_is_told_what_to_add(dwell, node, spawn, options):
    process = spawn(node, *options, CALLS, 600, stdout=subprocess.PIPE)
    process.stdout.readline()
    try:
        messages = dwell("record", "-e", "cpu", "-p", process.pid, "-d", "400ms").stderr
    finally:
        Path(f"/tmp/perf-{process.pid}.map").unlink(missing_ok=not options)
    stacks = dwell.folded()
    expect_complete(stacks.with_user_stack(), 0.8)
    assert (f"NODE_OPTIONS='{OPTIONS}'" in messages) == (not options)
    assert bool(stacks.calling(js("serve")).total) == bool(options)
