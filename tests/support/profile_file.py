"""Writes .dwell files as docs/file-format.md describes them, sharing nothing with dwell's own writer."""

import functools
import math
import struct
import zlib
from dataclasses import dataclass, field

END, RESTART, STRINGS, BINARIES, SYMBOLS, LOCATIONS, STACKS, THREADS, METRICS, INFO, COUNTERS, SAMPLES = range(1, 13)
PROBLEMS = 13
SUBJECTS, WAITS, TALLIES = range(14, 17)
BLOCKS, FATES, FOOTPRINTS = range(18, 21)
TRACE, EVENT_TYPES, EVENTS, GAPS, TASKS, KERNEL_SYMBOLS = range(21, 27)
BRANCHES, ACCESSES, MARKS = range(27, 30)
HELD, FREED, ORPHANED, UNKNOWN = range(4)
MAPPED, CARRIED = 2, 4
KERNEL, UNREADABLE, STRIPPED, NO_LINES = 1, 2, 4, 8
CODE, TRUNCATED, EXEC, EXIT, REVISION = range(5)
WAIT = 5
CAUSES = ("other", "cpu", "sleep", "lock", "condition", "child", "disk", "network", "pipe", "poll", "fault", "stopped")
IN_WALL, EXTENDS_WAIT = 4, 8
BEGAN_EARLIER, UNFINISHED = 1, 2
LIFETIME = 0
WORD = 1 << 64
MAIN_THREAD = (10, 10, "app", "app")

# For each column: plain, delta or rising.
CODINGS = {
    END: "p",
    BINARIES: "rrp",
    SYMBOLS: "rrppp",
    LOCATIONS: "ppdpp",
    STACKS: "pr",
    THREADS: "ddrr",
    METRICS: "pp",
    INFO: "pppppppp",
    COUNTERS: "pp",
    SAMPLES: "rdrppd",
    SUBJECTS: "pddrp",
    WAITS: "rddppppdrrrpp",
    TALLIES: "pdrppdp",
    PROBLEMS: "pp",
    BLOCKS: "rdrpddppppp",
    FATES: "ddp",
    FOOTPRINTS: "ddd",
    TRACE: "pppppp",
    EVENT_TYPES: "pp",
    EVENTS: "dppp",
    GAPS: "dppp",
    TASKS: "ddr",
    KERNEL_SYMBOLS: "dr",
    BRANCHES: "rrppp",
    ACCESSES: "pddpp",
    MARKS: "pp",
}


