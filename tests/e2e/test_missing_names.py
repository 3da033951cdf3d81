"""What report and info say about frames without a name."""

import base64
import json
import re
import zlib
from pathlib import Path

import pytest

from support.binaries import split_debug_file
from support.profile_file import KERNEL, STRIPPED, UNREADABLE, Binary, Location, Recording, WallRecording, function


@pytest.fixture
def says(dwell, tmp_path):
    """says(binary, percent) gives the words of report and of info, with that much unnamed in the binary."""

    def run(binary, percent=60):
        recording = Recording().add(function(Binary("/opt/app"), "main"), count=100 - percent)
        recording.add(Location(binary, address=0x1000), count=percent)
        (tmp_path / "profile.dwell").write_bytes(bytes(recording))
        return [" ".join(dwell(command).stdout.split()) for command in ("report", "info")]

    return run


def examine(dwell, path):
    if not Path(path).exists():
        pytest.skip(f"needs {path}")
    return json.loads(dwell("doctor", "--json", path, status=None).stdout)["binaries"][0]


@pytest.mark.parametrize(
    ("lacking", "words"),
    [
        (Binary("/x/libz.so", "bb22cc", STRIPPED), ["libz.so is stripped", "DIR/.build-id/bb/22cc.debug"]),
        (Binary("/x/libz.so", "", STRIPPED), ["no build id", "record again"]),
        (Binary("/x/libz.so", "bb22cc"), ["libz.so had no symbols for that code"]),
        (Binary("/x/gone", flags=UNREADABLE), ["gone could not be read"]),
        (Binary("[anon]", flags=UNREADABLE), ["generated code"]),
        (Binary("[kernel]", flags=KERNEL), ["/proc/kallsyms"]),
        (Binary("/x/\x1b[2J", "\x1b[2J", STRIPPED), ["is stripped"]),
    ],
)
def test_each_cause_is_told(says, lacking, words):
    for text in says(lacking):
        assert all(part in text for part in words)
        assert "\x1b" not in text


def test_report_keeps_quiet_about_a_small_share(says):
    report, info = says(Binary("/x/libz.so", "bb22cc", STRIPPED), percent=4)
    assert "is stripped" not in report
    assert "4.0% /x/libz.so is stripped" in info


def test_the_largest_gaps_come_first(dwell, tmp_path):
    recording = Recording()
    for number in range(10):
        library = Binary(f"/x/lib{number}", flags=STRIPPED)
        recording.add(function(library, "named"), count=40 - 2 * number).add(Location(library), count=20 + number)
    (tmp_path / "profile.dwell").write_bytes(bytes(recording))
    assert [gap["binary"] for gap in dwell.json("info")["missing_names"]] == [f"/x/lib{n}" for n in range(9, 1, -1)]


def test_a_package_is_named_only_for_the_same_build(dwell, says):
    sleep = examine(dwell, "/usr/bin/sleep")
    if sleep["debug_file"] or not Path("/var/lib/dpkg/info/coreutils.list").exists():
        pytest.skip("needs dpkg's coreutils, without coreutils-dbgsym")
    assert all("Install coreutils-dbgsym" in text for text in says(Binary(sleep["path"], sleep["build_id"], STRIPPED)))
    assert not any("coreutils" in text for text in says(Binary(sleep["path"], "bb22cc", STRIPPED)))


def test_an_installed_debug_file_is_pointed_out(dwell, says):
    libc = examine(dwell, "/lib/x86_64-linux-gnu/libc.so.6")
    if not libc["debug_file"]:
        pytest.skip("needs libc6-dbg")
    for text in says(Binary("/elsewhere/libc.so.6", libc["build_id"], STRIPPED)):
        assert "installed here: add --debug-dir /usr/lib/debug" in text


def test_the_advice_works(dwell, build, tmp_path):
    dwell.profile(split_debug_file(build("shares.c"), tmp_path / "app", tmp_path / "DIR"), 100)
    (debug_file,) = tmp_path.glob("DIR/.build-id/*/*")
    assert str(debug_file.relative_to(tmp_path)) in dwell("report").stdout
    assert "app is stripped" not in dwell("report", "--debug-dir", "DIR").stdout


@pytest.mark.parametrize("metric", ["wall", "wait"])
def test_a_program_that_only_waits_gets_the_advice(dwell, tmp_path, metric):
    stack = Location(Binary("/x/idle", "bb22cc", STRIPPED)), function(Binary("/lib/libc.so.6"), "pause")
    stack += (function(Binary("[kernel]", flags=KERNEL), "schedule"),)
    (tmp_path / "profile.dwell").write_bytes(bytes(WallRecording().wait(*stack, cause="sleep", length=10**9)))
    assert "100.0% is in functions without a name: idle is stripped" in dwell("report", "--metric", metric).stdout


@pytest.mark.parametrize(("running", "share"), [(0, "100.0%"), (100, "30.0%")])
def test_the_page_gives_the_advice_of_the_report(dwell, tmp_path, running, share):
    unnamed, libc = Location(Binary("/x/app", "bb22cc", STRIPPED)), Binary("/lib/libc.so.6")
    recording = WallRecording().wait(unnamed, function(libc, "pause"), cause="sleep", length=10**11)
    if running:
        recording.run(unnamed, count=30).run(function(libc, "memcpy"), count=running - 30)
    (tmp_path / "profile.dwell").write_bytes(bytes(recording))
    advice = f"{share} is in functions without a name: app is stripped"
    assert advice in dwell("report").stdout
    data = re.search(r'<script id="data"[^>]*>([^<]*)', dwell("export", "-f", "html").stdout)[1]
    assert advice.encode() in zlib.decompress(base64.b64decode(data))
