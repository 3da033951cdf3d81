"""A fresh Debian in a folder, and commands inside it."""

import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from support.processes import WITH_OWN_PROC

SUITE = "bookworm"

# The mounts end with the namespace, so the folder is always safe to remove. In a mere chroot, the kernel would refuse
# the user namespaces that some tests make.
ENTER = """
mount --bind "$1" "$1" && cd "$1"
mount -t proc proc proc
mount -t sysfs -o ro sysfs sys
mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
mount --bind dev/pts/ptmx dev/ptmx
mount -t tmpfs tmpfs dev/shm
[ -z "$2" ] || mount --mkdir --bind "$2" root/.cache/ccache
pivot_root . mnt && cd /root && umount --lazy /mnt
exec env -i HOME=/root LANG=C.UTF-8 PATH=/usr/local/bin:/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive bash -ec "$3"
"""


def output_of(*command: object) -> str:
    return subprocess.check_output(list(map(str, command)), stdin=subprocess.DEVNULL, text=True)


@dataclass(frozen=True)
class System:
    folder: Path
    ccache: str = ""  # a folder of this machine's, to be root's ccache inside

    @property
    def home(self) -> Path:
        return self.folder / "root"

    def __call__(self, script: str) -> str:
        """Runs as root, in /root and in mount and PID namespaces of its own. It must succeed."""
        command = [*WITH_OWN_PROC, "sh", "-ec", ENTER, "sh", self.folder, self.ccache, script]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)
        print(done.stdout)
        assert done.returncode == 0, f"`{script}` exited with {done.returncode}"
        return done.stdout

    def install(self, packages: str, recommended: bool = False) -> None:
        self(f"apt-get -qq -o APT::Install-Recommends={recommended} install {packages} >/dev/null")

    def copy(self, folder: Path) -> "System":
        shutil.rmtree(folder, ignore_errors=True)
        output_of("cp", "--archive", self.folder, folder)
        return System(folder)


def bootstrap(folder: Path) -> System:
    """From the mirror that this machine's apt uses, and with its ways of reaching it."""
    mirrors = output_of("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian", f"Codename: {SUITE}")
    assert mirrors, f"apt knows no mirror of Debian {SUITE}; run apt-get update"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    proxy = output_of("apt-config", "dump", "--format", "http_proxy=%v%n", "Acquire::http::Proxy").split()[:1]
    output_of(*WITH_OWN_PROC, "env", *proxy, "debootstrap", "--variant=minbase", SUITE, folder, mirrors.split()[0])
    settings = ("Acquire::http", "Acquire::https", "Acquire::Check-Date", "Acquire::Check-Valid-Until")
    (folder / "etc/apt/apt.conf.d/90machine").write_text(output_of("apt-config", "dump", *settings))
    if (certificates := Path("/usr/local/share/ca-certificates")).is_dir():
        shutil.copytree(certificates, folder / certificates.relative_to("/"))
    (folder / "etc/hosts").write_text("127.0.0.1 localhost\n")
    (folder / "etc/dpkg/dpkg.cfg.d/no-sync").write_text("force-unsafe-io\n")
    system = System(folder)
    system("apt-get -qq update")
    return system
