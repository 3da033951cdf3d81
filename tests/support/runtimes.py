"""The versions of language runtimes that tests run: this machine's own, and those of scripts/install-runtimes."""

import shutil
from pathlib import Path

import pytest

from support import ROOT

SYSTEM = "system"
PYTHONS = (SYSTEM, "python3.9", "python3.10", "python3.11", "python3.12", "python3.13", "python3.14")
JDKS = (SYSTEM, "jdk21", "jdk25")
NODES = (SYSTEM, "node22", "node24")
GOS = (SYSTEM, "go")


def program_of(runtime: str, name: str) -> Path:
    """A program of one of the above, such as program_of("jdk21", "javac"). Skips the test if it is missing."""
    folders = "/usr/bin:/usr/local/bin" if runtime == SYSTEM else ROOT / "build-runtimes" / runtime / "bin"
    found = shutil.which(name, path=folders) or (runtime == SYSTEM and shutil.which(name))
    if not found:
        pytest.skip(f"needs {name}" if runtime == SYSTEM else f"needs {runtime}; run scripts/install-runtimes")
    return Path(found)
