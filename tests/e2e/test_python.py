"""Python's frames among the native ones, on each version of CPython."""

import functools
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from support import ROOT
from support.agent import configuration, namespace, started_agent
from support.compiler import WORKLOADS
from support.dwell import Dwell
from support.expect import expect_share
from support.folded import Folded
from support.processes import WITH_OWN_PROC, wait_for
from support.receiver import receiver
from support.runtimes import PYTHONS, SYSTEM, program_of

SHAPES = WORKLOADS / "python_shapes.py"
ALL_SHAPES = "method callback generator coroutine thrown alphabets threads forked generated deep abyss huge nap".split()
PYTHON_FRAME = re.compile(r"(.*) \((.*\.py|<.*>|/odd/.*):(\d+)\)")
RECORD = ("record", "--collector", "bpf", "-F", 1999)

root = pytest.mark.root
each_version = pytest.mark.parametrize("version", PYTHONS)


def python_only(stacks: Folded, keep: str = r"\[truncated\]") -> Folded:
    """Of stacks with lines, the names of the Python functions, and the other frames that match `keep`."""
    weights = {}
    for (process, *frames), weight in stacks.weights.items():
        names = [
            found[1] if (found := PYTHON_FRAME.fullmatch(frame)) else frame.split(" (")[0]
            for frame in frames
            if PYTHON_FRAME.fullmatch(frame) or re.match(keep, frame)
        ]
        weights[process, *names] = weights.get((process, *names), 0) + weight
    return Folded(weights)


def is_qualified(version):
    return version not in ("python3.9", "python3.10")


def method_path(version):
    inner = (
        r"Shop\.__init__;Shop\.count;Shop\.count\.<locals>\.nested"
        if is_qualified(version)
        else "__init__;count;nested"
    )
    return f"method;{inner};spin"


def expect_all(stacks, marker, path):
    """There are stacks that hold `marker`, and each that is not marked as truncated holds `path`."""
    __tracebackhide__ = True
    found = stacks.calling(marker)
    whole = found.select(lambda stack: "[truncated]" not in stack)
    expect_share(whole, found, 0.5)
    expect_share(whole.calling(path), whole, 1)


@pytest.fixture(scope="module")
def recorded(binary, session_folder):
    """recorded(version) is dwell in a folder with a profile of every shape."""

    @functools.cache
    def record(version):
        dwell = Dwell(binary, Path(tempfile.mkdtemp(dir=session_folder)))
        dwell(*RECORD, "--", program_of(version, "python3"), "-I", SHAPES, 50, "settle", *ALL_SHAPES)
        return dwell

    return record


@pytest.fixture(scope="module")
def shapes(recorded):
    return functools.cache(
        lambda version: recorded(version).folded("--lines", "--user", "--no-inline", "--metric", "cpu")
    )


@root
@each_version
def test_functions_are_named_in_order(shapes, version):
    stacks = python_only(shapes(version))
    expect_all(stacks, "method;...;spin", f"<module>;{method_path(version)}")
    expect_all(stacks, "produce;spin", "<module>;generator;produce;spin")
    expect_all(stacks, "fetch;spin", r"<module>;coroutine;run;...;(Handle\.)?_run;serve;fetch;spin")
    expect_all(stacks, "alphabets;...;spin", "<module>;alphabets;größe;計算;𠮷;spin")
    expect_all(stacks, "in_child;spin", "<module>;forked;in_child;spin")
    expect_all(stacks, "deep;...;spin", ";".join(["<module>", "deep", *["descend"] * 61, "spin"]))


@root
@each_version
def test_an_exception_thrown_through_await(shapes, version):
    stacks = python_only(shapes(version))
    if version != "python3.9":
        expect_all(stacks, "tidy;spin", "<module>;thrown;relay;tidy;spin")
    else:
        expect_share(stacks.calling("tidy;spin").truncated(), stacks.calling("tidy;spin"), 1)


@root
def test_a_second_interpreter_without_frames_is_marked(dwell):
    dwell(*RECORD, "-e", "cpu", "--", program_of(SYSTEM, "python3"), "-I", SHAPES, 100, "settle", "second_interpreter")
    inside = dwell.folded("--user").calling("PyRun_StringFlags;...;_PyEval_EvalFrameDefault")
    expect_share(inside.truncated(), inside, 0.9)


