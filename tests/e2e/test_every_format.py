"""What holds for every format that `dwell export --help` lists."""

import functools
import re
import shutil
import subprocess
from dataclasses import dataclass

import pytest

from support.dwell import built_binary
from support.profile_file import KERNEL, TRUNCATED, Binary, Location, WallRecording, function

MS = 10**6
APP = Binary("/bin/app", "abcd")
MAIN, WORK = function(APP, "main"), function(APP, "work")
READ = function(Binary("[kernel]", flags=KERNEL), "vfs_read")
FOLDED = f"""\
app;[truncated];work {MS}
app;main;[wait:lock] {50 * MS}
app;main;work {3 * MS}
app;main;work;vfs_read_[k] {2 * MS}
"""


@dataclass(frozen=True)
class Format:
    name: str
    is_read: bool
    extension: str


@functools.cache
def written_formats() -> list[Format]:
    text = subprocess.check_output([built_binary(), "export", "--help"], text=True)
    rows = re.findall(r"^  (\S+) +(read +)?written .*?\((\.\S+)\)$", text, re.MULTILINE | re.DOTALL)
    return [Format(name, bool(read), extension) for name, read, extension in rows]


def formats_of_stacks() -> list[Format]:
    return [kind for kind in written_formats() if kind.name != "trace-dat"]


def for_each(formats: list[Format]):
    return pytest.mark.parametrize("kind", formats, ids=lambda kind: kind.name)


def export(dwell, kind: Format) -> bytes:
    recording = WallRecording().run(MAIN, WORK, count=3).run(MAIN, WORK, READ, count=2, time_us=3000)
    recording.run(Location(kind=TRUNCATED), WORK, time_us=5000).wait(MAIN, cause="lock", length=50 * MS, time_us=6000)
    return dwell("export", "-", "-f", kind.name, input=bytes(recording)).stdout


def test_both_helps_list_the_same_formats(dwell):
    listed = re.search(r"^  written: +(.*?)\n\n", dwell("--help").stdout, re.MULTILINE | re.DOTALL)[1]
    assert re.split(r",\s+", listed) == [kind.name for kind in written_formats()]
    assert Format("folded", True, ".folded") in written_formats()


@pytest.mark.parametrize("compressor", ["cat", "gzip", "zstd", "xz"])
@for_each([kind for kind in formats_of_stacks() if kind.is_read])
def test_what_is_written_is_read_again(dwell, tmp_path, kind, compressor):
    if not shutil.which(compressor):
        pytest.skip(f"needs {compressor}")
    contents = subprocess.check_output([compressor], input=export(dwell, kind))
    (tmp_path / "nameless").write_bytes(contents)
    assert dwell("export", "nameless", "-f", "folded").stdout == FOLDED
    assert dwell("export", "-", "-f", "folded", input=contents).stdout.decode() == FOLDED


@for_each(formats_of_stacks())
def test_record_writes_the_format_of_its_output(dwell, ordinary, build, kind):
    """One that is only written is known by how it is refused, which must name it."""
    output = ordinary.folder / f"out{kind.extension}"
    ordinary("record", "-e", "cpu", "-o", output, "--", build("shares.c", "-g"), 50)
    assert list(ordinary.folder.iterdir()) == [output]
    if kind.is_read:
        assert dwell.folded(output).calling("main;...;crunch").total
    else:
        word = {"chrome": "trace event", "llvm-sample": "llvm sample"}.get(kind.name, kind.name)
        assert re.search(f": this is .*{word}", dwell("info", output, status=2).stderr, re.IGNORECASE)
