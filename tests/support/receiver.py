"""A stand-in for Pyroscope on loopback. It decodes pushes without dwell's code, and keeps to the default limits."""

import contextlib
import gzip
import re
import ssl
import struct
import threading
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.pprof_file import parse, varints

CONNECT_ROUTE, OTLP_ROUTE = "/push.v1.PusherService/Push", "/v1development/profiles"
CPU_TYPE = "process_cpu:cpu:nanoseconds:cpu:nanoseconds"
BURST_BYTES, MAX_SAMPLES, MAX_DEPTH, MAX_LABELS, MAX_VALUE_BYTES = 2 << 20, 16000, 1000, 30, 2048

Reply = tuple[int, dict[str, str], bytes]


@dataclass
class Pushed:
    labels: dict[str, str]
    profile_type: str
    id: bytes
    start_ns: int
    stacks: Counter = field(default_factory=Counter)  # nanoseconds, by names from the root
    lines: set[tuple[str, int]] = field(default_factory=set)


@dataclass
class Request:
    path: str
    headers: Message
    body: bytes
    client_port: int
    certificate: dict | None


def _one(fields: dict[int, list], number: int, default: int | bytes = 0) -> int | bytes:
    return fields[number][-1] if fields[number] else default


def _numbers(fields: dict[int, list], number: int) -> list[int]:
    return [value for item in fields[number] for value in (varints(item) if isinstance(item, bytes) else [item])]


def _value_type(strings: list[str], data: bytes) -> str:
    return ":".join(strings[_one(parse(data), number)] for number in (1, 2))


def _add_stack(pushed: Pushed, locations: list[list[tuple[str, int]]], value: int) -> None:
    """Each location is its names and lines, and the innermost of both comes first."""
    assert value > 0, "a value that would be dropped"
    assert len(locations) <= MAX_DEPTH, "a stack that would be cut"
    assert all(locations), "a location without a name, which would be dropped"
    frames = [frame for location in locations for frame in location][::-1]
    pushed.stacks[tuple(name for name, _ in frames)] += value
    pushed.lines.update(frames)


def _frames(lines: list[bytes], names: dict[int, str]) -> list[tuple[str, int]]:
    return [(names[_one(line, 1)], _one(line, 2)) for line in map(parse, lines)]


def _read_connect(request: Request) -> Pushed:
    assert request.headers["Content-Type"] == "application/proto"
    (series,) = map(parse, parse(request.body)[1])
    pairs = [(pair[1][0].decode(), pair[2][0].decode()) for pair in map(parse, series[1])]
    labels = dict(pairs)
    assert len(labels) == len(pairs), "duplicate label names"
    assert labels["__delta__"] == "false"
    (sample,) = map(parse, series[2])
    data = gzip.decompress(sample[1][0])
    profile = parse(data)
    assert len(data) <= BURST_BYTES and len(profile[2]) <= MAX_SAMPLES, "too large"
    strings = [text.decode() for text in profile[6]]
    assert strings[0] == "" and len(profile[1]) == 1
    kind = ":".join((labels["__name__"], *(_value_type(strings, _one(profile, n, b"")) for n in (1, 11))))
    pushed = Pushed(labels, kind, uuid.UUID(sample[2][0].decode()).bytes, _one(profile, 9))
    names = {function[1][0]: strings[_one(function, 2)] for function in map(parse, profile[5])}
    locations = {location[1][0]: _frames(location[4], names) for location in map(parse, profile[4])}
    assert 0 not in names and 0 not in locations
    for record in map(parse, profile[2]):
        assert not any(parse(label)[2] for label in record[3]), "a label that would make a series"
        (value,) = _numbers(record, 2)
        _add_stack(pushed, [locations[row] for row in _numbers(record, 1)], value)
    return pushed


