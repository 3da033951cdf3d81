"""What the end-to-end tests, the guest tests and the benchmarks share."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
MILLISECOND = 1_000_000
SECOND = 1000 * MILLISECOND
