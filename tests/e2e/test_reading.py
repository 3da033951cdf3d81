"""report, info and the selection options, on profiles whose contents are known exactly."""

import contextlib
import fcntl
import json
import os
import pty
import random
import re
import struct
import subprocess
import termios

import pytest

from support.profile_file import (
    EXEC,
    EXIT,
    KERNEL,
    STRIPPED,
    TRUNCATED,
    Binary,
    Location,
    Recording,
    function,
)

APP, LIBRARY = Binary("/opt/app", "aa11"), Binary("/lib/libz.so", "bb22", STRIPPED)
LINUX = Binary("[kernel]", flags=KERNEL)
MAIN, WORK, WRITE = function(APP, "main"), function(APP, "_ZN3app4workEi"), function(LINUX, "ksys_write")
INLINED = Location(APP, (("outer", "a.c", 7), ("inner", "b.h", 9)))
WORKER, TOOL = (10, 11, "app", "worker"), (20, 20, "tool", "tool")


@pytest.fixture(autouse=True)
def profile(tmp_path, monkeypatch):
    monkeypatch.delenv("COLUMNS", raising=False)
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("LC_ALL", "C")
    recording = Recording(counters={0: 3})
    recording.add(MAIN, WORK, count=40, flags=1)
    recording.add(MAIN, WORK, WORK, WRITE, count=20, time_us=1_000_000, flags=2)
    recording.add(MAIN, INLINED, count=10, time_us=2_000_000, thread=WORKER)
    for offset in (1, 2):
        cut = Location(LIBRARY, kind=TRUNCATED, address=4)
        recording.add(cut, Location(LIBRARY, address=0x1230 + offset, offset=offset), count=10, thread=TOOL)
    recording.add(Location(kind=EXEC), WRITE, count=6, thread=TOOL)
    recording.add(Location(kind=EXIT), WRITE, count=4, thread=TOOL)
    (tmp_path / "profile.dwell").write_bytes(bytes(recording))


def lines(dwell, *options):
    return dwell("export", "-f", "folded", *options).stdout.splitlines()


def test_names_of_frames(dwell):
    assert lines(dwell) == [
        "app;main;app::work 40",
        "app;main;app::work;app::work;ksys_write_[k] 20",
        "app;main;outer;inner 10",
        "tool;[exec];ksys_write_[k] 6",
        "tool;[exit];ksys_write_[k] 4",
        "tool;[truncated];[libz.so+0x1230] 20",
    ]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--focus inner --threads", ["app;worker;main;outer;inner 10"]),
        ("--thread work --no-inline", ["app;main;outer 10"]),
        ("--thread 11 --lines", ["app;main;outer (a.c:7);inner (b.h:9) 10"]),
        ("--process ^app$ --focus ksys --user", ["app;main;app::work;app::work 20"]),
        (r"--process 20 --ignore _\[k\]", ["tool;[truncated];[libz.so+0x1230] 20"]),
        ("--time 1s..2s", ["app;main;app::work;app::work;ksys_write_[k] 20"]),
        ("--time 1000.001ms..", ["app;main;outer;inner 10"]),
        ("--time ..1 --process app --metric cpu", ["app;main;app::work 40"]),
        ("--focus ^tool$", []),
    ],
)
def test_selection(dwell, options, expected):
    assert lines(dwell, *options.split()) == expected


def test_wall_is_the_default_and_idle_threads_can_be_left_out(dwell, tmp_path):
    recording = Recording().add(MAIN, thread=(10, 10, "app", "earlier name"))
    recording.add(MAIN, metric="wall", weight=5).add(WORK, metric="wall", weight=7, thread=WORKER)
    (tmp_path / "profile.dwell").write_bytes(bytes(recording))
    assert lines(dwell) == ["app;app::work 7", "app;main 5"]
    assert lines(dwell, "--no-idle") == ["app;main 5"]
    assert lines(dwell, "--metric", "cpu") == ["app;main 1"]


