"""How the frames of language runtimes read, whichever runtime they came from."""

import pytest

from support.profile_file import Binary, Location, Recording, function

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
