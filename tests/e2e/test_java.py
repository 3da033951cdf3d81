"""Java's frames among the native ones, on each version of HotSpot."""

import functools
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.agent import configuration, namespace, started_agent
from support.compiler import WORKLOADS
from support.dwell import Dwell
from support.expect import expect_share
from support.folded import Folded
from support.processes import wait_for
from support.receiver import receiver
from support.runtimes import JDKS, SYSTEM, program_of

SOURCE = WORKLOADS / "Mixed.java"
PARTS = "crunch squeeze recurse streams exceptions garbage monitors nap".split()
ENDLESS = 10**9  # rounds
DEBUG_OPTIONS = "-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints"
MAIN = r"JavaMain;...;call_stub;Mixed\.main;Mixed\.run"

pytestmark = pytest.mark.root
each_version = pytest.mark.parametrize("version", JDKS)


def line_of(label):
    return next(n for n, line in enumerate(SOURCE.read_text().splitlines(), 1) if line.endswith(f"// line: {label}"))


def bare(stacks: Folded) -> Folded:
    """Without the files that follow the names of methods."""
    weights = {}
    for stack, weight in stacks.weights.items():
        names = tuple(re.sub(r" \(\S*\.java\)|_\[i\]$", "", frame) for frame in stack)
        weights[names] = weights.get(names, 0) + weight
    return Folded(weights)


def expect_all(stacks, marker, path):
    """There are stacks that hold `marker`, and each that is not marked as truncated holds `path`."""
    __tracebackhide__ = True
    found = stacks.calling(marker)
    whole = found.select(lambda stack: "[truncated]" not in stack)
    expect_share(whole, found, 0.7)
    expect_share(whole.calling(path), whole, 1)


@pytest.fixture(scope="module")
def classes(session_folder):
    folder = Path(tempfile.mkdtemp(dir=session_folder))
    folder.chmod(0o755)
    javac = program_of(SYSTEM, "javac")
    subprocess.run([javac, "-J-XX:TieredStopAtLevel=1", "--release", "17", "-d", folder, SOURCE], check=True)
    return folder


@pytest.fixture(scope="module")
def java(classes):
    """java(version, *options) is the command, short of the workload's arguments."""
    return lambda version, *options: (program_of(version, "java"), "-Xmx128m", *options, "-cp", classes, "Mixed")


@pytest.fixture(scope="module")
def recorded(binary, session_folder, java):
    """recorded(version) is dwell in a folder with a profile of every part."""

    @functools.cache
    def record(version):
        dwell = Dwell(binary, Path(tempfile.mkdtemp(dir=session_folder)))
        # With -Xbatch, a method is compiled by the time that it is hot, however busy the machine.
        dwell("record", "-F", 1999, "--", *java(version, "-Xbatch"), 20, *PARTS)
        return dwell

    return record


@each_version
def test_methods_stand_between_native_frames(recorded, version):
    stacks = bare(recorded(version).folded("--metric", "cpu", "--user"))
    expect_all(stacks, r"Mixed\.main;...;Mixed\.scramble", MAIN + r";...;Mixed\.crunch;Mixed\.scramble")
    expect_all(stacks, r"Java_java_util_zip_Deflater_deflate\w+", MAIN + r";Mixed\.squeeze;...;java\.util\.zip\..*")
    expect_all(stacks, r"Mixed\.streams", MAIN + r";Mixed\.streams")
    expect_all(stacks, r"Mixed\.fail", MAIN + r";Mixed\.exceptions;Mixed\.fail")
    expect_all(stacks, r"Mixed\.garbage", MAIN + r";Mixed\.garbage")
    in_java = stacks.calling(r"(Mixed|java)\..*|\[anon.*")
    expect_share(in_java.select(lambda stack: "[truncated]" not in stack), in_java, 0.85)


@each_version
def test_no_frame_is_skipped_or_doubled(recorded, version):
    """These two methods are little but prologue and epilogue, and call only each other."""
    stacks = bare(recorded(version).folded("--metric", "cpu", "--user"))
    expect_all(stacks, r"Mixed\.odd", MAIN + r";Mixed\.even;Mixed\.odd")
    assert not stacks.calling(r"Mixed\.even;Mixed\.even").weights
    assert not stacks.calling(r"Mixed\.odd;Mixed\.odd").weights


@each_version
def test_lines(recorded, version):
    stacks = recorded(version).folded("--metric", "cpu", "--lines")
    run, crunch, scramble = (
        rf"Mixed\.{name} \(Mixed\.java:{line_of(name)}\).*" for name in ("run", "crunch", "scramble")
    )
    inner = stacks.calling(r"Mixed\.run .*;Mixed\.crunch .*;Mixed\.scramble .*")
    expect_share(inner.calling(f"{run};{crunch};Mixed.*"), inner, 0.99)
    expect_share(inner.calling(scramble), inner, 0.5)


@each_version
def test_waits(recorded, version):
    stacks = bare(recorded(version).folded())
    expect_all(stacks, r"JVM_Sleep\w*", MAIN + r";Mixed\.nap;java\.lang\.Thread\.sleep")
    waits = bare(recorded(version).folded("--metric", "wait"))
    assert waits.calling(r"java\.lang\.Thread\.sleep;...;\[wait:sleep\]").total
    assert not waits.calling(r"ObjectMonitor::enter;...;\[wait:condition\]").total


