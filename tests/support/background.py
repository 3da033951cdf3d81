"""A job that runs beside the tests, on CPU time that they leave idle. It must have no deadlines of its own."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from support.processes import running

GROUP_VARIABLE = "DWELL_TESTS_BACKGROUND"  # the job's process group, for the suites, which are other processes


def become_idle() -> None:
    os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    # With autogroups, a policy counts only within its session, and sessions share the CPU by their own nice values.
    with contextlib.suppress(OSError):
        Path("/proc/self/autogroup").write_text("19")


@contextlib.contextmanager
def started(command: list[object], log: IO) -> Iterator[subprocess.Popen]:
    with running(*command, stdout=log, stderr=log, preexec_fn=become_idle) as job:
        os.environ[GROUP_VARIABLE] = str(job.pid)
        try:
            yield job
        finally:
            del os.environ[GROUP_VARIABLE]


def send(number: int) -> None:
    """The group's id cannot have been reused: the job's leader is not reaped while a suite runs."""
    if group := os.environ.get(GROUP_VARIABLE):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(int(group), number)


@contextlib.contextmanager
def paused() -> Iterator[None]:
    send(signal.SIGSTOP)
    try:
        yield
    finally:
        send(signal.SIGCONT)
