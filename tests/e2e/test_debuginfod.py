"""Debug files from a debuginfod server, and servers that misbehave."""

import contextlib
import gzip
import os
import pty
import select
import shutil
import socket
import struct
import subprocess
from pathlib import Path

import pytest

from support import ROOT
from support.binaries import build_id_of, split_debug_file
from support.debuginfod import serving
from support.processes import wait_for
from support.profile_file import STRIPPED, Binary, Location, Recording

OFF = "--no-debuginfod"
RECORD = ("record", "-e", "cpu")


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def server(monkeypatch, cache):
    with serving() as server:
        monkeypatch.setenv("DEBUGINFOD_URLS", server.url)
        monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(cache))
        monkeypatch.setenv("no_proxy", "*")
        yield server


class App:
    """A stripped program whose debug file the server has, and a profile in which it has no names."""

    def __init__(self, program, folder, server):
        self.path = split_debug_file(program, folder / "app", folder / "store")
        self.build_id = build_id_of(program)
        self.key = f"{self.build_id}/debuginfo"
        self.debug_bytes = server.answers[self.key] = next(folder.glob("store/.build-id/*/*")).read_bytes()
        symbols = subprocess.check_output(["nm", program], text=True).splitlines()
        self.address = next(int(line.split()[0], 16) for line in symbols if line.endswith(" main"))
        self.location = Location(Binary("/gone/app", self.build_id, STRIPPED), address=self.address)
        (folder / "bare.dwell").write_bytes(bytes(Recording().add(self.location, count=10)))


@pytest.fixture
def app(build, tmp_path, server):
    return App(build("shares.c", "-g"), tmp_path, server)


def is_named(stacks):
    return stacks.calling("main;parse;crunch").total > 0.3 * stacks.total


def export(dwell, *options):
    return dwell("export", "-f", "folded", "bare.dwell", *options, timeout=20)


def downloaded(cache):
    return list(cache.glob("*/debuginfo*"))


def silent(handler):
    handler.server.closing.wait()


def stalls_halfway(handler):
    handler.begin({"Content-Length": 2 << 20})
    handler.wfile.write(bytes(1 << 19))
    handler.server.closing.wait(0.3)
    handler.wfile.write(bytes(1 << 19))
    silent(handler)


def drips(handler):
    handler.begin({"Content-Length": 1 << 20})
    while not handler.server.closing.wait(0.01):
        handler.wfile.write(b"x")


def endless(handler):
    handler.begin({})
    while True:
        handler.wfile.write(bytes(1 << 16))


def bomb(handler):
    body = gzip.compress(bytes(16 << 20))
    handler.begin({"Content-Encoding": "gzip", "Content-Length": len(body)})
    handler.wfile.write(body)


def hangs_up(handler):
    handler.begin({"Content-Length": 1 << 20})
    handler.wfile.write(bytes(1000))


def resets(handler):
    hangs_up(handler)
    handler.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    os.close(handler.connection.detach())


def test_a_recording_keeps_the_names_and_lines(recorder, app, server, tmp_path):
    done = recorder(*RECORD, app.path, 200)
    assert "debuginfod" not in done.stderr
    assert is_named(recorder.folded(OFF))
    assert "shares.c:" in recorder("export", "-f", "folded", "--lines", OFF).stdout
    assert [(path.name, path.stat().st_mode & 0o777) for path in tmp_path.glob("profile*")] == [
        ("profile.dwell", 0o600)
    ]

    recorder(*RECORD, app.path, 200)
    assert is_named(recorder.folded(OFF))
    assert server.requests.count(app.key) == 1


def test_nothing_is_asked_while_the_program_runs(recorder, app, server, tmp_path):
    seen = []

    def answer(handler):
        seen.append(((tmp_path / "ended").exists(), recorder.json("info", OFF)["complete"]))
        handler.send_error(404)

    server.answers[app.key] = answer
    done = recorder(*RECORD, "sh", "-c", "./app 200; sleep 0.3; env; touch ended; exit 7", status=7)
    assert seen == [(True, True)]
    assert sorted(line.split("=")[0] for line in done.stdout.splitlines() if line.startswith("DEBUGINFOD")) == [
        "DEBUGINFOD_CACHE_PATH",
        "DEBUGINFOD_URLS",
    ]


