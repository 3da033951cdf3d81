"""The way from the allocation hook to the recorder. Every call is recorded, so the answers are exact."""

import subprocess

import pytest

EVERY_CALL = ("record", "-e", "alloc", "--alloc-interval", 0)


def plugin(build, name, frame_bytes):
    return build("plugin.c", "-shared", "-fPIC", f"-DNAME={name}", f"-DFRAME_BYTES={frame_bytes}", name=f"{name}_p.so")


def calls_of(dwell, name):
    return dwell.folded("--metric", "allocations").calling(f"_start;...;main;library_run;{name}").total


def test_a_library_in_the_place_of_another_is_not_walked_by_its_rules(recorder, build):
    libraries = [plugin(build, "apple", 400), plugin(build, "melon", 900)] * 3
    addresses = recorder(*EVERY_CALL, "--", build("loader.c"), 5000, *libraries).stdout.split()
    assert len(set(addresses)) == 1
    assert (calls_of(recorder, "apple"), calls_of(recorder, "melon")) == (15_000, 15_000)


def test_the_hook_walks_as_the_recorder_does(recorder, build):
    recorder(*EVERY_CALL, "--check-walks", "--", build("loader.c"), 20_000, plugin(build, "apple", 400))
    info = recorder.json("info")
    assert info["walks_compared"] > 10_000 and info["walks_differed"] == 0


@pytest.mark.root
def test_a_program_in_other_pid_and_time_namespaces(recorder, build):
    unshare = ("unshare", "--pid", "--time", "--monotonic", "5000", "--fork")
    if subprocess.run([*unshare, "true"], capture_output=True, check=False).returncode:
        pytest.skip("cannot make PID and time namespaces")
    recorder(*EVERY_CALL, "--", *unshare, build("loader.c"), 5000, plugin(build, "apple", 400))
    assert calls_of(recorder, "apple") == 5000
    assert recorder.folded("--metric", "live").calling("apple").total == 0
