"""What `dwell serve` takes, and what comes back."""

import base64
import gzip
import json
import time
import urllib.parse
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import jfr_file
from support.pprof_file import Pprof, field, host_profile, message, parse
from support.server import CPU, OTLP, PUSH, push_series

MS = 10**6
NOW = int(time.time()) - 60
EVERYTHING = {"start": 1000, "end": (NOW + 3600) * 1000}
PROTOBUF = {"Content-Type": "application/x-protobuf"}


def series(server) -> list[dict[str, str]]:
    sets = server.call("Series", **EVERYTHING).get("labelsSet", [])
    return [{pair["name"]: pair["value"] for pair in each["labels"]} for each in sets]


def stacks(server, profile_type: str = CPU, selector: str = "{}") -> dict[str, int]:
    query = urllib.parse.urlencode({"query": profile_type + selector, "from": 1, "until": NOW + 3600})
    graph = server.request(f"/pyroscope/render?{query}").json()["flamebearer"]
    found, above = {}, [(0, graph["numTicks"], "")]
    for level in graph["levels"][1:]:
        end, bars = 0, []
        for gap, total, own, name in zip(*[iter(level)] * 4, strict=True):
            start, end = end + gap, end + gap + total
            path = next(path for left, right, path in above if left <= start < right) + ";" + graph["names"][name]
            bars.append((start, end, path))
            found |= {path[1:]: own} if own else {}
        above = bars
    return found


def totals(server) -> dict[str, int]:
    return {kind: sum(stacks(server, kind).values()) for kind in {each["__profile_type__"] for each in series(server)}}


def cpu_profile(at: int = NOW, count: int = 3) -> Pprof:
    profile = Pprof(("samples", "count"), ("cpu", "nanoseconds"))
    profile.period("cpu", "nanoseconds", 10 * MS)
    profile.set(9, at * 10**9)
    profile.add(["main", "work"], count, count * 10 * MS)
    return profile


def heap_profile() -> bytes:
    profile = Pprof(("alloc_space", "bytes"), ("inuse_space", "bytes"))
    profile.period("space", "bytes", 1)
    profile.add(["main"], 900, 40)
    return bytes(profile)


def form(boundary: str = "xYz", **parts: bytes) -> tuple[bytes, dict[str, str]]:
    heading = '--{0}\r\nContent-Disposition: form-data; filename="a;name=b"; name="{1}"\r\n\r\n'
    body = b"".join(heading.format(boundary, name).encode() + contents + b"\r\n" for name, contents in parts.items())
    return body + f"--{boundary}--\r\n".encode(), {"Content-Type": f'multipart/form-data; boundary="{boundary}"'}


def test_folded_stacks_come_back_by_label(server):
    server.ingest(
        'shop{region=eu, k8s.pod = it\'s "é" ,__session_id__=1}', "main;work 2\nmain;rest 1\nmain;work 3", NOW
    )
    server.ingest("my.app", "main;other 7\n", NOW, sampleRate=1000, spyName="rbspy")
    common = {"__name__": "process_cpu", "__profile_type__": CPU}
    assert sorted(series(server), key=len) == [
        {**common, "service_name": "my.app", "pyroscope_spy": "rbspy"},
        {**common, "service_name": "shop", "pyroscope_spy": "unknown", "region": "eu", "k8s.pod": 'it\'s "é"'},
    ]
    assert server.folded('{region="eu"}').calling("main;work").total == 50 * MS
    assert server.dwell.json("info", "found.dwell")["samples"] == 6
    assert stacks(server, CPU, '{service_name="my.app"}') == {"main;other": 7 * MS}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_as_people_save_it(server, encoding):
    server.ingest("a", "# made by hand\r\n\r\nmain;step 2 4 \r\n  \r\nmain\t1".encode(encoding))
    assert stacks(server) == {"main;step 2": 40 * MS, "main": 10 * MS}


def test_the_end_of_the_name_gives_the_type(server):
    server.ingest("a.b.wall", "main 2")
    server.ingest("a.b.alloc_space", "main 4096", units="bytes")
    server.ingest("x.cpu{service_name=a.b}", "main;f\nmain;f\nmain\n", format="lines")
    assert totals(server) == {
        "wall:wall:nanoseconds:cpu:nanoseconds": 20 * MS,
        "memory:alloc_space:bytes::": 4096,
        CPU: 30 * MS,
    }
    assert {each["service_name"] for each in series(server)} == {"a.b"}


def test_a_level_of_nothing_lowers_the_average(server):
    server.ingest("a.inuse_space", "main 600", NOW)
    server.ingest("a.inuse_space", "", NOW + 10)
    assert stacks(server, "memory:inuse_space:bytes::") == {"main": 300}


