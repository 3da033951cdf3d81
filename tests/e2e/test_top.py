"""`dwell top`, in tmux and without a terminal."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from support.processes import NOBODY, WITH_OWN_PROC, wait_for

FOR_EVER_MS = 600_000


def top(dwell, *arguments):
    return (dwell.binary, "top", "--collector", dwell.collector or "bpf", "--interval", "250ms", *arguments)


def periods(output):
    return [json.loads(line) for line in output.splitlines()]


def test_functions_their_callers_a_pause_and_a_saved_window(terminal, recorder, build, spawn):
    target = spawn(build("shares.c"), FOR_EVER_MS)
    terminal.run(*top(recorder, "-p", target.pid, "--window", "1s"))
    terminal.see(r"function\n.*crunch", r"\d+% CPU in (0\.[89]|1\.[012]) s")
    terminal.press("Enter")
    terminal.see(r"called from\n.*crunch\n.*parse\n.*main")
    terminal.press("p", "w")
    total = re.search(r"  (\S+ m?s) of cpu", terminal.see("paused", r"Wrote top-")).group(1)
    [saved] = recorder.folder.glob("top-*.dwell")
    assert f"{total} of cpu" in recorder("report", "--metric", "cpu", saved).stdout
    terminal.press("6")
    terminal.see(rf"{total} .* {target.pid} .*shares")
    terminal.press("q")
    terminal.see("status=0", "wrote top-")
    assert target.poll() is None


@pytest.mark.root
def test_a_deadlock_is_shown_while_it_lasts(terminal, dwell, build):
    terminal.run(*top(dwell, "--window", "1s", "--table", "waits", "--", build("holdups.c"), 0, "two"))
    terminal.see("Deadlock", "first_lock", "second_lock")


def links_of(pid):
    texts = (path.read_text() for path in Path(f"/proc/{pid}/fdinfo").iterdir())
    return [text for text in texts if "link_type" in text]


@pytest.mark.root
def test_system_calls_are_traced_only_once_they_are_asked_for(terminal, dwell, spawn):
    target = spawn("sh", "-c", "while :; do echo x >>log; sleep 0.02; done")
    terminal.run(*top(dwell, "-p", target.pid))
    terminal.see("% CPU")
    before = len(links_of(terminal.job()))
    terminal.press("8")
    terminal.see(r"\d+ .* wait4", r"\d+ .* execve")
    assert len(links_of(terminal.job())) == before + 2
    terminal.press("9")
    terminal.see(r"\d+ B +\d+  /.*/log$")


def test_system_calls_without_bpf_are_refused_on_the_screen(terminal, dwell):
    terminal.run(dwell.binary, "top", "--collector", "perf", "--", "sleep", 600)
    terminal.see("Functions")
    terminal.press("8")
    terminal.see("needs BPF")


def test_a_command_keeps_its_output_and_its_status(terminal, recorder):
    before = terminal.state()
    script = r"read line; printf '\033[2Jsp%s\n' ill; echo oops$((1+1)) >&2; exit 7"
    terminal.run(*top(recorder, "--", "sh", "-c", script))
    terminal.see(r"\Ash ", "exited with 7", without="spill")
    terminal.press("o")
    terminal.see(r"^\\x1b\[2Jspill\noops2")
    terminal.press("q")
    terminal.see(r"spill\noops2\nstatus=7")
    assert terminal.state() == before


@pytest.mark.root
def test_only_the_end_of_much_output_is_kept(terminal, dwell):
    terminal.run(*top(dwell, "--", "sh", "-c", "head -c 50M /dev/zero | tr '\\0' x; echo; echo last$((1+1))"))
    terminal.see("exited with 0")
    terminal.press("q")
    terminal.see(r"^last2\n.*the first 50\.0 MiB .* not kept")


@pytest.mark.root
@pytest.mark.parametrize(
    ("how", "status"),
    [("q", 0), ("C-c", None), (signal.SIGTERM, 143), (signal.SIGHUP, 143), (signal.SIGABRT, 134)],
    ids=str,
)
def test_the_terminal_is_restored(terminal, dwell, how, status):
    before = terminal.state()
    terminal.run(*top(dwell, "--", "sleep", 20))
    terminal.see("Functions")
    job = terminal.job()
    if isinstance(how, str):
        terminal.press(how)
    else:
        os.kill(job, how)
    terminal.see(r"ready>$", f"status={status}" if status is not None else "", without="Functions")
    assert terminal.state() == before
    if how == signal.SIGABRT:
        os.killpg(job, signal.SIGKILL)  # the command has been left running
    else:
        assert subprocess.run(["pgrep", "--pgroup", str(job)], check=False).returncode == 1


@pytest.mark.root
def test_suspending_and_resuming(terminal, dwell, build):
    before = terminal.state()
    terminal.run(*top(dwell, "--", build("shares.c"), FOR_EVER_MS))
    terminal.see("crunch")
    terminal.press("C-z")
    terminal.see("Stopped", without="crunch")
    assert terminal.state() == before
    terminal.run("fg")
    terminal.see("crunch")
    terminal.press("q")
    terminal.see("status=0")
    assert terminal.state() == before


@pytest.mark.root
def test_it_ends_with_its_terminal(terminal, dwell):
    terminal.run(*top(dwell, "--", "sleep", 600), before="trap '' HUP;")
    terminal.see("Functions")
    job = terminal.job()
    terminal.tmux("respawn-pane", "-k", "dash", "-i")
    running = ("pgrep", "--pgroup", str(job), "--runstates", "RSD")
    wait_for(lambda: subprocess.run(running, check=False).returncode == 1, "dwell and its command to end")


def test_periods_adjoin_and_add_up(recorder, build):
    script = f"echo noise; {build('shares.c')} 1500; exit 3"
    result = recorder(*top(recorder, "--json", "--", "sh", "-c", script)[1:], status=3)
    found = periods(result.stdout)
    assert "noise" in result.stderr
    assert len(found) > 2
    assert [p["start_ns"] for p in found] == [0] + [p["start_ns"] + p["duration_ns"] for p in found[:-1]]
    crunch = sum(f["total"] for p in found for f in p["table"]["functions"] if f["name"] == "crunch")
    assert crunch == pytest.approx(1.5e9, rel=0.15)


@pytest.mark.root
def test_a_long_wait_fills_each_period(dwell, spawn):
    target = spawn("sleep", 600)
    found = periods(dwell(*top(dwell, "--json", "--table", "threads", "-d", "2s", "-p", target.pid)[1:]).stdout)
    assert len(found) > 2
    for period in found[1:]:
        assert period["table"]["total"] == pytest.approx(period["duration_ns"], rel=0.02)


@pytest.mark.root
def test_a_target_is_found_by_name(dwell, build):
    inside = dwell.under(*WITH_OWN_PROC, "sh", "-c", f'{build("shares.c")} {FOR_EVER_MS} & sleep 0.3; "$@"', "sh")
    found = periods(inside("top", "--json", "--table", "processes", "-d", "500ms", "--name", "shares").stdout)
    assert {row["process"] for p in found for row in p["table"]["rows"]} == {"shares"}


@pytest.mark.root
def test_without_a_terminal_it_prints_tables(dwell, build):
    output = dwell("top", "--table", "syscalls", "--", build("calls.c"), 123, "counted").stdout
    assert re.search(r"\A\[0\.00 s to [\d.]+ s\] calls\n(.|\n)* 124 +124 .* rmdir", output)


@pytest.mark.root
def test_without_a_target_it_watches_every_process(dwell, build):
    inside = dwell.under(*WITH_OWN_PROC, "sh", "-c", f'{build("shares.c")} {FOR_EVER_MS} & "$@"', "sh")
    found = periods(inside("top", "--json", "--table", "processes", "-d", "500ms").stdout)
    assert {"shares"} <= {row["process"] for p in found for row in p["table"]["rows"]} <= {"shares", "sh", "dwell"}


@pytest.mark.root
def test_without_a_target_or_privileges_it_says_what_to_give(dwell):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) < 1:
        pytest.skip("here anyone may watch every process")
    assert "-p PID" in dwell.under(*WITH_OWN_PROC, *NOBODY)("top", "-d", "250ms", status=2).stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--table", "x"), "is not one of functions"),
        (("--metric", "x"), "is not one of cpu"),
        (("--window", "1ms"), "from 250ms"),
        (("--focus", "("), "--focus"),
        (("-e", "cpu", "--table", "waits"), "add wall"),
    ],
)
def test_bad_options_are_refused_before_the_command_runs(dwell, options, message):
    assert message in dwell("top", *options, "--", "touch", "ran", status=2).stderr
    assert not (dwell.folder / "ran").exists()


def test_a_missing_command(recorder):
    assert "absent" in recorder(*top(recorder, "--", "./absent")[1:], status=127).stderr
