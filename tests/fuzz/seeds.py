"""First inputs for each target, built from the test workloads. The comment in each target says what form they take."""

import base64
import gzip
import itertools
import re
import shutil
import struct
import subprocess
import zlib
from collections.abc import Iterator
from json import dumps
from pathlib import Path

from fuzz import json_profiles
from support import ROOT, jfr_file, trace_story
from support import perf_data as perf
from support import profile_file as dwell_file
from support.compiler import compile_workload
from support.game_trace import REFRESH, game_trace
from support.pprof_file import Pprof, host_profile
from support.querier import METHODS, encode
from support.server import CPU, push_series
from support.trace_file import TraceFile

SEPARATOR = b"\n--part\n"
SMALL = ("-Wl,-z,noseparate-code,-z,norelro",)
DATA = ROOT / "tests/e2e/data"


def run(folder: Path, *command: object) -> bytes:
    return subprocess.check_output(list(map(str, command)), cwd=folder)


def elf(folder: Path) -> Iterator[bytes]:
    for flags in ((), ("-g1", "-gz", "-Wl,-z,ibtplt,--hash-style=sysv"), ("-fuse-ld=lld", "-shared", "-fPIC")):
        yield compile_workload("stubs.c", folder / "program", *SMALL, *flags).read_bytes()
    yield (DATA / "arm64.elf").read_bytes()
    run(folder, "objcopy", "--only-keep-debug", "program", "mini")
    run(folder, "xz", "--force", "--check=none", "mini")
    run(folder, "objcopy", "--strip-all", "--add-section", ".gnu_debugdata=mini.xz", "program")
    yield (folder / "program").read_bytes()


def cfi(folder: Path) -> Iterator[bytes]:
    for flags in ((), ("-Wl,--no-eh-frame-hdr",), ("-g1", "-fno-asynchronous-unwind-tables")):
        yield compile_workload("frames.c", folder / "program", *SMALL, *flags).read_bytes()
    yield compile_workload("containers.cc", folder / "program", *SMALL, "-s", compiler="g++").read_bytes()
    yield (DATA / "arm64.elf").read_bytes()


def go_table(folder: Path) -> Iterator[bytes]:
    for release, magic, linking in ((16, "fa", "-static"), (18, "f0", "-static"), (20, "f1", "-static-pie")):
        flags = (f"-DRELEASE={release}", f"-DMAGIC=0xffffff{magic}", "-nostdlib", "-s", "-fuse-ld=lld", linking, *SMALL)
        run(folder, "gcc", *flags, "-o", "program", Path(__file__).with_name("go_table.S"))
        yield (folder / "program").read_bytes()


def allocator(folder: Path) -> Iterator[bytes]:
    for flags in ((), ("-fno-plt", "-fcf-protection"), ("-fno-asynchronous-unwind-tables",)):
        yield compile_workload("own_allocator.c", folder / "program", *SMALL, "-shared", "-fPIC", *flags).read_bytes()


def debug_sections(*files: Path) -> bytes:
    parts = []
    for file in files:
        contents, headers = file.read_bytes(), run(file.parent, "readelf", "-SW", file).decode()
        for name, offset, size in re.findall(r" (\.debug_(?!gnu|frame)\S+) +\w+ +\w+ (\w+) (\w+)", headers):
            parts.append(name.encode() + b"\0" + contents[int(offset, 16) :][: int(size, 16)])
        if ".gnu_debugaltlink" in headers:
            parts.append(b".gnu_debugaltlink\0other.dwo\0abcd")
        parts.append(b"")
    return SEPARATOR.join(parts)


