"""`dwell stat`, on events whose true count is known. Hardware is simulated in the unit tests."""

import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support.processes import wait_for

CALL = "syscalls:sys_enter_getppid"
START_UP_FAULTS = 400  # at most, for the loader, the stacks and the fork


@pytest.fixture(autouse=True)
def _perf_events():
    if os.geteuid() != 0 and int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("kernel.perf_event_paranoid allows an ordinary user nothing")


@pytest.fixture
def countable(build):
    return build("countable.c")


@pytest.fixture
def no_hardware(dwell):
    """Why instructions cannot be counted, or None."""
    result = dwell("stat", "-e", "instructions", "true", status=None)
    return result.stderr.strip() if result.returncode else None


def stat(dwell, *arguments, **options):
    return json.loads(dwell("stat", "--json", *arguments, **options).stdout)


def events(result):
    return {event["name"]: event for event in result["events"]}


def test_faults_of_threads_and_children(dwell, countable):
    result = stat(dwell, "-e", "{page-faults,minor-faults},task-clock", countable, 2000)
    faults, minor, clock = result["events"]
    assert 6000 <= minor["count"] <= faults["count"] <= 6000 + START_UP_FAULTS
    assert not faults["scaled"]
    assert faults["rates"]["per_second"] == pytest.approx(faults["count"] * 1e9 / result["elapsed_ns"])
    assert clock["unit"] == "ns"
    assert clock["rates"]["cpus"] == pytest.approx(clock["count"] / result["elapsed_ns"])
    assert result["user_ns"] + result["system_ns"] > 0


@pytest.mark.root
def test_system_calls_are_exact_and_begin_at_the_exec(dwell, countable):
    counted = events(stat(dwell, "-e", CALL, "-e", "syscalls:sys_enter_execve", countable, 700))
    assert [event["count"] for event in counted.values()] == [2100, 0]


