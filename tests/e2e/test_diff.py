"""dwell diff on folded files and constructed recordings, whose costs are known exactly, and on real programs."""

import html
import random
import re
import signal
import subprocess
import urllib.request
from xml.etree import ElementTree

import pytest

from support.profile_file import Binary, Location, Recording, WallRecording, function

MS = 1_000_000
SVG = "{http://www.w3.org/2000/svg}"
FORMATS = ("text", "json", "markdown", "folded", "svg", "html")
APP = Binary("/opt/app", "aa11")
MAIN, WORK, NAP = (function(APP, name) for name in ("main", "work", "nap"))

BASE = {"main;parse;lex": 3001, "main;hash": 2003, "main;old": 401, "main;emit": 997, "main;log": 7, "main": 11}
NEW = {"main;parse;lex": 3907, "main;hash": 2041, "main;fresh": 293, "main;emit": 503, "main;log": 2, "main": 13}


@pytest.fixture
def write(tmp_path):
    """write(NAME=contents, ...) makes files from recordings or dictionaries of stacks, and gives their names."""

    def write_files(**files):
        for name, contents in files.items():
            if isinstance(contents, dict):
                contents = "".join(f"{stack} {count}\n" for stack, count in contents.items())
                contents = contents.encode(errors="surrogateescape")
            (tmp_path / name).write_bytes(bytes(contents))
        return list(files)

    return write_files


def by_name(result):
    return {row["name"]: row for row in result["functions"]}


def changed(result):
    return {row["name"] for row in result["functions"] if row["significant"]}


def times(stacks, factor):
    return {stack: count * factor for stack, count in stacks.items()}


def cpu(count, *frames, **more):
    return Recording().add(*(frames or (MAIN, WORK)), weight=MS, count=count, **more)


def test_text_tells_growth_and_loss_from_noise(dwell, write):
    text = dwell("diff", *write(a=BASE, b=NEW)).stdout
    own, callers = text.split("Callers, by total cost")
    rows = re.findall(r"^(grew|shrank|noise) .* (\S+)$", own, re.M)
    assert rows[:5] == [("grew", "lex"), ("grew", "fresh"), ("shrank", "emit"), ("shrank", "old"), ("noise", "hash")]
    assert re.search(r"^shrank +401 +0 +-401 +gone +-4\d\d +-3\d\d +old$", own, re.M)
    assert re.findall(r"^grew .* (\S+)$", callers, re.M) == ["parse"]
    assert "from 6,420 to 6,759" in text
    assert "one run a side cannot show how much runs vary" in " ".join(text.split())


def test_text_keeps_within_a_narrow_terminal(dwell, write):
    files = write(a={"main;" + "long" * 40: 501}, b={"main;" + "long" * 40: 907})
    for columns in (40, 60, 80):
        lines = dwell.under("env", f"COLUMNS={columns}")("diff", *files).stdout.splitlines()
        assert max(map(len, lines)) <= columns
        assert any(re.match(r"grew .*\+406 .*long$", line) for line in lines)


def test_json_has_every_function_with_the_largest_growth_first(dwell, write):
    result = dwell.json("diff", *write(a=BASE, b=NEW))
    assert (result["base_total"], result["new_total"]) == (6420, 6759)
    assert list(by_name(result)) == ["lex", "fresh", "hash", "main", "parse", "log", "old", "emit"]
    assert (changed(result), result["notes"]) == ({"lex", "fresh", "old", "emit"}, [])
    for row in result["functions"]:
        assert row["low"] <= row["new_self"] - row["base_self"] <= row["high"]
        assert row["significant"] == (row["low"] > 0 or row["high"] < 0)
    assert (
        by_name(result)["parse"].items() >= {"base_total": 3001, "new_total": 3907, "total_significant": True}.items()
    )


def test_recursion_counts_once_in_a_total(dwell, write):
    result = dwell.json("diff", *write(a={"f;g;f;g": 11, "h": 3}, b={"f;f;f": 23, "h": 5}))
    assert [by_name(result)["f"][key] for key in ("base_total", "new_total", "new_self")] == [11, 23, 23]


