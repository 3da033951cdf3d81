"""The server's answers to Grafana's data source and Profiles Drilldown."""

import gzip
import json
import random
import re
import shutil
import subprocess
import time
from collections import Counter
from urllib.parse import urlencode

import pytest

from support.dwell import Dwell
from support.pprof_file import Pprof
from support.pprof_file import _varint as read_varint
from support.querier import METHODS, Querier, encode, rebuild, stacks_of_graph, stacks_of_pprof
from support.server import CPU, push_series, serving

BEGIN = int(time.time()) // 60 * 60 - 600
RANGE = {"start": BEGIN * 1000, "end": (BEGIN + 120) * 1000}
IN_USE = "memory:inuse_space:bytes:space:bytes"
SHOP = {("main",): 2, ("main", "a"): 5, ("main", "b"): 3}
ODD = {("total", "other", 'q"\\<&é'): 4, ("total", b"bad\xff"): 1}


def select(selector, kind=CPU, **more):
    return {"profileTypeID": kind, "labelSelector": selector, **RANGE, **more}


@pytest.fixture(scope="module")
def querier(binary, tmp_path_factory):
    with serving(Dwell(binary, tmp_path_factory.mktemp("querier"))) as server:
        querier = Querier(server)
        querier.push(SHOP, BEGIN, service_name="shop", region="eu")
        querier.push({("main", "a"): 30}, BEGIN + 20, service_name="shop", region="us", **{"k8s.pod": "p"})
        querier.push({("main", "c"): 100}, BEGIN + 70, service_name="shop", region="us", **{"k8s.pod": "p"})
        querier.push(ODD, BEGIN, service_name="odd")
        for seconds, pod, size in ((0, "1", 100), (10, "1", 200), (20, "1", 600), (0, "2", 1000)):
            querier.push({("main", "keep"): size}, BEGIN + seconds, IN_USE, service_name="heap", pod=pod)
        yield querier


def graph(querier, selector, **more):
    return querier.call("SelectMergeStacktraces", **select(selector, **more))["flamegraph"]


def labels_of(series):
    return {pair["name"]: pair["value"] for pair in series.get("labels", [])}


