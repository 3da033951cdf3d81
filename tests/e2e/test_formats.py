"""Folded stacks in and out, and the flame graph as a file. tests/web drives the flame graph in a browser."""

import codecs
import gzip
import lzma
import re
import resource
from xml.etree import ElementTree

import pytest

CLEAN = "a;b 5\na;b;c 5\na;b;é 4\n"
SVG = "{http://www.w3.org/2000/svg}"

SPELLINGS = {
    "unsorted": "a;b;c 2\na;b;é 4\na;b;c 3\na;b 5".encode(),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "blanks": ("\n" + CLEAN.replace(" ", "\t").replace("\n", " \n\n")).encode(),
    "comments": ("# 3 stacks\n// total 14\n" + CLEAN).encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16-be": CLEAN.encode("utf-16-be"),
    "gzip": gzip.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN[:9].encode()) + lzma.compress(CLEAN[9:].encode()),
    "gzip-utf-16": gzip.compress(codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be")),
}


def convert(dwell, stacks, kind="folded", *options):
    return dwell("export", "-", "-f", kind, *options, input=stacks).stdout


def tooltips(svg):
    return [group.findtext(f"{SVG}title") for group in svg.iter(f"{SVG}g") if "box" in group.get("class", "")]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_stacks(dwell, tmp_path, spelling):
    (tmp_path / "misnamed.dwell").write_bytes(SPELLINGS[spelling])
    result = dwell("export", "misnamed.dwell", "-f", "folded")
    assert (result.stdout, result.stderr) == (CLEAN, "")
    assert convert(dwell, SPELLINGS[spelling]) == CLEAN.encode()


def test_values_and_names_survive_a_dwell_file(dwell):
    stacks = b"[truncated];_ZN1a1bEv;read_[k] -2\nmain 0\nmain;f(int, char) 274.321\n"
    assert convert(dwell, gzip.compress(convert(dwell, stacks, "dwell"))) == stacks


def test_the_selection_applies_to_every_format(dwell):
    stacks = b"main;read;vfs_read_[k] 2\nmain;read 1\nmain;idle 9\n"
    selection = ("--user", "--focus", "read")
    assert convert(dwell, stacks, "folded", *selection) == b"main;read 3\n"
    assert convert(dwell, convert(dwell, stacks, "dwell", *selection)) == b"main;read 3\n"
    assert b"3 selected of 12" in convert(dwell, stacks, "svg", *selection)


def test_skipped_lines_are_reported_and_then_counted(dwell, tmp_path):
    (tmp_path / "noisy").write_text("a;b 1\n\x1b[2Jjunk\n" * 30)
    result = dwell("export", "noisy", "-f", "folded")
    assert result.stdout == "a;b 30\n"
    assert "noisy:2: skipped a line that does not end in a count: \\x1b[2Jjunk" in result.stderr
    assert re.search(r"\b22 more", result.stderr)


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"", "empty"),
        (b"Not a profile at all.\n", "not a profile"),
        (b'{"samples": 12\n}', "JSON"),
        (gzip.compress(CLEAN.encode())[:12], "cut short"),
    ],
    ids=["empty", "prose", "json", "cut"],
)
def test_other_files_are_refused_by_name(dwell, tmp_path, contents, cause):
    (tmp_path / "letter").write_bytes(contents)
    result = dwell("export", "letter", "-f", "folded", status=2)
    assert result.stdout == ""
    assert re.fullmatch(f"dwell: letter: .*{cause}.*\n", result.stderr)


@pytest.mark.parametrize("compress", [gzip.compress, lzma.compress])
def test_compressed_data_that_is_cut_gives_its_whole_lines(dwell, tmp_path, compress):
    lines = [f"main;step_{n:04} {n * 7919}\n" for n in range(5000)]
    whole = compress("".join(lines).encode())
    (tmp_path / "cut").write_bytes(whole[: len(whole) // 2])
    result = dwell("export", "cut", "-f", "folded")
    kept = result.stdout.splitlines(keepends=True)
    assert 1000 < len(kept) < len(lines) and kept == lines[: len(kept)]
    assert f"data is cut short at offset {len(whole) // 2}" in result.stderr
    assert not dwell.json("info", "cut")["complete"]


def test_a_differential_file_keeps_both_columns(dwell, tmp_path):
    columns = "main;idle 7 0\nmain;work 300 900\n"
    (tmp_path / "both").write_text(columns)
    assert dwell("export", "both", "-f", "folded").stdout == "main;idle 0\nmain;work 900\n"
    assert dwell("export", "both", "-f", "folded", "--metric", "base").stdout == "main;idle 7\nmain;work 300\n"
    assert dwell("diff", "both", "-f", "folded").stdout == columns
    assert "Total samples went from 307 to 900" in dwell("diff", "both", "--fail-above", "5%", status=1).stdout


def test_memory_follows_the_stacks_and_not_the_file(dwell, binary):
    if b"__asan_init" in binary.read_bytes():
        pytest.skip("AddressSanitizer cannot run under a limit on memory")
    limit = 32 << 20
    line = b"main;" + b"x" * 1000 + b" 1\n"
    count = 3 * limit // len(line)

    def confine():
        resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))

    result = dwell("export", "-", "-f", "folded", input=line * count, preexec_fn=confine)
    assert result.stdout == line.replace(b" 1", b" %d" % count)


def test_flame_graph_is_readable_without_its_script(dwell):
    svg = ElementTree.fromstring(convert(dwell, "main;work 3\nmain 1\n[truncated];work 1\n", "svg"))
    assert "main\ntotal 4 (80.00%), self 1 (20.00%)" in tooltips(svg)
    texts = [text.text for text in svg.iter(f"{SVG}text")]
    assert {"main", "work", "samples: 5 · 20.00% in truncated stacks"} <= set(texts)


def test_flame_graph_keeps_names_as_text_and_refers_to_nothing(dwell):
    output = convert(dwell, b"main;<script>]]>&amp\"';\x00\x1b\xff\xef\xbf\xbf 1\n", "svg")
    svg = ElementTree.fromstring(output)
    names = [tooltip.split("\n")[0] for tooltip in tooltips(svg)]
    assert names == ["all", "main", "<script>]]>&amp\"'", r"\x00\x1b\xff\uffff"]
    assert len(list(svg.iter(f"{SVG}script"))) == 1
    assert not re.search(rb"href|src=|url\(|@import|DOCTYPE", output)


def test_flame_graph_of_nothing_says_so(dwell):
    svg = ElementTree.fromstring(convert(dwell, "main 1\n", "svg", "--focus", "absent"))
    assert "Nothing to draw: no samples" in svg.itertext()
    assert not tooltips(svg)
