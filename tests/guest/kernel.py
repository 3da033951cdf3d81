"""Debian's kernel, downloaded once into the user's cache. Nothing is installed."""

import re
import shutil
import subprocess
from pathlib import Path

from support.debian import CACHE, unpacked

MODULES = ("af_alg", "algif_hash", "wp512", "drm", "drm_shmem_helper", "vgem")


class UnavailableError(Exception):
    pass


def package_name() -> str:
    """The 6.1 package that linux-image-amd64 stands for."""
    if shutil.which("apt-cache"):
        depends = subprocess.run(["apt-cache", "depends", "linux-image-amd64"], capture_output=True, text=True).stdout
        if match := re.search(r"linux-image-6\.1\.\S+", depends):
            return match[0]
    raise UnavailableError("needs Debian 12's package lists, for its 6.1 kernel (apt-get update)")


def fetch() -> Path:
    """A folder with `vmlinuz`, and NAME.ko for each of MODULES."""
    package = package_name()
    folder = CACHE / package
    files = {"vmlinuz": "vmlinuz-*", **{f"{module}.ko": f"{module}.ko" for module in MODULES}}
    if all((folder / name).exists() for name in files):
        return folder
    folder.mkdir(parents=True, exist_ok=True)
    with unpacked(package, *files.values()) as scratch:
        for name, glob in files.items():
            next(scratch.rglob(glob)).rename(folder / name)
    return folder
