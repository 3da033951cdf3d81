"""The cause of each kind of wait, the names of locks, who is blamed for them, and who owns them."""

import dataclasses
import os
import platform
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support import MILLISECOND
from support.compiler import WORKLOADS
from support.folded import Folded
from support.processes import NEW_PID_NAMESPACE, only_child, wait_for

pytestmark = [pytest.mark.root, pytest.mark.alone]

STRIPPED = ("-static", "-s")
HIDE_DEBUG_FILES = '[ ! -d /usr/lib/debug ] || mount -t tmpfs none /usr/lib/debug; exec "$@"'
WITHOUT_DEBUG_FILES = ("unshare", "--mount", "sh", "-ec", HIDE_DEBUG_FILES, "sh")


def measure(dwell, *command) -> dict[str, int]:
    """Records a workload, and gives the times that it measured itself."""
    words = dwell("record", "--", *command).stdout.split()
    return dict(zip(words[::2], map(int, words[1::2]), strict=True))


def near(expected_ns: float, share: float = 0.1):
    return pytest.approx(expected_ns, abs=share * expected_ns + 10 * MILLISECOND)


def waiting(stacks: Folded, cause: str) -> int:
    return stacks.calling(rf"\[wait:{cause}\]").total


def expect_causes(dwell, program: Path, truth: dict[str, int], causes: dict[str, str]) -> None:
    """Each scene's thread was blocked for as long as it says, with the cause or one of the causes (a|b) given."""
    __tracebackhide__ = True
    assert truth.keys() == causes.keys()
    stacks = dwell.folded("--metric", "wait", "--threads").of(program.name)
    for scene, cause in causes.items():
        own = stacks.select(lambda stack, scene=scene: stack[1] == scene)
        assert waiting(own, cause) == near(truth[scene], 0.25), f"{scene} is not {cause}: {own}"


def locks_by_name(dwell) -> dict[str, dict]:
    return {lock["name"]: lock for lock in dwell.json("waits")["locks"]}


def blame_of(lock: dict) -> int:
    return sum(holder["blame_ns"] for holder in lock["holders"])


def test_system_calls_and_their_files_give_causes(dwell, build):
    program = build("causes.c")
    truth = measure(dwell, program)
    expect_causes(dwell, program, truth, {scene: scene.split("_")[0] for scene in truth})
    files = {file["name"]: file["cause"] for file in dwell.json("waits")["files"]}
    assert any("127.0.0.1" in name for name, cause in files.items() if cause == "network"), files
    assert any(name.startswith("pipe") for name, cause in files.items() if cause == "pipe"), files


def test_only_a_thread_that_ends_a_wait_is_its_waker(dwell, build):
    """Timers land on whatever runs, whereas the sender of a packet to this machine delivers it itself."""
    script = "timeout 1 sh -c 'while :; do :; done' & timeout 1 sh -c 'while :; do :; done' & \"$0\"; wait"
    measure(dwell, "sh", "-c", script, build("causes.c"))
    wakeups = dwell.json("report", "--table", "wakeups", "--limit", 0)["worst"]
    wakers = {
        row["thread"]: row["waker_tid"] for row in wakeups if row["cause"] in ("sleep", "poll", "network", "pipe")
    }
    timed = [waker for thread, waker in wakers.items() if thread.startswith(("sleep_", "poll_"))]
    assert timed and not any(timed), wakers
    assert wakers["pipe_read"] and (wakers["network_tcp"] or wakers["network_accept"]), wakers


C_LOCKS = "normal recursive checking robust inheriting shared timed expired retaken stream once"
C_RWLOCKS = "read_written write_written write_read"
C_CONDITIONS = "condition timed_condition semaphore barrier"
C_CAUSES = {
    **dict.fromkeys(f"{C_LOCKS} {C_RWLOCKS}".split(), "lock"),
    **dict.fromkeys(C_CONDITIONS.split(), "condition"),
    "join": "child",
    "bare": "other",
}
# The compiler and its flags, and the scenes about which the evidence may not tell.
C_BUILDS = {
    "glibc": (("gcc",), ""),
    "glibc-static": (("gcc", "-static"), ""),
    "glibc-static-stripped": (("gcc", *STRIPPED), ""),
    "musl": (("musl-gcc",), "once"),
    "musl-static-stripped": (("musl-gcc", *STRIPPED), f"once read_written write_written join {C_CONDITIONS}"),
}


def or_other(causes: dict[str, str], scenes: str) -> dict[str, str]:
    return causes | {scene: f"(?:{causes[scene]}|other)" for scene in scenes.split()}


@pytest.mark.parametrize("variant", C_BUILDS)
def test_a_futex_is_a_lock_a_condition_or_a_join(dwell, build, variant):
    (compiler, *flags), unsure = C_BUILDS[variant]
    program = build("futexes.c", *flags, compiler=compiler)
    expect_causes(dwell, program, measure(dwell, program), or_other(C_CAUSES, unsure))


