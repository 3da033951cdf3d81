"""What the kernel says that a recorder costs: the run time of its BPF programs, and its memory."""

import contextlib
import ctypes
import json
import os
import platform
import re
import struct
import subprocess
from collections.abc import Iterator
from pathlib import Path

SYS_BPF = {"x86_64": 321, "aarch64": 280}
SYS_PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241}
BPF_ENABLE_STATS = 32
BPF_MAP_TYPE_RINGBUF = 27


@contextlib.contextmanager
def run_time_statistics() -> Iterator[None]:
    """The kernel times BPF programs for as long as this descriptor is open. No setting outlives it."""
    libc = ctypes.CDLL(None, use_errno=True)
    kind = ctypes.c_uint32(0)  # BPF_STATS_RUN_TIME
    descriptor = libc.syscall(SYS_BPF[platform.machine()], BPF_ENABLE_STATS, ctypes.byref(kind), ctypes.sizeof(kind))
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), "cannot enable BPF statistics")
    try:
        yield
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def bare_clocks(frequency: int = 999) -> Iterator[None]:
    """A sampling clock on each CPU, with no buffer and no program: the interrupts of a profiler, and nothing else."""
    libc = ctypes.CDLL(None, use_errno=True)
    software, cpu_clock, size = 1, 0, 64
    attributes = struct.pack("IIQQ", software, size, cpu_clock, 10**9 // frequency).ljust(size, b"\0")
    with contextlib.ExitStack() as descriptors:
        for cpu in os.sched_getaffinity(0):
            descriptor = libc.syscall(SYS_PERF_EVENT_OPEN[platform.machine()], attributes, -1, cpu, -1, 0)
            if descriptor < 0:
                raise OSError(ctypes.get_errno(), "cannot start a clock")
            descriptors.callback(os.close, descriptor)
        yield


def numeric_fields(text: str) -> dict[str, int]:
    return {name: int(value) for name, value in re.findall(r"^(\w+):\s+(\d+)(?: kB)?$", text, re.MULTILINE)}


def bpf_objects(pid: int, kind: str) -> dict[int, dict[str, int]]:
    """The fdinfo of each "prog" or "map" that the process holds, by id."""
    objects = {}
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            fields = numeric_fields(path.read_text())
            if f"{kind}_type" in fields:
                objects[fields[f"{kind}_id"]] = fields
    return objects


def program_id(pid: int, name: str) -> int:
    for candidate in bpf_objects(pid, "prog"):
        shown = subprocess.check_output(["bpftool", "--json", "prog", "show", "id", str(candidate)])
        if json.loads(shown).get("name") == name:
            return candidate
    raise OSError(f"process {pid} holds no BPF program named {name}")


def bpf_run_time_ns(pid: int) -> int:
    """Of all the programs of the process together."""
    programs = bpf_objects(pid, "prog")
    if not programs:
        raise OSError(f"process {pid} holds no BPF program")
    return sum(program["run_time_ns"] for program in programs.values())


def map_bytes(fields: dict[str, int]) -> int:
    # Before Linux 6.4, memlock leaves out a ring's pages.
    return max(fields["memlock"], fields["max_entries"] if fields["map_type"] == BPF_MAP_TYPE_RINGBUF else 0)


def memory_bytes(pid: int) -> int:
    """Resident memory now, with BPF objects and perf rings counted once each, at their full size."""
    total = sum(map(map_bytes, bpf_objects(pid, "map").values()))
    total += sum(program["memlock"] for program in bpf_objects(pid, "prog").values())
    for mapping in re.split(r"\n(?=[0-9a-f]+-)", Path(f"/proc/{pid}/smaps").read_text()):
        header, fields = mapping.partition("\n")[0], numeric_fields(mapping)
        if not header.endswith("anon_inode:bpf-map"):
            total += 1024 * fields.get("Size" if header.endswith("anon_inode:[perf_event]") else "Rss", 0)
    return total
