"""Runs one fuzz target from its seeds."""

import subprocess
import tempfile
from pathlib import Path

from fuzz.seeds import TARGETS

LIMITS = ("-timeout=10", "-rss_limit_mb=2048", "-max_len=32768")


def fuzz(build: Path, target: str, corpus: Path, seconds: int, *options: str) -> tuple[bool, Path]:
    """Adds to `corpus`. Returns whether nothing was found, and the log."""
    findings, log = build / "findings", build / f"fuzz-{target}.log"
    for folder in (corpus, findings):
        folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, log.open("w") as stderr:
        for number, seed in enumerate(TARGETS[target](Path(scratch))):
            (corpus / f"seed-{number}").write_bytes(seed)
        options += (*LIMITS, f"-max_total_time={seconds}", f"-artifact_prefix={findings}/{target}-")
        command = ["nice", build / "tests/fuzz" / target, *options, corpus]
        return subprocess.run(command, cwd=scratch, stderr=stderr).returncode == 0, log
