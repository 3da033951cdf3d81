"""Inlined calls and lines in recordings: from each kind of DWARF, wherever it is, and when it is damaged."""

import os
import random
import re
import shutil
import signal
import struct
import subprocess

import pytest

from support import MILLISECOND
from support.binaries import split_debug_file
from support.compiler import WORKLOADS, compile_workload
from support.expect import expect_cpu_ms, expect_share
from support.processes import wait_for

WARNING = "some names or lines are missing"


def tool(*command, cwd=None):
    if not shutil.which(command[0]):
        pytest.skip(f"needs {command[0]}")
    return subprocess.check_output(list(map(str, command)), cwd=cwd, text=True)


def expect_inlined(stacks, ms=200):
    __tracebackhide__ = True
    expect_cpu_ms(stacks, "main;physical;parse;kernel", 0.75 * ms)
    expect_cpu_ms(stacks, "main;physical;check;kernel", 0.25 * ms)


def expect_physical_only(stacks):
    __tracebackhide__ = True
    expect_cpu_ms(stacks, "main;physical", 200)
    assert not stacks.calling("kernel").total


def line_of(mark):
    lines = (WORKLOADS / "folds.c").read_text().splitlines()
    return next(number for number, text in enumerate(lines, 1) if f"/* {mark} */" in text)


def binary_facts(dwell, name, *options):
    return next(row for row in dwell.json("info", *options)["binaries"] if row["path"].endswith(f"/{name}"))


def record(dwell, *command):
    """The warnings."""
    return [line for line in dwell("record", "-e", "cpu", "--", *command).stderr.splitlines() if WARNING in line]


@pytest.mark.parametrize(
    "how",
    [
        "gcc -gdwarf-2",
        "gcc -gdwarf-5 -gz",
        "gcc -g1",
        "gcc -g -flto",
        "gcc -g -gsplit-dwarf",
        "clang -gdwarf-5",
        "clang -gline-tables-only",
    ],
)
def test_an_inlined_function_is_told_apart_by_its_callers(dwell, build, how):
    compiler, *flags = how.split()
    assert not record(dwell, build("folds.c", *flags, compiler=compiler), 200)
    expect_inlined(dwell.folded())
    expect_physical_only(dwell.folded("--no-inline"))
    calls = rf"parse \(.*folds.c:{line_of('from parse')}\);kernel \(.*folds.c:{line_of('hot')}\)"
    expect_cpu_ms(dwell.folded("--lines"), calls, 150)


def test_a_report_marks_what_is_inlined(dwell, build):
    record(dwell, build("folds.c", "-g"), 200)
    inlined = {row["name"]: row["inlined"] for row in dwell.json("report")["functions"]}
    assert (inlined["kernel"], inlined["physical"]) == (True, False)
    assert "kernel (inlined)" in dwell("report").stdout


CACHE = re.escape("store::(anonymous namespace)::Cache<unsigned long>::fill")


@pytest.mark.parametrize(
    ("how", "calls"),
    [
        ("g++ -g", rf"store::apply<.*>;store::run::\{{lambda:\d+\}}::operator\(\);{CACHE}"),
        ("g++ -g -flto", rf"store::apply<.*>;store::run::\{{lambda:\d+\}}::operator\(\);{CACHE}"),
        ("clang++ -g", rf"store::apply<.*>;store::run\(long\)::.*::operator\(\);{CACHE}"),
        ("g++ -g1", r"apply<.*>;\{local.cc\}::operator\(\);fill"),
        ("clang++ -gline-tables-only", r"apply<.*>;\{local.cc\}::operator\(\);fill"),
    ],
)
def test_what_has_no_linkage_name_reads_as_in_the_source(dwell, build, how, calls):
    compiler, *flags = how.split()
    stacks = dwell.profile(build("local.cc", *flags, compiler=compiler), 100)
    expect_cpu_ms(stacks, f"main;store::run;{calls};burn", 100)


def test_a_physical_frame_keeps_its_public_name(dwell):
    stacks = dwell.profile("dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=200000")
    assert not binary_facts(dwell, "libc.so.6")["no_lines"], "needs libc6-dbg"
    assert dwell.folded("--lines").calling(r"write \(.*write.c:\d+\)").total
    assert not stacks.calling("__GI_.*").total


def test_a_function_s_own_slow_path_is_no_call(dwell, build):
    """With several threads, glibc's read() goes through such a part."""
    dwell("record", "--", "sh", "-c", f"sleep 0.5 | {build('pauses.c')} 1 hang")
    assert dwell.folded("--user", "--lines").calling(r"await_input.*;read \(.*read.c:\d+\);\[wait:pipe\]").total


def test_later_naming_gives_whole_chains_and_an_export_keeps_them(dwell, build, tmp_path):
    app = split_debug_file(build("folds.c", "-g"), tmp_path / "app", tmp_path / "store")
    assert not dwell.profile(app, 200).calling("physical").total
    app.unlink()
    dwell("export", "--debug-dir", "store", "-o", "named.dwell")
    shutil.rmtree(tmp_path / "store")
    expect_inlined(dwell.folded("named.dwell"))