def test_recording_to_another_format(recorder, app, tmp_path):
    recorder(*RECORD, "-o", "flame.svg", app.path, 200)
    assert "crunch" in (tmp_path / "flame.svg").read_text()
    assert [path.name for path in tmp_path.glob("flame*")] == ["flame.svg"]


def test_a_pipe_gets_only_what_is_cached(recorder, app, server, tmp_path):
    def piped():
        (tmp_path / "piped.dwell").write_bytes(recorder(*RECORD, "-o", "-", app.path, 200, input=b"").stdout)
        return recorder.folded("piped.dwell", OFF)

    assert not is_named(piped())
    assert not server.requests
    assert is_named(recorder.folded("piped.dwell"))
    assert is_named(piped())


def test_a_kill_leaves_the_recording_and_no_partial_file(recorder, app, server, spawn, cache):
    server.answers[app.key] = stalls_halfway
    process = spawn(*recorder.command(*RECORD, app.path, 200))
    wait_for(lambda: app.key in server.requests, "the request")
    process.kill()
    wait_for(lambda: not list(cache.glob(f"{app.key}*")), "the partial file to go")
    assert recorder.json("info", OFF)["complete"]


def test_a_newer_recording_is_not_overwritten(recorder, app, server, tmp_path):
    def answer(handler):
        os.rename(shutil.copy(tmp_path / "bare.dwell", tmp_path / "newer"), tmp_path / "profile.dwell")
        handler.begin({})
        handler.wfile.write(app.debug_bytes)

    server.answers[app.key] = answer
    assert "profile.dwell has been moved or replaced" in recorder(*RECORD, app.path, 200).stderr
    assert (tmp_path / "profile.dwell").read_bytes() == (tmp_path / "bare.dwell").read_bytes()


def test_reading_asks_unless_forbidden(dwell, app, server):
    assert "main" not in export(dwell, OFF).stdout
    assert not server.requests
    assert "main" in export(dwell).stdout
    assert "main" not in export(dwell, OFF).stdout


def test_local_files_come_first(dwell, app, server):
    assert "main" in export(dwell, "--debug-dir", "store").stdout
    assert "shares.c" in dwell("symbolize", "-e", app.path, "--debug-dir", "store", hex(app.address)).stdout
    assert not server.requests


def test_the_costliest_binary_comes_first(dwell, server, tmp_path):
    recording = Recording()
    for build_id, count in (("aaaa", 1), ("bbbb", 9), ("cccc", 5), ("../x", 7)):
        recording.add(Location(Binary(f"/gone/{count}", build_id, STRIPPED), address=0x1000), count=count)
    (tmp_path / "bare.dwell").write_bytes(bytes(recording))
    assert export(dwell).stderr == ""
    assert server.requests == ["bbbb/debuginfo", "cccc/debuginfo", "aaaa/debuginfo"]


def test_annotate_gets_the_binary_and_the_source(dwell, build, server, tmp_path):
    workloads = ROOT / "tests/e2e/workloads"
    app = App(build("shares.c", "-g", f"-fdebug-prefix-map={workloads}=/gone"), tmp_path, server)
    executable, source = f"{app.build_id}/executable", f"{app.build_id}/source/gone/shares.c"
    server.answers[executable] = app.path.read_bytes()
    server.answers[source] = (workloads / "shares.c").read_bytes()
    for _ in range(2):
        done = dwell("annotate", "bare.dwell", "--function", "main")
        assert "int main(int argc" in done.stdout
        assert "call parse" in " ".join(done.stdout.split())
    assert [server.requests.count(name) for name in (app.key, executable, source)] == [1, 1, 1]