def test_folded_input_keeps_its_names(dwell, tmp_path):
    (tmp_path / "in").write_text("_ZN1a1bEv;read_[k] 2\n[truncated];c 1\nidle_[k] 4\n")
    assert lines(dwell, "in", "--user", "--threads") == ["[kernel] 4", "[truncated];c 1", "_ZN1a1bEv 2"]
    assert dwell.json("info", "in")["truncated_samples"] == 1
    assert "no times" in dwell("report", "in", "--time", "1s..", status=2).stderr
    assert "--focus" in dwell("report", "in", "--process", "a", status=2).stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--metric alloc", "no metric 'alloc' (it has: cpu)"),
        ("--focus (", "--focus: '(' is not a regular expression"),
        ("--callers [", "--callers: '[' is not a regular expression"),
        ("--ignore a --ignore b", "--ignore: given twice; to match either, write 'a|b'"),
        ("--time 5s", "not a range"),
        ("--time 5s..1s", "does not end after"),
        ("--time 1x..", "'1x' is not a duration"),
        ("--time 1e3..", "'1e3' is not a duration"),
        ("--limit -1", "not a whole number"),
        ("--sort name", "neither 'self' nor 'total'"),
        ("--table flat", "not one of functions, tree"),
        ("--debug-dir absent", "--debug-dir absent: No such file"),
        ("--sysroot profile.dwell", "Not a directory"),
    ],
)
def test_bad_selection(dwell, options, message):
    done = dwell("report", *options.split(), status=2)
    assert message in done.stderr
    assert not done.stdout


@pytest.mark.parametrize("command", ["report", "info", "export -f folded"])
def test_text_does_not_replace_a_recording(dwell, tmp_path, command):
    before = (tmp_path / "profile.dwell").read_bytes()
    assert "would overwrite a recording" in dwell(*command.split(), "-o", "profile.dwell", status=2).stderr
    assert (tmp_path / "profile.dwell").read_bytes() == before
    (tmp_path / "perf.data").write_bytes(b"PERFILE2" + bytes(96))
    assert "would overwrite a recording" in dwell(*command.split(), "-o", "perf.data", status=2).stderr


def test_an_export_sets_aside_a_recording_under_another_name(dwell, tmp_path):
    dwell("export", "-f", "dwell", "-o", "copy")
    before = (tmp_path / "copy").read_bytes()
    assert "now copy.old" in dwell("export", "-f", "folded", "-o", "copy").stderr
    assert (tmp_path / "copy.old").read_bytes() == before
    assert (tmp_path / "copy").read_text() == dwell("export", "-f", "folded").stdout


def test_a_row_of_several_functions_is_marked(dwell, tmp_path):
    recording = Recording()
    names = ["run", "run", "parse", "parse.cold", "parse.isra.0", "_Z3addi", "_Z3addd", "_Z3subi", "_Z3subi.cold"]
    for number, name in enumerate(names, 1):
        for offset in (1, 2):
            recording.add(Location(APP, ((name, "", 0),), address=0x100 * number + offset, offset=offset))
    (tmp_path / "profile.dwell").write_bytes(bytes(recording))
    rows = {row["name"]: (row["self"], row["several_functions"]) for row in dwell.json("report")["functions"]}
    assert rows == {"run": (4, True), "parse": (6, False), "add": (4, True), "sub": (4, False)}
    assert re.findall(r"(\w+) \(several\)", dwell("report").stdout) == ["add", "run"]


def test_functions(dwell):
    report = dwell.json("report", "--process", "app")
    assert (report["metric"], report["total"]) == ("cpu", 70)
    assert [(row["name"], row["self"], row["total"]) for row in report["functions"]] == [
        ("app::work", 40, 60),
        ("ksys_write_[k]", 20, 20),
        ("inner", 10, 10),
        ("main", 0, 70),
        ("outer", 0, 10),
    ]
    assert [row["name"] for row in dwell.json("report", "--sort=total", "-n2")["functions"]] == ["main", "app::work"]


def test_callers_and_callees(dwell):
    report = dwell.json("report", "--callers", "ksys", "--callees", "::work", "--process", "app")
    shapes = {key: [(row["depth"], row["name"], row["total"]) for row in report[key]] for key in ("callers", "callees")}
    assert shapes["callees"] == [(0, "app::work", 60), (1, "app::work", 20), (2, "ksys_write_[k]", 20)]
    assert [name for _, name, _ in shapes["callers"]] == ["ksys_write_[k]", "app::work", "app::work", "main", "app"]
    assert "ksys_write_[k] < app::work (x2) < main < app" in dwell("report", "--callers=ksys", "--process=app").stdout
    assert "no function matches 'absent'" in dwell("report", "--callees", "absent").stdout


