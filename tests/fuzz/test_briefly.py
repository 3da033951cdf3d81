"""Every fuzz target, on all of its seeds and then for a second, from a fixed random seed."""

import re
from pathlib import Path

import pytest

from fuzz.runner import fuzz
from support import ROOT

SECONDS = 1
TARGETS = sorted(source.stem.removeprefix("fuzz_") for source in Path(__file__).parent.glob("fuzz_*.c"))


@pytest.mark.parametrize("target", TARGETS)
def test_nothing_is_found(target, tmp_path):
    passed, log = fuzz(ROOT / "build-sanitized", target, tmp_path, SECONDS, "-seed=1")
    text = log.read_text(errors="replace")
    assert passed, text[-6000:]
    assert re.search(r"seed corpus: files: [1-9]", text) and re.search(r"INITED cov: [1-9]", text)
