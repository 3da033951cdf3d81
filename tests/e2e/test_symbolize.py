"""`dwell symbolize`: its answers against llvm-symbolizer's, and its layout against GNU addr2line's."""

import json
import os
import re
import select
import shutil
import subprocess

import pytest

from support.addresses import code_addresses, system_libc
from support.binaries import split_debug_file
from support.compiler import compile_workload

PLACE = ("Line", "Column", "Discriminator")
COLLECTED = ("-ffunction-sections", "-Wl,--gc-sections")


def tool(name, *arguments, **options):
    if not shutil.which(name):
        pytest.skip(f"needs {name}")
    return subprocess.check_output([name, *map(str, arguments)], text=True, timeout=30, **options)


def chain(frames):
    """Leaves out the outermost name, since a function may have several symbols."""
    frames = [(name, os.path.normpath(path), *(place if place[0] else (0, 0, 0))) for name, path, *place in frames]
    return [*frames[:-1], frames[-1][1:]]


def our_chains(dwell, binary, addresses, *options):
    result = dwell("symbolize", "-afi", "--columns", "-e", binary, *options, input=addresses)
    assert result.stderr == ""
    frame = re.compile(r"(.*)\n(.*?):(?:\?|0|(\d+):(\d+)(?: \(discriminator (\d+)\))?)\n")
    return [
        chain((name, path, *(int(number or 0) for number in place)) for name, path, *place in frames)
        for frames in map(frame.findall, re.split(r"^0x\w+\n", result.stdout, flags=re.M)[1:])
    ]


def llvm_chains(binary, addresses):
    answers = tool("llvm-symbolizer-16", "--output-style=JSON", "--no-demangle", "-e", binary, input=addresses)
    return [
        chain(
            (frame["FunctionName"] or "??", frame["FileName"] or "??", *(frame[field] for field in PLACE))
            for frame in json.loads(answer)["Symbol"]
        )
        for answer in answers.splitlines()
    ]


def expect_agreement(dwell, binary, *options, reference=None):
    addresses = code_addresses(binary, 4000)
    theirs = llvm_chains(reference or binary, addresses)
    ours = our_chains(dwell, binary, addresses, *options)
    assert any(len(frames) >= 3 for frames in theirs), "the reference found no inlined calls"
    for address, our_chain, their_chain in zip(addresses.split(), ours, theirs, strict=True):
        if len(their_chain) == 1 and their_chain[0][1] == 0:  # without a line, LLVM takes a file from the symbols
            assert [frame[1:] for frame in our_chain] == [(0, 0, 0)], address
        else:
            assert our_chain == their_chain, address


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize(
    "flags",
    [
        *((f"-gdwarf-{version}",) for version in (2, 3, 4, 5)),
        ("-gdwarf-4", *COLLECTED),
        ("-gdwarf-5", *COLLECTED, "-fuse-ld=gold"),
        ("-gdwarf-4", *COLLECTED, "-fuse-ld=lld"),
        ("-gdwarf-5", *COLLECTED, "-fuse-ld=lld"),
        ("-g", "-gdwarf64"),
        ("-g", "-gz"),
        ("-g1",),
    ],
    ids=" ".join,
)
def test_c(dwell, build, compiler, flags):
    expect_agreement(dwell, build("inlines.c", *flags, compiler=compiler))


@pytest.mark.parametrize(
    "command",
    [
        "g++ -gdwarf-3",
        "g++ -g -flto",
        "g++ -gdwarf-4 -fdebug-types-section",
        "g++ -gdwarf-5 -fdebug-types-section",
        "clang++ -g -flto -fuse-ld=lld",
        "clang++ -gdwarf-4 -flto=thin -fuse-ld=lld",
        "clang++ -g -fdebug-info-for-profiling -fbasic-block-sections=all",
    ],
)
def test_cxx(dwell, build, command):
    compiler, *flags = command.split()
    expect_agreement(dwell, build("containers.cc", *flags, compiler=compiler))


@pytest.mark.parametrize("kind", ["zlib-gnu", "zstd"])
def test_compression(dwell, build, tmp_path, kind):
    program = build("containers.cc", "-g", compiler="g++")
    tool("objcopy", f"--compress-debug-sections={kind}", program, tmp_path / "small")
    assert (".zdebug_info" if kind == "zlib-gnu" else "ZSTD") in tool("readelf", "-tW", tmp_path / "small")
    expect_agreement(dwell, tmp_path / "small", reference=program)