@pytest.mark.parametrize("command", ["symbolize", "export"])
def test_the_shared_file_of_dwz(dwell, build, server, tmp_path, command):
    for name in ("one", "two"):
        shutil.copy(build("shares.c", "-g"), tmp_path / name)
    subprocess.run(["dwz", "-m", "common", "-M", "/gone/common", "one", "two"], cwd=tmp_path, check=True)
    app = App(tmp_path / "one", tmp_path, server)
    shared = f"{build_id_of(tmp_path / 'common')}/debuginfo"
    server.answers[shared] = (tmp_path / "common").read_bytes()
    done = export(dwell, "--lines") if command == "export" else dwell(command, "-e", app.path, hex(app.address))
    assert ("shares.c:" in done.stdout, done.stderr) == (True, "")
    assert server.requests == [app.key, shared]


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (silent, "gave up after"),
        (drips, "gave up after"),
        (endless, "DEBUGINFOD_MAXSIZE"),
        (bomb, "DEBUGINFOD_MAXSIZE"),
        (bytes(2 << 20), "DEBUGINFOD_MAXSIZE"),
        (hangs_up, "broke off"),
        (resets, "reset"),
        (b"<html>Sign in</html>", "not a whole ELF file"),
        ("cut", "not a whole ELF file"),
        ("other", "another build id"),
    ],
    ids=lambda value: "bytes" if isinstance(value, bytes) else None,
)
def test_a_bad_server_costs_one_line_and_leaves_nothing(dwell, app, server, cache, monkeypatch, answer, words):
    monkeypatch.setenv("DEBUGINFOD_MAXSIZE", str(1 << 20))
    other = app.debug_bytes.replace(bytes.fromhex(app.build_id), bytes(20))
    server.answers[app.key] = {"cut": app.debug_bytes[:-100], "other": other}.get(answer, answer)
    done = export(dwell, "--debuginfod-timeout", "1s" if words == "gave up after" else "15s")
    assert done.stdout == export(dwell, OFF).stdout
    (line,) = done.stderr.splitlines()
    assert words in line
    assert " app" in line
    assert not downloaded(cache)

    server.answers[app.key] = app.debug_bytes
    assert "main" in export(dwell).stdout


def test_no_server_listens(dwell, app, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        assert "app: cannot connect" in export(dwell).stderr


def test_a_bad_file_in_the_cache_is_replaced(dwell, app, cache):
    (cache / app.key).parent.mkdir(parents=True)
    (cache / app.key).write_bytes(b"rubbish")
    assert "main" in export(dwell).stdout


@pytest.mark.parametrize("variable", ["DEBUGINFOD_CACHE_PATH", "XDG_CACHE_HOME", "HOME"])
def test_only_a_download_needs_the_library(dwell, app, tmp_path, monkeypatch, variable):
    monkeypatch.delenv("DEBUGINFOD_CACHE_PATH")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv(variable, str(tmp_path))
    (tmp_path / "libdebuginfod.so.1").write_text("not a library")
    without = dwell.under("env", f"LD_LIBRARY_PATH={tmp_path}")
    assert "needs the package libdebuginfod1" in export(without).stderr
    export(dwell)
    done = export(without)
    assert ("main" in done.stdout, done.stderr) == (True, "")


@pytest.mark.root
def test_root_leaves_a_users_cache_to_the_user(dwell, app, session_folder, monkeypatch):
    home = session_folder / "debuginfod-home"
    home.mkdir()
    os.chown(home, 65534, 65534)
    monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(home / "cache"))
    assert "main" in export(dwell).stdout
    assert {path.stat().st_uid for path in Path(home).rglob("*")} == {65534}


def read_until(screen, wanted):
    shown = b""
    with contextlib.suppress(OSError):  # EIO is the end
        while wanted not in shown and select.select([screen], [], [], 20)[0]:
            shown += screen.read(4096)
    assert wanted in shown


@pytest.mark.parametrize(
    ("answer", "bar"), [(stalls_halfway, b"app [######......] 50% of 2.00 MiB"), (silent, b"app: waiting")]
)
def test_ctrl_c_skips_to_a_whole_result(recorder, app, server, spawn, cache, answer, bar):
    server.answers[app.key] = answer
    controller, terminal = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    # Opening the terminal makes it the session's own, so that it turns the key into a signal.
    shell = ("sh", "-c", 'exec env --default-signal=INT TERM=xterm "$@" <"$0"', os.ttyname(terminal))
    process = spawn(*recorder.under(*shell).command(*RECORD, app.path, 200), **streams)
    os.close(terminal)
    with open(controller, "r+b", buffering=0) as screen:
        read_until(screen, bar)
        screen.write(b"\x03")
        read_until(screen, b"\r\x1b[Kdwell: debuginfod: skipped app and the rest")
        assert process.wait(10) == 0
    assert recorder.json("info", OFF)["complete"]
    assert not downloaded(cache)


def test_advice_names_the_variable_until_it_is_set(dwell, app):
    unset = dwell.under("env", "-u", "DEBUGINFOD_URLS")
    for command in (("report", "bare.dwell", OFF), ("doctor", app.path)):
        assert "set DEBUGINFOD_URLS" in " ".join(unset(*command, status=None).stdout.split())
        assert "set DEBUGINFOD_URLS" not in " ".join(dwell(*command, status=None).stdout.split())
