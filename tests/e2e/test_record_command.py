"""How a recording begins and ends, what it leaves, and that the program cannot tell."""

import contextlib
import os
import pty
import re
import signal
import subprocess
import time
from xml.etree import ElementTree

import pytest

from support import MILLISECOND, SECOND
from support.expect import expect_complete, expect_cpu_ms, expect_shares
from support.folded import Folded
from support.processes import cpu_time_ns, wait_for

# Whatever a process inherits: descriptors, signal state, limits, scheduling, environment.
SELF_PORTRAIT = [
    ("grep", "-E", "^(Sig(Blk|Ign)|Umask|NoNewPrivs|Cap...|Cpus_allowed|Uid|TracerPid):", "/proc/self/status"),
    ("cat", "/proc/self/limits", "/proc/self/personality", "/proc/self/timerslack_ns"),
    ("ls", "/proc/self/fd"),
    ("nice",),
    ("env",),
]
UNUSUAL_PARENT = ("prlimit", "--nofile=300:2000", "env", "--ignore-signal=CHLD,HUP", "--block-signal=USR1", "A=b c")


def run_on_terminal(command, folder, spawn):
    """Returns what a command wrote to a terminal."""
    controller, terminal = pty.openpty()
    process = spawn(*command, cwd=folder, stdout=terminal, stderr=terminal, env={**os.environ, "TERM": "xterm"})
    os.close(terminal)
    written = b""
    with open(controller, "rb", buffering=0) as screen, contextlib.suppress(OSError):  # EIO is the end
        while chunk := screen.read(4096):
            written += chunk
    assert process.wait() == 0
    return written.decode()


@pytest.mark.parametrize("parent", [(), UNUSUAL_PARENT], ids=["plain", "unusual"])
def test_the_program_inherits_what_it_would_without_dwell(recorder, parent):
    for command in SELF_PORTRAIT:
        alone = subprocess.run([*parent, *command], capture_output=True, text=True, check=True)
        assert recorder.under(*parent)("record", "--", *command).stdout == alone.stdout


def test_the_program_keeps_its_input_output_and_arguments(recorder):
    done = recorder("record", "sh", "-c", 'cat; printf "<%s>" "$@"; echo oops >&2', "sh", "-o", "", input="in\n")
    assert done.stdout == "in\n<-o><>"
    assert "oops\n" in done.stderr


@pytest.mark.parametrize(("script", "status"), [("exit 0", 0), ("exit 42", 42), ("kill -KILL $$", 128 + 9)])
def test_the_exit_status_is_the_programs(recorder, script, status):
    recorder("record", "--", "sh", "-c", script, status=status)
    assert recorder.json("info")["complete"]


@pytest.mark.parametrize(("program", "status"), [("./absent", 127), ("absent-from-path", 127), ("./text", 126)])
def test_a_program_that_cannot_start_leaves_the_last_profile_alone(recorder, tmp_path, program, status):
    (tmp_path / "text").write_text("not executable")
    (tmp_path / "profile.dwell").write_text("earlier")
    assert program in recorder("record", "--", program, status=status).stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["profile.dwell", "text"]
    assert (tmp_path / "profile.dwell").read_text() == "earlier"


@pytest.mark.parametrize("output", ["absent/x.dwell", "absent/x.svg", "folder"])
def test_an_unwritable_output_is_found_before_the_program_runs(recorder, tmp_path, output):
    (tmp_path / "folder").mkdir()
    assert output in recorder("record", "-o", output, "--", "touch", "ran", status=125).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["folder"]


@pytest.mark.parametrize(
    ("option", "value"),
    [("-F", "0"), ("-F", "fast"), ("-d", "soon"), ("-e", "nonsense"), ("-p", "1x"), ("--name", "(")],
)
def test_a_bad_option_is_named(dwell, tmp_path, option, value):
    done = dwell("record", option, value, "--", "touch", "ran", status=None)
    assert done.returncode in (2, 125)
    assert value in done.stderr
    assert not list(tmp_path.iterdir())


