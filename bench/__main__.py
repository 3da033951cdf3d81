import argparse
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from bench import (
    agent,
    alarms,
    allocations,
    cost,
    flame,
    footprint,
    json_input,
    latency,
    names,
    page,
    perf_data,
    pprof,
    runtimes,
    server,
    stacks,
    stat,
    store,
    text,
    trace,
    trace_dat,
    trace_page,
    waits,
)
from bench.bench import Bench
from bench.table import HEADER, format_row
from support.dwell import Dwell, built_binary

BENCHMARKS = {
    benchmark.__name__: benchmark
    for benchmark in (
        stacks.complete,
        stacks.warm,
        cost.walk,
        cost.slowdown,
        cost.machine,
        cost.cpu,
        cost.startup,
        cost.syscalls,
        stat.stat,
        footprint.size,
        footprint.memory,
        footprint.tables,
        agent.agent,
        agent.churn,
        waits.pingpong,
        waits.throughput,
        waits.accuracy,
        waits.threads,
        trace.tracing,
        trace_dat.tracedat,
        allocations.hook,
        allocations.totals,
        runtimes.python,
        runtimes.runtimes,
        names.symbolize,
        latency.latency,
        perf_data.perfdata,
        json_input.json,
        flame.flame,
        text.text,
        pprof.pprof,
        page.page,
        trace_page.tracepage,
        server.pushes,
        store.store,
        alarms.alarms,
    )
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python3 -m bench",
        epilog="\n".join(f"  {name:<10}{benchmark.__doc__}" for name, benchmark in BENCHMARKS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="the benchmarks to run (default: all)")
    parser.add_argument("--scale", type=float, default=1, help="multiplies every duration; below 1, a smoke test")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(BENCHMARKS):
        parser.error(f"there is no {', '.join(sorted(unknown))}; see --help")
    if os.geteuid() != 0:
        parser.error("the benchmarks need root, for BPF")
    return arguments


def describe_machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    model = next((line.split(": ")[1] for line in lines if line.startswith("model name")), platform.machine())
    perf = subprocess.check_output(["perf", "--version"], text=True).strip()
    return f"{os.cpu_count()} x {model}, Linux {platform.release()}, {perf}, load {os.getloadavg()[0]:.2f}"


def main() -> None:
    """A miss is a result, not a failure: the exit status is 0 unless something could not be measured."""
    arguments = parse_arguments()
    print(describe_machine())
    if arguments.scale != 1:
        print(f"Durations are scaled by {arguments.scale}: these are not the reference figures.")
    print(f"\n{HEADER}", flush=True)
    broken = []
    for name in arguments.names or BENCHMARKS:
        with tempfile.TemporaryDirectory(prefix="dwell-bench-") as folder:
            dwell = Dwell(Path(shutil.copy(built_binary(), Path(folder, "dwell"))), Path(folder), collector="bpf")
            try:
                for row in BENCHMARKS[name](Bench(dwell, arguments.scale)):
                    print(format_row(name, row), flush=True)
            except (AssertionError, OSError, subprocess.SubprocessError) as error:
                print(f"{name}: {error}", file=sys.stderr)
                broken.append(name)
    if broken:
        sys.exit(f"Could not measure: {', '.join(broken)}")


main()
