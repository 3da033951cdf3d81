"""Reading and writing trace.dat, and reading the text of ftrace and trace-cmd."""

import gzip
import json
import shutil
import struct
import subprocess

import pytest

from support.profile_file import TraceRecording
from support.trace_file import TRACE_CMD, TraceFile, entry
from support.trace_story import GAME, PRINTED, story

SECOND = 10**9
needs_trace_cmd = pytest.mark.skipif(not shutil.which("trace-cmd"), reason="needs trace-cmd")


def trace_cmd(*arguments) -> str:
    return subprocess.run([*TRACE_CMD, *map(str, arguments)], capture_output=True, text=True, check=True).stdout


def read(dwell, contents: bytes | str) -> tuple[list[dict], dict, str]:
    """The events, what is said of the trace, and the warnings."""
    contents = contents.encode() if isinstance(contents, str) else contents
    result = dwell("report", "-", "--table", "log", "--limit", 0, "--json", input=contents)
    log = json.loads(result.stdout)
    return log["rows"], log["trace"], result.stderr.decode()


def refusal(dwell, contents: bytes) -> str:
    return dwell("info", "-", input=contents, status=2).stderr.decode()


def gaps(trace: dict) -> list[tuple]:
    return [(gap["cpu"], gap["from_ns"], gap["until_ns"], gap["lost_events"]) for gap in trace["first_gaps"]]


def ticking(*spans: range) -> TraceFile:
    """Each CPU has an event at each microsecond of its span."""
    trace = TraceFile(cpus=len(spans))
    trace.declare("test:tick", "u32 number")
    for cpu, span in enumerate(spans):
        for number in span:
            trace.add("tick", number * 1000, cpu, number=number)
    return trace


