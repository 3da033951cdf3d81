"""pprof and OTLP: files made here from their specifications are read, and go tool pprof reads the exports."""

import gzip
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support.binaries import build_id_of, split_debug_file
from support.pprof_file import Pprof, field, host_profile, message, parse, varints

DATA = Path(__file__).parent / "data"
CPU = (("samples", "count"), ("cpu", "nanoseconds"))
MS = 10**6


@pytest.fixture
def save(tmp_path):
    def write(contents, name="in"):
        (tmp_path / name).write_bytes(bytes(contents))
        return name

    return write


@pytest.fixture
def go_pprof(tmp_path):
    if not shutil.which("go"):
        pytest.skip("needs go")

    def run(*arguments):
        command = ["go", "tool", "pprof", "-symbolize=none", *map(str, arguments)]
        return subprocess.check_output(command, cwd=tmp_path, text=True, env={**os.environ, "HOME": str(tmp_path)})

    return run


def lines(dwell, *arguments):
    return dwell("export", "-f", "folded", *arguments).stdout.splitlines()


def labels(dwell, *arguments):
    rows = dwell.json("report", "--table", "labels", *arguments)["rows"]
    return {(row["key"], row["value"]): row["total"] for row in rows}


def service(**options):
    profile = Pprof(*CPU, **options)
    profile.period("cpu", "nanoseconds", 10 * MS)
    inlined = profile.location("decode", "parse", line=12)
    profile.add(["main", inlined], 3, 30 * MS, route="/cart", thread_name="io", thread_id=7, size=64)
    profile.add(["main", "emit"], 2, 20 * MS, thread_id=7, thread_name="io", route="/pay")
    profile.add(["main"], 1, 10 * MS)
    return profile


@pytest.mark.parametrize("options", [{}, {"packed": False}, {"id_step": 1 << 40}])
@pytest.mark.parametrize("wrap", [bytes, gzip.compress])
def test_each_encoding_reads_alike(dwell, save, options, wrap):
    done = dwell("export", save(wrap(bytes(service(**options)))), "-f", "folded")
    assert (done.stdout, done.stderr) == ("main 10000000\nmain;emit 20000000\nmain;parse;decode 30000000\n", "")


def test_a_record_counts_as_the_samples_that_it_sums_up(dwell, save):
    info = dwell.json("info", save(service()))
    assert (info["samples"], info["frequency_hz"], info["threads"]) == (6, 100, 1)
    assert "stacks complete" not in dwell("report", "in").stdout


def test_value_types_become_metrics_in_dwell_s_units(dwell, save):
    types = ("alloc_space", "kilobytes"), ("delay", "microseconds"), ("energy", "joules"), ("delay", "seconds")
    profile = Pprof(*types, ("inuse_space", "bytes"))
    profile.add(["main"], 2, -3, 4, 1, 5)
    metrics = dwell.json("info", save(profile))["metrics"]
    assert {name: (metric["unit"], metric["total"]) for name, metric in metrics.items()} == {
        "alloc": ("bytes", 2048),
        "delay": ("nanoseconds", -3000),
        "energy": ("count", 4),
        "delay_4": ("nanoseconds", 10**9),
        "live": ("bytes", 5),
    }
    assert "'joules'" in dwell("info", "in").stderr
    assert dwell.json("report", "in")["metric"] == "live"
    profile.set(14, "alloc_space")
    assert dwell.json("report", save(profile))["metric"] == "alloc"


def test_counts_with_a_period_are_also_cpu_time(dwell, save):
    profile = Pprof(("samples", "count"))
    profile.period("cpu", "milliseconds", 50)
    profile.add(["main"], 3)
    assert (lines(dwell, save(profile)), lines(dwell, "in", "--metric", "cpu")) == (["main 3"], ["main 150000000"])


def test_labels_select_and_are_listed(dwell, save):
    assert labels(dwell, save(service())) == {
        ("route", "/cart"): 30 * MS,
        ("route", "/pay"): 20 * MS,
        ("size", "64"): 30 * MS,
    }
    assert re.search(r"route\n.*50\.0%.*/cart\n.*33\.3%.*/pay", dwell("report", "in", "--table", "labels").stdout)
    assert lines(dwell, "in", "--label", "route=pay", "--threads") == ["io;main;emit 20000000"]
    assert lines(dwell, "in", "--label", "thread_id=^7$", "--label", "size=.") == ["main;parse;decode 30000000"]
    assert "no label 'rout'" in dwell("report", "in", "--label", "rout=x", status=2).stderr
    assert "KEY=RE" in dwell("report", "in", "--label", "route", status=2).stderr
    threads = dwell.json("report", "in", "--table", "threads")["rows"]
    assert [(row["tid"], row["total"]) for row in threads] == [(7, 50 * MS), (0, 10 * MS)]


