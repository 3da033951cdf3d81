"""Wake-ups and migrations from the scheduler's events, and the comparison of wake-ups. Times here are microseconds."""

import random
from pathlib import Path

import pytest

from support.trace_file import BLOCKED, HARD_IRQ, KNOWN, PREEMPTED, SLEEPING, TraceFile

US = 1000
GAME, AUDIO, HOG = 10, 11, 20


class Script(TraceFile):
    def __init__(self):
        super().__init__(cpus=2)
        self.task(GAME, "game", pid=GAME)
        self.task(AUDIO, "audio", pid=GAME)
        self.task(HOG, "hog", pid=HOG)
        for cpu in range(2):
            self.add("print", 0, cpu, buf="start")

    def swap(self, time, previous, following, state=SLEEPING, cpu=0):
        self.switch(time * US, cpu, previous, following, state)

    def waking(self, time, woken, by=0, cpu=1, **options):
        self.wake(time * US, cpu, by, woken, **options)


@pytest.fixture
def table(dwell):
    def report(script, *options, name="wakeups"):
        return dwell.json("report", script.save(dwell.folder / "trace.dat"), "--table", name, *options)

    return report


def waits(result, kind="woken"):
    """For each thread that has such waits: their count and total."""
    return {
        row["tid"]: (row[kind]["count"], row[kind]["total_ns"] / US) for row in result["rows"] if row[kind]["count"]
    }


def behind_a_hog():
    script = Script()
    script.swap(10, AUDIO, HOG)
    script.waking(100, AUDIO, by=GAME)
    script.waking(103, AUDIO, by=GAME, event="sched_wakeup")
    script.swap(400, HOG, AUDIO, PREEMPTED)
    script.swap(450, AUDIO, HOG, BLOCKED)
    script.waking(500, AUDIO, by=HOG, cpu=0, flags=HARD_IRQ)
    script.swap(520, HOG, AUDIO, PREEMPTED)
    return script


def test_wakeups_say_who_woke_and_who_ran(table, dwell):
    result = table(behind_a_hog())
    assert waits(result) == {AUDIO: (2, 320)}
    assert waits(result, "preempted") == {HOG: (1, 50)}
    slow, quick = result["worst"]
    assert (slow["time_ns"], slow["latency_ns"], slow["waker_tid"], slow["cpu"]) == (100 * US, 300 * US, GAME, 0)
    assert slow["meanwhile"] == [{"tid": HOG, "thread": "hog", "running_ns": 300 * US}]
    assert quick["waker_tid"] is None
    text = dwell("report", "trace.dat", "--table", "wakeups").stdout
    assert "woken by 10 game" in text and "CPU 0: 20 hog for 300 us" in text and "woken in an interrupt" in text


def test_wakeups_are_selected(table):
    script = behind_a_hog()
    assert waits(table(script, "--time", "490us..")) == {AUDIO: (1, 20)}
    assert table(script, "--thread", "audio")["preempted"]["count"] == 0
    assert table(script, "--process", "hog")["woken"]["count"] == 0
    assert [row["process"] for row in table(script, "--by", "process")["rows"]] == ["game", "hog"]


def test_a_waking_may_overtake_the_switch_or_prevent_it(table):
    script = Script()
    script.swap(10, 0, AUDIO)
    script.waking(100, AUDIO, by=GAME)
    script.swap(102, AUDIO, 0)
    script.swap(110, 0, AUDIO)
    script.waking(200, AUDIO, by=GAME)  # it goes on, and sleeps for another reason
    script.swap(210, AUDIO, 0)
    script.waking(900, AUDIO, by=HOG)
    script.swap(905, 0, AUDIO)
    assert [(each["latency_ns"], each["waker_tid"]) for each in table(script)["worst"]] == [
        (8 * US, GAME),
        (5 * US, HOG),
    ]


def test_a_skipped_switch_invents_no_wait(table):
    script = Script()
    script.waking(100, AUDIO)
    script.swap(5000, AUDIO, HOG, PREEMPTED)
    script.swap(6000, AUDIO, HOG, PREEMPTED)
    script.swap(6010, HOG, AUDIO)
    result = table(script)
    assert (waits(result), waits(result, "preempted")) == ({}, {AUDIO: (1, 10)})
    assert result["incomplete"] == 3