def test_folded_has_both_counts(dwell, write):
    lines = dwell("diff", *write(a=BASE, b=NEW), "-f", "folded").stdout.splitlines()
    assert lines == [f"{stack} {BASE.get(stack, 0)} {NEW.get(stack, 0)}" for stack in sorted(BASE | NEW)]


def test_the_flame_graph_shows_what_is_gone_and_greys_noise(dwell, write, tmp_path):
    dwell("diff", *write(a=BASE, b=NEW), "-o", "changes.svg")
    boxes = {
        box.find(f"{SVG}title").text.split("\n")[0]: (box.get("class").split()[1], box.find(f"{SVG}rect").get("width"))
        for box in ElementTree.parse(tmp_path / "changes.svg").iter(f"{SVG}g")
        if box.get("class", "").startswith("box")
    }
    looks = {"lex": "grew", "fresh": "appeared", "hash": "same", "emit": "shrank", "old": "vanished"}
    assert {name: boxes[name][0] for name in looks} == looks
    assert float(boxes["old"][1]) / float(boxes["all"][1]) == pytest.approx(401 / (6420 + 6759), rel=0.05)


def test_the_gate_needs_both_size_and_significance(dwell, write):
    files = write(a=BASE, b=NEW)
    failed = dwell("diff", *files, "--fail-above", "14%", "-f", "markdown", status=1)
    assert "**Failed: `lex` (+906) grew by more than 14%" in failed.stdout
    assert "Failed: lex" in failed.stderr
    assert "Passed: nothing" in dwell("diff", *files, "--fail-above", "14.2").stdout
    small = write(c={"main;f": 23, "main;g": 31}, d={"main;f": 41, "main;g": 29})
    assert dwell.json("diff", *small, "--fail-above", "0%")["verdict"] == "unproven"
    dwell("diff", *small, "--fail-above", "0", "--alpha", "50%", status=1)


def test_the_total_fails_the_gate_when_no_function_does(dwell, write):
    files = write(a={f"main;f{n}": 50 + n % 7 for n in range(100)}, b={f"main;f{n}": 57 + n % 7 for n in range(100)})
    assert "Failed: the total (+700) grew" in dwell("diff", *files, "--fail-above", "5%", status=1).stdout


def test_normalize_and_per_take_the_amount_of_work_out(dwell, write):
    files = write(a=BASE, b={stack: 2 * count + 1 for stack, count in BASE.items()})
    result = dwell.json("diff", *files)
    assert len(changed(result)) == 4
    assert "about in proportion" in result["notes"][0]
    for option in ("--normalize", "--per=1000,2000"):
        assert not changed(dwell.json("diff", *files, option, "--fail-above", "0%"))
    assert by_name(dwell.json("diff", *files, "--per", "1000,1e3"))["old"]["base_self"] == 0.401
    dwell("diff", *files, "--per", "1000,1500", "--fail-above", "5%", status=1)
    each = dwell.json("diff", "a", "b", "--versus", "b", "a", "--per", "1,2,2,1")
    assert each["base_total"] == each["new_total"] == 6421.5


def test_several_runs_tell_a_slow_machine_from_a_slow_function(dwell, write):
    def runs(side, speeds, **growth):
        stacks = {stack: count * growth.get(stack.split(";")[-1], 1) for stack, count in BASE.items()}
        return write(
            **{f"{side}{n}": {k: round(v * speed) for k, v in stacks.items()} for n, speed in enumerate(speeds)}
        )

    base, slow = runs("a", (0.9, 1.1, 1, 0.85, 1.15)), runs("b", (1.2, 0.95, 1.05, 1.1))
    dwell("diff", base[0], slow[0], "--fail-above", "1%", status=1)
    assert (
        "times what sampling explains" in dwell.json("diff", *base, "--versus", *slow, "--fail-above", "1%")["method"]
    )
    assert changed(dwell.json("diff", *base, "--versus", *runs("c", (1.2, 0.95, 1.05, 1.1), emit=2))) == {"emit"}


