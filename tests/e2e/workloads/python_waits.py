"""Threads that wait in known places: python_waits.py SCENE [NUMBER]. It runs on Python 3.9 and later."""

import ctypes
import os
import queue
import sys
import threading
import time


def start(function, *arguments):
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread


def sleep_long():
    time.sleep(600)


def read_pipe():
    os.read(os.pipe()[0], 1)


def get_from_queue():
    queue.Queue().get()


def get_from_simple_queue():
    queue.SimpleQueue().get()


def await_event():
    threading.Event().wait()


def take_lock(lock):
    with lock:
        pass


def join_sleeper():
    start(sleep_long).join()


def start_idlers():
    lock = threading.Lock()
    lock.acquire()
    start(take_lock, lock)
    for function in (read_pipe, get_from_queue, get_from_simple_queue, await_event, join_sleeper):
        start(function)


def poll_often(done):
    while not done:
        time.sleep(0.001)


def hog_in_python():
    until = time.thread_time() + 0.15
    while time.thread_time() < until:
        for _ in range(10000):
            pass


def hog_in_c():
    until = time.thread_time() + 0.15
    while time.thread_time() < until:
        sum(range(2_000_000))


def sleep_with_gil():
    ctypes.PyDLL(None).usleep(150_000)


def hog(*functions):
    start_idlers()
    done = []
    pollers = [start(poll_often, done) for _ in range(3)]
    for function in functions:
        function()
    done.append(True)
    for poller in pollers:
        poller.join()


def descend(depth):
    return descend(depth - 1) if depth else await_event()


def hang(thread_count):
    start_idlers()
    for number in range(thread_count):
        start(descend, number % 40)
    print("ready", flush=True)
    sys.stdin.read()


def hang_with_gil():
    start(poll_often, [])
    print("ready", flush=True)
    ctypes.PyDLL(None).pause()


SUBINTERPRETER = """
import threading, time
done = []
def poll():
    while not done:
        time.sleep(0.001)
def {name}():
    until = time.thread_time() + 0.2
    while time.thread_time() < until:
        sum(range(1000))
rivals = [threading.Thread(target=poll) for _ in range({rivals})]
for rival in rivals:
    rival.start()
{name}()
done.append(True)
for rival in rivals:
    rival.join()
"""


def run_interpreters():
    interpreters = __import__("_interpreters" if sys.version_info >= (3, 13) else "_xxsubinterpreters")

    def run(name, rivals):
        interpreter = interpreters.create()
        interpreters.run_string(interpreter, SUBINTERPRETER.format(name=name, rivals=rivals))
        interpreters.destroy(interpreter)

    for thread in (start(run, "spin_with_rivals", 3), start(run, "spin_alone", 0)):
        thread.join()


def make_small():
    return bytearray(100_000)


def make_large():
    return bytearray(300_000)


def allocate(count):
    """Both functions have the same native stack."""
    for _ in range(count):
        make_small()
        make_large()


def allocate_everywhere(count):
    allocate(count)
    start(allocate, count).join()
    if os.fork() == 0:
        allocate(count)
        os._exit(0)
    os.wait()


def main():
    scene, number = sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 0
    time.sleep(0.2)  # while the recorder finds the interpreter
    if scene == "hog":
        hog(hog_in_python, hog_in_c, sleep_with_gil)
    elif scene == "hang":
        hang(number)
    elif scene == "hang_with_gil":
        hang_with_gil()
    elif scene == "interpreters":
        run_interpreters()
    else:
        allocate_everywhere(number)


main()
