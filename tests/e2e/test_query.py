"""`dwell query`, against dwell's server and against a stand-in for Pyroscope."""

import base64
import os
import random
import shutil
import subprocess
import time
from datetime import UTC, datetime

import pytest

from support.dwell import Dwell
from support.folded import Folded
from support.pprof_file import Pprof, field, message, parse
from support.querier import METHODS, Querier, encode
from support.receiver import receiver
from support.server import CPU, serving

BEGIN = int(time.time()) // 60 * 60 - 600
MS = 10**6
IN_USE = "memory:inuse_space:bytes:space:bytes"


@pytest.fixture(scope="module")
def server(binary, tmp_path_factory):
    with serving(Dwell(binary, tmp_path_factory.mktemp("query"))) as server:
        server.ingest("shop{region=eu}", "main;work 100\n", BEGIN)
        server.ingest("shop{region=us,k8s.pod=\x1b[2J}", "main;work 200\nmain;idle 1\n", BEGIN + 70)
        server.ingest("mail", "main;send 5\n", BEGIN)
        push = Querier(server).push
        push({("main", "sleep"): 7 * MS}, BEGIN, "offcpu:offcpu:nanoseconds::", service_name="shop")
        push({("main", "sleep"): 2000}, BEGIN, "off_cpu:off_cpu:microseconds::", service_name="shop")
        for kind in ("block", "mutex"):
            push({("main", kind): 3}, BEGIN, f"{kind}:contentions:count::", service_name="locks")
        push({("main", "keep"): 4096}, BEGIN, IN_USE, service_name="heap")
        yield server


@pytest.fixture
def query(dwell, server):
    def run(*arguments, **options):
        return dwell("query", "--url", server.url, *arguments, **options)

    return run


def stacks(query, *arguments):
    return {
        ";".join(key): value for key, value in Folded.parse(query(*arguments, "-f", "folded").stdout).weights.items()
    }


def test_selects_and_names_each_stacks_service(query):
    shop = {"shop;main;work": 3000 * MS, "shop;main;idle": 10 * MS}
    assert stacks(query, '{service_name=~"shop|mail"}') == shop | {"mail;main;send": 50 * MS}
    assert stacks(query, "shop") == stacks(query, "shop { }") == stacks(query, CPU + '{region!=""}') == shop
    assert stacks(query, "shop{region='eu'}") == {"shop;main;work": 1000 * MS}


def test_chooses_the_metric(query):
    assert stacks(query, "shop", "--metric", "wait") == {"shop;main;sleep": 9 * MS}
    assert stacks(query, "shop", "--metric", "off_cpu:off_cpu:microseconds::") == {"shop;main;sleep": 2 * MS}
    assert stacks(query, "heap") == stacks(query, "{}", "--metric", "live") == {"heap;main;keep": 4096}
    error = query("locks", "--metric", "contentions", status=2).stderr
    assert "block:contentions:count:: or mutex:contentions:count::" in error


def test_takes_times_in_several_forms(query):
    moment = datetime.fromtimestamp(BEGIN + 60, UTC)
    local = {"env": os.environ | {"TZ": "XXX-2"}}
    forms = (BEGIN + 60, f"{int(time.time()) - BEGIN - 30}s", f"{moment:%Y-%m-%dT%H:%M:%S.000Z}")
    for until in (*forms, f"{datetime.fromtimestamp(BEGIN + 60 + 7200, UTC):%Y-%m-%d %H:%M}"):
        folded = query("shop", "--from", "2d", "--until", until, "-f", "folded", **local).stdout
        assert folded == f"shop;main;work {1000 * MS}\n", until
    for junk in ("yesterday", "30", "2030-02-30", ""):
        assert f"--from: '{junk}' is no time" in query("shop", "--from", junk, status=2).stderr
    assert "must be before --until" in query("shop", "--until", "2h", status=2).stderr


def test_writes_any_format_or_a_report(dwell, query, tmp_path):
    assert "3.01 s of cpu" in query("shop", "-o", "flame.svg").stderr
    assert "work" in (tmp_path / "flame.svg").read_text()
    query("shop", "-o", "plain")
    assert dwell.json("report", "plain")["samples"] == 301
    assert "work" in query("shop").stdout and '"work"' in query("shop", "--json").stdout


def test_diff_knows_the_samples_behind_the_weights(dwell, query, server):
    """Equal times: the same change is noise in few samples, and real in many."""
    for rate, is_real in ((7, False), (7001, True)):
        for side, (a, b) in enumerate(((10, 10), (13, 7))):
            server.ingest(
                f"rate{rate}{{side={side}}}", f"m;a {a * rate // 7}\nm;b {b * rate // 7}\n", BEGIN, sampleRate=rate
            )
            query(f'rate{rate}{{side="{side}"}}', "-o", f"{side}.dwell")
        assert dwell("diff", "0.dwell", "1.dwell", "--fail-above", "1", status=None).returncode == is_real


def test_lists_what_there_is(dwell, query, server):
    def listed(key, *arguments):
        rows = dwell.json("query", "--url", server.url, *arguments)[key]
        return {row["name"]: row.get("metrics", row.get("values")) for row in rows}

    services = listed("services", "--list", "services")
    assert services.items() >= {"shop": ["cpu", "wait"], "heap": ["live"]}.items()
    assert listed("types", "--list", "types", "heap") == {IN_USE: ["live"]}
    assert listed("services", "--list", "services", IN_USE) == {"heap": ["live"]}
    assert (
        listed("labels", "--list", "labels", "shop").items() >= {"region": ["eu", "us"], "k8s.pod": ["\x1b[2J"]}.items()
    )
    assert listed("values", "--values", "region") == {"eu": ["cpu"], "us": ["cpu"]}
    table = query("--list", "labels", "shop").stdout
    assert "\\x1b[2J" in table and "\x1b" not in table and "eu, us" in table


