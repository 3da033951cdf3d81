"""The table of capabilities in docs/install.md, for a user other than root. test_agent.py has the agent's row."""

import shutil
import subprocess

import pytest

from support.processes import NOBODY
from support.server import serving

pytestmark = pytest.mark.root

BPF = ("bpf", "perfmon")
READING = ("sys_ptrace", "dac_read_search")
ANOTHER_USER = ("setpriv", "--reuid", "65533", "--regid", "65533", "--clear-groups")
COPYING = ("dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=2000")


def holding(dwell, *capabilities, within=()):
    names = ",".join(("-all", *(f"+{name}" for name in capabilities)))
    return dwell.under(*within, *NOBODY, *(f"--{kind}={names}" for kind in ("inh-caps", "ambient-caps")))


@pytest.fixture
def foreign(build, spawn, tmp_path):
    """The pid of another user's busy program, whose file only that user may read."""
    program = shutil.copy(build("busy_allocator.c"), tmp_path)
    shutil.chown(program, 65533)
    subprocess.run(["chmod", "700", program], check=True)
    process = spawn(*ANOTHER_USER, "./busy_allocator", stdout=subprocess.PIPE)
    assert process.stdout.readline()
    return process.pid


def test_recording_with_bpf(ordinary):
    holding(ordinary, *BPF, "syslog")("record", "--collector", "bpf", "--", *COPYING)
    assert ordinary.folded().calling(r"__libc_start_main;...;read;...;vfs_read_\[k\]").total
    for alone in BPF:
        assert "CAP_BPF" in holding(ordinary, alone)("record", "--collector", "bpf", "--", "true", status=None).stderr


@pytest.mark.parametrize(("event", "function"), [("cpu", "main"), ("alloc", "main;grab")])
def test_recording_another_users_process(ordinary, foreign, event, function):
    holding(ordinary, *BPF, *READING)("record", "-e", event, "-p", foreign, "-d", "300ms")
    assert ordinary.folded().calling(f"_start;...;{function}").total


def test_a_private_binary_has_no_names_without_dac_read_search(ordinary, foreign):
    holding(ordinary, *BPF, "sys_ptrace")("record", "-p", foreign, "-d", "200ms")
    stacks = ordinary.folded()
    assert stacks.truncated().total and not stacks.calling("main").total


def test_a_commands_allocations_need_none(ordinary, build):
    holding(ordinary)("record", "-e", "alloc", "--", build("known_heap.c"))
    assert ordinary.folded().calling("main;spike").total


@pytest.mark.parametrize(
    ("mounting", "needed"),
    [("mount -t tracefs none", ["dac_override"]), ("mount -t tmpfs none", ["dac_override", "sys_admin"])],
    ids=["tracefs is mounted", "it is not"],
)
def test_tracing_a_command(ordinary, mounting, needed):
    within = ("unshare", "--mount", "sh", "-c", f'{mounting} /sys/kernel/tracing && exec "$@"', "sh")
    trace = ("trace", "-e", "sched:sched_process_exit", "-F", "true")
    for missing in needed:
        assert "root" in holding(ordinary, *set(needed) - {missing}, within=within)(*trace, status=125).stderr
    assert "1 event " in holding(ordinary, *needed, within=within)(*trace).stderr


def test_the_server_needs_none(ordinary):
    with serving(holding(ordinary)) as server:
        server.ingest("shop", "main;work 1")
        assert server.folded().calling("main;work").total
