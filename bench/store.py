"""The size of the server's store, and how fast it merges a day and ten days."""

import contextlib
import gzip
import itertools
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from bench.bench import Bench
from bench.fleet import INTERVAL_NS, Service
from bench.table import Row
from support.pprof_file import field
from support.server import CPU, PUSH, Server, push_series, serving

DAY_NS = 86400 * 10**9
HOSTS = 10
DISTINCT_PROFILES = 1000  # more than one host pushes in four hours, so that rollups are as large as they would be
CONNECTIONS = 8
PPROF_TIME = 9
SETTLING_SECONDS = 17  # late data is rolled up 5, 10 and 15 s after it came


def fill(server: Server, service: str, profiles: list[bytes], hosts: int, times_ns: range) -> int:
    """Pushes in order of time, and gives the count."""
    numbers = itertools.count()

    def work(_: int) -> None:
        with contextlib.closing(server.connect()) as connection:
            while (number := next(numbers)) < hosts * len(times_ns):
                step, host = divmod(number, hosts)
                profile = profiles[(step + 97 * host) % len(profiles)] + field(PPROF_TIME, times_ns[step] + host)
                body = push_series(profile, str(number), service_name=service, host=f"host{host}")
                connection.request("POST", PUSH, body, {"Content-Type": "application/proto"})
                response = connection.getresponse()
                reply = response.read()
                assert response.status == 200, reply

    with ThreadPoolExecutor(CONNECTIONS) as pool:
        list(pool.map(work, range(CONNECTIONS)))
    return hosts * len(times_ns)


def merge_ms(server: Server, service: str, days: int, end_ns: int) -> float:
    """As Grafana asks for a flame graph. The range moves, so that its edges fall anywhere in the rollups."""
    seconds = []
    for minutes in range(0, 77, 7):
        end_ms = end_ns // 10**6 - minutes * 60_000
        started = time.monotonic()
        reply = server.call(
            "SelectMergeStacktraces",
            profileTypeID=CPU,
            labelSelector=f'{{service_name="{service}"}}',
            start=end_ms - days * DAY_NS // 10**6,
            end=end_ms,
            maxNodes=8192,
        )
        seconds.append(time.monotonic() - started)
        assert int(reply["flamegraph"]["total"]) > 0
    return 1000 * statistics.median(seconds)


def store(bench: Bench) -> Iterator[Row]:
    """A day of ten hosts, and ten days of one, with a push every 15 s. A scale below 1 makes pushes rarer."""
    service = Service("shop")
    profiles = [service.pprof() for _ in bench.repeats(DISTINCT_PROFILES)]
    gzipped_bytes = statistics.mean(len(gzip.compress(profile, 6)) for profile in profiles[:20])
    interval_ns, end_ns = round(INTERVAL_NS / bench.scale), time.time_ns() - 3600 * 10**9
    with serving(bench.dwell) as server:
        count = fill(server, "wide", profiles, HOSTS, range(end_ns - DAY_NS * 11 // 10, end_ns, interval_ns))
        count += fill(server, "long", profiles, 1, range(end_ns - DAY_NS * 101 // 10, end_ns, interval_ns))
        time.sleep(SETTLING_SECONDS)
        yield Row("store, a day of ten hosts merged", "ms", merge_ms(server, "wide", 1, end_ns), at_most=200)
        day_ms, ten_days_ms = (merge_ms(server, "long", days, end_ns) for days in (1, 10))
        yield Row("store, a day of one host merged", "ms", day_ms)
        yield Row("store, ten days against one", "times", ten_days_ms / day_ms, at_most=10)
        server.process.terminate()
        server.process.wait()
    stored_bytes = sum(path.stat().st_size for path in (bench.folder / "data").iterdir()) / count
    yield Row("store, size of a push", "B", stored_bytes)
    yield Row("store, size against gzipped pprof", "%", 100 * stored_bytes / gzipped_bytes, at_most=10)
