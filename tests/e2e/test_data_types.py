"""`report --table types` and `--table memory-access`."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support.binaries import build_id_of
from support.compiler import WORKLOADS
from support.layouts import judge, true_faults
from support.perf_data import ADDR, CALLCHAIN, PLAIN, USER, Event, PerfData, words

WEIGHT, DATA_SOURCE, EXACT, KERNEL = 1 << 14, 1 << 15, 1 << 14, 1
PRECISE = 2 << 15
BASE = 0x7F0000000000
HEAP = 0x550000000000
LIBRARY = ("-g", "-shared", "-nostdlib", "-fPIC", "-fvisibility=hidden", "-fuse-ld=lld", "-Wl,--build-id=sha1")
ARM64 = "--target=aarch64-linux-gnu"
HIT, MISS = 2 << 5, 4 << 5
L1, L3, LOCAL_RAM = 8 << 5, 0x40 << 5, 0x80 << 5


def output(*command: object, **options) -> str:
    return subprocess.check_output(list(map(str, command)), text=True, **options)


class Library:
    """Samples at instructions of our choosing, in a library that is never run."""

    def __init__(self, path: Path):
        self.path = path
        self.code = {}
        listing = output("llvm-objdump-16", "-d", "--no-show-raw-insn", path)
        for name, body in re.findall(r"<(\w+)>:\n((?: .*\n)+)", listing):
            self.code[name] = {int(at, 16): text for at, text in re.findall(r" (\w+):\s+(.*)", body)}
        self.symbols = {name: int(at, 16) for at, name in re.findall(r"(\w+) \w (\w+)", output("llvm-nm-16", path))}
        self.start()

    def start(self, fields: int = 0, name: str = "loads") -> None:
        self.data = PerfData([Event(name, PLAIN | fields)])
        offset, address = re.search(r"LOAD +(\w+) (\w+) .* R E", output("readelf", "-lW", self.path)).groups()
        start, skipped = int(address, 16) & ~0xFFF, int(offset, 16) & ~0xFFF
        self.data.map(str(self.path), BASE + start, offset=skipped, build_id=build_id_of(self.path))

    def access(self, function: str, which: int = 0) -> int:
        return [at for at, text in self.code[function].items() if "(" in text and "lea" not in text][which]

    def sample(self, at: int, address: int = 0, *rest: int, exact: bool = True) -> None:
        self.data.sample(1, BASE + at, mode=USER | EXACT * exact, address=address, rest=words(*rest))

    def write(self, folder: Path) -> Path:
        (folder / "perf.data").write_bytes(self.data.file())
        return folder / "perf.data"


@pytest.fixture
def library(build):
    return Library(build("accesses.c", *LIBRARY, compiler="clang-16"))


def fields_of(report: dict) -> dict[str, int]:
    return {
        f"{row['name'].removeprefix('struct ').removesuffix(' int')}: {field['name'] or ''}": field["samples"]
        for row in report["rows"]
        for field in row["fields"]
    }


def reasons_of(report: dict) -> dict[str, int]:
    assert report["attributed"] + report["unattributed"] == report["total"]
    return {reason["name"]: reason["samples"] for reason in report["reasons"]}


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [("gcc", ()), ("gcc", ("-gdwarf-4", "-gsplit-dwarf")), ("clang-16", ()), ("clang-16", (ARM64, "-gdwarf-4"))],
    ids=["gcc", "gcc-split-4", "clang", "clang-arm64-4"],
)
def test_each_instruction_has_its_own_field_or_none(dwell, build, compiler, flags):
    library = Library(build("accesses.c", *LIBRARY, *flags, compiler=compiler))
    expectations = re.findall(r"^/\*(.*) \*/\n.*?(\w+)\(.*\)\n{", (WORKLOADS / "accesses.c").read_text(), re.MULTILINE)
    assert len(expectations) > 25
    for function in library.code.values():
        for at in function:
            library.sample(at)
    path, faults = library.write(dwell.folder), {}
    for comment, function in expectations:
        expected = {claim.removeprefix(" ") for claim in comment.split(";") if claim}
        found = set(fields_of(dwell.json("report", path, "--table", "types", "--focus", f"^{function}$")))
        required = {claim for claim in expected if not claim.endswith("?")}
        if not required <= found <= {claim.removesuffix("?") for claim in expected}:
            faults[function] = found
    assert not faults


@pytest.mark.parametrize(
    ("source", "compiler"),
    [("layouts.c", "gcc"), ("layouts.c", "clang"), ("layouts.cc", "g++"), ("layouts.cc", "clang++")],
)
def test_faults_fall_on_the_fields_at_their_addresses(dwell, build, source, compiler):
    record = ("perf", "record", "-q", "-N", "--no-bpf-event", "-e", "page-faults:u", "-d", "-c", "1", "-o", "perf.data")
    options = {"cwd": dwell.folder, "env": {"HOME": dwell.folder, "PATH": "/usr/bin:/bin"}}
    if (
        not shutil.which("perf")
        or subprocess.run([*record, "true"], capture_output=True, check=False, **options).returncode
    ):
        pytest.skip("needs perf, and leave to record")
    description = output(*record, build(source, "-g", compiler=compiler), **options)
    faults = true_faults(
        description, [int(word, 16) for word in output("perf", "script", "-F", "addr", **options).split()]
    )
    report = dwell.json("report", "perf.data", "--table", "types")
    right, wrong = judge(report, faults)
    assert not wrong
    assert right.total() >= 0.8 * sum(counts.total() for counts in faults.values()) > 200
    assert report["imprecise_samples"] == 0


def test_faults_that_dwell_records(recorder, build):
    recorder("record", "-e", "cpu,page-faults", "--", build("layouts.c", "-g"))
    report = recorder.json("report", "--table", "types", "--focus", "^tree_visit$")
    assert report["metric"] == "page-faults"
    assert report["addressed_samples"] == report["samples"]
    faults = {name: count for name, count in fields_of(report).items() if name.startswith("tree: ")}
    assert set(faults) <= {"tree: left", "tree: right", "tree: height", "tree: visits"}
    assert faults["tree: visits"] == 64


def test_offsets_lines_and_bits(dwell, library):
    for function in ("by_index", "own_byte", "two_indexes"):
        library.sample(library.access(function))
    rows = {row["name"]: row for row in dwell.json("report", library.write(dwell.folder), "--table", "types")["rows"]}
    keys = ("name", "type", "offset_bytes", "size_bytes", "bits", "cache_line", "reads", "writes")
    assert {name: (row["size_bytes"], *map(row["fields"][0].get, keys)) for name, row in rows.items()} == {
        "struct body": (64, "flags", "short", 44, 2, None, 0, 1, 0),
        "struct bits": (24, "alone", "unsigned char", 16, 1, 6, 0, 1, 0),
        "struct grid": (1032, "cells[][].y", "int", 12, 4, None, 0, 1, 0),
    }


def test_an_address_decides_in_a_global_and_refutes_elsewhere(dwell, library):
    library.start(ADDR)
    library.sample(library.access("by_offset"), BASE + library.symbols["bodies"] + 64 * 7 + 16)
    library.sample(library.access("by_offset"), HEAP + 16)
    library.sample(library.access("by_index"), HEAP + 44)
    library.sample(library.access("by_index"), HEAP + 46)
    library.sample(library.access("global", 0), HEAP + 8)
    library.sample(library.access("chase"), BASE + library.access("chase"))
    library.data.sample(1, 0xFFFFFFFF81000000, mode=KERNEL, address=HEAP)
    report = dwell.json("report", library.write(dwell.folder), "--table", "types")
    assert fields_of(report) == {"body: parent": 1, "body: flags": 1}
    assert reasons_of(report) == {"indexed": 1, "address": 2, "code_fetch": 1, "kernel": 1}


@pytest.mark.parametrize("fields", [0, ADDR])
def test_the_kernels_access_is_not_its_callers_once_the_kernel_is_left_out(dwell, library, fields):
    library.start(CALLCHAIN | fields)
    library.data.events[0].flags = PRECISE
    chain = (2**64 - 128, 0xFFFFFFFF81000000, 2**64 - 512, BASE + library.access("by_index"))
    library.data.sample(1, chain[1], chain, mode=KERNEL | EXACT, address=HEAP + 44)
    dwell("export", library.write(dwell.folder), "--user", "-o", "user.dwell")
    assert reasons_of(dwell.json("report", "user.dwell", "--table", "types")) == {"kernel": 1}


@pytest.mark.parametrize("fields", [0, ADDR])
def test_faults_without_addresses_are_doubted(dwell, library, fields):
    library.start(fields, "page-faults")
    library.sample(library.access("by_index"), HEAP + 44)
    text = dwell("report", library.write(dwell.folder), "--table", "types").stdout
    assert ("have no addresses" in text) == (not fields)


def test_skid_is_said(dwell, library):
    library.start(ADDR)
    library.sample(library.access("by_index"), HEAP + 44)
    assert "not precise" not in dwell("report", library.write(dwell.folder), "--table", "types").stdout
    library.sample(library.access("by_index"), HEAP + 44, exact=False)
    assert (
        "50.0% of the samples are not precise"
        in dwell("report", library.write(dwell.folder), "--table", "types").stdout
    )


def test_the_usual_table_leaves_out_rare_types_and_says_nothing_of_callers(dwell, library):
    for function in ["by_index"] * 300 + ["own_byte"]:
        library.sample(library.access(function))
    command = ("report", library.write(dwell.folder), "--table", "types")
    text = dwell(*command).stdout
    assert "in 1 more type" in text
    assert "struct bits" not in text
    assert "runcated" not in text
    assert "struct bits" in dwell(*command, "--limit", 2).stdout
    assert "--focus misses" in dwell(*command, "--focus", "by_index").stdout


def test_latency_and_levels(dwell, library):
    library.start(ADDR | WEIGHT | DATA_SOURCE)
    remote_ram, locked, modified, walked = 0xD << 33 | 1 << 37, 2 << 24, 0x10 << 19, (4 | 0x10) << 26
    for latency, source in ((300, HIT | LOCAL_RAM | walked), (100, HIT | LOCAL_RAM), (500, HIT | remote_ram)):
        library.sample(library.access("by_index"), HEAP + 44, latency, source)
    for latency, source in ((10, HIT | L1 | locked), (40, HIT | L3 | modified), (50, MISS | L3), (0, 0)):
        library.sample(library.access("chase"), HEAP + 16, latency, source)
    path = library.write(dwell.folder)

    report = dwell.json("report", path, "--table", "memory-access")
    keys = ("name", "samples", "latency_cycles", "tlb_misses", "locked", "modified")
    assert [tuple(row[key] for key in keys) for row in report["rows"]] == [
        ("remote RAM", 1, 500, 0, 0, 0),
        ("RAM", 2, 400, 1, 0, 0),
        ("L3 miss", 1, 50, 0, 0, 0),
        ("L3", 1, 40, 0, 0, 1),
        ("L1", 1, 10, 0, 1, 0),
    ]
    assert [(row["name"], row["latency_cycles"]) for row in report["functions"]] == [("by_index", 900), ("chase", 100)]
    text = dwell("report", path, "--table", "memory-access").stdout
    assert re.search(r"40.0% +2 +200 +300 +1 +0 +0 +RAM", text)
    assert "1 of the samples have neither" in text
    assert re.search(
        r"42.9% +3 +0.0% +300 +RAM +44 +2 +0 +flags +short", dwell("report", path, "--table", "types").stdout
    )


def test_what_is_lacking_is_named(dwell, library, build):
    library.sample(library.access("chase"))
    assert "has a latency" in dwell("report", library.write(dwell.folder), "--table", "memory-access", status=2).stderr

    bare = Library(Path(shutil.copy(build("accesses.c", *LIBRARY, "-g0"), dwell.folder)))
    bare.sample(bare.access("chase"))
    path = bare.write(dwell.folder)
    assert reasons_of(dwell.json("report", path, "--table", "types")) == {"no_dwarf": 1}
    bare.path.unlink()
    report = dwell.json("report", path, "--table", "types")
    assert reasons_of(report) == {"no_binary": 1}
    assert [problem["binary"] for problem in report["problems"]] == [str(bare.path)]


def report_on(dwell, path: Path, function: str) -> dict:
    library = Library(path)
    library.sample(library.access(function))
    return dwell.json("report", library.write(dwell.folder), "--table", "types")


def test_a_class_that_another_unit_describes(dwell, build):
    shape = "namespace plane { struct Shape { virtual ~Shape(); long sides; }; }\n"
    rival = "namespace solid { struct Shape { virtual ~Shape(); long faces; }; Shape::~Shape() {} }\n"
    (user := dwell.folder / "user.cc").write_text(shape + 'extern "C" long count(plane::Shape *s) { return s->sides; }')
    (home := dwell.folder / "home.cc").write_text(rival + shape + "plane::Shape::~Shape() {}")
    assert fields_of(report_on(dwell, build(user, home, *LIBRARY), "count")) == {"plane::Shape: sides": 1}
    assert reasons_of(report_on(dwell, build(user, *LIBRARY), "count")) == {"untyped": 1}


def test_types_that_nest_too_deep_or_hold_themselves(dwell, build):
    nest = "".join(f"struct s{n + 1} {{ struct s{n} m; }};" for n in range(300))
    (source := dwell.folder / "deep.c").write_text(
        f"struct s0 {{ long m; }}; {nest} long get(struct s300 *s) {{ return s->m{'.m' * 300}; }}"
    )
    assert reasons_of(report_on(dwell, build(source, *LIBRARY), "get")) == {"no_field": 1}

    source.write_text("struct ring { long m; }; long get(struct ring *ring) { return ring->m; }")
    listing = output("gcc", "-O2", "-g", "-dA", "-S", "-o", "-", source)
    ring = re.search(r"DIE \((\w+)\) DW_TAG_structure_type", listing)[1]
    listing, count = re.subn(
        r"(DW_TAG_member.*?\.long\t)\w+(\t# DW_AT_type)", rf"\g<1>{ring}\2", listing, flags=re.DOTALL
    )
    assert count == 1
    (source := dwell.folder / "ring.s").write_text(listing)
    assert reasons_of(report_on(dwell, build(source, *LIBRARY), "get")) == {"no_field": 1}
