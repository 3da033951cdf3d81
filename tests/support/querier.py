"""A client of Pyroscope's querier, with a decoder of its own, and flame graphs read as Grafana reads them."""

import base64
import json
import struct
from collections import Counter
from dataclasses import dataclass

from support.pprof_file import Pprof, field, fixed64, parse, varints
from support.server import CPU, Server, push_series

# A message maps each key of its JSON to a number and a type. A type in a list is repeated.
Schema = dict[str, tuple[int, object]]
SELECT: Schema = {"profileTypeID": (1, str), "labelSelector": (2, str), "start": (3, int), "end": (4, int)}
FILTER: Schema = {"callSite": (1, [{"name": (1, str)}]), "goPgo": (2, {"keepLocations": (1, int)})}
FILTER |= {"frameFilter": (3, {"includeFunctionNames": (1, [str])})}
STACKS = SELECT | {"maxNodes": (5, int), "format": (6, int), "stackTraceSelector": (7, FILTER)}
STACKS |= {"profileIdSelector": (8, [str]), "traceIdSelector": (10, [str]), "spanSelector": (11, [str])}
TOTALS = SELECT | {"groupBy": (5, [str]), "step": (6, float), "aggregation": (7, int), "limit": (9, int)}
TOTALS |= {"stackTraceSelector": (8, FILTER), "exemplarType": (10, int)}
SERIES: Schema = {"labels": (1, [{"name": (1, str), "value": (2, str)}])}
SERIES |= {"points": (2, [{"value": (1, float), "timestamp": (2, int)}])}
GRAPH: Schema = {"names": (1, [str]), "levels": (2, [{"values": (1, [int])}]), "total": (3, int), "maxSelf": (4, int)}
GRAPH |= {"leftTicks": (5, int), "rightTicks": (6, int)}
TYPE: Schema = {"ID": (1, str), "name": (2, str), "sampleType": (4, str), "sampleUnit": (5, str)}
TYPE |= {"periodType": (6, str), "periodUnit": (7, str)}


def numbered(*keys: str, kind: type = int, first: int = 1) -> Schema:
    return {key: (number, kind) for number, key in enumerate(keys, first)}


MAPPING = numbered("id", "memoryStart", "memoryLimit", "fileOffset", "filename", "buildId")
MAPPING |= numbered("hasFunctions", "hasFilenames", "hasLineNumbers", "hasInlineFrames", kind=bool, first=7)
PPROF: Schema = {
    "sampleType": (1, [numbered("type", "unit")]),
    "sample": (2, [{"locationId": (1, [int]), "value": (2, [int])}]),
    "mapping": (3, [MAPPING]),
    "location": (4, [numbered("id", "mappingId", "address") | {"line": (4, [numbered("functionId", "line")])}]),
    "function": (5, [numbered("id", "name", "systemName", "filename")]),
    "stringTable": (6, [str]),
    **numbered("timeNanos", "durationNanos", first=9),
    "periodType": (11, numbered("type", "unit")),
    "defaultSampleType": (14, int),
}
METHODS: dict[str, tuple[Schema, Schema]] = {
    "ProfileTypes": (numbered("start", "end"), {"profileTypes": (1, [TYPE])}),
    "LabelNames": ({"matchers": (1, [str])} | numbered("start", "end", first=2), {"names": (1, [str])}),
    "LabelValues": (
        {"name": (1, str), "matchers": (2, [str])} | numbered("start", "end", first=3),
        {"names": (1, [str])},
    ),
    "Series": (
        {"matchers": (1, [str]), "labelNames": (2, [str])} | numbered("start", "end", first=3),
        {"labelsSet": (2, [SERIES])},
    ),
    "SelectSeries": (TOTALS, {"series": (1, [SERIES])}),
    "SelectMergeStacktraces": (
        STACKS,
        {"flamegraph": (1, GRAPH), "tree": (2, bytes), "dot": (3, str), "pprof": (5, {"profile": (1, PPROF)})},
    ),
    "SelectMergeProfile": (SELECT | {"stackTraceSelector": (6, FILTER), "profileIdSelector": (7, [str])}, PPROF),
    "Diff": ({"left": (1, STACKS), "right": (2, STACKS)}, {"flamegraph": (1, GRAPH)}),
    "GetProfileStats": ({}, {"dataIngested": (1, bool)} | numbered("oldestProfileTime", "newestProfileTime", first=2)),
}


def encode(schema: Schema, values: dict) -> bytes:
    parts = []
    for key, value in values.items():
        number, kind = schema[key]
        kind, items = (kind[0], value) if isinstance(kind, list) else (kind, [value])
        for item in items:
            if kind is float:
                parts.append(fixed64(number, int.from_bytes(struct.pack("<d", item), "little")))
            else:
                parts.append(field(number, encode(kind, item) if isinstance(kind, dict) else item))
    return b"".join(parts)