def test_overview(dwell):
    text = dwell("report").stdout
    assert "100 samples at 999 Hz, 77.8% of stacks complete" in text
    assert "3 lost samples" in text
    assert re.search(r"40\.0% +40 ns +60\.0% +app +app::work\n", text)
    assert text.endswith(
        " total    self  call tree\n"
        " 70.0%          + app > main\n"
        " 60.0%   40.0%  | + app::work\n"
        " 20.0%   20.0%  | | > app::work > ksys_write_[k]\n"
        " 10.0%   10.0%  | ` outer > inner\n"
        " 30.0%          ` tool\n"
        " 20.0%   20.0%    + [truncated] > [libz.so+0x1230]\n"
        "  6.0%    6.0%    + [exec] > ksys_write_[k]\n"
        "  4.0%    4.0%    ` [exit] > ksys_write_[k]\n"
    )
    assert "(30.0% of 100 ns)" in dwell("report", "--process", "tool").stdout


def test_info(dwell):
    info = dwell.json("info")
    expected = {"collector": "bpf", "complete": True, "duration_ns": 10**10, "samples": 100, "lost_samples": 3}
    expected |= {"truncated_samples": 20, "exec_samples": 6, "exit_samples": 4, "complete_samples": 70}
    expected |= {"kernel_walked_samples": 40, "frame_pointer_samples": 20, "processes": 2, "threads": 3}
    assert {key: info[key] for key in expected} == expected
    assert info["metrics"] == {"cpu": {"unit": "nanoseconds", "total": 100, "samples": 100}}
    (cut,) = info["truncations"]
    assert (cut["reason"], cut["binary"], cut["samples"]) == ("no_unwind_info", "/lib/libz.so", 20)
    assert [(row["path"], row["build_id"], row["samples"], row["unnamed_samples"]) for row in info["binaries"]] == [
        ("/opt/app", "aa11", 70, 0),
        ("[kernel]", None, 30, 0),
        ("/lib/libz.so", "bb22", 20, 20),
    ]
    text = dwell("info").stdout
    assert all(part in text for part in ("77.8% complete", "-fasynchronous-unwind-tables", "libz.so (stripped)"))
    assert dwell.json("info", "--process", "app")["truncated_samples"] == 0


def rows(dwell, table, *options):
    return [tuple(row.values()) for row in dwell.json("report", "--table", table, *options)["rows"]]


def test_table_of_binaries(dwell):
    app, library = ("/opt/app", "aa11"), ("/lib/libz.so", "bb22", 20, 20, 20, 20)
    assert rows(dwell, "binaries") == [(*app, 50, 70, 0, 50), ("[kernel]", None, 30, 30, 0, 30), library]
    assert rows(dwell, "binaries", "--user") == [(*app, 70, 70, 0, 70), library, (None, None, 10, 10, 0, 10)]
    assert rows(dwell, "binaries", "--focus", "inner") == [(*app, 10, 10, 0, 10)]
    text = dwell("report", "--table", "binaries", "-n1").stdout
    assert re.search(r"50.0% +50 ns +70.0% +/opt/app\n +50.0% +in 2 more\n$", text)


def test_binaries_match_a_plain_count_on_random_stacks(dwell, tmp_path):
    chance, recording = random.Random(5), Recording()
    costs = {f"/lib/{number}": [0, 0] for number in range(6)}
    for _ in range(300):
        paths, weight = chance.choices(list(costs), k=chance.randint(1, 7)), chance.randint(1, 99)
        recording.add(*(function(Binary(path), "f") for path in paths), weight=weight)
        costs[paths[-1]][0] += weight
        for path in set(paths):
            costs[path][1] += weight
    (tmp_path / "profile.dwell").write_bytes(bytes(recording))
    found = [(row[0], list(row[2:4])) for row in rows(dwell, "binaries", "--sort", "total")]
    assert found == sorted(costs.items(), key=lambda item: -item[1][1])


def test_tables_of_processes_and_threads(dwell):
    assert rows(dwell, "processes") == [(10, "app", 70, 70), (20, "tool", 30, 30)]
    assert rows(dwell, "processes", "--time", "2s..") == [(10, "app", 10, 10)]
    assert rows(dwell, "threads") == [
        (10, "app", 10, "app", 60, 60),
        (20, "tool", 20, "tool", 30, 30),
        (10, "app", 11, "worker", 10, 10),
    ]
    assert re.search(r"10.0% +10 ns +11 +10 +app +worker\n", dwell("report", "--table", "threads").stdout)
    assert re.search(r"10 ns +11 +worker\n", dwell.under("env", "COLUMNS=50")("report", "--table", "threads").stdout)
    assert re.search(r"30.0% +30 ns +20 +tool\n", dwell("report", "--table", "processes").stdout)


def test_folded_stacks_have_no_binaries_or_processes(dwell, tmp_path):
    (tmp_path / "stacks").write_text("a;b 3\na 2\n")
    assert rows(dwell, "binaries", "stacks") == [(None, None, 5, 5, 0, 2)]
    assert rows(dwell, "processes", "stacks") == [(0, None, 5, 2)]


