"""Branch records, in perf.data that the tests write: the table, and the callers that they add to a walk."""

import re
import shutil
import subprocess
from collections import Counter
from itertools import pairwise

import pytest

from support import ROOT
from support import perf_data as perf
from support import profile_file as file
from support.perf_data import ABORTED, MISPREDICTED, PREDICTED, Event, PerfData, branch, branch_stack, words

KERNEL = 0xFFFFFFFF81000000
CONDITIONAL = 1
BRANCHY = ROOT / "tests/e2e/workloads/branchy.c"
FOR_PROFILING = ("-g", "-fdebug-info-for-profiling")
FIXED_BASE = 0x400000
SAMPLED_REGISTERS = 1 << 6 | 1 << 7 | 1 << 8  # bp, sp, ip
STACK = 0x7FFF0000


@pytest.fixture
def save(tmp_path, monkeypatch):
    monkeypatch.setenv("PERF_BUILDID_DIR", str(tmp_path / "cache"))
    return lambda data: (tmp_path / "perf.data").write_bytes(data.file()) and "perf.data"


def output_of(*command):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True).stdout


def recording(branch_type=perf.ANY_BRANCH, *more_events):
    data = PerfData([Event(fields=perf.PLAIN | perf.BRANCHES, branch_type=branch_type), *more_events])
    data.name("app")
    data.map("/gone/app", 0x10000)
    return data


def loop():
    """Two threads in a loop from 0x10 to 0x40, which skips from 0x20 to 0x30. The second makes a system call."""
    data = recording()
    data.name("other", tid=8)
    back = branch(0x10040, 0x10010, PREDICTED, 2, CONDITIONAL)
    skip, missed_skip = branch(0x10020, 0x10030, PREDICTED, 10), branch(0x10020, 0x10030, MISPREDICTED, 30)
    data.sample(1000, 0x10010, rest=branch_stack(back, skip, back, missed_skip, back, branch(0, 0, PREDICTED)))
    in_kernel = branch(KERNEL + 8, 0x10018, PREDICTED, 500), branch(0x10016, KERNEL, PREDICTED, 1)
    data.sample(2_000_000, 0x10030, tid=8, period=9, rest=branch_stack(skip, *in_kernel, back))
    return data


def ends(row):
    return int(row["from"]["address"], 16), int(row["to"]["address"], 16)


def counts(dwell, *arguments):
    table = dwell.json("report", "--table", "branches", *arguments)
    return (
        {ends(row): (row["taken"], row["mispredicted"]) for row in table["rows"]},
        {ends(row): (row["runs"], row["cycles"]) for row in table["blocks"]},
    )


def test_branches_and_the_blocks_between_them_add_up(dwell, save):
    path = save(loop())
    assert counts(dwell, path) == (
        {(0x40, 0x10): (4, 0), (0x20, 0x30): (3, 1), (0x16, KERNEL): (1, 0), (KERNEL + 8, 0x18): (1, 0)},
        {
            (0x10, 0x20): (2, 40),
            (0x30, 0x40): (2, 4),
            (0x18, 0x20): (1, 10),
            (0x10, 0x16): (1, 1),
            (KERNEL, KERNEL + 8): (1, 500),
        },
    )
    assert dwell.json("report", path, "--table", "branches")["rows"][0]["kind"] == "conditional"
    assert "'--table branches'" in dwell("report", path).stdout
    text = dwell("report", path, "--table", "branches", "--limit", 2).stdout
    assert "9 taken branches in 2 samples of cycles, 11.1% mispredicted" in text
    assert re.search(r"Most taken\n.*\n +44.4% +4 +0.0% +app\+0x40 +app\+0x10\n.*\nand 2 more", text)
    assert re.search(r"Most mispredicted\n.*\n100.0% +1 +33.3% +app\+0x20 +app\+0x30\n\n", text)
    assert re.search(r"most cycles\n.*\n.*_\[k\]\n +7.2% +2 +20.0 +app\+0x10 +app\+0x20\n", text)


@pytest.mark.parametrize(
    ("selection", "taken", "runs"),
    [(("--thread", "other"), 4, 3), (("--time", "0..1ms"), 5, 4), (("--ignore", "0x30"), 5, 4), (("--user",), 7, 4)],
)
def test_a_selection_applies_and_survives_saving(dwell, save, selection, taken, runs):
    path = save(loop())
    table = dwell.json("report", path, "--table", "branches", *selection)
    assert (table["taken"], table["runs"]) == (taken, runs)
    dwell("export", path, "-o", "part.dwell", *selection)
    assert counts(dwell, "part.dwell") == counts(dwell, path, *selection)


