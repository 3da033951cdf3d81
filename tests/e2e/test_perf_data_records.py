"""perf.data that the tests write themselves: other releases, other processors, and damage."""

import struct

import pytest

from support import perf_data as perf
from support.perf_data import IN_KERNEL, IN_USER, Event, PerfData, words

KERNEL_ID = "ab" * 20
TEXT = 0xFFFFFFFF81000000


@pytest.fixture
def save(tmp_path, monkeypatch):
    monkeypatch.setenv("PERF_BUILDID_DIR", str(tmp_path / "cache"))
    return lambda contents: (tmp_path / "perf.data").write_bytes(contents) and "perf.data"


def app(*events, **options):
    data = PerfData(list(events) or [Event()], **options)
    data.name("app")
    data.map("/gone/app", 0x10000)
    return data


def frames(*offsets, file="app"):
    return ("app", "[truncated]", *(f"[{file}+{offset:#x}]" for offset in offsets))


def totals(dwell, path):
    return {name: metric["total"] for name, metric in dwell.json("info", path)["metrics"].items()}


@pytest.mark.parametrize("size", [64, 80, 112, 136, 200])
def test_every_form_and_attribute_size_reads_alike(dwell, save, size):
    data = app(attribute_bytes=size)
    for time in range(1, 21):
        data.sample(time, 0x10010, [IN_USER, 0x10010, 0x10021, 0x5], period=3)
    for compression in (None, 81, 83):
        for contents in (data.file(compression), data.pipe(compression)):
            assert dwell.folded(save(contents)).weights == {frames(0x20, 0x10): 60}
    assert dwell("export", "-", "-f", "folded", input=data.pipe(83)).stdout.endswith(b" 60\n")


@pytest.mark.parametrize("place", [perf.IDENTIFIER, perf.ID | perf.ADDR | perf.CPU | perf.STREAM_ID])
def test_each_event_is_a_metric_and_the_first_is_the_default(dwell, save, place):
    fields = perf.IP | perf.TID | perf.TIME | place
    dummy, clock = Event("dummy", fields, perf.SOFTWARE, 9), Event("task-clock", fields, perf.SOFTWARE, 1, period=500)
    data = app(dummy, Event("cycles:pp", fields, period=10), clock)
    for time, event in enumerate((2, 1, 2), 1):
        data.sample(time, 0x10010, event=event)
    path = save(data.file())
    assert totals(dwell, path) == {"cycles:pp": 10, "cpu": 1000}
    assert dwell.json("report", path)["metric"] == "cycles:pp"
    assert dwell.folded(path, "--metric", "task-clock").total == 1000


def test_a_group_weighs_what_each_counter_has_gained(dwell, save):
    fields, group_with_ids_and_times = perf.PLAIN | perf.READ, 15
    data = app(*(Event(name, fields, read_format=group_with_ids_and_times) for name in ("cycles", "instructions")))
    for time, cycles, instructions in ((1, 100, 30), (2, 250, 30), (3, 300, 70)):
        data.sample(time, 0x10000 + time, values=words(2, 9, 9, cycles, 1, instructions, 2))
    path = save(data.file())
    assert dwell.json("info", path)["samples"] == 3
    assert dwell.folded(path).weights == {frames(1): 100, frames(2): 150, frames(3): 50}
    assert dwell.folded(path, "--metric", "instructions").weights == {frames(1): 30, frames(3): 40}


def test_hybrid_cores_are_shown_together_and_apart(dwell, save):
    data = app(Event("cpu_atom/cycles/P", config=8 << 32), Event("cpu_core/cycles/P", config=4 << 32))
    data.sample(1, 0x10010, period=2)
    data.sample(2, 0x10010, period=5, event=1)
    path = save(data.file())
    assert totals(dwell, path) == {"cycles:P": 7, "cpu_atom/cycles/P": 2, "cpu_core/cycles/P": 5}
    assert (dwell.folded(path).total, dwell.json("info", path)["samples"]) == (7, 2)


def test_records_apply_in_order_of_time_across_rounds(dwell, save):
    data = app()
    data.sample(30, 0x10010, pid=8)
    data.sample(50, 0x10010, period=2)
    data.end_round()
    data.map("/gone/other", 0x10000, time=40)
    data.fork(20, 8, 8)
    data.name("next", 60, is_exec=True)
    data.sample(70, 0x10010, period=4)
    data.end_round()
    expected = {frames(0x10): 1, frames(0x10, file="other"): 2, ("next", "[truncated]"): 4}
    assert dwell.folded(save(data.pipe())).weights == expected


def test_a_process_outlives_its_first_thread(dwell, save):
    data = app()
    data.fork(1, 7, 8)
    data.exit(2)
    for second in range(1, 10_000):
        data.sample(second * 10**9, 0x10010, tid=8)
        data.end_round()
    assert dwell.folded(save(data.file())).weights == {frames(0x10): 9999}


