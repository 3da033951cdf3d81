"""Starting, watching and ending the processes of a test."""

import contextlib
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

NOBODY = ("setpriv", "--reuid", "65534", "--regid", "65534", "--clear-groups")
NEW_PID_NAMESPACE = ("unshare", "--pid", "--fork", "--kill-child")
WITH_OWN_PROC = (*NEW_PID_NAMESPACE, "--mount-proc")


def wait_for(condition: Callable[[], object], what: str, timeout_seconds: float = 30) -> None:
    start = time.monotonic()
    while not condition():
        if time.monotonic() - start > timeout_seconds:
            raise TimeoutError(f"waited {timeout_seconds} s for {what}")
        time.sleep(0.01)


@contextlib.contextmanager
def running(*command: object, **options) -> Iterator[subprocess.Popen]:
    """A process in a session of its own, killed with its process group on leaving. Options go to Popen."""
    options.setdefault("stdin", subprocess.DEVNULL)
    with subprocess.Popen(list(map(str, command)), start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def only_child(pid: int) -> int:
    return int(subprocess.check_output(["pgrep", "--parent", str(pid)]))


def cpu_time_ns(pid: int) -> int:
    """The time that the live threads of a process have spent on a CPU."""
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat"))


@contextlib.contextmanager
def idle_redis(folder: Path) -> Iterator[subprocess.Popen]:
    """Debian's redis-server on the socket redis.sock in `folder`."""
    server, socket = folder / "redis-server", folder / "redis.sock"
    server.unlink(missing_ok=True)
    socket.unlink(missing_ok=True)
    server.symlink_to(shutil.which("redis-server") or shutil.which("redis-check-rdb"))
    quiet = {"cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with running(server, "--port", 0, "--unixsocket", socket, "--save", "", **quiet) as process:
        wait_for(socket.exists, "redis-server to listen")
        yield process


@contextlib.contextmanager
def loaded_redis(folder: Path) -> Iterator[subprocess.Popen]:
    """The same, kept busy by redis-benchmark."""
    load = ("redis-benchmark", "-s", folder / "redis.sock", "-l", "-q", "-P", 16, "-n", 50_000)
    with idle_redis(folder) as server, running(*load, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
        yield server
