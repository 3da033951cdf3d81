"""`report --table gpu`"""

import random

import pytest

from support.gpu_trace import FAMILIES, MS, US, GpuTrace


@pytest.fixture
def table(dwell, tmp_path):
    return lambda trace, *options: dwell.json("report", trace.save(tmp_path / "trace.dat"), "--table", "gpu", *options)


@pytest.fixture
def screen(dwell, tmp_path):
    return lambda trace: " ".join(dwell("report", trace.save(tmp_path / "trace.dat"), "--table", "gpu").stdout.split())


def times(report):
    return {row["tid"]: (row["queued_ns"], row["running_ns"], row["unsplit_ns"]) for row in report["rows"]}


def fragments(report):
    return {lack: count for ring in report["rings"] for lack, count in ring["fragments"].items() if count}


@pytest.mark.parametrize("family", FAMILIES)
def test_each_job_counts_once_and_starts_after_the_one_before(table, family):
    trace = GpuTrace(family)
    for tid, name, pid in (10, "game", 10), (11, "render", 10), (20, "video", 20):
        trace.task(tid, name, pid)
    for start in range(MS, 50 * MS, 10 * MS):
        trace.job(20, start, 3 * MS)
        trace.job(10, start + MS, 2 * MS)
        trace.job(11, start + 2 * MS, MS)
        trace.job(20, start + 3 * MS, MS, ring=1)
    report = table(trace)
    assert [
        (row["process"], row["ring"][-1], row["jobs"], row["queued_ns"], row["running_ns"]) for row in report["rows"]
    ] == [
        ("game", "0", 10, 25 * MS + 200 * US, 15 * MS),
        ("video", "0", 5, 100 * US, 15 * MS),
        ("video", "1", 5, 100 * US, 5 * MS),
    ]
    assert report["rows"][0]["running"] == {"p50_ns": MS, "p90_ns": 2 * MS, "p99_ns": 2 * MS, "longest_ns": 2 * MS}
    assert [ring["busy_ns"] for ring in report["rings"]] == [30 * MS, 5 * MS] and not fragments(report)
    (chosen,) = table(trace, "--thread", "render", "--time", "20ms..40ms")["rows"]
    assert (chosen["jobs"], chosen["queued_ns"]) == (2, 6 * MS + 40 * US)


def test_a_job_of_the_kernels_is_a_fragment_and_holds_the_ring(table):
    trace = GpuTrace("amdgpu")
    trace.job(0, MS, 5 * MS, delay=US)
    trace.job(10, 2 * MS, MS)
    report = table(trace)
    assert times(report) == {10: (4 * MS + US, MS, 0)}
    assert fragments(report) == {"no_submission": 1} and report["rings"][0]["busy_ns"] == 6 * MS


def test_a_job_after_one_without_an_end_is_not_split(table, screen):
    trace = GpuTrace()
    trace.job(10, MS, 5 * MS, stages=(0, 1))
    second = trace.job(11, 2 * MS, MS)
    third = trace.job(12, 3 * MS, MS)
    report = table(trace)
    assert times(report) == {11: (0, 0, second.ended - 2 * MS), 12: (third.started - 3 * MS, MS, 0)}
    assert fragments(report) == {"no_end": 1} and "1 job whose start is not known" in screen(trace)


def test_a_reused_pointer_does_not_end_an_earlier_job(table):
    trace = GpuTrace("scheduler")
    first = trace.job(10, MS, MS, stages=(0, 1))
    trace.job(11, MS + 100 * US, MS)
    assert trace.job(12, 5 * MS, MS, stages=(2,)).pointer == first.pointer
    assert list(times(table(trace))) == [11]


def test_rings_of_one_name_on_two_devices_are_apart(table, screen):
    trace = GpuTrace("scheduler 6.17")
    trace.job(10, MS, 5 * MS)
    other = trace.job(11, 2 * MS, MS, ring=1, stages=(2,))
    trace.event("drm_sched_job_queue", other.submitted, other, tid=11, name="ring0", dev="0000:07:00.0")
    trace.event("drm_sched_job_run", other.handed, other, name="ring0", dev="0000:07:00.0")
    assert times(table(trace)) == {10: (20 * US, 5 * MS, 0), 11: (20 * US, MS, 0)}
    assert "ring0 0000:07:00.0" in screen(trace)