def test_a_change_of_the_heap_is_no_level(server):
    profile = Pprof(("alloc_space", "bytes"), ("inuse_objects", "count"), ("inuse_space", "bytes"))
    profile.add(["grew"], 900, 1, 40)
    profile.add(["shrank"], 100, 1, -30)
    server.ingest("a", bytes(profile), format="pprof")
    assert totals(server) == {"memory:alloc_space:bytes::": 1000}


def test_speedscope(server):
    sampled = {"type": "sampled", "unit": "milliseconds", "name": "t", "samples": [[0, 1], [0]], "weights": [5, 2]}
    body = json.dumps({"shared": {"frames": [{"name": "main"}, {"name": "work"}]}, "profiles": [sampled]})
    server.ingest("a", body, format="speedscope")
    assert stacks(server) == {"main;work": 5 * MS, "main": 2 * MS}
    assert "is in nanoseconds" in server.ingest("a.alloc_space", body, format="speedscope", status=400).text


@pytest.mark.parametrize("ticks_a_second", [1, 10**3, 10**6, 10**9])
def test_a_time_in_any_unit(server, ticks_a_second):
    server.ingest("a", "main 1", NOW * ticks_a_second)
    assert server.metric("dwell_store_newest_timestamp_seconds") == pytest.approx(NOW, abs=15, rel=0)


def test_every_way_of_sending_pprof(server):
    plain = bytes(cpu_profile())
    halves = gzip.compress(plain[:20]) + gzip.compress(plain[20:])
    body, headers = form(other=b"", profile=gzip.compress(plain))
    server.ingest("a.cpu", plain, format="pprof")
    server.request("/pyroscope/ingest?name=b&format=pprof", halves)
    server.ingest("c", body, headers=headers)
    server.ingest("d", gzip.compress(body), headers=headers | {"Content-Encoding": "gzip"})
    reply = server.push(push_series(plain, service_name="e"), push_series(gzip.compress(plain)))
    assert (reply.body, reply.headers["Content-Type"]) == (b"", "application/proto")
    labels = [{"name": "__name__", "value": "process_cpu"}, {"value": "f", "name": "service_name"}]
    request = {"series": [{"samples": [{"rawProfile": base64.b64encode(plain).decode(), "ID": "1"}], "labels": labels}]}
    assert server.request(PUSH, json.dumps(request), {"Content-Type": "application/json; charset=utf-8"}).json() == {}
    assert {each["service_name"] for each in series(server)} == {"a.cpu", *"bcdef", "unknown_service"}
    assert totals(server) == {CPU: 7 * 30 * MS, "process_cpu:samples:count:cpu:nanoseconds": 7 * 3}


@pytest.mark.parametrize(
    ("types", "config", "expected"),
    [
        ([("wall", "microseconds"), ("cpu", "ms")], None, {"wall:wall:microseconds::": 7, "process_cpu:cpu:ms::": 8}),
        (
            [("inuse-space", "bytes")],
            {"inuse-space": {"display-name": "inuse_space"}},
            {"memory:inuse_space:bytes::": 7},
        ),
        ([("delay", "nanoseconds")], None, {"mutex:delay:nanoseconds::": 7}),
        ([("delay", "nanoseconds")], {"delay": {"display-name": "block_duration"}}, {"block:delay:nanoseconds::": 7}),
        ([("skb:drop", "count")], None, {"skb_drop:skb_drop:count::": 7}),
    ],
)
def test_sample_types_keep_their_names_and_units(server, types, config, expected):
    profile = Pprof(*types)
    profile.add(["main"], *range(7, 7 + len(types)))
    body, headers = form(profile=bytes(profile), sample_type_config=json.dumps(config or {}).encode())
    server.ingest("a", body, headers=headers)
    assert totals(server) == expected


def test_counts_with_a_period_are_cpu_time_too(server):
    profile = Pprof(("samples", "count"))
    profile.period("cpu", "nanoseconds", 5 * MS)
    profile.set(9, NOW * 10**6)  # in microseconds, as some SDKs have it
    profile.add(["main"], 4)
    profile.add(["main", "gone"], -2)
    server.ingest("a", bytes(profile), NOW - 1800, format="pprof")
    assert totals(server) == {CPU: 20 * MS, "process_cpu:samples:count:cpu:nanoseconds": 4}
    assert server.metric("dwell_store_newest_timestamp_seconds") == pytest.approx(NOW - 1800, abs=15, rel=0)


