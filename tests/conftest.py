"""Fixtures for every pytest suite. docs/testing.md describes them."""

import contextlib
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from support import background
from support.dwell import Dwell, built_binary


def pytest_addoption(parser):
    parser.addoption("--all-alone", action="store_true", help="treat every test as marked `alone`")


def pytest_runtest_setup(item):
    if item.get_closest_marker("root") and os.geteuid() != 0:
        pytest.skip("needs root")
    if item.get_closest_marker("host_pids") and os.readlink("/proc/self/ns/pid") != "pid:[4026531836]":
        pytest.skip("needs the initial PID namespace, whose ids tracepoints have")


@pytest.fixture(autouse=True)
def _alone(request):
    is_alone = request.node.get_closest_marker("alone") or request.config.getoption("all_alone")
    with background.paused() if is_alone else contextlib.nullcontext():
        yield


@pytest.fixture(scope="session")
def session_folder():
    """Unlike pytest's own temporary folders, one that an unprivileged user can enter."""
    with tempfile.TemporaryDirectory(prefix="dwell-tests-") as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


@pytest.fixture(scope="session")
def binary(session_folder):
    """A copy of build/dwell, or of $DWELL, and of any libdwell.so beside it."""
    for library in built_binary().parent.glob("libdwell.so"):
        shutil.copy(library, session_folder)
    return Path(shutil.copy(built_binary(), session_folder / "dwell"))


@pytest.fixture
def dwell(binary, tmp_path):
    """dwell, running in `tmp_path`."""
    return Dwell(binary, tmp_path)
