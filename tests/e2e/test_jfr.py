"""JFR files from the JDK, files laid out as async-profiler's, and exports as the JDK's `jfr` reads them."""

import json
import re
import shutil
import subprocess
from collections import Counter

import pytest

from support import ROOT
from support.jfr_file import START_NS, TICKS_PER_MS, Chunk, number, sized, stack

MS = 10**6
MAIN, WORKER = (11, "main"), (12, "worker")
QUICK_JVM = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")

needs_jdk = pytest.mark.skipif(not shutil.which("jfr") or not shutil.which("javac"), reason="needs a JDK")


def jfr(*arguments):
    command = ["jfr", *(f"-J{flag}" for flag in QUICK_JVM), *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, errors="replace").stdout


def events_by_type(file):
    events = {}
    for event in json.loads(jfr("print", "--json", "--stack-depth", 12, file))["recording"]["events"]:
        events.setdefault(event["type"], []).append(event["values"])
    return events


def path_of(event):
    return ";".join(frame["method"]["name"] for frame in reversed(event["stackTrace"]["frames"]))


def save(dwell, *parts):
    file = dwell.folder / "in.jfr"
    file.write_bytes(b"".join(part.file() if isinstance(part, Chunk) else part for part in parts))
    return file


def stacks(dwell, file, *options):
    return {";".join(frames): weight for frames, weight in dwell.folded(file, *options).weights.items()}


def totals(dwell, file):
    return {name: metric["total"] for name, metric in dwell.json("info", file)["metrics"].items()}


def running(chunk, time_ms, path, state="STATE_DEFAULT"):
    return chunk.add("ExecutionSample", time_ms, MAIN, stack(path), state)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("java")
    source = ROOT / "tests/e2e/workloads/Recorded.java"
    subprocess.run(["javac", f"-J{QUICK_JVM[0]}", "-encoding", "utf8", "-d", folder, source], check=True)
    subprocess.run(
        ["java", *QUICK_JVM, "-XX:TLABSize=64k", "-XX:-ResizeTLAB", "Recorded", "jdk.jfr"], cwd=folder, check=True
    )
    return folder / "jdk.jfr"


@needs_jdk
def test_a_recording_by_the_jdk_has_what_jfr_finds_in_it(dwell, recorded):
    summary = jfr("summary", recorded)
    assert int(re.search(r"Chunks: (\d+)", summary)[1]) > 1
    samples = int(re.search(r"jdk.ExecutionSample +(\d+)", summary)[1])
    assert dwell.json("info", recorded)["complete"]
    cpu = dwell.folded(recorded, "--lines")
    assert cpu.total == samples * 10 * MS
    assert cpu.calling(r"Recorded.main \(Recorded:\d+\);Recorded.spin \(Recorded:1[67]\)").total
    assert dwell.folded(recorded, "--metric", "alloc").calling("Recorded.allocate").total == 20 * ((1 << 20) + 16)


@needs_jdk
def test_the_waits_of_the_jdk_have_causes(dwell, recorded):
    waits = dwell.folded(recorded, "--metric", "wait", "--threads")
    assert waits.calling(r"main;\[truncated\];...;Recorded.descend;...;\[wait:sleep\]").total >= 5 * MS
    assert waits.calling(r"wörker😀;...;Recorded.enter;\[wait:lock\]").total >= 10 * MS
    assert waits.calling(r".*ReentrantLock.lock;...;\[wait:lock\]").total
    assert waits.calling(r"Recorded.main;.*parkNanos;...;\[wait:condition\]").total
    assert waits.calling(r"Recorded.receive;...;\[wait:network\]").total
    assert "java.lang.Class" in [lock["name"] for lock in dwell.json("waits", recorded)["locks"]]


