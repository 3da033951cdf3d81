"""What the agent costs a machine that it profiles all day."""

import contextlib
import http.server
import os
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from bench import kernel
from bench.bench import WORKLOADS, Bench
from bench.footprint import GROWTH_PERCENT, MIB
from bench.table import Row
from support import SECOND
from support.agent import Agent, namespace, started_agent
from support.compiler import compile_workload
from support.dwell import Dwell
from support.processes import cpu_time_ns, running

CORE_PERCENT = 0.2
MEMORY_MIB = 50
BUILD_ID = bytes.fromhex("d1ff3e11" * 5)
RUNS_OF_EACH = 10


def interval_seconds(bench: Bench) -> float:
    return bench.seconds(15)


class Sink(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response_only(200)
        self.send_header("Content-Type", "application/proto")
        self.send_header("Content-Length", "0")
        self.end_headers()


@contextlib.contextmanager
def sink() -> Iterator[str]:
    """The URL of a server that accepts every push."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Sink) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@contextlib.contextmanager
def profiling_everything(bench: Bench, *options: object) -> Iterator[tuple[Dwell, Agent]]:
    with sink() as url, namespace(bench.folder) as enter, kernel.run_time_statistics():
        inside = bench.dwell.under(*enter)
        with started_agent(inside, "--url", url, "--interval", interval_seconds(bench), *options) as running_agent:
            yield inside, running_agent
            assert running_agent.metric("dwell_agent_sent_profiles_total"), running_agent.log
            assert not running_agent.metric("dwell_agent_lost_total"), "the agent lost samples or events"


class Meter:
    """An agent's CPU time and peak memory, from when the meter is made."""

    def __init__(self, pid: int) -> None:
        self.pid, self.peak_mib = pid, 0.0
        self.started, self.own_ns, self.bpf_ns = time.monotonic(), cpu_time_ns(pid), kernel.bpf_run_time_ns(pid)

    def look(self) -> float:
        mib = kernel.memory_bytes(self.pid) / MIB
        self.peak_mib = max(self.peak_mib, mib)
        time.sleep(0.25)
        return mib

    def watch(self, seconds: float) -> float:
        """Returns the memory at the end."""
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            self.look()
        return self.look()

    def percents(self) -> tuple[float, float]:
        """Of one core: in all, and in BPF programs."""
        bpf_ns = kernel.bpf_run_time_ns(self.pid) - self.bpf_ns
        elapsed_ns = (time.monotonic() - self.started) * SECOND
        return 100 * (cpu_time_ns(self.pid) - self.own_ns + bpf_ns) / elapsed_ns, 100 * bpf_ns / elapsed_ns


def under_load(bench: Bench, *options: object) -> tuple[float, float, float]:
    loads = (
        (bench.chain(), 10**12),
        ("/usr/bin/python3", "-c", "import json\nwhile True: json.loads(json.dumps(list(map(str, range(999)))))"),
    )
    with profiling_everything(bench, *options) as (inside, running_agent), contextlib.ExitStack() as stack:
        for cpu in range(os.cpu_count()):
            stack.enter_context(running(*inside.wrapper, *loads[cpu % len(loads)]))
        time.sleep(1.5 * interval_seconds(bench))  # past the first push, which loads libcurl
        meter = Meter(running_agent.pid)
        meter.watch(4 * interval_seconds(bench))
        return *meter.percents(), meter.peak_mib


def agent(bench: Bench) -> Iterator[Row]:
    """The agent's share of a core and its memory, at 19 Hz with every core busy."""
    total, bpf, peak_mib = under_load(bench)
    yield Row("share of one core, 19 Hz, every core busy", "%", total, at_most=CORE_PERCENT)
    yield Row("  of which BPF programs", "%", bpf)
    yield Row("peak memory", "MiB", peak_mib, at_most=MEMORY_MIB)
    total, bpf, peak_mib = under_load(bench, "--waits")
    yield Row("share of one core, with --waits", "%", total)
    yield Row("  of which BPF programs", "%", bpf)
    yield Row("peak memory, with --waits", "MiB", peak_mib)


def different_binaries(model: Path, numbers: range) -> Iterator[Path]:
    """Each has its own name, inode and build id."""
    contents = model.read_bytes()
    assert contents.count(BUILD_ID) == 1
    for number in numbers:
        path = model.with_name(f"tool{number}")
        path.write_bytes(contents.replace(BUILD_ID, number.to_bytes(len(BUILD_ID), "little")))
        path.chmod(0o755)
        yield path


def churn(bench: Bench) -> Iterator[Row]:
    """The agent's memory after 10,000 short processes from 1,000 binaries, and after as many again from others."""
    model = compile_workload(WORKLOADS / "brief.c", bench.folder / "brief", "-g", f"-Wl,--build-id=0x{BUILD_ID.hex()}")
    count = len(bench.repeats(1000))
    with profiling_everything(bench) as (inside, running_agent):
        memory_mib, peak_mib = [], 0.0
        for first in (0, count):
            paths = list(different_binaries(model, range(first, first + count)))
            (bench.folder / "commands").write_text("".join(f"{path}\n" for path in paths) * RUNS_OF_EACH)
            meter = Meter(running_agent.pid)
            with bench.start(*inside.wrapper, "sh", "commands") as run:
                while run.is_running():
                    meter.look()
            total, _ = meter.percents()
            memory_mib.append(meter.watch(2 * interval_seconds(bench)))
            peak_mib = max(peak_mib, meter.peak_mib)
        assert running_agent.metric("dwell_agent_samples_total") > 0.3 * 2 * count * RUNS_OF_EACH * 0.003 * 19
    yield Row("memory after 10,000 processes of 1,000 binaries", "MiB", memory_mib[0], at_most=MEMORY_MIB)
    growth = 100 * memory_mib[1] / memory_mib[0]
    yield Row("  after as many again, as a share of that", "%", growth, at_most=100 + GROWTH_PERCENT)
    yield Row("peak memory meanwhile", "MiB", peak_mib, at_most=MEMORY_MIB)
    yield Row("share of one core meanwhile", "%", total)
    yield Row("  processes a second", "", count * RUNS_OF_EACH / run.wall_seconds)
