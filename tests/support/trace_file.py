"""Writes trace-cmd's trace.dat, independently of dwell.

    trace = TraceFile(cpus=2)
    trace.task(10, "game", pid=10)
    trace.wake(1000, cpu=0, tid=0, woken=10, target_cpu=1)
    trace.switch(2000, cpu=1, previous=0, following=10)
    trace.declare("drm:drm_vblank_event", "int crtc; unsigned int seq")
    trace.add("drm_vblank_event", 3000, cpu=0, tid=0, flags=HARD_IRQ, crtc=0, seq=7)
    trace.lose(4000, cpu=1, count=25)
    trace.save(tmp_path / "trace.dat")

Times are nanoseconds after `origin_ns`, in any order. dwell's time 0 is the first event. The events in KNOWN need no
declaration, and a field that is not given is 0 or empty.
"""

import os
import re
import struct
import subprocess
import zlib
from dataclasses import dataclass

# As root, trace-cmd may mount tracefs, which is then kept to a namespace.
TRACE_CMD = ("unshare", "--mount", "trace-cmd") if os.geteuid() == 0 else ("trace-cmd",)

HARD_IRQ, SOFT_IRQ = 0x08, 0x10
RUNNING, SLEEPING, BLOCKED, PREEMPTED = 0, 1, 2, 0x100

_SIZES = {
    "char": 1,
    "bool": 1,
    "u8": 1,
    "short": 2,
    "u16": 2,
    "int": 4,
    "pid_t": 4,
    "u32": 4,
    "s32": 4,
    "u64": 8,
    "s64": 8,
}
_WAKEUP = (
    "char comm[16]; pid_t pid; int prio; int target_cpu",
    '"comm=%s pid=%d prio=%d target_cpu=%03d", REC->comm, REC->pid, REC->prio, REC->target_cpu',
)
_STATES = ", ".join(f'{{ {1 << bit:#x}, "{letter}" }}' for bit, letter in enumerate("SDTtXZPI"))
KNOWN = {
    "sched:sched_switch": (
        "char prev_comm[16]; pid_t prev_pid; int prev_prio; long prev_state; "
        "char next_comm[16]; pid_t next_pid; int next_prio",
        '"prev_comm=%s prev_pid=%d prev_prio=%d prev_state=%s%s ==> next_comm=%s next_pid=%d next_prio=%d", '
        "REC->prev_comm, REC->prev_pid, REC->prev_prio, "
        f'(REC->prev_state & 0xff) ? __print_flags(REC->prev_state & 0xff, "|", {_STATES}) : "R", '
        'REC->prev_state & 0x100 ? "+" : "", REC->next_comm, REC->next_pid, REC->next_prio',
    ),
    "sched:sched_waking": _WAKEUP,
    "sched:sched_wakeup": _WAKEUP,
    "sched:sched_wakeup_new": _WAKEUP,
    "sched:sched_migrate_task": ("char comm[16]; pid_t pid; int prio; int orig_cpu; int dest_cpu", None),
    "sched:sched_process_fork": ("char parent_comm[16]; pid_t parent_pid; char child_comm[16]; pid_t child_pid", None),
    "sched:sched_process_exec": ("string filename; pid_t pid; pid_t old_pid", None),
    "sched:sched_process_exit": ("char comm[16]; pid_t pid; int prio", None),
    "ftrace:print": ("unsigned long ip; char buf[]", '"%ps: %s", (void *)REC->ip, REC->buf'),
}


@dataclass
class _Field:
    type: str
    name: str
    count: str | None  # what is between its brackets
    offset: int
    size: int

    @property
    def signed(self):
        return not re.match(r"unsigned|u\d|bool|string|.*\*", self.type)

    def describe(self):
        kind = "__data_loc char[]" if self.type == "string" else self.type
        name = self.name if self.count is None else f"{self.name}[{self.count}]"
        return f"\tfield:{kind} {name};\toffset:{self.offset};\tsize:{self.size};\tsigned:{int(self.signed)};\n"

    def printed(self):
        """Its conversion and its argument in a print format."""
        if self.type == "string":
            return "%s", f"__get_str({self.name})"
        if self.count is not None or "*" in self.type:
            return "%p" if self.count is None else "%s", f"REC->{self.name}"
        return "%" + "ll" * (self.size == 8) + "ud"[self.signed], f"REC->{self.name}"


