"""How many pushes `dwell serve` takes in a second, each on disk before it is acknowledged."""

import contextlib
import itertools
import selectors
import socket
import statistics
import time
from collections.abc import Iterator

from bench.bench import Bench
from bench.fleet import Service
from bench.table import Row
from support.server import PUSH, Server, push_series, serving

SERVICES = 10
PROFILES_PER_SERVICE = 30
HOSTS = 1500  # each pushes every service once in 15 s, which makes 1,000 a second
CONNECTIONS = 64


def requests(profiles_per_service: int) -> Iterator[bytes]:
    """Pushes without end, each with an id of its own. Profiles recur, since they are slow to make."""
    services = [Service(f"service{number}") for number in range(SERVICES)]
    profiles = [(service.name, service.gzipped()) for _ in range(profiles_per_service) for service in services]
    for number, (name, profile) in enumerate(itertools.cycle(profiles)):
        body = push_series(profile, str(number), service_name=name, host=f"host{number // SERVICES % HOSTS}")
        head = f"POST {PUSH} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/proto\r\n"
        yield f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body


def load(server: Server, pushes: Iterator[bytes], seconds: float) -> list[float]:
    """Keeps a push in flight on each connection, and gives the seconds that each took."""
    waits, end = [], time.monotonic() + seconds
    with selectors.DefaultSelector() as selector, contextlib.ExitStack() as stack:

        def send(connection: socket.socket) -> None:
            connection.sendall(next(pushes))
            selector.register(connection, selectors.EVENT_READ, time.monotonic())

        for _ in range(CONNECTIONS):
            send(stack.enter_context(socket.create_connection(server.address)))
        while selector.get_map():
            for key, _ in selector.select():
                response = key.fileobj.recv(65536)
                assert response.startswith(b"HTTP/1.1 200") and response.endswith(b"\r\n\r\n"), response
                selector.unregister(key.fileobj)
                waits.append(time.monotonic() - key.data)
                if time.monotonic() < end:
                    send(key.fileobj)
    return waits


def pushes(bench: Bench) -> Iterator[Row]:
    """Pushes of 300 stacks into an empty server, as fast as it takes them. The load comes from the same machine."""
    source = requests(len(bench.repeats(PROFILES_PER_SERVICE)))
    next(source)  # which makes the profiles
    with serving(bench.dwell) as server:
        start = time.monotonic()
        waits = load(server, source, bench.seconds(30))
        seconds = time.monotonic() - start
        assert server.metric("dwell_server_stored_pushes_total") == len(waits)
        cpu_seconds = server.metric("process_cpu_seconds_total")
        yield Row("server, pushes of 300 stacks", "/s", len(waits) / seconds, at_least=1000)
        yield Row("server, CPU time for a push", "ms", 1000 * cpu_seconds / len(waits))
        yield Row("server, wait for a push, 99th percentile", "ms", 1000 * statistics.quantiles(waits, n=100)[-1])
        yield Row("server, resident memory", "MiB", server.metric("process_resident_memory_bytes") / 2**20)
