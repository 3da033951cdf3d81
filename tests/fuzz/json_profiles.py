"""Small profiles in each form of JSON that dwell reads."""

import json
from collections.abc import Iterator


def cpuprofiles() -> Iterator[bytes]:
    frames = [{"functionName": name, "url": "", "lineNumber": -1} for name in ("(root)", "(idle)", "a")]
    frames.append({"functionName": "", "url": "file:///a%20b.js", "lineNumber": 3, "columnNumber": 1})
    links = [{"children": [1, 2]}, {}, {"children": [3]}, {"parent": 2}]
    nodes = [{"id": row, "callFrame": frames[row], "hitCount": row} | links[row] for row in range(4)]
    head = frames[0] | {"id": 0, "children": [frames[row] | {"id": row, "hitCount": 1} for row in (1, 2, 3)]}
    period = {"startTime": 1, "endTime": 90}
    for document in (
        {"nodes": nodes, "samples": [1, 3, 2, 3], "timeDeltas": [5, 9, -2, 7]} | period,
        {"profile": {"nodes": nodes} | period},
        {"title": "old", "head": head, "samples": [2, 3], "timestamps": [1000005, 1000009]} | period,
    ):
        yield json.dumps(document).encode()


def speedscope_files() -> Iterator[bytes]:
    shared = {"frames": [{"name": "a", "file": "a.py", "line": 2, "col": None}, {"name": "[wait:lock]"}]}
    common = {"name": "t", "unit": "milliseconds", "startValue": 1, "endValue": 9}
    sampled = common | {"type": "sampled", "samples": [[0], [0, 1], [], [0]], "weights": [1, 2.5, 1, 3]}
    events = [
        {"type": kind, "frame": frame, "at": at}
        for at, (kind, frame) in enumerate(zip("OOCCO", (0, 1, 1, 0, 0), strict=True))
    ]
    extras = {"metric": "wall", "pid": 1, "tid": 2, "process": "p", "thread": "t", "times": [0, 5, 7, 9]}
    for document in (
        {"shared": shared, "profiles": [sampled, common | {"type": "evented", "events": events}]},
        {"name": "own", "profiles": [sampled | {"dwell": extras}], "shared": shared},
    ):
        yield json.dumps(document).encode()
