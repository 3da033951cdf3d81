"""What all commands share: options, help, and standard output that fails."""

import os
import re
import signal
import struct

import pytest

WRITERS = [["--help"], ["--version"], ["report", "in"], ["info", "in", "--json"], ["export", "in", "-f", "folded"]]


@pytest.fixture(autouse=True)
def profile(tmp_path):
    for name in ("in", "--user"):
        (tmp_path / name).write_text("a;b_[k] 1\n")


@pytest.mark.parametrize(
    "words",
    ["in --user -f folded", "-ffolded in --user", "--format=folded --user in", "--form folded --us -o - -- --user"],
)
def test_spellings(dwell, words):
    assert dwell("export", *words.split()).stdout == "a 1\n"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("reprot", "did you mean 'report'?"),
        ("help exprot", "did you mean 'export'?"),
        ("frobnicate", "'dwell --help' lists them"),
        ("report --fcous x", "did you mean --focus?"),
        ("report --call x", "could be --callers or --callees"),
        ("report --focus", "--focus: needs a value (RE)"),
        ("report --json=1", "--json: takes no value"),
        ("report --=1", "there is no option --"),
        ("report -Z", "there is no option -Z"),
        ("report", "no profile.dwell here"),
        ("report -n 99999999999999999999", "99999999999999999999 is too large"),
        ("record -d 0s true", "-d: the duration must be above zero"),
        ("record -gd1y true", "-d: '1y' is not a duration"),
    ],
)
def test_mistakes(dwell, words, message):
    assert message in dwell(*words.split(), status=2).stderr


def test_options_end_at_a_launched_command(dwell):
    assert dwell("record", "-F99", "printf", "%s,", "--help", "-o", "--").stdout == "--help,-o,--,"


def test_every_command_has_help_with_examples(dwell):
    commands = re.findall(r"^  (\w+)  ", dwell("--help").stdout, re.MULTILINE)
    assert {"record", "report", "export", "info"} <= set(commands)
    for command in commands:
        text = dwell(command, "--help").stdout
        assert text == dwell("help", command).stdout == dwell(command, "-h").stdout
        assert f"dwell {command}" in text.split("Examples:")[1]


def test_the_version_names_the_commit_and_the_file_format(dwell, tmp_path):
    dwell("export", "in", "-o", "out.dwell")
    major, minor = struct.unpack_from("<HH", (tmp_path / "out.dwell").read_bytes(), 8)
    commit = "([0-9a-f]{12}( with changes)?|unknown)"
    assert re.fullmatch(rf"dwell [\d.]+ \(commit {commit}, file format {major}\.{minor}\)\n", dwell("--version").stdout)


@pytest.mark.parametrize("words", WRITERS)
def test_a_full_disk_is_reported(dwell, words):
    with open("/dev/full", "w") as full:
        assert "standard output: No space" in dwell(*words, stdout=full, status=2).stderr


@pytest.mark.parametrize("words", WRITERS)
@pytest.mark.parametrize("signal_ignored", [False, True])
def test_a_closed_pipe_is_quiet(dwell, words, signal_ignored):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe:
        status = 0 if signal_ignored else -signal.SIGPIPE
        assert not dwell(*words, stdout=pipe, restore_signals=not signal_ignored, status=status).stderr