def _read_otlp(request: Request) -> Pushed:
    assert request.headers["Content-Type"] == "application/x-protobuf"
    data = gzip.decompress(request.body) if request.headers["Content-Encoding"] == "gzip" else request.body
    export = parse(data)
    (resource,), tables = map(parse, export[1]), parse(export[2][0])
    assert all(tables[number][0] == b"" for number in (1, 2, 3, 5, 6, 7)) and tables[4], "a table without its zero"
    strings = [text.decode() for text in tables[5]]
    (profile,) = map(parse, parse(resource[2][0])[2])
    assert len(data) <= BURST_BYTES and len(profile[2]) <= MAX_SAMPLES, "too large"
    kind, factor = {
        "samples:count:cpu:nanoseconds": (CPU_TYPE, _one(profile, 6)),
        "off_cpu:nanoseconds::": ("off_cpu:off_cpu:nanoseconds::", 1),
    }[":".join(_value_type(strings, _one(profile, n, b"")) for n in (1, 5))]
    labels = {pair[1][0].decode(): parse(pair[2][0])[1][0].decode() for pair in map(parse, parse(resource[1][0])[1])}
    assert "service_name" not in labels, "duplicate label names"
    labels |= {"service_name": labels["service.name"], "__name__": kind.split(":")[0]}
    labels |= {"__delta__": "false", "__otel__": "true"}
    pushed = Pushed(labels, kind, profile[7][0], *struct.unpack("<Q", profile[3][0]))
    names = {row: strings[_one(parse(function), 1)] for row, function in enumerate(tables[3])}
    locations = [_frames(parse(location)[3], names) for location in tables[2]]
    for record in map(parse, profile[2]):
        for row in _numbers(record, 2):
            value = parse(parse(tables[6][row])[2][0])
            assert not value[1] and not value[3], "a string or an integer, which would make a series"
        (value,) = _numbers(record, 4)
        stack = _numbers(parse(tables[7][_one(record, 1)]), 1)
        _add_stack(pushed, [locations[row] for row in stack], value * factor)
    return pushed


def read_push(request: Request) -> Pushed:
    """Raises an exception for whatever Pyroscope would refuse, or would silently drop."""
    assert request.path.endswith((CONNECT_ROUTE, OTLP_ROUTE)), "no such route"
    pushed = _read_otlp(request) if request.path.endswith(OTLP_ROUTE) else _read_connect(request)
    assert len(pushed.labels) <= MAX_LABELS and pushed.labels["service_name"] and pushed.start_ns
    for name, value in pushed.labels.items():
        assert re.fullmatch(r"[A-Za-z_.][A-Za-z0-9_.]{0,1023}", name) and len(value.encode()) <= MAX_VALUE_BYTES
    return pushed


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1  # a reply in one piece is not held up by Nagle's algorithm

    def do_POST(self) -> None:
        certificate = self.connection.getpeercert() if isinstance(self.connection, ssl.SSLSocket) else None
        body = self.rfile.read(int(self.headers["Content-Length"]))
        request = Request(self.path, self.headers, body, self.client_address[1], certificate)
        status, headers, body = self.server.answer(request)
        self.send_response(status)
        for name, value in {"Content-Length": str(len(body)), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_arguments: object) -> None:
        pass


class Receiver(ThreadingHTTPServer):
    """Its port refuses connections until start(). `intercept` may answer a request in its place."""

    def __init__(self, tls: ssl.SSLContext | None = None) -> None:
        super().__init__(("127.0.0.1", 0), _Handler, bind_and_activate=False)
        self.server_bind()
        self.tls, self.thread = tls, threading.Thread(target=self.serve_forever, args=(0.02,))
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.intercept: Callable[[Request], Reply | None] = lambda _request: None
        self.requests: list[Request] = []
        self.profiles: list[Pushed] = []
        self.faults: list[Exception] = []

    def start(self) -> None:
        self.server_activate()
        self.thread.start()

    def finish_request(self, request: object, address: tuple) -> None:
        with contextlib.suppress(OSError):  # a handshake that fails, or a client that is killed
            secured = self.tls.wrap_socket(request, server_side=True) if self.tls else request
            with secured:
                super().finish_request(secured, address)

    def answer(self, request: Request) -> Reply:
        self.requests.append(request)
        if reply := self.intercept(request):
            return reply
        try:
            self.profiles.append(read_push(request))
        except Exception as fault:
            self.faults.append(fault)
            return 400, {}, repr(fault).encode()
        return 200, {"Content-Type": request.headers["Content-Type"]}, b""

    def stacks(self, kind: str = "process_cpu", **labels: str) -> Counter:
        """The sum of the profiles that have this `__name__` and these labels."""
        wanted = (labels | {"__name__": kind}).items()
        return sum((pushed.stacks for pushed in list(self.profiles) if wanted <= pushed.labels.items()), Counter())


@contextlib.contextmanager
def receiver(tls: ssl.SSLContext | None = None, *, started: bool = True) -> Iterator[Receiver]:
    """Fails in the end if a push was malformed."""
    with Receiver(tls) as server:
        if started:
            server.start()
        try:
            yield server
        finally:
            if server.thread.is_alive():
                server.shutdown()
    if server.faults:
        raise server.faults[0]
