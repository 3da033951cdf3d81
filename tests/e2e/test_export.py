"""export: merging, the .dwell file, and what becomes of the output when something fails."""

import os
import resource
import signal
import stat
from pathlib import Path

import pytest

from support.profile_file import (
    END,
    PROBLEMS,
    RESTART,
    Binary,
    Location,
    Recording,
    file_of,
    function,
    section,
    tagged,
)

APP = Binary("/opt/app")
MAIN, SECRET = function(APP, "main"), function(Binary("/opt/secret"), "secret")
RECORDING = Recording().add(MAIN, weight=3).add(MAIN, SECRET, weight=4, time_us=5)
FOLDED = "app;main 3\napp;main;secret 4\n"


@pytest.fixture(autouse=True)
def profile(tmp_path):
    path = tmp_path / "profile.dwell"
    path.write_bytes(bytes(RECORDING))
    return path


def folded(dwell, *arguments):
    return dwell("export", "-f", "folded", *arguments).stdout


def test_the_name_decides_unless_the_format_is_given(dwell, tmp_path):
    dwell("export", "-o", "a.svg")
    dwell("export", "-o", "b.svg", "-f", "folded")
    assert "<svg" in (tmp_path / "a.svg").read_text()
    assert (tmp_path / "b.svg").read_text() == FOLDED
    assert "-f FORMAT" in dwell("export", "-o", "c.what", status=2).stderr
    assert "folded" in dwell("export", "-f", "what", status=2).stderr
    assert "-o flame.svg" in dwell("export", status=2).stderr


def test_merged_files_share_a_clock(dwell, tmp_path):
    later = Recording(start_unix_ns=RECORDING.start_unix_ns + 60 * 10**9).add(MAIN, weight=10)
    (tmp_path / "later").write_bytes(bytes(later))
    dwell("export", "later", "profile.dwell", "-o", "both.dwell")
    assert folded(dwell, "both.dwell") == "app;main 13\napp;main;secret 4\n"
    assert folded(dwell, "both.dwell", "--time", "1m..") == "app;main 10\n"
    assert dwell.json("info", "both.dwell")["duration_ns"] == 70 * 10**9


def test_a_merged_file_with_another_metric_is_not_dropped_in_silence(dwell, tmp_path):
    (tmp_path / "other").write_text("a 1\n")
    done = dwell("export", "profile.dwell", "other", "-f", "folded")
    assert done.stdout == FOLDED
    assert "other measures" in done.stderr


def test_a_selection_is_all_that_is_written_and_only_its_owner_reads_it(dwell, tmp_path):
    out = tmp_path / "part.dwell"
    out.touch(0o644)
    dwell("export", "--ignore", "secret", "-o", out)
    assert stat.S_IMODE(out.stat().st_mode) == 0o600
    assert folded(dwell, out) == "app;main 3\n"


def test_imported_values_survive(dwell):
    text = "_ZN1aEv;b_[k] 0.1\nc -7\nd 0\n"
    written = dwell("export", "-", "-f", "dwell", input=text.encode()).stdout
    assert dwell("export", "-", "-f", "folded", input=written).stdout == text.encode()


def test_a_cut_file_stays_incomplete(dwell, profile):
    profile.write_bytes(file_of(RECORDING.payload()))
    assert "profile.dwell: unfinished" in dwell("export", "-o", "copy.dwell").stderr
    assert folded(dwell, "copy.dwell") == FOLDED
    assert not dwell.json("info", "copy.dwell")["complete"]


def test_restart(dwell, profile):
    second = Recording(duration_ns=7).add(SECRET, weight=9)
    profile.write_bytes(file_of(RECORDING.payload(), tagged(RESTART, b"\0") + second.payload(), section(END, [(0,)])))
    assert folded(dwell) == FOLDED + "app;secret 9\n"
    assert dwell.json("info")["duration_ns"] == 7


