"""Runs each fuzz target in turn, on one core. The corpus stays in the build folder, so a later run goes on from it."""

import argparse
import sys

from fuzz.runner import fuzz
from fuzz.seeds import TARGETS
from support import ROOT

BUILD = ROOT / "build-fuzz"


def fuzz_and_tell(target: str, seconds: int) -> bool:
    passed, log = fuzz(BUILD, target, BUILD / "corpus" / target, seconds)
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
    results = [fuzz_and_tell(target, max(arguments.seconds, 1)) for target in arguments.targets or TARGETS]
    return 0 if all(results) else 1


sys.exit(main())