def test_a_preempted_request_is_not_split_and_the_one_that_took_over_is(table):
    trace = GpuTrace("i915")
    victim = trace.job(10, MS, 9 * MS, delay=0)
    urgent = trace.job(11, 3 * MS, MS, delay=0, stages=(0, 1))
    trace.event("i915_request_out", 4 * MS, victim, completed=0)
    trace.event("i915_request_out", 6 * MS, urgent)
    trace.event("i915_request_in", 6 * MS + US, victim)
    report = table(trace)
    assert times(report) == {10: (0, 0, 9 * MS), 11: (MS, 2 * MS, 0)}
    assert sum(row["preempted_jobs"] for row in report["rows"]) == 1


def test_i915_without_its_low_level_events_has_waits_and_frequencies(table, screen):
    trace = GpuTrace("i915")
    job = trace.job(10, MS, 5 * MS, stages=(0,))
    trace.event("dma_fence_signaled", job.ended, job, driver="i915")
    for time, name in enumerate(
        [
            "dma_fence_wait_start",
            "i915_request_wait_begin",
            "i915_request_wait_end",
            "dma_fence_wait_end",
            "dma_fence_wait_start",
        ],
        2,
    ):
        trace.event(name, time * MS, job, tid=10)
    for time, mhz in (1, 300), (2, 900), (5, 300):
        trace.add("intel_gpu_freq_change", time * MS, freq=mhz)
    report = table(trace)
    assert report["rows"] == [] and fragments(report) == {"no_hand_over": 1}
    assert [(row["tid"], row["waits"], row["total_ns"]) for row in report["fence_waits"]] == [(10, 1, 3 * MS)]
    assert report["broken_fence_waits"] == 1
    assert [(row["mhz"], round(row["time_ns"] / MS)) for row in report["frequencies"]] == [(300, 2), (900, 3)]
    assert "CONFIG_DRM_I915_LOW_LEVEL_TRACEPOINTS" in screen(trace)


def random_jobs(trace, seed):
    """Each has a thread of its own, and so a row."""
    chance, time = random.Random(seed), 0
    for tid in range(100, 500):
        time += chance.randrange(10 * US, MS)
        ring = chance.randrange(2)
        is_kernels = "amdgpu" in trace.family and chance.random() < 0.1
        trace.job(
            0 if is_kernels else tid, time, chance.randrange(10 * US, 1500 * US), ring, chance.randrange(US, 9 * US)
        )
    trace.mark(time + 100 * MS)
    return {job.tid: job for job in trace.jobs}


@pytest.mark.parametrize("family", FAMILIES)
def test_no_job_gets_a_duration_that_it_did_not_have_when_events_are_lost(table, family):
    chance = random.Random(family)
    losses = [
        (chance.randrange(3), start, start + chance.randrange(4 * MS))
        for start in (chance.randrange(MS, 200 * MS) for _ in range(20))
    ]
    trace = GpuTrace(family, lambda time, cpu: not any(cpu == c and a <= time <= b for c, a, b in losses))
    for cpu, start, _ in losses:
        trace.lose(start, cpu)
    jobs = random_jobs(trace, family)
    report = table(trace)
    for tid, (queued, running, unsplit) in times(report).items():
        job = jobs[tid]
        assert (queued, running, unsplit) in [
            (job.started - job.submitted, job.ended - job.started, 0),
            (0, 0, job.ended - job.submitted),
        ]
    assert 100 < sum(not row["unsplit_jobs"] for row in report["rows"]) < 350 and fragments(report)


@pytest.mark.parametrize("family", FAMILIES)
def test_nor_when_they_are_missing_without_a_gap(table, family):
    """A job of which nothing is left cannot be allowed for, so only the time in flight is sure."""
    chance = random.Random(family)
    trace = GpuTrace(family, lambda time, cpu: chance.random() > 0.1)
    jobs = random_jobs(trace, family)
    found = times(table(trace))
    assert {tid: sum(parts) for tid, parts in found.items()} == {
        tid: jobs[tid].ended - jobs[tid].submitted for tid in found
    }
    assert 200 < len(found) < 400


def test_androids_frequencies_are_of_the_first_clock_while_it_runs(table):
    trace = GpuTrace()
    trace.declare("power:gpu_frequency", "u32 state; u32 gpu_id")
    for time, khz, clock in (1, 300_000, 0), (2, 999_000, 1), (4, 0, 0), (6, 850_000, 0), (7, 0, 0):
        trace.add("gpu_frequency", time * MS, state=khz, gpu_id=clock)
    trace.job(10, MS, 9 * MS)
    assert table(trace)["frequencies"] == [{"mhz": 300, "time_ns": 3 * MS}, {"mhz": 850, "time_ns": MS}]