def test_revisions_and_problems_reach_across_a_restart(dwell, profile):
    app, other = Binary("/app"), Binary("/other")
    first = Recording().add(Location(app, (("write", "", 0),), 16), Location(app, address=32))
    first.add(Location(other, (("main", "", 0),), 16), Location(app, address=48))
    second = Recording().revise(app, 16, ("__write", "a.c", 1, 2, 3), ("copy", "a.h", 4))
    second.revise(app, 32, ("local", "a.c", 5)).revise(app, 48, ("", "a.S", 6))
    problem = section(PROBLEMS, [(1, 2)])  # any string will do
    restart = tagged(RESTART, b"\0")
    profile.write_bytes(file_of(first.payload(), restart + second.payload() + problem, section(END, [(0,)])))
    dwell("export", "-o", "copy.dwell")
    for name in ("profile.dwell", "copy.dwell"):
        assert (
            folded(dwell, name, "--lines") == "app;main;[app+0x30] 1\napp;write (a.c:1);copy (a.h:4);local (a.c:5) 1\n"
        )
        problems = {row["path"]: row["problem"] for row in dwell.json("info", name)["binaries"]}
        assert problems == {"/app": "__write", "/other": None}


def test_later_versions(dwell, profile):
    payload = Recording(counters={99: 1}).add(MAIN, Location(kind=40), flags=1 << 20).payload() + tagged(500, b"\xff")
    end = section(END, [(0,)], more_columns=tagged(3, b"\xff") + tagged(70, b"\xff"))
    profile.write_bytes(file_of(payload, end, version=(1, 9)))
    done = dwell("export", "-f", "folded")
    assert done.stdout == "app;main;[unknown] 1\n"
    assert "later dwell" in done.stderr
    profile.write_bytes(file_of(payload, end, version=(2, 0)))
    assert "profile.dwell: written in version 2" in dwell("info", status=2).stderr


@pytest.mark.parametrize(
    "name", ["version1", "version1.1", "version1.2", "version1.2-heap", "version1.4", "version1.5"]
)
def test_a_recording_of_each_version_reads_as_it_did(dwell, name):
    data = Path(__file__).parent / "data"
    done = dwell("export", data / f"{name}.dwell", "-f", "folded", "--threads")
    assert (done.stdout, done.stderr) == ((data / f"{name}.folded").read_text(), "")


def test_a_recording_of_version_1_1_keeps_its_locks_and_lifetimes(dwell):
    path = Path(__file__).parent / "data/version1.1.dwell"
    info = dwell.json("info", path)
    assert (info["complete"], info["wait_samples"], info["lifetimes"]["lifetime_ns"]) == (True, 105, 4_439_655_200)
    (lock,) = dwell.json("waits", path)["locks"]
    assert lock["name"] == "table_lock"
    assert sum(holder["blame_ns"] for holder in lock["holders"]) == 54_353_152


def test_a_failure_leaves_the_old_file(dwell, tmp_path):
    def allow_small_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    (tmp_path / "old.svg").write_text("old")
    assert "absent" in dwell("export", "absent", "-o", "old.svg", status=2).stderr
    done = dwell("export", "-o", "old.svg", status=2, preexec_fn=allow_small_files)
    assert "old.svg: File too large" in done.stderr
    assert (tmp_path / "old.svg").read_text() == "old"
    assert sorted(os.listdir(tmp_path)) == ["old.svg", "profile.dwell"]


def test_a_file_may_replace_itself_and_a_link_is_followed(dwell, tmp_path):
    dwell("export", "profile.dwell", "profile.dwell", "-o", "profile.dwell")
    (tmp_path / "target").touch(0o640)
    (tmp_path / "link.folded").symlink_to("target")
    dwell("export", "-o", "link.folded")
    assert (tmp_path / "target").read_text() == "app;main 6\napp;main;secret 8\n"
    assert stat.S_IMODE((tmp_path / "target").stat().st_mode) == 0o640


def test_a_pipe_is_written_in_place(dwell, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        dwell("export", "-f", "folded", "-o", "pipe")
        assert pipe.read() == FOLDED