def dwarf(folder: Path) -> Iterator[bytes]:
    program = folder / "program"
    for compiler, version in itertools.product(("gcc", "clang"), ("-gdwarf-2", "-gdwarf-4", "-gdwarf-5")):
        yield debug_sections(compile_workload("inlines.c", program, version, "-ffunction-sections", compiler=compiler))
    for compiler, version in (("gcc", "-gdwarf-4"), ("clang", "-gdwarf-5")):
        flags = ("-c", version, "-gsplit-dwarf", f"-fdebug-prefix-map={folder}=.")
        unit = compile_workload("inlines.c", folder / "other.o", *flags, compiler=compiler)
        compile_workload(unit, program, compiler=compiler)
        run(folder, "llvm-dwp-16", "other.dwo", "-o", "program.dwp")
        yield from (debug_sections(program, folder / other) for other in ("other.dwo", "program.dwp"))
    yield debug_sections(compile_workload("inlines.c", program, "-g", "-gdwarf64", "-flto"))
    yield debug_sections(compile_workload("inlines.c", program, "-g", compiler="g++"))
    shutil.copy(compile_workload("inlines.c", program, "-g"), folder / "twin")
    run(folder, "dwz", "-m", "shared", "program", "twin")
    yield debug_sections(program, folder / "shared")


def data_types(folder: Path) -> Iterator[bytes]:
    library = ("-g", "-shared", "-nostdlib", "-fPIC", "-fvisibility=hidden", "-fuse-ld=lld", *SMALL)
    for compiler, flag in (("gcc", "-gdwarf-4"), ("gcc", "-gdwarf-5"), ("clang-16", "--target=aarch64-linux-gnu")):
        yield compile_workload("accesses.c", folder / "program", *library, flag, compiler=compiler).read_bytes()
    yield compile_workload("local.cc", folder / "program", "-g", *SMALL, compiler="clang++").read_bytes()


def demangle(folder: Path) -> Iterator[bytes]:
    program = compile_workload("containers.cc", folder / "program", "-O0", compiler="g++")
    yield from run(folder, "nm", "--just-symbols", program).split()
    yield from (b"parse.isra.0.cold", b"_Z1fIJidEEvDpT_@plt", b"_ZN4core3fmt5write17h0123456789abcdefE.llvm.12")
    yield from (b"_RNvNtCs1234_4core3fmt5write", b"_RINvCs1_1a1fFG_RL0_hEuDNtB2_1TEL_Kj3_EB2_", b"_RNvC1au6f_5gaa")


def config(_folder: Path) -> Iterator[bytes]:
    cgroups = b"1:name=systemd:/a.slice/b@1-2.service\n0::/docker-" + b"ab" * 32 + b".scope\n"
    yield SEPARATOR.join([(ROOT / "tests/fuzz/agent.alloy").read_bytes(), b"python\0-W\0x\0/a-1/main.py\0", cgroups])


def perf_data(_folder: Path) -> Iterator[bytes]:
    chain = [perf.IN_KERNEL, 0xFFFFFFFF81000010, perf.IN_USER, 0x1010, 0x1020]
    stacks = perf.PLAIN | perf.CALLCHAIN | perf.BRANCHES | perf.REGS | perf.STACK
    data = perf.PerfData(
        [
            perf.Event("cpu_core/cycles/", stacks, flags=perf.SWITCH_RECORDS, branch_type=1 << 11, registers=0x1C0),
            perf.Event("cpu_atom/cycles/", perf.PLAIN | perf.READ | perf.CALLCHAIN, read_format=12),
            perf.Event("sched:sched_switch", perf.PLAIN | perf.RAW, perf.TRACEPOINT, perf.SWITCH_ID),
            perf.Event("loads", perf.PLAIN | perf.ADDR | perf.BRANCHES | perf.WEIGHT | perf.SOURCE, branch_type=8),
        ]
    )
    data.features[perf.TRACING_DATA] = perf.SCHEDULER_FORMATS
    data.list_build_id("/gone", "ab" * 20)
    data.map("[kernel.kallsyms]_text", 0xFFFFFFFF81000000, mode=perf.KERNEL)
    data.map("[module]", 0xFFFFFFFFC0000000, mode=perf.KERNEL)
    data.add(17, perf.words(0xFFFFFFFF81000000, 1 << 32 | 64) + perf.padded("bpf_prog"))
    data.name("app", 1, is_exec=True)
    data.map("//anon", 0x1000, time=2)
    data.map("/gone", 0x20000, time=2, inode=3)
    data.map("/other", 0x40000, time=2, build_id="cd" * 8)
    data.fork(3, 8, 8)
    copy = perf.words(2, 0x7000, 0x7000, 0x1010, 16, 0, 0x20010, 16)
    data.sample(4, 0x1010, chain, rest=perf.words(0) + copy)
    data.sample(5, 0x1010, chain, rest=perf.words(1, 0x40010, 0x1000, 0, 0, 0))
    data.end_round()
    data.sample(6, 0, [perf.DEFERRED, 9], event=1, mode=perf.KERNEL, values=perf.words(2, 5, 2, 6, 1))
    data.add(22, perf.words(9, 1, 0x1010), time=7)
    data.sample(8, 0x1010, event=2, rest=perf.tracepoint(7, 1, 8))
    branches = perf.branch_stack(perf.branch(0x20020, 0x1000, 1, 5), perf.branch(0xFFFFFFFF81000010, 0x20010))
    data.sample(8, 0x1010, event=3, mode=perf.USER | perf.EXACT, address=8, rest=branches + perf.words(70, 0x142))
    data.switch(9, out=True)
    data.switch(10, out=False)
    data.add(2, perf.words(1, 3), time=11)
    data.exit(12)
    for contents in (data.file(), data.file(81, killed=True), data.pipe(), data.pipe(83)):
        yield contents.removeprefix(b"PERFILE2")