def test_a_trace_that_is_kept_to_a_thread_tells_nothing_of_the_others(table):
    script = Script()
    for start, other in (0, 30), (1000, 31), (2000, 32), (3000, 30):
        script.waking(start + 10, AUDIO)
        script.swap(start + 15, 0, AUDIO)
        script.swap(start + 20, AUDIO, other, PREEMPTED)
        script.swap(start + 27, 40, AUDIO, PREEMPTED)  # which may run many times before it is seen again
        script.swap(start + 30, AUDIO, 40)
    result = table(script)
    assert (waits(result), waits(result, "preempted")) == ({AUDIO: (4, 20)}, {AUDIO: (4, 28)})


def test_no_wait_spans_a_gap_on_any_cpu(table):
    script = behind_a_hog()
    script.lose(200 * US, cpu=1, count=7)
    script.add("print", 300 * US, 1, buf="again")
    assert waits(table(script)) == {AUDIO: (1, 20)}


def test_states_come_from_the_description(table):
    """Before Linux 4.14, 256 was a thread being woken, and 1024 marked preemption."""
    script = Script()
    letters = ", ".join(f'{{ {1 << bit}, "{letter}" }}' for bit, letter in enumerate("SDTtZXxKWP"))
    script.declare(
        "sched:sched_switch", KNOWN["sched:sched_switch"][0], f'"%s", __print_flags(REC->prev_state, "|", {letters})'
    )
    script.swap(10, AUDIO, HOG, 256)
    script.swap(30, HOG, AUDIO, 1024)
    script.swap(70, AUDIO, HOG, 64)
    assert waits(table(script), "preempted") == {HOG: (1, 40)}


def test_a_new_thread_waits_from_its_fork_whoever_had_its_id(table):
    script = Script()
    script.swap(10, AUDIO, 0, PREEMPTED)
    script.add("sched_process_fork", 100 * US, 1, GAME, parent_pid=GAME, child_pid=AUDIO, child_comm="audio")
    script.swap(130, 0, AUDIO)
    result = table(script)
    assert (waits(result), waits(result, "preempted")) == ({AUDIO: (1, 30)}, {})


def test_migrations_come_from_their_events_or_else_from_switches(table):
    def moves(*options):
        result = table(script, *options, name="migrations")
        return result["from_switches"], sorted(
            (r["tid"], r["from_cpu"], r["to_cpu"], r["count"]) for r in result["rows"]
        )

    script = Script()
    script.swap(10, AUDIO, 0)
    script.waking(20, AUDIO)
    script.swap(30, 0, AUDIO, cpu=1)
    script.swap(40, AUDIO, HOG, PREEMPTED, cpu=1)
    script.swap(50, 0, AUDIO)
    assert moves() == (True, [(AUDIO, 0, 1, 1), (AUDIO, 1, 0, 1)])
    for time, tid, source, target in (21, AUDIO, 0, 1), (45, AUDIO, 1, 0), (46, HOG, 1, 1):
        script.add("sched_migrate_task", time * US, pid=tid, comm=script.names[tid], orig_cpu=source, dest_cpu=target)
    assert moves() == (False, [(AUDIO, 0, 1, 1), (AUDIO, 1, 0, 1)])
    assert moves("--time", "40us..") == (False, [(AUDIO, 1, 0, 1)])
    assert moves("--thread", "hog") == (False, [])


@pytest.mark.root
@pytest.mark.host_pids
def test_a_live_trace_with_recorded_waits_counts_each_once(dwell, build):
    if "\ttracefs\n" not in Path("/proc/filesystems").read_text():
        pytest.skip("needs a kernel with tracefs")
    dwell("trace", "-F", "--profile", "--preset", "sched", build("rally.c"), 2000)
    result = dwell.json("report", "--table", "wakeups")
    assert sorted(row["thread"] for row in result["rows"] if row["woken"]["count"] > 10) == ["partner", "rally"]
    switches = dwell.json("report", "--table", "log", "--event", "sched_switch", "--limit", 0)["rows"]
    own = {row["tid"] for row in result["rows"]}
    arrivals = sum(switch["fields"]["next_pid"] in own for switch in switches)
    assert 0.9 * arrivals <= result["woken"]["count"] + result["preempted"]["count"] <= arrivals
    assert result["scheduler"] and result["scheduler"] == dwell.json("info")["scheduler"]


