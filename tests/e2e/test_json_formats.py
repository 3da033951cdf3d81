"""V8's profiles from a real Node.js, and speedscope's files. tests/web opens the export in speedscope itself."""

import collections
import gzip
import json
import shutil
import subprocess

import pytest

from support import ROOT

PROGRAM = """function spin() { for (const end = process.cpuUsage().user + 60000; process.cpuUsage().user < end;); }
function deep(depth) { return depth ? deep(depth - 1) + 1 : spin(); }
function work() { spin(); }
work();
deep(400);
setTimeout(() => {}, 200);
"""


@pytest.fixture(scope="module")
def cpuprofile(tmp_path_factory):
    if not shutil.which("node"):
        pytest.skip("needs Node.js")
    folder = tmp_path_factory.mktemp("with blank")
    (folder / "app.js").write_text(PROGRAM)
    subprocess.run(
        ["node", "--no-opt", "--cpu-prof", "--cpu-prof-name=app.cpuprofile", "app.js"], cwd=folder, check=True
    )
    return folder / "app.cpuprofile"


def folded(dwell, *arguments, **options):
    return dwell("export", "-f", "folded", *arguments, **options).stdout


def test_node_s_samples_keep_their_number_and_times(dwell, cpuprofile):
    document = json.loads(cpuprofile.read_text())
    names = {node["id"]: node["callFrame"]["functionName"] for node in document["nodes"]}
    timed, now = [], 0
    for node, delta in zip(document["samples"], document["timeDeltas"], strict=True):
        now += delta * 1000
        timed.append((now, names[node]))
    timed.sort(key=lambda sample: sample[0])
    ends = [time for time, _ in timed[1:]] + [timed[-1][0] + (timed[-1][0] - timed[0][0]) / (len(timed) - 1)]
    selves = collections.Counter()
    for (time, name), end in zip(timed, ends, strict=True):
        selves[name] += end - time

    info = dwell.json("info", cpuprofile)
    assert info["samples"] == len(timed)
    assert info["metrics"]["wall"]["total"] == pytest.approx(selves.total(), abs=1)
    assert info["metrics"]["wait"]["total"] == pytest.approx(selves["(idle)"], abs=1)
    assert info["metrics"]["cpu"]["total"] == pytest.approx(selves.total() - selves["(idle)"], abs=1)


def test_node_s_frames_have_files_and_lines_and_cut_stacks_are_marked(dwell, cpuprofile):
    script = cpuprofile.with_name("app.js")
    assert f";work ({script}:3);spin ({script}:1)" in folded(dwell, cpuprofile, "--lines")
    assert "function spin()" in dwell("annotate", cpuprofile, "--function", "spin").stdout
    deep = [line for line in folded(dwell, cpuprofile).splitlines() if ";deep;spin" in line]
    assert deep
    assert all(line.startswith("[truncated];deep;deep;") for line in deep)


def test_any_spelling_of_the_json_gives_the_same_stacks(dwell, cpuprofile):
    text = json.dumps(dict(reversed(json.loads(cpuprofile.read_text()).items())), indent=1).replace("\n", "\r\n")
    for contents in (text.encode("utf-8-sig"), text.encode("utf-16"), gzip.compress(text.encode())):
        assert folded(dwell, "-", input=contents).decode() == folded(dwell, cpuprofile)


def test_a_cut_file_gives_its_hits_and_says_where_it_ends(dwell, cpuprofile):
    contents = cpuprofile.read_bytes()
    end = contents.index(b'"samples":') + 20
    result = dwell("info", "--json", "-", input=contents[:end])
    assert b"standard input: line 1, offset %d: the JSON is cut short" % end in result.stderr
    info = json.loads(result.stdout)
    assert not info["complete"]
    assert info["samples"] == sum(node["hitCount"] for node in json.loads(contents)["nodes"])


def test_a_recording_survives_speedscope_s_format(dwell):
    recording = ROOT / "tests/e2e/data/version1.1.dwell"
    dwell("export", recording, "-o", "copy.speedscope.json")
    for options in ((), ("--threads",), ("--user",)):
        assert folded(dwell, "copy.speedscope.json", *options) == folded(dwell, recording, *options)


def test_many_samples_are_summed_and_all_counted(dwell):
    profile = {"unit": "seconds", "samples": [[0], [0, 1]] * 300_000, "weights": [0.01] * 600_000}
    document = json.dumps({"profiles": [profile], "shared": {"frames": [{"name": "a"}, {"name": "b"}]}})
    result = dwell("info", "--json", "-", input=document)
    assert "without their times" in result.stderr
    info = json.loads(result.stdout)
    assert (info["samples"], info["metrics"]["time"]["total"]) == (600_000, pytest.approx(6e12))


def test_negative_values_are_not_written_for_speedscope(dwell):
    assert "negative values" in dwell("export", "-", "-f", "speedscope", input="a;b -1\n", status=2).stderr
