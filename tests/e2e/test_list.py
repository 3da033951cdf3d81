"""`dwell list`, and the event syntax beside perf's own."""

import functools
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support.processes import NOBODY
from support.sysfs import MACHINES, make_sysfs

# As root, perf may mount tracefs, which is then kept to a namespace.
PERF = ("unshare", "--mount", "perf") if os.geteuid() == 0 else ("perf",)
PARANOID = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
needs_perf = pytest.mark.skipif(not shutil.which("perf"), reason="perf is not installed")
needs_counting = pytest.mark.skipif(PARANOID > 2 and os.geteuid() != 0, reason="perf_event_paranoid allows nothing")

STRINGS = {
    "intel": """
        cycles cpu-cycles instructions cache-references cache-misses branches branch-misses bus-cycles ref-cycles
        stalled-cycles-frontend idle-cycles-backend
        cpu-clock task-clock faults minor-faults major-faults cs migrations alignment-faults dummy cgroup-switches
        L1-dcache-load-misses L1-dcache-stores L1-icache-load-misses LLC-loads LLC-store-misses dTLB-prefetch-misses
        iTLB-load-misses branch-load-misses node-loads l1d-miss LLC Data-TLB-write-access
        cycles:u cycles:k cycles:h cycles:uk cycles:I cycles:G cycles:H cycles:GH cycles:uG cycles:p cycles:upp
        cycles:kppp cycles:D cycles:e cycles:W r1a8 r5301b1:u
        cpu/event=0x3c/ cpu/event=0xa3,umask=6,cmask=6/k cpu/event=0x0e,umask=1,inv,edge,cmask=1/ cpu/r1a8/
        cpu/event=0xb7,umask=1,offcore_rsp=0x3fbc000491/ cpu/config=0x100,event=1,config2=7/ cpu/mem-loads/upp
        cpu/cpu-cycles,name=ticks/ mem-loads cycles/name=ticks/u
        uncore_imc_1/event=4/ uncore_imc/cas_count_read/ imc/event=1,umask=2/ cas_count_read
        mem:0x1000 mem:0x1000:x mem:0x1000/2:w:u mem:4096/8:rw
        cs,faults:u {cs,faults} {cs:k,faults}:u {cs,faults}:D {cs:p,faults}:p {cs,faults}:k {cs,faults}:G,dummy
    """,
    "amd": "cpu/event=0x1c0,umask=3/ cpu/event=0xfff/u",
    "hybrid": "cycles instructions:k r1a8 cpu_atom/cycles/ cpu_core/event=0x3c/ cpu_core/slots/ mem-loads",
    "arm": "cycles r11 armv8_pmuv3_0/inst_retired,long/ inst_retired:u",
}

# perf has its own tables of vendors' names, which it picks by $PERF_CPUID.
VENDOR_NAMES = [
    ("intel", "skx", "GenuineIntel-6-55-4", "cycle_activity.stalls_l3_miss"),
    ("intel", "skx", "GenuineIntel-6-55-4", "mem_load_retired.l3_miss:upp"),
    ("intel", "skx", "GenuineIntel-6-55-4", "machine_clears.count"),
    ("intel", "icx", "GenuineIntel-6-6A-0", "l2_rqsts.all_code_rd:k"),
    ("amd", "amd64_fam19h_zen3", "AuthenticAMD-25-1-1", "ls_dispatch.ld_dispatch"),
]


@pytest.fixture(scope="module")
def machines(tmp_path_factory):
    """The environment for each."""
    roots = {name: make_sysfs(tmp_path_factory.mktemp(name), name) for name in MACHINES}
    return {name: os.environ | {"SYSFS_PATH": str(root)} for name, root in roots.items()}


def encode(dwell, text, env=None):
    result = dwell("list", "--json", "-e", text, env=env, status=None)
    assert result.returncode in (0, 1), result.stderr
    return json.loads(result.stdout)["events"]


def perfs_attributes(text, env):
    """What perf first tries for each counter. It goes on to others where the kernel refuses."""
    log = subprocess.run([*PERF, "stat", "-vv", "-e", text, "true"], env=env, capture_output=True, text=True).stderr
    counters = {}
    for block in re.findall(r"^perf_event_attr:\n((?:  .*\n)*)", log, re.MULTILINE):
        fields = re.findall(r"^  (?:\{ \w+, )?(\w+)(?: \})? +(0x\w+|\d+)", block, re.MULTILINE)
        attributes = {name: int(value, 0) for name, value in fields}
        counters.setdefault((attributes.get("type", 0), attributes.get("config", 0)), attributes)
    assert counters, log
    return counters


@functools.cache
def perfs_version():
    return subprocess.run([*PERF, "--version"], capture_output=True, text=True).stdout


def expect_as_perf(dwell, text, env):
    version = perfs_version()
    if not version.startswith("perf version 6.1."):
        pytest.skip(f"the reference is perf 6.1, since later ones treat guests differently; this is {version.strip()}")
    theirs = perfs_attributes(text, env)
    ours = [counter["attributes"] for event in encode(dwell, text, env) for counter in event["counters"]]
    assert sorted((attributes["type"], attributes["config"]) for attributes in ours) == sorted(theirs)
    for attributes in ours:
        named = {{"bp_addr": "config1", "bp_len": "config2"}.get(key, key): value for key, value in attributes.items()}
        expected = theirs[attributes["type"], attributes["config"]]
        for own in ("size", "sample_type", "read_format", "disabled", "inherit", "enable_on_exec", "sample_freq"):
            expected.pop(own, None)  # the command's choice, not the text's
        assert {key: value for key, value in named.items() if value} == expected