def test_later_naming_adds_lines_to_symbols(dwell, build, tmp_path):
    program = build("folds.c", "-g")
    split_debug_file(program, tmp_path / "app", tmp_path / "store")
    tool("strip", "--strip-debug", program, "-o", tmp_path / "app")
    expect_physical_only(dwell.profile("./app", 200))
    assert binary_facts(dwell, "app")["no_lines"]
    assert "without lines" not in dwell("report").stdout
    advice = " ".join(dwell("report", "--lines").stdout.split())
    assert "app had no debug information in the recording. Build it with -g" in advice
    expect_inlined(dwell.folded("--debug-dir", "store"))
    assert not binary_facts(dwell, "app", "--debug-dir", "store")["no_lines"]


def test_a_binary_that_is_deleted_or_only_in_memory(dwell, build, tmp_path):
    program = build("folds.c", "-g")
    shutil.copy(program, tmp_path / "app")
    expect_inlined(dwell.profile("sh", "-c", "exec 3<app; rm app; exec /proc/self/fd/3 200"))
    with open(os.memfd_create("image"), "wb") as image:
        image.write(program.read_bytes())
        image.flush()
        record(dwell, f"/proc/{os.getpid()}/fd/{image.fileno()}", 200)
    expect_inlined(dwell.folded())


def with_split_object(folder):
    return compile_workload("folds.c", folder / "app", "-g", "-gsplit-dwarf", "-static").with_name("app-folds.dwo")


def with_package(folder):
    compile_workload("folds.c", folder / "app", "-gdwarf-4", "-gsplit-dwarf", "-static")
    tool("llvm-dwp-16", "app-folds.dwo", "-o", "app.dwp", cwd=folder)
    (folder / "app-folds.dwo").unlink()
    return folder / "app.dwp"


def with_shared_file(folder):
    shutil.copy(compile_workload("folds.c", folder / "app", "-g", "-static"), folder / "twin")
    tool("dwz", "-m", folder / "common.debug", "app", "twin", cwd=folder)
    return folder / "common.debug"


EXTERNAL = pytest.mark.parametrize("make", [with_split_object, with_package, with_shared_file])


def move(file, to):
    to.parent.mkdir(parents=True, exist_ok=True)
    return file.rename(to)


@EXTERNAL
def test_dwarf_in_another_file_is_missed_once_and_can_be_given_later(dwell, tmp_path, make):
    file = make(tmp_path)
    moved = move(file, tmp_path / "store" / file.name)
    (warning,) = record(dwell, "./app", 200)
    assert binary_facts(dwell, "app")["problem"] in warning
    expect_physical_only(dwell.folded())
    expect_inlined(dwell.folded("--debug-dir", "store"))
    assert binary_facts(dwell, "app", "--debug-dir", "store")["problem"] is None

    move(moved, tmp_path / "root" / file.relative_to("/"))
    move(tmp_path / "app", tmp_path / "root" / tmp_path.relative_to("/") / "app")
    expect_inlined(dwell.folded("--sysroot", "root"))


@pytest.mark.root
@EXTERNAL
def test_dwarf_in_another_file_is_sought_in_the_targets_root_alone(dwell, tmp_path, make):
    file, root = make(tmp_path), tmp_path / "root"
    inside = move(tmp_path / "app", root / tmp_path.relative_to("/") / "app").with_name(file.name)
    inside.symlink_to(file)
    expect_physical_only(dwell.profile("chroot", root, tmp_path / "app", 200))
    file.rename(inside)
    expect_inlined(dwell.profile("chroot", root, tmp_path / "app", 200))


@pytest.fixture(scope="session")
def large(build, session_folder):
    """A program with more DWARF than a recording keeps in memory."""
    padding = session_folder / "padding.s"
    padding.write_text('.section .debug_str,"MS",@progbits,1\n.section .debug_addr,"",@progbits\n.zero 20 << 20\n')
    return build("folds.c", "-g", padding, "-Wa,--noexecstack", name="large")


@pytest.mark.parametrize("when", ["recording", "ending"])
@pytest.mark.parametrize("how", ["gcc gold", "clang gold", "clang lld"])
def test_folded_functions_have_the_name_and_the_lines_of_one(dwell, build, large, session_folder, how, when):
    compiler, linker = how.split()
    tool(f"ld.{linker}", "--version")
    flags = ["-g", "-ffunction-sections", f"-fuse-ld={linker}", "-Wl,--icf=all"]
    flags += [session_folder / "padding.s", "-Wa,--noexecstack"] if when == "ending" else []
    record(dwell, build("twins.c", *flags, compiler=compiler))
    lines = (WORKLOADS / "twins.c").read_text().splitlines()
    frames = set(re.findall(r";(\w+) \(\S*twins.c:(\d+)\)", dwell("export", "-f", "folded", "--lines").stdout))
    assert {name for name, _ in frames} == {"main", "first", "spin_first"}
    for name, line in frames:
        assert name == "main" or f"/* in {name} */" in lines[int(line) - 1]


