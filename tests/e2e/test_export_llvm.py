"""The llvm-sample export, as llvm-profdata reads it and clang applies it."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support import ROOT

pytestmark = [
    pytest.mark.skipif(not shutil.which("llvm-profdata-16"), reason="needs llvm-profdata-16"),
    pytest.mark.skipif(
        os.geteuid() != 0 and int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2,
        reason="kernel.perf_event_paranoid allows an ordinary user nothing",
    ),
]

SOURCE = ROOT / "tests/e2e/workloads/branchy.c"
FOR_PROFILING = ("-g", "-fdebug-info-for-profiling")
ROUNDS = 20_000_000


def run(folder, *command):
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)


def line_of(text):
    return next(number for number, line in enumerate(SOURCE.read_text().splitlines(), 1) if text in line)


def weights_at(module, instruction, text):
    """The branch weights of the first such instruction on the source line that holds `text`."""
    for place, profile in re.findall(rf"^  {instruction} .*!dbg (!\d+), !prof (!\d+)", module, re.M):
        if f"\n{place} = !DILocation(line: {line_of(text)}," in module:
            return [int(weight) for weight in re.findall(r"i32 (\d+)", re.search(rf"\n{profile} = .*", module)[0])]
    raise AssertionError(f"no weights at {text}")


@pytest.mark.parametrize(
    ("compiler", "usual", "churn"), [("clang-16", "usual", "churn"), ("clang++-16", "_Z5usualm", "_Z5churnm")]
)
def test_clang_optimises_by_it(dwell, build, tmp_path, compiler, usual, churn):
    flags = (*FOR_PROFILING, "-Wno-deprecated")  # the C++ compiler on a .c file
    program = build("branchy.c", *flags, compiler=compiler)
    dwell("record", "--", program, ROUNDS)
    assert f"this profile is for {program}" in dwell("export", "-o", "out.afdo").stderr

    shown = run(tmp_path, "llvm-profdata-16", "show", "--sample", f"--function={churn}", "out.afdo").stdout
    first = line_of("word churn(")
    assert re.search(rf"\n  {line_of('step(value)') - first}: [1-9]\d*, calls: {usual}:[1-9]", shown)
    assert re.search(rf"\n  {line_of('value + i == 0') - first}: [1-9]", shown)
    assert f"\n  {line_of('rare(value + rounds)') - first}: 0\n" in shown
    assert re.search(rf"\n  {line_of('value = scramble') - first}: inlined callee: \w*scramble", shown)
    assert re.search(r"\n  3\.\d: [1-9]", shown), "the loop's condition and step have discriminators"

    options = ("-O2", "-Werror", "-fprofile-sample-use=out.afdo", "-Rpass=sample-profile|pgo", "-S", "-emit-llvm")
    result = run(tmp_path, compiler, *flags, *options, SOURCE, "-o", "-")
    assert re.search(rf"branchy.c:{line_of('step(value)')}:\d+: remark: .*\b{usual}\b", result.stderr)
    taken, not_taken = weights_at(result.stdout, "br", "value + i == 0")
    assert not_taken > 20 * taken
    profile = re.search(rf"^define .*@{usual}\(.*!prof (!\d+)", result.stdout, re.M)[1]
    assert int(re.search(rf'\n{profile} = !{{!"function_entry_count", i64 (-?\d+)', result.stdout)[1]) > 20


def test_a_program_from_gcc_gives_lines_without_its_discriminators(dwell, build, tmp_path):
    dwell("record", "--", build("branchy.c", "-g"), ROUNDS)
    assert "not compiled by clang" in dwell("export", "-o", "out.afdo", "--binary", "branchy").stderr
    assert "Function: usual" in run(tmp_path, "llvm-profdata-16", "show", "--sample", "out.afdo").stdout
    assert not re.search(r"^ +\d+\.\d", (tmp_path / "out.afdo").read_text(), re.M)
    assert "no sample is in 'other'" in dwell("export", "-f", "llvm-sample", "--binary", "other", status=2).stderr
    assert "samples of running code" in dwell("export", "-f", "llvm-sample", "--metric", "wait", status=2).stderr


@pytest.mark.parametrize(("flag", "cause"), [("-g0", "it has no DWARF"), ("-gline-tables-only", "where the sampled")])
def test_no_first_line_is_guessed(dwell, build, tmp_path, flag, cause):
    dwell("record", "--", build("branchy.c", flag, compiler="clang-16"), ROUNDS // 2)
    message = dwell("export", "-o", "out.afdo", status=2).stderr
    assert cause in message
    assert "-g -fdebug-info-for-profiling" in message
    assert not (tmp_path / "out.afdo").exists()


def test_the_recorded_build_is_needed(dwell, build, tmp_path):
    program = shutil.copy(build("branchy.c", "-g"), tmp_path)
    dwell("record", "--", program, ROUNDS // 2)
    (tmp_path / "kept").mkdir()
    shutil.move(program, tmp_path / "kept")
    shutil.copy(build("shares.c", "-g"), program)
    assert "is not the build that was recorded" in dwell("export", "-f", "llvm-sample", status=2).stderr
    assert "\nusual:" in dwell("export", "-f", "llvm-sample", "--debug-dir", "kept").stdout


def test_names_alone_are_refused(dwell):
    assert "needs addresses" in dwell("export", "-", "-f", "llvm-sample", input="a;b 1\n", status=2).stderr
