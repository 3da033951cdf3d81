"""The package under systemd on Debian's kernel, in QEMU. One boot runs every step in ./steps."""

import shutil
from pathlib import Path

import pytest

from guest import kernel
from support.compiler import compile_workload
from support.dwell import Dwell, built_binary
from support.guest import Guest, boot, pack

BOOT_TIMEOUT_SECONDS = 1200

# Services' mount namespaces need a root that is a mount with a parent, which the initramfs is not.
INIT = """#!/bin/sh
mount --bind / /mnt && cd /mnt && mount --move . / && exec chroot . /lib/systemd/systemd --unit=steps.service
"""
STEPS = """[Unit]
Wants=basic.target
After=basic.target
[Service]
ExecStart=/root/steps
"""
# As in a container, its C library is at a path that only its own mount namespace has.
LOAD = """[Service]
User=daemon
PrivateTmp=yes
Nice=10
ExecStartPre=cp /lib/x86_64-linux-gnu/libc.so.6 /tmp
ExecStart=env LD_LIBRARY_PATH=/tmp shares 10000000
"""


@pytest.fixture(scope="module")
def guest(with_package, tmp_path_factory):
    system = with_package("guest")
    system.install("systemd")
    system.install("./dwell.deb", recommended=True)
    system("dpkg --purge dwell; userdel dwell-agent; apt-get clean; rm -r /var/lib/apt/lists")
    compile_workload("shares.c", system.folder / "usr/bin/shares")
    shutil.copy(Path(__file__).with_name("steps"), system.home)
    (system.folder / "etc/systemd/system/steps.service").write_text(STEPS)
    (system.folder / "etc/systemd/system/load.service").write_text(LOAD)
    (system.folder / "init").write_text(INIT)
    (system.folder / "init").chmod(0o755)

    folder = tmp_path_factory.mktemp("guest")
    command = [
        *("qemu-system-x86_64", "-smp", "2", "-m", "2048"),
        *("-serial", "file:console.txt", "-serial", "file:results.tar"),
        *("-kernel", kernel.fetch() / "vmlinuz", "-initrd", pack(system.folder)),
        *("-append", "console=ttyS0 quiet panic=-1 cryptomgr.notests"),
    ]
    boot(folder, command, BOOT_TIMEOUT_SECONDS)
    return Guest(Dwell(built_binary(), folder))


def is_whole(stacks):
    return stacks.calling("_start;...;main;parse;crunch").total > 0


def test_the_package_starts_nothing_and_its_removal_stops_all(guest):
    guest.log("install")
    assert sorted(guest.log("installed").split()) == sorted(2 * ["0", "inactive", "disabled"])
    guest.log("remove")
    assert guest.log("removed", status=3).split() == ["inactive", "inactive"]


def test_the_agent_pushes_to_the_server(guest):
    assert is_whole(guest.stacks("stock"))
    guest.log("reload")
    assert "reloaded" in guest.log("journal")
    assert "-10" in [line.rpartition(")")[2].split()[16] for line in guest.log("threads").splitlines()]  # niceness
    assert sorted(guest.log("started").split()) == sorted(2 * ["0", "active", "disabled"])


def test_at_paranoid_level_2_the_agent_does_without_sys_admin(guest):
    assert is_whole(guest.stacks("least"))
    assert "CapEff:\t000000c400080004" in guest.log("least-status")


def test_an_upgrade_restarts_both(guest):
    guest.log("upgrade")
    assert len({*guest.log("before-upgrade").split(), *guest.log("after-upgrade").split()} - {"0"}) == 4


def test_debians_paranoid_level_demands_sys_admin(guest):
    assert "perf_event_paranoid is 3" in guest.log("level-3", status=2)
    assert is_whole(guest.stacks("level-3-admin"))


def test_the_capabilities_of_each_mode_on_linux_6_1(guest):
    for step in ("command", "attach"):
        assert guest.info(step)["collector"] == "bpf"
        assert is_whole(guest.stacks(step))
    assert not is_whole(guest.stacks("attach-no-ptrace"))
    assert "refused a uprobe" in guest.log("uprobes", status=2)
    guest.log("uprobes-admin")
    guest.log("trace")
