"""One boot of an arm64 guest runs ./steps. The tests judge what it sends back, with this machine's build of dwell."""

import shutil
from pathlib import Path

import arm64_machine
import pytest

from support.compiler import compile_workload
from support.dwell import Dwell
from support.guest import Guest

SIGNED = "-mbranch-protection=standard"
PROGRAMS = {
    **{name: (f"{name}.c",) for name in ("shares", "tasks", "loader", "causes", "futexes", "contention", "calls")},
    "frames-plain": ("frames.c",),
    "frames-signed": ("frames.c", SIGNED),
    "recursion-signed": ("recursion.c", SIGNED, "-DFRAME_BYTES=160"),
    "probed-signed": ("probed.c", SIGNED),
    "probed-static": ("probed.c", SIGNED, "-static"),
    "throws": ("probed.cc", SIGNED),
    "throws-static": ("probed.cc", "-static"),
    "apple": ("library.c", "-shared", "-fPIC", "-DWORK=apple", "-DFRAME_BYTES=400"),
    "pear": ("library.c", "-shared", "-fPIC", "-DWORK=pear", "-DFRAME_BYTES=4000"),
}


@pytest.fixture(scope="session")
def guest(binary, tmp_path_factory):
    if not (arm64_machine.SYSROOT / "bin/busybox").exists():
        pytest.skip("needs what `make test-arm64` builds and downloads")
    folder = tmp_path_factory.mktemp("arm64")
    dwell, root = Dwell(binary, folder), folder / "root"
    (root / "bin").mkdir(parents=True)
    for name in ("steps", "script.py"):
        shutil.copy(Path(__file__).with_name(name), root)
    for name, (source, *flags) in PROGRAMS.items():
        compiler = "aarch64-linux-gnu-" + ("g++" if source.endswith(".cc") else "gcc")
        compile_workload(source, root / "bin" / name, *flags, compiler=compiler)
    arm64_machine.copy_from_sysroot("usr/bin/python3.11", root)
    shutil.copytree(arm64_machine.SYSROOT / "usr/lib/python3.11/encodings", root / "usr/lib/python3.11/encodings")
    native = compile_workload("shares.c", folder / "shares")
    dwell("record", "-e", "cpu", "-o", root / "x86-64.dwell", "--", native, 200)
    # The guest's clock counts instructions, so a busy host makes this slower and leaves its results alone.
    arm64_machine.run(root, "-icount", "shift=2,sleep=off")
    return Guest(dwell)
