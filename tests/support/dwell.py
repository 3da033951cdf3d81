"""The binary under test, run as a user would run it."""

import json
import os
import shlex
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

from support import ROOT
from support.folded import Folded
from support.processes import running


def built_binary() -> Path:
    return Path(os.environ.get("DWELL", ROOT / "build/dwell")).resolve()


@dataclass(frozen=True)
class Dwell:
    binary: Path
    folder: Path  # where commands run
    collector: str | None = None  # forced on every `record`
    wrapper: tuple[object, ...] = ()  # a command that dwell runs under

    def under(self, *wrapper: object) -> "Dwell":
        return replace(self, wrapper=wrapper)

    def command(self, *arguments: object) -> list[str]:
        if self.collector and arguments[:1] == ("record",):
            arguments = ("record", "--collector", self.collector, *arguments[1:])
        return [str(word) for word in (*self.wrapper, self.binary, *arguments)]

    def __call__(
        self, *arguments: object, status: int | None = 0, input: str | bytes = "", timeout: float = 90, **options
    ) -> subprocess.CompletedProcess:
        """Runs dwell and checks its exit status, unless `status` is None. Output is text if `input` is."""
        command = self.command(*arguments)
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        text = {"errors": "replace"} if isinstance(input, str) else {}
        with running(*command, **{"cwd": self.folder, **pipes, **text, **options}) as process:
            stdout, stderr = process.communicate(input, timeout)
        if status not in (None, process.returncode):
            raise AssertionError(f"{shlex.join(command)} exited with {process.returncode}, not {status}:\n{stderr}")
        return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)

    def json(self, *arguments: object) -> dict:
        return json.loads(self(*arguments, "--json").stdout)

    def folded(self, *arguments: object) -> Folded:
        return Folded.parse(self("export", "-f", "folded", *arguments).stdout)

    def profile(self, *command: object, options: tuple[object, ...] = ()) -> Folded:
        """Records the CPU time of a command into profile.dwell."""
        self("record", "-e", "cpu", *options, "--", *command)
        return self.folded()
