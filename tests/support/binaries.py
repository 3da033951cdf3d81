"""Taking built programs apart, as a distribution does."""

import re
import subprocess
from pathlib import Path


def build_id_of(program: Path) -> str:
    return re.search(r"Build ID: (\w+)", subprocess.check_output(["readelf", "--notes", program], text=True))[1]


def split_debug_file(program: Path, stripped: Path, debug_folder: Path) -> Path:
    """Writes a stripped copy of `program`, which it returns, and the debug file under `debug_folder`/.build-id."""
    build_id = build_id_of(program)
    debug_file = debug_folder / ".build-id" / build_id[:2] / f"{build_id[2:]}.debug"
    debug_file.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["objcopy", "--only-keep-debug", "--compress-debug-sections", program, debug_file], check=True)
    subprocess.run(["strip", program, "-o", stripped], check=True)
    return stripped
