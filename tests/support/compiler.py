"""Building workloads the way distributions ship programs: optimised, and without frame pointers."""

import subprocess
from pathlib import Path

from support import ROOT

WORKLOADS = ROOT / "tests/e2e/workloads"


def compile_workload(source: str | Path, output: Path, *flags: object, compiler: str = "gcc") -> Path:
    """`source` is a path, or a name in tests/e2e/workloads. `flags` override the defaults."""
    defaults = ["-O2", "-fomit-frame-pointer", "-pthread", "-D_GNU_SOURCE", "-I", WORKLOADS]
    command = [compiler, *defaults, WORKLOADS / source, *flags, "-o", output]
    subprocess.run(list(map(str, command)), check=True)
    return output
