"""What tests/e2e/workloads/pauses.c says of itself."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Account:
    off_cpu_ns: int
    calls: int


def parse_accounts(output: str) -> dict[str, Account]:
    """By function."""
    lines = (line.split() for line in output.splitlines())
    return {words[0]: Account(int(words[1]), int(words[2])) for words in lines if len(words) == 3}
