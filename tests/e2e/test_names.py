"""Names for code that has no symbol, or whose symbol is elsewhere."""

import shutil
import subprocess

import pytest

from support.binaries import split_debug_file
from support.profile_file import Binary, Recording, function


@pytest.fixture
def stripped(build, tmp_path):
    return split_debug_file(build("shares.c"), tmp_path / "app", tmp_path / "debug")


def test_a_function_without_a_name_is_one_frame(dwell, build, stripped):
    listing = subprocess.check_output(["nm", "--defined-only", build("shares.c")], text=True)
    frames = {name: f"[app+{int(start, 16):#x}]" for start, _, name in map(str.split, listing.splitlines())}
    stacks = dwell.profile(stripped, 300)
    seen = {frame for stack in stacks.weights for frame in stack if frame.startswith("[app+")}
    assert {frames["main"], frames["parse"], frames["crunch"]} <= seen <= set(frames.values())


@pytest.mark.parametrize("when", ["recording", "reading"])
def test_a_debug_file_gives_the_names(dwell, stripped, when):
    option = ("--debug-dir", "debug")
    dwell.profile(stripped, 300, options=option if when == "recording" else ())
    stripped.unlink()
    stacks = dwell.folded(*(option if when == "reading" else ()))
    assert stacks.calling("main;parse;crunch").total > 0.3 * stacks.total


def test_demangling_is_chosen_when_reading(dwell, tmp_path):
    symbols = ["_Z3geti", "_Z3getl", "_Z3getl.cold"]
    recording = Recording()
    for symbol in symbols:
        recording.add(function(Binary("/bin/app"), symbol))
    (tmp_path / "profile.dwell").write_bytes(bytes(recording))

    def costs(*options):
        return {row["name"]: row["self"] for row in dwell.json("report", *options)["functions"]}

    assert costs() == costs("--demangle", "simple") == {"get": 3}
    assert costs("--demangle", "full") == {"get(int)": 1, "get(long)": 2}
    assert costs("--demangle", "none") == dict.fromkeys(symbols, 1)
    assert "'short' is not" in dwell("info", "--demangle", "short", status=2).stderr


STUB_KINDS = {
    "bfd": ("-fuse-ld=bfd",),
    "bfd-ibt": ("-fuse-ld=bfd", "-fcf-protection", "-Wl,-z,ibtplt"),
    "bfd-static": ("-fuse-ld=bfd", "-static"),
    "lld": ("-fuse-ld=lld",),
    "mold": ("-fuse-ld=mold",),
}


@pytest.mark.parametrize("kind", STUB_KINDS)
def test_a_stub_is_named_after_its_function(dwell, build, kind):
    linker = "ld." + kind.partition("-")[0]
    if not shutil.which(linker):
        pytest.skip(f"needs {linker}")
    stacks = dwell.profile(build("stubs.c", "-fno-builtin", *STUB_KINDS[kind]), 100)
    for caller, callee in (("measure", "strlen"), ("search", "strchr")):
        stubs = stacks.calling(rf"{caller};(.*@plt|\[stubs\+.*)")
        assert stubs.total > 0
        assert stubs == stacks.calling(f"{caller};{callee}@plt")
