"""Files from Debian's packages, downloaded into the user's cache. Nothing is installed."""

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "dwell"


@contextlib.contextmanager
def unpacked(package: str, *globs: str) -> Iterator[Path]:
    """A passing folder within the cache, with those files of the package whose names match."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        subprocess.run(["apt-get", "-qq", "download", package], cwd=scratch, check=True)
        unpack = 'dpkg-deb --fsys-tarfile ./*.deb | tar -x --wildcards "$@"'
        subprocess.run(["sh", "-c", unpack, "sh", *(f"*/{glob}" for glob in globs)], cwd=scratch, check=True)
        yield Path(scratch)