@needs_perf
@pytest.mark.parametrize(("machine", "text"), [(name, text) for name in STRINGS for text in STRINGS[name].split()])
def test_attributes_are_perfs(dwell, machines, machine, text):
    expect_as_perf(dwell, text, machines[machine])


@needs_perf
@pytest.mark.skipif(os.uname().machine != "x86_64", reason="libpfm4 and perf know only their own architecture's names")
@pytest.mark.parametrize(("machine", "model", "cpuid", "text"), VENDOR_NAMES)
def test_vendors_names_are_perfs(dwell, machines, machine, model, cpuid, text):
    expect_as_perf(dwell, text, machines[machine] | {"LIBPFM_FORCE_PMU": model, "PERF_CPUID": cpuid})


@needs_perf
@pytest.mark.root
def test_tracepoints_are_perfs(dwell):
    if dwell.json("list", "tracepoint")["no_tracepoints"]:
        pytest.skip("needs tracefs")
    expect_as_perf(dwell, "sched:sched_process_e*", None)
    assert "did you mean 'sched:sched_switch'?" in dwell("list", "-e", "sched:sched_swich", status=2).stderr


@needs_counting
def test_what_is_listed_can_be_counted_and_the_rest_cannot(dwell):
    events = [event for event in dwell.json("list", "--all")["events"] if event["kind"] != "tracepoint"]
    listed = [event["name"] for event in dwell.json("list")["events"] if event["kind"] != "tracepoint"]
    assert listed == [event["name"] for event in events if not event["unavailable"]]
    assert {"cpu-clock", "page-faults"} <= set(listed)
    generic = [event["name"] for event in events if event["kind"] in ("hardware", "cache", "software")]
    opened = [event["name"] for event in encode(dwell, ",".join(generic)) if not event["unavailable"]]
    assert opened == [name for name in generic if name in listed]


@needs_counting
@pytest.mark.parametrize("pattern", ["R-FAULTS", "m*r-faults"])
def test_patterns(dwell, pattern):
    assert re.findall(r"^  (\S+)", dwell("list", pattern).stdout, re.MULTILINE) == ["minor-faults", "major-faults"]


@needs_counting
def test_kinds(dwell):
    assert {event["kind"] for event in dwell.json("list", "sw")["events"]} == {"software"}
    assert "No event that can be counted here matches 'zzz'" in dwell("list", "zzz").stdout


def test_units_and_cpus_come_from_sysfs(dwell, machines):
    (event,) = encode(dwell, "imc/cas_count_read/", machines["intel"])
    assert (event["unit"], event["scale"]) == ("MiB", 64 / 2**20)
    assert [(c["pmu"], c["cpus"]) for c in event["counters"]] == [("uncore_imc_0", "0"), ("uncore_imc_1", "0")]
    text = dwell("list", "-e", "slots", env=machines["hybrid"], status=None).stdout
    assert "slots, not on every kind of core\n  cpu_core on CPUs 0: type=4 config=0x400" in text


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="libpfm4 knows only its own architecture's names")
def test_vendors_names(dwell, machines):
    env = machines["intel"] | {"LIBPFM_FORCE_PMU": "skx"}
    names = [e["name"] for e in json.loads(dwell("list", "cycle_act", "--all", "--json", env=env).stdout)["events"]]
    assert "cycle_activity.stalls_l3_miss" in names
    assert [event["name"] for event in encode(dwell, ",".join(names), env)] == names
    (event,) = encode(dwell, "skx::INST_RETIRED:ANY_P:c=2:i:u", env)
    assert [event["counters"][0]["attributes"][key] for key in ("config", "exclude_kernel")] == [0x28000C0, 1]
    for text, message in [
        ("cycle_activity.stalls_l3_mis", "did you mean 'cycle_activity.stalls_l3_miss'?"),
        ("cycle_activity", "needs a unit mask"),
    ]:
        assert message in dwell("list", "-e", text, env=env, status=2).stderr


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="libpfm4 knows only its own architecture's names")
def test_an_event_of_another_cpu(dwell, machines):
    is_intel = "GenuineIntel" in Path("/proc/cpuinfo").read_text()
    name, maker = ("ls_dispatch.ld_dispatch", "AMD") if is_intel else ("cycle_activity.stalls_l3_miss", "Intel")
    assert re.search(f"an event of .*{maker}", dwell("list", "-e", name, env=machines["virtual"], status=2).stderr)


def test_libpfm_is_loaded_only_for_a_name_that_needs_it(dwell):
    def is_loaded(text):
        return "libpfm" in dwell("list", "-e", text, env=os.environ | {"LD_DEBUG": "files"}, status=None).stderr

    assert not is_loaded("cycles,LLC-loads,cs,r1a8")
    assert is_loaded("inst_retired.any_p")


@pytest.mark.root
@pytest.mark.skipif(PARANOID != 2, reason="needs perf_event_paranoid to be 2")
def test_an_ordinary_user(dwell):
    faults, switches, kernel = encode(dwell.under(*NOBODY), "faults,cs,faults:k")
    assert faults["user_only"] and not faults["unavailable"]
    assert "happens in the kernel" in switches["unavailable"]
    assert "kernel.perf_event_paranoid=1" in kernel["unavailable"]
    assert "only what happens in user space" in dwell.under(*NOBODY)("list").stdout
