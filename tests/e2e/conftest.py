"""Fixtures for end-to-end tests, beside `dwell` from ../conftest.py. docs/testing.md describes them."""

import contextlib
import dataclasses
import functools
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from support.compiler import compile_workload
from support.processes import NOBODY, running
from support.server import serving
from support.terminal import terminal_in


@pytest.fixture(scope="session")
def build(session_folder):
    """build(source, *flags, compiler="gcc", name=None) compiles a workload once a session. Do not change the file."""

    @functools.cache
    def build_once(source, *flags, compiler="gcc", name=None):
        if not shutil.which(compiler):
            pytest.skip(f"needs {compiler}")
        folder = Path(tempfile.mkdtemp(dir=session_folder))
        folder.chmod(0o755)
        return compile_workload(source, folder / (name or Path(source).stem), *flags, compiler=compiler)

    return build_once


@pytest.fixture
def spawn(tmp_path):
    """spawn(*command, **popen_options) starts a process in `tmp_path`. It is killed when the test ends."""
    with contextlib.ExitStack() as stack:
        yield lambda *command, **options: stack.enter_context(running(*command, **{"cwd": tmp_path, **options}))


@pytest.fixture
def serve(dwell):
    """serve(*options, env=None) starts `dwell serve` on a free port. It is stopped when the test ends."""
    with contextlib.ExitStack() as stack:
        yield lambda *options, **more: stack.enter_context(serving(dwell, *options, **more))


@pytest.fixture
def server(serve):
    return serve()


@pytest.fixture(params=[pytest.param("bpf", marks=pytest.mark.root), "perf"])
def recorder(request, dwell):
    """`dwell` with one collector forced: the test runs once under each."""
    level = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
    if level > 2 and os.geteuid() != 0:
        pytest.skip(f"needs root, since kernel.perf_event_paranoid is {level}")
    return dataclasses.replace(dwell, collector=request.param)


@pytest.fixture
def ordinary(dwell, session_folder):
    """`dwell` as a user without privileges."""
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("kernel.perf_event_paranoid allows an ordinary user nothing")
    if os.geteuid() != 0:
        return dwell
    folder = Path(tempfile.mkdtemp(dir=session_folder))
    folder.chmod(0o777)
    return dataclasses.replace(dwell, folder=folder, wrapper=NOBODY)


@pytest.fixture
def terminal(tmp_path, session_folder):
    """A shell in `tmp_path`, in a tmux server of its own."""
    if not shutil.which("tmux"):
        pytest.skip("needs tmux")
    with terminal_in(tmp_path, Path(tempfile.mkdtemp(dir=session_folder)) / "socket") as opened:
        yield opened
