"""Includes point one way: a folder of src/ uses only itself and the folders before it."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import pytest

from support import ROOT

FOLDERS = (
    "abi bpf hook base pmu profile object process unwind collect runtime record analysis render tui format service cli"
).split()
ABI_ONLY = {"bpf", "hook"}
FREESTANDING_HEADERS = {"stdbool.h", "stdint.h", "asm/unistd.h"}  # the last is the kernel's, and only numbers
INCLUDE = re.compile(r'^\s*#\s*include\s*[<"]([^>"]+)[>"]', re.MULTILINE)


def may_use(folder: str, used: str) -> bool:
    if folder in ABI_ONLY:
        return used in (folder, "abi")
    return FOLDERS.index(used) <= FOLDERS.index(folder)


def owner(source: Path, path: Path, header: str) -> str | None:
    """The folder of `source` that holds `header` as included from `path`. None for a system or generated header."""
    for base in (path.parent, source):
        candidate = Path(os.path.normpath(base / header))
        if candidate.is_file() and candidate.is_relative_to(source):
            return candidate.relative_to(source).parts[0]
    return None


def violations(source: Path) -> Iterator[str]:
    for path in sorted(source.rglob("*.[ch]")):
        name = path.relative_to(source)
        folder = name.parts[0]
        if folder not in FOLDERS:
            yield f"{name} is in no folder of the layout"
            continue
        for header in INCLUDE.findall(path.read_text()):
            used = owner(source, path, header)
            if used is None:
                allowed = folder != "abi" or header in FREESTANDING_HEADERS
            else:
                allowed = used in FOLDERS and may_use(folder, used)
            if not allowed:
                yield f"{name} includes {header}"


def test_the_source_keeps_to_the_layout():
    assert (ROOT / "src/cli/main.c").exists()
    assert list(violations(ROOT / "src")) == []


@pytest.mark.parametrize(
    ("path", "line", "allowed"),
    [
        ("cli/x.c", '#include "base/a.h"', True),
        ("base/x.c", '#include "base/a.h"', True),
        ("base/x.c", "#include <stdio.h>", True),
        ("bpf/x.c", '#include "abi/a.h"', True),
        ("bpf/x.c", "#include <bpf/bpf_helpers.h>", True),
        ("abi/x.h", "#include <stdint.h>", True),
        ("base/x.c", '#include "cli/a.h"', False),
        ("base/x.c", "#  include <cli/a.h>", False),
        ("base/x.c", '#include "../cli/a.h"', False),
        ("base/deeper/x.h", '#include "profile/a.h"', False),
        ("bpf/x.c", '#include "base/a.h"', False),
        ("hook/x.c", '#include "bpf/a.h"', False),
        ("abi/x.h", "#include <string.h>", False),
        ("utils/x.c", "", False),
    ],
)
def test_the_check_tells_right_from_wrong(tmp_path, path, line, allowed):
    for name, text in {**{f"{folder}/a.h": "" for folder in FOLDERS}, path: line}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert len(list(violations(tmp_path))) == (0 if allowed else 1)