def test_branch_records_give_the_callers(dwell, save):
    call_stack, index, counters = 1 << 11, 1 << 17, 1 << 19
    data = app(Event(fields=perf.PLAIN | perf.CALLCHAIN | perf.BRANCHES, branch_type=call_stack | index | counters))
    branches = words(2, 0, 0x10020, 0x10008, 0, 0x10030, 0x10018, 0, 0, 0)
    data.sample(1, 0x10010, [IN_USER, 0x10010, 0x10999], rest=branches)
    assert dwell.folded(save(data.file())).weights == {frames(0x30, 0x20, 0x10): 1}


def with_kernel(data, tmp_path, shift=0):
    folder = tmp_path / "cache/.build-id" / KERNEL_ID[:2] / KERNEL_ID[2:]
    folder.mkdir(parents=True)
    symbols = {0: "T _text", 0x100: "T ksys_read", 0x200: "t pipe_read", 0x300: "T _etext", 0x9000: "t send\t[my_net]"}
    (folder / "kallsyms").write_text("".join(f"{TEXT + at:x} {text}\n" for at, text in symbols.items()))
    data.map("[kernel.kallsyms]_text", TEXT + shift, 0x300, TEXT + shift, mode=perf.KERNEL)
    data.map("/lib/modules/my-net.ko.xz", TEXT + shift + 0x9000, 0x1000, mode=perf.KERNEL)
    data.list_build_id("[kernel.kallsyms]", KERNEL_ID, perf.KERNEL)
    return data


@pytest.mark.parametrize("shift", [0, 0x200000])
def test_the_cache_names_a_kernel_that_has_moved_but_not_its_modules(dwell, save, tmp_path, shift):
    data = with_kernel(app(), tmp_path, shift)
    data.add(17, words(0xFFFFFFFFC0000000) + struct.pack("<IHH", 64, 1, 0) + perf.padded("bpf_prog_1_filter"))
    chain = [0xFFFFFFFFC0000010, TEXT + shift + 0x9010, TEXT + shift + 0x110]
    data.sample(1, chain[0], [IN_KERNEL, *chain], mode=perf.KERNEL)
    ((_, core, module, program),) = dwell.folded(save(data.file())).weights
    assert (core, module == "send_[k]", program) == ("ksys_read_[k]", not shift, "bpf_prog_1_filter_[k]")


def test_another_kernel_and_a_guest_get_no_names_from_this_one(dwell, save):
    data = app()
    data.map("[kernel.kallsyms]_text", TEXT, 0x300, TEXT, mode=perf.KERNEL)
    data.sample(1, TEXT + 0x110, [IN_KERNEL, TEXT + 0x110], mode=perf.KERNEL)
    data.sample(2, 0x10010, mode=perf.GUEST)
    for contents in (data.file(), data.file(killed=True)):
        result = dwell("export", save(contents), "-f", "folded")
        assert sorted(result.stdout.splitlines()) == [f"app;[kernel+{TEXT + 0x110:#x}]_[k] 1", "app;[truncated] 1"]
        assert "no names for the kernel" in result.stderr


def test_a_deferred_chain_joins_the_samples_with_its_cookie(dwell, save, tmp_path):
    data = with_kernel(app(), tmp_path)
    for time, cookie in ((1, 41), (2, 42), (3, 42)):
        data.sample(time, TEXT + 0x110, [IN_KERNEL, TEXT + 0x110, perf.DEFERRED, cookie], mode=perf.KERNEL)
    data.add(22, words(42, 2, 0x10010, 0x10021), time=4)
    expected = {(*frames(0x20, 0x10), "ksys_read_[k]"): 2, (*frames(), "ksys_read_[k]"): 1}
    assert dwell.folded(save(data.file())).weights == expected


def test_switch_records_become_waits(dwell, save):
    data = app(Event("cpu-clock", type=perf.SOFTWARE, flags=perf.SWITCH_RECORDS))
    data.sample(1000, 0x10010, period=5)
    for time, out, preempted in ((1010, 1, 0), (1110, 0, 0), (1200, 1, 1), (1220, 0, 0), (1300, 1, 0)):
        data.switch(time, out, preempted)
    data.switch(1700, out=0, tid=8)
    path = save(data.file())
    assert dwell.json("info", path)["samples"] == 1
    waits = {(*frames(), "[wait:other]"): 100 + 400 + 700, (*frames(), "[wait:cpu]"): 20}
    assert dwell.folded(path).weights == {frames(0x10): 5, **waits}


