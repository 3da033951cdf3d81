"""The man pages, the completions, and the commit that --version names."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from support import ROOT
from support.dwell import built_binary
from support.terminal import terminal_in

BASH_COMPLETION = Path("/usr/share/bash-completion/bash_completion")


def run(*command, **options):
    if not shutil.which(command[0]):
        pytest.skip(f"needs {command[0]}")
    return subprocess.run(command, check=True, capture_output=True, text=True, timeout=60, **options).stdout


@pytest.fixture(scope="module")
def manual(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual") / "new"
    run(built_binary(), "--write-manual", folder)
    return folder


@pytest.fixture(scope="module")
def options():
    """Each command's options, as its --help spells them."""
    commands = re.findall(r"^  (\w+)  ", run(built_binary(), "--help"), re.MULTILINE)
    found = {}
    for command in commands:
        rows = re.findall(r"^  (?:(-\w)(?:, )?|    (?=--))(--[\w.-]+)?", run(built_binary(), "help", command), re.M)
        found[command] = {name for row in rows for name in row if name}
    assert {"-v", "-e", "--event", "--preset"} <= found["trace"]
    assert "--storage.path" in found["agent"]
    return found


def test_each_page_has_its_options_and_sections(manual, options):
    overview = (manual / "man1/dwell.1").read_text()
    for command, names in options.items():
        page = (manual / f"man1/dwell-{command}.1").read_text().replace("\\-", "-")
        assert set(re.findall(r"\\fB(-.*?)\\fR", page)) == names
        sections = set(re.findall(r"^\.SH (.*)", page, re.MULTILINE))
        assert sections >= {"NAME", "SYNOPSIS", "DESCRIPTION", "OPTIONS", "EXIT STATUS", "ENVIRONMENT", "EXAMPLES"}
        assert f"dwell {command}" in page.split(".SH EXAMPLES")[1]
        assert f".BR dwell\\-{command} (1)" in overview


def test_the_pages_are_well_formed(manual):
    lint = subprocess.run(
        ["sh", "-c", "mandoc -Tlint -Wwarning *"], cwd=manual / "man1", capture_output=True, text=True
    )
    if lint.returncode == 127:
        pytest.skip("needs mandoc")
    assert [line for line in lint.stdout.splitlines() if "missing date" not in line] == []  # where no commit is known


def test_examples_can_be_pasted(manual):
    page = run("mandoc", "-Tutf8", manual / "man1/dwell-report.1")
    assert "dwell report --callers '^malloc$'" in page


@pytest.mark.parametrize(
    ("script", "part", "option"),
    [
        ("dwell.bash", r"^    {}\)\n(?s:.*?);;", r"options\[-(-?[\w.-]+)\]"),
        ("_dwell", r"^    {}\)\n(?s:.*?);;", r"^ +'(?:\*|\(.*?\))?-(-?[\w.-]+)[+=]?\["),
        ("dwell.fish", r"'__dwell_takes_options {}'.*? -d ", r" -[sl] ([\w.-]+)"),
    ],
)
def test_each_completion_has_every_option(manual, options, script, part, option):
    text = (manual / script).read_text()
    for command, names in options.items():
        lines = "\n".join(re.findall(part.format(command), text, re.MULTILINE))
        found = re.findall(option, lines, re.MULTILINE)
        assert {name.lstrip("-") for name in found} == {name.lstrip("-") for name in names}


def test_the_choices_that_are_offered_are_accepted(dwell, manual, tmp_path):
    (tmp_path / "in").write_text("a;b 1\n")
    text = (manual / "dwell.bash").read_text()
    for command, operands, names in [
        ("report", ["in"], ["--table", "--sort", "--demangle"]),
        ("diff", ["in", "in"], ["--format", "--table"]),
        ("export", ["in"], ["--format"]),
    ]:
        part = text.split(f"\n    {command})\n")[1]
        for name in names:
            refusal = dwell(command, *operands, name, "nonsense", status=2).stderr
            assert "nonsense" in refusal
            for choice in re.search(rf"\[{name}\]='word (.*)'", part)[1].split():
                answer = dwell(command, *operands, name, choice, "-o", "out", status=None).stderr
                assert answer != refusal.replace("nonsense", choice)


def test_a_folder_that_cannot_be_made(dwell):
    assert "cannot make no/such" in dwell("--write-manual", "no/such", status=2).stderr
    assert "takes one folder" in dwell("--write-manual", status=2).stderr