@root
@each_version
def test_native_frames_stand_between_and_around(shapes, version):
    stacks = python_only(shapes(version), keep=r"\[truncated\]|Py_BytesMain|ffi_call\b|\w*qsort|deflate\b")
    expect_all(stacks, "callback;...;spin", r"Py_BytesMain;<module>;callback;ffi_call;\w*qsort\w*;...;compare;spin")
    expect_all(stacks, "deflate", "squeeze;...;deflate")


@root
@each_version
def test_each_thread_has_its_own_frames(shapes, version):
    stacks = python_only(shapes(version), keep=r"\[truncated\]|deflate\b")
    run = r"(Thread\.)?_bootstrap;(Thread\.)?_bootstrap_inner;(Thread\.)?run"
    expect_all(stacks, "deflate", f"{run};squeeze;deflate")
    expect_all(stacks, f"{run};...;spin", f"{run};key;spin")


@root
@each_version
def test_files_and_lines(shapes, version):
    lines = SHAPES.read_text().splitlines()

    def at(text):
        (number,) = (number for number, line in enumerate(lines, 1) if text in line)
        return rf".* \(.*python_shapes\.py:{number}\)"

    stacks = shapes(version)
    path = [at("globals()[shape]"), at("    Shop()"), at("# in __init__"), at("  nested()"), at("# in nested")]
    expect_all(stacks, r".*nested \(.*;...;spin .*", ";...;".join(path))
    in_loop = "|".join(map(at, ("for number in range(2000)", "number * number")))
    expect_share(stacks.calling(in_loop), stacks.calling("spin .*"), 0.6)


@root
@each_version
def test_code_at_a_reused_address_has_its_own_name(shapes, version):
    seen = set()
    for stack in shapes(version).calling(r"made_\d+ .*;...;(even|odd) .*").weights:
        name, file, helper = re.search(r"made_(\d+) \(<text (\d+)>.*;(even|odd) ", ";".join(stack)).groups()
        assert (name, helper) == (file, ("even", "odd")[int(name) % 2])
        seen.add(name)
    assert len(seen) > 10


@root
@each_version
def test_what_is_too_deep_or_too_long_is_cut_and_marked(shapes, version):
    stacks = python_only(shapes(version))
    deepest = stacks.select(lambda stack: stack.count("descend") > 61 and "spin" in stack)
    expect_share(deepest.truncated(), deepest, 1)
    expect_all(stacks, "huge;...;spin", r"huge;n{200,600}\.\.\.;spin")


@root
@each_version
def test_a_wait_has_python_frames(recorded, version):
    stacks = python_only(recorded(version).folded("--lines", "--focus", "^nap"), keep=r"\[wait:sleep\]")
    assert stacks.calling(r"<module>;nap;\[wait:sleep\]").total > 0, stacks


@root
@pytest.mark.parametrize("version", [SYSTEM, "python3.9", "python3.14"])
def test_a_shared_library_on_a_foreign_thread(dwell, build, version):
    python = program_of(version, "python3")
    ask = "import sys, sysconfig; print(sys.prefix, *sysconfig.get_config_vars('LIBDIR', 'LDVERSION'), sep='\\n')"
    home, folder, number = subprocess.check_output([python, "-c", ask], text=True).splitlines()
    library = Path(folder, f"libpython{number}.so.1.0")
    if not library.exists():
        pytest.skip(f"needs {library}")
    dwell(
        *RECORD,
        "-e",
        "cpu",
        "--",
        build("embedder.c"),
        library,
        SHAPES,
        50,
        "settle",
        "method",
        env={"PYTHONHOME": home},
    )
    stacks = python_only(dwell.folded("--lines"), keep=r"\[truncated\]|host_thread")
    expect_all(stacks, "method;...;spin", f"host_thread;<module>;{method_path(version)}")


@root
def test_a_virtual_environment_in_a_container(dwell, tmp_path):
    """The interpreter is a copy on a file system that only the container has."""
    (tmp_path / "private").mkdir()
    script = f"""mount -t tmpfs none private && /usr/bin/python3 -m venv --copies --without-pip private/env &&
        exec private/env/bin/python {SHAPES} 50 settle method forked"""
    dwell(*RECORD, "-e", "cpu", "--", *WITH_OWN_PROC, "sh", "-c", script)
    stacks = python_only(dwell.folded("--lines"))
    expect_all(stacks, "method;...;spin", f"<module>;{method_path(SYSTEM)}")
    expect_all(stacks, "in_child;spin", "<module>;forked;in_child;spin")


