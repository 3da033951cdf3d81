"""A trace as Trace Event JSON, read by the rules of Perfetto's importer."""

import json
from collections import Counter, defaultdict

import pytest

from support.game_trace import FRAMES, LOST_EVENTS, game_trace


class Timeline:
    def __init__(self, document):
        self.events = [event for event in document["traceEvents"] if event["ph"] != "M"]
        names = [event for event in document["traceEvents"] if event["name"] == "thread_name"]
        self.tracks = {event["tid"]: event["args"]["name"] for event in names}
        assert len(self.tracks) == len(names)
        self.flows, sources, stacks = [], {}, defaultdict(list)
        for event in sorted(self.events, key=lambda event: (event["ts"], -event.get("dur", 0))):
            start, stack = round(event["ts"] * 1000), stacks[event["tid"]]
            end = start + round(event.get("dur", 0) * 1000)
            while stack and stack[-1] <= start:
                stack.pop()
            assert not stack or end <= stack[-1], f"Perfetto would drop {event}"
            stack.append(end)
            if event.get("flow_out"):
                assert sources.setdefault(event["bind_id"], event) is event
            if event.get("flow_in"):
                self.flows.append((sources.pop(event["bind_id"]), event))
        assert not sources

    def on(self, track):
        return [event for event in self.events if self.tracks[event["tid"]] == track]


@pytest.fixture
def export(dwell, tmp_path):
    def run(trace, *options):
        trace.save(tmp_path / "trace.dat")
        return Timeline(json.loads(dwell("export", "trace.dat", "-f", "chrome", *options).stdout))

    return run


def test_rows_have_their_slices_and_fields(export):
    timeline = export(game_trace())
    jobs = Counter((event["name"], event["dur"]) for event in timeline.on("card0 gfx: running"))
    assert jobs == {("render", 6000): FRAMES - 1, ("render", 20_000): 1, ("compositor", 1000): FRAMES}
    (backup,) = (event for event in timeline.on("CPU 1") if event["name"] == "backup")
    assert backup["dur"] == 15_000
    assert (backup["args"]["begin"]["prev_pid"], backup["args"]["end"]["prev_state"]) == ("101", "D")
    assert [event["dur"] for event in timeline.on("render") if event["name"] == "runnable (preempted)"] == [15_000]
    assert [event["args"]["why"].split(":")[0] for event in timeline.on("Late frames")] == ["ran long", "not scheduled"]
    assert [event["args"]["MHz"] for event in timeline.events if event["ph"] == "C"] == [600, 1400, 900]
    assert [event["ts"] for event in timeline.events if event.get("s") == "g"][:3] == [0, 16_666, 33_332]
    (gap,) = timeline.on("Gaps of CPU 2")
    assert (gap["dur"], gap["args"]) == (39_000, {"lost_events": LOST_EVENTS})
    (note,) = (event for event in timeline.on("render") if event["ph"] == "i")
    assert note["args"] == {"text": "render", "level": "-3", "big": str(2**63 + 1), "place": "start_here"}


def test_flows_lead_from_wakers_and_submitters(export):
    timeline = export(game_trace())
    flows = Counter((timeline.tracks[a["tid"]], a["name"], timeline.tracks[b["tid"]]) for a, b in timeline.flows)
    assert flows["game", "sched_waking", "render"] == flows["CPU 0", "sched_waking", "game"] == FRAMES
    assert flows["render", "drm_sched_job_queue", "card0 gfx: running"] == FRAMES


def test_overlapping_jobs_get_lanes_up_to_a_limit(export, dwell):
    trace = game_trace()
    for number in range(70):
        fence = {"fence_context": 7, "fence_seqno": number + 1}
        trace.add("drm_sched_job_queue", 1000 + number, 0, 100, name="copy", **fence)
        trace.add("drm_sched_job_run", 5000 + 100 * number, 0, 0, name="copy", **fence)
        trace.add("drm_sched_job_done", 5050 + 100 * number, 0, 0, **fence)
    assert sum("copy: queued" in name for name in export(trace).tracks.values()) == 64
    assert "6 slices had to be left out" in dwell("export", "trace.dat", "-o", "out.trace.json").stderr


def test_a_selection_keeps_its_threads_and_time(export):
    timeline = export(game_trace(), "--process", "compositor", "--time", "0ms..15ms")
    assert [event["name"] for event in timeline.events if event.get("cat") == "cpu"] == ["compositor"]
    assert [event["dur"] for event in timeline.on("card0 gfx: running")] == [1000]
    assert "render" not in timeline.tracks.values()
