"""`dwell annotate`, and the tables of lines and source files."""

import os
import re
import shutil
import subprocess

import pytest

from support.binaries import build_id_of, split_debug_file
from support.compiler import WORKLOADS, compile_workload
from support.debuginfod import serving
from support.profile_file import KERNEL, Binary, Location, Recording, WallRecording, function

APP = Binary("/nowhere/app", "ab12cd")


def line_of(source, marker):
    return next(n for n, text in enumerate((WORKLOADS / source).read_text().splitlines(), 1) if marker in text)


def instructions(dwell, function, *options):
    return dwell.json("annotate", "-f", function, *options)["bodies"][0]["instructions"]


def columns(width):
    return {"env": {**os.environ, "COLUMNS": str(width), "LC_ALL": "C.UTF-8"}}


@pytest.fixture
def folds(dwell, build, tmp_path):
    """A recorded program that the test may change."""
    app = shutil.copy(build("folds.c", "-g"), tmp_path / "app")
    dwell.profile(app, 300)
    return app


def test_instructions_are_objdumps_and_hold_all_the_cost(dwell, folds):
    result = dwell.json("annotate", "-f", "physical")
    (body,) = result["bodies"]
    dump = subprocess.check_output(["objdump", "-w", "--disassemble=physical", folds], text=True)
    expected = [(int(at, 16), code.replace(" ", "")) for at, code in re.findall(r"^ +(\w+):\t([\w ]+)\t", dump, re.M)]
    assert [(row["address"], row["bytes"]) for row in body["instructions"]] == expected
    assert sum(row["self"] + row["calls"] for row in body["instructions"]) == result["total"]
    reported = next(row for row in dwell.json("report")["functions"] if row["name"] == "physical")
    assert (result["total"], result["self"] - result["inlined"]) == (reported["total"], reported["self"])
    hottest = max(body["instructions"], key=lambda row: row["self"])
    assert [place["function"] for place in hottest["places"]] == ["physical", "parse", "kernel"]
    assert hottest["places"][-1]["line"] == line_of("folds.c", "/* hot */")


def test_the_hottest_function_exists_only_inlined(dwell, folds):
    result = dwell.json("annotate")
    assert result["function"] == "kernel"
    assert "/* hot */" in result["lines"][0]["text"]
    assert [site["function"] for site in result["inlined_at"]] == ["parse", "check"]
    assert result["inlined_at"][0]["total"] / result["total"] == pytest.approx(0.75, abs=0.08)
    (body,) = result["bodies"]
    assert (body["symbol"], body["inlined"]) == ("physical", True)
    assert all(row["places"][-1]["function"] == "kernel" for row in body["instructions"])
    assert "most self cost" in dwell("annotate").stdout
    assert dwell.json("annotate", "--no-inline", "--lines")["function"] == "physical"


def test_source_is_beside_instructions_only_where_there_is_room(dwell, folds):
    beside = re.compile(r"[0-9a-f]  mov .*│ .*kernel:\d+  for \(volatile")
    for width in (40, 80, 200):
        text = dwell("annotate", "-f", "physical", **columns(width)).stdout
        assert bool(beside.search(text)) == (width == 200)
        assert max(map(len, text.splitlines())) <= width
        assert re.search(r"└.* j\w+ +[0-9a-f]+ ↑", text)
    assert "%rsp" in dwell("annotate", "--syntax", "att").stdout


def test_targets_and_callees_have_names(dwell, build):
    dwell.profile(build("annotated.c", "-g"), 400, "dispatch")
    code = instructions(dwell, "dispatch")
    assert {"counter", "puts@plt", r'"all\tdone"'} <= {row["target_name"] for row in code}
    call = max(code, key=lambda row: row["calls"])
    assert (call["kind"], call["places"][0]["line"]) == ("call", line_of("annotated.c", "through a pointer"))
    assert [callee["name"] for callee in call["callees"]] == ["apple", "pear"]
    assert call["callees"][0]["total"] / call["calls"] == pytest.approx(0.75, abs=0.08)
    text = dwell("annotate", "-f", "dispatch").stdout
    assert "[counter]" in text
    assert re.search(r"% apple$", text, re.M)


def test_data_among_instructions_is_not_decoded(dwell, build):
    dwell.profile(build("annotated.c"), 100, "with_data")
    code = instructions(dwell, "with_data")
    (data,) = (row for row in code if row["kind"] == "invalid")
    assert (data["bytes"], code[code.index(data) + 1]["mnemonic"]) == ("0648b8", "pause")
    assert "(not decoded: 3 bytes)" in dwell("annotate", "-f", "with_data").stdout