def test_a_target_is_required(dwell):
    assert dwell("record", status=2).stderr


def test_perfs_options_are_accepted(dwell, build):
    dwell("record", "-g", "--call-graph", "dwarf", "--freq", 499, "-e", "cpu", build("shares.c"), 400)
    assert dwell.json("info")["samples"] == pytest.approx(200, rel=0.25)


def test_the_last_profile_becomes_old_and_the_new_one_is_private(recorder, tmp_path):
    profile, old = tmp_path / "profile.dwell", tmp_path / "profile.dwell.old"
    profile.write_text("earlier")
    old.write_text("earliest")
    recorder("record", "--", "true")
    assert old.read_text() == "earlier"
    assert profile.stat().st_mode & 0o777 == 0o600
    assert recorder.json("info")["complete"]


def test_a_link_to_standard_output_is_written_through(dwell, tmp_path):
    (tmp_path / "link").symlink_to("/proc/self/fd/1")
    dwell.under("sh", "-c", '"$@" >redirected', "sh")("record", "-o", "link", "--", "true")
    assert (tmp_path / "link").is_symlink()
    assert dwell.json("info", "redirected")["complete"]


def test_the_outputs_name_chooses_its_format(recorder, build, tmp_path):
    recorder("record", "-o", "flame.svg", "--", build("shares.c"), 200)
    words = set(re.findall(r"\w+", " ".join(ElementTree.parse(tmp_path / "flame.svg").getroot().itertext())))
    assert {"main", "parse", "plan", "crunch"} <= words
    recorder("record", "-e", "cpu", "-o", "stacks.folded", "--", build("shares.c"), 300)
    expect_shares(Folded.parse((tmp_path / "stacks.folded").read_text()), 300)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["flame.svg", "stacks.folded"]


def test_a_duration_ends_the_program_with_sigterm_and_waits_for_it(recorder, tmp_path):
    script = "trap 'sleep 0.3; touch cleaned-up; exit 5' TERM; while :; do sleep 0.05; done"
    recorder("record", "-d", "500ms", "--", "sh", "-c", script, status=0)
    assert (tmp_path / "cleaned-up").exists()
    info = recorder.json("info")
    assert info["complete"]
    assert 500 * MILLISECOND <= info["duration_ns"] < 2 * SECOND


def test_a_program_that_is_slow_to_end_is_waited_for_aloud(dwell):
    assert "which has had SIGTERM" in dwell("record", "-d", "300ms", "--", "sh", "-c", "trap '' TERM; sleep 3.5").stderr


def test_a_delay_skips_the_start(recorder, build):
    script = f"timeout 0.3 {build('recursion.c')} 300 1; sleep 1.2; {build('shares.c')} 300"
    stacks = recorder.profile("sh", "-c", script, options=("--delay", "1200ms"))
    assert "recursion" not in stacks.processes
    expect_shares(stacks, 300)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM], ids=lambda ending: ending.name)
def test_a_signal_ends_the_recording_and_the_launched_program(recorder, build, spawn, ending):
    command = recorder.command("record", "-e", "cpu", "--", build("tasks.c"), 200, "alone", "meet")
    process = spawn(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    process.stdout.readline()
    process.send_signal(ending)
    assert process.wait(30) == 128 + signal.SIGTERM
    assert recorder.json("info")["complete"]
    expect_cpu_ms(recorder.folded(), "main;alone;crunch", 200)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM], ids=lambda ending: ending.name)
def test_a_signal_never_reaches_an_attached_program(recorder, build, spawn, tmp_path, ending):
    target = spawn(build("recursion.c"), 60_000, 1)
    process = spawn(*recorder.command("record", "-e", "cpu", "-p", target.pid))
    wait_for((tmp_path / "profile.dwell").exists, "the recording to begin")
    before = cpu_time_ns(target.pid)
    wait_for(lambda: cpu_time_ns(target.pid) > before + 300 * MILLISECOND, "the target to work")
    process.send_signal(ending)
    assert process.wait(30) == 0
    assert target.poll() is None
    assert recorder.json("info")["complete"]
    assert recorder.folded().calling("main;recurse;crunch").total > 200 * MILLISECOND