def run(path, seed, typical, count=400, name="audio"):
    """Latencies with a heavy tail, in bursts."""
    script, chance, time, level = Script(), random.Random(seed), 0, 0
    script.task(AUDIO, name, pid=GAME)
    for _ in range(count):
        level = 0.8 * level + chance.gauss(0, 0.2)
        latency = int(typical * US * 2**level * chance.paretovariate(3))
        script.wake(time + US, 1, GAME, AUDIO)
        script.switch(time + US + latency, 0, 0, AUDIO)
        time += 2 * US + latency
        script.switch(time, 0, AUDIO, 0)
        time += 1000 * US
    return script.save(path)


def test_single_runs_are_judged_by_their_parts(dwell):
    base, same, slow = (run(dwell.folder / f"{seed}.dat", seed, typical) for seed, typical in enumerate((10, 10, 30)))
    assert dwell.json("diff", "--table", "wakeups", base, same)["all"]["p50_ns"]["finding"] == "within_noise"
    result = dwell.json("diff", "--table", "wakeups", base, slow)
    assert result["judged_by"] == "parts" and result["all"]["new"]["count"] == 400
    assert [result["all"][key]["finding"] for key in ("p50_ns", "p99_ns", "per_second")] == ["higher", None, None]
    text = dwell("diff", "--table", "wakeups", slow, base).stdout
    assert "lower in this run" in text and "too few to tell" in text and "several runs" in text


def test_runs_that_differ_among_themselves_prove_nothing(dwell):
    def finding(base, new):
        files = [run(dwell.folder / f"{i}.dat", i, typical, 100) for i, typical in enumerate(base + new)]
        result = dwell.json("diff", "--table", "wakeups", *files[:4], "--versus", *files[4:])
        assert result["judged_by"] == "runs"
        return result["rows"][0]["p50_ns"]["finding"]

    assert finding((10, 11, 10, 9), (30, 33, 29, 31)) == "higher"
    assert finding((5, 40, 10, 20), (30, 8, 60, 15)) == "within_noise"


def test_a_gap_does_not_lower_the_rate_of_wakeups(dwell):
    def save(name, turns):
        script = Script()
        for turn in turns:
            script.waking(1000 * turn + 1, AUDIO, cpu=0)
            script.swap(1000 * turn + 11, 0, AUDIO)
            script.swap(1000 * turn + 990, AUDIO, 0)
        if 100 not in turns:
            script.lose(100_000 * US, 0)
        return script.save(dwell.folder / name)

    files = save("a.dat", range(200)), save("b.dat", [*range(50), *range(150, 200)])
    rate = dwell.json("diff", "--table", "wakeups", *files)["all"]["per_second"]
    assert rate["new"] == pytest.approx(rate["base"], rel=0.03)


def test_a_name_stays_text_in_markdown(dwell):
    files = run(dwell.folder / "a.dat", 1, 10, 20), run(dwell.folder / "b.dat", 2, 10, 20, name="<b>|x")
    markdown = dwell("diff", "--table", "wakeups", "-f", "markdown", *files).stdout
    assert "`audio`" in markdown and "&#60;b&#62;&#124;x" in markdown


def test_what_cannot_be_compared_is_refused(dwell):
    good, empty = run(dwell.folder / "a.dat", 1, 10, 5), Script().save(dwell.folder / "empty.dat")
    for arguments, words in (
        ((good, empty), "empty.dat: this trace has no sched:sched_switch"),
        ((good, good, "--thread", "nobody"), "no wake-up is selected"),
        ((good, good, "-f", "svg"), "text, json or markdown"),
        ((good, good, "--fail-above", "5%"), "not for --table wakeups"),
    ):
        assert words in dwell("diff", "--table", "wakeups", *arguments, status=2).stderr