@pytest.mark.parametrize("options", ["dwarf-version=2", "dwarf-version=5 lto", "split-debuginfo=packed"])
def test_rust(dwell, tmp_path, options):
    if "dwarf-version" in options and "dwarf-version" not in tool("rustc", "-C", "help"):
        pytest.skip("needs rustc 1.88")
    (tmp_path / "main.rs").write_text('fn main() { println!("{}", std::env::args().count()); }')
    tool("rustc", "-g", "-O", *(f"-C{option}" for option in options.split()), "main.rs", cwd=tmp_path)
    expect_agreement(dwell, tmp_path / "main")


def test_libc(dwell):
    if "no readable DWARF" in dwell("symbolize", "-e", system_libc(), "0").stderr:
        pytest.skip("needs libc6-dbg")
    expect_agreement(dwell, system_libc())


def test_debug_file(dwell, build, tmp_path):
    program = build("inlines.c", "-g")
    stripped = split_debug_file(program, tmp_path / "stripped", tmp_path / "store")
    expect_agreement(dwell, stripped, "--debug-dir", "store", reference=program)


def test_debug_link(dwell, build, tmp_path):
    program = build("inlines.c", "-g")
    for arguments in (
        ["--only-keep-debug", program, "app.debug"],
        ["-S", "--add-gnu-debuglink=app.debug", program, "app"],
    ):
        subprocess.run(["objcopy", *arguments], cwd=tmp_path, check=True)
    expect_agreement(dwell, tmp_path / "app", reference=program)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("version", ["-gdwarf-4", "-gdwarf-5"])
def test_split(dwell, build, tmp_path, compiler, version):
    whole = build("inlines.c", version, compiler=compiler)
    program = compile_workload("inlines.c", tmp_path / "split.o", "-c", version, "-gsplit-dwarf", compiler=compiler)
    program = compile_workload(program, tmp_path / "split", compiler=compiler)
    expect_agreement(dwell, program, reference=whole)

    if (compiler, version) != ("gcc", "-gdwarf-5"):  # on which llvm-dwp 16 never ends
        tool("llvm-dwp-16", "split.dwo", "-o", "split.dwp", cwd=tmp_path)
        (tmp_path / "split.dwo").unlink()
        expect_agreement(dwell, program, reference=whole)
        (tmp_path / "split.dwp").unlink()

    compile_workload("shares.c", tmp_path / "split.o", "-c", version, "-gsplit-dwarf", compiler=compiler)
    result = dwell("symbolize", "-e", program, input=code_addresses(program, 4000))
    assert result.stderr.count("split.dwo, is missing or from another build") == 1
    assert "inlines.c:11" in result.stdout


def test_split_with_type_units(dwell, build, tmp_path):
    flags = ("-gdwarf-5", "-fdebug-types-section")
    unit = compile_workload("containers.cc", tmp_path / "split.o", "-c", "-gsplit-dwarf", *flags, compiler="g++")
    program = compile_workload(unit, tmp_path / "split", compiler="g++")
    expect_agreement(dwell, program, reference=build("containers.cc", *flags, compiler="g++"))


def test_dwz(dwell, build, tmp_path):
    whole = build("containers.cc", "-g", compiler="g++")
    for name in ("one", "two"):
        shutil.copy(whole, tmp_path / name)
    tool("dwz", "-m", "common.debug", "one", "two", cwd=tmp_path)
    expect_agreement(dwell, tmp_path / "one", reference=whole)

    (tmp_path / "common.debug").unlink()
    assert "common.debug, is missing" in dwell("symbolize", "-e", "one", "0").stderr


def address_of(program, name):
    return re.search(rf"^(\w+) T {name}$", tool("nm", program), flags=re.M)[1]


@pytest.mark.parametrize("flags", ["-a", "-f", "-i", "-afi", "-afip", "-ips", "-fCs"])
def test_layout(dwell, build, flags):
    program = build("inlines.c", "-gdwarf-4")
    addresses = code_addresses(program, 4000).split()
    chains = our_chains(dwell, program, "\n".join(addresses))
    deep = next(address for address, frames in zip(addresses, chains, strict=True) if len(frames) == 3)
    arguments = (flags, "-e", program, deep, address_of(program, "_start"), "0", ",")
    # GNU repeats the innermost discriminator in every frame.
    ours, theirs = (
        re.sub(r" \(discriminator \d+\)", "", text)
        for text in (dwell("symbolize", *arguments).stdout, tool("addr2line", *arguments))
    )
    assert ours == theirs


