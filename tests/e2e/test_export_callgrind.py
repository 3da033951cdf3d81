"""The callgrind export, as callgrind_annotate reads it."""

import random
import re
import shutil
import subprocess

import pytest

from support.profile_file import Binary, Location, Recording, WallRecording, function

pytestmark = pytest.mark.skipif(not shutil.which("callgrind_annotate"), reason="needs callgrind_annotate")

APP, LIBRARY = Binary("/opt/app"), Binary("/opt/libz.so")


@pytest.fixture
def annotate(dwell, tmp_path):
    def run(profile, *options):
        (tmp_path / "profile.dwell").write_bytes(bytes(profile))
        dwell("export", "-o", "out.callgrind")
        command = ["callgrind_annotate", "--threshold=100", "--show-percs=no", *options, "out.callgrind"]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
        assert result.stderr == ""
        return result.stdout

    return run


def costs(listing):
    """The first event's cost of each function, which must be listed once."""
    table = listing.split("file:function\n")[1].split("\n\n")[0]
    found = re.findall(r"^ *([\d,]+) [ \d,.]*\S*?:(.*?) \[(?:/opt/\S+|\?\?\?)\]$", table, re.M)
    assert len(found) == len({name for _, name in found}) == len(re.findall(r"^ *\d", table, re.M))
    return {name: int(cost.replace(",", "")) for cost, name in found if cost != "0"}


def test_self_and_inclusive_costs_are_those_of_report_under_any_recursion(annotate, dwell, tmp_path):
    seeded = random.Random(1)

    def location(address):
        names = [f"f{address % 8}", *(f"f{seeded.randrange(12)}" for _ in range(address % 3))]
        symbols = tuple((name, f"{tmp_path}/{name}.c", seeded.randrange(1, 9)) for name in names)
        return Location(APP if address % 2 else LIBRARY, symbols, 4096 + address)

    locations = [location(address) for address in range(40)]
    recording = WallRecording()
    for _ in range(200):
        frames, thread = seeded.choices(locations, k=seeded.randrange(1, 9)), (1, 1, seeded.choice("ab"), "t")
        recording.run(*frames, thread=thread).wait(*frames[:3], cause="disk", length=seeded.randrange(10**6))
    for metric in ("wall", "cpu"):
        for column, options in (("self", ()), ("total", ("--inclusive=yes",))):
            listed = costs(annotate(recording, "--auto=no", f"--show={metric}", f"--sort={metric}", *options))
            report = dwell.json("report", "--metric", metric)["functions"]
            functions = {name: cost for name, cost in listed.items() if not name.startswith("[process ")}
            assert functions == {row["name"]: row[column] for row in report if row[column]}


def test_callers_and_source_lines(annotate, tmp_path):
    source = tmp_path / "app.c"
    source.write_text("main() {\n  parse();\n  spin;\n}\nparse() { spin; }\n")
    at = {line: Location(APP, ((name, str(source), line),), line) for name, line in (("main", 2), ("main", 3))}
    parse = Location(APP, (("parse", str(source), 5),), 5)
    recording = Recording().add(at[3], weight=7).add(at[2], parse, weight=10, count=3)
    listing = annotate(recording, "--tree=both", "--inclusive=yes")
    assert re.search(r"30 +< \S+app.c:main \(3x\) \[/opt/app\]\n *30 +\* +\S+app.c:parse", listing)
    assert re.search(r"0 +parse\(\);\n *30 +=> \S+:parse \(3x\)\n *7 +spin;\n.*\n *30 +parse\(\) {", listing)


def test_a_file_that_only_calls_is_annotated(annotate, tmp_path):
    (tmp_path / "app.c").write_text("main() { parse(); }\n")
    recording = Recording().add(Location(APP, (("main", "app.c", 1),)), function(LIBRARY, "parse"), weight=5)
    assert re.search(r"parse\(\); }\n *5 +=> \S+:parse", annotate(recording, "--inclusive=yes"))


def test_names_stay_on_their_lines(annotate):
    names = (b"(1) a\nfn=b", b"\x1b\xff", b"  ", b'"q"')
    recording = Recording(target="x\nevents: y")
    for name in names:
        recording.add(function(APP, name), weight=2, metric=name).add(function(APP, name), metric="cpu")
    listing = annotate(recording, "--show=cpu", "--sort=cpu")
    assert "Events recorded:  m_1__a_fn_b cpu m__ m___ m_q_\n" in listing
    assert costs(listing) == dict.fromkeys(("(1) a\\x0afn=b", "\\x1b\\xff", "\\x20 ", '"q"'), 1)


def test_a_very_deep_stack(annotate):
    listed = costs(annotate(";".join(f"f{n % 100}" for n in range(20_000)).encode() + b" 3\n", "--inclusive=yes"))
    assert listed == dict.fromkeys(["[all]", *(f"f{n}" for n in range(100))], 3)


def test_fractions_are_scaled_and_negative_values_refused(annotate, dwell):
    listing = annotate(b"a;b 0.25\na 2\n")
    assert "samples_x1000" in listing
    assert costs(listing) == {"a": 2000, "b": 250}
    assert "negative values" in dwell("export", "-", "-f", "callgrind", input="a -1\n", status=2).stderr


def test_an_empty_profile(annotate):
    assert "PROGRAM TOTALS" in annotate(Recording())