def uleb(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + uleb(value >> 7)


def tagged(tag: int, content: bytes) -> bytes:
    return uleb(tag) + uleb(len(content)) + content


def column(coding: str, values) -> bytes:
    codes, state = [], 0
    for value in values:
        if coding == "d":
            step = (value - state + WORD // 2) % WORD - WORD // 2
            codes.append(2 * step if step >= 0 else -2 * step - 1)
            state = value
        elif coding == "r":
            codes.append(2 * (value - state) - 1 if value > state else 2 * value)
            state = max(state, value)
        else:
            codes.append(value)
    return b"".join(map(uleb, codes))


def section(tag: int, rows, more_columns: bytes = b"") -> bytes:
    columns = [tagged(n, column(coding, [row[n] for row in rows])) for n, coding in enumerate(CODINGS[tag])]
    return tagged(tag, uleb(len(rows)) + b"".join(columns) + more_columns)


def zstd_frame(payload: bytes) -> bytes:
    """A single segment of raw blocks (RFC 8878)."""
    frame = struct.pack("<IBI", 0xFD2FB528, 0xA0, len(payload))
    for start in range(0, len(payload), 0x10000):
        block = payload[start : start + 0x10000]
        frame += (len(block) << 3 | (start + len(block) == len(payload))).to_bytes(3, "little") + block
    return frame


def file_of(*payloads: bytes, version: tuple[int, int] = (1, 0)) -> bytes:
    data = b"\x89DWELL\r\n" + struct.pack("<HH", *version)
    checksum = zlib.crc32(data)
    data += struct.pack("<I", checksum)
    for payload in payloads:
        stored = zstd_frame(payload)
        sizes = struct.pack("<II", len(stored), len(payload))
        checksum = zlib.crc32(sizes + stored, checksum)
        data += sizes + struct.pack("<I", checksum) + stored
    return data


@dataclass(frozen=True)
class Binary:
    path: str
    build_id: str = ""
    flags: int = 0


@dataclass(frozen=True)
class Location:
    binary: Binary | None = None
    symbols: tuple[tuple, ...] = ()  # name, file, line and perhaps column and discriminator; outermost first
    address: int = 0
    offset: int = 0
    kind: int = CODE


def function(binary: Binary, name: str | bytes) -> Location:
    return Location(binary, ((name, "", 0),))


@dataclass
class Recording:
    """A profile as the BPF collector would make it."""

    target: str = "app (pid 10)"
    start_unix_ns: int = 1_700_000_000 * 10**9
    duration_ns: int = 10 * 10**9
    counters: dict[int, int] = field(default_factory=dict)
    collector: int = 1
    flags: int = 1
    samples: list = field(default_factory=list)
    waits: list = field(default_factory=list)
    tallies: list = field(default_factory=list)
    tables: dict = field(
        default_factory=lambda: (
            {STRINGS: {b"": 0}} | {table: {(): 0} for table in (BINARIES, STACKS, THREADS, SUBJECTS)}
        )
    )

    def _row(self, table: int, row) -> int:
        rows = self.tables.setdefault(table, {})
        return rows.setdefault(row, len(rows))

    def _string(self, text: str | bytes) -> int:
        return self._row(STRINGS, text.encode() if isinstance(text, str) else text)

    def _location(self, location: Location) -> int:
        binary = location.binary
        row = self._row(
            BINARIES, (self._string(binary.path), self._string(binary.build_id), binary.flags) if binary else ()
        )
        symbols = tuple(
            (self._string(name), self._string(file), *(*place, 0, 0)[:3]) for name, file, *place in location.symbols
        )
        return self._row(LOCATIONS, (location.kind, row, location.address, location.offset, len(symbols), symbols))

    def revise(self, binary: Binary, address: int, *symbols: tuple):
        self._location(Location(binary, symbols, address, kind=REVISION))
        return self

    def _stack(self, frames) -> int:
        stack = 0
        for location in frames:
            stack = self._row(STACKS, (stack + 1, self._location(location)))
        return stack

    def _thread(self, thread) -> int:
        return self._row(THREADS, (*thread[:2], *map(self._string, thread[2:])))

    def _metric(self, name: str, unit: int = 1) -> int:
        return self._row(METRICS, (self._string(name), unit))

    def add(self, *frames: Location, weight=1, count=1, time_us=0, thread=MAIN_THREAD, metric="cpu", flags=0):
        self.samples += [
            (self._stack(frames), time_us, self._thread(thread), self._metric(metric), flags, weight)
        ] * count
        return self

    def add_many(self, stacks, samples, *, weight: int):
        """Quickly. Each sample is an index into `stacks`, a time in microseconds and a thread."""
        location_row, thread_row = functools.cache(self._location), functools.cache(self._thread)
        rows = [
            functools.reduce(lambda caller, frame: self._row(STACKS, (caller + 1, location_row(frame))), stack, 0)
            for stack in stacks
        ]
        metric = self._metric("cpu")
        self.samples += [
            (rows[stack], time_us, thread_row(thread), metric, 0, weight) for stack, time_us, thread in samples
        ]
        return self

    def payload(self) -> bytes:
        names = map(self._string, (self.target, "6.1.0", "x86_64"))
        info = (self.collector, self.flags, 999, self.start_unix_ns, self.duration_ns, *names)
        rows = {tag: [row for row in self.tables.get(tag, ()) if row] for tag in range(STRINGS, INFO)}
        rows[SYMBOLS] = [symbol for location in rows[LOCATIONS] for symbol in location[-1]]
        rows |= {INFO: [info], COUNTERS: list(self.counters.items()), SAMPLES: self.samples}
        if self.waits or self.tallies:
            rows |= {SUBJECTS: [row for row in self.tables[SUBJECTS] if row], WAITS: self.waits, TALLIES: self.tallies}
        strings = rows.pop(STRINGS)
        columns = tagged(0, column("p", map(len, strings))) + tagged(1, b"".join(strings))
        sections = (section(tag, rows[tag], self._more_info() if tag == INFO else b"") for tag in rows)
        return tagged(STRINGS, uleb(len(strings)) + columns) + b"".join(sections)

    def _more_info(self) -> bytes:
        return b""

    def __bytes__(self) -> bytes:
        return file_of(self.payload(), section(END, [(0,)]))


@dataclass
class WallRecording(Recording):
    """One with waits, as `-e wall` would make it."""

    flags: int = 1 | 4

    def __post_init__(self):
        self._metric("wall")

    def run(self, *frames: Location, count=1, **more):
        return self.add(*frames, weight=1_000_000, count=count, flags=IN_WALL, **more)

    def _wait(self, frames, metric, sample_flags, *, length=0, weight=None, time_us=0, thread=MAIN_THREAD, flags=0):
        sample = (self._stack(frames), time_us, self._thread(thread), self._metric(metric), sample_flags)
        self.waits.append((*sample, 0 if weight is None else weight + 1, 0, length, 0, 0, 0, 0, flags))
        return self

    def wait(self, *frames: Location, cause: str, **more):
        return self._wait((*frames, Location(address=CAUSES.index(cause), kind=WAIT)), "wait", IN_WALL, **more)

    def extend(self, **more):
        return self._wait((), "wait", IN_WALL | EXTENDS_WAIT, **more)

    def blame(self, *frames: Location, **more):
        return self._wait(frames, "blame", 0, **more)

    def live(self, lifetime: int, thread=MAIN_THREAD):
        self.tallies.append((LIFETIME, self._thread(thread), 0, 0, 1, lifetime, lifetime))
        return self

    def __bytes__(self) -> bytes:
        return file_of(self.payload(), section(END, [(0,)]), version=(1, 1))


@dataclass
class HeapRecording(Recording):
    """One with blocks, as `-e alloc` would make it. Times are in nanoseconds."""

    flags: int = 1 | 64
    interval: int = 0
    blocks: list = field(default_factory=list)
    fates: list = field(default_factory=list)
    footprints: list = field(default_factory=list)

    def __post_init__(self):
        for name, unit in (("alloc", 2), ("allocations", 0), ("live", 2), ("peak", 2)):
            self._metric(name, unit)

    def block(
        self, *frames, size, time=0, lifetime=0, fate=None, sharers=0, block_id=None, flags=0, thread=MAIN_THREAD
    ):
        """A sampled block, or a row that `sharers` of them share. It is freed if it has a lifetime, and else held."""
        chance = -math.expm1(-size / self.interval) if self.interval else 1
        weight = round(max(sharers, 1) * size / chance)
        fate = (FREED if lifetime else HELD) if fate is None else fate
        offset = 0 if sharers else (block_id or len(self.blocks) + 1) - time
        place = (self._stack(frames), time, self._thread(thread))
        self.blocks.append((*place, sharers, offset, lifetime, fate, flags, size, weight + 1, int(size > 0)))
        return self

    def end(self, block_id: int, time: int, fate=FREED):
        self.fates.append((block_id, time, fate))
        return self

    def footprint(self, time: int, resident: int, pid: int = MAIN_THREAD[0]):
        self.footprints.append((time // 1000, pid, resident // 1024))
        return self

    def _more_info(self) -> bytes:
        return tagged(8, uleb(self.interval))

    def payload(self) -> bytes:
        heap = ((BLOCKS, self.blocks), (FATES, self.fates), (FOOTPRINTS, self.footprints))
        return super().payload() + b"".join(section(tag, rows) for tag, rows in heap if rows)

    def __bytes__(self) -> bytes:
        return file_of(self.payload(), section(END, [(0,)]), version=(1, 2))


@dataclass
class TraceRecording(Recording):
    """One with the events, tasks and symbols of a trace_file.TraceFile. Times are in nanoseconds."""

    source: object = None
    scheduler: str = ""
    unknown_events: int = 0
    gaps: list = field(default_factory=list)

    def gap(self, time: int, length: int, cpu: int, lost: int = 0):
        self.gaps.append((time, length, cpu, lost))
        return self

    def payload(self) -> bytes:
        source = self.source
        types = [(system.encode(), text.encode()) for system, _, _, text in source.types.values()]
        rows = {number: row for row, (_, number, _, _) in enumerate(source.types.values())}
        events = [
            (time - source.origin_ns, cpu, rows[int.from_bytes(record[:2], "little")], len(record), record)
            for cpu, items in source.buffers[""].items()
            for time, record in items
        ]
        names = map(self._string, (source.clock, self.scheduler))
        tasks = [(tid, source.pids.get(tid, 0), self._string(name)) for tid, name in source.names.items()]
        sections = (
            section(TRACE, [(source.cpus, source.origin_ns, *names, self.unknown_events, 0)]),
            section(EVENT_TYPES, [tuple(map(len, row)) for row in types], tagged(2, b"".join(map(b"".join, types)))),
            section(TASKS, tasks),
            section(KERNEL_SYMBOLS, [(address, self._string(name)) for address, name in source.symbols.items()]),
            section(GAPS, self.gaps),
            section(EVENTS, events, tagged(4, b"".join(event[-1] for event in events))),
        )
        return super().payload() + b"".join(sections)

    def __bytes__(self) -> bytes:
        return file_of(self.payload(), section(END, [(0,)]), version=(1, 3))
