"""`dwell doctor` on this machine, and on binaries and processes whose faults are known."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from support.binaries import split_debug_file
from support.processes import NOBODY, wait_for

NO_CFI = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")


def examine(dwell, *arguments) -> dict:
    done = dwell("doctor", *arguments, "--json", status=None)
    result = json.loads(done.stdout)
    assert done.returncode == (1 if result["findings"] else 0)
    return result


def checks(subject: dict) -> dict:
    return {check["name"]: check for check in subject["checks"]}


def findings(subject: dict) -> set[str]:
    return {check["name"] for check in subject["checks"] if check["verdict"] == "finding"}


def has_mapped(pid: int, pattern: str) -> bool:
    return bool(re.search(pattern, Path(f"/proc/{pid}/maps").read_text(), re.MULTILINE))


@pytest.mark.parametrize("wrapper", [(), pytest.param(NOBODY, marks=pytest.mark.root)], ids=["as-is", "nobody"])
def test_the_collector_is_the_one_that_record_uses(dwell, tmp_path, wrapper):
    tmp_path.chmod(0o777)
    user = dwell.under(*wrapper)
    machine = examine(user)
    recorded = user("record", "-e", "cpu", "--", "true", status=None).returncode == 0
    assert machine["collector"] == (dwell.json("info")["collector"] if recorded else None)
    assert all(checks(machine)[name]["fix"] for name in findings(machine))
    assert not wrapper or "privileges" in findings(machine)


@pytest.mark.parametrize("linker", ["bfd", "lld", "mold"])
def test_an_ordinary_build_has_no_findings(dwell, build, linker):
    if not shutil.which(f"ld.{linker}"):
        pytest.skip(f"needs ld.{linker}")
    text = dwell("doctor", build("shares.c", f"-fuse-ld={linker}")).stdout
    assert "cover 100% of the code" in text
    assert "No findings" in text


def test_frame_pointers_are_counted(dwell, build):
    (without,) = examine(dwell, build("shares.c"))["binaries"]
    (framed,) = examine(dwell, build("shares.c", "-O0", "-fno-omit-frame-pointer"))["binaries"]
    assert without["frame_pointer_functions"] == 0
    assert framed["frame_pointer_functions"] == framed["functions"] - 1  # all but _start


def test_the_fix_for_missing_unwind_tables_works(dwell, build):
    (binary,) = examine(dwell, build("shares.c", *NO_CFI))["binaries"]
    assert findings(binary) == {"cfi"}
    flag = checks(binary)["cfi"]["fix"].split()[-1]
    dwell("doctor", build("shares.c", *NO_CFI, flag))


def test_a_debug_file_makes_up_for_stripping(dwell, build, tmp_path):
    stripped = split_debug_file(build("shares.c"), tmp_path / "app", tmp_path / "debug")
    (binary,) = examine(dwell, stripped)["binaries"]
    assert findings(binary) == {"symbols"}
    assert "--debug-dir" in checks(binary)["symbols"]["fix"]
    assert "debug/.build-id/" in dwell("doctor", stripped, "--debug-dir", "debug").stdout


def test_a_packaged_binary_gets_its_debug_package(dwell):
    if not Path("/var/lib/dpkg/info/coreutils.list").exists():
        pytest.skip("needs dpkg")
    (binary,) = examine(dwell, "sleep")["binaries"]
    if binary["debug_file"]:
        pytest.skip("coreutils-dbgsym is installed")
    assert checks(binary)["symbols"]["fix"] == "sudo apt install coreutils-dbgsym"


def test_a_script_leads_to_its_interpreter(dwell, build, tmp_path):
    program = build("shares.c")
    (tmp_path / "script").write_text("#!/usr/bin/env -S A=b shares -x\n")
    result = examine(dwell.under("env", f"PATH={program.parent}"), "script")
    assert "script" in checks(result)
    assert result["binaries"][0]["path"] == str(program)


def test_a_cut_binary_is_a_finding(dwell, build, tmp_path):
    whole = build("shares.c").read_bytes()
    for size in (1000, len(whole) - 1):
        (tmp_path / "cut").write_bytes(whole[:size])
        assert "file" in findings(examine(dwell, "cut")["binaries"][0])


def test_what_cannot_be_examined_is_an_error(dwell, build, tmp_path):
    (tmp_path / "notes").write_text("plain text\n")
    (tmp_path / "narrow").write_bytes(b"\x7fELF\x01\x01\x01" + bytes(45))
    (tmp_path / "orphan").write_text("#!/no/such/shell\n")
    (tmp_path / "loop").write_text(f"#!{tmp_path}/loop\n")
    os.mkfifo(tmp_path / "fifo")
    for arguments, message in (
        (["notes"], "notes: not an ELF file"),
        (["narrow"], "32-bit"),
        (["orphan"], "its interpreter: /no/such/shell"),
        (["loop"], "all scripts"),
        (["fifo"], "not a regular file"),
        (["."], "Is a directory"),
        (["absent"], "absent: no such file"),
        ([build("shares.c", "-c")], "neither a program nor a shared library"),
        (["2000000000"], "no process 2000000000"),
        (["4294967297"], "no process 4294967297"),
        (["notes", "narrow"], "one binary or pid"),
        (["--debug-dir", "absent"], "--debug-dir absent"),
    ):
        assert message in dwell("doctor", *arguments, status=2, timeout=10).stderr


def test_a_process_shows_its_binaries_and_generated_code(dwell, spawn):
    code = "import mmap, time; page = mmap.mmap(-1, 8192, mmap.MAP_PRIVATE, 7); time.sleep(60)"
    process = spawn("/usr/bin/python3", "-c", code)
    wait_for(lambda: has_mapped(process.pid, r" rwxp "), "generated code")
    result = examine(dwell, process.pid)
    paths = [binary["path"] for binary in result["binaries"]]
    assert os.path.realpath("/usr/bin/python3") in paths
    assert sum(path.endswith("/libc.so.6") for path in paths) == 1
    assert checks(result)["generated_code"]["text"].startswith("8 KiB")


def test_a_deleted_program_is_read_and_its_name_stays_text(dwell, build, spawn, tmp_path):
    program = Path(shutil.copy(build("shares.c"), tmp_path / "a\x1b[2Jb"))
    process = spawn(program, 60_000)
    wait_for(lambda: has_mapped(process.pid, r"r-xp.*/libc\.so"), "the program to start")
    program.unlink()
    (binary,) = (binary for binary in examine(dwell, process.pid)["binaries"] if binary["deleted"])
    assert binary["path"] == str(program)
    assert binary["named_functions"] > 0
    assert not findings(binary)
    text = dwell("doctor", process.pid, status=None).stdout
    assert "deleted" in text
    assert "\x1b" not in text


def test_a_process_that_has_exited_is_an_error(dwell, spawn):
    process = spawn("true")
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    assert "has exited" in dwell("doctor", process.pid, status=2).stderr


@pytest.mark.root
def test_another_users_process_needs_sudo(dwell, spawn):
    process = spawn("sleep", 60)
    assert f"sudo dwell doctor {process.pid}" in dwell.under(*NOBODY)("doctor", process.pid, status=1).stdout