def test_no_samples(dwell, tmp_path):
    assert "selection leaves no samples" in dwell("report", "--focus", "absent").stdout
    (tmp_path / "profile.dwell").write_bytes(bytes(Recording()))
    assert "no samples" in dwell("report").stdout
    assert dwell.json("report", "--table", "tree")["tree"] == []
    assert dwell.json("info")["samples"] == 0


def test_names_stay_text(dwell, tmp_path):
    hostile = b'\x1b[2J"\\\xff\n'
    recording = Recording(target="\x1b]0;x\x07").add(function(Binary("/\x1b[1m", "\x1b"), hostile), metric="\x1b[0m")
    (tmp_path / "profile.dwell").write_bytes(bytes(recording))
    for command in (["report"], ["info"], ["report", "--json"], ["info", "--json"], ["report", "--metric=x"]):
        done = dwell(*command, input=b"", status=None)
        assert not re.search("[\x00-\x09\x0b-\x1f]", (done.stdout + done.stderr).decode("utf-8"))
    assert json.loads(dwell("report", "--json", input=b"").stdout)["functions"][0]["name"].startswith('\x1b[2J"\\')


@pytest.mark.parametrize("columns", [40, 80, 133])
@pytest.mark.parametrize("options", [[], ["--table=tree", "-n200"], ["--callers=f1"], ["--callees=f1"]])
def test_text_keeps_within_the_width(dwell, tmp_path, columns, options):
    generator, recording, stack = random.Random(1), Recording(), []
    for _ in range(300):
        stack = stack[: generator.randint(max(len(stack) - 9, 0), len(stack))]
        stack += [function(APP, f"f{generator.randrange(99)}" + "é" * generator.choice([0, 9, 200])) for _ in range(5)]
        recording.add(*stack, weight=generator.randrange(1, 10**9))
    (tmp_path / "profile.dwell").write_bytes(bytes(recording))
    for locale in ("C", "C.UTF-8"):
        done = dwell("report", *options, input=b"", env={"COLUMNS": str(columns), "LC_ALL": locale})
        widths = [len(line) for line in done.stdout.decode().splitlines()]
        assert len(widths) > 10
        assert max(widths) == columns


@pytest.mark.parametrize(("variables", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)])
def test_terminal(dwell, variables, coloured):
    ours, theirs = pty.openpty()
    with open(ours, "rb", buffering=0) as terminal:
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 44, 0, 0))
        dwell("report", "-n3", stdout=theirs, env=variables)
        os.close(theirs)
        text = b""
        with contextlib.suppress(OSError):  # how a terminal says that its other end is closed
            while True:
                text += terminal.read(4096)
    assert (b"\x1b[" in text) == coloured
    assert 30 < max(map(len, re.sub(rb"\x1b\[\d+m", b"", text).splitlines())) <= 44


def test_a_stack_of_30000_frames(dwell, tmp_path):
    (tmp_path / "profile.dwell").write_bytes(bytes(Recording().add(MAIN, *[WORK] * 30000, weight=5)))
    assert "app > main > app::work (x30,000)" in dwell("report").stdout
    assert "app::work (x30,000)" in dwell("report", "--table", "tree").stdout
    assert dwell.json("report")["functions"][0]["total"] == 5
    assert dwell.json("report", "--callers", "work")["callers"][-1]["depth"] == 30001
    assert dwell.json("info")["binaries"][0]["samples"] == 1


@pytest.mark.parametrize("option", ["--debug-dir", "--sysroot"])
def test_names_are_found_later(dwell, tmp_path, option):
    (tmp_path / "late.c").write_text("void _start(void) {}")
    flags = ["-nostdlib", "-no-pie", "-Wl,--build-id=0xabcdef0123456789,-Ttext=0x500000"]
    for path in ("found/.build-id/ab/cdef0123456789.debug", "found/opt/late"):
        (tmp_path / path).parent.mkdir(parents=True)
        subprocess.run(["gcc", *flags, "late.c", "-o", path], cwd=tmp_path, check=True)
    location = Location(Binary("/opt/late", "abcdef0123456789", STRIPPED), address=0x500001, offset=1)
    (tmp_path / "profile.dwell").write_bytes(bytes(Recording().add(location)))
    assert lines(dwell) == ["app;[late+0x500000] 1"]
    assert lines(dwell, option, "found") == ["app;_start 1"]
    assert dwell.json("info", option, "found")["binaries"][0]["unnamed_samples"] == 0