def test_large_dwarf_is_read_at_the_end(dwell, large):
    expect_inlined(dwell.profile(large, 200))
    dwell("export", "-o", "copy.dwell")
    expect_inlined(dwell.folded("copy.dwell"))


def test_binaries_that_are_read_at_the_end_each_get_their_own_shared_file(dwell, build, tmp_path):
    (tmp_path / "padding").write_bytes(bytes(20 << 20))
    for flag, *names in (("-gdwarf-5", "one", "two"), ("-gdwarf-4", "three", "four")):
        for name in names:
            shutil.copy(build("folds.c", flag), tmp_path / name)
        tool("dwz", "-m", tmp_path / f"common{flag}", *names, cwd=tmp_path)
        for name in names:
            tool("objcopy", "--add-section", ".debug_addr=padding", name, cwd=tmp_path)
    assert not record(dwell, "sh", "-c", "./one 200; ./three 200; ./two 200; ./four 200")
    for name in ("one", "two", "three", "four"):
        expect_inlined(dwell.folded().of(name))


def test_a_recorder_that_is_killed_leaves_what_later_naming_needs(dwell, large, spawn, tmp_path):
    target = spawn(large, 60_000)
    recorder = spawn(*dwell.command("record", "-e", "cpu", "-p", target.pid))

    def has_samples():
        return "physical" in dwell("export", "-f", "folded", "profile.dwell", status=None).stdout

    wait_for(has_samples, "samples in the file")
    recorder.send_signal(signal.SIGKILL)
    recorder.wait()
    stacks = dwell.folded()
    assert stacks.calling("main;physical").total > 50 * MILLISECOND
    assert not stacks.calling("kernel").total
    later = dwell.folded("--debug-dir", ".")
    expect_share(later.calling("physical;parse|check"), later.calling("physical"), 0.95)


def section_range(file, name):
    found = re.search(rf"\{name} +\w+ +\w+ (\w+) (\w+)", tool("readelf", "-SW", file))
    return int(found[1], 16), int(found[2], 16)


def overwrite(file, section, start, content):
    with file.open("r+b") as stream:
        stream.seek(section_range(file, section)[0] + start)
        stream.write(content)


DAMAGE = {
    "cut": lambda file: os.truncate(file, file.stat().st_size // 2),
    "not ELF": lambda file: file.write_text("<html>"),
    "another build": lambda file: overwrite(file, ".note.gnu.build-id", 16, b"other"),
    "bad entries": lambda file: overwrite(file, ".debug_info", 40, random.Random(1).randbytes(200)),
    "bad lines": lambda file: overwrite(file, ".debug_line", 30, random.Random(1).randbytes(100)),
    "bomb": lambda file: overwrite(file, ".debug_info", 8, struct.pack("<Q", 1 << 60)),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_bad_debug_file_costs_one_warning(dwell, build, tmp_path, damage):
    split_debug_file(build("folds.c", "-g"), tmp_path / "app", tmp_path / "store")
    DAMAGE[damage](next((tmp_path / "store").rglob("*.debug")))
    twice = ("--", "sh", "-c", "./app 100; ./app 100")

    dwell("record", "-e", "cpu", *twice)
    assert dwell("report", "--debug-dir", "store").stderr.count(WARNING) == 1

    result = dwell("record", "-e", "cpu", "--debug-dir", "store", *twice)
    assert result.stderr.count(WARNING) == 1
    assert f"{tmp_path}/app: {WARNING}: {binary_facts(dwell, 'app')['problem']}" in result.stderr
    expect_cpu_ms(dwell.folded().of("app"), "__libc_start_main", 200)


def test_bad_debug_links_and_minidebuginfo_are_reported(dwell, build, tmp_path):
    program = build("folds.c", "-g", "-Wl,--build-id=none")
    tool("objcopy", "--only-keep-debug", program, tmp_path / "app.debug")
    tool("objcopy", "--strip-all", "--add-gnu-debuglink=app.debug", program, "app", cwd=tmp_path)
    with (tmp_path / "app.debug").open("ab") as stream:
        stream.write(b"x")
    (warning,) = record(dwell, "./app", 100)
    assert "app.debug, is damaged or from another build" in warning

    tool("objcopy", "--strip-all", "--add-section=.gnu_debugdata=app.debug", program, "mini", cwd=tmp_path)
    (warning,) = record(dwell, "./mini", 100)
    assert "MiniDebugInfo" in warning


def test_strings_that_are_noise_name_nothing(dwell, build, tmp_path):
    app = shutil.copy(build("folds.c", "-g"), tmp_path / "app")
    offset, size = re.search(r"\.debug_str +\w+ +\w+ (\w+) (\w+)", tool("readelf", "-SW", app)).groups()
    with open(app, "r+b") as file:
        file.seek(int(offset, 16))
        file.write(random.Random(1).randbytes(int(size, 16) - 1).replace(b"\0", b"\1"))
    (warning,) = record(dwell, app, 200)
    assert "not text" in warning
    expect_physical_only(dwell.folded())
