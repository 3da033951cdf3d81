"""One boot of Debian's kernel under QEMU runs every step in ./init. The tests judge what it sends back."""

import re
import shutil
import subprocess
from pathlib import Path

import kernel
import pytest

from support.compiler import compile_workload
from support.dwell import Dwell
from support.guest import PANIC_ON_STALL, Guest, boot, pack

HERE = Path(__file__).parent
WORKLOADS = (
    "shares.c",
    "frames.c",
    "recursion.c",
    "tasks.c",
    "pauses.c",
    "calls.c",
    "probed.c",
    "hits.c",
    "countable.c",
    "faults.c",
    HERE / "kernel_code.c",
    HERE / "fences.c",
)
LOADED_ON_USE = ("libcurl.so.4", "libmicrohttpd.so.12", "libsqlite3.so.0")
BOOT_TIMEOUT_SECONDS = 480


def copy_libraries(program: Path, root: Path) -> None:
    listing = subprocess.run(["ldd", program], capture_output=True, text=True).stdout
    for library in re.findall(r"\s/(\S+) \(0x", listing):
        (root / library).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(Path("/", library), root / library)


def make_initramfs(folder: Path, binary: Path, modules: Path) -> Path:
    root = folder / "root"
    (root / "bin").mkdir(parents=True)
    shutil.copy(HERE / "init", root)
    for file in (binary, shutil.which("busybox")):
        shutil.copy(file, root / "bin")
    for source in WORKLOADS:
        compile_workload(source, root / "bin" / Path(source).stem)
    compile_workload("impostor.c", root / "bin/impostor", "-rdynamic")
    for program in (root / "bin").iterdir():
        copy_libraries(program, root)
    installed = subprocess.check_output(["/sbin/ldconfig", "-p"], text=True)
    for name in LOADED_ON_USE:
        library = Path(re.search(rf"{re.escape(name)} .*x86-64.* => (\S+)", installed)[1])
        shutil.copy(library, root / library.parent.relative_to("/"))
        copy_libraries(library, root)
    for module in modules.glob("*.ko"):
        shutil.copy(module, root)
    return pack(root)


@pytest.fixture(scope="session")
def guest(binary, tmp_path_factory):
    for program in ("qemu-system-x86_64", "busybox", "cpio"):
        if not shutil.which(program):
            pytest.skip(f"needs {program}")
    try:
        files = kernel.fetch()
    except kernel.UnavailableError as reason:
        pytest.skip(str(reason))
    folder = tmp_path_factory.mktemp("guest")
    command = [
        *("qemu-system-x86_64", "-smp", "2", "-m", "1024"),
        *("-serial", "file:console.txt", "-serial", "file:results.tar"),
        *("-kernel", files / "vmlinuz", "-initrd", make_initramfs(folder, binary, files)),
        *("-append", f"console=ttyS0 quiet panic=-1 cryptomgr.notests {PANIC_ON_STALL}"),
    ]
    boot(folder, command, BOOT_TIMEOUT_SECONDS)
    return Guest(Dwell(binary, folder))