def test_labels_of_samples_make_series_but_ids_do_not(server):
    profile = Pprof(("cpu", "nanoseconds"))
    for n in range(1, 101):
        ids = {"thread_id": str(n << 40), "pid": str(n), "span_id": f"{n:x}", "bytes": n}
        profile.add(["main"], 1, region="inner", __name__="x", **ids, **{"http route": f"/{n % 2}"})
    server.push(push_series(bytes(profile), region="outer", __other__="x"))
    kind = "process_cpu:cpu:nanoseconds::"
    common = {"__name__": "process_cpu", "__profile_type__": kind, "region": "outer", "service_name": "unknown_service"}
    assert series(server) == [{**common, "http_route": "/0"}, {**common, "http_route": "/1"}]
    assert stacks(server, kind, '{http_route="/1"}') == {"main": 50}


def test_running_totals_are_refused_and_differences_taken(server):
    refusal = server.push(push_series(heap_profile(), __name__="memory", __delta__=""), status=400).json()
    assert "__delta__=false" in refusal["message"]
    for parts, cause in (
        ({"prev_profile": heap_profile()}, "prev_profile"),
        ({"sample_type_config": b'{"alloc_space": {"cumulative": true}}'}, "running total"),
    ):
        body, headers = form(profile=heap_profile(), **parts)
        assert cause in server.ingest("a", body, headers=headers, status=422).text
    server.push(push_series(heap_profile(), __name__="memory"))
    assert totals(server) == {"memory:alloc_space:bytes:space:bytes": 900, "memory:inuse_space:bytes:space:bytes": 40}


def test_jfr(serve):
    server = serve("--retention", "0")
    chunk = jfr_file.Chunk().set(event="cpu", interval=MS)
    chunk.add("ExecutionSample", 1, (7, "main"), jfr_file.stack("a/App.main:3;work"), "STATE_DEFAULT")
    chunk.add("ObjectAllocationOutsideTLAB", 2, (8, "pool-1"), jfr_file.stack("a/App.main:3"), 5000)
    server.ingest("bare", chunk.file(), format="jfr")
    body, headers = form(jfr=gzip.compress(chunk.file()), labels=b"")
    server.ingest("form", body, NOW, headers=headers, format="jfr")
    assert "cut short" in server.ingest("cut", chunk.file() + chunk.file()[:-9], format="jfr", status=422).text
    assert stacks(server) == {"a.App.main;work": 2 * MS}
    assert totals(server) == {CPU: 2 * MS, "memory:alloc_space:bytes:space:bytes": 10000}
    assert len(series(server)) == 4


def test_otlp(server):
    body = host_profile(NOW * 10**9)
    reply = server.request(OTLP, gzip.compress(body), PROTOBUF | {"Content-Encoding": "gzip"})
    assert (reply.body, reply.headers["Content-Type"]) == (b"", "application/x-protobuf")
    server.request(OTLP, body, PROTOBUF)
    server.request(OTLP, b"", PROTOBUF)
    assert totals(server) == {CPU: 150 * MS, "off_cpu:off_cpu:nanoseconds::": 7000}
    assert {(each["service_name"], each["thread_name"]) for each in series(server)} == {("shop", "worker")}
    status = parse(server.request(OTLP, body[:-5], PROTOBUF, status=400).body)
    assert status[1] == [3] and b"ends within a field" in status[2][0]
    server.request(OTLP, b"{}", {"Content-Type": "application/json"}, status=415)


def test_a_push_that_is_sent_again_counts_once(server):
    plain, untimed = bytes(cpu_profile(count=1)), bytes(cpu_profile(0, count=1))
    for level, boundary in ((1, "one"), (9, "two")):
        body, headers = form(boundary, profile=gzip.compress(plain, level))
        server.ingest("a", "main;work 1", NOW)
        server.ingest("b", body, headers=headers)
        server.push(push_series(plain))
        server.push(push_series(untimed, "id-1"))
    assert stacks(server) == {"main;work": 4 * 10 * MS}
    assert server.metric("dwell_server_repeated_pushes_total") == 4


def test_pushes_that_only_look_alike_all_count(server):
    for name, at, more in (
        *[("a", None, {})] * 2,
        ("a", NOW, {}),
        ("a", NOW + 1, {}),
        ("a", NOW, {"until": NOW + 5}),
        ("a", NOW, {"spyName": "other"}),
        ("a{host=b}", NOW, {}),
        ("a{__session_id__=1}", NOW, {}),
        ("a{__session_id__=2}", NOW, {}),
    ):
        server.ingest(name, "main;work 1", at, **more)
    timed, untimed = bytes(cpu_profile(count=1)), bytes(cpu_profile(0, count=1))
    for arguments in ((untimed,), (untimed,), (untimed, "1"), (untimed, "2"), (timed, "1"), (timed, "2")):
        server.push(push_series(*arguments))
    assert stacks(server) == {"main;work": 15 * 10 * MS}


