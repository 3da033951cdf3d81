"""Folded stacks, and the questions that tests ask of them."""

import re
from collections.abc import Callable
from dataclasses import dataclass

Stack = tuple[str, ...]

TRUNCATED = "[truncated]"
ENTRY_POINT = re.compile(r"_start|_dl_start_user|_dlstart|_*clone3?|__start_context")
# Inside these the thread has no user stack, or has one that belongs to the program before.
NO_USER_STACK = re.compile(r"(do_exit|ret_from_fork|\w*execve)[\w.]*_\[k\]")


@dataclass(frozen=True)
class Folded:
    """A weight for each stack. A stack is the process name, then frames from the outermost inwards."""

    weights: dict[Stack, int]

    @staticmethod
    def parse(text: str) -> "Folded":
        weights: dict[Stack, int] = {}
        for line in text.splitlines():
            frames, _, weight = line.rpartition(" ")
            stack = tuple(frames.split(";"))
            weights[stack] = weights.get(stack, 0) + int(weight)
        return Folded(weights)

    def __repr__(self) -> str:
        heaviest = sorted(self.weights.items(), key=lambda item: -item[1])[:8]
        return "".join(f"\n  {weight:>13,} {';'.join(stack)[:400]}" for stack, weight in heaviest) or "no stacks"

    @property
    def total(self) -> int:
        return sum(self.weights.values())

    @property
    def processes(self) -> set[str]:
        return {stack[0] for stack in self.weights}

    def select(self, predicate: Callable[[Stack], object]) -> "Folded":
        return Folded({stack: weight for stack, weight in self.weights.items() if predicate(stack)})

    def of(self, process: str) -> "Folded":
        return self.select(lambda stack: stack[0] == process)

    def calling(self, path: str) -> "Folded":
        """The stacks that hold `path`: regular expressions for adjacent frames, joined by `;`.

        `...` stands for any number of frames, as in `main;...;write`.
        """
        steps = [r"(?:.*\n)*" if step == "..." else f"(?:{step})\n" for step in path.split(";")]
        pattern = re.compile("\n" + "".join(steps))
        return self.select(lambda stack: pattern.search("\n".join(stack) + "\n"))

    def truncated(self) -> "Folded":
        return self.select(lambda stack: TRUNCATED in stack)

    def with_user_stack(self) -> "Folded":
        return self.select(lambda stack: not any(NO_USER_STACK.fullmatch(frame) for frame in stack))

    def complete(self) -> "Folded":
        """The stacks that begin at a named entry point: judged by their frames, not by dwell's own mark."""
        return self.select(lambda stack: len(stack) > 1 and ENTRY_POINT.fullmatch(stack[1]))
