"""`dwell agent` short of recording: its options, and --check."""

import os
import shutil

import pytest

from support.agent import configuration, namespace
from support.processes import NOBODY, only_child, wait_for

URL = "http://127.0.0.1:1"  # never reached


@pytest.fixture
def inside(dwell):
    """Even --check looks at every process, so it too gets a namespace."""
    if os.geteuid() != 0:
        pytest.skip("needs root")
    with namespace(dwell.folder) as enter:
        yield dwell.under(*enter)


def start_sleeper(inside, spawn, name):
    shutil.copy(shutil.which("sleep"), inside.folder / name)
    enter = spawn(*inside.wrapper, "sh", "-c", 'exec "./$0" 600', name)
    wait_for(lambda: children_run(enter.pid, name), "the sleeper")


def children_run(pid, name):
    with open(f"/proc/{pid}/task/{pid}/children") as children:
        return children.read() and os.readlink(f"/proc/{only_child(pid)}/exe").endswith(name)


def test_check_lists_what_the_rules_keep(inside, spawn):
    start_sleeper(inside, spawn, "kept")
    start_sleeper(inside, spawn, "other")
    text = configuration(
        "http://user:hunter2@127.0.0.1:1", "kept", "off_cpu_threshold = 0.5", 'external_labels = {a = "b"}'
    )
    (inside.folder / "config").write_text(text)

    (profiler,) = inside.json("agent", "config", "--check")["profilers"]
    (process,) = profiler.pop("processes")
    assert process["labels"] == {"service_name": "kept"}
    assert process["executable"] == str(inside.folder / "kept")
    endpoint = {"writer": "out", "url": URL, "protocol": "connect", "external_labels": {"a": "b"}}
    assert profiler == {
        "name": "main",
        "frequency_hz": 997,
        "interval_ns": 250_000_000,
        "waits": True,
        "endpoints": [endpoint],
    }

    alloys = ("--stability.level=experimental", "--disable-reporting=true", "--server.http.enable-pprof")
    shown = inside("agent", "run", *alloys, "config", "--check").stdout
    assert f'{process["pid"]}  kept              {{service_name="kept"}}' in shown
    assert "1 running process would" in shown
    assert "hunter2" not in shown
    assert not (inside.folder / "dwell-spool").exists()


def test_options_stand_in_for_a_file_and_names_stay_text(inside, spawn):
    start_sleeper(inside, spawn, "a\x1b[2Jb")
    options = ("--url", URL, "-F", 49, "--waits", "--interval", "1m", "--label", "region=eu=1", "--otlp", "--check")
    (profiler,) = inside.json("agent", *options)["profilers"]
    assert (profiler["frequency_hz"], profiler["interval_ns"], profiler["waits"]) == (49, 60 * 10**9, True)
    assert profiler["endpoints"][0]["protocol"] == "otlp"
    assert profiler["endpoints"][0]["external_labels"] == {"region": "eu=1"}
    shown = inside("agent", *options).stdout
    assert "[2Jb" in shown
    assert "\x1b" not in shown


def test_without_privileges_it_checks_and_says_what_recording_needs(inside):
    nobody = inside.under(*inside.wrapper, *NOBODY)
    assert "without root" in nobody("agent", "--url", URL, "--check").stderr
    assert "run it with sudo" in nobody("agent", "--url", URL, status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "give a configuration file, or --url"),
        (("absent.alloy",), "absent.alloy: No such file"),
        (("bad.alloy",), "bad.alloy:2:1: "),
        (("a", "b"), "one file"),
        (("bad.alloy", "--waits"), "without a file"),
        (("bad.alloy", "--config.format=otelcol"), "only alloy"),
        (("bad.alloy", "--disable-reporting=maybe"), "neither true nor false"),
        (("--url", "ftp://127.0.0.1"), "http"),
        (("--url", URL, "-F", "0"), "--freq takes"),
        (("--url", URL, "--interval", "1h"), "--interval takes"),
        (("--url", URL, "--label", "a-b=c"), "--label: 'a-b=c'"),
        (("--url", URL, "--label", "__name__=c"), "--label"),
        (("--url", URL, "--token-file", "absent"), "absent: No such file"),
        (("--url", URL, "--max-spool", "1K"), "--max-spool"),
        (("--url", URL, "--server.http.listen-addr", "nonsense"), "--server.http.listen-addr"),
    ],
)
def test_mistakes_are_named(dwell, arguments, message):
    (dwell.folder / "bad.alloy").write_text('// logs\nloki.write "x" {}\n')
    assert message in dwell("agent", *arguments, "--check", status=2).stderr