def test_the_same_is_known_without_bpf(dwell, build):
    dwell, program = dataclasses.replace(dwell, collector="perf"), build("futexes.c", *STRIPPED)
    truth = measure(dwell, program)
    stacks = dwell.folded("--metric", "wait", "--threads")
    for scene, cause in C_CAUSES.items():
        own = stacks.select(lambda stack, scene=scene: stack[1] == scene)
        assert waiting(own, cause) > 0.75 * truth[scene], f"{scene} is not {cause}: {own}"


def test_glibc_needs_no_debug_file(dwell, build):
    dwell, program = dwell.under(*WITHOUT_DEBUG_FILES), build("futexes.c")
    expect_causes(dwell, program, measure(dwell, program), C_CAUSES)
    assert not dwell.folded("--metric", "wait").calling("__pthread_clockjoin_ex").total


@pytest.mark.parametrize("compiler", ["gcc", "musl-gcc"])
def test_locks_have_their_symbols_and_only_they_blame(dwell, build, compiler):
    truth = measure(dwell, build("futexes.c", compiler=compiler))
    locks = locks_by_name(dwell)
    released = {
        "normal": "normal_lock",
        "robust": "robust_lock",
        "timed": "account+0x28",
        "retaken": "retaken",
        "read_written": "table_rwlock",
        "write_written": "index_rwlock",
        "write_read": "queue_rwlock",
    }
    for scene, name in released.items():
        assert blame_of(locks[name]) == near(truth[scene], 0.25), name
    assert locks["table_rwlock"]["kind"] == "rwlock"
    assert locks["account+0x50"]["unattributed_ns"] == near(truth["expired"])
    signalling = dwell.folded("--metric", "blame").calling(
        "sem_post|pthread_cond_signal|pthread_barrier_wait|wake_bare"
    )
    assert signalling.total < 20 * MILLISECOND, signalling


CXX_CAUSES = {
    **dict.fromkeys(["mutex", "shared_mutex", "static", "omp_lock"], "lock"),
    **dict.fromkeys(["condition", "atomic", "latch", "future", "omp_barrier"], "condition"),
    "join": "child",
}


@pytest.mark.parametrize(("flags", "unsure"), [(("-g",), ""), (STRIPPED, "atomic latch future omp_barrier")])
def test_cxx_and_openmp(dwell, build, flags, unsure):
    program = build("futexes.cc", "-std=c++20", "-fopenmp", *flags, compiler="g++")
    expect_causes(dwell, program, measure(dwell, program), or_other(CXX_CAUSES, unsure))
    if not unsure:
        assert {"store::guard", "store::catalogue"} <= locks_by_name(dwell).keys()


@pytest.mark.parametrize("strip", ["none", "symbols"])
def test_rust(dwell, tmp_path, strip):
    if not shutil.which("rustc"):
        pytest.skip("needs rustc")
    program = tmp_path / "futexes"
    subprocess.run(
        ["rustc", "--edition=2021", "-O", f"-Cstrip={strip}", WORKLOADS / "futexes.rs", "-o", program], check=True
    )
    truth = measure(dwell, program)
    causes = {
        **dict.fromkeys(["mutex", *C_RWLOCKS.split()], "lock"),
        **dict.fromkeys(["condition", "channel", "park"], "condition"),
        "join": "child",
    }
    expect_causes(dwell, program, truth, causes)
    # Readers and writers sleep on different words of one lock.
    table = next(iter(locks_by_name(dwell).values()))
    assert (table["kind"], len(table["instances"])) == ("rwlock", 1)
    assert blame_of(table) == near(truth["read_written"] + truth["write_written"])
    assert ("TABLE" in table["name"]) == (strip == "none")


def test_a_convoy_is_charged_to_each_holder_in_turn(dwell, build):
    truth = measure(dwell, build("contention.c"), "convoy")
    lock = locks_by_name(dwell)["queue_lock"]
    assert lock["wait_ns"] == near(truth["blocked"])
    assert blame_of(lock) == near(lock["wait_ns"], 0.02)
    blame = dwell.folded("--metric", "blame")
    true_share = truth["hold_long"] / (truth["hold_long"] + truth["hold_briefly"])
    assert blame.calling("hold_long").total / blame.total == pytest.approx(true_share, abs=0.15)


@pytest.mark.parametrize(
    ("mode", "function"), [("malloc", "allocate"), ("loader", "list_libraries"), ("mmap", "remap")]
)
def test_the_locks_of_the_library_and_the_kernel(dwell, build, mode, function):
    measure(dwell, build("contention.c"), mode)
    waited = waiting(dwell.folded("--metric", "wait").calling(function), "lock")
    if mode == "mmap" and not waited and tuple(map(int, os.uname().release.split(".")[:2])) < (5, 19):
        pytest.skip("needs the contention tracepoints of Linux 5.19")
    blame = dwell.folded("--metric", "blame")
    assert blame.calling(function).total > 0.5 * waited > 0
    assert not blame.select(lambda stack: "bpf_" in stack[-1] or "traceiter" in stack[-1]).total
    assert (next(iter(locks_by_name(dwell))) == "mmap_lock") == (mode == "mmap")


