"""How the frames of language runtimes read, whichever runtime they came from."""

import json
import subprocess
from subprocess import PIPE

import pytest

from support import ROOT
from support.agent import configuration, namespace, started_agent
from support.processes import running
from support.profile_file import Binary, Location, Recording, function
from support.runtimes import SYSTEM, program_of
from support.server import serving

PYTHON = Binary("[python]", flags=32 | 64)
INTERPRETER = Binary("/usr/bin/python3", flags=128)
EXTENSION = Binary("/usr/lib/sort.so")


def script(name, file, line):
    return Location(PYTHON, ((name, file, line),))


@pytest.fixture
def profile(dwell):
    start, call, loop = (function(INTERPRETER, name) for name in ("Py_BytesMain", "PyObject_Call", "eval"))
    outer = (start, loop, script("run", "/app/a.py", 2))
    recording = Recording()
    recording.add(*outer, call, loop, weight=1)
    recording.add(*outer, call, loop, script("run", "/app/b.py", 1), call, weight=2)
    recording.add(*outer, call, function(EXTENSION, "sort"), call, loop, script("_Z3keyv", "", 0), weight=4)
    path = dwell.folder / "profile.dwell"
    path.write_bytes(bytes(recording))
    return path


def stacks(dwell, *arguments):
    lines = dwell("export", "-f", "folded", *arguments).stdout.splitlines()
    return {line.partition("Py_BytesMain;eval;")[2] for line in lines}


FOLDED = {
    "run (/app/a.py);PyObject_Call;eval 1",
    "run (/app/a.py);run (/app/b.py);PyObject_Call 2",
    "run (/app/a.py);sort;_Z3keyv 4",
}
NATIVE = {
    "run (/app/a.py);PyObject_Call;eval 1",
    "run (/app/a.py);PyObject_Call;eval;run (/app/b.py);PyObject_Call 2",
    "run (/app/a.py);PyObject_Call;sort;PyObject_Call;eval;_Z3keyv 4",
}


def test_only_the_interpreters_frames_between_interpreted_ones_fold(dwell, profile):
    assert stacks(dwell) == FOLDED
    assert stacks(dwell, "--native") == NATIVE
    assert "run (/app/a.py:2);run (/app/b.py:1);PyObject_Call 2" in stacks(dwell, "--lines")


def test_dwells_own_format_keeps_what_folds(dwell, profile):
    dwell("export", "-o", "copy.dwell")
    assert stacks(dwell, "copy.dwell") == FOLDED
    assert stacks(dwell, "copy.dwell", "--native") == NATIVE


@pytest.mark.parametrize("format", ["pprof", "otlp"])
def test_an_export_reads_back_with_its_files(dwell, profile, format):
    dwell("export", "-f", format, "-o", "copy")
    assert stacks(dwell, "copy") == FOLDED


def test_speedscope_has_the_file_in_a_field_of_its_own(dwell, profile):
    frames = json.loads(dwell("export", "-f", "speedscope").stdout)["shared"]["frames"]
    assert {frame["file"] for frame in frames if frame["name"] == "run"} == {"/app/a.py", "/app/b.py"}


def test_annotate_shows_lines_and_no_word_of_disassembly(dwell, profile):
    (dwell.folder / "a.py").write_text("def run():\n    sorted(words, key=key)\n")
    text = dwell("annotate", "--function", "run (/app/a.py)", "--source-map", f"/app={dwell.folder}").stdout
    assert "sorted(words, key=key)" in text and "assembly" not in text


def test_stored_advice_is_repeated(dwell):
    path = ROOT / "tests/e2e/data/version1.4.dwell"
    (advice,) = dwell.json("info", path)["runtime_advice"]
    assert advice.startswith("CPython 3.11")
    for command in ("info", "report"):
        assert advice in " ".join(dwell(command, path).stdout.split())


def test_doctor_names_the_runtime_of_a_process(dwell):
    python = program_of(SYSTEM, "python3")
    code = "import sys; print(sys.version.split()[0], flush=True); input()"
    with running(python, "-c", code, stdin=PIPE, stdout=PIPE, text=True) as process:
        version = process.stdout.readline().strip()
        assert f"CPython {version}" in dwell("doctor", process.pid, status=None).stdout


SPIN = """import time
def spin():
    while time.process_time() < 0.4:
        sum(range(1000))
spin()
"""


@pytest.mark.root
@pytest.mark.parametrize("enabled", ["true", "false"])
def test_the_agent_pushes_python_frames_unless_they_are_switched_off(dwell, enabled):
    (dwell.folder / "spin.py").write_text(SPIN)
    python = program_of(SYSTEM, "python3")
    with namespace(dwell.folder) as enter, serving(dwell) as server:
        (dwell.folder / "config").write_text(configuration(server.url, "python3.*", f"python_enabled = {enabled}"))
        with started_agent(dwell.under(*enter), "config") as agent:
            subprocess.run([*map(str, enter), python, dwell.folder / "spin.py"], check=True)
            assert agent.stop() == 0
        pushed = server.folded("{}", "--metric", "cpu")
    named = pushed.calling(r"<module> \(.*spin\.py\);spin \(.*spin\.py\)")
    assert pushed.total > 0 and (named.total > 0) == (enabled == "true"), pushed
