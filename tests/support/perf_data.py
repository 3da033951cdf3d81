"""Writes perf.data, for what this machine's perf and processor cannot record."""

import struct
from dataclasses import dataclass, field

IP, TID, TIME, ADDR, READ, CALLCHAIN, ID, CPU, PERIOD, STREAM_ID, RAW, BRANCHES, REGS, STACK = (
    1 << n for n in range(14)
)
WEIGHT, SOURCE, IDENTIFIER, WEIGHTS = 1 << 14, 1 << 15, 1 << 16, 1 << 24
ANY_BRANCH, ANY_CALL, CALL_STACK = 1 << 3, 1 << 4, 1 << 11
MISPREDICTED, PREDICTED, ABORTED = 1, 2, 8
PLAIN = IP | TID | TIME | PERIOD | IDENTIFIER
KERNEL, USER, GUEST, EXACT = 1, 2, 4, 1 << 14
IN_KERNEL, IN_USER, DEFERRED = 2**64 - 128, 2**64 - 512, 2**64 - 640
HARDWARE, SOFTWARE, TRACEPOINT = range(3)
SWITCH_RECORDS = 1 << 26
TRACING_DATA, BUILD_IDS, RELEASE, ARCHITECTURE, EVENT_NAMES, DIRECTORY = 1, 2, 4, 6, 12, 24
SWITCH_ID, WAKING_ID = 300, 301
SCHEDULER_FORMATS = (
    f"name: sched_switch\nID: {SWITCH_ID}\n\tfield:long prev_state;\toffset:8;\n\tfield:pid_t next_pid;\toffset:12;\n"
    f"name: sched_waking\nID: {WAKING_ID}\n\tfield:pid_t pid;\toffset:8;\n"
).encode()


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def padded(text):
    return text.encode() + bytes(8 - len(text.encode()) % 8)


def string(text):
    return struct.pack("<I", len(padded(text))) + padded(text)


def record(kind, body=b"", misc=0):
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def compressed(data, kind, piece=100):
    """One unfinished zstd frame of stored blocks, cut into records without regard for those in it."""
    records = []
    for at in range(0, len(data), piece):
        block = data[at : at + piece]
        body = (b"" if at else b"\x28\xb5\x2f\xfd\x00\x38") + (len(block) << 3).to_bytes(3, "little") + block
        records.append(record(kind, body if kind == 81 else words(len(body)) + body + bytes(-len(body) % 8)))
    return b"".join(records)


@dataclass
class Event:
    name: str = "cycles"
    fields: int = PLAIN | CALLCHAIN
    type: int = HARDWARE
    config: int = 0
    period: int = 1
    read_format: int = 0
    flags: int = 0
    branch_type: int = 0
    registers: int = 0

    def attributes(self, size):
        head = struct.pack("<II", self.type, size)
        head += words(self.config, self.period, self.fields, self.read_format, self.flags | 1 << 18)
        return (head + bytes(24) + words(self.branch_type, self.registers)).ljust(size, b"\0")[:size]