@needs_jdk
def test_a_recording_by_the_jdk_that_is_cut_short_keeps_its_first_chunk(dwell, recorded):
    file = save(dwell, recorded.read_bytes()[:-50])
    assert re.search(r"in.jfr: offset \d+: this chunk is cut short", dwell("info", file).stderr)
    assert not dwell.json("info", file)["complete"]
    assert dwell.folded(file).calling("Recorded.spin") == dwell.folded(recorded).calling("Recorded.spin")


def test_frames_of_java_native_code_and_the_kernel(dwell):
    chunk = Chunk().set(event="cpu", interval=0)
    running(chunk, 1, "a/App.main:3;+a/App$$Lambda$7+0x7f/12.run:0;+a/App.step:9;write;ksys_write_[k]")
    running(running(chunk, 2, "break_compiled;a/App.step:9"), 3, "truncated;memcpy")
    file = save(dwell, chunk.add("ExecutionSample", 4, MAIN, stack("memcpy", truncated=True), "STATE_DEFAULT"))
    assert stacks(dwell, file, "--lines") == {
        "a.App.main (a.App:3);a.App$$Lambda.run;a.App.step (a.App:9);write;ksys_write_[k]": 10 * MS,
        "[truncated];break_compiled;a.App.step (a.App:9)": 10 * MS,
        "[truncated];memcpy": 20 * MS,
    }
    assert "a.App.main;write" in stacks(dwell, file, "--no-inline", "--user")
    assert [binary["path"] for binary in dwell.json("info", file)["binaries"]] == ["libc.so.6"]


def test_wall_time_is_batched_and_apart_from_cpu_time(dwell):
    first = running(Chunk().set(event="cpu", interval=MS, wall=20 * MS), 5, "work")
    first.add("WallClockSample", 5, MAIN, stack("work"), "STATE_RUNNABLE", 1)
    second = Chunk(1000).add("WallClockSample", 1000, WORKER, stack("read"), "STATE_SLEEPING", 50)
    file = save(dwell, first, running(second, 1500, "unbatched", "STATE_RUNNABLE"))
    expected = {"main;work": 20 * MS, "main;unbatched": 20 * MS, "worker;read;[wait:other]": 1000 * MS}
    assert stacks(dwell, file, "--threads") == expected
    assert stacks(dwell, file, "--metric", "cpu") == {"work": MS}
    assert stacks(dwell, file, "--time", "1600ms..1900ms") == {"read;[wait:other]": 300 * MS}
    info = dwell.json("info", file)
    assert (info["samples"], info["duration_ns"], info["start_unix_ns"]) == (4, 2000 * MS, START_NS)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"event": "wall", "interval": 0}, {"wall": 50 * MS}),
        ({"event": "itimer", "interval": 3 * MS}, {"cpu": 3 * MS}),
        ({"event": "cache-misses", "interval": 1000}, {"cache-misses": 1000}),
        ({"event": "cycles", "interval": 0}, {"samples": 1}),
        ({"period": "20 ms"}, {"cpu": 20 * MS}),
        ({}, {"samples": 1}),
    ],
)
def test_the_settings_say_what_a_sample_weighs(dwell, settings, expected):
    assert totals(dwell, save(dwell, running(Chunk().set(**settings), 1, "work", "STATE_RUNNABLE"))) == expected


def test_chunks_belong_to_the_jvm_that_the_file_names(dwell):
    early, late = running(Chunk(), 1, "work"), running(Chunk(1000), 1001, "work").add("JVMInformation", 1000, 42, "App")
    assert stacks(dwell, save(dwell, early, late), "--process", 42) == {"java;work": 2}
    other = running(Chunk(2000), 2001, "work").add("JVMInformation", 2000, 43, "App")
    assert stacks(dwell, save(dwell, early, late, other), "--process", 42) == {"java;work": 1}


def test_a_period_holds_from_its_time_on(dwell):
    chunk = running(running(Chunk(), 0, "early"), 600, "late").set(time_ms=500, period="1 ms")
    file = save(dwell, chunk.set(time_ms=1, period="20 ms"))
    assert stacks(dwell, file) == {"early": 20 * MS, "late": MS}


