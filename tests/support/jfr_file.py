"""JFR chunks laid out as async-profiler's are, with other numbers for their types than it or dwell uses."""

import struct
from dataclasses import dataclass, field

START_NS = 1_700_000_000 * 10**9
START_TICKS = 5000
TICKS_PER_MS = 2_000_000

# A field is `name:type`. A `*` marks a constant, and `[]` an array.
PLACE = "eventThread:Thread* stackTrace:StackTrace*"
SAMPLE = "startTime:long sampledThread:Thread* stackTrace:StackTrace* state:ThreadState*"
TYPES = {
    "long": "",
    "boolean": "",
    "java.lang.String": "",
    "jdk.types.Symbol": "string:String",
    "jdk.types.ThreadState": "name:String",
    "jdk.types.FrameType": "description:String",
    "java.lang.Thread": "osThreadId:long osName:String",
    "java.lang.Class": "name:Symbol*",
    "jdk.types.Method": "type:Class* name:Symbol* descriptor:Symbol*",
    "jdk.types.StackFrame": "method:Method* lineNumber:long type:FrameType*",
    "jdk.types.StackTrace": "truncated:boolean frames:StackFrame[]",
    "jdk.ActiveSetting": "startTime:long id:long name:String value:String",
    "jdk.JVMInformation": "startTime:long pid:long javaArguments:String",
    "jdk.ExecutionSample": SAMPLE,
    "jdk.NativeMethodSample": SAMPLE,
    "jdk.CPUTimeSample": f"startTime:long {PLACE} samplingPeriod:long",
    "jdk.ObjectAllocationInNewTLAB": f"startTime:long {PLACE} allocationSize:long tlabSize:long",
    "jdk.ObjectAllocationOutsideTLAB": f"startTime:long {PLACE} allocationSize:long",
    "jdk.JavaMonitorEnter": f"startTime:long duration:long {PLACE} monitorClass:Class* address:long",
    "jdk.FileRead": f"startTime:long duration:long {PLACE} path:String",
    "profiler.WallClockSample": f"{SAMPLE} samples:long",
    "profiler.Malloc": f"startTime:long {PLACE} address:long size:long",
    "profiler.Free": "startTime:long address:long",
    "profiler.NativeLock": f"startTime:long duration:long {PLACE} address:long",
}


def number(value: int) -> bytes:
    """Seven bits a byte, for values below 2^56."""
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + number(value >> 7)


def numbers(*values: int) -> bytes:
    return b"".join(map(number, values))


def string(text: str) -> bytes:
    return b"\3" + number(len(text.encode())) + text.encode()


def sized(body: bytes) -> bytes:
    size = len(body) + 4
    return bytes([size & 0x7F | 0x80, size >> 7 & 0x7F | 0x80, size >> 14 & 0x7F | 0x80, size >> 21]) + body


def frame(text: str) -> tuple:
    """`function`, `function_[k]` or `Class.method:line`; a `+` before it says that it was inlined."""
    kind, text = ("Inlined" if text.startswith("+") else "Native"), text.removeprefix("+")
    if ":" in text:
        method, line = text.split(":")
        holder, name = method.rsplit(".", 1)
        return (holder, name, "()V"), int(line), kind
    return ("libc.so.6", text.removesuffix("_[k]"), "(Lk;)L;" if text.endswith("_[k]") else "()L;"), 0, kind


def stack(path: str, truncated: bool = False) -> tuple:
    return truncated, tuple(map(frame, reversed(path.split(";"))))


@dataclass
class Chunk:
    start_ms: int = 0
    types: dict[str, str] = field(default_factory=lambda: dict(TYPES))
    events: list[bytes] = field(default_factory=list)
    pools: dict[str, dict[object, tuple[int, bytes]]] = field(default_factory=dict)

    def id_of(self, name: str) -> int:
        return next(300 - row for row, full in enumerate(self.types) if name == full.rpartition(".")[2])

    def fields_of(self, name: str) -> list[list[str]]:
        return [word.split(":") for word in list(self.types.values())[300 - self.id_of(name)].split()]

    def encode(self, kind: str, value: object) -> bytes:
        """A value of several fields is a tuple."""
        if kind.endswith("*"):
            pool = self.pools.setdefault(kind[:-1], {})
            if value not in pool:
                pool[value] = (len(pool) + 1, self.encode(kind[:-1], value))
            return number(pool[value][0])
        if kind.endswith("[]"):
            return number(len(value)) + b"".join(self.encode(kind[:-2], item) for item in value)
        if not (fields := self.fields_of(kind)):
            return string(value) if kind == "String" else number(value)
        values = value if len(fields) > 1 else (value,)
        return b"".join(self.encode(part, item) for (_, part), item in zip(fields, values, strict=True))

    def add(self, kind: str, time_ms: int, *values: object) -> "Chunk":
        ticks = START_TICKS + (1000 + time_ms) * TICKS_PER_MS
        fields = self.encode(kind, (ticks, *values))
        self.events.append(sized(number(self.id_of(kind)) + fields))
        return self

    def set(self, kind: str = "ExecutionSample", time_ms: int = 0, **settings: object) -> "Chunk":
        for name, value in settings.items():
            self.add("ActiveSetting", time_ms, self.id_of(kind), name, str(value))
        return self

    def metadata(self) -> bytes:
        strings: dict[str, int] = {}

        def element(tag: str, attributes: dict[str, object], children: list[bytes]) -> bytes:
            words = [tag, *(str(word) for pair in attributes.items() for word in pair)]
            name, *pairs = (strings.setdefault(word, len(strings)) for word in words)
            return numbers(name, len(attributes), *pairs, len(children)) + b"".join(children)

        def describe(name: str, kind: str) -> bytes:
            shape = {"constantPool": "true"} if "*" in kind else {"dimension": 1} if "[" in kind else {}
            return element("field", {"name": name, "class": self.id_of(kind.rstrip("*[]")), **shape}, [])

        classes = [
            element("class", {"name": name, "id": 300 - row}, [describe(*word.split(":")) for word in fields.split()])
            for row, (name, fields) in enumerate(self.types.items())
        ]
        root = element("root", {}, [element("metadata", {}, classes)])
        return sized(numbers(0, 0, 0, 1, len(strings)) + b"".join(map(string, strings)) + root)

    def checkpoint(self) -> bytes:
        pools = (
            numbers(self.id_of(kind), len(pool)) + b"".join(number(key) + value for key, value in pool.values())
            for kind, pool in self.pools.items()
        )
        return sized(numbers(1, 0, 0, 0, 1, len(self.pools)) + b"".join(pools))

    def file(self, finished: bool = True) -> bytes:
        """A second long. async-profiler writes the constants, and their place, when it finishes a chunk."""
        body, constants = self.metadata() + b"".join(self.events), self.checkpoint()
        layout = (68 + len(body) + len(constants), 68 + len(body), 68) if finished else (1 << 30, 0, 0)
        start = (START_NS + self.start_ms * 10**6, 10**9 * finished)
        clock = (START_TICKS + (1000 + self.start_ms) * TICKS_PER_MS, 1000 * TICKS_PER_MS)
        return struct.pack(">4s2H7QI", b"FLR\0", 2, 0, *layout, *start, *clock, 1) + body + constants * finished