def test_without_capstone_there_are_still_lines(dwell, folds, tmp_path):
    for major in (4, 5):
        (tmp_path / f"libcapstone.so.{major}").write_text("not a library")
    text = dwell("annotate", env={**os.environ, "LD_LIBRARY_PATH": str(tmp_path), "COLUMNS": "1000"}).stdout
    assert "install Capstone" in text
    assert "/* hot */" in text


def test_a_function_without_a_name(dwell, build, tmp_path):
    dwell.profile(split_debug_file(build("folds.c", "-g"), tmp_path / "app", tmp_path / "debug"), 100)
    name = dwell.json("report")["functions"][0]["name"]
    assert name.startswith("[app+0x")
    named = instructions(dwell, "physical", "--debug-dir", "debug")
    assert [row["bytes"] for row in instructions(dwell, name)] == [row["bytes"] for row in named]


def test_another_build_is_never_disassembled(dwell, build, folds, tmp_path):
    (tmp_path / "kept").mkdir()
    shutil.copy(folds, tmp_path / "kept")
    shutil.copy(build("folds.c", "-g", "-O1"), folds)
    text = dwell("annotate", **columns(1000)).stdout
    assert "is not the build that was recorded" in text
    assert "/* hot */" in text
    assert instructions(dwell, "physical") == []
    assert instructions(dwell, "physical", "--debug-dir", "kept")


def test_without_a_build_id_only_the_very_file_will_do(dwell, build, tmp_path):
    app = shutil.copy(build("folds.c", "-Wl,--build-id=none"), tmp_path / "app")
    dwell.profile(app, 100)
    assert instructions(dwell, "physical")
    shutil.copy(build("folds.c", "-O1", "-Wl,--build-id=none"), app)
    assert "has no build id" in dwell.json("annotate")["bodies"][0]["problem"]


def test_sources_that_moved_or_changed(dwell, tmp_path):
    (tmp_path / "old").mkdir()
    source = shutil.copy(WORKLOADS / "folds.c", tmp_path / "old")
    dwell.profile(compile_workload(source, tmp_path / "app", "-g"), 100)
    assert "newer" not in dwell("annotate").stdout
    (tmp_path / "old").rename(tmp_path / "new")
    assert "--source-map" in dwell("annotate").stdout
    mapped = ("annotate", "--source-map", f"{tmp_path}/old=new")
    assert "/* hot */" in dwell(*mapped).stdout
    (tmp_path / "new/folds.c").touch()
    assert "new/folds.c is newer than the binary" in dwell(*mapped).stdout


def test_the_binary_and_source_come_from_debuginfod(dwell, tmp_path, monkeypatch):
    source = tmp_path / "folds.c"
    shutil.copy(WORKLOADS / "folds.c", source)
    app = compile_workload(source, tmp_path / "app", "-g")
    dwell.profile(app, 100)
    with serving() as server:
        build_id = build_id_of(app)
        server.answers[f"{build_id}/executable"] = app.read_bytes()
        for spelling in (str(source), "/" + str(source)[1:].replace("/", "%2F")):
            server.answers[f"{build_id}/source{spelling}"] = source.read_bytes()
        app.unlink()
        source.unlink()
        monkeypatch.setenv("DEBUGINFOD_URLS", server.url)
        monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "*")
        result = dwell.json("annotate")
    assert result["bodies"][0]["instructions"]
    assert "/* hot */" in result["lines"][0]["text"]
    assert not any(file["may_differ"] for file in result["files"])


def at(address, *symbols, binary=APP):
    """A location in a function that starts at a multiple of 0x100."""
    return Location(binary, symbols, address, address % 0x100)


@pytest.fixture
def invented(tmp_path):
    """`walk` calls itself, has `step` inlined, and has a cold part."""
    main, again = at(0x105, ("main", "m.c", 3)), at(0x215, ("walk", "w.c", 9))
    recording = (
        Recording()
        .add(main, again, again, at(0x220, ("walk", "w.c", 7), ("step", "s.h", 2)), weight=50)
        .add(main, at(0x210, ("walk", "w.c", 6)), weight=30)
        .add(main, at(0x904, ("walk.cold", "w.c", 11)), weight=15)
        .add(main, at(0x1008, ("sys_read", "", 0), binary=Binary("[kernel]", "", KERNEL)), weight=5)
    )
    (tmp_path / "profile.dwell").write_bytes(bytes(recording))


def costs(rows, *keys):
    return [(*(row[key] for key in keys), row["self"], row["total"]) for row in rows]


