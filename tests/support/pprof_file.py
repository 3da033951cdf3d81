"""Writes and takes apart protocol buffers, and writes pprof and OTLP profiles, sharing nothing with dwell's code."""

import struct
from collections import defaultdict
from collections.abc import Iterable

from support.profile_file import WORD, uleb


def field(number: int, value: int | bytes | str | Iterable[int]) -> bytes:
    """A number, a string or message, or packed numbers."""
    if isinstance(value, int):
        return uleb(number << 3) + uleb(value % WORD)
    if isinstance(value, str):
        value = value.encode()
    elif not isinstance(value, bytes):
        value = b"".join(uleb(item % WORD) for item in value)
    return uleb(number << 3 | 2) + uleb(len(value)) + value


def message(*values: int | bytes | str | Iterable[int] | None) -> bytes:
    """Fields 1, 2 and so on. None leaves one out."""
    return b"".join(field(number, value) for number, value in enumerate(values, 1) if value is not None)


def fixed64(number: int, value: int) -> bytes:
    return uleb(number << 3 | 1) + struct.pack("<Q", value)


def varints(data: bytes) -> list[int]:
    values, at = [], 0
    while at < len(data):
        value, at = _varint(data, at)
        values.append(value)
    return values


def _varint(data: bytes, at: int) -> tuple[int, int]:
    end = next(end for end in range(at, len(data)) if data[end] < 0x80) + 1
    return sum((byte & 0x7F) << 7 * place for place, byte in enumerate(data[at:end])), end


def parse(data: bytes) -> dict[int, list]:
    """The occurrences of each field: integers for varints, and bytes for the others."""
    fields, at = defaultdict(list), 0
    while at < len(data):
        tag, at = _varint(data, at)
        value, at = (8, at) if tag & 7 == 1 else _varint(data, at)
        if tag & 7:
            value, at = data[at : at + value], at + value
        fields[tag >> 3].append(value)
    return fields


class Pprof:
    """A profile in the order in which Go writes one: the strings come last."""

    def __init__(self, *types: tuple[str, str], id_step: int = 1, packed: bool = True) -> None:
        self.strings = {"": 0}
        self.ids: dict[tuple[int, bytes], int] = {}
        self.id_step, self.packed = id_step, packed
        self.parts = [field(1, message(*map(self.string, pair))) for pair in types]

    def string(self, text: str) -> int:
        return self.strings.setdefault(text, len(self.strings))

    def _entry(self, table: int, body: bytes) -> int:
        if (table, body) not in self.ids:
            self.ids[table, body] = (len(self.ids) + 1) * self.id_step
            self.parts.append(field(table, field(1, self.ids[table, body]) + body))
        return self.ids[table, body]

    def mapping(self, start: int, limit: int, offset: int, path: str = "", build_id: str = "") -> int:
        return self._entry(3, message(None, start, limit, offset, self.string(path), self.string(build_id)))

    def location(self, *names: str, mapping: int = 0, address: int = 0, line: int = 0) -> int:
        """Inlined functions come first."""
        functions = [self._entry(5, message(None, *map(self.string, (name, name, "app.c")))) for name in names]
        lines = b"".join(field(4, message(function, line)) for function in functions)
        return self._entry(4, message(None, mapping, address) + lines)

    def add(self, stack: Iterable[int | str], *values: int, **labels: str | int) -> None:
        """The stack is of locations or names, from the root."""
        locations = [self.location(frame) if isinstance(frame, str) else frame for frame in stack][::-1]
        lists = ((1, locations), (2, values))
        parts = [field(n, item) for n, items in lists for item in ([items] if self.packed else items)]
        for key, value in labels.items():
            content = (self.string(value),) if isinstance(value, str) else (None, value)
            parts.append(field(3, message(self.string(key), *content)))
        self.parts.append(field(2, b"".join(parts)))

    def set(self, number: int, value: int | str) -> None:
        self.parts.append(field(number, self.string(value) if isinstance(value, str) else value))

    def period(self, kind: str, unit: str, period: int) -> None:
        self.parts.append(field(11, message(self.string(kind), self.string(unit))) + field(12, period))

    def __bytes__(self) -> bytes:
        return b"".join(self.parts) + b"".join(field(6, text) for text in self.strings)


def host_profile(start_ns: int = 1_700_000_000 * 10**9) -> bytes:
    """OTLP as OpenTelemetry's eBPF profiler sends it: three samples at 20 Hz, and one wait."""
    strings = [
        *("", "samples", "count", "cpu", "nanoseconds", "off_cpu", "/bin/app", "vmlinux", "main", "do_read"),
        *("thread.name", "profile.frame.type", "process.executable.build_id.gnu", "tags"),
    ]
    at = strings.index
    attributes = [
        b"",
        message(at("thread.name"), message("worker")),
        message(at("profile.frame.type"), message("kernel")),
        message(at("process.executable.build_id.gnu"), message("abcd")),
        message(at("tags"), field(5, field(1, message("a")) + field(1, field(2, 1)))),
    ]
    tables = (
        [b"", message(0x1000, 0x3000, 0x1000, at("/bin/app"), [3]), message(0, 0x9000, 0, at("vmlinux"))],
        [b"", message(1, 0x1010, message(1, 7)), message(1, 0x2020), message(2, 0x50, message(2), [2])],
        [b"", message(at("main")), message(at("do_read"))],
        [message(bytes(16), bytes(8)), message(bytes(range(16)), bytes(range(8)))],
        strings,
        attributes,
        [b"", message([2, 1]), message([3, 1])],
    )
    dictionary = b"".join(field(number, entry) for number, table in enumerate(tables, 1) for entry in table)

    def times(*seconds: int) -> bytes:
        return b"".join(struct.pack("<Q", start_ns + second * 10**9) for second in seconds)

    heading = fixed64(3, start_ns) + field(4, 5 * 10**9)
    cpu = message(message(1, 2), message(1, [1, 4], 1, None, times(1, 2)), None, None, message(3, 4), 50_000_000)
    cpu += field(2, message(2, [1], None, None, times(4)))
    waits = message(message(5, 4), message(2, [1], None, [7000], times(3)))
    pairs = (("service.name", message("shop")), ("process.pid", field(3, 12)))
    resource = b"".join(field(1, message(*pair)) for pair in pairs)
    scope = message(message("profiler"), cpu + heading) + field(2, waits + heading)
    return message(message(resource, scope), dictionary)