def test_after_sigkill_the_file_holds_all_but_the_last_second(recorder, build, spawn):
    command = recorder.command("record", "-e", "cpu", "--", build("tasks.c"), 300, "alone", "meet", "meet")
    process = spawn(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
    process.stdout.readline()
    time.sleep(2)
    process.kill()
    process.wait()
    process.stdin.write(b"\n")
    assert process.stdout.readline() == b"\n", "the program did not outlive dwell"
    assert "profile.dwell" in recorder("report").stderr
    assert not recorder.json("info")["complete"]
    expect_cpu_ms(recorder.folded(), "_start;...;main;alone;crunch", 300)


@pytest.mark.root
def test_a_full_disk_is_reported_and_spares_the_program_and_the_file(recorder, build, spawn, tmp_path):
    (tmp_path / "disk").mkdir()
    script = 'mount -t tmpfs -o size=64k none disk; "$@" 2>errors; status=$?; cp disk/x.dwell .; exit $status'
    tasks = build("tasks.c")
    overflow = f"cat /dev/zero >disk/filler 2>&-; until grep -q 'No space' errors; do {tasks} 50 alone; done"
    work = f"{build('shares.c')} 200; {tasks} 30 alone meet; {overflow}; touch finished"
    on_small_disk = recorder.under("unshare", "--mount", "sh", "-c", script, "sh")
    command = on_small_disk.command("record", "-e", "cpu", "-F", 2999, "-o", "disk/x.dwell", "sh", "-c", work)
    process = spawn(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    process.stdout.readline()
    growing = f"/proc/{process.pid}/cwd/disk/x.dwell"
    wait_for(lambda: "alone" in recorder("export", "-f", "folded", growing, status=None).stdout, "the first samples")
    process.communicate(timeout=60)
    assert process.returncode == 125
    assert re.search(r"disk/x\.dwell.*No space left", (tmp_path / "errors").read_text())
    assert (tmp_path / "finished").exists()
    assert not recorder.json("info", "x.dwell")["complete"]
    expect_shares(recorder.folded("x.dwell").of("shares"), 200)


def test_off_a_terminal_there_is_only_a_short_plain_summary(recorder, build):
    done = recorder("record", "--", build("shares.c"), 1200)
    assert done.stdout == ""
    assert not re.search("[\r\x1b]", done.stderr)
    assert len(done.stderr.splitlines()) <= (3 if os.geteuid() == 0 else 4)
    assert f"{recorder.json('info')['metrics']['cpu']['samples']} samples" in done.stderr.replace(",", "")
    assert re.search(r"%.* complete|complete.*%", done.stderr)
    assert "dwell report" in done.stderr
    expect_complete(recorder.folded("--metric", "cpu"))


def test_on_a_terminal_a_status_line_counts_up(recorder, build, spawn, tmp_path):
    target = spawn(build("recursion.c"), 60_000, 1)
    written = run_on_terminal(recorder.command("record", "-p", target.pid, "-d", "2500ms"), tmp_path, spawn)
    live = next(line for line in written.split("\r\n") if "\r" in line)
    counts = [int(count.replace(",", "")) for count in re.findall(r"([\d,]+) samples", live)]
    assert len(set(counts)) >= 3
    assert counts == sorted(counts)
    assert "dwell report" in written


@pytest.mark.parametrize(("hz", "warns"), [(100, True), (99, False)])
def test_a_round_rate_gets_a_warning(dwell, hz, warns):
    assert ("keep step" in dwell("record", "-e", "cpu", "-F", hz, "true").stderr) == warns
