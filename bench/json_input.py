"""How fast large speedscope files are read, beside jansson."""

import random
from collections.abc import Iterator
from json import dumps
from pathlib import Path

from bench.bench import WORKLOADS, Bench
from bench.page import NAMES, make_stacks
from bench.table import Row
from support.compiler import compile_workload

BLOCK_SAMPLES = 200_000
HEAD = '{"shared":' + dumps({"frames": [{"name": name} for name in NAMES]}) + ',"profiles":[{"unit":"microseconds",'


def write_sampled(path: Path, stacks: list[tuple[int, ...]], size: float) -> None:
    """All the stacks once, and then some far more often than others."""
    chance = random.Random(1)
    spelt = [dumps(stack, separators=(",", ":")) for stack in stacks]
    odds = [1 / rank for rank in range(1, len(spelt) + 1)]
    with path.open("w") as file:
        file.write(HEAD + '"type":"sampled","samples":[' + ",".join(spelt))
        count = len(spelt)
        while file.tell() < size:
            file.write("," + ",".join(chance.choices(spelt, odds, k=BLOCK_SAMPLES)))
            count += BLOCK_SAMPLES
        file.write('],"weights":[' + ",".join(["1000"] * count) + "]}]}")


def write_evented(path: Path, stacks: list[tuple[int, ...]], size: float) -> None:
    """Each stack is opened and closed in turn."""
    calls = [
        "".join(
            f'{{"type":"{kind}","frame":{frame},"at":{time}}},'
            for kind, time, frames in (("O", "A", stack), ("C", "B", reversed(stack)))
            for frame in frames
        )
        for stack in stacks
    ]
    with path.open("w") as file:
        file.write(HEAD + '"type":"evented","events":[')
        now = 0
        while size > 0:
            size -= file.write(calls[now % len(calls)].replace("A", str(now)).replace("B", str(now + 1)))
            now += 1
        file.write(",".join(dumps({"type": kind, "frame": 0, "at": now}) for kind in "OC") + "]}]}")


def measure(bench: Bench, *command: object) -> tuple[float, float]:
    """Megabytes of large.json for each second of CPU time, and the peak memory in MiB."""
    run = bench.run("time", "-o", "peak.txt", "-f", "%M", *command, "large.json")
    size = (bench.folder / "large.json").stat().st_size
    return size / 1e6 / run.cpu_seconds, int((bench.folder / "peak.txt").read_text()) / 1024


def json(bench: Bench) -> Iterator[Row]:
    """Reading 1 GB of speedscope's JSON. The peer, on a smaller file, is jansson."""
    stacks, path, info = make_stacks(random.Random(1)), bench.folder / "large.json", bench.dwell.command("info")
    for name, write in (("samples", write_sampled), ("events", write_evented)):
        write(path, stacks, 1e9 * bench.scale)
        speed, peak = measure(bench, *info)
        yield Row(f"speedscope, 1 GB of {name}", "MB/s", speed, at_least=300)
        yield Row("  peak memory", "MiB", peak)

    write_sampled(path, stacks, 60e6 * bench.scale)
    jansson = compile_workload(WORKLOADS / "jansson.c", bench.folder / "jansson", "-ljansson")
    ours, theirs = measure(bench, *info), measure(bench, jansson)
    yield Row("a small file of samples (peer: jansson)", "MB/s", ours[0], theirs[0])
    yield Row("  peak memory", "MiB", ours[1], theirs[1])
