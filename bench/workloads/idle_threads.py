"""idle_threads.py COUNT: a second of pure Python beside threads that wait. Prints its rate and its stops."""

import resource
import sys
import threading
import time


def fibonacci(n: int) -> int:
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def rounds_per_second(seconds: float) -> float:
    start, rounds = time.monotonic(), 0
    while (elapsed := time.monotonic() - start) < seconds:
        fibonacci(15)
        rounds += 1
    return rounds / elapsed


def stops() -> int:
    return resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw


for _ in range(int(sys.argv[1])):
    threading.Thread(target=threading.Event().wait, daemon=True).start()
rounds_per_second(0.3)
before = stops()
rate = rounds_per_second(1)
print("result", rate, stops() - before, flush=True)
