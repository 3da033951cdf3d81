"""Go programs: names from their own table, and stacks across each change of stacks."""

import functools
import os
import re
import shutil
import struct
import subprocess

import pytest

from support.agent import configuration, namespace, started_agent
from support.compiler import WORKLOADS, compile_workload
from support.debian import CACHE
from support.expect import expect_share
from support.folded import Folded
from support.receiver import receiver
from support.runtimes import GOS, SYSTEM, program_of

MAIN = "runtime.goexit;runtime.main;main.main"
INTO_C = r"main._Cfunc_\w+;runtime.cgocall;runtime.asmcgocall;..."
FROM_C = "calledBack;crosscall2;runtime.cgocallback;...;main.calledBack"
FIRST_FRAME = re.compile(r"runtime\.(goexit|mstart|mcall|rt0_go|newstack|clone)|gogo|_rt0_\w+|_start|_dl\w+|clone3?")
PARTS = ("spin", "collect", "clock", "grow", "callC", "callBack", "thread")


@pytest.fixture(scope="module", params=GOS)
def go_build(request, session_folder):
    """The system's Go has its runtime compiled for plain programs. The newest compiles one, for PIEs and libraries."""
    go = program_of(request.param, "go")
    settings = {"GOCACHE": str(CACHE / "go"), "GOFLAGS": "-buildvcs=false", "CGO_ENABLED": "1", "GOGC": "400"}

    @functools.cache
    def build(mode="exe" if request.param == SYSTEM else "pie", link_flags=""):
        program = session_folder / f"go-{request.param}-{mode}" / "mixed"
        command = [go, "build", f"-buildmode={mode}", f"-ldflags={link_flags}", "-o", program]
        subprocess.run(command, cwd=WORKLOADS / "go", env={**os.environ, **settings, "CC": "gcc"}, check=True)
        return program

    return build


@pytest.fixture
def stripped(go_build, tmp_path):
    """The functions in C keep their names, for the tests to know them by."""
    program = tmp_path / "mixed"
    subprocess.run(["strip", "-w", "-K", "native_*", "-K", "calledBack", "-o", program, go_build()], check=True)
    return program


@pytest.fixture
def bpf(dwell):
    if os.geteuid() != 0:
        pytest.skip("needs root")
    return lambda *arguments: dwell("record", "--collector", "bpf", *arguments)


def line_of(mark):
    lines = (WORKLOADS / "go/main.go").read_text().splitlines()
    return next(number for number, text in enumerate(lines, 1) if text.endswith(f"// {mark}"))


def is_marked(stack):
    return stack[1] == "[truncated]"


def expect_only(stacks, inner, *paths):
    """Most stacks with `inner` are complete, and each of those has one of `paths`."""
    __tracebackhide__ = True
    found = stacks.calling(inner)
    complete = found.select(lambda stack: not is_marked(stack))
    expect_share(complete, found, 0.8)
    right = {stack for path in paths for stack in complete.calling(path).weights}
    expect_share(complete.select(right.__contains__), complete, 1)


def test_every_change_of_stacks_is_crossed(dwell, bpf, stripped):
    bpf("-e", "cpu", "-F", "2999", "--check-walks", "--", stripped, *PARTS)
    stacks = dwell.folded().with_user_stack()
    expect_share(stacks.select(lambda stack: FIRST_FRAME.fullmatch(stack[1])), stacks, 0.97)
    info = dwell.json("info")
    assert info["walks_differed"] == 0
    assert info["kernel_walked_samples"] > 0.5 * info["samples"]

    called_back = (
        f"runtime.goexit;main.callBack.func1;{INTO_C};native_call_back;{FROM_C}",
        f"start_thread;native_worker;{FROM_C}",
    )
    expect_only(stacks, "main.scramble", f"{MAIN};main.spin", *(f"{path};main.spin" for path in called_back))
    expect_only(stacks, "native_call_back;native_spin", f"runtime.goexit;main.callBack.func1;{INTO_C};native_spin")
    expect_only(stacks, "main.callC;...;native_spin", *(f"{path};main.callC;{INTO_C}" for path in (MAIN, *called_back)))
    expect_only(stacks, "time.now", "runtime.(goexit|mstart|mcall|rt0_go|newstack)", "start_thread;native_worker")
    expect_share(stacks.calling(f"{MAIN};main.clock;time.Now;...;time.now"), stacks.calling("time.now"), 0.7)
    expect_only(stacks, "runtime.gcDrain", "runtime.goexit;...;runtime.gcBgMarkWorker;runtime.systemstack")
    expect_only(stacks, "runtime.copystack", "runtime.goexit", "start_thread;native_worker")
    assert stacks.calling("main.descend;runtime.morestack(_noctxt)?;runtime.newstack;...;runtime.copystack").total


