"""`dwell view --tui`, as a user sees it in tmux."""

import os
import re
import signal
import unicodedata

import pytest

from support.processes import wait_for
from support.profile_file import Binary, HeapRecording, Location, WallRecording, function

STACKS = """\
main;parse;crunch 40
main;parse;lex 10
main;plan;crunch 30
main;plan;sys_read_[k] 5
main;emit 15
"""


@pytest.fixture
def view(terminal, dwell):
    def start(content=STACKS, *options, before="", first=r"\? help"):
        (dwell.folder / "input").write_bytes(content.encode() if isinstance(content, str) else bytes(content))
        terminal.run(dwell.binary, "view", "--tui", "input", *options, before=before)
        return terminal.see(first)

    return start


def wall_recording():
    app = Binary("/bin/app")
    main, work, rest = (function(app, name) for name in ("main", "work", "rest"))
    inlined = Location(app, (("work", "", 0), ("folded_in", "", 0)), address=64)
    recording = WallRecording().wait(main, work, cause="lock", length=200_000_000)
    recording.run(main, work, count=100).run(main, inlined, count=100)
    return recording.wait(main, rest, cause="sleep", length=600_000_000, thread=(10, 11, "app", "sleeper"))


def test_boxes_are_as_wide_as_their_shares_and_zoom(terminal, view):
    row = next(line for line in view().splitlines() if "parse" in line)
    assert [row.index(name) for name in ("▏parse 50.0%", "▏plan 35.0%", "▏emit 15.0%")] == [0, 40, 68]

    terminal.press("Down", "Down", "Right", "Enter")
    terminal.see(r"^▸plan 35\.0%", r"^▏crunch 30\.0% {50,}▏sys_read", without="parse")
    terminal.press("BSpace")
    terminal.see("▏parse", r"^▸main")
    terminal.press("b")
    terminal.see("bottom-up", r"^▏crunch 70\.0% +▏emit", r"^▏parse 40\.0% +▏plan 30\.0%")


def test_the_tree_folds_and_shares_its_selection_with_the_flame_graph(terminal, view):
    view()
    terminal.press("2", "Down", "Left")
    terminal.see(r"50\.0% +50 +├─▸ parse", r"30\.0% .*crunch", without="lex")
    terminal.press("Enter", "Down", "Down", "1")
    terminal.see(r"▸lex", r"─ 10\.0% 10  self 10\.0%  lex")


def test_functions_sort_and_lead_to_their_callers(terminal, view):
    view()
    terminal.press("3")
    terminal.see(r"function\n +70\.0% +70 +70\.0%  crunch\n +15\.0% +15 +15\.0%  emit")
    terminal.press("s")
    terminal.see(r"function\n +100\.0%  main\n.*crunch\n +50\.0%  parse")
    terminal.press("Down", "Enter")
    terminal.see(r"called from\n.*crunch\n +40\.0% .*parse\n +30\.0% .*plan")
    terminal.press("Down", "Enter")
    terminal.see(r"called from\n.*parse\n.*main", r"calls\n.*parse\n +40\.0% .*crunch\n +10\.0% .*lex")
    terminal.press("BSpace")
    terminal.see(r"called from\n.*crunch")
    terminal.press("Escape")
    terminal.see("s sort")


def test_a_search_counts_each_sample_once(terminal, view):
    view()
    terminal.press("/", "crunch|pa(")
    terminal.see("missing closing parenthesis")
    terminal.press("rse)", "Enter", "n", "n")
    terminal.see(r"80\.0% \(80\) in 2 functions", "▸crunch 40")
    terminal.press("3")
    terminal.see("crunch", "  parse", without="emit")
    terminal.press("Escape")
    terminal.see("emit")