@dataclass
class PerfData:
    """The id of an event is its place, counted from 1. Times are in nanoseconds."""

    events: list = field(default_factory=lambda: [Event()])
    attribute_bytes: int = 128
    records: list = field(default_factory=list)
    features: dict = field(default_factory=lambda: {RELEASE: string("0.0-elsewhere")})

    def ids(self, event, order, pid, tid, time, ip=0, address=0):
        values = {
            IDENTIFIER: event + 1,
            ID: event + 1,
            IP: ip,
            TID: (tid or pid) << 32 | pid,
            TIME: time,
            ADDR: address,
        }
        return words(*(values.get(bit, 0) for bit in order if self.events[event].fields & bit))

    def add(self, kind, body, time=0, misc=USER, pid=7, tid=None):
        stamp = self.ids(0, (TID, TIME, ID, STREAM_ID, CPU, IDENTIFIER), pid, tid, time)
        self.records.append(record(kind, body + stamp, misc))

    def sample(
        self, time, ip, chain=(), *, event=0, period=1, pid=7, tid=None, mode=USER, values=b"", rest=b"", address=0
    ):
        fields = self.events[event].fields
        body = self.ids(event, (IDENTIFIER, IP, TID, TIME, ADDR, ID, STREAM_ID, CPU), pid, tid, time, ip, address)
        body += (words(period) if fields & PERIOD else b"") + values
        body += words(len(chain), *chain) if fields & CALLCHAIN else b""
        self.records.append(record(9, body + rest, mode))

    def map(self, path, start, size=0x10000, offset=0, *, time=0, pid=7, inode=0, build_id=None, mode=USER):
        identity = struct.pack("<I20s", len(build_id) // 2, bytes.fromhex(build_id)) if build_id else words(0, inode, 0)
        body = struct.pack("<II", pid, pid) + words(start, size, offset) + identity + words(0) + padded(path)
        self.add(10, body, time, mode | (1 << 14 if build_id else 0), pid)

    def name(self, name, time=0, pid=7, tid=None, is_exec=False):
        self.add(3, struct.pack("<II", pid, tid or pid) + padded(name), time, is_exec << 13, pid, tid)

    def fork(self, time, pid, tid, parent=7):
        self.add(7, struct.pack("<IIIIQ", pid, parent, tid, parent, time), time, pid=parent)

    def exit(self, time, pid=7, tid=None):
        self.add(4, struct.pack("<IIIIQ", pid, 1, tid or pid, 1, time), time, pid=pid, tid=tid)

    def switch(self, time, out, preempted=False, tid=None):
        self.add(14, b"", time, out << 13 | preempted << 14, tid=tid)

    def end_round(self):
        self.records.append(record(68))

    def list_build_id(self, path, build_id, mode=USER):
        entry = record(0, struct.pack("<i24s", -1, bytes.fromhex(build_id)) + padded(path), mode)
        self.features[BUILD_IDS] = self.features.get(BUILD_IDS, b"") + entry

    def all_features(self):
        names = struct.pack("<II", len(self.events), self.attribute_bytes)
        for number, event in enumerate(self.events, 1):
            names += event.attributes(self.attribute_bytes) + struct.pack("<I", 1) + string(event.name) + words(number)
        return dict(sorted({**self.features, EVENT_NAMES: names}.items()))

    def data(self, compression):
        return compressed(b"".join(self.records), compression) if compression else b"".join(self.records)

    def pipe(self, compression=None):
        parts = [b"PERFILE2", words(16)]
        parts += (record(64, e.attributes(self.attribute_bytes) + words(n)) for n, e in enumerate(self.events, 1))
        for number, body in self.all_features().items():
            is_tracing = number == TRACING_DATA
            parts.append(record(66, words(len(body))) + body if is_tracing else record(80, words(number) + body))
        return b"".join(parts) + self.data(compression)

    def file(self, compression=None, killed=False):
        count, data, features = len(self.events), self.data(compression), self.all_features()
        ids = words(*range(1, count + 1))
        table = b"".join(e.attributes(self.attribute_bytes) + words(104 + 8 * n, 8) for n, e in enumerate(self.events))
        data_at = 104 + len(ids) + len(table)
        header = words(104, self.attribute_bytes + 16, 104 + len(ids), len(table), data_at, 0 if killed else len(data))
        header += words(0, 0, sum(1 << number for number in features), 0, 0, 0)
        at, places = data_at + len(data) + 16 * len(features), b""
        for body in features.values():
            places += words(at, len(body))
            at += len(body)
        return b"PERFILE2" + header + ids + table + data + (b"" if killed else places + b"".join(features.values()))


def branch(source, target, flags=0, cycles=0, kind=0):
    return words(source, target, flags | cycles << 4 | kind << 20)


def branch_stack(*newest_first):
    return words(len(newest_first)) + b"".join(newest_first)


def tracepoint(tid, *fields):
    """The raw part of a sample, as SCHEDULER_FORMATS describes it."""
    return struct.pack("<I5I", 20, 0, tid, *(*fields, 0, 0, 0)[:3])