def test_totals(dwell, query, server):
    span = ("--totals", "shop", "--from", BEGIN, "--step", "1m")
    report = dwell.json("query", "--url", server.url, *span, "--by", "region")
    assert (report["metric"], report["unit"], report["step_ms"]) == ("cpu", "nanoseconds", 60_000)
    assert report["totals"] == [
        {"group": "eu", "start_unix_ms": BEGIN * 1000, "value": 1000 * MS},
        {"group": "us", "start_unix_ms": (BEGIN + 60) * 1000, "value": 2010 * MS},
    ]
    heading, row = query("--totals", "--step", "1m", "--metric", "wait").stdout.splitlines()
    assert heading.endswith("in 1 min") and ":00 " in row and "9.00 ms" in row


def test_finding_nothing_tells_what_there_is(query, tmp_path):
    (tmp_path / "kept.dwell").write_text("kept")
    for arguments, advice in (
        (["shoop"], "the services then are: heap, locks, mail"),
        (["mail", "--metric", "wait"], f"--metric can be: cpu ({CPU})"),
        (["{}", "--from", "3h", "--until", "2h"], "has no profiles from"),
        (["--values", "zone"], "has no zone"),
        (["{a=b}"], "column 4"),
        ([], "give a service or a selector"),
        (["shop", "--by", "region"], "go with --totals"),
    ):
        assert advice in query(*arguments, "-o", "kept.dwell", status=2).stderr
    assert (tmp_path / "kept.dwell").read_text() == "kept"


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_tokens_and_tls(dwell, tmp_path):
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -subj /CN=test"
    subprocess.run(
        [*make.split(), "-addext", "subjectAltName=IP:127.0.0.1"], cwd=tmp_path, check=True, capture_output=True
    )
    (tmp_path / "token").write_bytes(b"\xef\xbb\xbfsesame\r\n")
    with serving(dwell, "--read-token-file", "token", "--tls-cert", "cert", "--tls-key", "key") as server:
        server.trusted = tmp_path / "cert"
        server.ingest("safe", "main 1\n", BEGIN)
        ask, env = ("query", "--list", "services"), os.environ | {"DWELL_URL": server.url}
        assert "certificate" in dwell(*ask, "--token-file", "token", env=env, status=2).stderr
        assert (
            "401" in (error := dwell(*ask, "--ca-file", "cert", env=env, status=2).stderr) and "--token-file" in error
        )
        assert "safe" in dwell(*ask, "--ca-file", "cert", "--token-file", "token", env=env).stdout
        assert "safe" in dwell(*ask, "--ca-file", "cert", env=env | {"DWELL_TOKEN": "sesame"}).stdout


def as_pyroscope(kind, weights):
    """It knows nothing of dwell's field, and states a period of one second."""

    def answer(request):
        if request.path.endswith("/Series"):
            labels = [{"name": "__profile_type__", "value": kind}]
            return 200, {}, encode(METHODS["Series"][1], {"labelsSet": [{"labels": labels}]})
        assert request.path == "/base/querier.v1.QuerierService/SelectMergeProfile"
        profile = Pprof(tuple(kind.split(":")[1:3]))
        profile.period(*kind.split(":")[3:], 10**9)
        for stack, weight in weights.items():
            profile.add(stack.split(";"), weight)
        return 200, {}, bytes(profile)

    return answer


def test_against_pyroscope(dwell):
    with receiver() as pyroscope:
        pyroscope.intercept = as_pyroscope(CPU, {"main;a": 5000 * MS, "main;b": 30 * MS})
        ask = ("query", "--url", f"{pyroscope.url}/base/", "shop{a='b'}", "--from", BEGIN, "--until", BEGIN + 60)
        access = ("--tenant", "team", "--user", "me", "--header", "X-More: a:b")
        dwell(*ask, *access, "-o", "p.dwell", env=os.environ | {"DWELL_TOKEN": "secret"})
        assert dwell.folded("p.dwell").weights == {("main", "a"): 5000 * MS, ("main", "b"): 30 * MS}
        assert not dwell.json("info", "p.dwell")["frequency_hz"]
        request = pyroscope.requests[-1]
        assert (request.headers["X-Scope-OrgID"], request.headers["X-More"]) == ("team", "a:b")
        assert request.headers["Authorization"] == "Basic " + base64.b64encode(b"me:secret").decode()
        asked = [parse(request.body)[number][0] for number in (1, 2, 3, 4)]
        assert asked == [CPU.encode(), b"{service_name=\"shop\", a='b'}", BEGIN * 1000, (BEGIN + 60) * 1000]

        pyroscope.intercept = as_pyroscope(IN_USE, {"main": 100})
        assert "a multiple of what was in use" in dwell(*ask).stderr


def test_strange_replies_are_errors(dwell):
    junk = random.Random(1).randbytes(300)
    types = field(2, field(1, message("__profile_type__", CPU)))
    with receiver(started=False) as other:
        assert "cannot connect" in dwell("query", "--url", other.url, "{}", status=2).stderr
        other.start()
        for reply, cause in (
            ((200, {}, b"<!doctype html><p>Log in"), "not that of a dwell or Pyroscope server"),
            ((400, {}, b'{"code": "x", "message": "range \\u001b too long"}'), "status 400: range \\x1b too long"),
            ((502, {}, b"<html>"), "status 502\n"),
            ((200, {}, types + field(4040, junk)), other.url),
        ):
            other.intercept = lambda _request, reply=reply: reply
            assert cause in dwell("query", "--url", other.url, "{}", status=2).stderr
