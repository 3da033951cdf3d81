"""Debian's arm64 kernel under QEMU, with the programs and libraries of the cross build's sysroot."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from support import ROOT
from support.guest import boot, pack

BUILD = ROOT / "build-arm64"
SYSROOT = BUILD / "sysroot"
LIBRARY_FOLDERS = ("lib/aarch64-linux-gnu", "usr/lib/aarch64-linux-gnu")
TIMEOUT_SECONDS = 1800


def copy_from_sysroot(path: str, root: Path) -> None:
    (root / path).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(SYSROOT / path, root / path)


def copy_library(name: str, root: Path) -> None:
    path = next(f"{folder}/{name}" for folder in LIBRARY_FOLDERS if (SYSROOT / folder / name).exists())
    if not (root / path).exists():
        copy_from_sysroot(path, root)
        copy_libraries(root / path, root)


def copy_libraries(program: Path, root: Path) -> None:
    dynamic = subprocess.run(["readelf", "-d", program], capture_output=True, text=True).stdout
    for name in re.findall(r"\(NEEDED\).*\[(.+)\]", dynamic):
        copy_library(name, root)


def run(root: Path, *options: str) -> None:
    """Boots `root`, which has its `steps` and any programs in bin/. The results arrive in the folder that holds it."""
    shutil.copy(Path(__file__).with_name("init"), root)
    shutil.copy(BUILD / "dwell", root / "bin")
    for path in ("bin/busybox", "lib/ld-linux-aarch64.so.1"):
        copy_from_sysroot(path, root)
    for program in [*root.glob("bin/*"), *root.glob("usr/bin/*")]:
        copy_libraries(program, root)
    command = [
        *("qemu-system-aarch64", "-machine", "virt", "-cpu", "max,pauth-impdef=on", "-smp", "2", "-m", "1024"),
        *("-serial", "file:console.txt", "-chardev", "file,id=results,path=results.tar"),
        *("-device", "pci-serial,chardev=results"),
        *("-kernel", os.environ.get("ARM64_KERNEL") or max(SYSROOT.glob("boot/vmlinuz-*")), "-initrd", pack(root)),
        *("-append", "console=ttyAMA0 quiet panic=-1 cryptomgr.notests", *options),
    ]
    boot(root.parent, command, TIMEOUT_SECONDS)