def totals(querier, selector, **more):
    return [
        (labels_of(each), {point["timestamp"] // 1000 - BEGIN: point["value"] for point in each["points"]})
        for each in querier.call("SelectSeries", **select(selector, **more)).get("series", [])
    ]


def test_tells_what_there_is(querier):
    parts = ("ID", "name", "sampleType", "sampleUnit", "periodType", "periodUnit")
    expected = [dict(zip(parts, (kind, *kind.split(":")), strict=True)) for kind in (IN_USE, CPU)]
    assert querier.call("ProfileTypes", **RANGE) == querier.call("ProfileTypes") == {"profileTypes": expected}
    assert querier.call("ProfileTypes", start=1000, end=4000) == {}, "Grafana's health check"

    shop = ['{service_name="shop"}']
    assert querier.call("LabelValues", name="region", matchers=[""], **RANGE) == {"names": ["eu", "us"]}
    assert querier.call("LabelValues", name="region", matchers=[*shop, '{k8s.pod=""}']) == {"names": ["eu"]}
    names = querier.call("LabelNames", matchers=shop, **RANGE)["names"]
    assert [name for name in names if not name.startswith("__")] == ["region", "service_name"]
    _, reply = querier.post("LabelNames", {"matchers": shop}, Accept="*/*; allow-utf8-labelnames=true")
    assert json.loads(reply)["names"] == sorted([*names, "k8s.pod"])

    cpu = [f'{{__profile_type__="{CPU}", region!="us"}}']
    sets = querier.call("Series", matchers=cpu, labelNames=["service_name", "__profile_type__"], **RANGE)["labelsSet"]
    assert {"service_name": "shop", "__profile_type__": CPU} in map(labels_of, sets)
    sets = querier.call("Series", matchers=shop, labelNames=["service_name"])["labelsSet"]
    assert list(map(labels_of, sets)) == [{"service_name": "shop"}]
    assert {labels_of(each)["region"] for each in querier.call("Series", matchers=shop)["labelsSet"]} == {"eu", "us"}
    stats = querier.call("GetProfileStats")
    assert stats["dataIngested"] and stats["oldestProfileTime"] <= RANGE["start"] < stats["newestProfileTime"]


def test_a_flame_graph_has_pyroscopes_numbers(querier):
    levels = [{"values": values} for values in ([0, 10, 0, 0], [0, 10, 2, 1], [2, 5, 5, 2, 0, 3, 3, 3])]
    expected = {"names": ["total", "main", "a", "b"], "levels": levels, "total": 10, "maxSelf": 5}
    assert graph(querier, '{region="eu"}') == expected
    assert graph(querier, '{region="none"}') == {"names": ["total"], "levels": [{"values": [0, 0, 0, 0]}]}
    assert graph(querier, '{service_name="shop"}', start=RANGE["start"] + 60_000)["total"] == 100


@pytest.mark.parametrize("seed", range(4))
def test_random_stacks_survive_every_format(querier, seed):
    rng, sides = random.Random(seed), []
    for side in "lr":
        stacks = [tuple(rng.choices("abcd", k=rng.randint(1, 7))) for _ in range(rng.choice((5, 150)))]
        sides.append({stack: rng.choice((1, 1, 7, rng.randrange(1, 10**12))) for stack in stacks})
        querier.push(sides[-1], BEGIN, service_name="random", side=f"{side}{seed}")
    left, right = (select(f'{{side="{side}{seed}"}}') for side in "lr")

    def assert_pruned_from(shown, stacks):
        nodes = {stack[:end] for stack in shown for end in range(1, len(stack) + 1) if stack[end - 1] != "other"}
        expected = Counter()
        for stack, weight in stacks.items():
            kept = max(end for end in range(len(stack) + 1) if not end or stack[:end] in nodes)
            expected[stack if kept == len(stack) else (*stack[:kept], "other")] += weight
        assert shown == expected
        return nodes

    whole = querier.call("SelectMergeStacktraces", **left)["flamegraph"]
    assert stacks_of_graph(whole) == sides[0] and whole["maxSelf"] == max(sides[0].values())
    assert stacks_of_tree(querier.call("SelectMergeStacktraces", **left, format=2)["tree"]) == sides[0]
    assert stacks_of_pprof(querier.call("SelectMergeStacktraces", **left, format=4)["pprof"]["profile"]) == sides[0]
    widths = Counter()
    for stack, weight in sides[0].items():
        widths.update({stack[:end]: weight for end in range(1, len(stack) + 1)})
    for limit in (1, 6, 40):
        pruned = querier.call("SelectMergeStacktraces", **left, maxNodes=limit)["flamegraph"]
        nodes = assert_pruned_from(stacks_of_graph(pruned), sides[0])
        assert sorted(widths[node] for node in nodes) == sorted(widths.values())[-limit:]
    for limit in (12, -1):
        both = querier.call("Diff", left=left | {"maxNodes": limit}, right=right | {"maxNodes": limit})["flamegraph"]
        assert [both["leftTicks"], both["rightTicks"]] == [sum(side.values()) for side in sides]
        for side, stacks in enumerate(sides):
            assert_pruned_from(shown := stacks_of_graph(both, side, 2), stacks)
            assert limit > 0 or shown == stacks


def stacks_of_tree(data):
    stacks, at, pending = Counter(), 0, [()]
    while pending:
        length, at = read_varint(data, at)
        stack = (*pending.pop(), data[at : at + length].decode())
        stacks[stack[1:]], at = read_varint(data, at + length)
        children, at = read_varint(data, at)
        pending += [stack] * children
    assert at == len(data)
    return +stacks


def test_odd_names_stay_names(querier):
    shown = {("total", "other", 'q"\\<&é'): 4, ("total", "bad\\xff"): 1}
    assert stacks_of_graph(graph(querier, '{service_name="odd"}')) == shown
    assert stacks_of_pprof(querier.call("SelectMergeProfile", **select('{service_name="odd"}'))) == shown
    site = {"callSite": [{"name": "total"}, {"name": "bad\\xff"}]}
    assert graph(querier, '{service_name="odd"}', stackTraceSelector=site)["total"] == 1
    dot = querier.call("SelectMergeStacktraces", **select('{service_name="odd"}', format=3))["dot"]
    assert 'label="q\\"\\\\<&amp;é\\nself 4 ' in dot


def test_a_call_site_selects_by_prefix(querier):
    def at(*names):
        site = {"callSite": [{"name": name} for name in names]}
        return stacks_of_pprof(querier.call("SelectMergeProfile", **select('{region="eu"}', stackTraceSelector=site)))

    assert at() == at("main") == SHOP
    assert at("main", "a") == {("main", "a"): 5}
    assert at("a") == at("main", "a", "deeper") == {}


def test_dot_counts_recursion_once(querier):
    querier.push({("m", "f", "f", "f"): 6, ("m", "g", "f"): 3, ("m",): 1}, BEGIN, service_name="recursive")

    def drawn(limit):
        dot = querier.call("SelectMergeStacktraces", **select('{service_name="recursive"}', format=3, maxNodes=limit))
        nodes = re.findall(r'(N\d) \[label="(\w)\\nself (\d+).*total (\d+)', dot["dot"])
        names = {node[0]: node[1] for node in nodes}
        calls = re.findall(r'(N\d) -> (N\d) \[label="(\d+)"', dot["dot"])
        return [" ".join(node[1:]) for node in nodes], {names[a] + names[b]: int(weight) for a, b, weight in calls}

    assert drawn(0) == (["m 1 10", "f 9 9", "g 0 3"], {"mf": 6, "ff": 6, "mg": 3, "gf": 3})
    assert drawn(2) == (["m 1 10", "f 9 9"], {"mf": 9, "ff": 6})


def test_pprof_keeps_the_type_that_was_pushed(querier, tmp_path):
    request = select('{pod="2"}', IN_USE)
    profile = querier.call("SelectMergeProfile", **request)
    (kind,) = profile["sampleType"]
    assert [profile["stringTable"][kind[part]] for part in ("type", "unit")] == ["inuse_space", "bytes"]
    if not shutil.which("go"):
        pytest.skip("needs Go's pprof")
    _, reply = querier.post("SelectMergeProfile", encode(METHODS["SelectMergeProfile"][0], request))
    (tmp_path / "p.pb.gz").write_bytes(gzip.compress(reply))
    top = subprocess.check_output(["go", "tool", "pprof", "-top", "p.pb.gz"], cwd=tmp_path, text=True)
    assert "Type: inuse_space" in top and re.search(r"1000B +100% .* keep", top)


def test_totals_over_time(querier):
    shop = '{service_name="shop"}'
    assert totals(querier, shop, step=15, exemplarType=2) == [({}, {15: 10, 30: 30, 75: 100})]
    assert totals(querier, shop, step=60, aggregation=1) == [({}, {60: 20, 120: 100})]
    groups = [({"region": "eu"}, {60: 10}), ({"region": "us"}, {60: 30, 120: 100})]
    assert totals(querier, shop, step=60, groupBy=["region", "absent"]) == groups
    assert totals(querier, shop, step=60, groupBy=["region"], limit=1) == groups[1:]
    assert totals(querier, '{region="none"}', step=60) == []


def test_memory_in_use_does_not_grow_with_the_range(querier):
    assert totals(querier, "{}", kind=IN_USE, step=60) == [({}, {60: pytest.approx(300 + 1000 / 3)})]
    assert totals(querier, "{}", kind=IN_USE, step=60, aggregation=1) == [({}, {60: 1900 / 4})]
    assert graph(querier, "{}", kind=IN_USE)["total"] == 300 + 1000 // 3, "the second was there a third of the time"


def test_each_bar_has_its_function_in_the_pprof(querier):
    """Drilldown finds a function's details by that."""
    profile = Pprof(("cpu", "nanoseconds"))
    profile.period("cpu", "nanoseconds", 0)
    profile.set(9, (BEGIN - 100) * 10**9)
    kernel = profile.mapping(2**63, 2**64 - 1, 0, "[kernel.kallsyms]")
    profile.add(["main", profile.location("vfs_read", mapping=kernel)], 5)
    profile.add(["main", "named_k_[k]"], 3)
    querier.server.push(push_series(bytes(profile), service_name="kernel"))
    request = select("{}", start=(BEGIN - 100) * 1000, end=(BEGIN - 99) * 1000)
    stacks = stacks_of_graph(querier.call("SelectMergeStacktraces", **request)["flamegraph"])
    assert len(stacks) == 2 and stacks["main", "vfs_read"] == 5
    for stack, weight in stacks.items():
        site = {"callSite": [{"name": name} for name in stack]}
        assert stacks_of_pprof(querier.call("SelectMergeProfile", **request, stackTraceSelector=site)) == {
            stack: weight
        }


def test_json_has_several_spellings(querier):
    plain = querier.post("SelectMergeStacktraces", select('{region="eu"}', format=2, maxNodes=2))
    request = {"profile_typeID": CPU + ":delta", "label_selector": '{region="eu"}', "max_nodes": "2", "new": [{}]}
    request |= {"start": str(RANGE["start"]), "end": float(RANGE["end"]), "format": "PROFILE_FORMAT_TREE"}
    request |= {"spanSelector": [], "profile_id_selector": None, "stackTraceSelector": {"frameFilter": {"a": []}}}
    assert plain[0] == 200 and b'"tree"' in plain[1] and querier.post("SelectMergeStacktraces", request) == plain


def test_no_filter_is_ignored(querier):
    filters = [{name: ["0123"]} for name in ("profileIdSelector", "traceIdSelector", "spanSelector")]
    filters += [{"stackTraceSelector": {"goPgo": {"keepLocations": 5}}}]
    filters += [{"stackTraceSelector": {"frameFilter": {"includeFunctionNames": ["a"]}}}]
    for extra in filters:
        assert re.match(
            "unimplemented: .*cannot select", querier.refusal("SelectMergeStacktraces", **select("", **extra))
        )
        assert querier.refusal("Diff", left=select(""), right=select("", **extra)).startswith("unimplemented")
    site = {"callSite": [{"name": "main"}]}
    assert querier.refusal("SelectSeries", **select("", step=15, stackTraceSelector=site)).startswith("unimplemented")
    assert querier.refusal("SelectMergeStacktraces", **select("", format=9)).startswith("unimplemented")
    assert [querier.post(method, {})[0] for method in ("SelectHeatmap", "SelectMergeSpanProfile")] == [501, 501]


def test_answers_what_drilldown_asks_at_its_start(querier):
    for method in ("SettingsService/Get", "RecordingRulesService/ListRecordingRules"):
        status, reply = querier.post(f"/settings.v1.{method}", {})
        assert (status, json.loads(reply)) == (200, {})
    _, reply = querier.post("/capabilities.v1.FeatureFlagsService/GetFeatureFlags", {})
    assert json.loads(reply) == {"featureFlags": [{"name": "utf8LabelNames", "enabled": True}]}


def test_bad_requests_get_a_cause(querier):
    for method, request, cause in (
        ("SelectMergeStacktraces", select("{a=b}"), "column 4"),
        ("SelectMergeStacktraces", select("", "cpu"), "no profile type"),
        ("SelectMergeStacktraces", select("", start=0, end=0), "no range"),
        ("SelectMergeProfile", select("", end=5), "in that order"),
        ("SelectSeries", select("", step=0), "step must be"),
        ("SelectSeries", select("", step=0.001), "more than 11000 steps"),
        ("SelectSeries", select("", step=15, groupBy=["a"] * 65), "64 labels"),
        ("Series", {"matchers": ["{}"] * 17}, "16 selectors"),
        ("LabelValues", {}, "names no label"),
        ("Diff", {"left": select(""), "right": select("", IN_USE)}, "same profile type"),
    ):
        assert re.match(f"invalid_argument: .*{cause}", querier.refusal(method, **request))
    for body, cause in ((b"\x0a\x05ab", "cut short"), (b"\x08\x01", "wire type"), ({"start": "soon"}, "a number")):
        status, reply = querier.post("Series", body)
        assert status == 400 and cause in json.loads(reply)["message"]
    assert graph(querier, '{region="eu"}', start=0, end=2**63 - 1)["total"] == 10


def test_render(querier):
    def get(path="render", **parameters):
        return querier.request(f"/pyroscope/{path}?{urlencode(parameters)}")

    def side(prefix, selector):
        return {f"{prefix}Query": CPU + selector, f"{prefix}From": RANGE["start"], f"{prefix}Until": "now"}

    shop = {"query": CPU + '{service_name="shop"}', "from": BEGIN, "until": BEGIN + 80}
    page = json.loads(get(**shop, groupBy="region", maxNodes=2)[1])
    bearer = page["flamebearer"]
    assert rebuild(bearer["names"], bearer["levels"]) == {("main",): 2, ("main", "c"): 100, ("main", "other"): 38}
    assert (page["version"], bearer["numTicks"], bearer["maxSelf"]) == (1, 140, 100)
    assert page["metadata"] == {
        "format": "single",
        "spyName": "",
        "sampleRate": 10**9,
        "units": "samples",
        "name": "cpu",
    }
    assert page["timeline"] == {"startTime": BEGIN, "samples": [10, 30, 0, 0, 100, 0], "durationDelta": 15}
    assert {name: sum(group["samples"]) for name, group in page["groups"].items()} == {"eu": 10, "us": 130}
    assert get(**shop, format="dot")[1].startswith(b"digraph")

    page = json.loads(get("render-diff", **side("left", '{region="eu"}'), **side("right", '{region="us"}'))[1])
    assert (page["metadata"]["format"], page["leftTicks"], page["rightTicks"]) == ("double", 10, 130)
    assert rebuild(page["flamebearer"]["names"], page["flamebearer"]["levels"], 0, 2) == SHOP
    for change, cause in (({"query": "{}"}, b"profile type"), ({"from": "x"}, b"from"), ({"maxNodes": "x"}, b"number")):
        status, reply = get(**shop | change)
        assert status == 400 and cause in reply