def test_metrics_and_toggles(terminal, view):
    view(wall_recording(), first=r"80\.0% of this is waiting")
    terminal.press("t")
    terminal.see(r"1\.00 s of wall", r"▏sleeper 60\.0%")
    terminal.press("d")
    terminal.see(r"400 ms of wall \(40\.0%\)", "folded_in", without="sleeper")
    terminal.press("m", "i")
    terminal.see(r"200 ms of cpu", r"work 100\.0%", without="folded_in")


def test_kernel_frames_can_be_hidden(terminal, view):
    view()
    terminal.press("3", "u")
    terminal.see("no kernel", r"5\.0% +5 +35\.0%  plan", without="sys_read")


def test_waits_and_threads(terminal, view, dwell):
    view(wall_recording(), first="waiting")
    assert re.search(r"48;5;125m.\[wait:lock\]", terminal.screen("-e"))
    terminal.press("7")
    screen = terminal.see("of thread time")
    printed = dwell("waits", "input", env={"COLUMNS": "80", "LANG": "C.UTF-8"}).stdout
    assert printed.split("\n", 1)[1].strip() in screen
    terminal.press("6", "Down", "Enter")
    terminal.see(r"600 ms of wall \(60\.0%\)  thread 11", without="work")


def test_source_and_instructions(terminal, recorder, build):
    recorder("record", "-e", "cpu", "--", build("shares.c", "-g"), 200)
    terminal.resize(120, 50)
    terminal.run(recorder.binary, "view", "--tui", "--no-inline")
    terminal.see("crunch")
    terminal.press("a")
    terminal.see(r"burn\(ms\);", r"\b(jne|jnz|cmp)\b")


def test_the_mouse_and_a_change_of_size(terminal, view):
    view(STACKS + "main;" + ";".join(f"level{i}" for i in range(40)) + " 100\n")
    terminal.click("plan")
    terminal.click("▸plan")
    terminal.see(r"^▸plan", without="parse")
    terminal.press("Escape")
    terminal.see("level0")
    terminal.mouse(65, 5, 5)
    terminal.see("level1 ", without="level0")
    terminal.resize(200, 50)
    terminal.see("level39", r"^▏level0 50\.0% {87}▏parse")
    terminal.click("Functions")
    terminal.click("function")
    terminal.see(r"function▾\n.*crunch\n.*emit\n.*level0")
    terminal.resize(10, 3)
    terminal.see("Too small")
    terminal.resize(80, 24)
    terminal.see("Functions")
    terminal.press("?")
    terminal.see("search by regular expression")


@pytest.mark.parametrize(
    ("setting", "allowed"),
    [("TERM=xterm", r"[0-9]|[34][0-79]"), ("NO_COLOR=1", r"[0-9]|[34]9"), ("LC_ALL=C", r"\d+")],
)
def test_plainer_terminals(terminal, view, setting, allowed):
    view(STACKS + "main;日本語 50\n", before=setting)
    for key, sign in (("1", "parse"), ("2", "calls"), ("3", "function"), ("4", "called from")):
        terminal.press(key)
        screen = terminal.see(sign)
        assert screen.isascii() or setting != "LC_ALL=C"
        codes = {code for codes in re.findall(r"\x1b\[([\d;]+)m", terminal.screen("-e")) for code in codes.split(";")}
        assert codes
        assert all(re.fullmatch(allowed, code) for code in codes)


def test_a_key_sends_only_what_it_changes(terminal, view, tmp_path):
    view("".join(f"main;function_{i} {100 - i}\n" for i in range(50)))
    terminal.press("3")
    terminal.see("function_18")
    sent = tmp_path / "sent"
    terminal.tmux("pipe-pane", f"cat > {sent}")
    terminal.press("Down")
    wait_for(lambda: sent.exists() and b"function_1" in sent.read_bytes(), "the row to be sent")
    assert len(sent.read_bytes()) < 400


