"""Names in the profile of a stripped program."""

import subprocess

import pytest

from support.binaries import split_debug_file


@pytest.fixture
def stripped(build, tmp_path):
    return split_debug_file(build("shares.c"), tmp_path / "app", tmp_path / "debug")


def test_a_function_without_a_name_is_one_frame(dwell, build, stripped):
    listing = subprocess.check_output(["nm", "--defined-only", build("shares.c")], text=True)
    frames = {name: f"[app+{int(start, 16):#x}]" for start, _, name in map(str.split, listing.splitlines())}
    seen = {frame for stack in dwell.profile(stripped, 300) for frame in stack if frame.startswith("[app+")}
    assert {frames["main"], frames["parse"], frames["crunch"]} <= seen <= set(frames.values())


@pytest.mark.parametrize("when", ["recording", "reading"])
def test_a_debug_file_gives_the_names(dwell, stripped, when):
    option = ("--debug-dir", "debug")
    dwell.profile(stripped, 300, options=option if when == "recording" else ())
    stripped.unlink()
    stacks = dwell.folded(*(option if when == "reading" else ()))
    assert stacks.calling("main;parse;crunch").total() > 0.3 * stacks.total()
