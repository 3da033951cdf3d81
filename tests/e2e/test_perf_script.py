"""The text of the real perf script, in many layouts."""

import shutil
import subprocess
from collections import Counter

import pytest

LAYOUTS = [
    "-F +pid,+cpu,+misc --header -I --ns",
    "-F +srcline,+insn,+insnlen --reltime",
    "-F comm,tid,period,event,ip,sym",
    "-F comm,period,ip,sym,dso",
    "--show-task-events --show-mmap-events --show-switch-events --show-lost-events",
]


def perf(folder, *arguments):
    command = ["perf", *map(str, arguments)]
    return subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True)


@pytest.mark.parametrize("chains", [["-g"], []], ids=["chains", "flat"])
def test_every_layout_gives_the_costs_that_perf_recorded(dwell, build, tmp_path, chains):
    if not shutil.which("perf"):
        pytest.skip("needs perf")
    program = shutil.copy(build("shares.c"), tmp_path / "my pool 12")
    options = ["-o", "perf.data", "-N", "-e", "cpu-clock:u", "-F999", "--sample-cpu", "--switch-events", *chains]
    recording = perf(tmp_path, "record", *options, program, 100)
    if recording.returncode:
        pytest.skip(f"perf cannot record here: {recording.stderr[:200]}")

    truth = Counter()
    for line in perf(tmp_path, "script", "-G", "-F", "period,ip,sym").stdout.splitlines():
        period, _, symbol = line.split(maxsplit=2)
        truth[symbol] += int(period)
    assert truth["crunch"] > 0

    for layout in LAYOUTS:
        (tmp_path / "out.txt").write_text(perf(tmp_path, "script", "--no-inline", *layout.split()).stdout)
        result = dwell("export", "out.txt", "-f", "folded", "--metric", "period" if "period,ip" in layout else "cpu")
        stacks = [line.rsplit(" ", 1) for line in result.stdout.splitlines()]
        assert result.stderr == "", layout
        assert sum(int(weight) for _, weight in stacks) == truth.total(), layout
        assert all(stack.startswith("my pool 12") for stack, _ in stacks), layout
        assert sum(int(weight) for stack, weight in stacks if stack.endswith(";crunch")) == truth["crunch"], layout


def sample(time, *frames, period=250000):
    chain = "".join(f"\t            1000 {frame}+0x1 (/app)\n" for frame in frames)
    return f"app     7     1.{time:06}:     {period} cpu-clock: \n{chain}\n"


def test_a_constant_period_is_the_rate(dwell):
    text = sample(1, "main") + sample(2, "main")
    report = dwell("report", "-", input=text).stdout
    assert "2 samples at 4,000 Hz" in report
    assert "the shares are rough" in report
    assert " Hz" not in dwell("report", "-", input=text + sample(3, "main", period=9000)).stdout


def test_a_hole_does_not_join_two_stacks(dwell):
    first, second = sample(1, "a", "b", "main"), sample(2, "x", "y", "start")
    text = first[: first.index("b+")] + "\0" * 64 + second[second.index("x+") :] + sample(3, "main")
    done = dwell("export", "-f", "folded", "-", input=text)
    assert done.stdout.splitlines() == ["app;[truncated];a 250000", "app;main 250000"]
    assert "standard input:3: skipped a line with a run of zero bytes" in done.stderr

    done = dwell("export", "-f", "folded", "-", input="a;b 1\nc;" + "\0" * 64 + ";d 2\ne;f 3\n" * 99)
    assert "standard input:2: skipped a line with a run of zero bytes" in done.stderr
    assert "c;" not in done.stdout
