"""How fast the page pans and zooms a large trace."""

import json
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from bench.bench import Bench
from bench.table import Row
from bench.trace_dat import generate

EVENTS = 1_020_000
FRAME_MS = 1000 / 60


def tracepage(bench: Bench) -> Iterator[Row]:
    """A million events of 64 threads on 4 CPUs, in headless Chromium without a GPU."""
    trace = generate(int(EVENTS * bench.scale)).save(bench.folder / "trace.dat")
    command = ["node", Path(__file__).with_suffix(".js"), trace]
    environment = os.environ | {"DWELL": str(bench.dwell.binary)}
    runs = [json.loads(subprocess.check_output(command, env=environment, timeout=600)) for _ in bench.repeats(3)]
    yield Row("from the command to the timeline", "ms", median(run["opening"] for run in runs))
    yield Row("  data sent to the page", "MiB", runs[0]["bytes"] / 2**20)
    for name in runs[0]["moves"]:
        moves = [run["moves"][name] for run in runs]
        # Frames come in step with a clock of 60 Hz, so this allows one in fifty to be missed.
        yield Row(f"{name}: between frames", "ms", median(move["interval"] for move in moves), at_most=1.02 * FRAME_MS)
        yield Row("  CPU time of the page for one", "ms", median(move["work"] for move in moves))
