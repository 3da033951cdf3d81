"""One boot of Debian's kernel under QEMU runs every step in ./init. The tests judge what it sends back."""

import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import kernel
import pytest

from support.compiler import compile_workload
from support.dwell import Dwell
from support.folded import Folded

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
    HERE / "kernel_code.c",
    HERE / "fences.c",
)
LOADED_ON_USE = ("libcurl.so.4", "libmicrohttpd.so.12", "libsqlite3.so.0")
BOOT_TIMEOUT_SECONDS = 480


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


def copy_libraries(program: Path, root: Path) -> None:
    listing = subprocess.run(["ldd", program], capture_output=True, text=True).stdout
    for library in re.findall(r"\s/(\S+) \(0x", listing):
        (root / library).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(Path("/", library), root / library)


def make_initramfs(folder: Path, binary: Path, modules: Path) -> Path:
    root = folder / "root"
    (root / "bin").mkdir(parents=True)
    root.chmod(0o755)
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
    subprocess.run("find . | cpio --quiet -o -H newc -R 0:0 >../initramfs", shell=True, cwd=root, check=True)
    return folder / "initramfs"


def boot(folder: Path, image: Path, initramfs: Path) -> None:
    """The console is the first serial port. The results come out of the second, as a tar file."""
    command = [
        *("qemu-system-x86_64", "-accel", "tcg", "-smp", "2", "-m", "1024"),
        *("-nodefaults", "-nic", "none", "-display", "none", "-no-reboot"),
        *("-serial", "file:console.txt", "-serial", "file:results.tar"),
        *("-kernel", image, "-initrd", initramfs),
        *("-append", "console=ttyS0 quiet panic=-1 cryptomgr.notests"),
    ]
    try:
        subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, check=True, timeout=BOOT_TIMEOUT_SECONDS)
        subprocess.run(["tar", "-xf", "results.tar"], cwd=folder, check=True)
    except subprocess.SubprocessError as error:
        console = folder / "console.txt"
        pytest.fail(f"{error}\n{console.read_text(errors='replace')[-4000:] if console.exists() else ''}")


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
    boot(folder, files / "vmlinuz", make_initramfs(folder, binary, files))
    return Guest(Dwell(binary, folder))