def test_merged_files_add_up(dwell, save):
    dwell("export", save(loop()), "-o", "once.dwell")
    branches, blocks = counts(dwell, "once.dwell", "perf.data")
    assert (branches[0x20, 0x30], blocks[0x10, 0x20]) == ((6, 2), (4, 80))


def test_no_block_is_made_up(dwell, save):
    data = recording()
    data.map("/gone/library", 0x30000)
    earlier = branch(0x10040, 0x10020)
    for later in (branch(0x10010, 0x10000), branch(0x30030, 0x10000), branch(0x10030, 0x10000, ABORTED)):
        data.sample(1, 0x10000, rest=branch_stack(later, earlier))
    data.sample(1, 0x10000, rest=branch_stack(branch(0x10030, 0x999999), branch(0, 0), earlier))
    table = dwell.json("report", save(data), "--table", "branches")
    assert (table["blocks"], table["broken_pairs"], table["mispredicted"], table["cycles"]) == ([], 3, None, None)
    assert {"binary": None, "address": "0x999999"} in [row["to"] for row in table["rows"]]
    assert "do not say which branches were mispredicted" in dwell("report", "perf.data", "--table", "branches").stdout

    calls = recording(perf.ANY_CALL)
    calls.sample(1, 0x10000, rest=branch_stack(branch(0x10030, 0x10100), earlier))
    assert "There are no blocks" in dwell("report", save(calls), "--table", "branches").stdout


def test_what_cannot_be_shown_is_refused(dwell, save):
    def refusal(data, *options):
        return dwell("report", save(data), "--table", "branches", *options, status=2).stderr

    assert "takes no --sort" in refusal(loop(), "--sort", "total")
    assert "not split by --threads" in refusal(loop(), "--threads")
    data = recording(perf.ANY_BRANCH, Event("faults", perf.PLAIN))
    data.sample(1, 0x10000, event=1)
    assert "perf.data: it has no branch records" in refusal(data)
    data.sample(2, 0x10000, rest=branch_stack(branch(0x10030, 0x10100)))
    assert "try --metric 'cycles'" in refusal(data, "--metric", "faults")
    calls = recording(perf.CALL_STACK)
    calls.sample(1, 0x10000, rest=branch_stack(branch(0x10030, 0x10100)))
    assert "records of calls, which are in its stacks" in refusal(calls)


def test_a_recording_of_version_1_5_keeps_its_branches(dwell):
    branches, blocks = counts(dwell, ROOT / "tests/e2e/data/version1.5.dwell")
    assert (branches[0x20, 0x30], blocks[0x10, 0x20]) == ((3, 1), (2, 40))


@pytest.mark.parametrize(
    ("rows", "branches", "accesses", "fault"),
    [
        ({file.BRANCHES: [(0, 0, 7, 1, 0)] * 2, file.ACCESSES: [(1, 8, 9, 0, 0)]}, 2, 1, None),
        ({file.BRANCHES: [(0, 1, 0, 0, 0)]}, 1, 0, "branches"),
        ({file.BRANCHES: [(0, 0, 1 << 16, 0, 0)]}, 1, 0, "branches"),
        ({file.BRANCHES: [(0, 0, 0, 0, 0)]}, 2, 0, "samples"),
        ({file.BRANCHES: [(0, 0, 0, 0, 0)] * 1025}, 1025, 0, "samples"),
        ({file.ACCESSES: [(0, 8, 9, 0, 0)]}, 0, 1, "accesses"),
        ({file.ACCESSES: [(1, 8, 9, 0, 0)] * 2}, 0, 2, "samples"),
        ({}, 0, 1, "samples"),
        ({file.MARKS: [(1, 1)]}, 0, 0, "marks"),
    ],
)
def test_a_file_is_held_to_its_description(dwell, tmp_path, rows, branches, accesses, fault):
    payload = file.Recording().add(file.function(file.Binary("/bin/app"), "main")).payload()
    payload += b"".join(file.section(tag, values) for tag, values in rows.items())
    takes = file.tagged(8, file.uleb(branches)) + file.tagged(9, file.uleb(accesses))
    payload += file.section(file.SAMPLES, [(1, 0, 1, 0, 0, 1)], takes)
    (tmp_path / "profile.dwell").write_bytes(file.file_of(payload, file.section(file.END, [(0,)]), version=(1, 5)))
    if fault:
        assert f"its {fault} section is out of range" in dwell("info", status=2).stderr
    else:
        assert counts(dwell) == ({(0, 0): (2, 2)}, {(0, 0): (1, 7)})


