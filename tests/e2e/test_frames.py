"""`report --table frames`, on traces whose late frames have planted causes."""

import random

import pytest

from support.gpu_trace import MS, US, GpuTrace
from support.trace_file import HARD_IRQ, PREEMPTED

PERIOD = 16 * MS
GAME, RENDER, VIDEO, COMPILER, LOADER = 10, 11, 20, 30, 12


@pytest.fixture
def table(dwell, tmp_path):
    return lambda trace, *options: dwell.json(
        "report", trace.save(tmp_path / "trace.dat"), "--table", "frames", *options
    )


@pytest.fixture
def screen(dwell, tmp_path):
    return lambda trace: " ".join(
        dwell("report", trace.save(tmp_path / "trace.dat"), "--table", "frames").stdout.split()
    )


def think(trace, now, trouble):
    """The render thread is woken, prepares a frame for 3 ms, and has 14 ms of trouble. Gives the time at its end."""
    trace.wake(now + 10 * US, 2, 0, RENDER, flags=HARD_IRQ)
    trace.switch(now + 20 * US, 0, 0, RENDER)
    if trouble == "thread_runnable":
        trace.switch(now + MS, 0, RENDER, COMPILER, PREEMPTED)
        trace.switch(now + 15 * MS, 0, COMPILER, RENDER)
    elif trouble in ("thread_blocked", "thread_in_fence"):
        trace.switch(now + MS, 0, RENDER, 0)
        trace.wake(now + 15 * MS, 1, LOADER, RENDER)
        trace.switch(now + 15 * MS + 10 * US, 0, 0, RENDER)
    if trouble == "thread_in_fence":
        copy = trace.job(VIDEO, now + 500 * US, 14 * MS, ring=1)
        trace.event("dma_fence_wait_start", now + MS - US, copy, tid=RENDER)
        trace.event("dma_fence_wait_end", now + 15 * MS + 20 * US, copy, tid=RENDER)
    elif trouble == "queued_behind":
        trace.job(VIDEO, now + 2 * MS, 12 * MS)
    return now + 3 * MS + 14 * MS * trouble.startswith("thread")