def test_the_samplers_of_the_jdk_are_not_added_up(dwell):
    chunk = Chunk().set(period="20 ms").set("NativeMethodSample", period="30 ms").set("CPUTimeSample", enabled="true")
    running(chunk, 1, "work").add("NativeMethodSample", 2, MAIN, stack("read"), "STATE_RUNNABLE")
    chunk.add("CPUTimeSample", 3, MAIN, stack("work"), 7 * TICKS_PER_MS)
    assert totals(dwell, save(dwell, chunk)) == {"cpu": 7 * MS, "java": 20 * MS, "native": 30 * MS}


def test_frees_are_matched_in_order_of_time_across_chunks(dwell):
    first = Chunk().add("Free", 20, 0x10).add("Malloc", 10, MAIN, stack("brief"), 0x10, 1)
    first.add("Malloc", 40, MAIN, stack("leak"), 0x20, 10).add("Free", 30, 0x20)
    first.add("Malloc", 50, MAIN, stack("lasting"), 0x30, 100)
    second = Chunk(1000).add("Free", 1001, 0x30).add("Malloc", 1002, MAIN, stack("leak"), 0x30, 1000)
    file = save(dwell, second, first)
    assert stacks(dwell, file) == {"brief": 1, "leak": 1010, "lasting": 100}
    assert stacks(dwell, file, "--metric", "live") == {"leak": 1010}
    assert (totals(dwell, file)["allocations"], dwell.json("info", file)["samples"]) == (4, 4)


def test_sampled_mallocs_are_scaled_and_kept_apart_from_the_heap_of_java(dwell):
    chunk = Chunk().set("Malloc", nativemem=1000).add("ObjectAllocationInNewTLAB", 1, MAIN, stack("new"), 16, 4096)
    chunk.add("ObjectAllocationOutsideTLAB", 2, MAIN, stack("new"), 5000)
    assert totals(dwell, save(dwell, chunk)) == {"alloc": 9096}
    chunk.add("Malloc", 3, MAIN, stack("small"), 0x10, 10).add("Malloc", 4, MAIN, stack("large"), 0x20, 3000)
    file = save(dwell, chunk)
    assert totals(dwell, file) == {"alloc": 4000, "allocations": 101, "live": 4000, "java-alloc": 9096}
    assert "no frees" in dwell("info", file).stderr


def test_waits_count_from_the_start_of_the_recording(dwell):
    chunk = Chunk().add("NativeLock", -30, 50 * TICKS_PER_MS, MAIN, stack("lock"), 0x1000)
    chunk.add("JavaMonitorEnter", 5, 7 * TICKS_PER_MS, WORKER, stack("a/App.enter:1"), "a/Queue", 0x2000)
    file = save(dwell, chunk.add("FileRead", 50, 3 * TICKS_PER_MS, MAIN, stack("read"), "/data"))
    expected = {"lock;[wait:lock]": 20 * MS, "a.App.enter;[wait:lock]": 7 * MS, "read;[wait:disk]": 3 * MS}
    assert stacks(dwell, file) == expected
    assert [lock["wait_ns"] for lock in dwell.json("waits", file)["locks"]] == [20 * MS, 7 * MS]
    assert "only the waits that its recorder kept" in dwell("waits", file).stdout


def test_an_unfinished_chunk_keeps_its_totals_without_stacks(dwell):
    first = running(Chunk().set(event="cpu"), 1, "work")
    file = save(
        dwell, first, running(Chunk(1000), 1001, "lost").file(finished=False), running(Chunk(2000), 2001, "more")
    )
    assert stacks(dwell, file) == {"work": 10 * MS, "[truncated]": 10 * MS, "more": 10 * MS}
    warnings = dwell("info", file).stderr
    assert f"in.jfr: offset {len(first.file())}: this chunk was never finished" in warnings
    assert "the stacks of 1 of its events" in warnings