def test_syncing_a_file_waits_for_the_disk(dwell, build, tmp_path):
    if subprocess.check_output(["stat", "-fc%T", tmp_path], text=True).strip() in ("tmpfs", "ramfs"):
        pytest.skip("needs a temporary folder on a disk")
    measure(dwell, build("contention.c"), "fsync")
    syncing = dwell.folded("--metric", "wait").calling("fsync")
    assert waiting(syncing, "disk") > 10 * waiting(syncing, "other")
    assert {"name": str(tmp_path / "journal"), "cause": "disk"}.items() <= dwell.json("waits")["files"][0].items()


def thread_states(pid: int) -> set[str]:
    return {path.read_text().rpartition(") ")[2][0] for path in Path(f"/proc/{pid}/task").glob("*/stat")}


def hang(spawn, *command) -> tuple[int, list[str]]:
    """Starts owners.c, and gives its pid and the words that it printed."""
    process = spawn(*command, stdout=subprocess.PIPE, text=True)
    return process.pid, process.stdout.readline().split()


def survey(dwell, pid: int) -> dict:
    wait_for(lambda: thread_states(pid) <= {"S", "T"}, "every thread to block")
    dwell("record", "-p", pid, "-d", "100ms")
    return dwell.json("waits")


def test_a_stopped_thread_and_the_calls_that_it_then_restarts(dwell, build, spawn):
    sleeper = spawn("sleep", "100").pid
    locker, _ = hang(spawn, build("owners.c", *STRIPPED))
    for pid in (sleeper, locker):
        wait_for(lambda pid=pid: thread_states(pid) == {"S"}, "every thread to block")
        os.kill(pid, signal.SIGSTOP)
        wait_for(lambda pid=pid: thread_states(pid) == {"T"}, "every thread to stop")
        causes = survey(dwell, pid)["waiting_ns"]
        assert causes["stopped"] == sum(causes.values()) > 0
        os.kill(pid, signal.SIGCONT)
    causes = survey(dwell, sleeper)["waiting_ns"]
    assert causes["sleep"] == sum(causes.values()) > 0
    survey(dwell, locker)
    assert waiting(dwell.folded("--metric", "wait", "--thread", "^timed$"), "lock") > 0


def behind(stalls: list[dict]) -> set[str]:
    return {row["role"] for stall in stalls for row in stall["behind"]}


def thread_named(pid: int, name: str) -> int:
    return next(
        int(path.parent.name) for path in Path(f"/proc/{pid}/task").glob("*/comm") if path.read_text() == name + "\n"
    )


@pytest.mark.parametrize("variant", ["plain", "stripped", "namespace"])
def test_owners_are_known_when_they_are_certain(dwell, build, spawn, variant):
    program = build("owners.c", *(STRIPPED if variant == "stripped" else ()))
    pid, _ = hang(spawn, *(NEW_PID_NAMESPACE if variant == "namespace" else ()), program)
    pid = only_child(pid) if variant == "namespace" else pid
    found = survey(dwell, pid)
    cycles = {frozenset(thread["thread"] for thread in stall["cycle"]) for stall in found["deadlocks"]}
    # From 2.43, glibc's join does not wait on the thread's id.
    joins = [("joiner", "joined")] if tuple(map(int, platform.libc_ver()[1].split(".")[:2])) < (2, 43) else []
    assert cycles == set(map(frozenset, [("forwards", "backwards"), ("twice",), *joins]))
    assert behind(found["abandoned_locks"]) == {"orphan"}
    kept = [stall for stall in found["held_locks"] if stall["owner_tid"] == thread_named(pid, "keeper")]
    assert behind(kept) == {"recursive", "robust", "inheriting", "reader", "writer"}


def test_musl_keeps_owners_only_in_some_mutexes(dwell, build, spawn):
    pid, _ = hang(spawn, build("owners.c", compiler="musl-gcc"))
    found = survey(dwell, pid)
    assert found["deadlocks"] == found["abandoned_locks"] == []
    assert {stall["owner_tid"] for stall in found["held_locks"]} == {thread_named(pid, "keeper")}
    assert behind(found["held_locks"]) == {"recursive", "robust", "inheriting"}


def test_an_owner_that_stayed_behind_in_the_parent_is_dead(dwell, build, spawn):
    parent, (_, child) = hang(spawn, build("owners.c"), "fork")
    wait_for(lambda: Path(f"/proc/{child}/comm").read_text() == "forked\n", "the child to start")
    abandoned = survey(dwell, int(child))["abandoned_locks"]
    assert [(stall["lock"], stall["owner_tid"]) for stall in abandoned] == [
        ("forked_lock", thread_named(parent, "keeper"))
    ]
