"""Judging `report --table types` by the addresses of the faults, and what workloads/layouts.h says lies there."""

from collections import Counter, defaultdict
from dataclasses import dataclass


@dataclass(frozen=True)
class Field:
    name: str
    offset: int
    size: int
    stride: int
    count: int

    def holds(self, offset: int) -> bool:
        distance = offset - self.offset
        index = distance // self.stride if self.stride else 0
        return 0 <= index < self.count and 0 <= distance - index * self.stride < self.size


def true_faults(description: str, addresses: list[int]) -> dict[str, Counter[Field | None]]:
    """By type and field. None is for a field that the program does not describe."""
    fields, regions = defaultdict(list), []
    for kind, owner, *values in (line.split(";") for line in description.splitlines()):
        if kind == "field":
            fields[owner].append(Field(values[0], *map(int, values[1:])))
        else:
            regions.append((owner, *map(int, values)))
    faults = defaultdict(Counter)
    for address in addresses:
        for owner, start, size, count in regions:
            if 0 <= address - start < size * count:
                faults[owner][
                    next((field for field in fields[owner] if field.holds((address - start) % size)), None)
                ] += 1
    return faults


def judge(report: dict, faults: dict[str, Counter[Field | None]]) -> tuple[Counter[str], list[str]]:
    """How many faults of each type have their field, and the rows that claim more than fell there."""
    right, wrong = Counter(), []
    for row in report["rows"]:
        left = Counter(faults.get(row["name"], ()))
        # An access to several fields at once may have faulted in any of them.
        for claim in sorted(row["fields"], key=lambda claim: claim["type"] is None) if left else ():
            start, count = claim["offset_bytes"], claim["samples"]
            for field in filter(None, left):
                is_within = claim["type"] is None and start <= field.offset < start + claim["size_bytes"]
                if is_within or (field.offset == start and claim["name"].startswith(field.name)):
                    taken = min(count, left[field])
                    left[field] -= taken
                    count -= taken
            right[row["name"]] += claim["samples"] - count
            if count:
                wrong.append(f"{row['name']}: {count} too many for {claim['name']}")
    return right, wrong