@pytest.mark.parametrize("factor", [1000, 1001001, 0.25, 8])
def test_a_common_factor_is_the_weight_of_a_sample(dwell, write, factor):
    plain = dwell.json("diff", *write(a=BASE, b=NEW))
    scaled = dwell.json("diff", *write(c=times(BASE, factor), d=times(NEW, factor)))
    assert [run["sample_weight"] for run in scaled["runs"]] == [factor, factor]
    assert [row["p_value"] for row in scaled["functions"]] == [row["p_value"] for row in plain["functions"]]
    assert "common factor" in scaled["notes"][0]


def test_files_at_two_rates_each_have_their_own_factor(dwell, write):
    coarse = {stack: (count + 5) // 10 * 10 * MS for stack, count in BASE.items()}
    result = dwell.json("diff", *write(a=times(BASE, MS), b=coarse))
    assert [run["sample_weight"] for run in result["runs"]] == [MS, 10 * MS]
    assert not changed(result)


def test_a_few_round_counts_are_still_counts(dwell, write):
    assert changed(dwell.json("diff", *write(a={"f": 1000, "g": 1000}, b={"f": 2000, "g": 1000}))) == {"f"}
    assert not changed(dwell.json("diff", *write(c={"f": 10 * MS, "g": 20 * MS}, d={"f": 13 * MS, "g": 20 * MS})))


@pytest.mark.parametrize(
    ("convert", "reason"),
    [
        (lambda count, dice: count * MS + dice.randrange(1000), "too large"),
        (lambda count, dice: round(count / 7, 4), "fractional"),
        (lambda count, dice: count - 100, "negative"),
    ],
)
def test_values_that_are_not_samples_are_not_judged_from_one_pair(dwell, write, convert, reason):
    dice = random.Random(1)

    def run(stacks):
        return {stack: convert(count + dice.randrange(5), dice) for stack, count in stacks.items()}

    files = write(a=run(BASE), b=run(NEW))
    result = dwell.json("diff", *files)
    assert (result["judged"], changed(result), result["total_low"]) == (False, set(), None)
    assert re.search(f"{reason}.*cannot judge significance", result["notes"][0])
    assert "No verdict" in dwell("diff", *files, "--fail-above", "5%", status=2).stderr
    dwell("diff", *files, "--fail-above", "50%")
    base, new = (write(**{f"{side}{n}": run(stacks) for n in range(4)}) for side, stacks in (("a", BASE), ("b", NEW)))
    dwell("diff", *base, "--versus", *new, "--fail-above", "5%", status=1)


def test_the_weight_of_a_sample_can_be_given(dwell, write):
    files = write(
        **{name: {k: v * MS + len(k) for k, v in stacks.items()} for name, stacks in (("a", BASE), ("b", NEW))}
    )
    assert changed(dwell.json("diff", *files, "--sample-weight", "1e6")) == {"lex", "fresh", "old", "emit"}


def napping(ms, naps=1):
    recording = WallRecording().run(MAIN, WORK, count=300)
    for n in range(naps):
        recording.wait(MAIN, NAP, cause="sleep", time_us=n * 1000, length=round(ms * MS))
    return recording


def test_a_measured_wait_counts_unless_it_differs_by_jitter(dwell, write):
    write(a=napping(500), b=napping(503.7), c=napping(800), d=napping(5, 100), e=napping(7, 100))
    assert not changed(dwell.json("diff", "a", "b"))
    assert changed(dwell.json("diff", "a", "c")) == changed(dwell.json("diff", "d", "e")) == {"[wait:sleep]"}
    assert by_name(dwell.json("diff", "a", "c"))["nap"]["total_significant"]
    dwell("diff", "a", "c", "--fail-above", "5%", "--metric", "cpu")


def test_a_limit_that_parked_threads_loosen_is_pointed_out(dwell, write):
    def server(busy_ms, parked_ms):
        recording = WallRecording().run(MAIN, WORK, count=busy_ms)
        return recording.wait(MAIN, NAP, cause="condition", length=parked_ms * MS)

    write(base=server(500, 19_500), doubled=server(990, 19_500), busy=server(500, 100))
    words = " ".join(dwell("diff", "base", "doubled", "--fail-above", "5%").stdout.split())
    assert "the limit comes to 1.00 s, against 500 ms on the CPU" in words
    dwell("diff", "base", "doubled", "--fail-above", "5%", "--metric", "cpu", status=1)
    assert "limit comes" not in dwell("diff", "busy", "busy", "--fail-above", "5%").stdout
    assert "limit comes" not in dwell("diff", "base", "doubled").stdout


def test_files_are_compared_by_a_metric_that_both_have(dwell, write):
    write(wall=napping(500), cpu=cpu(300), other=cpu(300, metric="cycles"), counts=BASE, ns=times(BASE, MS))
    for files in (("wall", "cpu"), ("cpu", "wall")):
        assert "comparing 'cpu'" in dwell("diff", *files, "--fail-above", "0").stderr
    for files in (("cpu", "other"), ("cpu", "counts"), ("counts", "ns")):
        assert re.search("{}.*{}.*--normalize".format(*files), dwell("diff", *files, status=2).stderr)
        assert "Shares of" in dwell("diff", *files, "--normalize").stdout
    assert "cpu: this profile has no metric 'wait'" in dwell("diff", "wall", "cpu", "--metric=wait", status=2).stderr


def test_selections_apply_to_both_sides(dwell, write):
    result = dwell.json("diff", *write(a=BASE, b=NEW), "--focus", "parse|hash", "--ignore", "lex")
    assert (result["base_total"], result["new_total"], changed(result)) == (2003, 2041, set())


def test_a_renamed_program_is_the_same_program(dwell, write):
    write(a=cpu(300, thread=(1, 1, "app-old", "app-old")), b=cpu(310, thread=(2, 2, "app-new", "app-new")))
    result = dwell("diff", "a", "b", "-f", "folded", "--threads")
    assert result.stdout == f"app-new;app-new;main;work {300 * MS} {310 * MS}\n"
    assert "app-old is taken to be app-new" in result.stderr
    assert dwell("diff", *write(c={"v1;f": 5}, d={"v2;f": 7}), "-f", "folded").stdout == "v2;f 5 7\n"
    assert dwell("diff", *write(e={"f": 5}, f={"g": 7}), "-f", "folded").stdout == "f 5 0\ng 0 7\n"


def test_offsets_are_names_only_within_one_build(dwell, write):
    def stripped(build_id, *counts):
        recording = Recording()
        for address, count in counts:
            recording.add(MAIN, Location(Binary("/lib/libz.so", build_id), address=address), weight=MS, count=count)
        return recording

    write(a=stripped("11", (16, 500), (32, 101)), b=stripped("11", (16, 103), (32, 499)))
    write(c=stripped("22", (32, 499), (48, 103)))
    for name in "abc":
        dwell("export", name, "-o", f"{name}.folded")
    for suffix in ("", ".folded"):
        assert changed(dwell.json("diff", "a" + suffix, "b" + suffix)) == {"[libz.so+0x10]", "[libz.so+0x20]"}
        relinked = dwell.json("diff", "a" + suffix, "c" + suffix, "--fail-above", "1%")
        assert by_name(relinked)["[libz.so+?]"]["new_self"] == 602 * MS
        assert any("libz.so: offsets differ" in note for note in relinked["notes"])


def test_cost_that_inlining_moved_is_marked(dwell, write):
    files = write(a={"main;f;g": 901, "main;f": 103, "main;h": 499}, b={"main;f": 1013, "main;h": 503})
    assert [row["name"] for row in dwell.json("diff", *files)["functions"] if row["moved"]] == ["f"]


HOSTILE = ["</script><img src=x>", "a|b`c\\|", "\x1b[2J\x07", "\udcff\u202e", "]]>&amp\"'", "@all [x](y) *z*"]


def test_names_stay_text(dwell, write):
    base = {f"main;{name}": 11 + n for n, name in enumerate(HOSTILE)}
    files = write(**{"<b>|\x1b\n": base, "b": {stack: count * 9 + 1 for stack, count in base.items()}})
    outputs = {form: dwell("diff", *files, "-f", form, "--fail-above=1", input=b"", status=1) for form in FORMATS}
    for output in outputs.values():
        assert not re.search("[\x00-\x08\x1b\u202e]", (output.stdout + output.stderr).decode())
    shown = {HOSTILE[0], HOSTILE[1], "\\x1b[2J\\x07", "\\xff\\u202e", HOSTILE[4], HOSTILE[5]}
    titles = ElementTree.fromstring(outputs["svg"].stdout).iter(f"{SVG}title")
    assert shown <= {title.text.split("\n")[0] for title in titles}

    markdown = outputs["markdown"].stdout.decode()
    assert set(re.findall(r"</?(\w+)", markdown)) == {"code"}
    rows = [line.split("|") for line in markdown.splitlines() if line.startswith("| **")]
    cells = [re.fullmatch(r" (?:`([^`\\]*)`|<code>([\w &#;]*)</code>) ", row[2]) for row in rows if len(row) == 8]
    assert {cell[1] or html.unescape(cell[2]) for cell in cells} == shown


@pytest.mark.parametrize("form", FORMATS)
def test_an_empty_profile_and_a_deep_stack(dwell, write, form):
    deep = ";".join(f"f{n % 7000}" for n in range(20000))
    write(empty=Recording(), some=cpu(300), a={deep: 101, "g": 3}, b={deep + ";leaf": 307})
    for files in (("empty", "some"), ("some", "empty"), ("empty", "empty")):
        result = dwell("diff", *files, "-f", form)
        assert form == "html" or "no samples" in result.stdout + result.stderr
        assert not re.search(r"\b(nan|inf)\b", result.stdout) or form == "html"
    assert "leaf" in dwell("diff", "a", "b", "-f", form, "--fail-above", "5%", status=1).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a", "name two files"),
        ("a b a", "--versus"),
        ("a b --versus", "stands between"),
        ("a --versus b --versus b", "given twice"),
        ("a missing", "missing"),
        ("- -", "only one"),
        ("a b -f pdf", "'pdf' is not text"),
        ("a b --json -f svg", "different things"),
        ("a b --view -o x.html", "writes nothing"),
        ("a b --fail-above -5%", "not a percentage"),
        ("a b --fail-above nan", "not a percentage"),
        ("a b --alpha 5", "not a chance"),
        ("a b --per 5", "as N,M"),
        ("a b --per 5,0", "above zero"),
        ("a b --per 1,2 --normalize", "not both"),
        ("a b --focus nothing --normalize", "no shares"),
        ("a b --focus nothing --fail-above 5%", "nothing to judge"),
        ("some empty --fail-above 5%", "empty: there are no samples"),
    ],
)
def test_bad_requests_are_refused(dwell, write, arguments, message):
    write(a=BASE, b=NEW, some=cpu(3), empty=Recording())
    result = dwell("diff", *arguments.split(), status=2)
    assert (message in result.stderr, result.stdout) == (True, "")


def test_view_serves_the_comparison(dwell, write, spawn):
    server = spawn(*dwell.command("diff", *write(a=BASE, b=NEW), "--view", "--no-browser"), stdout=subprocess.PIPE)
    address = re.search(rb"http://127\.0\.0\.1:\S+", server.stdout.readline())[0].decode()
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    assert b"from 6,420 to 6,759" in opener.open(address + "data").read()
    server.send_signal(signal.SIGINT)
    assert server.wait(10) == 0


def test_two_builds_at_two_rates_compare_by_name(recorder, build):
    for name, flags, rate, ms in (("old", (), 999, 200), ("new", ("-no-pie", "-O3"), 499, 500)):
        recorder("record", "-e", "cpu", "-F", rate, "-o", name, "--", build("shares.c", *flags, name=f"app-{name}"), ms)
    result = recorder.json("diff", "old", "new", "--user")
    first = result["functions"][0]
    assert (first["name"], first["significant"]) == ("crunch", True)
    assert first["low"] < 300 * MS < first["high"]
    assert not changed(recorder.json("diff", "old", "new", "--user", "--per", "200,500", "--alpha", "0.001"))
