"""Expectations about sampled time."""

import math

from support import MILLISECOND
from support.folded import Folded

INTERRUPT = r"asm_(sysvec_\w+|common_interrupt)_\[k\]"


def expect_cpu_ms(stacks: Folded, path: str, expected_ms: float) -> None:
    """The stacks that hold `path` weigh `expected_ms`, within what sampling at about 1 kHz allows.

    Three deviations of a Poisson count, which is more than a timer's error even when other programs compete for the
    CPU, and 5% for time that a hypervisor took. It mostly takes that during an interrupt, and a thread's own clock may
    leave it out, so samples in interrupts count or not, whichever fits.
    """
    __tracebackhide__ = True
    found = stacks.calling(path)
    measured_ms, interrupted_ms = found.total / MILLISECOND, found.calling(INTERRUPT).total / MILLISECOND
    allowed_ms = 3 * math.sqrt(expected_ms) + 0.05 * expected_ms
    if not measured_ms - interrupted_ms - allowed_ms <= expected_ms <= measured_ms + allowed_ms:
        raise AssertionError(f"{path} has {measured_ms:.0f} ms, not {expected_ms:.0f}, in: {stacks}")


def expect_share(part: Folded, whole: Folded, at_least: float) -> None:
    __tracebackhide__ = True
    if not whole.total:
        raise AssertionError("there are no such stacks")
    if part.total < at_least * whole.total:
        rest = whole.select(lambda stack: stack not in part.weights)
        raise AssertionError(f"{part.total / whole.total:.2%} is less than {at_least:.2%}; the rest: {rest}")


def expect_complete(stacks: Folded, at_least: float = 0.99) -> None:
    __tracebackhide__ = True
    walked = stacks.with_user_stack()
    expect_share(walked.complete(), walked, at_least)


def expect_shares(stacks: Folded, total_ms: int) -> None:
    """The true profile of workloads/shares.c."""
    __tracebackhide__ = True
    for caller, share in {"parse": 0.5, "plan": 0.35, "emit": 0.15}.items():
        expect_cpu_ms(stacks, f"main;{caller};crunch", share * total_ms)
    leaf = stacks.calling("crunch")
    expect_share(leaf.calling("main;parse|plan|emit;crunch"), leaf, 1)