def test_bad_requests_get_their_cause_and_store_nothing(server):
    good = bytes(cpu_profile())
    stray = cpu_profile()
    stray.add([99], 1, 1)
    body, headers = form(profile=good)
    many = ",".join(f"k{n}=v" for n in range(65))
    for name, sent, more, status, cause in (
        ("", "a 1", {}, 400, "name: it must name"),
        ("a{", "a 1", {}, 400, "never closed"),
        ("a{b}", "a 1", {}, 400, "no '='"),
        ("a{b=c}d", "a 1", {}, 400, "follows"),
        ("a b", "a 1", {}, 400, "more than letters"),
        ("a{<b>=c}", "a 1", {}, 400, "letters"),
        ("a{__name__=c}", "a 1", {}, 400, "__name__"),
        (b"a{b=\xff}", "a 1", {}, 400, "UTF-8"),
        ("a\0{b=c}", "a 1", {}, 400, "NUL"),
        (f"a{{b={'c' * 2049}}}", "a 1", {}, 400, "2048 bytes"),
        (f"a{{{'b' * 1025}=c}}", "a 1", {}, 400, "1024 bytes"),
        (f"a{{{many}}}", "a 1", {}, 400, "64 labels"),
        ("a", "a 1", {"at": "soon"}, 400, "from: 'soon' is no time"),
        ("a", "a 1", {"at": "now+11m"}, 400, "ahead"),
        ("a", "a 1", {"at": "now-31d"}, 400, "retention"),
        ("a", "a 1", {"sampleRate": "0"}, 400, "sampleRate"),
        ("a", "a 1", {"units": "bytes"}, 400, "CPU time"),
        ("a", "a 1", {"format": "trie"}, 400, "not trie"),
        ("a", "a 1\nb -1", {}, 422, "line 2"),
        ("a", "a 1\nb", {}, 422, "line 2"),
        ("a", f"a {2**63}", {}, 422, "too large"),
        ("a", good, {}, 422, "line 2"),
        ("a", "a 1", {"format": "jfr"}, 422, "not JFR"),
        ("a", good[:-2], {"format": "pprof"}, 422, "ends within a field"),
        ("a", bytes(stray), {"format": "pprof"}, 422, "leads nowhere"),
        ("a", gzip.compress(good)[:-3], {"format": "pprof"}, 422, "gzip"),
        ("a", bytes(Pprof(("a", "b"), ("a", "b"))), {"format": "pprof"}, 422, "twice"),
        ("a", bytes(Pprof(*((f"t{n}", "b") for n in range(65)))), {"format": "pprof"}, 413, "64 sample types"),
        ("a", body[:-12], {"headers": headers}, 422, "cut short"),
        ("a", form(other=good)[0], {"headers": headers}, 422, "no part called 'profile'"),
        ("a", "a 1", {"headers": {"Content-Encoding": "br"}}, 415, "gzip"),
    ):
        assert cause in server.ingest(name, sent, status=status, **more).text
    twice = field(1, field(1, message("a", "1")) * 2)
    for sent, cause in (
        (push_series(good) + push_series(good[:-2]), "ends within a field"),
        (push_series(good)[:-1], "no PushRequest"),
        (push_series(good, __name__=""), "__name__"),
        (twice, "twice"),
    ):
        refusal = server.push(sent, status=400).json()
        assert refusal["code"] == "invalid_argument" and cause in refusal["message"]
    server.request(PUSH, push_series(good), PROTOBUF, status=415)
    server.request(
        PUSH, '{"series": [{"samples": [{"rawProfile": "?"}]}]}', {"Content-Type": "application/json"}, status=400
    )
    assert server.call("SelectNothing", status=501)["code"] == "unimplemented"
    assert server.request("/ingest", status=405).headers["Allow"] == "POST"
    server.request("/nothing", status=404)
    assert series(server) == []
    assert "/ingest: 400: name: it must name" in server.log.read_text()


def test_what_was_acknowledged_survives_sigkill(serve):
    def push(number: int) -> bool:
        try:
            return server.ingest("a", f"f{number} 1", NOW).status == 200
        except OSError:
            return False

    server = serve()
    with ThreadPoolExecutor(8) as pool:
        sent = [pool.submit(push, number) for number in range(400)]
        sent[100].result()
        server.process.kill()
    server.process.wait()
    acknowledged = {f"f{number}" for number, each in enumerate(sent) if each.result()}
    server = serve()
    assert len(acknowledged) > 90 and acknowledged <= set(stacks(server))
    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(push, range(400)))
    assert stacks(server) == {f"f{number}": 10 * MS for number in range(400)}
