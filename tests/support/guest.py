"""Booting a guest under QEMU, and reading what its steps sent back."""

import re
import subprocess
import warnings
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.dwell import Dwell
from support.folded import Folded

# When the kernel patches its own code, as for a tracepoint, QEMU 7.2 can leave another CPU trapping for ever on an int3
# that is gone. With these parameters the kernel then gives up, and the guest is booted again.
PANIC_ON_STALL = "softlockup_panic=1 sysctl.kernel.panic_on_rcu_stall=1"
STALLED = re.compile(r"not syncing: (RCU Stall|softlockup)")
MOST_BOOTS = 3


@dataclass(frozen=True)
class Guest:
    """What each step left: NAME.status, NAME.log, and for a recording NAME.dwell."""

    dwell: Dwell

    def log(self, step: str, status: int = 0) -> str:
        text = (self.dwell.folder / f"{step}.log").read_text(errors="replace")
        actual = int((self.dwell.folder / f"{step}.status").read_text())
        if actual != status:
            pytest.fail(f"{step} exited with {actual}, not {status}:\n{text[-3000:]}")
        return text

    def info(self, step: str) -> dict:
        self.log(step)
        return self.dwell.json("info", f"{step}.dwell")

    def stacks(self, step: str) -> Folded:
        self.log(step)
        return self.dwell.folded(f"{step}.dwell")


def pack(root: Path) -> Path:
    """An initramfs beside `root`."""
    root.chmod(0o755)
    subprocess.run("find . | cpio --quiet -o -H newc -R 0:0 >../initramfs", shell=True, cwd=root, check=True)
    return root.parent / "initramfs"


def boot(folder: Path, command: list, timeout_seconds: int) -> None:
    """The machine writes its console to console.txt, and its results to results.tar."""
    command = [*command, "-accel", "tcg", "-nodefaults", "-nic", "none", "-display", "none", "-no-reboot"]
    console = folder / "console.txt"
    try:
        for _ in range(MOST_BOOTS):
            subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, check=True, timeout=timeout_seconds)
            if not STALLED.search(text := console.read_text(errors="replace")):
                break
            warnings.warn(f"the guest stalled:\n{text[-4000:]}", stacklevel=1)
        subprocess.run(["tar", "-xmf", "results.tar"], cwd=folder, check=True)
    except subprocess.SubprocessError as error:
        pytest.fail(f"{error}\n{console.read_text(errors='replace')[-4000:] if console.exists() else ''}")