def test_tables_of_lines_and_files(dwell, invented):
    assert costs(dwell.json("report", "--table", "lines")["rows"], "file", "line", "function") == [
        ("s.h", 2, "step", 50, 50),
        ("w.c", 6, "walk", 30, 30),
        ("w.c", 11, "walk", 15, 15),
        (None, 0, "sys_read_[k]", 5, 5),
        ("m.c", 3, "main", 0, 100),
        ("w.c", 7, "walk", 0, 50),
        ("w.c", 9, "walk", 0, 50),
    ]
    files = dwell.json("report", "--table", "source-files", "--user", "--sort", "total")["rows"]
    assert costs(files, "file") == [("m.c", 5, 100), ("w.c", 45, 95), ("s.h", 50, 50)]
    assert re.search(r"50\.0% +s\.h:2 +step", dwell("report", "--table", "lines").stdout)
    assert "(no source) [kernel]" in dwell("report", "--table", "source-files").stdout


def test_recursion_counts_once_and_a_cold_part_is_listed(dwell, invented):
    result = dwell.json("annotate", "-f", "walk")
    assert (result["self"], result["inlined"], result["total"]) == (95, 50, 95)
    assert costs(result["bodies"], "symbol") == [("walk", 80, 80), ("walk.cold", 15, 15)]
    assert costs(result["bodies"][0]["offsets"], "offset") == [(0x10, 30, 30), (0x15, 0, 50), (0x20, 50, 50)]
    assert "/nowhere/app: No such file" in result["bodies"][0]["problem"]


def test_a_kernel_function_has_only_offsets(dwell, invented):
    assert re.search(r"No disassembly: the kernel.*100\.0% +\+0x8", dwell("annotate", "-f", "sys_read").stdout, re.S)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("-f", "wlak"), "did you mean 'walk'"),
        (("-f", "READ"), "did you mean 'sys_read_[k]'"),
        (("-f", "step", "--ignore", "step"), "no sample is in a function named 'step'"),
        (("--focus", "nothing"), "no samples"),
        (("--syntax", "gas"), "neither 'intel' nor 'att'"),
        (("--source-map", "/src"), "OLD=NEW"),
    ],
)
def test_mistakes(dwell, invented, arguments, message):
    assert message in dwell("annotate", *arguments, status=2).stderr


def test_paths_and_text_from_a_hostile_profile(dwell, build, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    (tmp_path / "evil.c").write_bytes(b"\x1b[2J\xff" + b"x" * 100_000)
    real = Binary(str(build("folds.c")), build_id_of(build("folds.c")))
    recording = Recording()
    recording.add(at(0x104, ("f\x1b", "fifo", 1), binary=Binary("fifo", "ab12")))
    recording.add(at(0x104, ("f\x1b", "evil.c", 1), binary=real))
    recording.add(at(2**64 - 1, ("f\x1b", "evil.c", 2**32 - 1), binary=real))
    (tmp_path / "profile.dwell").write_bytes(bytes(recording))
    text = dwell("annotate", "--all", timeout=10).stdout
    assert "\x1b" not in text
    assert len(text) < 5000
    for part in (r"\x1b[2J\xff", "fifo: not a regular file", "has no code at", "lacks lines"):
        assert part in text


@pytest.mark.parametrize("options", [(), ("--user",)])
def test_a_wait_is_a_call_and_has_the_programs_line(dwell, tmp_path, options):
    source = tmp_path / "nap.c"
    source.write_text("#include <unistd.h>\nint main(void)\n{\n    usleep(300000);\n    return 0;\n}\n")
    dwell("record", "-e", "wall", "--", compile_workload(source, tmp_path / "nap", "-g"))
    top = dwell.json("report", "--table", "lines", *options)["rows"][0]
    assert (top["function"], top["file"], top["line"]) == ("[wait:sleep]", str(source), 4)
    assert dwell.json("report", "--table", "source-files", *options)["rows"][0]["file"] == str(source)
    call = max(instructions(dwell, "clock_nanosleep", *options), key=lambda row: row["calls"])
    assert call["callees"][0]["name"] == "[wait:sleep]"
    assert call["self"] < 0.1 * call["calls"]
    assert "has no instructions" in dwell("annotate", "-f", "[wait:sleep]", status=2).stderr


def test_without_samples_the_function_that_waited_longest_is_annotated(dwell, tmp_path):
    main, pause = function(APP, "main"), function(Binary("/lib/libc.so.6"), "pause")
    recording = WallRecording().wait(main, function(APP, "brief"), pause, cause="sleep", length=10**8)
    recording.wait(main, function(APP, "lengthy"), pause, cause="sleep", length=10**9, time_us=200_000)
    (tmp_path / "profile.dwell").write_bytes(bytes(recording))
    assert dwell.json("annotate")["function"] == "lengthy"