def test_the_schedulers_tracepoints_give_stacks_causes_and_time_runnable(dwell, save, tmp_path):
    fields = perf.PLAIN | perf.CALLCHAIN | perf.RAW
    switch = Event("sched:sched_switch", fields, perf.TRACEPOINT, perf.SWITCH_ID)
    data = with_kernel(app(switch, Event("sched:sched_waking", fields, perf.TRACEPOINT, perf.WAKING_ID)), tmp_path)
    data.features[perf.TRACING_DATA] = perf.SCHEDULER_FORMATS
    chain = [IN_KERNEL, TEXT + 0x210, IN_USER, 0x10010]
    data.sample(100, TEXT + 0x210, chain, mode=perf.KERNEL, rest=perf.tracepoint(7, 1, 0))
    data.sample(400, 0, pid=0, event=1, rest=perf.tracepoint(0, 7))
    data.sample(450, 0, pid=0, rest=perf.tracepoint(0, 0, 7))
    stack = (*frames(0x10), "pipe_read_[k]")
    expected = {(*stack, "[wait:pipe]"): 300, (*stack, "[wait:cpu]"): 50}
    assert dwell.folded(save(data.file()), "--metric", "wait").weights == expected


def test_losses_count_once_and_end_no_wait(dwell, save):
    data = app(Event(flags=perf.SWITCH_RECORDS))
    data.sample(1, 0x10010)
    data.switch(2, out=1)
    data.add(2, words(1, 30), time=3)
    data.add(13, words(2), time=4)
    data.switch(5, out=0)
    data.add(13, words(30))
    result = dwell("info", "--json", save(data.file()))
    assert '"lost_samples": 32' in result.stdout
    assert '"wait"' not in result.stdout
    assert "waits whose end was not recorded (1)" in result.stderr


@pytest.mark.parametrize("compression", [None, 81, 83])
def test_a_file_cut_anywhere_keeps_what_came_before(dwell, save, compression):
    data = app()
    for time in range(1, 41):
        data.sample(time, 0x10010)
    whole = data.file(compression, killed=True)
    counts = []
    for size in (len(whole) // 2, len(whole) - 31, len(whole)):
        assert "perf was killed" in dwell("report", save(whole[:size])).stderr
        info = dwell.json("info", "perf.data")
        assert (info["complete"], list(info["metrics"])) == (False, ["cycles"])
        counts.append(info["samples"])
    assert 10 < counts[0] < counts[1] < counts[2] == 40
    assert "offset" in dwell("report", save(data.pipe(compression)[:-31])).stderr


def test_a_damaged_record_is_reported_by_its_offset(dwell, save):
    data = app()
    offset = len(data.pipe())
    data.sample(1, 0x10010)
    data.records[-1] = data.records[-1][:-8] + words(2**61)
    data.sample(2, 0x10010)
    result = dwell("export", save(data.pipe()), "-f", "folded")
    assert result.stdout.endswith(" 1\n")
    assert f"perf.data: offset {offset}: a record is damaged" in result.stderr


def test_what_is_not_read_is_refused_by_name(dwell, save, tmp_path):
    traced, counted, folder = app(), app(), app()
    traced.records.append(perf.record(71, words(24, 0, 0, 0, 0)) + b"\xff" * 24)
    counted.records.append(perf.record(76, bytes(40)))
    folder.features[perf.DIRECTORY] = words(1)
    for contents, name in (
        (traced.file(), "processor trace"),
        (counted.file(), "perf stat record"),
        (folder.file(), "--threads"),
        (b"2ELIFREP" + bytes(96), "big-endian"),
        (app().file()[:50], "header is cut short"),
    ):
        assert name in dwell("report", save(contents), status=2).stderr
    (tmp_path / "data.0").touch()
    assert "--threads" in dwell("report", tmp_path, status=2).stderr
    traced.sample(1, 0x10010)
    assert "processor trace" in dwell("report", save(traced.pipe())).stderr


def test_a_path_that_had_two_files_gives_its_build_id_to_neither(dwell, save):
    data = PerfData()
    data.map("/gone/app", 0x10000, inode=5)
    data.sample(1, 0x10010)
    data.list_build_id("/gone/app", "cd" * 16)
    assert dwell.json("info", save(data.file()))["binaries"][0]["build_id"] == "cd" * 16
    data.end_round()
    data.end_round()
    data.map("/gone/app", 0x10000, inode=6, time=2, pid=8)
    assert dwell.json("info", save(data.file()))["binaries"][0]["build_id"] is None


def test_the_clock_s_rate_is_not_claimed_for_other_events(dwell, save):
    fields = perf.IP | perf.TID | perf.TIME | perf.IDENTIFIER
    data = app(Event("cpu-clock", fields, perf.SOFTWARE, 0, period=10**6), Event("cycles", fields, period=10))
    for event in (0, 1):
        data.sample(1 + event, 0x10010, event=event)
    path = save(data.file())
    assert "at 1,000 Hz" in dwell("report", path).stdout
    assert " Hz" not in dwell("report", path, "--metric", "cycles").stdout