def _lay_out(declarations, long_bytes, offset=8):
    fields = []
    for declaration in declarations.split(";"):
        kind, name, count = re.fullmatch(r"\s*(.*?)\s*(\w+)(?:\[(\d*)\])?\s*", declaration).groups()
        word = kind.split()[-1]
        unit = long_bytes if "*" in kind or word == "long" else 4 if kind == "string" else _SIZES[word]
        offset += -offset % unit
        fields.append(_Field(kind, name, count, offset, unit if count is None else unit * int(count or 0)))
        offset += fields[-1].size
    return fields


def _bytes(value):
    return value.encode() if isinstance(value, str) else value


def _sized(data, width="Q"):
    return struct.pack("<" + width, len(_bytes(data))) + _bytes(data)


def _option(number, data):
    return struct.pack("<H", number) + _sized(data, "I")


def entry(delta, record):
    """A record as the ring buffer holds it, after a time extension if it needs one."""
    extension = struct.pack("<II", 30 | (delta & (1 << 27) - 1) << 5, delta >> 27) if delta >> 27 else b""
    delta = 0 if extension else delta
    record += bytes(-len(record) % 4)
    if len(record) <= 112:
        return extension + struct.pack("<I", len(record) // 4 | delta << 5) + record
    return extension + struct.pack("<II", delta << 5, len(record) + 4) + record


class TraceFile:
    def __init__(self, cpus=1, *, origin_ns=1000 * 10**9, clock="mono", long_bytes=8, page_bytes=4096):
        self.cpus, self.origin_ns, self.clock = cpus, origin_ns, clock
        self.long_bytes, self.page_bytes = long_bytes, page_bytes
        self.types = {}  # by name: (system, id, fields, description)
        self.buffers = {"": {}}  # by instance and CPU: [(time, a record or a count of lost events)]
        self.names, self.pids, self.symbols, self.printk_formats = {}, {}, {}, {}
        self.options = []  # (number, bytes)
        self.statistics = {}  # by CPU: what to change in those of the top buffer; or None to save none

    def declare(self, name, fields=None, print_format=None):
        """Declares "system:event". Fields are as in C, such as "u64 id; void *fence; char comm[16]; string name"."""
        if fields is None:
            fields, print_format = KNOWN[name]
        system, name = name.split(":")
        fields = _lay_out(fields, self.long_bytes)
        if print_format is None:
            conversions = " ".join(f"{field.name}={field.printed()[0]}" for field in fields)
            print_format = ", ".join([f'"{conversions}"', *(field.printed()[1] for field in fields)])
        common = _lay_out(
            "unsigned short common_type; unsigned char common_flags; "
            "unsigned char common_preempt_count; int common_pid",
            self.long_bytes,
            0,
        )
        number = 300 + len(self.types)
        described = "\n".join("".join(field.describe() for field in group) for group in (common, fields))
        description = f"name: {name}\nID: {number}\nformat:\n{described}\nprint fmt: {print_format}\n"
        self.types[name] = (system, number, fields, description)

    def task(self, tid, name, pid=None):
        """Names a thread. Its process, if given, is saved as gpuvis does."""
        self.names[tid] = name
        if pid is not None:
            self.pids[tid] = pid

    def symbol(self, address, name):
        self.symbols[address] = name

    def record(self, event, tid=0, flags=0, /, **values):
        if event not in self.types:
            self.declare(next(known for known in KNOWN if known.endswith(":" + event)))
        _, number, fields, _ = self.types[event]
        record = bytearray(
            struct.pack("<HBBi", number, flags, 0, tid).ljust(fields[-1].offset + fields[-1].size, b"\0")
        )
        for field in fields:
            if field.type == "string":
                text = _bytes(values.pop(field.name, "")) + b"\0"
                data = struct.pack("<HH", len(record), len(text))
                record += text
            elif field.count is not None:
                data = _bytes(values.pop(field.name, ""))
                data = data[: field.size] if field.size else data + b"\0"
            else:
                data = (values.pop(field.name, 0) % (1 << 8 * field.size)).to_bytes(field.size, "little")
            record[field.offset : field.offset + len(data)] = data
        assert not values, f"{event} has no {list(values)}"
        return bytes(record)

    def add_record(self, time_ns, cpu, record, instance=""):
        self.buffers.setdefault(instance, {}).setdefault(cpu, []).append((self.origin_ns + time_ns, record))

    def add(self, event, time_ns, /, cpu=0, tid=0, flags=0, fields=None, **values):
        """Adds an event. `fields` is for those whose names are taken, such as "flags" and "cpu"."""
        self.add_record(time_ns, cpu, self.record(event, tid, flags, **values, **(fields or {})))

    def _comm(self, tid, cpu):
        return self.names.get(tid, f"task{tid}") if tid else f"swapper/{cpu}"

    def switch(self, time_ns, cpu, previous, following, state=SLEEPING):
        self.add(
            "sched_switch",
            time_ns,
            cpu,
            previous,
            prev_comm=self._comm(previous, cpu),
            prev_pid=previous,
            prev_prio=120,
            prev_state=state if previous else RUNNING,
            next_comm=self._comm(following, cpu),
            next_pid=following,
            next_prio=120,
        )

    def wake(self, time_ns, cpu, tid, woken, target_cpu=0, event="sched_waking", flags=0):
        self.add(
            event, time_ns, cpu, tid, flags, comm=self._comm(woken, cpu), pid=woken, prio=120, target_cpu=target_cpu
        )

    def lose(self, time_ns, cpu, count=0):
        """Events were lost between the CPU's events on either side of this time. 0 is for an unknown number."""
        self.add_record(time_ns, cpu, count)

    def page(self, time, entries, lost=None):
        word = "<Q" if self.long_bytes == 8 else "<I"
        flags = 0 if lost is None else (-1 << 31 | bool(lost) << 30) % (1 << 8 * self.long_bytes)
        page = (
            struct.pack("<Q", time) + struct.pack(word, len(entries) | flags) + entries + struct.pack(word, lost or 0)
        )
        return page.ljust(self.page_bytes, b"\0")

    def pages(self, instance, cpu):
        """The bytes of one CPU's buffer."""
        pages, entries, start, last, lost = [], b"", 0, 0, None
        for time, item in sorted(self.buffers[instance].get(cpu, []), key=lambda pair: pair[0]):
            if entries and (isinstance(item, int) or len(entries) + len(item) + 48 > self.page_bytes):
                pages.append(self.page(start, entries, lost))
                entries, lost = b"", None
            if isinstance(item, int):
                lost = item
                continue
            if not entries:
                start = last = time
            entries += entry(time - last, item)
            last = time
        return b"".join(pages + [self.page(start, entries, lost)] * bool(entries))

    def _parts(self):
        """What both versions hold, in the order of version 6."""
        data = 8 + self.long_bytes
        header_page = (
            "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
            f"\tfield: local_t commit;\toffset:8;\tsize:{self.long_bytes};\tsigned:1;\n"
            "\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
            f"\tfield: char data;\toffset:{data};\tsize:{self.page_bytes - data};\tsigned:1;\n"
        )
        systems = {"ftrace": []}
        for system, _, _, description in self.types.values():
            systems.setdefault(system, []).append(_sized(description))
        lists = {system: struct.pack("<I", len(each)) + b"".join(each) for system, each in systems.items()}
        return [
            b"header_page\0" + _sized(header_page) + b"header_event\0" + _sized("# compressed entry header\n"),
            lists.pop("ftrace"),
            struct.pack("<I", len(lists)) + b"".join(name.encode() + b"\0" + each for name, each in lists.items()),
            _sized("".join(f"{address:016x} T {name}\n" for address, name in self.symbols.items()), "I"),
            _sized("".join(f'{address:#x} : "{text}"\n' for address, text in self.printk_formats.items()), "I"),
            _sized("".join(f"{tid} {name}\n" for tid, name in self.names.items())),
        ]

    def _statistics(self):
        for instance, cpus in self.buffers.items():
            if instance:
                yield f"\nBuffer: {instance}\n\n\0"
            for cpu in range(self.cpus):
                items = [item for _, item in cpus.get(cpu, [])]
                losses = [item for item in items if isinstance(item, int)]
                values = {
                    "entries": 0,
                    "overrun": sum(losses),
                    "commit overrun": 0,
                    "dropped events": 0,
                    "read events": len(items) - len(losses),
                    **({} if instance else self.statistics.get(cpu, {})),
                }
                yield f"CPU: {cpu}\n" + "".join(f"{key}: {value}\n" for key, value in values.items()) + "\0"

    def _options(self):
        tgids = "".join(f"{tid} {pid}\n" for tid, pid in self.pids.items()).encode()
        options = self.options + [(32, tgids + b"\0")] * bool(tgids)
        if self.statistics is not None:
            options += [(2, text) for text in self._statistics()]
        return b"".join(_option(number, data) for number, data in options)

    def _start(self, version):
        return b"\x17\x08\x44tracing%d\0\0" % version + struct.pack("<BI", self.long_bytes, self.page_bytes)

    def _version_6(self):
        file = bytearray(self._start(6) + b"".join(self._parts()) + struct.pack("<I", self.cpus))
        file += b"options  \0" + self._options() + _option(4, b"")
        places = {}
        for instance in list(self.buffers)[1:]:
            places[instance] = len(file) + 6
            file += _option(3, bytes(8) + instance.encode() + b"\0")
        file += bytes(2)
        for instance in self.buffers:
            if instance:
                struct.pack_into("<Q", file, places[instance], len(file))
            table = len(file) + 10
            file += b"flyrecord\0" + bytes(16 * self.cpus) + _sized(f"[{self.clock}]\n")
            file += bytes(-len(file) % self.page_bytes)
            for cpu in range(self.cpus):
                pages = self.pages(instance, cpu)
                struct.pack_into("<QQ", file, table + 16 * cpu, len(file), len(pages))
                file += pages
        return bytes(file)

    def _version_7(self, compression):
        def block(data):
            packed = (
                zlib.compress(data)
                if compression == "zlib"
                else subprocess.run(
                    ["zstd", "-c", f"--stream-size={len(data)}"], input=data, stdout=subprocess.PIPE, check=True
                ).stdout
            )
            return struct.pack("<II", len(packed), len(data)) + packed

        def section(number, data, compressed=False):
            offset = len(file)
            file.extend(struct.pack("<HHI", number, compressed, 0) + _sized(block(data) if compressed else data))
            return struct.pack("<Q", offset)

        compressed = compression != "none"
        file = bytearray(self._start(7) + compression.encode() + b"\0" + b"1\0" + bytes(8))
        link = len(file) - 8
        options = b"".join(
            _option(number, section(number, part, compressed)) for number, part in enumerate(self._parts(), 16)
        )
        options += self._options() + _option(8, struct.pack("<I", self.cpus)) + _option(4, f"[{self.clock}]\n\0")
        file[link : link + 8] = section(0, options + _option(0, bytes(8)))
        for instance in self.buffers:
            link, start, places = len(file) - 8, len(file), []
            file += struct.pack("<HHIQ", 3, compressed, 0, 0)
            for cpu in range(self.cpus):
                data, step = self.pages(instance, cpu), 10 * self.page_bytes
                if not data:
                    continue
                chunks = [block(data[at : at + step]) for at in range(0, len(data), step)] if compressed else [data]
                file += bytes(-len(file) % self.page_bytes)
                places.append(struct.pack("<IQQ", cpu, len(file), sum(map(len, chunks))))
                file += struct.pack("<I", len(chunks)) * compressed + b"".join(chunks)
            struct.pack_into("<Q", file, start + 8, len(file) - start - 16)
            buffer = struct.pack("<Q", start) + f"{instance}\0{self.clock}\0".encode()
            buffer += struct.pack("<II", self.page_bytes, len(places)) + b"".join(places)
            file[link : link + 8] = section(0, _option(3, buffer) + _option(0, bytes(8)))
        section(15, b"section\0", compressed)
        return bytes(file)

    def encode(self, version=6, compression="none"):
        return self._version_6() if version == 6 else self._version_7(compression)

    def save(self, path, version=6, compression="none"):
        path.write_bytes(self.encode(version, compression))
        return path
