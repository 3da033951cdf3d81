"""The server's store as a user meets it: what comes back, the limit of the disk, a full disk, and damage."""

import contextlib
import random
import signal
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.processes import wait_for
from support.server import CPU, serving

MIB = 2**20
STACKS = 400  # of one push


def novel(number: int) -> str:
    """Stacks that no other push has, and that do not compress."""
    dice = random.Random(number)
    return "".join(f"main;push{number};{dice.randbytes(16).hex()} 1\n" for _ in range(STACKS))


def pushes_held(server) -> float:
    now_ms = int(time.time() * 1000)
    range_ms = {"start": now_ms - 600_000, "end": now_ms + 1000}
    reply = server.call("SelectMergeStacktraces", profileTypeID=CPU, labelSelector="{}", maxNodes=2, **range_ms)
    return int(reply["flamegraph"].get("total", 0)) / (STACKS * 10**7)


def stop(server) -> None:
    server.process.terminate()
    assert server.process.wait() == 0


def test_a_recording_shows_as_it_did_before_it_was_pushed(dwell, server, build):
    dwell("record", "-e", "cpu", build("shares.c", "-g"), 200)
    dwell("export", "-f", "pprof", "-o", "pushed.pb.gz")
    server.ingest("app", (dwell.folder / "pushed.pb.gz").read_bytes(), format="pprof")
    server.folded('{service_name="app"}')

    def stacks(file: str, *options: str) -> list[str]:
        lines = dwell("export", file, "-f", "folded", "--metric", "cpu", *options).stdout.splitlines()
        return sorted(line.removeprefix("app;").removeprefix("shares;") for line in lines)

    for options in ((), ("--lines",)):
        assert stacks("found.dwell", *options) == stacks("pushed.pb.gz", *options) != []


def test_the_folder_keeps_to_max_disk_while_queries_run(dwell, serve):
    server = serve("--max-disk", "1M")

    def work(number: int) -> None:
        server.ingest("app", novel(number))
        assert sum(path.stat().st_size for path in (dwell.folder / "data").iterdir()) <= MIB
        assert number % 4 or pushes_held(server).is_integer()

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(80)))
    work(80)
    held = {stack[-2] for stack in server.folded().weights}
    assert "push80" in held and "push0" not in held
    assert len(held) == pushes_held(server) > 15


@pytest.mark.root
def test_a_full_disk(dwell, spawn):
    """It answers, starts again, and takes pushes once there is room: that of other files, or of what it has dropped."""
    (dwell.folder / "data").mkdir()
    script = "mount -t tmpfs -o size=2m none data && head -c 500k /dev/zero >data/filler && exec sleep 600"
    holder = spawn("unshare", "--mount", "sh", "-c", script, cwd=dwell.folder)
    wait_for(lambda: Path(f"/proc/{holder.pid}/comm").read_text() == "sleep\n", "the small disk")
    inside = dwell.under("nsenter", "--mount", "--wd", "--target", holder.pid)

    def fill(server, stored: int) -> int:
        while (reply := server.ingest("app", novel(stored), status=None)).status == 200:
            stored += 1
        assert reply.status >= 500 and "disk is full" in reply.text
        assert pushes_held(server) == stored
        return stored

    with serving(inside) as server:
        first = fill(server, 0)
    with serving(inside) as server:
        assert pushes_held(server) == first > 0
        Path(f"/proc/{holder.pid}/cwd/data/filler").unlink()
        assert fill(server, first) > first
    with serving(inside, "--retention", "1s") as server:
        wait_for(lambda: pushes_held(server) == 0, "the old data to expire")
        wait_for(lambda: server.ingest("app", novel(0), status=None).status == 200, "room for a push")


@pytest.mark.parametrize("way", ["vacuum", "backup"])
def test_sqlite_can_back_up_a_running_server(dwell, serve, way):
    server = serve()
    for number in range(10):
        server.ingest("app", novel(number))
    stop(server)
    server = serve()
    server.ingest("app", novel(10))  # which changes pages that have been in the file, and leaves them in the log
    copy = dwell.folder / "copy/dwell.db"
    copy.parent.mkdir()
    with contextlib.closing(sqlite3.connect(f"file:{dwell.folder}/data/dwell.db?mode=ro", uri=True)) as database:
        if way == "vacuum":
            database.execute("VACUUM INTO ?", [str(copy)])
        else:
            with contextlib.closing(sqlite3.connect(copy)) as target:
                database.backup(target)
    server.ingest("app", novel(11))

    restored = serve("--data", "copy")
    assert pushes_held(restored) == 11
    restored.ingest("app", novel(12))
    stop(restored)
    assert pushes_held(serve("--data", "copy")) == pushes_held(server) == 12


def test_a_look_with_sqlite_after_a_crash_harms_nothing(dwell, serve):
    """The last connection to close moves the log into the database."""
    for number in range(2):
        server = serve()
        server.ingest("app", novel(number))
        server.process.send_signal(signal.SIGKILL if number else signal.SIGTERM)
        server.process.wait()
    with contextlib.closing(sqlite3.connect(dwell.folder / "data/dwell.db")) as database:
        assert database.execute("SELECT count(*) FROM entries").fetchone() == (2,)
    assert pushes_held(serve()) == 2


def test_a_newer_version_is_refused(dwell, server):
    stop(server)
    with contextlib.closing(sqlite3.connect(dwell.folder / "data/dwell.db")) as database:
        database.execute("PRAGMA user_version = 99")
    refusal = dwell("serve", "--listen", "127.0.0.1:0", "--data", "data", status=2).stderr
    assert "data/dwell.db: it is of version 99" in refusal


def test_damage_is_reported_and_pushes_go_on(dwell, serve):
    server = serve()
    for number in range(10):
        server.ingest("old", novel(number))
    stop(server)
    path = dwell.folder / "data/dwell.db"
    with contextlib.closing(sqlite3.connect(f"file:{path}?immutable=1", uri=True)) as database:
        (names,) = database.execute("SELECT records FROM chunks WHERE kind = 0 AND number = 20").fetchone()
    path.write_bytes(path.read_bytes().replace(names[100:120], bytes(20)))

    server = serve()
    refusal = dwell("query", "--url", server.url, '{service_name="old"}', "-o", "old.dwell", status=2).stderr
    assert "the stored data is damaged" in refusal
    server.ingest("new", "main 1\n")
    assert server.folded('{service_name="new"}').total == 10**7