def columns(text):
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) == "W") for c in text)


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        (b"\x1b[?1049l\x07\x1b[2J", r"\x1b[?1049l\x07\x1b[2J"),
        (b"bad\xff\xc2\x9b\ttab", r"bad\xff\u009b\x09tab"),
        (("日本語" * 20).encode(), "日本語"),
        ("e\u0301 \u231a \U0001f525".encode(), "\U0001f525"),
    ],
)
def test_odd_names_stay_text_and_keep_the_columns(terminal, view, name, shown):
    row = next(line for line in view(b"main;" + name + b" 3\nmain;next 1\n").splitlines() if "next" in line)
    assert shown in row
    assert columns(row[: row.index("▏next")]) == 60
    for key, sign in (("2", "calls"), ("3", "function"), ("4", "called from")):
        terminal.press(key)
        terminal.see(sign, re.escape(shown), r"\Ainput")
    assert terminal.ask("#{alternate_on}") == "1"


def test_a_stack_20000_deep(terminal, view):
    view(";".join(f"f{i}" for i in range(20000)) + " 1\n")
    terminal.press("End")
    terminal.see("▸f19999")
    terminal.press("2")
    terminal.see(r"f19998\n.*f19999")
    terminal.press("b", "1")
    terminal.see(r"f19999.*\n▏f19998")


def test_every_screen_of_an_empty_profile_says_so(terminal, view):
    view(WallRecording(), first="There are no samples")
    for key in "23456701":
        terminal.press(key, "Down", "Enter", "Right", "n", "s", "End", "BSpace", "?")
        terminal.see("Shaping")
        terminal.press("?")
        terminal.see("no samples|no threads|No thread waited|samples +0", without="Shaping")
    terminal.press("q")
    terminal.see("status=0")


def test_the_file_may_be_standard_input(terminal, dwell):
    terminal.run(dwell.binary, "view", "--tui", "-", before="echo 'main;piped 1' |")
    terminal.see("▏piped")
    terminal.press("q")
    terminal.see("status=0")


def test_errors_leave_the_terminal_alone(terminal, view, dwell):
    before = terminal.state()
    view(STACKS, "--metric", "absent", first=r"no metric 'absent'(.|\n)*status=2")
    assert terminal.state() == before
    assert "needs a terminal" in dwell("view", "--tui", "input", status=2).stderr


@pytest.mark.parametrize("how", ["q", "C-c", signal.SIGTERM, signal.SIGHUP, signal.SIGSEGV, signal.SIGBUS], ids=str)
def test_the_terminal_is_restored(terminal, view, how):
    before = terminal.state()
    view(before="ulimit -c 0; ASAN_OPTIONS=handle_segv=0:handle_sigbus=0")
    assert terminal.state() != before
    if isinstance(how, str):
        terminal.press(how)
    else:
        os.kill(terminal.job(), how)
    terminal.see("ulimit", r"ready>$", without="parse")
    assert terminal.state() == before


def test_suspending_and_resuming(terminal, view):
    before = terminal.state()
    view()
    terminal.press("C-z")
    terminal.see("Stopped", without="parse")
    assert terminal.state() == before
    terminal.run("bg")
    terminal.see("status=0")
    assert terminal.state() == before
    terminal.run("fg")
    terminal.see("▏parse")
    terminal.press("q")
    terminal.see(r"status=0\nready>$", without="parse")
    assert terminal.state() == before


def test_memory_has_its_units_and_sampling_errors(view, terminal):
    recording, app = HeapRecording(interval=512 * 1024), Binary("/usr/bin/app")
    for _ in range(100):
        recording.block(function(app, "main"), function(app, "leak"), size=8)
    view(recording, first=r"50\.0 MiB")
    terminal.press("3")
    terminal.see(r"50\.0 MiB \+/-20% +100\.0% +app +leak")
    terminal.press("m", "m", "m")
    terminal.see(r"allocations", r"6,553,6\d\d \+/-20%")
    terminal.press("L")
    terminal.see(r"Allocated and kept: 50\.0 MiB", "leak")