@pytest.mark.parametrize(
    ("event", "cause", "kept"),
    [
        (b"\0", "an event has an impossible size", {"before"}),
        (sized(number(99)), "an event's type is not in the metadata", {"before", "after"}),
        (sized(number(Chunk().id_of("Malloc"))), "an event does not match its type", {"before", "after"}),
    ],
)
def test_damage_is_named_and_the_rest_is_kept(dwell, event, cause, kept):
    chunk = running(Chunk(), 1, "before")
    offset = 68 + len(chunk.metadata() + chunk.events[0])
    chunk.events.append(event)
    file = save(dwell, running(chunk, 2, "after"))
    assert f"in.jfr: offset {offset}: {cause}" in dwell("info", file).stderr
    assert set(stacks(dwell, file)) == kept


def test_what_cannot_be_read_at_all_is_refused(dwell):
    whole = running(Chunk(), 1, "work").file()
    for contents, cause in (
        (whole[:30], "ends within the header"),
        (whole[:200], "has no metadata"),
        (whole[:4] + b"\0\0\0\11" + whole[8:], "version 0.9 of JFR"),
        (whole[:56] + bytes(8) + whole[64:], "impossible clock rate"),
    ):
        assert re.search(f"in.jfr: offset 0: .*{cause}", dwell("info", save(dwell, contents), status=2).stderr)


def test_types_and_names_cannot_expand_without_bound(dwell):
    endless = running(Chunk(), 1, "work")
    endless.types["profiler.Free"] = "first:Free second:Free"
    endless.events.append(sized(number(endless.id_of("Free")) + bytes(100)))
    assert "does not match its type" in dwell("info", save(dwell, endless)).stderr
    wordy = running(Chunk(), 1, ";".join(f"{'x' * 50_000}.m{i}:1" for i in range(200)))
    assert "limit of 64 times its size" in dwell("info", save(dwell, wordy), status=2).stderr


def test_a_file_that_an_earlier_release_wrote_still_opens(dwell):
    file = ROOT / "tests/e2e/data/version1.jfr"
    assert stacks(dwell, file, "--threads") == {"main;work;step;read_[k]": MS}
    assert stacks(dwell, file, "--metric", "wait") == {"work;[wait:lock]": 7 * MS}
    leaks = dwell.json("report", "--table", "leaks", ROOT / "tests/e2e/data/version1.1.jfr")
    assert [(row["stack"], row["bytes"]) for row in leaks["rows"]] == [(["main", "leak"], 4096)]


@needs_jdk
def test_mallocs_and_frees_of_a_loop_match_by_address(dwell, build):
    periods = build("periods.c", "-O2", "-g", "-pthread")
    dwell("record", "--asprof", "nativemem,loop=1s,file=p-%n.jfr", periods, "span")
    files, joined = sorted(dwell.folder.glob("p-*.jfr")), dwell.folder / "joined.jfr"
    joined.write_bytes(b"".join(file.read_bytes() for file in files))

    def unfreed(file):
        """As `jfrconv --leak --tail 0` finds them."""
        events, held = events_by_type(file), {}
        for event in sorted(events["profiler.Malloc"] + events.get("profiler.Free", []), key=lambda e: e["startTime"]):
            held[event["address"]] = path_of(event).split(";")[-1] if "size" in event else None
        return sorted(name for name in held.values() if name in ("leak", "lend"))

    assert (unfreed(files[0]), unfreed(joined)) == (["leak", "lend"], ["leak"])
    for sources in (files, [joined]):
        assert dwell.folded("--metric", "live", *sources).calling("leak|lend").total == 32 << 20
        assert dwell.folded("--metric", "alloc", *sources).calling("leak|lend").total == 64 << 20