def test_waits_in_c_and_in_the_scheduler_are_complete(dwell, bpf, stripped):
    bpf("--", stripped, "nap")
    stacks = dwell.folded("--metric", "wall")
    expect_only(stacks, "native_nap", f"{MAIN};main.nap;{INTO_C};native_nap")
    expect_only(stacks, "runtime.futex|runtime.usleep", "runtime.(goexit|mstart|mcall|rt0_go|newstack)")


def test_the_first_allocation_in_c_has_its_go_callers(dwell, stripped):
    dwell("record", "-e", "alloc", "--", stripped, "allocate")
    expect_only(dwell.folded(), "native_allocate", f"{MAIN};main.allocate;{INTO_C};native_allocate")


def test_the_hook_follows_no_thread_local_pointer_of_c(dwell, build):
    dwell("record", "-e", "alloc", "--alloc-interval", 0, "--check-walks", "--", build("flicker.c", "-rdynamic"))
    assert dwell.folded().calling("allocate").total


def test_without_bpf_the_system_stack_is_marked(ordinary, go_build):
    subprocess.run(["strip", "-o", ordinary.folder / "mixed", go_build()], check=True)
    stacks = ordinary.profile("./mixed", "spin", "callC")
    expect_only(stacks, "main.scramble", f"{MAIN};main.spin;main.scramble")
    in_c = stacks.calling("runtime.asmcgocall;.+")
    expect_share(in_c.select(lambda stack: is_marked(stack) or stack[1].startswith("runtime.")), in_c, 1)
    assert "go_runtime" in {cut["reason"] for cut in ordinary.json("info")["truncations"]}
    assert f"main.go:{line_of('inlined')}" in ordinary("report", "--lines").stdout
    assert "// inlining" in ordinary("annotate", "--function", "main.spin").stdout


@pytest.mark.root
def test_the_agent_sends_names_and_inlined_calls(dwell, stripped):
    with namespace(dwell.folder) as enter, receiver() as mock:
        (dwell.folder / "config").write_text(configuration(mock.url, "mixed"))
        with started_agent(dwell.under(*enter), "config") as agent:
            subprocess.run([*map(str, enter), stripped, "spin", "callC"], check=True)
            assert agent.stop() == 0
        sent = mock.stacks("process_cpu", service_name="mixed")
    stacks = Folded({("mixed", *stack): weight for stack, weight in sent.items()})
    expect_only(stacks, "main.scramble", f"{MAIN};main.spin;main.scramble")
    expect_only(stacks, "native_spin", f"{MAIN};main.callC;{INTO_C};native_spin")


def test_a_library_for_c(request, dwell, bpf, go_build, tmp_path):
    if request.node.callspec.params["go_build"] == SYSTEM:
        pytest.skip("would compile the runtime once more")
    library = shutil.copy(go_build("c-shared", "-s -w"), tmp_path / "libmixed.so")
    bpf("-e", "cpu", "--", compile_workload("go_host.c", tmp_path / "host", "-Wl,--no-as-needed", library))
    stacks = dwell.folded()
    expect_only(stacks, "main.scramble", f"_start;...;main;{FROM_C};main.spin")
    expect_only(stacks, "native_spin", f"_start;...;main;{FROM_C};main.callC;{INTO_C};native_spin")