@pytest.mark.parametrize("copy", ["copy.dwell", "copy.pb.gz", "copy.otlp"])
def test_labels_survive_merging_and_export(dwell, save, copy):
    dwell("export", save(service()), "in", "-o", copy)
    assert labels(dwell, copy) == {key: 2 * total for key, total in labels(dwell, "in").items()}
    assert lines(dwell, copy, "--threads") == lines(dwell, "in", "in", "--threads")
    assert dwell.json("info", copy)["samples"] == 12


def test_a_file_of_version_1_2_keeps_its_labels_and_mappings(dwell):
    assert labels(dwell, DATA / "version1.2.dwell")["route", "/cart"] == 30 * MS
    dwell("export", DATA / "version1.2.dwell", "-o", "copy.pb.gz")
    (mapping,) = map(parse, parse(gzip.decompress((dwell.folder / "copy.pb.gz").read_bytes()))[3])
    assert (mapping[3][0] - mapping[2][0], mapping[4]) == (0x3000, [0x1000])


def test_drop_frames_cut_stacks_as_in_pprof(dwell, save):
    profile = Pprof(("space", "bytes"))
    profile.add(["main", "malloc(unsigned long)", "grow"], 1)
    profile.add(["main", profile.location("refill", "malloc", "parse"), "mmap"], 2)
    profile.add(["malloc", "work", "malloc_stats"], 4)
    profile.set(7, "malloc.*")
    profile.set(8, "malloc_stats")
    assert lines(dwell, save(profile)) == ["main 1", "main;parse 2", "malloc;work;malloc_stats 4"]
    profile.set(7, "(")
    assert "no frames were dropped" in dwell("report", save(profile)).stderr


def test_frames_without_a_file_or_a_name(dwell, save):
    profile = Pprof(("samples", "count"))
    unnamed, library = profile.mapping(0x1000, 0x2000, 0), profile.mapping(0x7000, 0x9000, 0x3000, "/lib/libz.so")
    stack = [
        profile.location("_ZN3app3runEv", mapping=unnamed, address=0x1010),
        profile.location(mapping=unnamed, address=0x1020),
        profile.location(mapping=library, address=0x7040),
        profile.location("ksys_read", address=0xFFFFFFFF81000010),
    ]
    profile.add(stack, 1)
    assert lines(dwell, save(profile)) == ["app::run;[unknown+0x1020];[libz.so+0x3040];ksys_read_[k] 1"]


def unsymbolized(program, path, whole=True):
    """A sample in crunch() below parse(), at the addresses that the loader would give them."""
    headers = subprocess.check_output(["readelf", "-lW", program], text=True)
    offset, vaddr, size = (int(n, 16) for n in re.search(r"LOAD +(\S+) (\S+) \S+ \S+ (\S+) R E", headers).groups())
    symbols = subprocess.check_output(["nm", program], text=True)
    load = 0 if vaddr > 0x200000 else 0x55550000_0000
    start, limit = load + (vaddr & -4096), load + (vaddr + size + 4095 & -4096)
    profile = Pprof(("samples", "count"))
    mapping = profile.mapping(start, limit if whole else limit + 8192, offset & -4096, path, build_id_of(program))
    starts = [int(re.search(rf"(\w+) T {name}\n", symbols)[1], 16) for name in ("parse", "crunch")]
    profile.add([profile.location(mapping=mapping, address=load + address + 1) for address in starts], 1)
    return profile


@pytest.mark.parametrize("flags", [(), ("-no-pie",), ("-fuse-ld=lld",)])
def test_addresses_are_named_later_by_build_id(dwell, save, build, tmp_path, flags):
    program = build("shares.c", "-g", "-Wl,--build-id", *flags)
    split_debug_file(program, tmp_path / "stripped", tmp_path / "debug")
    assert re.fullmatch(r"\[app\+0x\w+\];\[app\+0x\w+\] 1", *lines(dwell, save(unsymbolized(program, "/gone/app"))))
    for copy in ("in", "copy.dwell", "copy.pb.gz", "copy.otlp"):
        if copy != "in":
            dwell("export", "in", "-o", copy)
        assert lines(dwell, copy, "--debug-dir", "debug", "--no-inline") == ["parse;crunch 1"]

    done = dwell("report", save(unsymbolized(program, "/gone/app", whole=False)), "--debug-dir", "debug")
    assert "does not tell which part was mapped" in done.stderr
    assert "crunch" not in done.stdout
    assert lines(dwell, save(unsymbolized(program, str(program))), "--sysroot", "/", "--no-inline") == [
        "parse;crunch 1"
    ]
    assert "burn(ms)" in dwell("annotate", "in", "--function", "crunch").stdout