@needs_jdk
def test_jfr_reads_cpu_time_waits_and_the_heap(dwell):
    chunk = Chunk().set(event="cpu", interval=MS, wall=MS)
    for time_ms, path in enumerate(["main;+heavy;read_[k]"] * 3 + ["truncated;light"]):
        running(chunk, time_ms, path)
    chunk.add("WallClockSample", 10, WORKER, stack("main;idle"), "STATE_SLEEPING", 700)
    chunk.add("WallClockSample", 11, MAIN, stack("main"), "STATE_RUNNABLE", 1)
    chunk.add("NativeLock", 20, 5 * TICKS_PER_MS, MAIN, stack("main;lock"), 0x1000)
    chunk.add("Malloc", 30, MAIN, stack("main;leak"), 1, 64).add("Malloc", 31, MAIN, stack("main;brief"), 2, 8)
    source, out = save(dwell, chunk.add("Free", 32, 2)), dwell.folder / "out.jfr"
    dwell("export", source, "-o", out)
    for metric in totals(dwell, source):
        assert dwell.folded(out, "--metric", metric, "--threads") == dwell.folded(
            source, "--metric", metric, "--threads"
        )

    events = events_by_type(out)
    samples = events["jdk.ExecutionSample"]
    assert Counter(map(path_of, samples)) == {"main;heavy": 3, "[truncated];light": 1}
    assert [frame["type"] for frame in samples[0]["stackTrace"]["frames"]] == ["Inlined", "Native"]
    assert "Kernel" in {frame["type"] for exact in events["dwell.Sample"] for frame in exact["stackTrace"]["frames"]}
    assert (samples[3]["stackTrace"]["truncated"], samples[3]["sampledThread"]["osThreadId"]) == (True, 11)
    assert re.match(r"2023-11-1[45]T\d\d:\d\d:20.003\D", samples[3]["startTime"])
    wall = [(path_of(batch), batch["samples"], batch["state"]) for batch in events["profiler.WallClockSample"]]
    assert wall == [("main;idle;[wait:other]", 700, "STATE_SLEEPING"), ("main", 1, "STATE_RUNNABLE")]
    assert [lock["duration"] for lock in events["profiler.NativeLock"]] == ["PT0.005S"]
    freed = {free["address"] for free in events["profiler.Free"]}
    blocks = {(path_of(block), block["size"], block["address"] in freed) for block in events["profiler.Malloc"]}
    assert blocks == {("main;leak", 64, False), ("main;brief", 8, True)}
    settings = {setting["name"]: setting["value"] for setting in events["jdk.ActiveSetting"]}
    assert (settings["event"], settings["interval"], settings["wall"]) == ("cpu", str(MS), str(MS))
    assert ".heavy()" in jfr("print", out)
    assert "class WallClockSample extends jdk.jfr.Event" in jfr("metadata", out)


@needs_jdk
@pytest.mark.parametrize(("lines", "events"), [("a;b 6\na;c 2\n", 4), (" 0.5\na 7000000000001\na;b -3\n", 50_000)])
def test_folded_stacks_of_any_weight_make_a_small_file(dwell, lines, events):
    out = dwell.folder / "out.jfr"
    dwell("export", "-", "-o", out, input=lines)
    assert dwell("export", out, "-f", "folded").stdout == lines
    assert out.stat().st_size < 600_000
    assert abs(int(re.search(r"jdk.ExecutionSample +(\d+)", jfr("summary", out))[1]) - events) <= events // 10_000


@pytest.mark.root
def test_execution_samples_have_kernel_frames_in_place_of_async_profiler(dwell):
    dwell(
        "record",
        "--asprof",
        "start,event=cpu,interval=1ms,file=out.jfr",
        "--",
        "sh",
        "-c",
        "head -c 1G </dev/zero >/dev/null",
    )
    samples = events_by_type(dwell.folder / "out.jfr")["jdk.ExecutionSample"]
    in_read = [sample["stackTrace"]["frames"] for sample in samples if "read" in path_of(sample).split(";")]
    assert any(frames[0]["type"] == "Kernel" for frames in in_read)