def chains(addresses, *command):
    output = subprocess.check_output(command, input="".join(f"{address:#x}\n" for address in addresses), text=True)
    return [re.sub(r"\.abi(0|internal)$", "", answer, flags=re.M).split("\n")[1:] for answer in output.split("\n0x")]


def test_names_lines_and_inlined_calls_are_those_of_the_dwarf(dwell, go_build, stripped):
    if not shutil.which("llvm-symbolizer-16"):
        pytest.skip("needs llvm-symbolizer-16")
    listing = subprocess.check_output(["nm", "-S", go_build()], text=True)
    functions = re.findall(r"^(\w+) (\w+) [tT] (?:runtime|main|time)\.\w+$", listing, re.M)
    addresses = [int(start, 16) + offset for start, size in functions for offset in range(0, int(size, 16), 61)]
    ours = chains(addresses, dwell.binary, "symbolize", "-afis", "-e", stripped)
    theirs = chains(addresses, "llvm-symbolizer-16", "--output-style=GNU", "-afis", "-e", go_build())
    assert len(ours) == len(theirs) == len(addresses) > 1000
    assert sum(len(chain) > 4 for chain in ours) > 100
    # For the wrappers that it generates, the compiler's DWARF leaves out what it has inlined.
    pairs = [(a, b) for a, b in zip(ours, theirs, strict=True) if a != b and "<autogenerated>:1" not in a]
    assert not [(a, b) for a, b in pairs if a[::2] != b[::2] or a[1] != b[1]]
    assert len(pairs) < 0.005 * len(addresses), pairs  # Go 1.19's DWARF has the wrong line for a few calls


@pytest.mark.parametrize(("at", "change", "cause"), [(0, 0x1234, "not from Go"), (8, 1 << 30, "damaged")])
def test_a_table_that_cannot_be_trusted_gives_no_names(dwell, stripped, at, change, cause):
    """The runtime checks the magic number, so the table is spoiled only for `symbolize`."""
    headers = subprocess.check_output(["readelf", "-SW", stripped], text=True)
    offset = int(re.search(r"\.gopclntab +\w+ +\w+ (\w+)", headers)[1], 16) + at
    address = int(re.search(r"\.text +\w+ +(\w+)", headers)[1], 16) + 0x20000
    addresses = [hex(address + step) for step in range(0, 256, 16)]
    assert re.search(r"\.(go|s):\d+", dwell("symbolize", "-f", "-e", stripped, *addresses).stdout)

    contents = bytearray(stripped.read_bytes())
    struct.pack_into("<I", contents, offset, struct.unpack_from("<I", contents, offset)[0] ^ change)
    stripped.write_bytes(contents)
    result = dwell("symbolize", "-f", "-e", stripped, *addresses)
    assert set(result.stdout.split()) == {"??", "??:0"}
    assert cause in result.stderr
    assert len(result.stderr.splitlines()) == 1


def test_a_program_with_a_damaged_table_is_recorded_without_names(dwell, stripped):
    """The runtime does not read the number of functions."""
    headers = subprocess.check_output(["readelf", "-SW", stripped], text=True)
    contents = bytearray(stripped.read_bytes())
    struct.pack_into("<Q", contents, int(re.search(r"\.gopclntab +\w+ +\w+ (\w+)", headers)[1], 16) + 8, 1 << 40)
    stripped.write_bytes(contents)
    assert dwell("record", "-e", "cpu", "--", stripped, "spin").stderr.count("Go function table is damaged") == 1
    stacks = dwell.folded()
    assert stacks.calling(r"\[mixed\+0x\w+\]").total
    assert not stacks.calling(r"(main|runtime)\..*").total