def test_damage_is_named_and_the_rest_is_kept(dwell, save):
    profile = service()
    profile.add([999], 1, MS)
    profile.add(["main"], 1)
    done = dwell("export", save(bytes(profile) + b"\x12\x20abc"), "-f", "folded")
    assert "main;emit 20000000" in done.stdout
    for cause in ("the data ends within a field", "a reference leads nowhere", "wrong number of values"):
        assert re.search(rf"in: offset \d+: .*{cause}", done.stderr)
    assert not dwell.json("info", "in")["complete"]
    assert re.search(
        r"in: offset \d+: .* no table of strings", dwell("info", save(bytes(profile)[:60]), status=2).stderr
    )


def test_limits(dwell, save):
    profile = Pprof(("samples", "count"))
    profile.add(["main"], 1, **{f"key{n}": n for n in range(200)})
    assert "limit of 128 labels" in dwell("info", save(profile), status=2).stderr
    deep = bytes(service()) + field(2, message(b"\1" * 1_000_001, [1, 1]))
    assert "limit of 1000000 frames" in dwell("info", save(deep), status=2).stderr


def test_fractions_and_bytes_that_are_not_text_survive(dwell, save):
    dwell("export", save(b"a;b\xff 0.25\na;f_[k] -3\n[truncated];c 7\n"), "-o", "copy.pb.gz")
    assert lines(dwell, "copy.pb.gz") == lines(dwell, "in")
    assert b"b\\xff" in parse(gzip.decompress((dwell.folder / "copy.pb.gz").read_bytes()))[6]


def test_go_reads_a_recording(dwell, build, go_pprof):
    program = build("shares.c", "-g", "-Wl,--build-id")
    stacks = dwell.profile(program, 200)
    dwell("export", "-o", "out.pb.gz")
    top = go_pprof("-top", "-unit=ns", "out.pb.gz")
    assert f"File: shares\nBuild ID: {build_id_of(program)}\n" in top
    assert "Type: cpu" in top
    assert re.search(rf" {stacks.calling('parse').total:.0f}ns +\S+% +parse\n", top)
    assert re.search(r"burn \(inline\)", top)
    assert re.search(r"ms +\d+: +burn\(ms\);", go_pprof("-list=^crunch$", "out.pb.gz"))
    assert re.search(
        rf"0x0/0xffffffffffffffff/0x0 {program} \w+ \[FN\]\[FL\]\[LN\]\[IN\]", go_pprof("-raw", "out.pb.gz")
    )
    assert re.search(r" parse /\S+/shares\.c", go_pprof("-symbolize=local:force", "-raw", "out.pb.gz"))


def test_go_reads_waits_and_their_labels(dwell, go_pprof):
    recording = DATA / "version1.1.dwell"
    dwell("export", recording, "-o", "out.pb.gz")
    for name, metric in dwell.json("info", recording)["metrics"].items():
        assert f" of {metric['total']}ns total" in go_pprof("-top", "-unit=ns", f"-sample_index={name}", "out.pb.gz")
    assert "Type: wall" in go_pprof("-top", "out.pb.gz")
    tags = go_pprof("-tags", "out.pb.gz")
    assert all(word in tags for word in ("wait_cause", ": lock", "wait_subject", ": table_lock", "thread_name", "pid"))
    go_pprof("-proto", "-output=back.pb.gz", "out.pb.gz")
    assert lines(dwell, "back.pb.gz", "--threads") == lines(dwell, recording, "--threads")


