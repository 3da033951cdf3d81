"""Addresses to symbolize."""

import random
import re
import subprocess
from pathlib import Path


def system_libc() -> Path:
    return Path(subprocess.check_output(["gcc", "-print-file-name=libc.so.6"], text=True).strip()).resolve()


def code_addresses(binary: Path, limit: int) -> str:
    """A line for each address in .text, in a seeded random order, up to `limit` of them."""
    sections = subprocess.check_output(["readelf", "-SW", binary], text=True)
    start, size = (int(number, 16) for number in re.search(r" \.text +\w+ +(\w+) \w+ (\w+)", sections).groups())
    chosen = random.Random(7).sample(range(start, start + size), min(size, limit))
    return "".join(f"{address:#x}\n" for address in chosen)
