"""`record --loop` and `--keep`."""

import re
import signal

import pytest

from support.expect import expect_cpu_ms
from support.processes import wait_for

BLOCK_BYTES = 32 << 20


@pytest.fixture
def periods(build):
    return build("periods.c", "-O2", "-g", "-pthread")


def numbered(folder, pattern="p-*.dwell"):
    return sorted(folder.glob(pattern), key=lambda path: int(re.findall(r"\d+", path.name)[-1]))


def test_the_files_add_up_and_each_stands_alone(recorder, periods):
    recorder("record", "-e", "wall,alloc", "--loop", "500ms", "-o", "p-%n.dwell", periods, "span")
    files = numbered(recorder.folder)
    assert len(files) >= 5
    expect_cpu_ms(recorder.folded("--metric", "cpu", *files), "work;inlined_work", 1000)

    dozes = [recorder.folded("--metric", "wall", file).calling(r"doze;...;\[wait:sleep\]").total for file in files]
    assert 2250e6 < sum(dozes) < 2700e6
    assert max(dozes) == 500e6

    for file in files[1:4]:
        assert recorder.folded("--metric", "live", file).calling("lend|leak").total == 2 * BLOCK_BYTES
    assert sum(recorder.folded("--metric", "alloc", file).calling("lend").total for file in files) == BLOCK_BYTES
    for last in (files[-1:], files):
        live = recorder.folded("--metric", "live", *last)
        assert (live.calling("lend").total, live.calling("leak").total) == (0, BLOCK_BYTES)


@pytest.mark.root
def test_system_calls_are_counted_once(dwell, periods):
    dwell("record", "-e", "syscalls", "--loop", "500ms", "-o", "p-%n.dwell", periods, "span")
    table = dwell("report", "--table", "syscalls", *numbered(dwell.folder)).stdout
    assert re.search(r"\b1,000\b.*getppid|getppid.*\b1,000\b", table), table


def test_keep_removes_only_its_own_files_and_a_plain_name_is_numbered(dwell):
    stranger = dwell.folder / "p-99.folded"
    stranger.write_text("main 1\n")
    result = dwell("record", "--loop", "200ms", "-d", "1s", "--keep", "2", "-o", "p.folded", "sleep", "60")
    assert "p-%n.folded" in result.stderr
    assert sorted(path.name for path in dwell.folder.iterdir()) == ["p-3.folded", "p-4.folded", "p-99.folded"]
    assert dwell.folded("p-3.folded").total == 200e6


def test_files_take_turns_at_a_number_with_a_modulus(dwell):
    dwell("record", "-e", "cpu", "--loop", "100ms", "-d", "500ms", "-o", "p%%-%n{2}.dwell", "sleep", "60")
    assert sorted(path.name for path in dwell.folder.iterdir()) == ["p%-0.dwell", "p%-1.dwell"]


def test_a_killed_recorder_leaves_whole_periods_and_the_start_of_the_next(dwell, spawn):
    target = spawn("sleep", "60")
    process = spawn(*dwell.command("record", "-p", target.pid, "--loop", "500ms", "-o", "p-%p-%n.dwell"))
    wait_for((dwell.folder / f"p-{target.pid}-6.dwell").exists, "the seventh file")
    process.send_signal(signal.SIGKILL)
    process.wait()
    files = numbered(dwell.folder)
    assert dwell.json("info", files[0])["complete"]
    assert not dwell.json("info", files[-2])["complete"]
    assert dwell.folded(files[-3]).calling(r"\[wait:sleep\]").total > 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--keep", "2"), "--keep needs --loop"),
        (("--loop", "1s", "--keep", "0"), "at least 1"),
        (("--loop", "1ms"), "at least 100ms"),
        (("--loop", "1s", "-o", "-"), "- is not one"),
        (("--loop", "1s", "-o", "missing/%n.dwell"), "cannot write missing/0.dwell"),
    ],
)
def test_a_mistake_is_refused_before_the_command_runs(dwell, options, message):
    result = dwell("record", *options, "touch", "ran", status=None)
    assert result.returncode in (2, 125)
    assert message in result.stderr
    assert not list(dwell.folder.iterdir())