@pytest.mark.root
def test_a_running_process_in_intervals(dwell, countable, spawn):
    target = spawn(countable, 500, "wait", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    target.stdout.readline()
    counter = spawn(*dwell.command("stat", "--json", "-I", 10, "-e", CALL, "-p", target.pid), stdout=subprocess.PIPE)
    first = json.loads(counter.stdout.readline())
    assert first["events"][0]["count"] == 0
    target.communicate(b"x")
    *intervals, total = map(json.loads, counter.stdout)
    assert counter.wait() == 0
    assert sum(interval["events"][0]["count"] for interval in intervals) == total["events"][0]["count"] == 1500
    assert sum(interval["elapsed_ns"] for interval in (first, *intervals)) == total["elapsed_ns"]
    assert "interval_end_ns" not in total


def test_a_command_only_sets_how_long_another_target_is_counted(dwell, countable, spawn):
    target = spawn(countable, 500, "wait", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    target.stdout.readline()
    result = stat(dwell, "-e", "page-faults", "-p", target.pid, countable, 2000)
    assert result["events"][0]["count"] < START_UP_FAULTS
    assert "user_ns" not in result
    assert target.poll() is None


@pytest.mark.root
def test_repeats_give_the_mean_and_the_spread(dwell, countable):
    script = f"echo >>runs; exec {countable} $(wc -l <runs)00"
    event = stat(dwell, "-r", 3, "-e", CALL, "bash", "-c", script)["events"][0]
    spread = event["spread"]
    assert (spread["runs"], spread["stddev"], spread["max"] - spread["min"]) == (3, 300, 600)
    assert event["count"] == spread["min"] + 300
    text = dwell("stat", "-r", 2, "-e", CALL, countable, 400).stdout
    assert re.search(rf"the mean of 2 runs.*\n\n +1,200 (\+-|±)0\.00% +{CALL}", text)


def test_every_run_inherits_what_dwell_did(dwell):
    show = ("grep", "-hE", "^(SigBlk|SigIgn|Max open|Max core)", "/proc/self/status", "/proc/self/limits")
    wrapper = ("prlimit", "--nofile=200:", "env", "--ignore-signal=CHLD,XFSZ", "--block-signal=USR1")
    for command in (show, ("ls", "/proc/self/fd")):
        alone = subprocess.check_output([*wrapper, *command], text=True)
        assert dwell.under(*wrapper)("stat", "-r", 3, "-o", "counts", *command).stdout == 3 * alone


def test_the_command_keeps_its_streams_and_its_status(dwell):
    result = dwell("stat", "sh", "-c", "cat; exit 7", input="through\n", status=7)
    assert result.stdout.startswith("through\n")
    assert re.search(r"\d  page-faults(:u)? +[\d,.]+ a second\n", result.stdout)
    dwell("stat", "-o", "counts", "sh", "-c", "kill -KILL $$", status=128 + signal.SIGKILL)
    assert "task-clock" in (dwell.folder / "counts").read_text()
    assert "task-clock" in dwell("stat", "-o", "-", "true").stdout
    assert "task-clock" not in dwell("stat", "./absent", status=127).stdout
    dwell("stat", "./counts", status=126)
    failing = dwell("stat", "-r", 3, "sh", "-c", "mkdir once 2>/dev/null || exit 4", status=4)
    assert "failed in 2 of 3 runs" in failing.stderr


def test_a_duration_ends_each_run(dwell):
    result = stat(dwell, "-d", "20ms", "-r", 2, "sleep", 600)
    assert result["runs"] == 2
    assert result["elapsed_spread"]["min"] >= 20e6


def test_an_interrupted_run_stays_out_of_the_mean(dwell, spawn):
    script = "mkdir first 2>/dev/null || { touch second; exec sleep 600; }"
    counter = spawn(*dwell.command("stat", "--json", "-r", 5, "sh", "-c", script), stdout=subprocess.PIPE)
    wait_for((dwell.folder / "second").exists, "the second run")
    counter.send_signal(signal.SIGTERM)
    result = json.loads(counter.communicate()[0])
    assert result["runs"] == 1
    assert "stopped early, with 1 of 5 runs" in result["notes"]


def test_a_command_that_ends_during_the_delay_has_no_counts(dwell):
    assert {event["count"] for event in stat(dwell, "--delay", "10m", "true")["events"]} == {None}
    assert re.search("not counted +page-faults", dwell("stat", "--delay", "10m", "true").stdout)


def test_what_an_ordinary_user_cannot_count_is_not_zero(ordinary, countable):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) < 2:
        pytest.skip("kernel.perf_event_paranoid lets an ordinary user count in the kernel")
    result = stat(ordinary, countable, 1000)
    counted = events(result)
    assert counted["page-faults"]["user_only"]
    assert counted["page-faults"]["count"] >= 3000
    assert "context-switches" not in counted
    assert "such as context switches" in result["notes"][-1]
    assert "sudo" in ordinary("stat", "-e", "context-switches", "true", status=125).stderr


@pytest.mark.root
def test_a_program_that_the_kernel_hides_is_not_zero(ordinary, countable):
    if Path("/proc/sys/fs/suid_dumpable").read_text() == "1\n":
        pytest.skip("fs.suid_dumpable hides no program")
    Path(shutil.copy(countable, ordinary.folder / "hidden")).chmod(0o711)
    [faults] = stat(ordinary, "-e", "page-faults", "./hidden", 10)["events"]
    assert faults["count"] is None
    assert "set-user-ID or unreadable" in faults["not_counted"]


def test_without_counters_one_line_says_why(dwell, no_hardware):
    if not no_hardware:
        pytest.skip("this machine has counters")
    result = dwell("stat", "--json", "true")
    assert {"task-clock", "page-faults"} <= set(events(json.loads(result.stdout)))
    assert "cycles" not in events(json.loads(result.stdout))
    assert result.stderr.count("dwell: software events only: ") == 1
    assert "no top-down analysis" in dwell("stat", "--topdown", "true", status=2).stderr
    dwell("stat", "-e", "instructions", "touch", "ran", status=125)
    assert not (dwell.folder / "ran").exists()


def test_real_counters(dwell, countable, no_hardware):
    if no_hardware:
        pytest.skip(no_hardware)
    few, more, most = (stat(dwell, "-e", "instructions:u", countable, n)["events"][0] for n in (0, 10_000, 20_000))
    if not (few["scaled"] or more["scaled"] or most["scaled"]):
        assert most["count"] - more["count"] == pytest.approx(more["count"] - few["count"], rel=0.1)
    assert most["count"] > 3 * 20_000
    for topdown in stat(dwell, countable, 50_000)["topdown"]:
        shares = [category["share"] for category in topdown["categories"] if category["level"] == 1]
        assert "not_counted" in topdown or sum(shares) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "nothing to count"),
        ("-r 0 true", "-r takes a number from 1"),
        ("-r 2 -I 100 true", "choose one of -r and -I"),
        ("-r 2 -p 1", "-r needs a command, or -d"),
        ("-I 1 true", "-I takes at least 10ms"),
        ("-e page-fualts true", "page-faults"),
    ],
)
def test_mistakes(dwell, words, message):
    assert message in dwell("stat", *words.split(), status=2).stderr
