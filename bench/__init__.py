"""dwell's benchmarks, each beside perf. docs/benchmarks.md gives the methods."""