def test_otlp_from_a_host_profiler(dwell, save):
    assert lines(dwell, save(host_profile()), "--threads") == [
        "[pid 12];worker;main;[app+0x2020] 100000000",
        "[pid 12];worker;main;do_read_[k] 50000000",
    ]
    assert lines(dwell, "in", "--metric", "wait", "--time", "3s..4s") == ["[pid 12];main;do_read_[k] 7000"]
    info = dwell.json("info", "in")
    assert (info["samples"], info["frequency_hz"], info["duration_ns"]) == (4, 20, 5 * 10**9)
    assert "abcd" in [binary["build_id"] for binary in info["binaries"]]
    assert labels(dwell, "in") == {
        ("service.name", "shop"): 150 * MS,
        ("tags", "[a, true]"): 100 * MS,
        ("trace_id", bytes(range(16)).hex()): 100 * MS,
        ("span_id", bytes(range(8)).hex()): 100 * MS,
    }


@pytest.mark.parametrize("copy", ["copy.pb.gz", "copy.otlp"])
def test_a_copy_of_a_recording_has_as_many_samples_on_the_cpu(dwell, copy):
    dwell("export", DATA / "version1.1.dwell", "-o", copy)
    assert (
        re.search(r"On the CPU: .*", dwell("report", DATA / "version1.1.dwell").stdout)[0]
        in dwell("report", copy).stdout
    )


def test_otlp_keeps_a_default_metric_that_some_processes_lack(dwell, save):
    profile = Pprof(("faults", "count"), ("cycles", "count"))
    profile.add(["idle"], 1, 0, pid=1)
    profile.add(["work"], 0, 5, pid=2)
    dwell("export", save(profile), "-o", "copy.otlp")
    assert lines(dwell, "copy.otlp") == ["[pid 2];work 5"]


def test_otlp_of_an_earlier_release_is_refused(dwell, save):
    profile = message(message(1, 2), message(1, [5], [1]))
    earlier = message(message(b"", message(None, profile)), field(5, ""))
    assert "releases 1.10 and 1.11" in dwell("info", save(earlier), status=2).stderr


def test_otlp_is_written_by_the_rules_of_its_dictionary(dwell):
    recording = DATA / "version1.1.dwell"
    data = parse(dwell("export", recording, "-f", "otlp", input=b"").stdout)
    tables = parse(*data[2])
    assert [tables[number][0] for number in range(1, 8)] == [b"", b"", b"", message(bytes(16), bytes(8)), b"", b"", b""]
    assert all(len(set(table)) == len(table) for table in tables.values())

    def type_of(entry):
        return "/".join(tables[5][index].decode() for (index,) in parse(entry).values())

    totals = {}
    for profile in map(parse, parse(*parse(*data[1])[2])[2]):
        values = [value for sample in profile[2] for value in varints(*parse(sample)[4])]
        assert len(values) == len(profile[2])
        totals[type_of(*profile[1]), *map(type_of, profile[5])] = sum(values) * (profile[6] or [1])[0]
    metrics = {name: metric["total"] for name, metric in dwell.json("info", recording)["metrics"].items()}
    assert next(iter(totals.items())) == (("wall/nanoseconds", "wall/nanoseconds"), metrics["wall"])
    assert totals["samples/count", "cpu/nanoseconds"] == metrics["cpu"]
    assert totals["off_cpu/nanoseconds",] == metrics["wait"]


def test_a_metric_is_found_by_pprof_s_name_for_it(dwell, save):
    profile = Pprof(("alloc_objects", "count"), ("alloc_space", "bytes"), ("inuse_space", "bytes"))
    profile.add(["main"], 1, 2, 3)
    for total, name in enumerate(("alloc_objects", "alloc_space", "inuse_space"), 1):
        assert lines(dwell, save(profile), "--metric", name) == [f"main {total}"]
        assert lines(dwell, "in", "in", "--metric", name) == [f"main {2 * total}"]


def test_the_addresses_of_a_function_are_annotated_together_by_their_offsets_in_the_file(dwell, save):
    profile = Pprof(("samples", "count"))
    mapping = profile.mapping(0x7000, 0x9000, 0x3000, "/gone/app")
    for address in (0x7040, 0x7058):
        profile.add([profile.location("work", mapping=mapping, address=address)], 1)
    text = dwell("annotate", save(profile), "--function", "work").stdout
    assert text.count("code of work") == 1
    assert re.findall(r"\+0x\w+", text) == ["+0x3040", "+0x3058"]
    assert "no build id" in text


def test_a_copy_of_a_damaged_file_is_not_complete(dwell, save):
    profile = service()
    profile.add(["main"], 1)
    dwell("export", save(profile), "-o", "copy.pb.gz")
    assert not dwell.json("info", "copy.pb.gz")["complete"]