class Program:
    """A build of stepped.c at fixed addresses."""

    def __init__(self, build, *flags):
        self.path = build("stepped.c", "-fno-pic", "-no-pie", "-Wl,--build-id", *flags, compiler="clang-16")
        self.code = []  # address, function and text of each instruction
        for name, body in re.findall(r"<(\S+)>:\n((?: .*\n)+)", output_of("objdump", "-dw", self.path)):
            self.code += [(int(at, 16), name, text) for at, text in re.findall(r" (\w+):\t.*\t(.*)", body)]
        self.next = {this[0]: following[0] for this, following in pairwise(self.code)}

    def find(self, function, text=""):
        return next(at for at, name, shown in self.code if name == function and re.search(text, shown))

    def recording(self, event):
        data = PerfData([event])
        data.name("app")
        build_id = re.search(r"Build ID: (\w+)", output_of("readelf", "-n", self.path))[1]
        data.map(str(self.path), FIXED_BASE + 0x1000, 0x1000, 0x1000, build_id=build_id)
        return data


def parse_profile(text):
    """Heads, lines and call targets by their path of inlined calls. Totals, zeros and code of line 0 are left out."""
    found, path = Counter(), []
    for indent, line in re.findall(r"^( *)([^ #].*)", text, re.M):
        del path[len(indent) :]
        place, *rest = line.split()
        if not indent:
            name, _, head = line.split(":")
            found[name,] = max(int(head), 1)
            path.append(name)
        elif rest[0].isdigit():
            found[(*path, place)] = int(rest[0]) if float(place[:-1]) < 60000 else 0
            found.update({(*path, place, target.split(":")[0]): int(target.split(":")[1]) for target in rest[1:]})
        else:
            path.append(place + rest[0].split(":")[0])
    return +found


@pytest.mark.skipif(not shutil.which("llvm-profgen-16"), reason="needs llvm-profgen-16")
def test_llvm_sample_has_the_counts_of_llvm_profgen(dwell, build, save, tmp_path):
    program = Program(build, *FOR_PROFILING)
    steps = [int(step, 16) for step in output_of(program.path, 400).split()]
    steps = [step for step in steps if step in program.next]
    steps = steps[steps.index(program.find("churn")) - 1 :]
    taken = [pair for pair in pairwise(steps) if program.next[pair[0]] != pair[1]]
    data = program.recording(Event(fields=perf.PLAIN | perf.BRANCHES, branch_type=perf.ANY_BRANCH))
    script = ""
    for end in range(16, len(taken) - 16, 17):
        records = taken[end - 16 : end][::-1]
        data.sample(end, records[0][1], period=1000, rest=branch_stack(*(branch(*pair) for pair in records)))
        script += f"{records[0][1]:x} " + " ".join(f"{a:#x}/{b:#x}/P/-/-/0" for a, b in records) + "\n"
    (tmp_path / "script").write_text(script)
    theirs = tmp_path / "theirs"
    options = (f"--binary={program.path}", f"--perfscript={tmp_path}/script", "--format=text", f"--output={theirs}")
    output_of("llvm-profgen-16", *options)

    assert "counts are from branch records" in dwell("export", save(data), "-o", "out.afdo").stderr
    ours = parse_profile((tmp_path / "out.afdo").read_text())
    assert ours["usual",] > 300
    assert ours == parse_profile(theirs.read_text())
    options = ("-O2", "-Werror", f"-fprofile-sample-use={tmp_path}/out.afdo", "-S", "-emit-llvm", "-o", "-")
    module = output_of("clang-16", *FOR_PROFILING, *options, BRANCHY)
    assert re.search(r"icmp eq ptr %\d+, @usual", module), "the call through a pointer is promoted"

    (place,) = [
        row["to"]
        for row in dwell.json("report", "perf.data", "--table", "branches")["rows"]
        if ends(row)[1] == program.find("usual")
    ]
    assert (place["function"], place["offset"], place["file"]) == ("usual", 0, str(BRANCHY))


def test_records_that_the_code_does_not_allow_are_not_counted(dwell, build, save):
    program = Program(build, *FOR_PROFILING)
    data = program.recording(Event(fields=perf.PLAIN | perf.BRANCHES, branch_type=perf.ANY_BRANCH))
    entry, back = program.find("rare"), program.find("rare", "ret")
    data.sample(1, entry, rest=branch_stack(branch(back, entry), branch(back, entry + 1)))
    assert "do not fit its code" in dwell("export", save(data), "-f", "llvm-sample", status=2).stderr
    data.sample(2, entry, rest=branch_stack(branch(back, entry), branch(back, entry)))
    assert "50.0% of the runs between them are left out" in dwell("export", save(data), "-f", "llvm-sample").stderr


