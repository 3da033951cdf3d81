"""Computes, allocates and sleeps in known functions, while a second thread wants the GIL. Needs only built-in modules."""

import _thread
import time


def poll():
    while True:
        time.sleep(0.001)


def compute():
    until = time.thread_time() + 1
    while time.thread_time() < until:
        sum(map(square, range(2000)))


def square(number):
    return number * number


def hoard():
    return [bytearray(1 << 20) for _ in range(8)]


def nap():
    time.sleep(2)


time.sleep(2)  # while the recorder finds the interpreter
_thread.start_new_thread(poll, ())
compute()
kept = hoard()
nap()
