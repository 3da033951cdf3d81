"""Usage: python_shapes.py MILLISECONDS SHAPE...: spends that much CPU time in each of these ways."""

import asyncio
import contextlib
import ctypes
import os
import sys
import threading
import time
import zlib

SECONDS = int(sys.argv[1]) / 1000


def spin(seconds=SECONDS):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for number in range(2000):
            number * number


class Shop:
    def __init__(self):
        self.count()  # in __init__

    def count(self):
        def nested():
            spin()  # in nested

        nested()


def method():
    Shop()


def key(_):
    spin()


def compare(*_):
    spin()
    return 0


def callback():
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, ctypes.CFUNCTYPE(ctypes.c_int)(compare))


def produce():
    yield
    spin()
    yield


def generator():
    for _ in produce():
        pass


async def fetch():
    await asyncio.sleep(0)
    spin()


async def serve():
    await fetch()


def coroutine():
    asyncio.run(serve())


async def tidy():
    try:
        await asyncio.sleep(0)
    finally:
        spin()


async def relay():
    await tidy()


def thrown():
    """As when a task is cancelled."""
    task = relay()
    task.send(None)
    with contextlib.suppress(KeyError):
        task.throw(KeyError)


def second_interpreter():
    import _xxsubinterpreters as interpreters

    loop = f"end = time.thread_time() + {SECONDS}\nwhile time.thread_time() < end:\n for _ in range(2000): pass"
    interpreters.run_string(interpreters.create(), f"import time\n{loop}")


def größe():
    計算()


def 計算():
    𠮷()


def 𠮷():
    spin()


def alphabets():
    größe()


def squeeze():
    data = os.urandom(1 << 16)
    end = time.thread_time() + SECONDS
    while time.thread_time() < end:
        zlib.compress(data)


def threads():
    """One of them holds the GIL while the other runs without it."""
    workers = [threading.Thread(target=squeeze), threading.Thread(target=key, args=[0])]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


def in_child():
    spin()
    os._exit(0)


def forked():
    if os.fork() == 0:
        in_child()
    os.wait()


def generated():
    """Each function is freed before the next is made, which then has the same address."""
    for number in range(100, 200):
        names = {"helper": (even, odd)[number % 2]}
        exec(compile(f"def made_{number}(): helper()", f"<text {number}>", "exec"), names)
        names[f"made_{number}"]()
        names.clear()


def even():
    spin(SECONDS / 100)


def odd():
    spin(SECONDS / 100)


def descend(depth, seconds):
    return descend(depth - 1, seconds) if depth else spin(seconds)


def deep():
    descend(60, SECONDS)


def abyss():
    sys.setrecursionlimit(5000)
    descend(1500, SECONDS / 2)


def huge():
    class Path(str):
        pass

    names = {"name": "n" * 100_000, "file": Path("/odd/\udcff/" + "f" * 100_000)}
    code = key.__code__.replace(co_name=names["name"], co_filename=names["file"])
    key.__code__ = code.replace(co_qualname=names["name"]) if sys.version_info >= (3, 11) else code
    key(0)


def nap():
    time.sleep(SECONDS)


def settle():
    """On a busy machine the recorder may not have seen the interpreter yet."""
    spin()
    time.sleep(0.05)


def announce():
    print(flush=True)


def forever():
    while True:
        method()


for shape in sys.argv[2:]:
    globals()[shape]()