def dwell(_folder: Path) -> Iterator[bytes]:
    yield (DATA / "version1.dwell").read_bytes()
    yield (DATA / "version1.1.dwell").read_bytes()
    yield (DATA / "version1.2.dwell").read_bytes()
    yield (DATA / "version1.3.dwell").read_bytes()
    yield (DATA / "version1.5.dwell").read_bytes()
    trace = TraceFile(cpus=2)
    trace.task(10, "game", pid=10)
    trace.symbol(4096, "kfree")
    trace.switch(20, cpu=1, previous=0, following=10)
    trace.wake(10, cpu=0, tid=0, woken=10)
    yield dwell_file.TraceRecording(source=trace).gap(5, 5, 1, lost=3).payload()
    heap = dwell_file.HeapRecording(interval=4096).block(size=10, block_id=7).block(size=9, lifetime=5, sharers=3)
    yield heap.block(size=99, time=-4, flags=dwell_file.CARRIED).end(7, 100).footprint(5000, 4096).payload()
    app, kernel = dwell_file.Binary("/bin/app", "abcd"), dwell_file.Binary("[kernel]", flags=dwell_file.KERNEL)
    inlined = dwell_file.Location(app, (("outer", "app.c", 3), ("inner", "app.h", 7)), address=0x1234)
    recording = dwell_file.Recording(counters={1: 2})
    recording.add(dwell_file.function(app, "main"), inlined, dwell_file.function(kernel, "read"), count=3)
    recording.add(dwell_file.Location(kind=dwell_file.TRUNCATED), dwell_file.Location(app, address=9), time_us=5)
    restart = dwell_file.tagged(dwell_file.RESTART, b"\0")
    yield recording.payload()
    yield SEPARATOR.join(
        [recording.payload(), restart, recording.payload(), dwell_file.section(dwell_file.END, [(0,)])]
    )


def spool(_folder: Path) -> Iterator[bytes]:
    def record(state: bytes, body: bytes) -> bytes:
        size = len(body).to_bytes(4, "little")
        return b"\xd3rec" + state + size + zlib.crc32(size + body).to_bytes(4, "little") + body

    yield b"dwellspl\1\0\0\0" + record(b"W", b"one") + record(b"D", b"") + record(b"W", b"three")
    yield b"\x0a\x06\x08\x01\x12\x02no"
    yield b"https://user:password@[::1]:8443/path?query"


def querier(_folder: Path) -> Iterator[bytes]:
    select = {"profileTypeID": CPU, "labelSelector": '{a="é"}', "start": 1000, "end": 2**62}
    stacks = select | {"maxNodes": -1, "format": 2, "stackTraceSelector": {"callSite": [{"name": "main"}]}}
    for method, request in (
        ("Diff", {"left": stacks, "right": select | {"spanSelector": [""]}}),
        ("SelectSeries", select | {"groupBy": ["a", "b"], "step": 0.5, "aggregation": 1, "limit": 3}),
        ("Series", {"matchers": ["{}"], "labelNames": ["a"]}),
    ):
        yield from (encode(METHODS[method][0], request), dumps(request).encode())
    yield b'{"aggregation": -1, "format": "PROFILE_FORMAT_DOT", "stack_trace_selector": {"a": {"b": [""]}}, "c": null}'