@root
def test_trampolines_that_cut_the_stack_are_explained(dwell):
    command = (program_of("python3.12", "python3"), "-I", "-Xperf", SHAPES, 50, "settle", "method")
    said = dwell(*RECORD, "-e", "cpu", "--", *command).stderr
    (pid,) = re.findall(r"\(pid (\d+)\): .*without -X perf", said)
    Path(f"/tmp/perf-{pid}.map").unlink()
    assert dwell.json("info")["truncations"][0]["binary"] == "[jit]"
    assert python_only(dwell.folded("--lines")).calling(f"<module>;{method_path('python3.12')}").total


@root
def test_a_running_process(dwell, spawn):
    process = spawn(program_of(SYSTEM, "python3"), SHAPES, 20, "announce", "forever", stdout=subprocess.PIPE)
    process.stdout.readline()
    dwell(*RECORD, "-e", "cpu", "-p", process.pid, "-d", "500ms")
    stacks = python_only(dwell.folded("--lines"))
    expect_share(stacks.calling(f"<module>;forever;{method_path(SYSTEM)}"), stacks, 0.9)


@root
def test_the_agent(dwell, spawn):
    shutil.copy(program_of(SYSTEM, "python3"), dwell.folder / "service")
    with namespace(dwell.folder) as enter, receiver() as server:

        def sent():
            stacks = server.stacks("process_cpu", service_name="service")
            return Folded({("service", *stack): weight for stack, weight in stacks.items()})

        (dwell.folder / "config").write_text(configuration(server.url, "service"))
        spawn(*enter, "./service", SHAPES, 20, "forever", env={"PYTHONHOME": "/usr"})
        with started_agent(dwell.under(*enter), "config"):
            path = r"Py_BytesMain;...;forever.*;method.*;...;Shop\.count.*;spin.*"
            wait_for(lambda: sent().calling(path).total, "Python frames")


def impostor_stacks(dwell, program, *scenarios):
    stderr = dwell(*RECORD, "-e", "cpu", "--", program, 100, *scenarios).stderr
    return dwell.folded("--user").calling("_PyEval_EvalFrameDefault"), stderr


@root
@pytest.mark.parametrize("compiler", ["gcc", "musl-gcc"])
def test_damaged_frames_are_marked(dwell, build, compiler):
    damages = ("circle", "wild_pointer", "endless_name", "extra_entry", "no_state")
    stacks, _ = impostor_stacks(dwell, build("impostor.c", "-rdynamic", compiler=compiler), *damages, "sound")
    sound = stacks.calling("sound")
    expect_share(sound.calling(r"sound;_PyEval_EvalFrameDefault;outer\b.*;inner\b.*"), sound, 0.9)
    for damage in damages:
        expect_share(stacks.calling(damage).truncated(), stacks.calling(damage), 0.9)
    assert stacks.calling(r"endless_name;...;inner\b.*").total == 0
    assert max(map(len, stacks.weights)) < 30


@root
@pytest.mark.parametrize(
    ("version", "advice"),
    [("0x036300f0", r"CPython 3\.99\.0 .*3\.9 to"), ("0x030b00a1", "alpha"), ("0x030d00f0", "not laid out")],
)
def test_an_unknown_version_has_native_frames_and_advice(dwell, build, version, advice):
    stacks, stderr = impostor_stacks(dwell, build("impostor.c", "-rdynamic", f"-DVERSION={version}"), "sound")
    assert len([line for line in stderr.splitlines() if re.search(advice, line)]) == 1, stderr
    assert stacks.total > 0
    assert stacks.calling(r"(inner|outer)\b.*").total == stacks.truncated().total == 0


def test_the_table_of_offsets_is_what_the_headers_give():
    for version in PYTHONS[1:]:
        program_of(version, "python3")
    made = subprocess.check_output([ROOT / "scripts/python-offsets"], text=True)
    assert made == (ROOT / "src/runtime/python/offsets.inc").read_text()
