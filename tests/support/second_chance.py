"""Which failed tests are run again. docs/testing.md says why."""

import re
from collections.abc import Iterable
from xml.etree.ElementTree import Element

MOST_TESTS = 6
PASSES_NEEDED = 2

# As support/dwell.py words it. SIGILL, SIGABRT, SIGBUS, SIGFPE and SIGSEGV are never the machine's fault.
CRASH = re.compile(r"exited with -(4|6|7|8|11),")


def id_of(case: Element) -> str:
    return f"{case.get('classname', '').replace('.', '/')}.py::{case.get('name')}"


def deserved_by(cases: Iterable[Element]) -> list[str]:
    """The ids of the failed cases of a JUnit report; none if there are too many, or if any shows a crash."""
    faults = [(case, child) for case in cases for child in case if child.tag in ("failure", "error")]
    ids = sorted({id_of(case) for case, _ in faults})
    crashed = any(CRASH.search(f"{fault.get('message')} {fault.text}") for _, fault in faults)
    return [] if crashed or len(ids) > MOST_TESTS else ids
