"""Files from arm64, on any machine: perf's recordings, their code, and the names of stubs."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support import perf_data as perf

DATA = Path(__file__).with_name("data")


@pytest.fixture
def sysroot(tmp_path):
    (tmp_path / "root/bin").mkdir(parents=True)
    shutil.copy(DATA / "arm64.elf", tmp_path / "root/bin")
    return ("--sysroot", tmp_path / "root")


def stacks_of(dwell, *arguments):
    dwell("export", "-f", "folded", "-o", "stacks.folded", *arguments)
    return {
        line.split()[0].removeprefix("arm64.elf;") for line in (dwell.folder / "stacks.folded").read_text().splitlines()
    }


def test_copies_of_the_stack_are_walked_through_signed_frames_and_a_signal(dwell, sysroot):
    assert stacks_of(dwell, *sysroot, DATA / "arm64-dwarf.data") == {
        "_start;work;leaf",
        "_start;work;interrupted;trampoline;handler;leaf",
    }


def test_a_chain_of_frame_pointers_gets_a_leafs_caller_from_the_link_register(dwell, sysroot):
    stacks = stacks_of(dwell, *sysroot, DATA / "arm64-fp.data")
    assert "_start;work;leaf" in stacks
    assert {stack.split(";")[-2] for stack in stacks} == {"work", "handler"}


def test_without_the_program_no_stack_is_complete(dwell):
    assert all(stack.startswith("[truncated];") for stack in stacks_of(dwell, DATA / "arm64-dwarf.data"))


def test_annotation_shows_calls_and_jumps(dwell, sysroot):
    def listing(function):
        return dwell("annotate", *sysroot, "--all", "-f", function, DATA / "arm64-dwarf.data").stdout

    assert re.search(r"paciasp.*50\.0% +\w+ +bl +leaf.*50\.0% +\w+ +bl +interrupted", listing("work"), re.S)
    assert re.search(r"cbz +x0, \w+ [↓v]", listing("leaf"))


@pytest.mark.parametrize("options", [(), ("-mbranch-protection=standard", "-Wl,-z,force-bti,-z,pac-plt")])
def test_stubs_have_names_and_mapping_symbols_are_none(dwell, tmp_path, options):
    if not all(map(shutil.which, ("clang", "ld.lld", "llvm-objdump-16"))):
        pytest.skip("needs clang, lld and llvm-objdump-16")
    source = "void first(void), second(void); void both(void) { first(); second(); first(); }\n"
    source += '__asm__(".text\\n.type label, %function\\nlabel: nop\\n.word 1\\nret");'
    command = ["clang", "--target=aarch64-linux-gnu", "-fuse-ld=lld", "-shared", "-nostdlib", "-fPIC", *options]
    command.append("-Wl,--build-id=0x" + "ab" * 20)
    subprocess.run([*command, "-xc", "-", "-o", "stubs.so"], input=source, text=True, cwd=tmp_path, check=True)
    code = subprocess.run(["llvm-objdump-16", "-d", tmp_path / "stubs.so"], capture_output=True, text=True).stdout
    first, second = (int(address, 16) for address in re.findall(r"\bbl\s+0x(\w+)", code)[:2])
    label = int(re.search(r"(\w+) <label>", code)[1], 16)

    def names(addresses):
        data = perf.PerfData()
        data.name("arm64.elf", is_exec=True)
        data.map("/stubs.so", 0x100000, 0x1000, build_id="ab" * 20)
        for address in addresses:
            data.sample(1, 0x100000 + address % 0x1000)
        (tmp_path / "stubs.data").write_bytes(data.file())
        return {stack.split(";")[-1] for stack in stacks_of(dwell, "--sysroot", tmp_path, "stubs.data")}

    assert names(range(first, second, 4)) == {"first@plt"}
    assert names([second]) == {"second@plt"}
    assert not any("$" in name for name in names(range(label, label + 12, 4)))