def test_demangled_chains(dwell, build):
    program = build("containers.cc", "-g", compiler="g++")
    addresses = code_addresses(program, 4000)
    mangled = dwell("symbolize", "-fi", "-e", program, input=addresses).stdout
    demangled = dwell("symbolize", "-fiC", "-e", program, input=addresses).stdout
    assert demangled != mangled
    assert demangled.splitlines() == tool("c++filt", "--no-verbose", input=mangled).splitlines()


def test_symbols_alone(dwell, build):
    program = build("inlines.c", compiler="g++")
    result = dwell("symbolize", "-fC", "-e", program, address_of(program, "_Z5outerj"))
    assert result.stdout == "outer(unsigned int)\n??:?\n"
    assert "no readable DWARF" in result.stderr


def test_answers_each_line_of_a_pipe(dwell, build, spawn):
    program = build("inlines.c", "-g")
    command = dwell.command("symbolize", "-e", program, "-i", "-f")
    process = spawn(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
    for question, answer in ((address_of(program, "outer"), b"inlines.c:"), (",", b"??\n??:0\n")):
        process.stdin.write(f"{question}\n".encode())
        assert select.select([process.stdout], [], [], 10)[0]
        assert answer in process.stdout.read(4096)


def test_perf_runs_a_link_named_addr2line(dwell, tmp_path):
    if not shutil.which("perf"):
        pytest.skip("needs perf")
    (tmp_path / "spin.c").write_text(
        "static inline void spin(void) { for (volatile int i = 0; i < 1e8; i++); }\nint main(void) { spin(); }\n"
    )
    program = compile_workload(tmp_path / "spin.c", tmp_path / "spin", "-g")
    perf = (shutil.which("perf"), "--buildid-dir", tmp_path / "ids")
    record = (
        *perf,
        "record",
        "-o",
        "perf.data",
        "--no-bpf-event",
        "-F",
        "199",
        "--call-graph",
        "dwarf",
        "-e",
        "cpu-clock:u",
        program,
    )
    if subprocess.run(record, cwd=tmp_path, capture_output=True).returncode != 0:
        pytest.skip("perf may not record here")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/addr2line").symlink_to(dwell.command()[0])
    script = tool(*perf, "script", "-F", "ip,sym,srcline", cwd=tmp_path, env={"PATH": str(tmp_path / "bin")})
    assert re.search(r" spin\n +spin\.c:1 \(inlined\)\n.* main\n +spin\.c:2\n", script)


def test_refusals(dwell, tmp_path):
    (tmp_path / "notes").write_text("not a binary")
    assert "notes" in dwell("symbolize", "-e", "notes", "0", status=2).stderr
    assert "-e" in dwell("symbolize", "0", status=2).stderr


def test_many_batches_keep_their_order(dwell, build):
    program = build("inlines.c", "-g")
    addresses = code_addresses(program, 500)
    once = dwell("symbolize", "-afi", "-e", program, input=addresses).stdout
    assert dwell("symbolize", "-afi", "-e", program, input=addresses * 600).stdout.count(once) == 600


def test_a_batch_too_large_to_hold_keeps_its_order(dwell, tmp_path):
    name, count = "f" * 15000, 4000
    lines = (f".loc 1 {line}\nnop\n" for line in range(1, count + 1))
    function = f".type {name}, @function\n{name}:\n{''.join(lines)}.size {name}, {count}\n"
    (tmp_path / "long.s").write_text(f'.file 1 "long.c"\n{function}')
    program = compile_workload(tmp_path / "long.s", tmp_path / "long", "-shared", "-nostdlib")
    addresses = code_addresses(program, count)
    numbers = [int(address, 16) for address in addresses.split()]
    answers = dwell("symbolize", "-fs", "-e", program, input=addresses).stdout.replace(name, "f").splitlines()
    first = min(numbers)
    assert answers == [line for number in numbers for line in ("f", f"long.c:{number - first + 1}")]
