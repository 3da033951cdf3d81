"""Runs each fuzz target in turn, on one core. The corpus stays in the build folder, so a later run goes on from it."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from fuzz.seeds import TARGETS
from support import ROOT

BUILD = ROOT / "build-fuzz"
LIMITS = ("-timeout=10", "-rss_limit_mb=2048", "-max_len=32768")


def fuzz(target: str, seconds: int) -> bool:
    corpus, findings, log = BUILD / "corpus" / target, BUILD / "findings", BUILD / f"{target}.log"
    for folder in (corpus, findings):
        folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, log.open("w") as stderr:
        for number, seed in enumerate(TARGETS[target](Path(scratch))):
            (corpus / f"seed-{number}").write_bytes(seed)
        options = (*LIMITS, f"-max_total_time={seconds}", f"-artifact_prefix={findings}/{target}-")
        command = ["nice", BUILD / "tests/fuzz" / target, *options, corpus]
        passed = subprocess.run(command, cwd=scratch, stderr=stderr).returncode == 0
    last_line = log.read_text(errors="replace").splitlines()[-1]
    print(f"{target}: {last_line}" if passed else f"{target}: FAILED, see {log}", flush=True)
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(prog="fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(TARGETS))
    parser.add_argument("--seconds", type=int, default=60, help="for each target")
    arguments = parser.parse_args()
    if unknown := set(arguments.targets) - set(TARGETS):
        parser.error(f"no such target: {', '.join(sorted(unknown))}")
    results = [fuzz(target, max(arguments.seconds, 1)) for target in arguments.targets or TARGETS]
    return 0 if all(results) else 1


sys.exit(main())