@pytest.mark.parametrize(
    ("version", "compression", "options"),
    [
        (6, "none", {}),
        (6, "none", {"long_bytes": 4}),
        (7, "none", {"page_bytes": 16384}),
        (7, "zlib", {}),
        (7, "zstd", {}),
    ],
)
def test_every_version_gives_the_same_events_and_gaps(dwell, version, compression, options):
    rows, trace, warnings = read(dwell, gzip.compress(story(**options).encode(version, compression)))
    assert not warnings
    assert [(row["time_ns"], row["cpu"], row["name"]) for row in rows[:4]] == [
        (0, 0, "sched:sched_wakeup"),
        (2000, 1, "sched:sched_switch"),
        (3000, 1, "ftrace:print"),
        (4000, 0, "irq:irq_handler_entry"),
    ]
    assert [row["in_interrupt"] for row in rows[:2]] == [True, False]
    assert (rows[2]["tid"], rows[2]["thread"]) == (GAME, "my game [x]-1")
    assert rows[2]["fields"]["buf"].endswith("long line")
    assert rows[3]["fields"] == {"irq": -1, "name": "PS/2 mouse"}
    assert rows[4]["fields"]["buf"] == "cpu=-02 ab\n  10000000000%    7|"
    assert [row["time_ns"] for row in rows if "seq" in row["fields"]] == [10**6 + i * SECOND // 5 for i in range(40)]
    assert gaps(trace) == [(1, 3000, 5 * SECOND, 25), (1, 5 * SECOND, 7 * SECOND, None)]
    assert (trace["cpus"], trace["clock"], trace["origin_ns"]) == (3, "mono", 1000 * SECOND)


def test_absolute_stamps_discarded_events_and_padding(dwell):
    trace = ticking(range(1))
    tick, start = trace.record("tick"), (1 << 60) + 5
    stamp = struct.pack("<Q", (start + 7 * SECOND) % (1 << 59) << 5 | 31)
    discarded, padding = struct.pack("<III", 100 << 5 | 29, 8, 0xFFFFFFFF), struct.pack("<I", 29)
    entries = entry(0, tick) + discarded + entry(1, tick) + stamp + entry(2, tick) + padding + entry(3, tick)
    trace.pages = lambda *_: trace.page(start, entries)
    rows, info, _ = read(dwell, trace.encode())
    assert ([row["time_ns"] for row in rows], info["origin_ns"]) == ([0, 101, 7 * SECOND + 2], start)


@pytest.mark.parametrize("version", [6, 7])
def test_instances_share_one_timeline(dwell, version):
    trace = ticking(range(2), range(0))
    trace.add_record(500, 1, trace.record("sched_waking", pid=5), instance="mine")
    rows, _, warnings = read(dwell, trace.encode(version))
    assert [(row["time_ns"], row["cpu"]) for row in rows] == [(0, 0), (500, 1), (1000, 0)] and not warnings
    trace.add_record(700, 1, trace.record("tick"), instance="mine")
    assert "count twice" in read(dwell, trace.encode(version))[2]


def test_options_convert_and_shift_times_and_describe_the_machine(dwell, tmp_path):
    trace = ticking(range(2))
    trace.clock = "x86-tsc"
    assert "ticks of x86-tsc" in refusal(dwell, trace.encode())
    trace.options = [
        (14, struct.pack("<IIQ", 3, 2, 0)),
        (7, b"-50\0"),
        (1, b"0x10\0"),
        (5, b"Linux box 4.11.0 armv7l\0"),
    ]
    rows, info, _ = read(dwell, trace.encode())
    assert (rows[1]["time_ns"], info["origin_ns"]) == (750, 750 * SECOND - 50 + 16000)
    assert "Linux 4.11.0 armv7l" in dwell("info", trace.save(tmp_path / "a")).stdout


def test_processes_of_gpuvis(dwell, tmp_path):
    rows = dwell.json("report", story().save(tmp_path / "a"), "--table", "events", "--by", "process")["rows"]
    assert {row["pid"] for row in rows if row["name"] == "ftrace:print"} == {4100}


@pytest.mark.parametrize(
    ("statistics", "late", "expected"),
    [
        ({}, range(800, 1000), []),
        ({1: {"overrun": 9}}, range(998, 1000), [(1, 0, 998_000, 9)]),
        ({1: {"read events": 5000}}, range(800, 1000), [(1, 0, 800_000, None)]),
        (None, range(800, 1000), [(1, 0, 800_000, None)]),
        (None, range(500, 700), []),
        (None, range(998, 1000), []),
        (None, range(0), []),
    ],
)
def test_a_late_first_event_is_a_gap_unless_the_cpu_was_quiet(dwell, statistics, late, expected):
    trace = ticking(range(0, 1000, 50), late)
    trace.statistics = statistics
    assert gaps(read(dwell, trace.encode())[1]) == expected


def test_statistics_count_the_losses_that_pages_do_not(dwell):
    trace = ticking(range(5), range(3))
    trace.lose(1500, cpu=0)
    trace.statistics = {0: {"overrun": 70}, 1: {"dropped events": 4}}
    _, info, warnings = read(dwell, trace.encode())
    assert gaps(info) == [(0, 1000, 2000, 70), (1, 2000, 4001, 4)]
    assert info["partial"] and "CPU 1 dropped 4 events" in warnings


def test_unknown_events_are_counted(dwell):
    trace = ticking(range(2))
    trace.add_record(500, 0, struct.pack("<HHI", 9999, 0, 1))
    rows, info, warnings = read(dwell, trace.encode())
    assert (len(rows), info["unknown_events"]) == (2, 1) and "left out 1 event" in warnings


@pytest.mark.parametrize(("version", "compression"), [(6, "none"), (7, "none"), (7, "zlib")])
def test_what_a_cut_takes_is_a_gap(dwell, version, compression):
    whole = ticking(range(12000), range(0), range(12000), range(10)).encode(version, compression)
    rows, info, warnings = read(dwell, whole[: len(whole) - 9000])
    kept = [row["fields"]["number"] for row in rows if row["cpu"] == 2]
    assert 0 < len(kept) < 12000 and kept == list(range(len(kept))) and len(rows) == 12000 + len(kept)
    assert gaps(info) == [(3, 0, 11_999_001, None), (2, kept[-1] * 1000, 11_999_001, None)]
    assert "CPU 2 are cut short" in warnings


def test_a_damaged_page_is_a_gap(dwell):
    contents = bytearray(ticking(range(600)).encode())
    struct.pack_into("<II", contents, len(contents) - 2 * 4096 + 16, 0, 1 << 20)
    rows, info, warnings = read(dwell, bytes(contents))
    ((_, last_ns, next_ns, _),) = gaps(info)
    assert [row["time_ns"] for row in rows] == [*range(0, last_ns + 1, 1000), *range(next_ns, 600_000, 1000)]
    assert len(rows) < 400 and "damaged" in warnings


def test_what_cannot_be_read_is_refused_by_name(dwell):
    six, seven = story().encode(), story().encode(7, "zlib")
    assert "big-endian" in refusal(dwell, six[:12] + b"\1" + six[13:])
    assert "version 8" in refusal(dwell, six[:10] + b"8" + six[11:])
    assert "latency format" in refusal(dwell, six.replace(b"flyrecord", b"latency  "))
    assert "compressed with 'lzma'" in refusal(dwell, seven.replace(b"zlib", b"lzma"))
    assert "cut short" in refusal(dwell, six[:600]) and "cut short" in refusal(dwell, seven[:600])
    for count in (599, 700):
        miscounted = ticking(range(600), range(600))
        miscounted.statistics = {0: {"read events": count}}
        assert "which data is of which CPU" in refusal(dwell, miscounted.encode(7)[:-2000])
    assert "no events" in refusal(dwell, TraceFile().encode())


@needs_trace_cmd
@pytest.mark.parametrize("long_bytes", [4, 8])
def test_trace_cmd_prints_the_same_of_what_is_written(dwell, tmp_path, long_bytes):
    original = story(long_bytes=long_bytes).save(tmp_path / "original")
    dwell("export", original, "-o", "copy.dwell")
    dwell("export", "copy.dwell", "-o", "copy.dat")
    expected = trace_cmd("report", "-t", "-l", original)
    assert "CPU:1 [25 EVENTS DROPPED]" in expected and "CPU:1 [EVENTS DROPPED]" in expected and "tcp_drop" in expected
    assert trace_cmd("report", "-t", "-l", tmp_path / "copy.dat") == expected
    assert (tmp_path / "copy.dat").read_bytes().startswith(b"\x17\x08\x44tracing6\0")


@needs_trace_cmd
def test_reads_what_trace_cmd_compresses(dwell, tmp_path):
    original = story().save(tmp_path / "6.dat")
    trace_cmd("convert", "-i", original, "-o", tmp_path / "7.dat", "--file-version", 7, "--compression", "zstd")
    assert read(dwell, (tmp_path / "7.dat").read_bytes()) == read(dwell, original.read_bytes())


def test_large_events_last_gaps_and_notes_are_written(dwell):
    trace = ticking(range(300), range(2))
    trace.page_bytes = 32768
    trace.add("print", 5500, buf="x" * 20000)
    trace.statistics = {1: {"dropped events": 4}}
    trace.options = [(9, b"dwell 1, scheduler scx_lavd\0")]
    rows, info, _ = read(dwell, trace.encode())
    assert (info["partial"], info["scheduler"], info["lost_events"]) == (True, "scx_lavd", 4)
    assert read(dwell, dwell("export", "-", "-f", "trace-dat", input=trace.encode()).stdout) == (rows, info, "")


def test_an_address_without_a_name_does_not_get_its_neighbours(dwell):
    trace, code = TraceFile(), 0xFFFFFFFFC0000000
    trace.declare("test:call", "void *function", '"%ps", REC->function')
    trace.symbol(code, "named")
    trace.symbol(code + 0x100, "")
    for time, address in enumerate((code + 8, code + 0x100)):
        trace.add("call", time, function=address)
    written = dwell("export", "-", "-f", "trace-dat", input=bytes(TraceRecording(source=trace))).stdout
    assert [row["fields"]["function"] for row in read(dwell, written)[0]] == ["named", hex(code + 0x100)]


def test_small_records_cannot_stand_for_endless_text(dwell):
    trace = TraceFile()
    trace.declare("ftrace:bprint", "unsigned long ip; const char *fmt; u32 buf[]")
    trace.printk_formats[1] = "%128%" * 8
    page = trace.page(0, entry(0, trace.record("bprint", fmt=1)) * 120)
    trace.pages = lambda *_: page * 700
    assert "texts of trace_printk() take more than the limit" in refusal(dwell, trace.encode())


def test_a_profile_without_tracepoints_is_not_written(dwell):
    assert "has none" in dwell("export", "-", "-f", "trace-dat", input="main 1\n", status=2).stderr


def test_a_recording_of_samples_may_be_named_dat(dwell, ordinary):
    ordinary("record", "-e", "cpu", "-o", ordinary.folder / "out.dat", "--", "true")
    assert dwell.json("info", ordinary.folder / "out.dat")["collector"] == "perf"


@needs_trace_cmd
@pytest.mark.parametrize("options", [(), ("-l",), ("-t",), ("-N",), ("-R",)])
def test_the_text_of_trace_cmd_gives_what_its_file_does(dwell, tmp_path, options):
    trace = story()
    trace.add_record(8 * SECOND, 2, trace.record("sched_waking", GAME, comm="a", pid=5), instance="mine")
    trace.add_record(9 * SECOND, 2, 3, instance="mine")
    trace.add_record(10 * SECOND, 2, trace.record("sched_waking", GAME, comm="b", pid=6), instance="mine")
    ours, info, warnings = read(dwell, trace_cmd("report", *options, trace.save(tmp_path / "a")))
    expected, expected_info, _ = read(dwell, trace.encode())
    for row in ours + expected:
        row["fields"].pop("ip", None)
        if "-l" not in options:
            del row["in_interrupt"]
        if "-R" in options and row["name"].startswith("ftrace:"):
            del row["fields"]
    assert ours == expected and gaps(info) == gaps(expected_info) and not warnings


def test_printed_fields_get_the_kernels_names(dwell):
    for lines in (PRINTED[:1] + PRINTED[2:], PRINTED[1:2]):
        rows, _, warnings = read(dwell, "".join(f" a-7 [001] 5.000001: {line}\n" for line, _ in lines))
        assert not warnings
        for row, (line, fields) in zip(rows, lines, strict=True):
            assert {name: row["fields"].get(name) for name in fields} == fields, line


@needs_trace_cmd
def test_trace_cmd_prints_the_descriptions_that_are_made_up(dwell, tmp_path):
    lines = [
        line for line, _ in PRINTED if line.startswith(("amdgpu", "dma", "i915", "softirq", "other", "drm_v", "sys"))
    ]
    dwell("export", "-", "-o", "a.dat", input="".join(f" a-7 [000] 5.000001: {line}\n" for line in lines))
    printed = trace_cmd("report", "-N", tmp_path / "a.dat").splitlines()[1:]
    assert [" ".join(line.split()[3:]) for line in printed] == lines


@pytest.mark.parametrize(
    ("heading", "thread", "in_interrupt"),
    [
        ("     Web Content-42    [003] d.h1.  5.000001", "Web Content", True),
        ("  a-1 [002] (b)-42    [003]  5.000001000", "a-1 [002] (b)", False),
        ("         a: b: c-42    (   40) [003] ..s2  5.000001", "a: b: c", True),
        ("             app-42    (-------) [003] .....  5.000001", "app", False),
        ("one:              app-42    [003]  5.000001", "app", False),
        ("     app-42      3dNh3. 5.000001", "app", True),
        ("     app-42      3d..3 5000001us+", "app", False),
    ],
)
def test_headings(dwell, heading, thread, in_interrupt):
    (row,), info, _ = read(dwell, f"\ufeff{heading}: cpu_idle: state=1\r\n\r\n")
    assert (row["tid"], row["cpu"], row["thread"], row["in_interrupt"]) == (42, 3, thread, in_interrupt)
    assert (row["name"], row["fields"], info["origin_ns"]) == ("power:cpu_idle", {"state": 1}, 5_000_001_000)


def test_ftraces_text_tells_of_losses(dwell):
    def text(written):
        return (
            f"# tracer: nop\n# entries-in-buffer/entries-written: 3/{written}   #P:4\n"
            " a-1 [000] 1.000000: x: a=1\n a-1 [001] 1.000002: x: a=1\n"
            "CPU:0 [LOST 6 EVENTS]\n a-1 [000] 1.000003: x: a=1\n"
        )

    assert gaps(read(dwell, text(3))[1]) == [(0, 0, 3000, 6)]
    assert gaps(read(dwell, text(13))[1]) == [(0, 0, 3000, 6), (1, 0, 2000, None)]
    info = json.loads(dwell("info", "-", "--json", input=text(13)).stdout)
    assert (info["lost_samples"], info["trace"]["cpus"]) == (16, 4)


def test_lines_that_differ_or_are_cut(dwell):
    lines = [
        "x: a=1 b=2",
        "y: a=1 b=2",
        "y: c=3",
        "x: a=one b=3",
        "softirq_exit: vec=1 [action=TIMER]",
        "softirq_exit: ve",
    ]
    rows, info, warnings = read(dwell, "\n".join(f" a-1 [000] 1.00000{i}: {line}" for i, line in enumerate(lines)))
    assert [row["fields"] for row in rows[:4]] == [
        {"a": "1", "b": 2},
        {"text": "a=1 b=2"},
        {"text": "c=3"},
        {"a": "one", "b": 3},
    ]
    assert (len(rows), info["lost_events"]) == (5, 1) and "softirq_exit of CPU 0 at 1.000005" in warnings
    assert "function graph" in refusal(dwell, b"# tracer: function_graph\n 0)   0.5 us    |  vfs_read();\n")
    assert "ticks" in refusal(dwell, b"# tracer: nop\n a-1 [000] .... 123456: x: a=1\n")


def test_the_text_of_perf_script_is_not_taken_for_a_trace(dwell):
    for event in ("sched:sched_switch: prev_comm=a", "    250000 cpu-clock: ", "cycles:u: "):
        text = f"pool-12 [001] 5.000001: {event}\n\t 12fd step+0x13 (/bin/app)\n\n"
        assert "step" in dwell("export", "-", "-f", "folded", input=text).stdout
