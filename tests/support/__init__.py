"""What the end-to-end tests, the guest tests and the benchmarks share."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
MILLISECOND = 1_000_000
SECOND = 1000 * MILLISECOND

# Neither dwell nor a peer, such as perf or llvm-symbolizer, may ask the user's debuginfod server.
for name in [name for name in os.environ if name.startswith("DEBUGINFOD_")]:
    del os.environ[name]