def test_native_allocations(dwell, java):
    dwell("record", "-e", "alloc", "--", *java(SYSTEM), 15, "reserve", "nap")
    stacks = bare(dwell.folded())
    expect_all(
        stacks, r"Mixed\.reserve;...;Unsafe_AllocateMemory0", MAIN + r";Mixed\.reserve;java\.nio\.ByteBuffer\..*"
    )


def test_a_running_jvm_is_read_and_nothing_is_guessed(recorder, spawn, java):
    compiled = ("-Xcomp", "-XX:CompileCommand=quiet", "-XX:CompileCommand=compileonly,Mixed::*")
    process = spawn(*java(SYSTEM, *compiled), ENDLESS, "crunch", stdout=subprocess.PIPE)
    process.stdout.readline()
    stderr = recorder("record", "-e", "cpu", "-d", "0.5s", "-p", process.pid).stderr
    assert re.search(r"HotSpot JVM \d+\.\d+\.\d+ .*" + re.escape(DEBUG_OPTIONS), stderr)
    expect_all(bare(recorder.folded()), r"Mixed\.(crunch|scramble)", MAIN + r";Mixed\.crunch")
    leaves = recorder.folded("--lines", "--user").select(lambda stack: stack[-1].startswith("Mixed."))
    expect_share(leaves.select(lambda stack: not re.search(r":\d+\)", stack[-1])), leaves, 0.5)


def test_doctor(dwell, spawn, java):
    process = spawn(*java(SYSTEM), ENDLESS, "nap", stdout=subprocess.PIPE)
    process.stdout.readline()
    said = " ".join(dwell("doctor", process.pid, status=None).stdout.split())
    assert re.search(r"HotSpot JVM \d+\.\d+\.\d+", said) and DEBUG_OPTIONS in said


def test_options_are_added_and_announced(dwell, java):
    stderr = dwell.under("env", "JAVA_TOOL_OPTIONS=-Dmine")("record", "--", *java(SYSTEM), 1, "nap").stderr
    assert f"added {DEBUG_OPTIONS} to JAVA_TOOL_OPTIONS" in stderr
    assert f"Picked up JAVA_TOOL_OPTIONS: {DEBUG_OPTIONS} -Dmine" in stderr
    assert "start Java with" not in stderr


def test_the_interpreter_alone(dwell, java):
    stacks = bare(dwell.profile(*java(SYSTEM, "-Xint"), 20, "recurse", options=("-F", 4999)))
    expect_all(stacks, r"Mixed\.odd", MAIN + r";Mixed\.even;Mixed\.odd")
    assert not stacks.calling(r"Mixed\.even;Mixed\.even").weights
    assert not stacks.calling(r"Mixed\.odd;Mixed\.odd").weights


def test_virtual_threads_are_whole_or_marked(dwell, java):
    stacks = bare(dwell.profile(*java("jdk25"), 8, "virtual")).calling(r"Mixed\.hop")
    whole = stacks.select(lambda stack: "[truncated]" not in stack)
    right = whole.calling(r"java\.lang\.VirtualThread\.run").select(
        lambda stack: stack.count("Mixed.descend") in (1, 601)
    )
    assert whole.total - right.total < 0.02 * stacks.total
    assert "virtual_thread" in dwell("info", "--json").stdout


def test_the_agent(dwell, spawn, java):
    with namespace(dwell.folder) as enter, receiver() as server:

        def sent():
            stacks = server.stacks("process_cpu", service_name="java")
            return bare(Folded({("java", *stack): weight for stack, weight in stacks.items()}))

        (dwell.folder / "config").write_text(configuration(server.url, "java"))
        spawn(*enter, *java(SYSTEM), ENDLESS, "crunch", "nap")
        with started_agent(dwell.under(*enter), "config"):
            wait_for(lambda: sent().calling(MAIN + r";Mixed\.crunch").total, "Java frames")


@pytest.mark.parametrize(
    ("version", "advice"), [(11, "only JDK 17 to 25"), (99, "only JDK 17 to 25"), (21, "lack _heaps")]
)
def test_a_jvm_that_is_not_understood(dwell, build, version, advice):
    shutil.copy(build("false_jvm.c", "-rdynamic"), dwell.folder / "java")
    stderr = dwell("record", "-e", "cpu", "--", "./java", version).stderr
    assert stderr.count(f"HotSpot JVM {version}.0.0") == 1 and advice in stderr
    generated = dwell.folded().calling(r"\[anon.*")
    expect_share(generated.truncated(), generated, 1)


def test_one_that_keeps_frame_pointers_is_any_jit(dwell, build):
    shutil.copy(build("false_jvm.c", "-rdynamic"), dwell.folder / "java")
    generated = dwell.profile("./java", 11, "-XX:+PreserveFramePointer").calling(r"\[anon.*")
    expect_share(generated.calling(r"main;\[anon.*"), generated, 0.9)
