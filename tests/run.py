"""Usage: run.py [--lint] [SUITE...]

Runs the test suites, each to its end, and adds up their results. `make test` builds what they need first.
With --lint, the linters run meanwhile in the background, and count as one more test.
"""

import contextlib
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

from support import ROOT, background, second_chance

MOST_WORKERS = 8
TESTS_FAILED = 1  # pytest's exit status

Outcome = tuple[int, Counter]  # the runner's exit status, and how many tests passed, failed and were skipped


def run_unit() -> Outcome:
    folder = ROOT / "build-sanitized"
    log = folder / "meson-logs/testlog.json"
    log.unlink(missing_ok=True)
    strict = "UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1"
    status = subprocess.call(["env", strict, "meson", "test", "-C", folder, "--print-errorlogs"])
    counts = Counter()
    for line in log.read_text().splitlines() if log.exists() else []:
        program = json.loads(line)
        # cmocka repeats failures and skips in its summary, so count what follows each RUN line.
        cases = program["stdout"].split("[ RUN      ]")[1:]
        verdicts = Counter(match[1] for case in cases if (match := re.search(r"\[ +(OK|FAILED|SKIPPED) +\]", case)))
        counts.update(passed=verdicts["OK"], skipped=verdicts["SKIPPED"])
        counts.update(failed=max(verdicts["FAILED"], program["result"] not in ("OK", "SKIP")))
    return status, counts


def pytest_cases(*arguments: str) -> tuple[int, list[ElementTree.Element]]:
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "report.xml")
        status = subprocess.call([sys.executable, "-m", "pytest", f"--junitxml={report}", *arguments], cwd=ROOT)
        return status, list(ElementTree.parse(report).iter("testcase")) if report.exists() else []


def count_cases(cases: list[ElementTree.Element]) -> Counter:
    counts = Counter()
    for case in cases:
        tags = {child.tag for child in case}
        counts["failed" if tags & {"failure", "error"} else "skipped" if "skipped" in tags else "passed"] += 1
    return counts


def run_pytest(*arguments: str) -> Outcome:
    status, cases = pytest_cases(*arguments)
    return status, count_cases(cases)


def run_sampling_tests(*arguments: str) -> Outcome:
    """A few tests that failed count as unsteady if they then pass repeatedly with the machine to themselves."""
    status, cases = pytest_cases(*arguments)
    counts = count_cases(cases)
    again = second_chance.deserved_by(cases) if status == TESTS_FAILED else []
    if not again:
        return status, counts
    print("\n== again, alone:", *again, sep="\n  ", flush=True)
    for _ in range(second_chance.PASSES_NEEDED):
        if run_pytest("--all-alone", *again) != (0, Counter(passed=len(again))):
            return status, counts
    counts.update(failed=-counts["failed"], passed=len(again), unsteady=len(again))
    return 0, counts


def run_e2e() -> Outcome:
    """Most of these tests wait for much of their time, so one more than there are CPUs run side by side."""
    workers = min(len(os.sched_getaffinity(0)) + 1, MOST_WORKERS)
    status, counts = run_sampling_tests("tests/e2e", "-m", "not alone", f"--numprocesses={workers}", "--dist=loadfile")
    status_alone, counts_alone = run_sampling_tests("tests/e2e", "-m", "alone")
    return status or status_alone, counts + counts_alone


def run_browser() -> Outcome:
    done = subprocess.run(["npm", "test"], cwd=ROOT, stdout=subprocess.PIPE, text=True)
    print(done.stdout, end="")
    words = {"pass": "passed", "fail": "failed", "cancelled": "failed", "skipped": "skipped"}
    counts = Counter()
    for word, number in re.findall(rf"^\S ({'|'.join(words)}) (\d+)$", done.stdout, re.MULTILINE):
        counts[words[word]] += int(number)
    return done.returncode, counts


SUITES = {
    "unit": run_unit,
    "fuzz": partial(run_pytest, "tests/fuzz"),
    "layout": partial(run_pytest, "tests/layout"),
    "e2e": run_e2e,
    "guest": partial(run_sampling_tests, "tests/guest"),
    "browser": run_browser,
}


def describe(counts: Counter) -> str:
    unsteady = f"; {counts['unsteady']} only when run again" if counts["unsteady"] else ""
    return f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped{unsteady}"


def run_suite(name: str) -> Counter:
    print(f"\n== {name}", flush=True)
    status, counts = SUITES[name]()
    # A runner that broke down, or found nothing to run, must not pass for a success.
    if status != 0 or not counts.total():
        counts["failed"] = max(counts["failed"], 1)
    return counts


@contextlib.contextmanager
def linting(results: dict[str, Counter]) -> Iterator[None]:
    """Runs the linters beside the block, and then to their end."""
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        with background.started([ROOT / "scripts/lint", "build-sanitized"], log) as linters:
            yield
            print("\n== lint", flush=True)
            results["lint"] = Counter(["failed" if linters.wait() else "passed"])
        log.seek(0)
        print(log.read(), end="")


def main(arguments: list[str]) -> int:
    names = [name for name in arguments if name != "--lint"]
    if not set(names) <= set(SUITES):
        sys.exit(f"The suites are: {' '.join(SUITES)}")
    results = {}
    with linting(results) if "--lint" in arguments else contextlib.nullcontext():
        for name in names or SUITES:
            results[name] = run_suite(name)
    print()
    for name, counts in results.items():
        print(f"  {name:<8} ({describe(counts)})")
    total = sum(results.values(), Counter())
    print(describe(total))
    return 1 if total["failed"] else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
