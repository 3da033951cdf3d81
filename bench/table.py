"""One measured figure, and how it is printed."""

from dataclasses import dataclass

LAYOUT = "{:<9} {:<50} {:>11} {:>11} {:>7}  {:<14} {}"
HEADER = LAYOUT.format("benchmark", "measure", "dwell", "perf", "ratio", "target", "").rstrip()


@dataclass(frozen=True)
class Row:
    measure: str
    unit: str
    dwell: float
    perf: float | None = None
    # At most one target. A row without any is there for context.
    at_least: float | None = None
    at_most: float | None = None
    ratio_at_most: float | None = None

    def amount(self, value: float | None) -> str:
        return "-" if value is None else f"{value:,.{2 if value < 1000 else 0}f} {self.unit}"

    def verdict(self) -> tuple[str, bool] | None:
        if self.at_least is not None:
            return f">= {self.at_least:g} {self.unit}", self.dwell >= self.at_least
        if self.at_most is not None:
            return f"<= {self.at_most:g} {self.unit}", self.dwell <= self.at_most
        if self.ratio_at_most is not None:
            return f"ratio <= {self.ratio_at_most:g}", self.dwell <= self.ratio_at_most * self.perf
        return None


def format_row(benchmark: str, row: Row) -> str:
    ratio = f"{row.dwell / row.perf:.3f}" if row.perf else "-"
    verdict = row.verdict()
    target = (verdict[0], "hit" if verdict[1] else "MISS") if verdict else ("", "")
    return LAYOUT.format(benchmark, row.measure, row.amount(row.dwell), row.amount(row.perf), ratio, *target).rstrip()