def play(troubles, *, family="both 6.17", vsync=True, blanks=True, flips=False, stages=(0, 1, 2), **options):
    """60 frames of three jobs. Gives the trace, and when each frame began."""
    trace, chance, now, starts = GpuTrace(family, **options), random.Random(1), PERIOD, []
    for tid, name, pid in [
        (GAME, "game", GAME),
        (RENDER, "render", GAME),
        (LOADER, "loader", GAME),
        (VIDEO, "video", VIDEO),
        (COMPILER, "cc1", COMPILER),
    ]:
        trace.task(tid, name, pid)
    for frame in range(60):
        trouble = troubles.get(frame, "")
        starts.append(now)
        now = think(trace, now, trouble) + chance.randrange(300 * US)
        for number, length in enumerate([MS, 3 * MS + 12 * MS * (trouble == "running"), 2 * MS]):
            now += 400 * US + 14 * MS * (trouble == "stall" and number == 1)
            delay = 12 * MS if trouble == "queued_alone" and number == 0 else 20 * US
            job = trace.job(RENDER, now, length + chance.randrange(200 * US), delay=delay, stages=stages)
        trace.switch(now + 50 * US, 0, RENDER, 0)
        shown = (job.ended // PERIOD + 1 + (trouble == "display")) * PERIOD
        if flips:
            trace.flip(RENDER, now + 10 * US, None if trouble == "lost flip" else shown)
        now = shown if vsync else job.ended
    for number in range(1, now // PERIOD + 3 if blanks else 0):
        trace.vblank(number * PERIOD, number)
    trace.mark(now + 3 * PERIOD)
    return trace, starts


def verdicts(report):
    rows = sorted(report["rows"], key=lambda row: row["from_ns"])
    assert all(sum(row["parts_ns"].values()) == row["interval_ns"] for row in rows)
    return [(row["cause"], row["part"], row.get("culprit", {}).get("thread")) for row in rows]


PLANTED = {
    5: ("ran_long", "running", None),
    11: ("queued", "queued_behind", "video"),
    19: ("queued", "queued_alone", None),
    26: ("submitted_late", "thread_running", None),
    34: ("not_scheduled", "thread_runnable", "cc1"),
    35: ("submitted_late", "thread_blocked", "loader"),
    50: ("submitted_late", "thread_in_fence", "video"),
}
TROUBLES = {frame: part for frame, (_, part, _) in PLANTED.items()}


@pytest.mark.parametrize(
    ("basis", "options"),
    [
        ("vblanks", {}),
        ("vblanks", {"family": "amdgpu"}),
        ("jobs", {"blanks": False}),
        ("jobs", {"vsync": False}),
        ("flips", {"family": "i915", "flips": True}),
    ],
)
def test_each_planted_cause_is_found_and_no_other(table, basis, options):
    trace, starts = play(TROUBLES, **options)
    report = table(trace)
    assert (report["basis"], report["process"], report["frames"], report["doubtful"]) == (basis, "game", 59, False)
    assert verdicts(report) == list(PLANTED.values())
    if basis != "jobs":
        assert sorted(row["from_ns"] for row in report["rows"]) == [starts[frame] for frame in PLANTED]
        assert (report["intervals"]["p50_ns"], report["intervals"]["longest_ns"]) == (PERIOD, 2 * PERIOD)


def test_the_screen_tells_the_causes_in_words(screen):
    text = screen(play({9: "thread_runnable", 20: "queued_behind"})[0])
    assert "Frames of game (10). --process chooses another: video (20)." in text and "CRTC 0 (62.5 Hz)" in text
    assert "2 late against the usual 16.0 ms: 1 queued, 1 not scheduled" in text
    assert "render (11) waited for a CPU for 14.0 ms (usually 10.0 us), all of it behind cc1 (30)" in text


def test_a_stall_within_a_frame_does_not_make_two_of_it(table):
    report = table(play({30: "stall"})[0])
    assert report["frames"] == 59 and verdicts(report) == [("submitted_late", "thread_running", None)]


def test_a_slow_flip_is_a_cause_and_a_missing_one_is_no_late_frame(table):
    report = table(play({10: "display", 30: "lost flip"}, family="i915", flips=True)[0])
    assert verdicts(report) == [("slow_flip", "display", None)] and report["unknown_frames"] == 1


def test_submissions_alone_give_intervals(table):
    report = table(play({10: "thread_runnable"}, family="i915", stages=(0,))[0])
    assert report["basis"] == "submissions" and verdicts(report)[0] == ("not_scheduled", "thread_runnable", "cc1")


@pytest.mark.parametrize("is_marked", [True, False])
def test_missing_events_make_unknown_frames_and_no_late_ones(table, is_marked):
    def keeps(time, cpu):
        return not (20 * PERIOD < time < 24 * PERIOD and cpu == (0 if is_marked else 1))

    trace, _ = play({}, keeps=keeps)
    if is_marked:
        trace.lose(22 * PERIOD, 0)
    report = table(trace)
    assert report["rows"] == [] and report["unknown_frames"] >= 1 and report["intervals"]["longest_ns"] == PERIOD


def test_a_thread_without_scheduler_events_is_not_guessed_at(table, screen):
    trace = GpuTrace()
    for frame in range(30):
        trace.job(RENDER, frame * PERIOD + MS + 14 * MS * (frame >= 20), 4 * MS)
    trace.mark(40 * PERIOD)
    assert verdicts(table(trace)) == [("submitted_late", "thread_unknown", None)]
    assert "what it did is unknown" in screen(trace) and "The refresh rate is unknown" in screen(trace)


def test_the_process_that_follows_the_display_is_chosen_over_a_busier_one(table):
    trace, starts = play({})
    for time in range(MS, starts[-1], 7 * MS):
        trace.job(VIDEO, time, 5 * MS, ring=1)
    assert table(trace)["process"] == "game"
    other = table(trace, "--process", "video")
    assert (other["basis"], other["intervals"]["p50_ns"]) == ("jobs", 7 * MS)
    assert table(trace, "--process", "nobody")["basis"] is None


def test_a_range_of_time_is_judged_against_the_whole(table):
    trace, starts = play(TROUBLES)
    report = table(trace, "--time", f"{starts[34] // MS}ms..{starts[36] // MS}ms")
    assert report["frames"] == 2 and verdicts(report) == [PLANTED[34], PLANTED[35]]


@pytest.mark.parametrize(("clock", "late_by"), [("mono", 0), ("local", 200 * US)])
def test_blanks_that_were_not_reported_are_placed_by_their_count_and_precise_time(table, clock, late_by):
    trace, starts = play({20: "running"}, blanks=False, clock=clock)
    for number in range(0, 70, 3):
        trace.vblank(number * PERIOD + 200 * US, number, crtc=2, precise=number * PERIOD)
    report = table(trace)
    assert report["displays"] == [{"crtc": 2, "period_ns": PERIOD, "in_step": True}]
    assert [row["from_ns"] for row in report["rows"]] == [starts[20] + late_by]


def test_without_a_rhythm_the_frames_are_unknown(table, screen):
    trace, chance, time = GpuTrace(), random.Random(1), 0
    for number in range(1, 50):
        trace.vblank(number * PERIOD, number)
    assert "The frames are unknown. No GPU job was seen." in screen(trace) and "62.5 Hz" in screen(trace)
    for _ in range(300):
        time += 10 * US + int(chance.expovariate(1 / (8 * MS)))
        trace.job(RENDER, time, chance.randrange(MS))
    assert table(trace)["basis"] is None and "have no rhythm" in screen(trace)


def test_jitter_around_a_blank_makes_no_late_frames(table):
    trace, chance = GpuTrace(), random.Random(1)
    for number in range(1, 60):
        trace.vblank(number * PERIOD, number)
        trace.job(RENDER, number * PERIOD + 8 * MS, 8 * MS + chance.randrange(-MS, MS))
    report = table(trace)
    assert (report["basis"], report["rows"]) == ("jobs", []) and report["frames"] >= 57


@pytest.mark.parametrize("seed", range(4))
def test_frames_are_found_in_uneven_submissions_that_fill_most_of_them(table, seed):
    trace, chance, now = GpuTrace("scheduler 6.17"), random.Random(seed), MS
    passes = [(0.7 * chance.random(), chance.random() ** 2) for _ in range(5)]
    scale = 0.6 * PERIOD / sum(weight for _, weight in passes)
    for frame in range(60):
        for offset, weight in sorted((offset + chance.gauss(0.1, 0.02), weight) for offset, weight in passes):
            trace.job(RENDER, now + int(offset * PERIOD), 1 + int(weight * scale * chance.uniform(0.9, 1.1)))
        now += PERIOD * (2 if frame % 20 == 10 else 1)
    for number in range(1, now // PERIOD + 3):
        trace.vblank(number * PERIOD, number)
    report = table(trace)
    assert report["frames"] in (58, 59) and report["late_frames"] == 3


@pytest.mark.parametrize(
    ("passes", "blanks", "cycle"),
    [
        ([(0, 2), (8, 4)], False, 2),
        ([(0, 3), (7.7, 3)], False, 2),
        ([(0, 3), (8, 3)], True, 2),
        ([(0, 1), (5.3, 2), (10.6, 3)], False, 3),
        ([(0, 3), (8, 3)], False, 1),
    ],
)
def test_passes_that_may_be_taken_for_frames_are_never_shown_as_sure(table, screen, passes, blanks, cycle):
    trace, chance = GpuTrace(), random.Random(1)
    for frame in range(1, 60):
        for offset, length in passes:
            time = frame * PERIOD + int(offset * MS) + chance.randrange(200 * US)
            trace.job(RENDER, time, length * MS + chance.randrange(200 * US))
        if blanks:
            trace.vblank(frame * PERIOD, frame)
    report = table(trace)
    assert (report["burst_cycle"], report["doubtful"]) == (cycle, cycle > 1)
    assert (f"{cycle} times too high" if cycle > 1 else "No display confirms this rate") in screen(trace)