# What is typed before Tab, and what Tab adds.
TABS = [
    ("rep", "ort"),
    ("help sym", "bolize"),
    ("--vers", "ion"),
    ("report --callee", "s"),
    ("report --table sysc", "alls"),
    ("report --table=sysc", "alls"),
    ("report --user samp", "le.dwell"),
    ("report --debug-dir sam", "e-folder/"),
    ("export -f spee", "dscope"),
    ("diff a b -f mark", "down"),
    ("list tracep", "oint"),
    ("record --collector b", "pf"),
    ("record -e cpu,all", "oc"),
    ("record --event=cpu,all", "oc"),
    ("record -e sched:x,all", "oc"),
    ("record -o samp", "le.dwell"),
    ("record -- unusual-pr", "ogram"),
    ("record -gF 99 unusual-pr", "ogram"),
    ("record --output=x -e a:b -- unusual-pr", "ogram"),
    ("stat -- unusual-program samp", "le.dwell"),
    ("trace --preset gpu,work", "queue"),
    ("trace -F dwell report --sort to", "tal"),
    ("record -d 1s -- dwell export --tit", "le"),
    ("record -- dwell export --tit", "le"),
]


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_tab_in_a_real_shell(manual, shell, tmp_path, session_folder):
    if not (shutil.which("tmux") and shutil.which(shell)):
        pytest.skip(f"needs tmux and {shell}")
    if shell == "bash" and not BASH_COMPLETION.exists():
        pytest.skip("needs bash-completion")
    for folder in ("bin", "same-folder", ".local/share/fish/generated_completions"):  # or fish would read all man pages
        (tmp_path / folder).mkdir(parents=True)
    for name in ("dwell", "unusual-program"):
        (tmp_path / "bin" / name).symlink_to(built_binary())
    (tmp_path / "sample.dwell").touch()
    (tmp_path / ".bashrc").write_text(f"PS1='tab> '; . {BASH_COMPLETION}; . {manual}/dwell.bash")
    (tmp_path / ".zshrc").write_text(f"PS1='tab> '; fpath+=({manual}); bindkey -e; autoload compinit; compinit -uD")
    fish = (
        f"function fish_prompt; echo 'tab> '; end; set fish_autosuggestion_enabled 0; set fish_complete_path {manual}"
    )
    (tmp_path / ".config/fish").mkdir(parents=True)
    (tmp_path / ".config/fish/config.fish").write_text(fish)

    with terminal_in(tmp_path, Path(tempfile.mkdtemp(dir=session_folder)) / "socket") as terminal:
        terminal.press(f'HOME=$PWD PATH="$PWD/bin:$PATH" {shell}{" -d" * (shell == "zsh")}', "Enter")
        terminal.see("^tab>")
        for typed, added in TABS:
            terminal.press("C-u", f"dwell {typed}", "Tab")
            terminal.see(rf"^tab> dwell {re.escape(typed + added)}[=,]?$")


def test_the_commit_in_a_checkout_an_archive_and_a_copy(tmp_path):
    source, output = tmp_path / "source", tmp_path / "version.c"
    (source / "scripts").mkdir(parents=True)
    shutil.copy(ROOT / ".gitattributes", source)
    script = re.sub(r"(?m)^stamp='.*'$", "stamp='$" + "Format:%H %cs$'", (ROOT / "scripts/commit").read_text())
    (source / "scripts/commit").write_text(script)

    def git(*words):
        environment = {"PATH": os.environ["PATH"], "GIT_COMMITTER_DATE": "2030-01-31T12:00:00Z"}
        return run("git", "-c", "user.name=a", "-c", "user.email=a@example.org", *words, cwd=source, env=environment)

    def stamp(root):
        run("sh", root / "scripts/commit", output)
        return re.findall(r'= "(.*?)"', output.read_text())

    git("init")
    git("add", ".")
    git("commit", "-m", "First")
    commit = git("rev-parse", "HEAD")[:12]
    assert stamp(source) == [commit, "2030-01-31"]
    os.utime(output, (1, 1))
    stamp(source)
    assert output.stat().st_mtime == 1

    git("archive", "--prefix=release/", "-o", tmp_path / "release.tar", "HEAD")
    run("tar", "-xf", "release.tar", cwd=tmp_path)
    assert stamp(tmp_path / "release") == [commit, "2030-01-31"]

    shutil.copytree(source / "scripts", source / "copy/scripts")
    assert stamp(source / "copy") == ["unknown", ""]

    (source / ".gitattributes").write_text("")
    assert stamp(source)[0] == f"{commit} with changes"