@pytest.mark.parametrize(("architecture", "is_precise"), [("x86_64", True), ("aarch64", False)])
def test_an_event_is_precise_only_where_the_cpu_can_be(dwell, save, architecture, is_precise):
    data = PerfData([Event(flags=2 << 15)])
    data.features[perf.ARCHITECTURE] = perf.string(architecture)
    data.sample(1, 0x10000)
    assert (", precise" in dwell("info", save(data)).stdout) == is_precise


def test_a_precise_sample_ends_in_its_own_instruction(dwell, build, save):
    program = Program(build)
    data = program.recording(Event())
    callers = [program.next[program.find("churn", r"call +\*")], program.next[program.find("main", "<churn>")]]
    chain = [perf.IN_USER, program.find("usual"), *callers]
    for function in ("churn", "rare"):
        data.sample(1, program.find(function), chain, mode=perf.USER | perf.EXACT)
    assert set(dwell.folded(save(data)).weights) == {
        ("app", "[truncated]", "main", "churn"),
        ("app", "[truncated]", "rare"),
    }


@pytest.mark.parametrize("weight", [perf.WEIGHT, perf.WEIGHTS])
def test_latency_and_source_are_found_behind_all_other_fields(dwell, save, weight):
    fields = perf.PLAIN | perf.ADDR | perf.BRANCHES | perf.REGS | perf.STACK | weight | perf.SOURCE
    data = PerfData([Event(fields=fields, branch_type=perf.ANY_BRANCH, registers=SAMPLED_REGISTERS)])
    data.map("/gone/app", 0x10000)
    hit_in_l1, nothing = 0x142, 0x5080021
    others = 5 << 32 if weight == perf.WEIGHTS else 0
    for user, latency in ((words(2, 0, STACK, 0x10010, 8, 1, 8), 70), (words(0, 0), 90)):
        rest = branch_stack(branch(0x10030, 0x10010)) + user + words(others | latency, hit_in_l1)
        data.sample(1, 0x10010, address=0x5000, mode=perf.USER | perf.EXACT, rest=rest)
    data.sample(1, 0x10010, rest=branch_stack() + words(0, 0, 0, nothing))
    dwell("export", save(data), "-o", "profile.dwell")
    table = dwell.json("report", "--table", "memory-access")
    assert (table["samples"], table["latency_cycles"], table["samples_by_level"]) == (3, 160, {"L1": 2})


class TestCallRecords:
    """`usual` is sampled at its start, called by `churn`, `main` and then `_start`."""

    @pytest.fixture
    def stack_of(self, dwell, build, save):
        program = Program(build)
        self.inner, self.outer = program.find("churn", r"call +\*"), program.find("main", "<churn>")
        self.first, self.stale = program.find("_start", "call"), program.find("churn", "<rare>")

        def run(calls, copy, ip=None):
            fields = perf.PLAIN | perf.BRANCHES | perf.REGS | perf.STACK
            data = program.recording(Event(fields=fields, branch_type=perf.CALL_STACK, registers=SAMPLED_REGISTERS))
            data.map("/gone/library", 0x10000)
            ip = ip or program.find("usual")
            stack = words(*(program.next[call] for call in copy))
            user = words(2, 0, STACK, ip, len(stack)) + stack + words(len(stack))
            data.sample(1, ip, rest=branch_stack(*(branch(call, 0x10) for call in calls)) + user)
            (frames,) = dwell.folded(save(data)).weights
            return ";".join(frames[1:]), dwell.json("info", "perf.data")["call_record_samples"]

        return run

    def test_they_carry_on_a_walk_that_they_agree_with(self, stack_of):
        assert stack_of([], [self.inner]) == ("[truncated];churn;usual", 0)
        assert stack_of([self.inner, self.outer, self.first], [self.inner]) == ("_start;main;churn;usual", 1)
        assert stack_of([self.inner, self.outer], [self.inner]) == ("[truncated];main;churn;usual", 1)

    def test_they_are_not_joined_to_a_walk_that_they_contradict(self, stack_of):
        assert stack_of([self.stale, self.outer, self.first], [self.inner]) == ("[truncated];churn;usual", 0)

    def test_without_a_caller_in_common_the_stack_must_confirm_them(self, stack_of):
        calls = [self.inner, self.outer, self.first]
        assert stack_of(calls, calls, ip=0x10010) == ("_start;main;churn;[library+0x10]", 1)
        assert stack_of(calls, calls[::2], ip=0x10010) == ("[truncated];_start;main;churn;[library+0x10]", 1)