def decode(schema: Schema, data: bytes) -> dict:
    """Fails on a field that the schema lacks, and on a string that is not UTF-8."""
    readers = {str: bytes.decode, float: lambda bits: struct.unpack("<d", bits)[0]}
    fields, values = parse(data), {}
    for key, (number, kind) in schema.items():
        items, each = fields.pop(number, []), kind[0] if isinstance(kind, list) else kind
        if kind == [int]:
            items = [value for packed in items for value in varints(packed)]
        items = [decode(each, item) if isinstance(each, dict) else readers.get(each, each)(item) for item in items]
        if items:
            values[key] = items if isinstance(kind, list) else items[-1]
    assert not fields, f"unknown fields {list(fields)}"
    return values


def from_json(kind: object, value):
    if isinstance(kind, dict):
        return {key: from_json(kind[key][1], item) for key, item in value.items()}
    if isinstance(kind, list):
        return [from_json(kind[0], item) for item in value]
    assert isinstance(value, {bool: bool, float: int | float}.get(kind, str)), f"{value!r} for {kind}"
    return base64.b64decode(value, validate=True) if kind is bytes else kind(value)


@dataclass(frozen=True)
class Querier:
    server: Server

    def request(self, path: str, body: bytes | None = None, **headers: str) -> tuple[int, bytes]:
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        reply = self.server.request(path, body, headers, status=None)
        return reply.status, reply.body

    def post(self, method: str, body: bytes | dict, **headers: str) -> tuple[int, bytes]:
        """A dictionary goes as JSON, and bytes as protobuf. A method without a slash is the querier's."""
        path = method if "/" in method else f"/querier.v1.QuerierService/{method}"
        if isinstance(body, dict):
            return self.request(path, json.dumps(body).encode(), Content_Type="application/json", **headers)
        return self.request(path, body, Content_Type="application/proto", **headers)

    def call(self, method: str, **request: object) -> dict:
        """Asks in both encodings, whose answers must agree."""
        asked, answered = METHODS[method]
        (status, binary), (json_status, text) = self.post(method, encode(asked, request)), self.post(method, request)
        assert (status, json_status) == (200, 200), (binary[:200], text[:200])
        reply = decode(answered, binary)
        assert from_json(answered, json.loads(text)) == reply
        return reply

    def refusal(self, method: str, **request: object) -> str:
        """The code and the message, in both encodings."""
        replies = [self.post(method, body) for body in (encode(METHODS[method][0], request), request)]
        assert all(status >= 400 for status, _ in replies), replies
        binary, text = (json.loads(body) for _, body in replies)
        assert binary["code"] == text["code"]
        return f"{text['code']}: {text['message']}"

    def push(self, stacks: dict[tuple, int], seconds: int, kind: str = CPU, **labels: str) -> None:
        """One profile of ten seconds, of the type with this id."""
        name, sample_type, unit, period_type, period_unit = kind.split(":")
        profile = Pprof((sample_type, unit))
        profile.period(period_type, period_unit, 0)
        profile.set(9, seconds * 10**9)
        profile.set(10, 10 * 10**9)
        for stack, weight in stacks.items():
            profile.add([profile.location(frame, line=1) for frame in stack], weight)
        self.server.push(push_series(bytes(profile), __name__=name, **labels))


def rebuild(names: list[str], levels: list[list[int]], side: int = 0, sides: int = 1) -> Counter:
    """The self weight of each stack. A bar's parent is the one above that contains it."""
    width, stacks, above = 3 * sides + 1, Counter(), []
    for depth, level in enumerate(levels):
        bars, end = [], 0
        for at in range(0, len(level), width):
            gap, total, own = level[at + 3 * side : at + 3 * side + 3]
            start, end = end + gap, end + gap + total
            if not total:
                continue
            stack = ()
            if depth:
                (stack,) = [parent for low, high, parent in above if low <= start and end <= high]
                stack += (names[level[at + width - 1]],)
            bars.append((start + own, end, stack))
            stacks[stack] += own
        assert not depth or sum(level[3 * side + 1 :: width]) == sum(high - low for low, high, _ in above)
        above = bars
    assert all(low == high for low, high, _ in above)
    return +stacks


def stacks_of_graph(graph: dict, side: int = 0, sides: int = 1) -> Counter:
    assert graph["names"][0] == "total"
    return rebuild(graph["names"], [level["values"] for level in graph["levels"]], side, sides)


def stacks_of_pprof(profile: dict) -> Counter:
    names = {function["id"]: profile["stringTable"][function["name"]] for function in profile.get("function", [])}
    frames = {each["id"]: [names[line["functionId"]] for line in each["line"]] for each in profile.get("location", [])}
    stacks = Counter()
    for sample in profile.get("sample", []):
        (value,) = sample["value"]
        stacks[tuple(name for location in sample["locationId"] for name in frames[location])[::-1]] += value
    return stacks
