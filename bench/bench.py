"""What a benchmark works with: dwell and perf in a scratch folder, and a clock on each."""

import contextlib
import os
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from support.compiler import compile_workload
from support.dwell import Dwell
from support.folded import Folded
from support.processes import loaded_redis, running

WORKLOADS = Path(__file__).parent / "workloads"
DWARF = ("--call-graph", "dwarf")
FAILED_STEP = "ffffffffffffffff"  # the address of the frame that perf adds where its walk has failed


@dataclass
class Run:
    """A command. The times are known once it has ended, and include the children that it waited for."""

    pid: int
    started: float = field(default_factory=time.monotonic)
    wall_seconds: float = 0
    cpu_seconds: float = 0

    def is_running(self) -> bool:
        return os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None


@dataclass(frozen=True)
class Bench:
    dwell: Dwell
    scale: float

    @property
    def folder(self) -> Path:
        return self.dwell.folder

    def seconds(self, nominal: float) -> float:
        return max(nominal * self.scale, 1)

    def repeats(self, nominal: int) -> range:
        return range(max(round(nominal * self.scale), 1))

    @contextlib.contextmanager
    def start(self, *command: object, output: str = os.devnull) -> Iterator[Run]:
        """Starts a command, and on leaving waits for it to succeed."""
        started = time.monotonic()
        with (
            open(self.folder / output, "w") as stdout,
            open(self.folder / "stderr.txt", "w+", errors="replace") as stderr,
            running(*command, cwd=self.folder, stdout=stdout, stderr=stderr) as process,
        ):
            run = Run(process.pid, started)
            yield run
            _, status, usage = os.wait4(process.pid, 0)
            run.wall_seconds = time.monotonic() - started
            run.cpu_seconds = usage.ru_utime + usage.ru_stime
            if status != 0:
                stderr.seek(0)
                raise subprocess.SubprocessError(f"{' '.join(map(str, command))} failed: {stderr.read()[-1000:]}")

    def run(self, *command: object, output: str = os.devnull) -> Run:
        with self.start(*command, output=output) as run:
            return run

    def record(self, *arguments: object, frequency: int = 999) -> list:
        """The command for dwell to record into profile.dwell."""
        return self.dwell.command("record", "-e", "cpu", "-F", frequency, *arguments)

    def perf(self, *arguments: object) -> list:
        return ["perf", "--buildid-dir", self.folder / "build-ids", *arguments]

    def perf_record(self, *arguments: object, frequency: int = 999) -> list:
        """The command for perf to record the same event into perf.data."""
        return self.perf("record", "-o", "perf.data", "-e", "cpu-clock", "-F", frequency, *arguments)

    def attach(self, pid: int, seconds: float, frequency: int = 999) -> list:
        return self.record("-p", pid, "-d", f"{seconds * 1000:.0f}ms", frequency=frequency)

    def perf_attach(self, pid: int, seconds: float, *options: object) -> list:
        return self.perf_record(*options, "-p", pid, "--", "sleep", seconds)

    def perf_stacks(self) -> Folded:
        """perf.data, with a weight of one for each sample."""
        self.run(*self.perf("script", "--no-inline", "-F", "comm,ip,sym"), output="script.txt")
        lines = []
        for sample in (self.folder / "script.txt").read_text(errors="replace").split("\n\n"):
            if sample.strip():
                process, *frames = sample.strip().splitlines()
                frames = [frame for frame in frames if frame.split()[0] != FAILED_STEP]
                names = [perf_frame_name(*frame.split(None, 1)) for frame in reversed(frames)]
                lines.append(";".join([process.strip(), *names]) + " 1")
        return Folded.parse("\n".join(lines))

    def chain(self, *extra_sources: Path, name: str = "chain") -> Path:
        return compile_workload(WORKLOADS / "chain.c", self.folder / name, *extra_sources)

    @contextlib.contextmanager
    def redis(self) -> Iterator[int]:
        with loaded_redis(self.folder) as server:
            yield server.pid


def perf_frame_name(address: str, symbol: str) -> str:
    in_kernel = int(address, 16) >> 63 and symbol != "[unknown]"
    return symbol.partition("@")[0] + ("_[k]" if in_kernel else "")
