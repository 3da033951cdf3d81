"""script.py [hoard]: computes and sleeps while a second thread wants the GIL, or allocates. Only built-in modules."""

import _thread
import sys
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
if "hoard" in sys.argv:
    kept = hoard()
else:
    _thread.start_new_thread(poll, ())
    compute()
    nap()
