"""The firefox and chrome exports, read by the rules of the Firefox Profiler's and Perfetto's loaders."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass

import pytest

from support.profile_file import KERNEL, Binary, Location, Recording, WallRecording, function

APP = Binary("/opt/app", "00112233445566778899aabbccddeeff01234567")
MAIN = Location(APP, (("main", "/src/app.c", 10),), 0x1010, 0x10)
WORK = Location(APP, (("_Z4workv", "/src/app.c", 20), ("helper", "/src/util.h", 5, 7)), 0x2020, 0x20)
READ = Location(Binary("[kernel]", flags=KERNEL), (("ksys_read", "", 0),), 0xFFFFFFFF81000010)
WORKER = (10, 11, "app", "worker")
MS = 1_000_000


def story():
    """The main thread runs for 3 ms, waits for 50 and runs again. The worker runs twice, and has a sampled wait."""
    recording = WallRecording()
    for ms in (0, 1, 2, 53):
        recording.run(MAIN, WORK, time_us=ms * 1000)
    recording.wait(MAIN, READ, cause="disk", time_us=3000, length=50 * MS)
    recording.run(READ, time_us=1000, thread=WORKER).run(READ, time_us=30_000, thread=WORKER)
    return recording.wait(MAIN, cause="lock", time_us=40_000, length=MS // 10, weight=MS, thread=WORKER)


@pytest.fixture
def export(dwell, tmp_path):
    def run(profile, kind, *options):
        if profile is not None:
            (tmp_path / "profile.dwell").write_bytes(profile if isinstance(profile, bytes) else bytes(profile))
        return json.loads(dwell("export", "-f", kind, *options, input=b"").stdout.decode())

    return run


def rows(table):
    columns = {name: column for name, column in table.items() if isinstance(column, list)}
    assert {len(column) for column in columns.values()} == {table["length"]}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


class Firefox:
    def __init__(self, profile):
        self.profile, shared = profile, profile["shared"]
        self.strings = shared["stringArray"]
        self.stacks, self.frames, self.functions = (rows(shared[f"{name}Table"]) for name in ("stack", "frame", "func"))
        assert all(stack["prefix"] is None or stack["prefix"] < row for row, stack in enumerate(self.stacks))
        assert profile["threads"]
        for thread in profile["threads"]:
            assert thread["samples"]["time"] == sorted(thread["samples"]["time"])

    def frames_of(self, stack):
        frames = []
        while stack is not None:
            frames.append(self.frames[self.stacks[stack]["frame"]])
            stack = self.stacks[stack]["prefix"]
        return frames[::-1]

    def path(self, stack):
        return ";".join(self.strings[self.functions[frame["func"]]["name"]] for frame in self.frames_of(stack))

    def weights(self, start=0, end=float("inf")):
        weights = Counter()
        for thread in self.profile["threads"]:
            for sample in rows(thread["samples"]):
                if sample["stack"] is not None and start <= sample["time"] < end:
                    weights[self.path(sample["stack"])] += sample["weight"]
        return dict(weights)


@dataclass
class Slice:
    tid: int
    name: str
    depth: int
    start: float
    end: float
    args: dict


def slices(trace):
    """Perfetto sorts by time, and at one time puts ends first. So slices must not be empty."""
    done, stacks = [], defaultdict(list)
    for event in sorted(trace["traceEvents"], key=lambda event: (event["ts"], event["ph"] != "E")):
        stack = stacks[event["pid"], event["tid"]]
        if event["ph"] == "B":
            stack.append(event)
            assert len(stack) <= 512
        elif event["ph"] == "E":
            begin = stack.pop()
            done.append(Slice(event["tid"], begin["name"], len(stack), begin["ts"], event["ts"], begin.get("args", {})))
    assert not any(stacks.values())
    return sorted(done, key=lambda one: (one.tid, one.start, one.depth))


def test_firefox_weights_are_true_times_in_any_range(export):
    profile = Firefox(export(story(), "firefox"))
    waited = "main;ksys_read_[k];[wait:disk]"
    expected = {"main;work;helper": 4, waited: 50, "ksys_read_[k]": 2, "main;[wait:lock]": 1}
    assert profile.weights() == pytest.approx(expected)
    assert profile.weights(10, 20) == pytest.approx({waited: 10}, abs=1.1)
    threads = profile.profile["threads"]
    assert [(t["pid"], t["tid"], t["name"], t["isMainThread"]) for t in threads] == [
        ("10", 10, "app", True),
        ("10", 11, "worker", False),
    ]
    assert threads[0]["samples"]["weightType"] == "tracing-ms"
    assert sum(threads[0]["samples"]["threadCPUDelta"]) == 4 * MS


def test_firefox_frames_have_libraries_addresses_lines_and_categories(export):
    profile = Firefox(export(story(), "firefox"))
    shared, main = profile.profile["shared"], profile.profile["threads"][0]
    frames = profile.frames_of(main["samples"]["stack"][0])
    assert [(f["address"], f["inlineDepth"], f["line"]) for f in frames] == [
        (0x1010, 0, 10),
        (0x2020, 0, 20),
        (0x2020, 1, 5),
    ]
    assert rows(shared["nativeSymbols"])[frames[2]["nativeSymbol"]]["address"] == 0x2000
    helper = profile.functions[frames[2]["func"]]
    assert profile.strings[rows(shared["sources"])[helper["source"]]["filename"]] == "/src/util.h"
    library = profile.profile["libs"][rows(shared["resourceTable"])[helper["resource"]]["lib"]]
    assert (library["codeId"], library["breakpadId"]) == (APP.build_id, "33221100554477668899AABBCCDDEEFF0")

    (wait,) = rows(main["markers"])
    assert (wait["startTime"], wait["endTime"], wait["phase"], wait["data"]["reason"]) == (3, 53, 1, "disk")
    categories = profile.profile["meta"]["categories"]
    waiting = profile.frames_of(wait["data"]["cause"]["stack"])
    assert [categories[frame["category"]]["name"] for frame in waiting] == ["User", "Kernel", "Wait: disk"]
    (sampled,) = rows(profile.profile["threads"][1]["markers"])
    assert (sampled["endTime"], sampled["data"]["standsFor"]) == (40.1, 1)


def test_firefox_holds_only_what_is_selected(export):
    profile = Firefox(export(story(), "firefox", "--user", "--no-inline", "--time", "2ms..35ms"))
    assert profile.weights() == pytest.approx({"main;work": 1, "main;[wait:disk]": 32, "[kernel]": 1})
    assert not {"helper", "ksys_read_[k]", "[wait:lock]"} & set(profile.strings)


def test_chrome_joins_samples_into_slices_and_leaves_gaps(export):
    trace = export(story(), "chrome")
    assert [(one.tid, one.depth, one.name, one.start, one.end) for one in slices(trace)] == [
        (10, 0, "main", 0, 54_000),
        (10, 1, "work", 0, 3000),
        (10, 2, "helper", 0, 3000),
        (10, 1, "ksys_read_[k]", 3000, 53_000),
        (10, 2, "[wait:disk]", 3000, 53_000),
        (10, 1, "work", 53_000, 54_000),
        (10, 2, "helper", 53_000, 54_000),
        (11, 0, "ksys_read_[k]", 1000, 2000),
        (11, 0, "ksys_read_[k]", 30_000, 31_000),
        (11, 0, "main", 40_000, 40_100),
        (11, 1, "[wait:lock]", 40_000, 40_100),
    ]
    assert slices(trace)[-1].args == {"cause": "lock", "stands_for_ns": MS}
    names = {(e["name"], e["tid"], e["args"]["name"]) for e in trace["traceEvents"] if e["ph"] == "M"}
    assert names == {("process_name", 10, "app"), ("thread_name", 10, "app"), ("thread_name", 11, "worker")}


def test_a_profile_without_times_becomes_a_flame_graph(export, dwell):
    folded = b"a;b 2\nc 0.5\na;d 1\na;b 3\n"
    assert [(one.name, one.end - one.start) for one in slices(export(folded, "chrome")) if not one.depth] in (
        [("a", 6), ("c", 0.5)],
        [("c", 0.5), ("a", 6)],
    )
    assert "laid end to end; 1 ms stands for 1,000" in dwell("export", "-o", "out.trace.json").stderr
    assert Firefox(export(folded, "firefox")).weights() == {"a;b": 5, "a;d": 1, "c": 0.5}


def test_negative_weights(export, dwell):
    assert Firefox(export(b"a;b 2\na;c -3\n", "firefox")).weights() == {"a;b": 2, "a;c": -3}
    assert "negative values" in dwell("export", "-f", "chrome", status=2).stderr


def test_an_empty_profile(export):
    assert Firefox(export(Recording(), "firefox")).weights() == {}
    assert export(Recording(), "chrome")["traceEvents"] == []


def test_names_stay_text(export):
    name, shown = b'"q"\\\n\x1b\xff', '"q"\\\n\x1b'
    recording = Recording().add(function(APP, name), weight=MS, thread=(1, 1, name, name))
    (path,) = Firefox(export(recording, "firefox")).weights()
    assert path.startswith(shown)
    assert [one.name for one in slices(export(recording, "chrome"))] == [path]


def test_a_very_deep_stack(export, dwell):
    frames = ";".join(f"f{n}" for n in range(20_000))
    assert Firefox(export(f"{frames} 1\n".encode(), "firefox")).weights() == {frames: 1}
    assert [one.name for one in slices(export(None, "chrome"))][499:] == ["f499", "[deeper frames]", "f19999"]
    assert "no more than 512 levels" in dwell("export", "-f", "chrome").stderr


@pytest.mark.root
def test_recorded_waits_name_their_lock_and_their_waker(export, dwell, build):
    dwell("record", "--collector", "bpf", "--", build("contention.c", "-g", "-pthread"), "queue")
    profile = Firefox(export(None, "firefox"))
    assert sum(profile.weights().values()) * MS == pytest.approx(dwell.json("report")["total"])
    markers = [marker["data"] for thread in profile.profile["threads"] for marker in rows(thread["markers"])]
    assert any(data.get("subject") == "queue_lock" and "(tid " in data.get("waker", "") for data in markers)
    assert any("woke" in data and "hold_long" in profile.path(data["cause"]["stack"]) for data in markers)
    schemas = {schema["name"]: schema["fields"] for schema in profile.profile["meta"]["markerSchema"]}
    assert all(set(data) - {"type", "cause"} <= {field["key"] for field in schemas[data["type"]]} for data in markers)

    trace = export(None, "chrome")
    ends = defaultdict(list)
    for before, event in zip(trace["traceEvents"], trace["traceEvents"][1:], strict=False):
        if event["ph"] in "sf":
            assert (before["ph"], before["tid"], before["ts"]) == ("X", event["tid"], event["ts"])
            ends[event["id"]].append(before)
    arrows = {(end["tid"], round(end["ts"])): start for start, end in ends.values()}
    waits = [one for one in slices(trace) if one.args.get("subject") == "queue_lock" and "waker" in one.args]
    wakers = [(one, arrows[one.tid, round(one.end)]) for one in waits if one.end - one.start > 1000]
    assert all(f"(tid {waker['tid']})" in one.args["waker"] for one, waker in wakers)
    assert any("hold_long" in waker["args"]["stack"] for _, waker in wakers)