def selector(_folder: Path) -> Iterator[bytes]:
    yield rb"""memory:inuse_space:bytes::{a=~"(x|y).*", 'b.c'!='\u00e9\x41\101\n', d!~`\d+`, e="",}"""


def event_syntax(_folder: Path) -> Iterator[bytes]:
    for events in (
        b"{cycles:pp,LLC-load-misses,cs,r1a8}:uW,mem:0x10/8:w:k",
        b"cpu_core/alias,umask=2,field=5,name='a,b',period=9/P,imc/reads/,{slots,tsc}",
        b"cpu/event=0x3c,edge,config1=1/,inst_retired.any_p:c=1",
    ):
        yield SEPARATOR.join((events, b"config2:1,4-9", b"event=1,umask=?,field=3", b"2.5e-3"))


def json(_folder: Path) -> Iterator[bytes]:
    yield rb'{"a": [0, -1.5e+3, 12345678901234567, true, false, null, {}], "\u00e9\ud83d\ude00\n": [[""]]}'
    yield from json_profiles.cpuprofiles()


def cpuprofile(_folder: Path) -> Iterator[bytes]:
    yield from json_profiles.cpuprofiles()


def speedscope(_folder: Path) -> Iterator[bytes]:
    yield from json_profiles.speedscope_files()


def folded(_folder: Path) -> Iterator[bytes]:
    text = "# comment\r\nmain;parse_[i];read_[k] 12\r\n\r\n[truncated];f(a; b) 1.5e3\nmain;é 3 4\n"
    yield from (text.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16"))
    yield (DATA / "version1.folded").read_bytes()[:2000]


def jfr(_folder: Path) -> Iterator[bytes]:
    thread, stack = (7, "main"), jfr_file.stack("break_stub;a/B$$Lambda/1.run:3;+a/C.get:4;read_[k]")
    samples = jfr_file.Chunk().set(event="cpu", interval=1000, wall=2000).set("Malloc", nativemem=64)
    samples.add("ExecutionSample", 1, thread, stack, "STATE_DEFAULT").add("CPUTimeSample", 2, thread, stack, 9)
    samples.add("WallClockSample", 3, thread, stack, "STATE_SLEEPING", 5).add("Malloc", 4, thread, stack, 16, 8)
    waits = jfr_file.Chunk(1000).set(period="20 ms").add("Free", 1001, 16).add("FileRead", 5, 9, thread, stack, "é")
    waits.add("JavaMonitorEnter", 6, 7, thread, stack, "a/B", 8).add("ObjectAllocationOutsideTLAB", 7, thread, stack, 9)
    yield from (samples.file(), waits.file(), samples.file(finished=False) + waits.file())
    yield (DATA / "version1.jfr").read_bytes()
    yield (DATA / "version1.1.jfr").read_bytes()


def trace_dat(_folder: Path) -> Iterator[bytes]:
    for long_bytes, version, compression in ((8, 6, "none"), (4, 6, "none"), (8, 7, "none"), (8, 7, "zlib")):
        yield trace_story.story(long_bytes=long_bytes, page_bytes=512).encode(version, compression)
    yield trace_story.story(page_bytes=512).encode(7)[:-600]
    game = game_trace()
    game.page_bytes = 512
    for records in game.buffers[""].values():
        records[:] = [(time, record) for time, record in records if time < game.origin_ns + 5 * REFRESH]
    yield game.encode()


def trace_text(_folder: Path) -> Iterator[bytes]:
    yield "".join(f"  app-7 (  7) [001] d.h1. 5.000001: {line}\n" for line, _ in trace_story.PRINTED).encode()
    yield b"cpus=2\none: CPU:1 [3 EVENTS DROPPED]\n     app-7    1d..3.  5.000001000: print: f: a\n b\n"


def perf_script(_folder: Path) -> Iterator[bytes]:
    chain = (
        "\tffffffff81000010 vfs_read+0x10 ([kernel.kallsyms])\n"
        "\t            12fd step+0x13\n  app.c:6 (inlined)\n"
        "\t            12fd ns::run(int) const+0x13 (/bin/app (deleted))\n  app.c:7\n"
        "\t    7f0000001000 LOuter;::run->LInner;::step+0x0 (/tmp/perf-7.map)\n"
        "\t           d44a2 [unknown] (/lib/libc.so.6)\n ABI:2    AX:0x0\n\n"
    )
    records = (
        "app     7 5.000002: PERF_RECORD_SWITCH OUT preempt\n"
        "app     7 5.000009: PERF_RECORD_SWITCH IN\n"
        "app     7 5.000010: PERF_RECORD_LOST lost 3\n"
    )
    for heading in ("my pool 1     7/8     [001] U 5.000001:     250000 cpu-clock:u: ", "app     7 cs: ", "app", ""):
        yield f"# arch : x86_64\n{heading}\n{chain}{records * ('[' in heading)}{heading}\n{chain}".encode()
        yield f"{heading}             4005d0 write@@GLIBC_2.2.5+0x1 (/bin/app) ilen: 0\n".encode()


def pprof(_folder: Path) -> Iterator[bytes]:
    for options in ({}, {"packed": False, "id_step": 1000}):
        profile = Pprof(("samples", "count"), ("cpu", "microseconds"), **options)
        profile.period("cpu", "nanoseconds", 10**7)
        app = profile.mapping(0x1000, 0x9000, 0x1000, "/bin/app", "abcd")
        inlined = profile.location("malloc", "_ZN3app3runEv", mapping=app, address=0x1234, line=7)
        profile.add(["main", inlined, profile.location(mapping=app, address=0x2000)], 3, 30000, pid=12, route="/a")
        profile.add(["[truncated]", "[app+0x10]", "[wait:lock]"], -1, -5, thread="io", bytes=64)
        profile.set(7, "mall.c|free")
        profile.set(14, "samples")
        yield bytes(profile)


def otlp(_folder: Path) -> Iterator[bytes]:
    yield host_profile()


def store_weights(_folder: Path) -> Iterator[bytes]:
    periodic = bytes([1, 4, 9, 100, 0, 0, 64, 1, 0xFF])  # four stacks in a row, with one sample each
    weighed = bytes([2, 1, 5, 1, 3, 1, 62, 9, 0x71, *[0xAB] * 7, 0x1F])
    yield from (periodic, weighed, periodic + weighed)


def pushed_profile() -> bytes:
    profile = Pprof(("samples", "count"), ("alloc_space", "bytes"))
    profile.period("cpu", "nanoseconds", 10**7)
    profile.add(["main", "work"], 1, 64, route="/cart", thread_name="worker", span_id="1f")
    return bytes(profile)


def ingest(_folder: Path) -> Iterator[bytes]:
    parts = {
        b"profile": pushed_profile(),
        b"sample_type_config": b'{"samples":{"display-name":"cpu","cumulative":false}}',
    }
    form = b"".join(b'--b\r\nContent-Disposition: form-data; name="%s"\r\n\r\n%s\r\n' % part for part in parts.items())
    for request in (
        (b"shop.wall{region=eu, __session_id__=1}", b"now-1h30m", b"", b"99.5", b"", b"main;work 2\r\n# note\nmain 1"),
        (b"a.b", b"20260131", b"lines", b"", b"text/plain", b"main;work\nmain"),
        (b"a{}", b"1700000000000", b"pprof", b"", b"", gzip.compress(pushed_profile(), mtime=0)),
        (b"a", b"", b"", b"", b'multipart/form-data; boundary="b"', form + b"--b--\r\n"),
    ):
        yield SEPARATOR.join(request)


def push(_folder: Path) -> Iterator[bytes]:
    yield push_series(pushed_profile(), "id", service_name="shop") + push_series(pushed_profile(), __name__="memory")
    labels = b'[{"name":"__name__","value":"wall"}]'
    yield b'{"series":[{"labels":%s,"samples":[{"ID":"1","rawProfile":"%s"}]}]}' % (
        labels,
        base64.b64encode(pushed_profile()),
    )
    yield host_profile()


def trace_type(_folder: Path) -> Iterator[bytes]:
    trace = TraceFile()
    trace.declare("sched:sched_switch")
    table = '__print_symbolic(REC->why, { (u32)1 << 2, "A" }, { -1, "B" }, { NAME, "C" })'
    trace.declare("test:all", "int why; void *where; u16 ports[2]; string name; char rest[]", f'"%s", {table}')
    for name, values in (("sched_switch", {"prev_state": 3}), ("all", {"why": 4, "name": "eth0", "rest": "text"})):
        yield trace.types[name][-1].encode() + SEPARATOR + trace.record(name, **values)


def heap_channel(_folder: Path) -> Iterator[bytes]:
    code = 0xC0DE << 48

    def record(kind: int, rest: bytes = b"") -> bytes:
        return struct.pack("<3Q3IB3x", 5, 4096, 64, 1, 1, 40 + len(rest), kind) + rest

    def stack(outcome: int, copied: bool) -> bytes:
        return struct.pack("<4QI3Bx3Q", code + 40, 1, 0, 7, 3, outcome, 0, copied, code + 20, code + 40, code + 900)

    registers = [4096] * 16 + [code + 20]
    handoff = struct.pack("<17Q2I4Q56x32Q", *registers, 0x1FFFF, 0, 4096, 256, 0, 0, *[code + 40] * 32)
    lane = record(1, stack(0, False)) + record(2) + record(1, stack(1, True) + handoff)
    yield from (lane, SEPARATOR.join([lane, record(2), bytes(range(64))]))


def asprof(_folder: Path) -> Iterator[bytes]:
    yield b"start,nativemem,total,event=cpu,wall,loop=10m,cstack=dwarf,file=profile-%t.jfr"
    yield b"Resume,,nativemem=0x10k,wall=5ms,interval=010u,timeout=23:59:60,flat,threads,title=a=b,log=%{HOME}/%p%%"
    yield b"event=nativemem,loop=1:30,all,alloc,nofree,colour,collapsed,quiet,file=a.b/p-%n{3}.%"


def perf_map(_folder: Path) -> Iterator[bytes]:
    yield b"1000 40 first\r\n0x1020 0x400 second one\n1000 40 JS:*'get x file:///a b.js:12:3\n\n1000 ffffff half"
    yield b"1000 8 JS:~ /a.js:1\n1008 8 RegExp.> src: 'a:b' flags: 'g'\n1010 8 JS:wasm-function[0]-0-liftoff\n" * 40


def jitdump(_folder: Path) -> Iterator[bytes]:
    def record(kind: int, body: bytes) -> bytes:
        return struct.pack("<IIQ", kind, 16 + len(body), 500) + body

    lines = record(2, struct.pack("<QQQII", 0x1000, 2, 0x1000, 7, 0) + b"a.src\0" + bytes(16) + b"\xff\0")
    load = record(0, struct.pack("<5Q", 0, 0x1000, 0x1000, 4, 1) + b"first\0code")
    move = record(1, struct.pack("<6Q", 0, 0x1002, 0x1000, 0x1002, 4, 1))
    for flags in (0, 1):
        yield struct.pack("<6I2Q", 0x4A695444, 1, 40, 62, 0, 1, 0, flags) + (lines + load + move) * 30


TARGETS = {seeds.__name__: seeds for seeds in (cfi, demangle, dwarf, dwell, elf, folded, perf_script, jfr, otlp, pprof)}
TARGETS |= {seeds.__name__: seeds for seeds in (config, cpuprofile, json, speedscope, perf_data, store_weights)}
TARGETS |= {"heap_channel": heap_channel, "asprof": asprof}
TARGETS |= {"allocator": allocator}
TARGETS |= {"go_table": go_table}
TARGETS |= {"data_types": data_types}
TARGETS |= {"spool": spool}
TARGETS |= {"perf_map": perf_map, "jitdump": jitdump}
TARGETS |= {"trace_type": trace_type}
TARGETS |= {"event_syntax": event_syntax}
TARGETS |= {"trace_dat": trace_dat, "trace_text": trace_text}
TARGETS |= {"selector": selector, "querier": querier}
TARGETS |= {"ingest": ingest, "push": push}
